"""Makes phone photos of flat test cards: small, turned, in perspective, under glare, and several.

python -m benchmarks.card_photos --data=data/html_cards --output_dir=data/card_photos
"""

import argparse
from pathlib import Path

import cv2
import numpy as np

from cpn_tf import Detections, images
from cpn_tf.core import boxes as box_ops
from cpn_tf.core import quads as quad_ops
from cpn_tf.labels import writing
from cpn_tf.labels.reading import read_set

SIZE = np.array([2400, 1800])
# For one, two and three cards: where each lies, and the range of its diagonal. Shares of the width.
PLACES = (
    ([(0.5, 0.375)], (0.3, 0.72)),
    ([(0.26, 0.3), (0.74, 0.45)], (0.33, 0.49)),
    ([(0.2, 0.2), (0.8, 0.22), (0.5, 0.55)], (0.32, 0.4)),
)
STEEPEST = np.radians(30)  # Between the card and the camera's plane.
DISTANCE = 2.0  # From the camera, in the card's diagonals.


def smooth(rng, cells):
    return cv2.resize(rng.random(cells, np.float32), SIZE.tolist(), interpolation=cv2.INTER_CUBIC)


def desk(rng):
    """Wood, cloth or stone."""
    grain = smooth(rng, rng.choice([(400, 6), (600, 800), (30, 40)])) + smooth(rng, (90, 9)) / 2
    return rng.uniform(30, 190, 3).astype(np.float32) * (0.7 + 0.35 * grain[..., None])


def pose(rng, size, centre, diagonal):
    """The homography from a card of `size` into the photo."""
    lean, turn = rng.uniform(0, 2 * np.pi, 2)
    tilt = cv2.Rodrigues(rng.uniform(0, STEEPEST) * np.array([np.cos(lean), np.sin(lean), 0]))[0]
    rotation, length = tilt @ cv2.Rodrigues(np.array([0, 0, turn]))[0], np.hypot(*size)
    centred = np.array([[1, 0, -size[0] / 2], [0, 1, -size[1] / 2], [0, 0, length]])
    focal = DISTANCE * diagonal
    camera = np.array([[focal, 0, centre[0]], [0, focal, centre[1]], [0, 0, 1]])
    return camera @ np.column_stack([rotation[:, :2], [0, 0, DISTANCE]]) @ centred


def photograph(rng, samples):
    photo, quads = desk(rng), []
    centres, diagonals = PLACES[len(samples) - 1]
    for sample, centre in zip(samples, centres, strict=True):
        card = cv2.GaussianBlur(images.read_rgb(sample.image), (0, 0), 0.5).astype(np.float32)
        size, diagonal = card.shape[1::-1], SIZE[0] * rng.uniform(*diagonals)
        matrix = pose(rng, size, SIZE[0] * np.array(centre), diagonal)
        shift = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])  # OpenCV counts from pixel centres.
        centred = np.linalg.inv(shift) @ matrix @ shift
        cv2.warpPerspective(card, centred, SIZE.tolist(), photo, borderMode=cv2.BORDER_TRANSPARENT)
        quads.append(cv2.perspectiveTransform(box_ops.corners(sample.annotation.boxes), matrix))
    photo *= 0.65 + 0.4 * smooth(rng, (3, 4))[..., None]
    glare = (smooth(rng, (5, 6)) - 0.6).clip(0, 0.4) * rng.choice([0, 0.8, 1.5])
    photo += (255 - photo) * glare[..., None]
    photo = cv2.GaussianBlur(photo, (0, 0), rng.uniform(0.4, 1.2))
    photo += rng.uniform(1, 5) * rng.standard_normal((*photo.shape[:2], 1), np.float32)
    return photo.clip(0, 255).astype(np.uint8), np.concatenate(quads)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, help="flat cards, with their lines")
    parser.add_argument("--output_dir", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    options.output_dir.mkdir(parents=True)
    rng, results = np.random.default_rng(options.seed), {}
    left = read_set(f"{options.data}:line").samples
    while left:
        count = rng.choice([1, 1, 1, 2, 3])
        samples, left = left[:count], left[count:]
        photo, quads = photograph(rng, samples)
        name = Path(f"photo_{len(results):03}.jpg")
        (options.output_dir / name).write_bytes(images.encode(photo, "JPEG", quality=85))
        labels = np.concatenate([sample.annotation.labels for sample in samples])
        results[name] = Detections(
            quad_ops.bounds(quads), np.ones(len(quads)), labels, *SIZE.tolist(), quads=quads
        )
    (options.output_dir / writing.COCO_FILE).write_text(writing.coco(results), "utf-8")


if __name__ == "__main__":
    main()
