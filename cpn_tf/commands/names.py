"""Naming outputs after their inputs."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from cpn_tf.images.pages import Page

# Bytes that are not UTF-8, and what XML and tab-separated files cannot hold.
_UNWRITABLE = re.compile(r"[\x00-\x1f\ud800-\udfff]")
_PAGE_SUFFIX = re.compile(r"-page\d+$")


def distinct_stems(
    inputs: Sequence[Path], is_free: Callable[[Path, str], bool] = lambda *_: True
) -> dict[Path, str]:
    """Each input's own stem, numbered where another has it or `is_free` says no."""
    stems: dict[Path, str] = {}
    taken: set[str] = set()
    last_number: dict[str, int] = {}
    for path in dict.fromkeys(inputs):
        stem = own = _UNWRITABLE.sub("_", path.stem)
        while _clashes(stem.casefold(), taken) or not is_free(path, stem):
            last_number[own] = last_number.get(own, 1) + 1
            stem = f"{own}-{last_number[own]}"
        taken |= {stem.casefold(), _PAGE_SUFFIX.sub("/", stem.casefold())}
        stems[path] = stem
    return stems


def page_stem(stem: str, page: Page) -> str:
    return stem if page.number is None else f"{stem}-page{page.number}"


def _clashes(stem: str, taken: set[str]) -> bool:
    """`a-page2` is also what a page of `a` is called; `a/` stands for all such names."""
    return bool({stem, f"{stem}/", _PAGE_SUFFIX.sub("", stem)} & taken)
