"""Our own format, `labels.jsonl`: one JSON line of parallel arrays for each picture.

It holds what the other formats cannot: word and line membership beside don't-care regions.
"""

import json
from collections.abc import Iterable
from pathlib import Path

from cpn_tf import images
from cpn_tf.core import boxes as box_ops
from cpn_tf.core.files import atomically
from cpn_tf.errors import InputError
from cpn_tf.labels.collector import Collector
from cpn_tf.labels.sample import PER_BOX, Annotation

FILE_NAME = "labels.jsonl"


def read(files: list[Path], into: Collector) -> None:
    for file in files:
        for line in into.lines(file):
            columns = json.loads(line)
            picture, split = file.parent / columns.pop("image"), columns.pop("split", "")
            annotation = Annotation.of(**columns)
            lengths = {len(getattr(annotation, name)) for name in PER_BOX}
            if len(lengths) > 1 or not (box_ops.sizes(annotation.boxes) > 0).all():
                raise ValueError("expected lists of one length, and boxes with x1 < x2 and y1 < y2")
            if not picture.is_file():
                raise ValueError(f"its picture {picture} is missing")
            into.add_checked(picture, into.repaired(annotation, images.read_size(picture)), split)


def to_line(image: str, annotation: Annotation, split: str = "") -> str:
    columns = {name: getattr(annotation, name) for name in PER_BOX if name != "outlines"}
    lists = {
        name: (values.astype(float).round(2) if values.dtype.kind == "f" else values).tolist()
        for name, values in (columns | {"ignored": annotation.ignored_quads}).items()
    }
    line = json.dumps(
        {"image": image, **({"split": split} if split else {}), **lists},
        ensure_ascii=False,
        separators=(",", ":"),
    )
    return line.encode(errors="backslashreplace").decode()  # Escapes a name that is not UTF-8.


def require_unused(folder: Path) -> None:
    if (folder / FILE_NAME).exists():
        raise InputError(f"{folder}: already holds a labelled set; choose another folder")


def write(folder: Path, lines: Iterable[str]) -> None:
    with atomically(folder / FILE_NAME) as draft, draft.open("w", encoding="utf-8") as file:
        file.writelines(line + "\n" for line in lines)
