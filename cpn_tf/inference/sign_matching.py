"""Which box each sign of a reading belongs on."""

import numpy as np

from cpn_tf.core import boxes as box_ops

NO_BOX = -1
_NEAR = 0.9  # A sign this many typical pitches from a box's middle cannot be its own.


def match_signs(
    spans: np.ndarray, word_ids: np.ndarray, places: np.ndarray | None, starts_word: np.ndarray
) -> np.ndarray:
    """Each sign's box, or `NO_BOX`, keeping the order of both. Several signs may share a box.

    `spans`, `[boxes, 2]`, and `places`, `[signs]`, are along the strip.
    """
    if places is None or not len(places):
        return _by_counts(word_ids, starts_word)
    middles = spans.mean(axis=1)
    pitch = np.median(np.diff(middles)) if len(middles) > 2 else np.max(spans[:, 1] - spans[:, 0])
    reach = _NEAR * np.maximum(pitch, spans[:, 1] - spans[:, 0])
    if len(places) == len(spans) and (np.abs(places - middles) < reach).all():
        return np.arange(len(spans))
    # A recogniser reports its signs a little early or late, all alike.
    misses = places[:, None] - middles
    lag = np.median(misses[np.arange(len(places)), np.abs(misses).argmin(axis=1)])
    places = places - np.clip(lag, -pitch / 4, pitch / 4)
    owners = _in_order(1 - np.abs(places[:, None] - middles) / reach)
    # A sign that is left over, and lies on a neighbour's box, shares it: "fi" may be one glyph.
    is_on = (places[:, None] >= spans[:, 0]) & (places[:, None] <= spans[:, 1])
    for sign in np.flatnonzero(owners == NO_BOX):
        for owner in owners[max(0, sign - 1) : sign + 2]:
            if owner != NO_BOX and is_on[sign, owner]:
                owners[sign] = owner
    return owners


def _in_order(gains: np.ndarray) -> np.ndarray:
    """For each row, a column or `NO_BOX`: the rising choice of the greatest total gain."""
    best = np.zeros((len(gains) + 1, gains.shape[1] + 1))
    for row, gain in enumerate(gains):
        best[row + 1, 1:] = np.maximum.accumulate(np.maximum(best[row, 1:], best[row, :-1] + gain))
    owners, (row, column) = np.full(len(gains), NO_BOX), gains.shape
    while row and column:
        if best[row, column] == best[row - 1, column]:
            row -= 1
        elif best[row, column] == best[row, column - 1]:
            column -= 1
        else:
            row, column = row - 1, column - 1
            owners[row] = column
    return owners


def _by_counts(word_ids: np.ndarray, starts_word: np.ndarray) -> np.ndarray:
    """With no positions, a word or line whose counts differ goes whole onto its first box."""
    owners = np.zeros(len(starts_word), int)
    words = box_ops.members_by_id(np.cumsum(np.diff(word_ids, prepend=word_ids[0]) != 0))
    read_words = box_ops.members_by_id(np.cumsum(starts_word))
    if len(words) == len(read_words):
        for boxes, signs in zip(words, read_words, strict=True):
            owners[signs] = boxes if len(boxes) == len(signs) else boxes[0]
    elif len(owners) == len(word_ids):
        return np.arange(len(owners))
    return owners
