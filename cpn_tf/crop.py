"""Cuts out each line, word or character as an upright picture, and writes an index of them.

python -m cpn_tf.crop scans/ --output_dir=crops --level=word --read
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cpn_tf
from cpn_tf import images
from cpn_tf.commands import cli, inputs
from cpn_tf.commands.names import distinct_stems
from cpn_tf.core.detections import Detections
from cpn_tf.core.files import atomically, write_whole
from cpn_tf.errors import InputError
from cpn_tf.images.pages import Page
from cpn_tf.inference import ppocr
from cpn_tf.inference.base import check_settings

INDEX_FILE, PADDLE_FILE = "index.jsonl", "rec_gt.txt"
Cut = tuple[Detections, list[bytes]]


def main(argv: list[str] | None = None) -> int:
    parser = cli.parser("crop", __doc__)
    cli.add_model_flag(parser)
    inputs.add_flags(parser)
    parser.add_argument("--output_dir", type=Path, required=True, help="a new folder")
    parser.add_argument("--level", choices=["char", "word", "line"], help="default: line")
    parser.add_argument("--read", action="store_true", help="also read the text; extra: read")
    parser.add_argument(
        "--margin", type=float, default=0.15, help="a share of the text's thickness; default: 0.15"
    )
    options = parser.parse_args(argv)

    check_settings(options.threshold, None)
    if not 0 <= options.margin <= 10:
        raise InputError(f"--margin: expected a number from 0 to 10, got {options.margin}")
    if options.read:
        ppocr.require_installed()
    folder = options.output_dir
    names = list(dict.fromkeys(inputs.expand(options.inputs, folder)))
    if any(folder.glob("*")):
        raise InputError(f"{folder}: is not empty; choose a new --output_dir")
    stems, detector = distinct_stems(list(map(Path, names))), cpn_tf.load(options.model)

    def cut(page: Page) -> Cut:
        found = detector.on_page(page, options.threshold, read=options.read)
        level = options.level or (detector.level if found.line_ids is None else "line")
        rows = detector.at_level(found, level).in_reading_order()
        crops = rows.crops(page.image, options.margin)
        return rows, [images.encode(crop, "PNG", compress_level=1) for crop in crops]

    index: list[dict[str, Any]] = []

    def write(name: str, results: Iterator[tuple[Page, Cut]]) -> None:
        index.extend(_write_crops(name, folder / stems[Path(name)], results))

    try:
        status = inputs.process(names, cut, write, detector.concurrency)
    finally:  # Even after Ctrl-C, the index lists just the crops that are there.
        write_whole(folder / INDEX_FILE, "".join(json.dumps(row) + "\n" for row in index))
        if options.read:
            pairs = (f"{row['file']}\t{row['text']}\n" for row in index if row["text"])
            write_whole(folder / PADDLE_FILE, "".join(pairs))
    cli.say(f"Wrote {len(index)} crops and {INDEX_FILE} to {folder}")
    return status


def _write_crops(
    name: str, folder: Path, results: Iterator[tuple[Page, Cut]]
) -> list[dict[str, Any]]:
    """One file's crops, which appear all together or not at all. Returns their index rows."""
    index = []
    with atomically(folder) as draft:
        draft.mkdir()
        for page, (rows, crops) in results:
            prefix = f"page{page.number}-" if page.number else ""
            pairs = zip(rows.to_dict()["detections"], crops, strict=True)
            for number, (row, crop) in enumerate(pairs, 1):
                (draft / (file := f"{prefix}{number:05}.png")).write_bytes(crop)
                place = {"file": f"{folder.name}/{file}", "source": name, "page": page.number}
                index.append(place | {k: row[k] for k in ("quad", "label", "text") if k in row})
    return index


if __name__ == "__main__":
    cli.run(main)
