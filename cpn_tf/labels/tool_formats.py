"""Readers for what labelling tools save: COCO, Pascal VOC, LabelMe and PPOCRLabel."""

import base64
import hashlib
import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from cpn_tf.core import boxes as box_ops
from cpn_tf.core.files import cache_folder, write_whole
from cpn_tf.core.writing_systems import CHINESE, script_of_text
from cpn_tf.images import JPEG_MAGIC
from cpn_tf.labels.collector import Collector, Shape

ORDERED_QUADS = "quads_start_at_top_left"  # A key of the files that we write; tools pass over it.
_NOT_READ = {"TEMPORARY", "NULL", "待识别", "无法识别"}  # PPOCRLabel's stand-ins for a transcript.
_AI_CUP_CHARACTERS = {1, 4}  # A character of a Chinese string, and a lone one.
_AI_CUP_STRINGS = {0, 2, 3, 4}  # Chinese, English or number, mixed, and lone.
_AI_CUP_GROUPS = {0, 1, 2, 3, 4, 5, 255}


def read_coco(files: list[Path], into: Collector) -> None:
    for file in files:
        document = into.json(file)
        if "categories" not in document and "caption" in (document["annotations"] or [{}])[0]:
            into.note("files of captions left out")
            continue
        into.finder.expect(entry["file_name"] for entry in document["images"])
        names = {each["id"]: _label(each["name"]) for each in document["categories"]}
        shapes: dict[Any, list[Shape]] = {entry["id"]: [] for entry in document["images"]}
        if len(shapes) < len(document["images"]):
            raise ValueError("two images share an id")
        for item in into.each(file, "annotation", document["annotations"]):
            for key, known in ("image_id", shapes), ("category_id", names):
                if item[key] not in known:
                    raise ValueError(f"{key} {item[key]!r} is not listed in the file")
            attributes = item.get("attributes") or {}
            box = None
            if item.get("bbox"):
                x, y, width, height = map(float, item["bbox"])
                angle = math.radians(attributes.get("rotation", 0))
                points = box_ops.turned_corners([x, y, x + width, y + height], angle)
                if document.get(ORDERED_QUADS) and np.shape(item.get("segmentation")) == (1, 8):
                    points, box = item["segmentation"], points
            else:
                points = np.concatenate(item["segmentation"])
            text = str(item.get("text") or attributes.get("text") or "")
            ignore = any(int(item.get(flag) or 0) for flag in ("iscrowd", "ignore"))
            label = names[item["category_id"]]
            shape = Shape(points, label, text, ignore, is_ordered=box is not None, box=box)
            shapes[item["image_id"]].append(shape)
        for entry in into.each(file, "image", document["images"]):
            picture = into.finder.listed_picture(file, entry["file_name"])
            size = entry.get("width"), entry.get("height")
            into.add(
                picture, shapes[entry["id"]], size, entry.get("frame"), split=into.split_of(file)
            )


def read_voc(files: list[Path], into: Collector) -> None:
    """Coordinates are taken as pixel edges from 0, as LabelImg, CVAT and Roboflow write them."""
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
                label, text = _label(item["label"]), item.get("description") or ""
                is_ordered = bool(document.get(ORDERED_QUADS))
                shapes.append(Shape(points, label, text, label == "###", is_ordered=is_ordered))
        picture = into.finder.own_picture(file, document.get("imagePath") or "")
        if document.get("imageData") and not (picture and picture.parent == file.parent):
            picture = _embedded(file, document["imageData"], picture)
        size = document.get("imageWidth"), document.get("imageHeight")
        # LabelMe turns photos as it opens them.
        into.add(picture, shapes, size, frame="upright", split=into.split_of(file.parent))


def _label(value: Any) -> str:
    """A class may be named by a number, or by null for no name."""
    return "" if value is None else str(value)


def _embedded(file: Path, data: str, namesake: Path | None) -> Path:
    """A file with the picture that LabelMe stored in the labels."""
    picture = base64.b64decode(data)
    if namesake and namesake.read_bytes() == picture:
        return namesake
    suffix = ".jpg" if picture.startswith(JPEG_MAGIC) else ".png"
    folder = hashlib.sha256(bytes(file.resolve()) + picture).hexdigest()[:20]
    path = cache_folder("embedded") / folder / (file.stem + suffix)
    if not path.exists():
        write_whole(path, picture)
    return path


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
                    text="" if item["transcription"] in _NOT_READ else item["transcription"],
                    ignore=bool(item.get("difficult")) or item["transcription"] in ("###", "*"),
                    is_ordered=True,
                )
                for item in json.loads(items)
            ]
            picture = into.finder.listed_picture(file, name)
            into.add(picture, shapes, frame="upright", split=into.split_of(file))
