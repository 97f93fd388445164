"""What every reader does with what it parses: find the picture, repair boxes, report faults."""

import json
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from cpn_tf import images
from cpn_tf.core import boxes as box_ops
from cpn_tf.core import writing_systems
from cpn_tf.labels.finder import ImageFinder
from cpn_tf.labels.sample import NO_GROUP, Annotation, Level, Sample

FRAMES = ("upright", "stored")


@dataclass(frozen=True)
class Shape:
    """One labelled region, given as any number of `x, y` points in any order."""

    points: Any
    label: str = ""
    text: str = ""
    ignore: bool = False
    word_id: int = NO_GROUP
    box: np.ndarray = field(init=False)

    def __post_init__(self) -> None:
        coordinates = np.asarray(self.points, np.float32)
        if coordinates.size < 2 or coordinates.size % 2 or not np.isfinite(coordinates).all():
            raise ValueError(f"expected pairs of finite coordinates, got {self.points}")
        object.__setattr__(self, "box", box_ops.around(coordinates))


class Collector:
    """Gathers a set's samples. `place` is where the reader is, for the error if it fails."""

    def __init__(self, path: Path, wanted: Level | None, frame: str | None) -> None:
        self.is_whole_folder = path.is_dir()
        self.folder = path if self.is_whole_folder else path.parent
        self.wanted, self.frame, self.place = wanted, frame, str(path)
        self.level: Level | None = None  # A reader sets it if its format tells.
        self.samples: dict[Path, Sample] = {}
        self._problems: Counter[str] = Counter()
        self._first_place: dict[str, str] = {}

    @cached_property
    def finder(self) -> ImageFinder:
        return ImageFinder(self.folder)

    def text(self, file: Path) -> str:
        self.place = str(file)
        return file.read_text(encoding="utf-8-sig")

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
    ) -> None:
        """Adds one picture's shapes, in pixels or, if `relative`, in shares of its size."""
        if picture is None:
            self.note("labels left out because their picture is missing")
            return
        boxes = box_ops.as_boxes([shape.box for shape in shapes])
        if self.folder not in picture.parents:
            self.note(f"pictures found outside {self.folder}")
        stored, orientation = images.read_geometry(picture)
        upright = stored[::-1] if orientation > 4 else stored
        stated = tuple(float(side or 0) for side in stated_size)
        if orientation > 1 and shapes:
            clues = () if relative else (stated if all(stated) else None, boxes)
            frame = self.frame or _frame(picture, stored, upright, frame, *clues)
        size = stored if frame == "stored" else upright
        if relative:
            boxes = box_ops.transform(boxes, np.array(size, np.float32))
        elif all(stated) and shapes and size not in (stated, self.frame and stated[::-1]):
            if not _same_shape(stated, size):
                raise ValueError(
                    f"labelled at {stated[0]:g}x{stated[1]:g}, but {picture} is {size[0]}x{size[1]}"
                )
            self.note("pictures resized since labelling, whose boxes were scaled to match")
            boxes = box_ops.transform(boxes, np.divide(size, stated))
        elif shapes and boxes.max() <= 1 and min(size) > 1:
            raise ValueError(
                "its boxes lie within one pixel; expected pixels, not shares of the size"
            )
        if frame == "stored":
            boxes = box_ops.to_upright(boxes, stored, orientation)
        self.add_checked(picture, self._annotation(shapes, boxes, upright))

    def add_checked(self, picture: Path, annotation: Annotation) -> None:
        if not picture.is_file():
            raise ValueError(f"its picture {picture} is missing")
        if picture in self.samples and len(self.samples[picture].annotation):
            if not len(annotation):
                return
            raise ValueError(f"{picture} is labelled twice; give the one label file to use")
        self.samples[picture] = Sample(picture, annotation)

    def _annotation(
        self, shapes: Sequence[Shape], boxes: np.ndarray, size: tuple[int, int]
    ) -> Annotation:
        clipped = box_ops.clip(boxes, size)
        has_area = box_ops.areas(clipped) > 0
        overshoot = np.abs(clipped - boxes).max(axis=1, initial=0)
        self.note("boxes cut at the picture's edge", int((has_area & (overshoot > 1)).sum()))
        self.note(
            "boxes left out because they are empty or off the picture", int((~has_area).sum())
        )
        annotation = Annotation.of(
            clipped,
            [shape.label.strip() or writing_systems.script_of_text(shape.text) for shape in shapes],
            [shape.text for shape in shapes],
            [shape.word_id for shape in shapes],
        )
        ignore = np.array([shape.ignore for shape in shapes], bool)
        return annotation[has_area].ignoring(ignore[has_area])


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
