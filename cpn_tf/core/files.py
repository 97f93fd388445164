"""Listing files, and writing them so that they appear whole or not at all."""

import os
import shutil
from collections.abc import Container, Iterator
from contextlib import contextmanager
from pathlib import Path

from cpn_tf import images


def list_files(folder: Path, suffixes: Container[str]) -> list[Path]:
    """The files in and below `folder` with one of `suffixes`, sorted, without hidden ones."""
    found, seen = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:  # A link back to a folder above.
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(path for path in found if path.suffix.lower() in suffixes)


def list_images(folder: Path) -> list[Path]:
    return list_files(folder, images.SUFFIXES)


@contextmanager
def atomically(target: Path) -> Iterator[Path]:
    """Yields a hidden path beside `target`, and renames it to `target` if the block succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".draft-{os.getpid()}-{target.name}")
    try:
        yield draft
        if draft.is_file():
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
        draft.replace(target)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        draft.unlink(missing_ok=True)
