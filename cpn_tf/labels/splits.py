"""Which of a set's pictures are for training, for validation and for testing."""

import re
from collections.abc import Container, Iterable
from pathlib import Path, PurePosixPath

from cpn_tf.core.files import read_text

TRAIN, VAL, TEST = "train", "val", "test"
UNSTATED = ""
_NAMES = {
    TEST: "test|testing",
    VAL: "val|valid|validation|eval|dev",
    TRAIN: "train|training|trainval",
}
_WORDS = {
    split: re.compile(rf"(?<![a-z])({names})(set|data|images)?(?![a-z])")
    for split, names in _NAMES.items()
}
_LISTS = {
    "val.txt": VAL,
    "valid.txt": VAL,
    "train.txt": TRAIN,
    "test.txt": TEST,
}  # The last counts.


def named_by(names: Iterable[str]) -> str:
    """The split in the last of these folder or file names that has one, as `val2017` does."""
    for name in reversed(list(names)):
        for split, word in _WORDS.items():
            if word.search(name.lower()):
                return split
    return UNSTATED


class Lists:
    """The splits that files such as `test.txt` list pictures for, as in Pascal VOC and Darknet."""

    def __init__(self, folder: Path, label_files: Container[Path]) -> None:
        voc = (each / "ImageSets/Main" for each in (folder, *folder.absolute().parents[:1]))
        self._splits: dict[tuple[str, str], str] = {}
        for place in folder, *voc:
            for name, split in _LISTS.items():
                if (file := place / name).is_file() and file not in label_files:
                    for line in read_text(file).replace("\\", "/").splitlines():
                        # PaddleDetection adds the label file after a space.
                        for path in map(PurePosixPath, {line.strip(), *line.split()[:1]}):
                            self._splits[path.parent.name, path.name] = split

    def split_of(self, picture: Path) -> str:
        keys = (
            (at, name) for at in (picture.parent.name, "") for name in (picture.name, picture.stem)
        )
        return next(filter(None, map(self._splits.get, keys)), UNSTATED)
