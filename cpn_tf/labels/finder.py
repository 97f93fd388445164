"""Finding the picture that a label file means, whatever path it was saved with."""

import operator
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import takewhile
from pathlib import Path, PurePosixPath

from cpn_tf.core.drawing import is_drawing
from cpn_tf.core.files import list_images
from cpn_tf.labels import splits

_PICTURE_FOLDER = re.compile(r"image|img|jpe?g|png|pic|photo|scan|frame|page|^data$", re.IGNORECASE)

_LABEL_FOLDER = re.compile(r"label|annot|(?<![a-z])gts?(?![a-z])", re.IGNORECASE)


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
        self._folders = {picture.parent for picture in self.pictures}
        self._batches = _batches(part for each in self._folders for part in self._inside(each))
        self._claimed: set[str] = set()
        self._by_name, self._by_stem = defaultdict(list), defaultdict(list)
        for picture in self.pictures:
            self._by_name[folded(picture.name)].append(picture)
            self._by_stem[folded(picture.stem)].append(picture)

    def expect(self, paths: Iterable[str]) -> None:
        """Notes the batches that some labels are for, by their own or their pictures' paths."""
        self._claimed |= _batches(part for path in paths for part in _path(path).parts[:-1])

    def named_like(self, label_file: Path) -> list[Path]:
        return self._named(label_file.stem, re.sub(r"(?i)^gt_|_gt$", "", label_file.stem))

    def own_picture(self, label_file: Path, stated: str = "") -> Path | None:
        """The picture that `label_file` is named after. Renaming a pair leaves `stated` stale."""
        candidates = self.named_like(label_file)
        if stated and not candidates:
            return self.listed_picture(label_file, stated)
        candidates = [each for each in candidates if self._may_be(each, label_file, ())]
        return _closest(candidates, _path(stated), label_file)

    def listed_picture(self, label_file: Path, stated: str) -> Path | None:
        """The picture that an entry of `label_file` gives as `stated`."""
        path = _path(stated)
        if (exact := label_file.parent / path).is_file():
            return exact
        named = self._named(path.name, path.stem)
        candidates = [each for each in named if self._may_be(each, label_file, path.parts[-3:-1])]
        return _closest(candidates, path, label_file)

    def _named(self, *names: str) -> list[Path]:
        found = (self._by_name.get(name) or self._by_stem.get(name) for name in map(folded, names))
        return next(filter(None, found), [])

    def _inside(self, folder: Path) -> tuple[str, ...]:
        return folder.relative_to(self.root).parts

    def _may_be(self, picture: Path, label_file: Path, stated: Sequence[str]) -> bool:
        """Not if it is in another split or batch than the labels, or in a stranger's folder."""
        if not (folders := self._inside(picture.parent)):
            return True
        *own, name = self.folder.resolve().name, *label_file.relative_to(self.folder).parts
        own = own if self._is_beside else own[1:]
        is_only = len(self._folders) == 1  # Then several splits' lists may share it.
        is_list = not is_only and not self.named_like(label_file)
        wanted = splits.named_by([*own, *[name] * is_list, *stated])
        if (split := splits.named_by(folders)) and wanted not in (split, splits.UNSTATED):
            return False
        theirs, ours = _batches(folders), _batches(stated[-1:] or own)
        if ours & self._batches - theirs or (ours and not ours & theirs and theirs & self._claimed):
            return False
        is_plain = split or ours & theirs or _PICTURE_FOLDER.search(folders[0])
        return not self._is_beside or bool(is_plain or (is_only and _LABEL_FOLDER.search(own[0])))


def _batches(folders: Iterable[str]) -> set[str]:
    """The names that say more than "pictures" or "labels"."""
    is_generic = (_PICTURE_FOLDER.match, _LABEL_FOLDER.match)
    return {folded(name) for name in folders if not any(test(name) for test in is_generic)} - {
        "..",
        "/",
    }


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
