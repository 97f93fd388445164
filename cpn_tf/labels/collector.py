"""What every reader does with what it parses: find the picture, repair boxes, report faults."""

import dataclasses
import json
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from cpn_tf import images
from cpn_tf.core import boxes as box_ops
from cpn_tf.core import quads as quad_ops
from cpn_tf.core import writing_systems
from cpn_tf.core.files import read_text
from cpn_tf.labels import splits
from cpn_tf.labels.finder import ImageFinder
from cpn_tf.labels.sample import NO_GROUP, Annotation, Level, Sample

FRAMES = ("upright", "stored")
YAML_SUFFIXES = (".yaml", ".yml")


@dataclass(frozen=True)
class Shape:
    """One labelled region: a box's two corners, or a polygon's."""

    points: Any
    label: str = ""
    text: str = ""
    ignore: bool = False
    word_id: int = NO_GROUP
    is_ordered: bool = False  # Its format starts a clockwise polygon at the text's top left.
    box: Any = None  # The upright box, where that is tighter than the polygon's.

    def __post_init__(self) -> None:
        coordinates = np.asarray(self.points, np.float32)
        if coordinates.size < 2 or coordinates.size % 2 or not np.isfinite(coordinates).all():
            raise ValueError(f"expected pairs of finite coordinates, got {self.points}")
        object.__setattr__(self, "points", coordinates.reshape(-1, 2))


class Collector:
    """Gathers a set's samples. `place` is where the reader is, for the error if it fails."""

    def __init__(self, path: Path, wanted: Level | None, frame: str | None, folder: Path) -> None:
        self.yaml = path if path.suffix in YAML_SUFFIXES else None  # It describes a YOLO set.
        self.is_whole_folder = path.is_dir() or bool(self.yaml)
        self.folder = folder
        self.wanted, self.frame, self.place = wanted, frame, str(path)
        self.level: Level | None = None  # A reader sets it if its format tells.
        self.samples: dict[Path, Sample] = {}
        self._problems: Counter[str] = Counter()
        self._first_place: dict[str, str] = {}

    @cached_property
    def finder(self) -> ImageFinder:
        return ImageFinder(self.folder)

    def split_of(self, path: Path) -> str:
        """The split that a file's or a folder's path inside the set names."""
        return splits.named_by(path.relative_to(self.folder).parts)

    def text(self, file: Path) -> str:
        self.place = str(file)
        return read_text(file)

    def lines(self, file: Path, keep_blank: bool = False) -> Iterator[str]:
        for number, line in enumerate(self.text(file).split("\n"), 1):
            self.place = f"{file}:{number}"
            if keep_blank or line.strip():
                yield line.strip()
        self.place = str(file)

    def json(self, file: Path) -> Any:
        return json.loads(self.text(file))

    def xml(self, file: Path) -> ElementTree.Element:
        self.place = str(file)
        return ElementTree.fromstring(file.read_bytes().lstrip())

    def each(self, file: Path, noun: str, items: Any) -> Iterator[Any]:
        """Steps through a JSON or XML list, where an item's number stands in for the line."""
        for number, item in enumerate(items, 1):
            self.place = f"{file}, {noun} {number}"
            yield item
        self.place = str(file)

    def note(self, problem: str, count: int = 1) -> None:
        if count:
            self._problems[problem] += count
            self._first_place.setdefault(problem, self.place)

    @property
    def problems(self) -> list[str]:
        return [
            f"{problem}: {count} (first: {self._first_place[problem]})"
            for problem, count in self._problems.items()
        ]

    def add(
        self,
        picture: Path | None,
        shapes: Sequence[Shape],
        stated_size: tuple[Any, Any] = (None, None),
        frame: str | None = None,
        relative: bool = False,
        split: str = splits.UNSTATED,
    ) -> None:
        """Adds one picture's shapes, in pixels or, if `relative`, in shares of its size."""
        if picture is None:
            self.note("labels left out because their picture is missing")
            return
        boxes = box_ops.as_boxes(
            [box_ops.around(shape.points if shape.box is None else shape.box) for shape in shapes]
        )
        if self.folder not in picture.parents:
            self.note(f"pictures found outside {self.folder}")
        stored, orientation = images.read_geometry(picture)
        upright = stored[::-1] if orientation > 4 else stored
        stated = tuple(float(side or 0) for side in stated_size)
        if orientation > 1 and shapes:
            clues = () if relative else (stated if all(stated) else None, boxes)
            frame = self.frame or _frame(picture, stored, upright, frame, *clues)
        size = stored if frame == "stored" else upright
        scale = np.ones(2)
        if relative:
            scale = np.array(size, np.float32)
        elif all(stated) and shapes and size not in (stated, self.frame and stated[::-1]):
            if not _same_shape(stated, size):
                raise ValueError(
                    f"labelled at {stated[0]:g}x{stated[1]:g}, but {picture} is {size[0]}x{size[1]}"
                )
            self.note("pictures resized since labelling, whose boxes were scaled to match")
            scale = np.divide(size, stated)
        elif shapes and boxes.max() <= 1 and min(size) > 1:
            raise ValueError(
                "its boxes lie within one pixel; expected pixels, not shares of the size"
            )
        turn = orientation if frame == "stored" else 1
        polygons = [box_ops.to_upright(shape.points * scale, stored, turn) for shape in shapes]
        corners = box_ops.to_upright(box_ops.corners(boxes) * scale, stored, turn)
        annotation = self.repaired(_annotation(shapes, quad_ops.bounds(corners), polygons), upright)
        self.add_checked(picture, annotation, split)

    def add_checked(self, picture: Path, annotation: Annotation, split: str = "") -> None:
        """Where the labels state no `split`, the picture's folders may."""
        if not split and picture.is_relative_to(self.folder):
            split = self.split_of(picture.parent)
        elif not split and picture.is_relative_to(self.finder.root):
            split = splits.named_by(picture.relative_to(self.finder.root).parts[:-1])
        if picture in self.samples and len(self.samples[picture].annotation):
            if not len(annotation):
                return
            raise ValueError(f"{picture} is labelled twice; give the one label file to use")
        self.samples[picture] = Sample(picture, annotation, split)

    def repaired(self, text: Annotation, size: tuple[int, int]) -> Annotation:
        """With its boxes cut to the picture, and without those that this leaves empty."""
        clipped = box_ops.clip(text.boxes, size)
        has_area = (box_ops.areas(clipped) > 0) & (clipped.max(axis=1, initial=0) >= 1)
        overshoot = np.abs(clipped - text.boxes).max(axis=1, initial=0)
        self.note("boxes cut at the picture's edge", int((has_area & (overshoot > 1)).sum()))
        self.note(
            "boxes left out because they are empty or off the picture", int((~has_area).sum())
        )
        is_cut_box = ((overshoot > 0) & quad_ops.is_box(text.quads))[:, None, None]
        quads = np.where(is_cut_box, text.quads.clip(0, size), text.quads).astype(np.float32)
        is_shown = box_ops.areas(box_ops.clip(text.ignored, size)) > 0
        ignored = text.ignored_quads[is_shown]
        return dataclasses.replace(text, boxes=clipped, quads=quads, ignored_quads=ignored)[
            has_area
        ]


def _annotation(
    shapes: Sequence[Shape], boxes: np.ndarray, polygons: Sequence[np.ndarray]
) -> Annotation:
    pairs = [
        (np.ascontiguousarray(polygon, np.float32), shape.is_ordered)
        for polygon, shape in zip(polygons, shapes, strict=True)
    ]
    annotation = Annotation.of(
        boxes,
        [shape.label.strip() or writing_systems.script_of_text(shape.text) for shape in shapes],
        [shape.text for shape in shapes],
        [shape.word_id for shape in shapes],
        quads=[quad_ops.around(*pair) for pair in pairs],
        outlines=[
            polygon if len(polygon) > 4 and is_ordered and quad_ops.is_ribbon(polygon) else None
            for polygon, is_ordered in pairs
        ],
    )
    return annotation.ignoring(np.array([shape.ignore for shape in shapes], bool))


def _same_shape(a: Sequence[float], b: Sequence[float]) -> bool:
    return math.isclose(a[0] / a[1], b[0] / b[1], rel_tol=0.02)


def _frame(
    picture: Path,
    stored: tuple[int, int],
    upright: tuple[int, int],
    declared: str | None,
    stated: Sequence[float] | None = None,
    boxes: np.ndarray | None = None,
) -> str:
    """Whether labels on an EXIF-rotated photo were drawn on it upright or as it is stored."""
    sizes = dict(zip(FRAMES, (upright, stored), strict=True))
    possible = list(FRAMES)
    if stated:
        possible = [name for name in FRAMES if _same_shape(stated, sizes[name])]
    elif boxes is not None and not declared:
        reach = boxes[:, 2:].max(axis=0)
        possible = [name for name in FRAMES if (reach <= np.multiply(sizes[name], 1.02)).all()]
    if len(possible) == 1:
        return possible[0]
    if declared:
        return declared
    raise ValueError(
        f"{picture} is turned by its EXIF orientation, and the labels do not show whether they"
        " were drawn before or after turning. Add :upright (as viewers show it) or :stored to the"
        " path, and check the result with cpn_tf.check_data"
    )
