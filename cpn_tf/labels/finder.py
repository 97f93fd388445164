"""Finding the picture that a label file means, whatever path it was saved with."""

import operator
import re
import unicodedata
from collections import defaultdict
from itertools import takewhile
from pathlib import Path, PurePosixPath

from cpn_tf import images


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _shared_length(a: list[str], b: list[str]) -> int:
    return sum(1 for _ in takewhile(bool, map(operator.eq, a, b)))


class ImageFinder:
    """Looks in `folder`, or beside it when it holds only labels."""

    def __init__(self, folder: Path) -> None:
        self.pictures = images.list_images(folder) or images.list_images(folder.resolve().parent)
        self._by_name, self._by_stem = defaultdict(list), defaultdict(list)
        for picture in self.pictures:
            self._by_name[_key(picture.name)].append(picture)
            self._by_stem[_key(picture.stem)].append(picture)

    def find(self, label_file: Path, stated: str | None = None) -> Path | None:
        """The picture at the `stated` path, or else the one that `label_file` is named after."""
        path = PurePosixPath((stated or "").replace("\\", "/"))
        if stated is None:
            names = [label_file.stem, re.sub(r"^gt_|_gt$", "", label_file.stem, flags=re.I)]
        elif (exact := label_file.parent / path).is_file():
            return exact
        else:
            names = [path.name, path.stem]
        for name in map(_key, names):
            if candidates := self._by_name.get(name) or self._by_stem.get(name):
                return _closest(candidates, path, label_file)
        return None


def _closest(candidates: list[Path], stated: PurePosixPath, label_file: Path) -> Path:
    """Of pictures with one name, the one whose folders best match the stated and the label's."""
    stated_parts = [_key(part) for part in stated.parts[-2::-1]]
    label_parts = [_key(part) for part in label_file.parts[:-1]]

    def closeness(picture: Path) -> tuple[int, int, int]:
        parts = [_key(part) for part in picture.parts[:-1]]
        return (
            _shared_length(parts[::-1], stated_parts),
            _shared_length(parts, label_parts),
            _shared_length(parts[::-1], label_parts[::-1]) - len(parts),
        )

    best, *others = sorted(candidates, key=closeness, reverse=True)
    if others and closeness(others[0]) == closeness(best):
        raise ValueError(f"these labels could be for {best} or for {others[0]}; rename one")
    return best
