"""Which of a set's pictures are for training, for validation and for testing."""

import re
from collections.abc import Iterable
from pathlib import Path

from cpn_tf.core.files import read_text

TRAIN, VAL, TEST = "train", "val", "test"
UNSTATED = ""
_NAMES = {
    TEST: r"test(ing)?",
    VAL: r"val|valid|validation|eval|dev",
    TRAIN: r"train(ing|val)?",
}
_WORDS = {split: re.compile(rf"(?<![a-z])({name})(?![a-z])") for split, name in _NAMES.items()}


def named_by(names: Iterable[str]) -> str:
    """The split in the last of these folder or file names that has one, as `val2017` does."""
    for name in reversed(list(names)):
        for split, word in _WORDS.items():
            if word.search(name.lower()):
                return split
    return UNSTATED


def of_voc(folder: Path) -> dict[str, str]:
    """The split of each stem that a Pascal VOC set lists under `ImageSets/Main`."""
    places = [place / "ImageSets/Main" for place in (folder, *folder.absolute().parents[:2])]
    lists = next(filter(Path.is_dir, places), None)
    return {
        stem.strip(): split
        for split in (VAL, TRAIN, TEST)  # Where a picture is in two, the later counts.
        if lists and (lists / f"{split}.txt").is_file()
        for stem in read_text(lists / f"{split}.txt").splitlines()
    }
