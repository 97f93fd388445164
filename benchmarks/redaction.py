"""What RapidOCR can still read after `redact`: on real pictures, and on cards with `--match`.

python -m benchmarks.redaction --data=data/wild
"""

import argparse
import contextlib
import io
import re
import tempfile
from pathlib import Path

import numpy as np
from tabulate import tabulate

from benchmarks.coverage import letters
from benchmarks.wild import KINDS, labels_in, rapidocr
from cpn_tf import images, redact
from cpn_tf.core import boxes as box_ops
from cpn_tf.rendering.sets import Renderer

PHONE = r"\+?\(?\d[\d ().-]{5,}\d"
CARDS = 40


def redacted(pictures, *flags):
    """The pictures after the command. They go through it as PNG, so that no pixel drifts."""
    with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(io.StringIO()):
        paths = [Path(scratch, f"{index}.png") for index in range(len(pictures))]
        for path, pixels in zip(paths, pictures, strict=True):
            path.write_bytes(images.encode(pixels, "PNG", compress_level=0))
        assert redact.main([*map(str, paths), f"--output_dir={scratch}/out", *flags]) == 0
        return [images.read_rgb(Path(scratch, "out", path.name)) for path in paths]


def lines_read(ocr, pixels):
    """Those of 3 or more letters and digits, or 2 if Chinese."""
    texts = map(letters, ocr(np.ascontiguousarray(pixels[..., ::-1])).txts or ())
    return [text for text in texts if len(text) >= 2 + text.isascii()]


def on_pictures(ocr, pictures):
    """Lines read before; those that are still read, upright and sideways; and pixels unchanged."""
    before = [lines_read(ocr, pixels) for pixels in pictures]
    row, unchanged = [sum(map(len, before))], []
    for quarters in 0, 1:
        # Turned back for the reader, who would do just that.
        after = [
            np.rot90(each, -quarters)
            for each in redacted([np.rot90(p, quarters) for p in pictures])
        ]
        left = ("/".join(lines_read(ocr, pixels)) for pixels in after)
        row.append(
            sum(line in text for lines, text in zip(before, left, strict=True) for line in lines)
        )
        unchanged += [(a == b).all(axis=-1).mean() for a, b in zip(pictures, after, strict=True)]
    return [*row, 100 * np.mean(unchanged)]


def on_cards():
    """Phone numbers with all digits black, of all; and lines with no digit left clear, of all."""
    cards = list(map(Renderer("cards", seed=79).render, range(CARDS)))
    phones, names = [], []
    for pixels, (_, text) in zip(
        redacted([p for p, _ in cards], f"--match={PHONE}"), cards, strict=True
    ):
        boxes = np.rint(text.boxes).astype(int)
        boxes[:, 2:] = np.maximum(boxes[:, 2:], boxes[:, :2] + 1)
        is_black = np.array(
            [(pixels[y1:y2, x1:x2] == 0).all(-1).mean() > 0.9 for x1, y1, x2, y2 in boxes]
        )
        for line in box_ops.members_by_id(text.line_ids):
            is_digit = text.labels[line] == "number"
            for match in re.finditer(PHONE, "".join(text.texts[line])):
                phones.append((is_black[line] | ~is_digit)[slice(*match.span())].all())
            if not is_digit.any():
                names.append(not is_black[line].any())
    return sum(phones), len(phones), sum(names), len(names)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds KIND/val/Label.txt")
    options = parser.parse_args()
    print("Rendered cards: {} of {} numbers hidden; {} of {} other lines clear".format(*on_cards()))
    ocr = rapidocr()
    rows = [
        on_pictures(ocr, list(map(images.read_rgb, labels_in(options.data / kind / "val"))))
        for kind in KINDS
    ]
    rows.append([*np.sum(rows, axis=0)[:3], np.mean(rows, axis=0)[3]])
    headers = ["lines read before", "after", "after, on their side", "pixels unchanged, %"]
    formats = ("", ".0f", ".0f", ".0f", ".1f")
    print(tabulate(rows, headers, "github", formats, showindex=[*KINDS, "all"]))


if __name__ == "__main__":
    main()
