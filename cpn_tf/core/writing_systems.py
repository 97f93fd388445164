"""The script classes, and which of them a character or a run of characters belongs to."""

import functools
import unicodedata
from collections import Counter
from collections.abc import Collection

SCRIPTS = ("chinese", "english", "number", "other", "symbol")
CHINESE, ENGLISH, NUMBER, OTHER, SYMBOL = SCRIPTS  # The fourth is kana and Hangul.
SQUARE_SCRIPTS = (CHINESE, OTHER)  # Their characters are two letters wide.
UNKNOWN = ""  # A box whose labels give neither a class nor a transcript.


def are_scripts(classes: Collection[str]) -> bool:
    """Not a user's own classes, nor one name that merges them all."""
    return len(classes) > 1 and set(classes) <= set(SCRIPTS)


@functools.cache
def script_of(character: str) -> str:
    if not character.isalnum():
        return SYMBOL
    name = unicodedata.name(character, "")
    if name.startswith(("CJK", "IDEOGRAPHIC")):
        return CHINESE
    if any(word in name for word in ("HIRAGANA", "KATAKANA", "HANGUL")):
        return OTHER
    return NUMBER if character.isdigit() else ENGLISH


def script_of_text(text: str) -> str:
    """The script that covers most of a transcript's length. Punctuation counts only when alone."""
    covered: Counter[str] = Counter()
    for script in map(script_of, "".join(text.split())):
        covered[script] += 0 if script == SYMBOL else 1 + (script in SQUARE_SCRIPTS)
    return max(covered, key=covered.__getitem__, default=UNKNOWN)
