"""Labelled pictures, in the one shape that every reader produces."""

import dataclasses
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from cpn_tf.core import boxes as box_ops
from cpn_tf.core import grouping
from cpn_tf.core import quads as quad_ops

type Level = Literal["char", "word", "line"]
LEVELS: tuple[Level, ...] = ("char", "word", "line")
NO_GROUP = -1
PER_BOX = ("boxes", "quads", "labels", "texts", "word_ids", "line_ids", "trust", "outlines")


@dataclass(frozen=True)
class Annotation:
    """The text in one picture. All arrays but `ignored_quads` are parallel."""

    boxes: np.ndarray  # [N, 4] upright
    quads: np.ndarray  # [N, 4, 2] as the text is read
    labels: np.ndarray  # [N] class names; "" if unknown
    texts: np.ndarray  # [N] transcripts; "" if unknown
    word_ids: np.ndarray  # [N] a word's characters share an id and are listed in reading order
    line_ids: np.ndarray  # [N] likewise; NO_GROUP if unknown
    trust: np.ndarray  # [N] how tight the box is known to be: 1 if exact, less if model-labelled
    outlines: np.ndarray  # [N] objects: the polygon of curved text, for `Ribbon.of`, or else None
    ignored_quads: np.ndarray  # [M, 4, 2] don't-care regions: neither text nor background

    @classmethod
    def of(
        cls,
        boxes: Any = (),
        labels: Any = None,
        texts: Any = None,
        word_ids: Any = None,
        line_ids: Any = None,
        ignored: Any = (),
        quads: Any = None,
        trust: Any = None,
        outlines: Any = None,
    ) -> Self:
        """Builds one from lists. What is left out is unknown, upright or exact.

        `ignored` holds boxes or quads.
        """
        boxes = box_ops.as_boxes(boxes)

        def column(values: Any, unknown: Any, dtype: Any) -> np.ndarray:
            return np.array([unknown] * len(boxes) if values is None else values, dtype)

        return cls(
            boxes,
            quad_ops.as_quads(boxes if quads is None else quads),
            column(labels, "", str),
            column(texts, "", str),
            column(word_ids, NO_GROUP, np.int32),
            column(line_ids, NO_GROUP, np.int32),
            column(trust, 1, np.float32),
            np.fromiter([None] * len(boxes) if outlines is None else outlines, object),
            quad_ops.as_quads(ignored),
        )

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        """All parts' boxes in one annotation, with their words and lines kept apart."""
        columns = {
            name: np.concatenate([getattr(part, name) for part in parts])
            for name in (*PER_BOX, "ignored_quads")
        }
        part_index = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        for name in ("word_ids", "line_ids"):
            ids = columns[name]
            apart = np.unique(ids.astype(np.int64) + (part_index << 32), return_inverse=True)[1]
            columns[name] = np.where(ids == NO_GROUP, ids, apart).astype(np.int32)
        return cls(**columns)

    @property
    def ignored(self) -> np.ndarray:
        """`[M, 4]`: the upright boxes of the don't-care regions."""
        return quad_ops.bounds(self.ignored_quads)

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, keep: np.ndarray) -> Self:
        return dataclasses.replace(self, **{name: getattr(self, name)[keep] for name in PER_BOX})

    def ignoring(self, doubtful: np.ndarray) -> Self:
        """Turns the marked boxes into don't-care regions."""
        ignored = np.concatenate([self.ignored_quads, self.quads[doubtful]])
        return dataclasses.replace(self[~doubtful], ignored_quads=ignored)

    def transformed(self, linear: np.ndarray, shift: Any = 0.0) -> Self:
        """With each point `p` at `linear @ p + shift`. Outlines are lost."""

        def moved(points: np.ndarray) -> np.ndarray:
            flat = points.reshape(-1, 2) @ np.transpose(linear) + shift
            return flat.reshape(points.shape).astype(np.float32)

        quads = moved(self.quads)
        boxes = quad_ops.ink_boxes(moved(box_ops.corners(self.boxes)), quads)
        return dataclasses.replace(
            self,
            boxes=boxes,
            quads=quads,
            outlines=np.full(len(self), None),
            ignored_quads=moved(self.ignored_quads),
        )

    def ids_of(self, level: Level) -> np.ndarray:
        return self.word_ids if level == "word" else self.line_ids

    def grouped(self, level: Level) -> Self:
        """The words or lines that these characters form."""
        groups = grouping.merge(self.ids_of(level), self.boxes, self.quads, self.labels)
        return self.of(
            groups.boxes,
            groups.labels,
            ["".join(self.texts[members]) for members in groups.members],
            ignored=self.ignored_quads,
            quads=groups.quads,
            outlines=groups.outlines,
        )


@dataclass(frozen=True)
class Sample:
    image: Path
    annotation: Annotation
    split: str = ""  # As in `splits`, where the set states it.


@dataclass(frozen=True)
class LabelledSet:
    path: Path
    format: str
    level: Level
    samples: list[Sample]
    complete: bool = True  # False if much text is unlabelled, so the rest is not background.
    problems: list[str] = field(default_factory=list)  # What was repaired or left out.

    def class_counts(self) -> dict[str, int]:
        labels = np.concatenate([sample.annotation.labels for sample in self.samples])
        names, counts = np.unique(labels, return_counts=True)
        return dict(zip(names.tolist(), counts.tolist(), strict=True))

    def summary(self) -> str:
        classes = ", ".join(f"{n or 'unclassed'} {c}" for n, c in self.class_counts().items())
        ignored = sum(len(sample.annotation.ignored_quads) for sample in self.samples)
        empty = sum(not len(sample.annotation) for sample in self.samples)
        counts = (
            f"{self.path}: {self.format}, {len(self.samples)} pictures ({empty} without text);"
            f" {self.level} boxes: {classes or 'none'}; don't-care regions: {ignored}"
        )
        return "\n  ".join([counts, *self.problems])
