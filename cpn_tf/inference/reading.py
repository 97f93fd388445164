"""Reading each line with a recogniser, and putting its signs on our boxes."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from cpn_tf.core import boxes as box_ops
from cpn_tf.core import quads as quad_ops
from cpn_tf.core.detections import Detections
from cpn_tf.core.writing_systems import OTHER, SCRIPTS, script_of, script_of_text
from cpn_tf.errors import InputError
from cpn_tf.inference.line_strips import LineStrip
from cpn_tf.inference.sign_matching import NO_BOX, match_signs

STRIP_HEIGHT = 48
_LINES_AT_ONCE = 64
_UNSURE, _CLEARLY_BETTER = 0.8, 0.15  # A reading under the first is tried upside down too.
_ILLEGIBLE = 0.5  # A reading that is less sure is none.
_TEXT_ANYWAY = 0.6  # A box that scores this is kept, read or not.
_CLEAR_GAP = 0.22  # Of the line's thickness.
_SURE_SIGN = 0.6  # A sign with no box gets one if the recogniser is this sure of it.


class Transcript(NamedTuple):
    text: str
    positions: Sequence[float] | np.ndarray | None = (
        None  # Of each sign, from 0 to 1 along the strip.
    )
    scores: Sequence[float] | np.ndarray | None = None  # Likewise.


# Takes upright RGB strips, each of one line.
type Recogniser = Callable[[list[np.ndarray]], Sequence[str | Transcript]]


class Read(NamedTuple):
    found: Detections
    is_doubtful: np.ndarray  # [N] its box and its text were not one for one


def read_text(
    found: Detections, pixels: np.ndarray, recogniser: Recogniser, keep_all: bool = False
) -> Read:
    """`found` with `texts`. Unless `keep_all`, doubtful boxes that read as nothing are dropped."""
    found = found.in_reading_order() if found.line_ids is not None else found
    if not len(found):
        return Read(dataclasses.replace(found, texts=np.zeros(0, str)), np.zeros(0, bool))
    lines = LineStrip.of_each_line(found)
    parts = []
    for start in range(0, len(lines), _LINES_AT_ONCE):
        some = lines[start : start + _LINES_AT_ONCE]
        strips = [line.pixels(pixels, STRIP_HEIGHT) for line in some]
        transcripts = recognised(recogniser, strips)
        again = [i for i, each in enumerate(transcripts) if _may_be_turned(some[i], each)]
        turned = recognised(recogniser, [np.rot90(strips[i], 2).copy() for i in again])
        for index, transcript in zip(again, turned, strict=True):
            if _certainty(transcript) > max(
                _UNSURE, _certainty(transcripts[index]) + _CLEARLY_BETTER
            ):
                some[index], transcripts[index] = some[index].upside_down(), transcript
        parts += [_spelt(*pair, keep_all) for pair in zip(some, transcripts, strict=True)]
    return _assembled(found, parts)


def recognised(recogniser: Recogniser, strips: list[np.ndarray]) -> list[Transcript]:
    results = list(recogniser(strips)) if strips else []
    if len(results) != len(strips):
        raise InputError(f"recogniser: expected {len(strips)} results, got {len(results)}")
    transcripts = [Transcript(x) if isinstance(x, str) else Transcript(*x) for x in results]
    for text, *lists in transcripts:
        if any(each is not None and np.shape(each) != (len(text),) for each in lists):
            raise InputError("recogniser: expected a position and a score for each sign, or none")
    return transcripts


def _certainty(transcript: Transcript) -> float:
    if not transcript.text.strip():
        return 0.0
    return 1.0 if transcript.scores is None else float(np.mean(transcript.scores))


def _may_be_turned(line: LineStrip, transcript: Transcript) -> bool:
    is_unsure = transcript.scores is not None and _certainty(transcript) < _UNSURE
    return is_unsure and len(line.members) > 2 and not line.is_column


def _spelt(line: LineStrip, transcript: Transcript, keep_all: bool) -> Read:
    """One line's rows in reading order, with word ids that start afresh."""
    rows, (text, positions, scores) = line.members, transcript
    text = text if keep_all or _certainty(transcript) >= _ILLEGIBLE else ""
    if rows.word_ids is None:  # Its one box is the line.
        label = _label(text.strip(), rows.labels[0], script_of_text)
        read = dataclasses.replace(rows, texts=np.array([text.strip()]), labels=np.array([label]))
        return Read(read, np.array([not text.strip()]))

    at = [index for index, sign in enumerate(text) if not sign.isspace()]
    signs, places = [text[i] for i in at], None if positions is None else np.asarray(positions)[at]
    starts_word = np.array([i > 0 and text[i - 1].isspace() for i in at], bool)
    is_sure = np.ones(len(at), bool) if scores is None else np.asarray(scores)[at] >= _SURE_SIGN
    is_sure |= keep_all
    owners = match_signs(line.spans, rows.word_ids, places, starts_word)
    if line.is_column:  # Its strip has no gaps, so a sign left over is part of the box before it.
        owners = np.maximum.accumulate(np.maximum(owners, 0))
    texts, breaks = [""] * len(rows), np.diff(rows.word_ids, prepend=rows.word_ids[0]) != 0
    if places is not None:  # A narrow gap is a space only if the recogniser says so.
        breaks &= line.gaps > _CLEAR_GAP
    for sign, owner, starts in zip(signs, owners, starts_word, strict=True):
        if owner != NO_BOX:
            breaks[owner] |= starts and not texts[owner]
            texts[owner] += sign
    added = np.flatnonzero((owners == NO_BOX) & is_sure) if places is not None else owners[:0]

    # A new box follows the last box that was read before it, and starts as a copy of that.
    before = np.maximum.accumulate(np.r_[NO_BOX, owners])[added]
    order = np.argsort(np.r_[np.arange(len(rows)), before + 0.5], kind="stable")
    rows = rows[np.r_[np.arange(len(rows)), before.clip(0)]]
    if len(added):
        rows.quads[-len(added) :] = line.quads_at(np.asarray(places)[added])
        rows.boxes[-len(added) :] = box_ops.clip(
            quad_ops.bounds(rows.quads[-len(added) :]), (rows.width, rows.height)
        )
        rows.scores[-len(added) :] = rows.scores.min()
    texts += [signs[index] for index in added]
    is_doubtful = np.array([len(each) != 1 for each in texts])
    is_doubtful[len(line.members) :] = True
    labels = [
        _label(each[:1], own, script_of) for each, own in zip(texts, rows.labels, strict=True)
    ]
    rows = dataclasses.replace(rows, texts=np.array(texts), labels=np.array(labels))[order]
    word_ids = np.cumsum(np.r_[breaks, starts_word[added]][order])
    # The recogniser may not know a script, as PP-OCR does not know Hangul.
    is_kept = (rows.texts != "") | (rows.scores >= _TEXT_ANYWAY) | (rows.labels == OTHER)
    is_kept |= keep_all or (places is None and bool(signs))  # Its text may be on another box.
    return Read(dataclasses.replace(rows, word_ids=word_ids)[is_kept], is_doubtful[order][is_kept])


def _label(text: str, own: str, script: Callable[[str], str]) -> str:
    """A user's own classes stay."""
    return script(text) if text and own in SCRIPTS else own


def _assembled(found: Detections, parts: list[Read]) -> Read:
    """The lines' rows, numbered anew and best first."""
    names = "boxes", "quads", "scores", "labels", "texts"
    columns = {
        name: np.concatenate([getattr(part.found, name) for part in parts]) for name in names
    }
    if found.word_ids is not None:
        lines = np.repeat(np.arange(len(parts)), [len(part.found) for part in parts])
        words = np.concatenate([np.asarray(part.found.word_ids) for part in parts])
        is_new_line = np.diff(lines, prepend=-1) != 0
        is_new_word = is_new_line | (np.diff(words, prepend=-1) != 0)
        starts = {"line_ids": is_new_line, "word_ids": is_new_word, "char_ids": lines >= 0}
        columns |= {name: np.cumsum(each, dtype=np.int32) - 1 for name, each in starts.items()}
    order = np.argsort(-columns["scores"], kind="stable")
    is_doubtful = np.concatenate([part.is_doubtful for part in parts])
    return Read(dataclasses.replace(found, **columns)[order], is_doubtful[order])  # type: ignore[arg-type]
