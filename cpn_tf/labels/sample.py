"""Labelled pictures, in the one shape that every reader produces."""

import dataclasses
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias

import numpy as np

from cpn_tf.core import boxes as box_ops
from cpn_tf.core import grouping

Level: TypeAlias = Literal["char", "word", "line"]
LEVELS: tuple[Level, ...] = ("char", "word", "line")
NO_GROUP = -1
_PER_BOX = ("boxes", "labels", "texts", "word_ids", "line_ids")


@dataclass(frozen=True)
class Annotation:
    """The text in one picture. All arrays but `ignored` are parallel."""

    boxes: np.ndarray  # [N, 4]
    labels: np.ndarray  # [N] class names; "" if unknown
    texts: np.ndarray  # [N] transcripts; "" if unknown
    word_ids: np.ndarray  # [N] a word's characters share an id and are listed in reading order
    line_ids: np.ndarray  # [N] likewise; NO_GROUP if unknown
    ignored: np.ndarray  # [M, 4] don't-care regions: neither text nor background

    @classmethod
    def of(
        cls,
        boxes: Any = (),
        labels: Any = None,
        texts: Any = None,
        word_ids: Any = None,
        line_ids: Any = None,
        ignored: Any = (),
    ) -> Self:
        """Builds one from lists; what is left out is unknown."""
        boxes = box_ops.as_boxes(boxes)

        def column(values: Any, unknown: Any, dtype: Any) -> np.ndarray:
            return np.array([unknown] * len(boxes) if values is None else values, dtype)

        return cls(
            boxes,
            column(labels, "", str),
            column(texts, "", str),
            column(word_ids, NO_GROUP, np.int32),
            column(line_ids, NO_GROUP, np.int32),
            box_ops.as_boxes(ignored),
        )

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        """All parts' boxes in one annotation, with their words and lines kept apart."""
        columns = {
            name: np.concatenate([getattr(part, name) for part in parts])
            for name in (*_PER_BOX, "ignored")
        }
        part_index = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        for name in ("word_ids", "line_ids"):
            ids = columns[name]
            columns[name] = np.where(ids == NO_GROUP, ids, ids * len(parts) + part_index)
        return cls(**columns)

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, keep: np.ndarray) -> Self:
        return dataclasses.replace(self, **{name: getattr(self, name)[keep] for name in _PER_BOX})

    def ignoring(self, doubtful: np.ndarray) -> Self:
        """Turns the marked boxes into don't-care regions."""
        ignored = np.concatenate([self.ignored, self.boxes[doubtful]])
        return dataclasses.replace(self[~doubtful], ignored=ignored)

    def transformed(self, scale: Any, shift: Any = 0.0) -> Self:
        return dataclasses.replace(
            self,
            boxes=box_ops.transform(self.boxes, scale, shift).astype(np.float32),
            ignored=box_ops.transform(self.ignored, scale, shift).astype(np.float32),
        )

    def ids_of(self, level: Level) -> np.ndarray:
        return self.word_ids if level == "word" else self.line_ids

    def grouped(self, level: Level) -> Self:
        """The words or lines that these characters form."""
        groups = box_ops.members_by_id(self.ids_of(level))
        boxes, labels = grouping.merge(self.boxes, self.labels, groups)
        texts = ["".join(self.texts[members]) for members in groups]
        return self.of(boxes, labels, texts, ignored=self.ignored)


@dataclass(frozen=True)
class Sample:
    image: Path
    annotation: Annotation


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
        ignored = sum(len(sample.annotation.ignored) for sample in self.samples)
        empty = sum(not len(sample.annotation) for sample in self.samples)
        counts = (
            f"{self.path}: {self.format}, {len(self.samples)} pictures ({empty} without text);"
            f" {self.level} boxes: {classes or 'none'}; don't-care regions: {ignored}"
        )
        return "\n  ".join([counts, *self.problems])
