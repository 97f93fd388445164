"""Listing and reading files, and writing them so that they appear whole or not at all."""

import codecs
import errno
import hashlib
import os
import secrets
import shutil
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import platformdirs

from cpn_tf import images
from cpn_tf.errors import InputError


def list_files(folder: Path, suffixes: Container[str] | None = None) -> list[Path]:
    """The files in and below `folder`, or those with `suffixes`; sorted, without hidden ones."""
    found, seen = [], set()

    def unreadable(error: OSError) -> None:
        if suffixes is None:  # Whoever opens it will say why it cannot be read.
            found.append(Path(error.filename))

    for parent, folders, names in os.walk(folder, onerror=unreadable, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:  # A link back to a folder above.
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(path for path in found if suffixes is None or path.suffix.lower() in suffixes)


def list_images(folder: Path) -> list[Path]:
    return list_files(folder, images.SUFFIXES)


def read_text(path: Path) -> str:
    """UTF-8, with or without a byte-order mark."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        is_wide = error.object.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        raise InputError(
            f"{path}: is {'UTF-16, ' * is_wide}not UTF-8 text; save it as UTF-8"
        ) from error


def write_whole(path: Path, data: bytes | str) -> None:
    with atomically(path) as draft:
        draft.write_bytes(data.encode() if isinstance(data, str) else data)


def fingerprints(paths: Iterable[Path]) -> np.ndarray:
    """A number for each file's contents, which its copies share."""
    digests = (hashlib.sha256(path.read_bytes()).digest()[:8] for path in paths)
    return np.frombuffer(b"".join(digests), "<i8")


def cache_folder(name: str) -> Path:
    """A folder that only this user can open."""
    root = platformdirs.user_cache_path("cpn-tf")
    root.mkdir(0o700, parents=True, exist_ok=True)
    if hasattr(os, "getuid") and root.stat().st_uid != os.getuid():
        raise PermissionError(errno.EACCES, "belongs to another user", str(root))
    (root / name).mkdir(0o700, exist_ok=True)
    return root / name


@contextmanager
def atomically(target: Path, may_replace: bool = True) -> Iterator[Path]:
    """Yields a hidden path beside `target`, and renames it to `target` if the block succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".draft-{secrets.token_hex(6)}{target.suffix}")
    try:
        yield draft
        if draft.is_file():
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
        if not may_replace and target.exists():
            raise FileExistsError(errno.EEXIST, "exists, and is never replaced", str(target))
        draft.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, str(draft)):
            error.filename = str(target)  # A failed write names no file.
        raise
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        draft.unlink(missing_ok=True)
