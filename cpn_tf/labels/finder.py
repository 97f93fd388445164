"""Finding the picture that a label file means, whatever path it was saved with."""

import operator
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path, PurePosixPath

from cpn_tf.core.drawing import is_drawing
from cpn_tf.core.files import list_images
from cpn_tf.labels import splits

_PICTURE_FOLDER = re.compile(r"image|img|jpe?g|png|pic|photo|scan|frame|page", re.IGNORECASE)


def folded(name: str) -> str:
    """What is left of a name without its letter case and its Unicode spelling."""
    return unicodedata.normalize("NFC", name).casefold()


def _shared_length(a: list[str], b: list[str]) -> int:
    return sum(1 for _ in takewhile(bool, map(operator.eq, a, b)))


class ImageFinder:
    """Looks in `folder` or, when that holds only labels, beside it."""

    def __init__(self, folder: Path) -> None:
        self.folder, whole = folder, folder.resolve()
        places = folder, whole.parent.parent / "images" / whole.name, whole.parent
        self.root, self.pictures = next(
            ((place, found) for place in places if (found := list_images(place))), (folder, [])
        )
        self._is_beside = self.root is places[-1]
        self._folder_names = {folded(picture.parent.name) for picture in self.pictures}
        self._by_name, self._by_stem = defaultdict(list), defaultdict(list)
        for picture in self.pictures:
            self._by_name[folded(picture.name)].append(picture)
            self._by_stem[folded(picture.stem)].append(picture)

    def named_like(self, label_file: Path) -> list[Path]:
        return self._named(label_file.stem, re.sub(r"(?i)^gt_|_gt$", "", label_file.stem))

    def own_picture(self, label_file: Path, stated: str = "") -> Path | None:
        """The picture that `label_file` is named after. Renaming a pair leaves `stated` stale."""
        candidates = self.named_like(label_file)
        if stated and not candidates:
            return self.listed_picture(label_file, stated, is_list=False)
        folders = label_file.relative_to(self.folder).parts[:-1]
        candidates = [each for each in candidates if self._may_be(each, folders, _path(stated))]
        return _closest(candidates, _path(stated), label_file)

    def listed_picture(self, label_file: Path, stated: str, is_list: bool = True) -> Path | None:
        """The picture that an entry of `label_file` gives as `stated`."""
        path = _path(stated)
        if (exact := label_file.parent / path).is_file():
            return exact
        own = label_file.relative_to(self.folder).parts[: None if is_list else -1]
        clues = path.parts[-3:-1] if splits.named_by(path.parts[-3:-1]) else own + path.parts[-2:-1]
        candidates = [
            each for each in self._named(path.name, path.stem) if self._may_be(each, clues, path)
        ]
        return _closest(candidates, path, label_file)

    def _named(self, *names: str) -> list[Path]:
        found = (self._by_name.get(name) or self._by_stem.get(name) for name in map(folded, names))
        return next(filter(None, found), [])

    def _may_be(self, picture: Path, clues: Sequence[str], stated: PurePosixPath) -> bool:
        """Not if it is in another split or batch than `clues` name, or in a stranger's folder."""
        folders = picture.relative_to(self.root).parts[:-1]
        if not folders:
            return True
        split = splits.named_by(folders)
        if split and splits.named_by(clues) not in (split, splits.UNSTATED):
            return False
        own, is_usual = folded(folders[-1]), bool(_PICTURE_FOLDER.search(folders[-1]))
        wanted = folded(clues[-1]) if clues else own
        if wanted != own and wanted in self._folder_names and not is_usual:
            return False
        is_stated = folded(folders[0]) in map(folded, stated.parts)
        return not self._is_beside or bool(split or is_stated or _PICTURE_FOLDER.search(folders[0]))


def _path(stated: str) -> PurePosixPath:
    return PurePosixPath(stated.replace("\\", "/"))


def _closest(candidates: list[Path], stated: PurePosixPath, label_file: Path) -> Path | None:
    """Of pictures with one name, the one whose path best matches the stated and the label's."""
    if len(candidates) < 2:
        return candidates[0] if candidates else None
    stated_parts = [folded(part) for part in reversed(stated.parts)]
    label_parts = [folded(part) for part in label_file.resolve().parts[:-1]]
    label_words = re.split(r"[\W_]", folded(label_file.stem))  # As "train" in instances_train.

    def closeness(picture: Path) -> tuple[int, ...]:
        *parts, name = map(folded, (*picture.parent.resolve().parts, picture.name))
        return (
            not is_drawing(picture),
            _shared_length([name, *parts[::-1]], stated_parts),
            _shared_length(parts, label_parts),
            parts == label_parts,
            parts[-1] in label_words or parts[-1] == label_parts[-1],
            any(map(_PICTURE_FOLDER.search, parts[-2:])),
        )

    best, second, *_ = sorted(candidates, key=closeness, reverse=True)
    if closeness(second) == closeness(best):
        raise ValueError(f"these labels could be for {best} or for {second}; rename one")
    return best
