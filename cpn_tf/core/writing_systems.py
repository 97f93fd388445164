"""The script classes, and which of them a character or a run of characters belongs to."""

import unicodedata
from collections import Counter
from collections.abc import Iterable

CHINESE, ENGLISH, NUMBER, SYMBOL = SCRIPTS = ("chinese", "english", "number", "symbol")
UNKNOWN = ""  # A box whose labels give neither a class nor a transcript.


def script_of(character: str) -> str:
    if not character.isalnum():
        return SYMBOL
    if unicodedata.name(character, "").startswith(("CJK", "IDEOGRAPHIC")):
        return CHINESE
    return NUMBER if character.isdigit() else ENGLISH


def dominant(labels: Iterable[str], lengths: Iterable[float]) -> str:
    """The label that covers most of a run's length. Punctuation counts only when alone."""
    covered: Counter[str] = Counter()
    for label, length in zip(labels, lengths, strict=True):
        covered[label] += 0 if label == SYMBOL else length + 1e-6  # type: ignore[assignment]
    return max(covered, key=covered.__getitem__, default=UNKNOWN)


def script_of_text(text: str) -> str:
    """The dominant script of a transcript; a Chinese character is two letters wide."""
    scripts = [script_of(character) for character in text if not character.isspace()]
    return dominant(scripts, (2 if script == CHINESE else 1 for script in scripts))
