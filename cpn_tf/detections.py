"""What was found in one picture."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from cpn_tf import boxes as box_ops
from cpn_tf import grouping, images
from cpn_tf.errors import InputError

_PARALLEL = ("boxes", "scores", "labels", "word_ids", "line_ids")


@dataclass(frozen=True, eq=False)
class Detections:
    """Parallel arrays. Characters come best first, and words and lines in reading order.

    >>> digits = found[found.labels == "number"]
    """

    boxes: np.ndarray  # [N, 4] float pixels of the upright picture: x1, y1, x2, y2
    scores: np.ndarray  # [N] from 0 to 1
    labels: np.ndarray  # [N] class names
    width: int
    height: int
    truncated: bool = False  # A limit cut the result.
    word_ids: np.ndarray | None = None  # [N] in reading order, from models that group characters
    line_ids: np.ndarray | None = None  # [N] likewise

    def __post_init__(self) -> None:
        count = len(self.scores)
        for name, values in self._columns().items():
            expected = (count, 4) if name == "boxes" else (count,)
            if values.shape != expected:
                raise ValueError(f"{name}: expected shape {expected}, got {values.shape}")

    @classmethod
    def from_outputs(cls, row: Mapping[str, Any]) -> Self:
        """From one picture's row of the serving signature's outputs, padding and all."""
        count, (height, width) = int(row["num_detections"]), row["image_size"]
        labels = [
            name.decode() if isinstance(name, bytes) else name for name in row["labels"][:count]
        ]
        return cls(
            box_ops.as_boxes(row["boxes"][:count]),
            np.array(row["scores"][:count], np.float32),
            np.array(labels, str),
            int(width),
            int(height),
            bool(row["truncated"]),
            *(np.array(row[name][:count], np.int32) for name in _PARALLEL[3:] if name in row),
        )

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, index: Any) -> Self:
        """Selects by mask, slice, position or positions."""
        rows = np.atleast_1d(np.arange(len(self))[index])
        return dataclasses.replace(
            self, **{name: values[rows] for name, values in self._columns().items()}
        )

    def words(self) -> Self:
        """One box for each word: row `i` holds the characters of the `i`-th lowest word id."""
        return self._merged(self.word_ids, keep=("word_ids", "line_ids"))

    def lines(self) -> Self:
        """One box for each line: row `i` holds the characters of the `i`-th lowest line id."""
        return self._merged(self.line_ids, keep=("line_ids",))

    def crops(self, image: images.ImageInput, margin: float = 0.0) -> list[np.ndarray]:
        """Each box's RGB pixels, widened on all sides by `margin` times its shorter side."""
        pixels = images.read_rgb(image)
        if pixels.shape[:2] != (self.height, self.width):
            raise InputError(
                f"{images.name_of(image)}: is {pixels.shape[1]}x{pixels.shape[0]}, but these boxes"
                f" are of a {self.width}x{self.height} picture"
            )
        reach = margin * box_ops.sizes(self.boxes).min(axis=1, keepdims=True, initial=np.inf)
        starts = np.floor(self.boxes[:, :2] - reach).clip(0).astype(int)
        ends = np.ceil(self.boxes[:, 2:] + reach).astype(int)
        return [pixels[y1:y2, x1:x2].copy() for x1, y1, x2, y2 in np.hstack([starts, ends])]

    def to_dict(self) -> dict[str, Any]:
        """The JSON that the commands print, without the picture's name."""
        columns = {
            "box": self.boxes.astype(float).round(2),
            "score": self.scores.astype(float).round(4),
            "label": self.labels,
            "word_id": self.word_ids,
            "line_id": self.line_ids,
        }
        lists = {key: values.tolist() for key, values in columns.items() if values is not None}
        rows = [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
        size = {"width": self.width, "height": self.height}
        return {**size, "truncated": self.truncated, "detections": rows}

    def _columns(self) -> dict[str, np.ndarray]:
        return {name: values for name in _PARALLEL if (values := getattr(self, name)) is not None}

    def _merged(self, ids: np.ndarray | None, keep: tuple[str, ...]) -> Self:
        if ids is None:
            raise InputError("this model does not group characters into words and lines")
        groups = box_ops.members_by_id(ids)
        boxes, labels = grouping.merge(self.boxes, self.labels, groups)
        scores = np.array([self.scores[members].mean() for members in groups], np.float32)
        firsts = np.array([members[0] for members in groups], int)
        kept: dict[str, Any] = {
            name: getattr(self, name)[firsts] if name in keep else None for name in _PARALLEL[3:]
        }
        return dataclasses.replace(self, boxes=boxes, scores=scores, labels=labels, **kept)
