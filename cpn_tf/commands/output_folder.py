"""Writing results to `--output_dir`, over nothing but our own earlier drawings."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from cpn_tf.core.detections import Detections
from cpn_tf.core.drawing import Labelled, draw, is_drawing, save_drawing
from cpn_tf.core.files import atomically
from cpn_tf.errors import InputError
from cpn_tf.labels import writing

FORMATS = ("picture", "coco", "voc", "labelme")


class OutputFolder:
    """Annotated pictures, or label files beside copies of the pictures."""

    def __init__(self, folder: Path, output_format: str, inputs: Sequence[Path]) -> None:
        self.folder, self.format = folder, output_format
        self._names = _distinct_names(inputs, own=folder if output_format != "picture" else None)
        self._results: dict[Path, Detections] = {}
        originals = {_identity(path) for path in inputs if path.exists()}
        for picture in inputs:
            target = self._target(picture)
            if not target.exists():
                continue
            if output_format == "picture" and (
                _identity(target) in originals or not is_drawing(target)
            ):
                raise InputError(f"{target}: would be overwritten; choose another --output_dir")
            if output_format != "picture":
                raise InputError(
                    f"{target}: exists, and may hold corrections; choose another --output_dir"
                )
        folder.mkdir(parents=True, exist_ok=True)

    def draw(self, picture: Path, found: Labelled) -> None:
        with atomically(self._target(picture)) as draft:
            save_drawing(draw(picture, found), draft)

    def add(self, picture: Path, found: Detections) -> None:
        if self.format == "picture":
            self.draw(picture, found)
            return
        name = self._names[picture]
        if not (copy := self.folder / name).exists():
            shutil.copyfile(picture, copy)
        elif copy.read_bytes() != picture.read_bytes():
            raise InputError(f"{picture}: {copy} is another picture; choose another --output_dir")
        if self.format == "coco":
            self._results[name] = found
        else:
            _write(self._target(picture), writing.PER_PICTURE[self.format][1](name.name, found))

    def finish(self) -> None:
        if self._results:
            _write(self.folder / writing.COCO_FILE, writing.coco(self._results))

    def _target(self, picture: Path) -> Path:
        name = self._names[picture]
        if self.format == "coco":
            return self.folder / writing.COCO_FILE
        if self.format != "picture":
            return self.folder / name.with_suffix(writing.PER_PICTURE[self.format][0])
        return self.folder / (
            name if name.suffix.lower() in (".jpg", ".jpeg", ".png") else f"{name}.png"
        )


def _identity(path: Path) -> tuple[int, int]:
    return (status := path.stat()).st_dev, status.st_ino


def _write(path: Path, text: str) -> None:
    with atomically(path) as draft:
        draft.write_text(text, encoding="utf-8")


def _distinct_names(inputs: Sequence[Path], own: Path | None) -> dict[Path, Path]:
    """Each input's own name, numbered where another has its stem. Those in `own` choose first."""
    names: dict[Path, Path] = {}
    taken: set[str] = set()
    last_number: dict[str, int] = {}
    for path in sorted(dict.fromkeys(inputs), key=lambda path: path.parent != own):
        stem = path.stem
        while stem.casefold() in taken:
            last_number[path.stem] = last_number.get(path.stem, 1) + 1
            stem = f"{path.stem}-{last_number[path.stem]}"
        taken.add(stem.casefold())
        names[path] = Path(stem + path.suffix)
    return names
