"""The reader for YOLO's sets: a text file for each picture, and a YAML file for them all."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from cpn_tf.core import boxes as box_ops
from cpn_tf.core.files import read_text
from cpn_tf.labels import splits
from cpn_tf.labels.collector import Collector, Shape

_SAMPLED = 50


@dataclass(frozen=True)
class _Description:
    names: dict[int, str] = field(default_factory=dict)
    has_key_points: bool = False
    splits: dict[Path, str] = field(default_factory=dict)  # Of resolved pictures and folders.

    def split_of(self, picture: Path) -> str:
        places = (path := _resolved(picture)), *path.parents
        return next((self.splits[each] for each in places if each in self.splits), splits.UNSTATED)

    def leaves_out(self, picture: Path) -> bool:
        return splits.TRAIN in self.splits.values() and not self.split_of(picture)


def root_of(file: Path) -> Path:
    """The folder that a YAML file's `path` names, if that is there, or else its own."""
    try:
        root = file.parent / yaml.load(read_text(file), yaml.BaseLoader)["path"]
    except (yaml.YAMLError, LookupError, TypeError):  # Reading it again will say what is wrong.
        return file.parent
    return Path(os.path.normpath(root)) if root.is_dir() else file.parent


def read(files: list[Path], into: Collector) -> None:
    descriptions = {folder: _describe(folder, into) for folder in sorted({f.parent for f in files})}
    if not any(each.has_key_points for each in descriptions.values()):
        _refuse_poses(files, into)
    by_picture_folder: dict[Path, _Description] = {}
    for file in files:
        description = descriptions[file.parent]
        picture = into.finder.own_picture(file)
        if picture and description.leaves_out(picture):
            into.place = str(file)
            into.note("labels left out because the YAML file lists their picture in no split")
            continue
        shapes = [_shape(line, description) for line in into.lines(file)]
        split = description.split_of(picture) if picture else splits.UNSTATED
        into.add(
            picture, shapes, frame="upright", relative=True, split=split
        )  # Its tools turn photos.
        if picture:
            by_picture_folder[picture.parent] = description
    if into.is_whole_folder:
        _add_backgrounds(by_picture_folder, into)


def _refuse_poses(files: list[Path], into: Collector) -> None:
    """Key points lie in the box that starts their line. A polygon's points seldom all do."""
    rows = [
        np.array(line.split()[1:], float) for file in files[:_SAMPLED] for line in into.lines(file)
    ]
    if rows and all(len(row) >= 8 and len(row) % 2 == 0 for row in rows):
        offsets = [np.abs(row[4:].reshape(-1, 2) - row[:2]) / row[2:4].clip(1e-9) for row in rows]
        sizes = [row[2:4] / 2 <= np.minimum(row[:2], 1 - row[:2]) + 1e-3 for row in rows]
        if np.all(sizes) and all((each <= 0.501).all() for each in offsets):
            raise ValueError("looks like YOLO poses; add a data.yaml with `kpt_shape` and `names`")


def _shape(line: str, description: _Description) -> Shape:
    index, *values = map(float, line.split())
    values = values[:4] if description.has_key_points else values
    if len(values) < 4 or len(values) % 2 or max(map(abs, values)) > 1.5:
        raise ValueError(f"expected `class cx cy w h` or a polygon, 0 to 1, got `{line[:80]}`")
    if description.names and index not in description.names:
        raise ValueError(f"class {index:g} is not among the {len(description.names)} class names")
    points = np.array(values)
    if len(values) == 4:
        points = box_ops.from_centres(points[:2], points[2:])
    return Shape(points, description.names.get(int(index), f"{index:g}"))


def _add_backgrounds(folders: dict[Path, _Description], into: Collector) -> None:
    """YOLO gives a picture with no objects no file. So does a labeller who has not finished."""
    spare = [p for p in into.finder.pictures if p.parent in folders and p not in into.samples]
    spare = [picture for picture in spare if not folders[picture.parent].leaves_out(picture)]
    if len(spare) > len(into.samples):
        into.place = str(spare[0])
        into.note(
            "pictures with no label file, too many to be backgrounds (give those an empty file)",
            len(spare),
        )
        return
    for picture in spare:
        into.place = str(picture)
        into.note("pictures with no label file, taken to have no text")
        into.add(picture, [], split=folders[picture.parent].split_of(picture))


def _describe(folder: Path, into: Collector) -> _Description:
    if into.yaml:
        return _from_yaml(into.yaml, _load(into.yaml, into), into)
    for place in folder, *folder.absolute().parents[:2]:
        files = sorted([*place.glob("*.yaml"), *place.glob("*.yml")])
        named = {file: found for file in files if "names" in (found := _load(file, into))}
        named = {file: found for file, found in named.items() if file.stem == "data"} or named
        if named:
            (file, document), *others = named.items()
            if rival := next(
                (f for f, other in others if other["names"] != document["names"]), None
            ):
                into.place = str(file)
                raise ValueError(
                    f"{rival.name} names other classes; give the one to use as the path"
                )
            return _from_yaml(file, document, into)
        for file in sorted(place.iterdir()):
            if file.name.lower() == "classes.txt" or file.suffix in (".names", ".labels"):
                return _Description(dict(enumerate(into.lines(file))))
    into.place = str(folder)
    into.note("folders with no data.yaml or classes.txt, whose classes are named by number")
    return _Description()


def _load(file: Path, into: Collector) -> dict[str, Any]:
    document = yaml.load(into.text(file), yaml.BaseLoader)  # Keeps a class "No" as text.
    return document if isinstance(document, dict) else {}


def _from_yaml(file: Path, document: dict[str, Any], into: Collector) -> _Description:
    into.place, names = str(file), document["names"]
    pairs = names.items() if isinstance(names, dict) else enumerate(names)
    roots = [file.parent / document.get("path", ""), file.parent]
    places: dict[Path, str] = {}
    for split in (
        splits.VAL,
        splits.TRAIN,
        splits.TEST,
    ):  # Where a picture is in two, the later counts.
        entries = document.get(split) or []
        for entry in [entries] if isinstance(entries, str) else entries:
            if not (path := _located(entry, roots)):
                into.note(f"`{split}` entries of the YAML file that are missing")
                continue
            if split == splits.TEST and entry == document.get(splits.VAL):
                continue
            lines = into.lines(path) if path.is_file() else None
            listed = (
                [path] if lines is None else [_located(x, [path.parent, *roots]) for x in lines]
            )
            places |= {_resolved(each): split for each in listed if each}
    return _Description({int(i): name for i, name in pairs}, "kpt_shape" in document, places)


def _located(stated: str, roots: list[Path]) -> Path | None:
    """Sets are moved after they are written, so the longest end of the path that exists."""
    parts = Path(stated.replace("\\", "/")).parts
    ends = (Path(*parts[at:]) for at in range(len(parts)) if not at or parts[at:] != ("images",))
    places = (root / end for end in ends for root in roots)
    inside = (each for each in places if _is_under(each, roots))
    return next(filter(Path.exists, inside), None)


def _is_under(path: Path, roots: list[Path]) -> bool:
    return any(Path(os.path.abspath(path)).is_relative_to(os.path.abspath(root)) for root in roots)


def _resolved(path: Path) -> Path:
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name
