"""Writing results to `--output_dir`, over nothing but our own drawings of the same file."""

from collections.abc import Sequence
from pathlib import Path

from cpn_tf import images
from cpn_tf.commands.names import distinct_stems, page_stem
from cpn_tf.core import drawing
from cpn_tf.core.detections import Detections
from cpn_tf.core.files import write_whole
from cpn_tf.errors import InputError
from cpn_tf.images.pages import Page
from cpn_tf.images.writing import clean_copy
from cpn_tf.labels import writing

FORMATS = ("picture", "coco", "voc", "labelme")
_JPEG_SUFFIXES = (".jpg", ".jpeg")


class Drawings:
    """Annotated pictures."""

    def __init__(self, folder: Path, inputs: Sequence[Path]) -> None:
        self.folder = folder
        self._stems = distinct_stems(inputs, self._is_free)
        for source, stem in self._stems.items():
            self._require_ours(self._target(source, stem), source)
        folder.mkdir(parents=True, exist_ok=True)

    def add(self, source: Path, page: Page, found: drawing.Labelled) -> None:
        target = self._target(source, page_stem(self._stems[source], page))
        self._require_ours(target, source)
        image_format = "JPEG" if target.suffix.lower() in _JPEG_SUFFIXES else "PNG"
        write_whole(target, drawing.encode(drawing.draw(page.image, found), image_format, source))

    def _is_free(self, source: Path, stem: str) -> bool:
        """Not if an earlier run drew another file under this name."""
        targets = (self._target(source, each) for each in (stem, f"{stem}-page1"))
        drawn = (target for target in targets if target.is_file() and drawing.is_drawing(target))
        return all(drawing.is_drawing(target, of=source) for target in drawn)

    def _require_ours(self, target: Path, source: Path) -> None:
        if target.exists() and not drawing.is_drawing(target, of=source):
            raise InputError(f"{target}: would be overwritten; choose another --output_dir")

    def _target(self, source: Path, stem: str) -> Path:
        is_kept = source.suffix.lower() in (*_JPEG_SUFFIXES, ".png")
        return self.folder / (stem + (source.suffix if is_kept else f"{source.suffix}.png"))


class LabelFiles:
    """Label files, beside copies of the pictures. A run that was cut short can be repeated."""

    def __init__(self, folder: Path, label_format: str, inputs: Sequence[Path]) -> None:
        self.folder, self.format = folder, label_format
        # Pictures that are in the folder already keep their names.
        self._stems = distinct_stems(sorted(inputs, key=lambda path: not self._holds(path)))
        self._results: dict[Path, Detections] = {}
        if label_format == "coco" and (folder / writing.COCO_FILE).exists():
            raise _may_hold_corrections(folder / writing.COCO_FILE)
        folder.mkdir(parents=True, exist_ok=True)

    def add(self, source: Path, page: Page, found: Detections) -> None:
        name = Path(source.name)
        if page.number or not self._holds(source) or source.stem != self._stems[source]:
            data = clean_copy(page.image)
            suffix = source.suffix if source.suffix.lower() in _JPEG_SUFFIXES else ".jpg"
            suffix = suffix if data.startswith(images.JPEG_MAGIC) else ".png"
            name = Path(page_stem(self._stems[source], page) + suffix)
            if not _write_once(copy := self.folder / name, data):
                raise InputError(
                    f"{source}: {copy} is another picture; choose another --output_dir"
                )
        if self.format == "coco":
            self._results[name] = found
            return
        suffix, to_text = writing.PER_PICTURE[self.format]
        labels = self.folder / name.with_suffix(suffix)
        if not _write_once(labels, to_text(name.name, found).encode()):
            raise _may_hold_corrections(labels)

    def finish(self) -> None:
        labels = self.folder / writing.COCO_FILE
        if self._results and not _write_once(labels, writing.coco(self._results).encode()):
            raise _may_hold_corrections(labels)

    def _holds(self, picture: Path) -> bool:
        return picture.parent.resolve() == self.folder.resolve()


def _write_once(path: Path, data: bytes) -> bool:
    """Whether the file now holds `data`. One that holds anything else is left alone."""
    if path.exists():
        return path.read_bytes() == data
    write_whole(path, data)
    return True


def _may_hold_corrections(path: Path) -> InputError:
    return InputError(f"{path}: exists, and may hold corrections; choose another --output_dir")
