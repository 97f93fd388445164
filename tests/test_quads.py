import numpy as np
import pytest
import shapely
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from cpn_tf.core import boxes as box_ops
from cpn_tf.core import quads as quad_ops
from cpn_tf.core.ribbons import Ribbon
from cpn_tf.data import augment
from cpn_tf.graph_ops import neighbours
from cpn_tf.graph_ops.frames import Frame
from cpn_tf.graph_ops.picture import Picture
from cpn_tf.labels.sample import Annotation
from cpn_tf.models.fast import cells
from cpn_tf.rendering.canvas import Canvas, Ink, translation
from cpn_tf.rendering.fonts import Font
from cpn_tf.rendering.lettering import bent
from cpn_tf.rendering.typesetting import TextStyle, typeset
from tests.helpers import as_detections, encoded, exif, stored_as, written


def rectangle(x, y, width, height, degrees):
    direction = np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])
    return quad_ops.rectangles(np.array([x, y]), np.array([width, height]), direction)[None].astype(
        "f4"
    )


place, side = st.integers(40, 80), st.integers(2, 40)
rectangles = st.builds(rectangle, place, place, side, side, st.integers(0, 359))


@given(rectangles, rectangles)
def test_iou_agrees_with_shapely(a, b):
    one, other = shapely.Polygon(a[0]), shapely.Polygon(b[0])
    wanted = one.intersection(other, grid_size=1e-4).area / one.union(other, grid_size=1e-4).area
    assert quad_ops.iou(a, b)[0] == pytest.approx(wanted, abs=2e-3)


@given(rectangles, st.integers(0, 3))
def test_a_shape_decodes_to_its_rectangle_whichever_side_is_taken_for_the_top(quad, turns):
    boxes, wanted = quad_ops.bounds(quad), np.roll(quad, turns, axis=1)
    direction = quad_ops.directions_of(wanted)
    shapes = tf.constant(cells.encode_shapes(quad, boxes), tf.float32)
    decoded = cells.decode_directions(tf.constant(cells.doubled(direction)), direction)
    found = quad_ops.rectangles(*cells.decode_shapes(shapes, tf.constant(boxes), decoded), decoded)
    np.testing.assert_allclose(found, wanted, atol=0.02)


def test_a_polygon_keeps_its_first_corner_only_where_the_format_orders_them():
    sideways = np.array([[50, 0], [50, 90], [30, 90], [30, 0]], np.float32)
    assert quad_ops.around(sideways, is_ordered=True).tolist() == sideways.tolist()
    for points, is_ordered in (sideways, False), (sideways[::-1].copy(), True):
        assert quad_ops.around(points, is_ordered).tolist() == np.roll(sideways, 1, 0).tolist()


@pytest.mark.parametrize("degrees", [0, 10, 90, 135, 180])
def test_a_lines_crop_is_upright_and_holds_no_neighbour(degrees):
    lines, size = ["HHHH LEFT 12", "TELL MILL 47"], (330, 330)
    upright = as_detections(written(lines, size)[1], size).lines().crops(written(lines, size)[0])
    pixels, text = written(lines, size, degrees=degrees)
    for crop, wanted in zip(as_detections(text, size).lines().crops(pixels), upright, strict=True):
        assert np.abs(np.subtract(crop.shape, wanted.shape)).max() <= 2
        height, width = np.minimum(crop.shape, wanted.shape)[:2]
        pair = (each[:height, :width].ravel() for each in (crop, wanted))
        assert np.corrcoef(*pair)[0, 1] > 0.7


@pytest.mark.parametrize("radius", [110, -110])
def test_a_curved_lines_crop_is_straight(radius):
    canvas, block = Canvas(np.zeros((400, 400, 3))), typeset(["H" * 16], TextStyle(Font(None), 30))
    canvas.write(bent(block, radius), translation(30, 30), Ink(np.full(3, 255)))
    (crop,) = as_detections(canvas.annotation(), (400, 400)).lines().crops(canvas.pixels)
    np.testing.assert_allclose(crop.shape[1::-1], block.size, atol=12)
    for part in np.array_split(crop[..., 0] > 128, 8, axis=1):
        assert part.any(axis=1).mean() > 0.75  # The stems span the strip all the way along.


def test_a_strip_longer_than_opencv_allows():
    pixels = np.tile((np.arange(40_000) % 251).astype(np.uint8)[None, :, None], (4, 1, 3))
    strip = Ribbon.of(quad_ops.as_quads([0, 0, 40_000, 4])[0]).strip(pixels)
    assert np.abs(strip.astype(int) - pixels).mean() < 0.1


@pytest.mark.parametrize("seed", range(8))
def test_labels_follow_their_pixels_through_any_turn(seed):
    pixels, rng = np.zeros((300, 300, 3), np.uint8), np.random.default_rng(seed)
    pixels[140:160, 120:180, 0], pixels[140:144, 120:124, 1] = 255, 255
    text, turn = Annotation.of([120, 140, 180, 160]), augment.random_turn(rng, 1)
    pixels, text = augment.crop(rng, pixels, text, 1, (128, 128), np.full(2, 150), turn=turn)
    red, green = (np.argwhere(pixels[..., c] > 160)[:, ::-1] + 0.5 for c in (0, 1))
    assert quad_ops.contain(text.quads, red).mean() > 0.98
    assert quad_ops.lengths(text.quads[0] - green.mean(axis=0)).argmin() == 0


@pytest.mark.parametrize("degrees", [0, 35, 200])
@pytest.mark.parametrize("scale", [0.2, 0.45, 0.8, 1.0, 2.5])
def test_training_and_the_graph_resample_alike(scale, degrees):
    pixels = np.random.default_rng(0).integers(0, 256, (400, 480, 3), np.uint8)
    origin, direction = np.float32([224, 192]), np.cos(np.radians([degrees, degrees - 90]))
    linear = scale * np.array([direction, quad_ops.downward(direction)])
    ours = augment.window(pixels, linear, -linear @ origin - (3, 1), (24, 20))
    frame = Frame.flat(tf.constant(origin), tf.constant(direction.round(7), tf.float32))
    picture = Picture(tf.constant(b""), tf.constant(pixels))
    for held in scale, max(1.0, scale):
        view = picture.view(tf.constant(held))
        theirs = view.framed(frame, tf.constant(scale), tf.constant([3.0, 1, 27, 21]))
        assert np.abs(ours - theirs.numpy()).mean() < 1


@pytest.mark.parametrize("orientation", [1, 2, 5, 6])
@pytest.mark.parametrize("quarters", range(4))
def test_a_picture_turns_on_top_of_its_exif_orientation(orientation, quarters):
    pixels = np.random.default_rng(0).integers(0, 256, (6, 10, 3), np.uint8)
    data = encoded(stored_as(pixels, orientation), exif=exif(orientation))
    view = Picture(tf.constant(data), tf.zeros([0, 0, 3], tf.uint8)).view(one := tf.constant(1.0))
    direction = tf.constant([[1.0, 0], [0, 1], [-1, 0], [0, -1]])[quarters]
    frame, size = Frame.around(tf.constant(box_ops.corners([0, 0, 10, 6])), direction)
    whole = view.framed(frame, one, tf.pad(size, [[2, 0]]))
    np.testing.assert_allclose(whole, np.rot90(pixels, quarters), atol=1e-3)


@pytest.mark.parametrize("count", [0, 1, 300])
def test_near_pairs_are_those_of_a_plain_search(count):
    rng = np.random.default_rng(count)
    points, targets = rng.uniform(-50, 400, (2, count, 2)).astype(np.float32)
    radii = np.exp(rng.uniform(0, 5, count)).astype(np.float32)
    pairs = np.column_stack(neighbours.pairs_near(*map(tf.constant, (points, radii, targets))))
    wanted = np.argwhere((np.abs(points[:, None] - targets) <= radii[:, None, None]).all(axis=-1))
    assert sorted(pairs.tolist()) == wanted.tolist()


def test_intervals_split_where_none_covers():
    starts, ends = tf.constant([[30.0, 0, 2, 8, 0, 9], [35, 10, 3, 20, 4, 12]])
    groups = neighbours.split_at_gaps(tf.constant([0, 0, 0, 0, 1, 1]), starts, ends)
    assert groups.numpy().tolist() == [1, 0, 0, 0, 2, 3]


def test_a_window_in_perspective_shows_the_points_that_its_frame_names():
    pixels = np.dstack([*np.meshgrid(np.arange(250), np.arange(250)), np.zeros((250, 250))])
    frame = Frame(tf.constant([120.0, 130]), tf.constant([0.8, -0.6]), tf.constant(0.003))
    view = Picture(tf.constant(b""), tf.constant(pixels, tf.uint8)).view(tf.constant(2.0))
    window = view.framed(frame, tf.constant(2.0), tf.constant([-100.0, -60, 100, 60])).numpy()
    points = tf.constant((np.mgrid[-100:100, -60:60].T + 0.5) / 2, tf.float32)
    np.testing.assert_allclose(window[..., :2] + 1, frame.to_picture(points), atol=0.51)
    np.testing.assert_allclose(frame.from_picture(frame.to_picture(points)), points, atol=1e-3)
