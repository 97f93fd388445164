"""Recognising a set's label format, and reading it at the level that a model needs."""

import dataclasses
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from xml.etree.ElementTree import ParseError

import numpy as np
from yaml import YAMLError

from cpn_tf.core.files import list_files, list_images
from cpn_tf.errors import InputError
from cpn_tf.labels import classes, native, splits, tool_formats, yolo
from cpn_tf.labels import research_formats as research
from cpn_tf.labels.collector import FRAMES, YAML_SUFFIXES, Collector
from cpn_tf.labels.sample import LEVELS, NO_GROUP, Annotation, LabelledSet, Level, Sample


class NoLabelsError(InputError):
    """Nothing at the path is in a known format."""


@dataclass(frozen=True)
class _Format:
    name: str
    suffix: str
    signature: str  # A pattern that is found in a file of this format.
    read: Callable[[list[Path], Collector], None]
    level: Level | None = None


def _line(pattern: str) -> str:
    return rf"(?m)^[ \t]*{pattern}[ \t]*$"


_FORMATS = (
    _Format("cpn-tf", ".jsonl", r'(?m)^\s*\{(?=.*"image"\s*:).*"boxes"\s*:', native.read, "char"),
    _Format("RCTW", ".txt", _line(research.RCTW_LINE.pattern), research.read_rctw, "line"),
    _Format("CTW1500", ".txt", _line(research.CTW_1500_LINE.pattern),
            research.read_ctw_1500, "line"),
    _Format("ICDAR 2013 characters", ".txt", _line(research.ICDAR_2013_CHAR.pattern),
            research.read_icdar_2013_chars, "char"),
    _Format("ICDAR 2015", ".txt", _line(research.ICDAR_2015_WORD.pattern),
            research.read_icdar_2015, "word"),
    _Format("ICDAR 2013 words", ".txt", _line(research.ICDAR_2013_WORD.pattern),
            research.read_icdar_2013_words, "word"),
    _Format("MSRA-TD500", ".gt", r"\d", research.read_msra_td500, "line"),
    _Format("SVT", ".xml", "<tagset", research.read_svt, "word"),
    _Format("PPOCRLabel", ".txt", r'\t\[\s*\{.*"transcription"',
            tool_formats.read_ppocrlabel, "line"),
    _Format("LabelMe", ".json", r'"shapes"\s*:', tool_formats.read_labelme),
    _Format("COCO", ".json", r'"(annotations|images)"\s*:\s*\[', tool_formats.read_coco),
    _Format("Pascal VOC", ".xml", r"<annotation[\s>]", tool_formats.read_voc),
    _Format("YOLO", ".txt", _line(r"\d+(\.0*)?([ \t]+-?[\d.][\d.eE+-]*){4,}"), yolo.read),
)  # fmt: skip
_SNIFFED_CHARACTERS = 4_000_000
LEVEL_NOUNS = {"char": "character", "word": "word", "line": "line"}


@dataclass(frozen=True)
class DataSpec:
    """`PATH[:WEIGHT][:char|word|line][:upright|stored]`, with the options in any order."""

    path: Path
    weight: float = 1.0
    level: Level | None = None  # What the boxes are, where the format does not say.
    frame: str | None = None  # How labels lie on EXIF-rotated photos.

    @classmethod
    def parse(cls, text: str) -> Self:
        rest, colon, option = text.rpartition(":")
        if colon and not Path(text).exists():
            if option in LEVELS:
                return dataclasses.replace(cls.parse(rest), level=option)
            if option in FRAMES:
                return dataclasses.replace(cls.parse(rest), frame=option)
            if re.fullmatch(r"\d*\.?\d+", option) and float(option) > 0:
                return dataclasses.replace(cls.parse(rest), weight=float(option))
        return cls(Path(text).expanduser())

    @classmethod
    def parse_list(cls, text: str) -> list[Self]:
        """Specs separated by commas."""
        if not text:
            return []
        whole = cls.parse(text)
        return [whole] if whole.path.exists() else [cls.parse(part) for part in text.split(",")]


def read_set(spec: DataSpec | str | Path, wanted: Level | None = None) -> LabelledSet:
    """Reads a folder or a label file in any known format, preferring the `wanted` level.

    >>> read_set("my_labels").class_counts()
    """
    spec = spec if isinstance(spec, DataSpec) else DataSpec.parse(str(spec))
    if not spec.path.exists():
        raise InputError(f"{spec.path}: no such file or folder")
    folder = spec.path if spec.path.is_dir() else spec.path.parent
    folder = yolo.root_of(spec.path) if spec.path.suffix in YAML_SUFFIXES else folder
    into = Collector(spec.path, wanted, spec.frame, folder)
    path = into.folder if into.yaml else spec.path
    try:
        label_format, files = _recognise(path, into)
        if label_format.read is not native.read:
            into.finder.expect(str(file.relative_to(folder)) for file in files)
        label_format.read(files, into)
        lists = splits.Lists(folder, set(files))
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{into.place}: {error} is missing") from error
    except (ValueError, LookupError, TypeError, AttributeError, ParseError, YAMLError) as error:
        raise InputError(f"{into.place}: {error}") from error
    if not into.samples:
        raise InputError(
            f"{spec.path}: found {label_format.name} labels, but none of their pictures"
        )

    samples = [
        dataclasses.replace(each, split=lists.split_of(each.image) or each.split)
        for each in into.samples.values()
    ]
    problems = into.problems
    level = spec.level or into.level or label_format.level
    if level is None:
        level, evidence = classes.infer_level(samples)
        problems.append(f"taken for {LEVEL_NOUNS[level]} boxes, {evidence}")
    if label_format.read is not native.read:
        if into.is_whole_folder and (spare := set(into.finder.pictures) - set(into.samples)):
            problems.append(f"pictures without labels left out: {len(spare)}")
        if level == "char" and not spec.level:
            runs = [classes.is_run(sample.annotation) for sample in samples]
            if count := sum(map(np.count_nonzero, runs)):
                problems.append(f"words and lines among the characters, made don't-care: {count}")
                pairs = zip(samples, runs, strict=True)
                samples = [
                    dataclasses.replace(each, annotation=each.annotation.ignoring(run))
                    for each, run in pairs
                ]
    found = LabelledSet(
        path, label_format.name, level, samples, label_format.name != "SVT", problems
    )
    return classes.spelled_alike([found])[0]


def read_set_at(spec: DataSpec | str | Path, level: Level) -> LabelledSet:
    """Like `read_set`, but the boxes are of `level`, or it is an error."""
    found = read_set(spec, level)
    if found.level == level or (level != "char" and found.level != "char"):
        return found
    if level == "char":
        raise InputError(
            f"{found.path}: holds {found.level} boxes, and this model finds characters. Derive"
            " character boxes with `python -m cpn_tf.label_characters`, or add :char to the path"
            " if each box really is one character"
        )
    if any((sample.annotation.ids_of(level) == NO_GROUP).any() for sample in found.samples):
        raise InputError(
            f"{found.path}: holds character boxes, and {level}s are needed. Add :{level} to the"
            f" path if each box really is a {level}"
        )
    samples = [
        dataclasses.replace(each, annotation=each.annotation.grouped(level))
        for each in found.samples
    ]
    return dataclasses.replace(found, level=level, samples=samples)


def read_unlabelled(folder: Path) -> LabelledSet:
    """A folder's pictures, as a set whose lines are yet to be found."""
    if not (samples := [Sample(picture, Annotation.of()) for picture in list_images(folder)]):
        raise InputError(f"{folder}: holds no labels in a known format, and no pictures")
    return LabelledSet(folder, "no labels", "line", samples)


def _recognise(path: Path, into: Collector) -> tuple[_Format, list[Path]]:
    if (path / native.FILE_NAME).is_file():  # Spares a walk through a large rendered set.
        path = path / native.FILE_NAME
    suffixes = {candidate.suffix for candidate in _FORMATS}
    files = list_files(path, suffixes) if path.is_dir() else [path]
    formats = {file: _format_of(file) for file in files}
    counts = Counter(found for found in formats.values() if found)
    if not counts:
        for file in files:
            into.text(file)  # Names a wrong encoding, if that is the cause.
        names = ", ".join(candidate.name for candidate in _FORMATS)
        raise NoLabelsError(f"{path}: no labels in a known format ({names})")
    wants_characters = into.wanted in (None, "char")
    chosen = max(
        counts,
        key=lambda found: (
            found.level is None or (found.level == "char") == wants_characters,
            counts[found],
        ),
    )
    for file, found in formats.items():
        if found and found is not chosen and (found.level == "char") == (chosen.level == "char"):
            into.place = str(file)
            into.note(f"{found.name} files left out beside the {chosen.name} ones")
    # An empty or damaged file has no signature. Beside the others and named as a picture is, it
    # is read all the same, so that it counts as a picture with no text or is reported.
    folders = {file.parent for file, found in formats.items() if found is chosen}
    return chosen, [
        file
        for file, found in formats.items()
        if found is chosen
        or (
            not found
            and file.suffix.lower() == chosen.suffix
            and file.parent in folders
            and into.finder.named_like(file)
        )
    ]


def _format_of(file: Path) -> _Format | None:
    with file.open(encoding="utf-8-sig", errors="ignore") as opened:
        # Without its zeros, a UTF-16 file is recognised, and so refused and not passed over.
        text = opened.read(_SNIFFED_CHARACTERS).replace("\0", "").replace("\r", "")
    candidates = (found for found in _FORMATS if found.suffix == file.suffix.lower())
    return next((found for found in candidates if re.search(found.signature, text)), None)
