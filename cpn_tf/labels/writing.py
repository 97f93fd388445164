"""Detections as label files that labelling tools open, for pre-labelling."""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from cpn_tf.core import quads as quad_ops
from cpn_tf.core.detections import Detections
from cpn_tf.labels.tool_formats import ORDERED_QUADS

COCO_FILE = "annotations.json"
# Our reader needs this to place labels on an EXIF-rotated photo; tools pass over it.
_FRAME = "upright"
_LEVEL = math.cos(math.radians(5))


def labelme(name: str, found: Detections) -> str:
    """Level text is a rectangle, which is easier to correct than a polygon."""
    is_level = quad_ops.directions_of(found.quads)[:, 0] > _LEVEL
    shapes: list[dict[str, Any]] = [
        {
            "label": item["label"],
            "points": [item["box"][:2], item["box"][2:]] if level else item["quad"],
            "group_id": None,
            "description": item.get("text", ""),
            "shape_type": "rectangle" if level else "polygon",
            "flags": {},
        }
        for item, level in zip(found.to_dict()["detections"], is_level, strict=True)
    ]
    document: dict[str, Any] = {
        "version": "5.0.1",
        "flags": {},
        "shapes": shapes,
        "imagePath": name,
        "imageData": None,
        "imageHeight": found.height,
        "imageWidth": found.width,
        ORDERED_QUADS: True,
    }
    return json.dumps(document, ensure_ascii=False, indent=1)


def voc(name: str, found: Detections) -> str:
    def add(parent: ElementTree.Element, tag: str, **fields: Any) -> ElementTree.Element:
        element = ElementTree.SubElement(parent, tag)
        for key, value in fields.items():
            ElementTree.SubElement(element, key).text = str(value)
        return element

    root = add(ElementTree.Element(""), "annotation", filename=name)
    add(root, "size", width=found.width, height=found.height, depth=3, frame=_FRAME)
    for label, (x1, y1, x2, y2) in zip(found.labels, found.boxes.round().astype(int), strict=True):
        item = add(root, "object", name=label, pose="Unspecified", truncated=0, difficult=0)
        add(item, "bndbox", xmin=x1, ymin=y1, xmax=max(x2, x1 + 1), ymax=max(y2, y1 + 1))
    ElementTree.indent(root)
    return ElementTree.tostring(root, "unicode")


def coco(results: Mapping[Path, Detections]) -> str:
    classes = sorted({label for found in results.values() for label in found.labels.tolist()})

    def annotations() -> Iterator[dict[str, Any]]:
        for image_id, found in enumerate(results.values(), 1):
            for row in found.to_dict()["detections"]:
                x1, y1, x2, y2 = row["box"]
                yield {
                    "image_id": image_id,
                    "category_id": classes.index(row["label"]) + 1,
                    "bbox": [x1, y1, round(x2 - x1, 2), round(y2 - y1, 2)],
                    "area": round((x2 - x1) * (y2 - y1), 2),
                    "iscrowd": 0,
                    "segmentation": [[value for corner in row["quad"] for value in corner]],
                    **{key: row[key] for key in ("score", "text") if key in row},
                }

    pictures = [
        {
            "file_name": name.as_posix(),
            "width": found.width,
            "height": found.height,
            "frame": _FRAME,
        }
        for name, found in results.items()
    ]
    document = {
        "info": {},
        ORDERED_QUADS: True,
        "images": _numbered(pictures),
        "annotations": _numbered(annotations()),
        "categories": _numbered({"name": name} for name in classes),
    }
    return json.dumps(document, ensure_ascii=False)


def _numbered(items: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    return [{"id": number, **item} for number, item in enumerate(items, 1)]


PER_PICTURE: dict[str, tuple[str, Callable[[str, Detections], str]]] = {
    "labelme": (".json", labelme),
    "voc": (".xml", voc),
}
