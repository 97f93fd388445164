"""What was found in one picture."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from cpn_tf import images
from cpn_tf.core import boxes as box_ops
from cpn_tf.core import grouping
from cpn_tf.errors import InputError


@dataclass(frozen=True)
class Column:
    """A value that each detection has, under one name in Python and in the signatures."""

    key: str  # In a JSON row.
    dtype: type
    shape: tuple[int, ...] = ()
    padding: float | str = 0  # Of a batch's shorter rows.
    decimals: int | None = None  # In JSON.

    def array(self, values: Any) -> np.ndarray:
        if self.dtype is str:
            values = [each.decode() if isinstance(each, bytes) else each for each in values]
        return np.array(values, self.dtype).reshape(-1, *self.shape)

    def to_json(self, values: np.ndarray) -> list[Any]:
        rounded = values if self.decimals is None else values.astype(float).round(self.decimals)
        return rounded.tolist()


COLUMNS = {
    "boxes": Column("box", np.float32, (4,), decimals=2),
    "scores": Column("score", np.float32, decimals=4),
    "labels": Column("label", str, padding=""),
    "word_ids": Column("word_id", np.int32, padding=-1),
    "line_ids": Column("line_id", np.int32, padding=-1),
}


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
        for name, values in self._columns().items():
            if values.shape != (expected := (len(self.scores), *COLUMNS[name].shape)):
                raise ValueError(f"{name}: expected shape {expected}, got {values.shape}")

    @classmethod
    def from_outputs(cls, row: Mapping[str, Any]) -> Self:
        """From one picture's row of the serving signature's outputs, padding and all."""
        count, (height, width) = int(row["num_detections"]), row["image_size"]
        columns = {name: COLUMNS[name].array(row[name][:count]) for name in COLUMNS.keys() & row}
        return cls(
            width=int(width), height=int(height), truncated=bool(row["truncated"]), **columns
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
        lists = {
            COLUMNS[name].key: COLUMNS[name].to_json(values)
            for name, values in self._columns().items()
        }
        rows = [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
        size = {"width": self.width, "height": self.height}
        return {**size, "truncated": self.truncated, "detections": rows}

    def _columns(self) -> dict[str, np.ndarray]:
        return {name: values for name in COLUMNS if (values := getattr(self, name)) is not None}

    def _merged(self, ids: np.ndarray | None, keep: tuple[str, ...]) -> Self:
        if ids is None:
            raise InputError("this model does not group characters into words and lines")
        groups = box_ops.members_by_id(ids)
        boxes, labels = grouping.merge(self.boxes, self.labels, groups)
        scores = np.array([self.scores[members].mean() for members in groups], np.float32)
        firsts = np.array([members[0] for members in groups], int)
        kept: dict[str, Any] = {
            name: getattr(self, name)[firsts] if name in keep else None
            for name in ("word_ids", "line_ids")
        }
        return dataclasses.replace(self, boxes=boxes, scores=scores, labels=labels, **kept)
