"""Detections as label files that labelling tools open, for pre-labelling."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from cpn_tf.core import boxes as box_ops
from cpn_tf.core.detections import Detections

COCO_FILE = "annotations.json"
# Our reader needs this to place labels on an EXIF-rotated photo; tools pass over it.
_FRAME = "upright"


def labelme(name: str, found: Detections) -> str:
    shapes: list[dict[str, Any]] = [
        {
            "label": item["label"],
            "points": [item["box"][:2], item["box"][2:]],
            "group_id": None,
            "shape_type": "rectangle",
            "flags": {},
        }
        for item in found.to_dict()["detections"]
    ]
    document: dict[str, Any] = {
        "version": "5.0.1",
        "flags": {},
        "shapes": shapes,
        "imagePath": name,
        "imageData": None,
        "imageHeight": found.height,
        "imageWidth": found.width,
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
            for box, score, label in zip(found.boxes, found.scores, found.labels, strict=True):
                yield {
                    "image_id": image_id,
                    "category_id": classes.index(label) + 1,
                    "bbox": [round(float(value), 2) for value in (*box[:2], *box_ops.sizes(box))],
                    "area": round(float(box_ops.areas(box)), 2),
                    "iscrowd": 0,
                    "segmentation": [],
                    "score": round(float(score), 4),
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
