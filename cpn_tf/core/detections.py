"""What was found in one picture."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from cpn_tf import images
from cpn_tf.core import boxes as box_ops
from cpn_tf.core import grouping
from cpn_tf.core.ribbons import Ribbon
from cpn_tf.errors import InputError


@dataclass(frozen=True)
class Column:
    """A value that each detection has, under one name in Python and in the signatures."""

    key: str | None  # In a JSON row, if it appears there.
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
    "quads": Column("quad", np.float32, (4, 2), decimals=2),
    "scores": Column("score", np.float32, decimals=4),
    "labels": Column("label", str, padding=""),
    "char_ids": Column("char_id", np.int32, padding=-1),
    "word_ids": Column("word_id", np.int32, padding=-1),
    "line_ids": Column("line_id", np.int32, padding=-1),
    "texts": Column("text", str, padding=""),
    "outlines": Column(None, object),
}
_FROM_BOXES = np.zeros((0, 4, 2), np.float32)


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
    char_ids: np.ndarray | None = None  # [N] likewise
    # [N, 4, 2] corners, clockwise from the top left of the text as it is read
    quads: np.ndarray = dataclasses.field(default_factory=lambda: _FROM_BOXES)
    texts: np.ndarray | None = None  # [N] from `read`
    outlines: np.ndarray | None = None  # [N] objects: a curved word's or line's polygon, or None
    page: int | None = None  # From 1, in a file that can hold pages.
    # Of a PDF's page: pixel (x, y) is the point (a x + c y + e, b x + d y + f).
    to_points: tuple[float, ...] | None = None

    def __post_init__(self) -> None:
        if self.quads is _FROM_BOXES:
            object.__setattr__(self, "quads", box_ops.corners(self.boxes))
        for name, values in self._columns().items():
            if values.shape != (expected := (len(self.scores), *COLUMNS[name].shape)):
                raise ValueError(f"{name}: expected shape {expected}, got {values.shape}")

    @classmethod
    def from_outputs(cls, row: Mapping[str, Any]) -> Self:
        """From one picture's row of the serving signature's outputs, padding and all."""
        count, (height, width) = int(row["num_detections"]), row["image_size"]
        columns: dict[str, Any] = {
            name: COLUMNS[name].array(row[name][:count]) for name in COLUMNS.keys() & row
        }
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

    def reading_order(self) -> np.ndarray:
        """The rows' positions. With no ids, they are read from the top and then from the left."""
        x, y = box_ops.centres(self.boxes).T
        known = [ids for ids in (self.char_ids, self.word_ids, self.line_ids) if ids is not None]
        return np.lexsort([x + y, *known] if known else [x, y])

    def in_reading_order(self) -> Self:
        return self[self.reading_order()]

    @property
    def text(self) -> str:
        """All that `read` made out, in reading order, with a line to each row."""
        if self.texts is None:
            raise InputError("these boxes have not been read; call `read` in place of `detect`")
        rows = self.in_reading_order() if self.line_ids is None else self.lines()
        return "\n".join(np.asarray(rows.texts).tolist())

    def words(self) -> Self:
        """One box for each word: row `i` holds the characters of the `i`-th lowest word id."""
        return self._merged("word_ids", "line_ids")

    def lines(self) -> Self:
        """One box for each line: row `i` holds the characters of the `i`-th lowest line id."""
        return self._merged("line_ids")

    def ribbons(self) -> list[Ribbon]:
        """The band that each row's text runs along."""
        outlines = [None] * len(self) if self.outlines is None else self.outlines
        pairs = zip(self.quads, outlines, strict=True)
        return [Ribbon.of(quad if outline is None else outline) for quad, outline in pairs]

    def crops(self, image: images.ImageInput, margin: float = 0.0) -> list[np.ndarray]:
        """Each row's RGB pixels, straight and upright, widened by `margin` times its thickness."""
        pixels = images.read_rgb(image)
        if pixels.shape[:2] != (self.height, self.width):
            raise InputError(
                f"{images.name_of(image)}: is {pixels.shape[1]}x{pixels.shape[0]}, but these boxes"
                f" are of a {self.width}x{self.height} picture"
            )
        return [ribbon.crop(pixels, margin * ribbon.size.min()) for ribbon in self.ribbons()]

    def to_dict(self) -> dict[str, Any]:
        """The JSON that the commands print, without the picture's name."""
        lists = {
            key: COLUMNS[name].to_json(values)
            for name, values in self._columns().items()
            if (key := COLUMNS[name].key)
        }
        rows = [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
        size = {"width": self.width, "height": self.height}
        text = {} if self.texts is None else {"text": self.text}
        place = {key: value for key in ("page", "to_points") if (value := getattr(self, key))}
        return {**place, **size, "truncated": self.truncated, **text, "detections": rows}

    def _columns(self) -> dict[str, np.ndarray]:
        return {name: values for name in COLUMNS if (values := getattr(self, name)) is not None}

    def _merged(self, by: str, *kept: str) -> Self:
        if getattr(self, by) is None:
            raise InputError("this model does not group characters into words and lines")
        rows = self.in_reading_order()
        groups = grouping.merge(getattr(rows, by), rows.boxes, rows.quads, rows.labels)
        firsts = np.array([members[0] for members in groups.members], int)
        ids: dict[str, Any] = {name: getattr(rows, name)[firsts] for name in (by, *kept)}
        scores = [rows.scores[members].sum() / len(members) for members in groups.members]
        return type(self)(
            groups.boxes,
            np.array(scores, np.float32),
            groups.labels,
            self.width,
            self.height,
            self.truncated,
            quads=groups.quads,
            texts=rows._joined_texts(groups.members),
            outlines=groups.outlines,
            page=self.page,
            to_points=self.to_points,
            **ids,
        )

    def _joined_texts(self, groups: list[np.ndarray]) -> np.ndarray | None:
        """With a space between words. The rows are in reading order."""
        if self.texts is None:
            return None
        words = np.arange(len(self)) if self.word_ids is None else self.word_ids
        spaced = np.char.add(np.where(np.diff(words, prepend=-1), " ", ""), self.texts)
        return np.array([" ".join("".join(spaced[each]).split()) for each in groups], str)
