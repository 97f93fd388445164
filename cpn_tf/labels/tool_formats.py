"""Readers for what labelling tools save: COCO, Pascal VOC, YOLO, LabelMe and PPOCRLabel."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from cpn_tf.core import boxes as box_ops
from cpn_tf.core.writing_systems import CHINESE, script_of_text
from cpn_tf.labels.collector import Collector, Shape

_AI_CUP_CHARACTERS = {1, 4}  # A character of a Chinese string, and a lone one.
_AI_CUP_STRINGS = {0, 2, 3, 4}  # Chinese, English or number, mixed, and lone.
_AI_CUP_GROUPS = {0, 1, 2, 3, 4, 5, 255}


def read_coco(files: list[Path], into: Collector) -> None:
    for file in files:
        document = into.json(file)
        names = {category["id"]: str(category["name"]) for category in document["categories"]}
        shapes: dict[Any, list[Shape]] = {entry["id"]: [] for entry in document["images"]}
        if len(shapes) < len(document["images"]):
            raise ValueError("two images share an id")
        for item in into.each(file, "annotation", document["annotations"]):
            for key, known in ("image_id", shapes), ("category_id", names):
                if item[key] not in known:
                    raise ValueError(f"{key} {item[key]!r} is not listed in the file")
            attributes = item.get("attributes") or {}
            if item.get("bbox"):
                x, y, width, height = map(float, item["bbox"])
                angle = math.radians(attributes.get("rotation", 0))
                points = box_ops.turned_corners([x, y, x + width, y + height], angle)
            else:
                points = np.concatenate(item["segmentation"])
            text = str(item.get("text") or attributes.get("text") or "")
            ignore = any(int(item.get(flag) or 0) for flag in ("iscrowd", "ignore"))
            shapes[item["image_id"]].append(Shape(points, names[item["category_id"]], text, ignore))
        for entry in into.each(file, "image", document["images"]):
            picture = into.finder.listed_picture(file, entry["file_name"])
            size = entry.get("width"), entry.get("height")
            into.add(picture, shapes[entry["id"]], size, entry.get("frame"))


def read_voc(files: list[Path], into: Collector) -> None:
    for file in files:
        root, shapes = into.xml(file), []
        for item in into.each(file, "object", root.findall("object")):
            fields = ("name", "bndbox/xmin", "bndbox/ymin", "bndbox/xmax", "bndbox/ymax")
            name, *corners = values = [item.findtext(field) for field in fields]
            if None in values:
                raise KeyError(fields[values.index(None)])
            shapes.append(
                Shape(corners, name, ignore=item.findtext("difficult", "").strip() == "1")
            )
        picture = into.finder.own_picture(file, root.findtext("filename", ""))
        size = root.findtext("size/width"), root.findtext("size/height")
        into.add(picture, shapes, size, root.findtext("size/frame"))


def read_yolo(files: list[Path], into: Collector) -> None:
    names: dict[Path, dict[int, str]] = {}
    for file in files:
        if file.parent not in names:
            names[file.parent] = _yolo_names(file.parent, into)
        shapes, known = [], names[file.parent]
        for line in into.lines(file):
            index, *values = map(float, line.split())
            if len(values) < 4 or len(values) % 2 or max(map(abs, values)) > 1.5:
                raise ValueError(
                    f"expected `class cx cy w h` or a polygon, 0 to 1, got `{line[:80]}`"
                )
            if known and index not in known:
                raise ValueError(f"class {index:g} is not among the {len(known)} class names")
            points = np.array(values)
            if len(values) == 4:
                points = box_ops.from_centres(points[:2], points[2:])
            shapes.append(Shape(points, known.get(int(index), f"{index:g}")))
        into.add(into.finder.own_picture(file), shapes, relative=True)
    # YOLO marks a picture with no objects by giving it no file.
    folders = {picture.parent for picture in into.samples}
    for picture in into.finder.pictures if into.is_whole_folder else ():
        if picture.parent in folders and picture not in into.samples:
            into.place = str(picture)
            into.note("pictures with no label file, taken to have no text")
            into.add(picture, [])


def _yolo_names(folder: Path, into: Collector) -> dict[int, str]:
    for place in folder, *folder.absolute().parents[:2]:
        for file in sorted([*place.glob("*.yaml"), *place.glob("*.yml")]):
            document = yaml.load(into.text(file), yaml.BaseLoader)  # Keeps a class "No" as text.
            if isinstance(document, dict) and (names := document.get("names")):
                pairs = names.items() if isinstance(names, dict) else enumerate(names)
                return {int(index): name for index, name in pairs}
        for file in sorted(place.iterdir()):
            if file.name.lower() == "classes.txt" or file.suffix in (".names", ".labels"):
                return dict(enumerate(into.lines(file)))
    into.place = str(folder)
    into.note("folders with no data.yaml or classes.txt, whose classes are named by number")
    return {}


def read_labelme(files: list[Path], into: Collector) -> None:
    documents = []
    everything: list[dict[str, Any]] = []
    for file in files:
        documents.append(into.json(file))
        everything += documents[-1]["shapes"] or ()
    if is_ai_cup := _is_ai_cup(everything):
        into.level = into.wanted or "char"
        into.note("files read as AI CUP's, where group_id is the kind of text", len(files))
    for file, document in zip(files, documents, strict=True):
        shapes = []
        for item in into.each(file, "shape", document["shapes"] or ()):
            kind, points = item.get("shape_type", "polygon"), item["points"]
            if kind in ("point", "points", "line", "linestrip"):
                into.note("points and lines left out because they enclose nothing")
            elif is_ai_cup:
                shapes += _ai_cup_shapes(item, characters=into.level == "char")
            else:
                if kind == "circle":
                    diameter = np.full(2, 2 * math.dist(*points))
                    points = box_ops.from_centres(np.array(points[0]), diameter)
                label, text = str(item["label"]), item.get("description") or ""
                shapes.append(Shape(points, label, text, ignore=label == "###"))
        picture = into.finder.own_picture(file, document.get("imagePath") or "")
        size = document.get("imageWidth"), document.get("imageHeight")
        into.add(picture, shapes, size, frame="upright")  # LabelMe turns photos as it opens them.


def _is_ai_cup(shapes: list[dict[str, Any]]) -> bool:
    """AI CUP puts the kind of text in `group_id`, and the transcript in `label`."""
    strings, characters = (
        [str(shape.get("label")) for shape in shapes if shape.get("group_id") == group]
        for group in (0, 1)
    )
    lone_chinese = [len(text) == 1 and script_of_text(text) == CHINESE for text in characters]
    return (
        sum(lone_chinese) > len(characters) / 2
        and sum(len(text) > 1 for text in strings) > len(strings) / 2
        and all(shape.get("group_id") in _AI_CUP_GROUPS for shape in shapes)
    )


def _ai_cup_shapes(item: dict[str, Any], characters: bool) -> list[Shape]:
    group = item["group_id"]
    if group == (0 if characters else 1):  # The same text, at the other level.
        return []
    wanted = group in (_AI_CUP_CHARACTERS if characters else _AI_CUP_STRINGS)
    return [Shape(item["points"], CHINESE if characters else "", item["label"], not wanted)]


def read_ppocrlabel(files: list[Path], into: Collector) -> None:
    for file in files:
        for line in into.lines(file):
            name, tab, items = line.partition("\t")
            if not tab:
                raise ValueError(f"expected a picture's path, a tab and JSON, got `{line[:80]}`")
            shapes = [
                Shape(
                    item["points"],
                    text=item["transcription"],
                    ignore=bool(item.get("difficult")) or item["transcription"] == "###",
                    is_ordered=True,
                )
                for item in json.loads(items)
            ]
            into.add(into.finder.listed_picture(file, name), shapes)
