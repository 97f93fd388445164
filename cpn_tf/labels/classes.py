"""What a set's boxes are, where its format does not say, and how its classes are spelled."""

import dataclasses
import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from cpn_tf.core import quads as quad_ops
from cpn_tf.core.writing_systems import CHINESE, SCRIPTS
from cpn_tf.labels.finder import folded
from cpn_tf.labels.sample import Annotation, LabelledSet, Level, Sample

_RUN_NAME = re.compile(r"(?<![a-z])(word|line)s?(?![a-z])|text_?line", re.IGNORECASE)


def is_run(annotation: Annotation) -> np.ndarray:
    """Which boxes hold several characters, by their transcript or their class's name."""
    pairs = zip(annotation.texts.tolist(), annotation.labels.tolist(), strict=True)
    return np.array([len(text.strip()) > 1 or _RUN_NAME.search(name) for text, name in pairs], bool)


def infer_level(samples: Sequence[Sample]) -> tuple[Level, str]:
    """The level, and the evidence for it."""
    everything = Annotation.join([sample.annotation for sample in samples])
    width, height = quad_ops.sizes(everything.quads).T
    tallest = np.where(everything.labels == CHINESE, 1.9, 5)
    is_unread = everything.texts == ""
    is_long = is_run(everything) | is_unread & ((width > 1.6 * height) | (height > tallest * width))
    evidence = "from their transcripts and class names"
    if is_unread.any():
        evidence = "from their shapes; add :char, :word or :line to the path to say otherwise"
    if is_long.sum() <= 0.3 * len(is_long):
        return "char", evidence
    has_lines = any("line" in name.lower() for name in set(everything.labels.tolist()))
    return ("line" if has_lines else "word"), evidence


def spelled_alike(sets: Sequence[LabelledSet], known: Iterable[str] = ()) -> list[LabelledSet]:
    """Spells each class as in `known`, or as most often. One-letter names keep their case."""
    counts: Counter[str] = Counter()
    for each in sets:
        counts.update(each.class_counts())
    spellings = {folded(n): n for n in [*sorted(counts, key=counts.__getitem__), *SCRIPTS, *known]}
    renamed = {name: spellings[folded(name)] if len(name) > 1 else name for name in counts}
    if all(name == new_name for name, new_name in renamed.items()):
        return list(sets)

    def rename(sample: Sample) -> Sample:
        labels = np.array([renamed[label] for label in sample.annotation.labels], str)
        return dataclasses.replace(
            sample, annotation=dataclasses.replace(sample.annotation, labels=labels)
        )

    return [dataclasses.replace(each, samples=list(map(rename, each.samples))) for each in sets]
