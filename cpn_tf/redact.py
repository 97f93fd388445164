"""Blacks out text on every page, and prints one JSON line for each, of what it hid.

python -m cpn_tf.redact scans/ --output_dir=clean
python -m cpn_tf.redact card.jpg --output_dir=clean --match='\\d[\\d -]{6,}\\d'
"""

import argparse
import functools
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import cpn_tf
from cpn_tf import images
from cpn_tf.commands import cli, inputs
from cpn_tf.commands.job import print_line
from cpn_tf.commands.names import distinct_stems
from cpn_tf.core.files import atomically
from cpn_tf.errors import InputError
from cpn_tf.images.pages import Page
from cpn_tf.images.writing import suffixes_of, write_pages
from cpn_tf.inference import ppocr, redaction
from cpn_tf.inference.base import NO_LIMIT, check_settings
from cpn_tf.inference.reading import read_text

if TYPE_CHECKING:
    from cpn_tf.inference.detector import Detector

Hidden = tuple[np.ndarray, list[dict[str, Any]]]
_PRINTED = ("box", "quad", "label")


def main(argv: list[str] | None = None) -> int:
    parser = cli.parser("redact", __doc__)
    cli.add_model_flag(parser)
    inputs.add_flags(parser, default_threshold="from half the model's own")
    parser.add_argument("--output_dir", type=Path, required=True)
    parser.add_argument(
        "--labels", type=lambda text: text.split(","), help="hide only these, such as number"
    )
    parser.add_argument(
        "--match",
        type=_pattern,
        action="append",
        help="hide only what this regular expression matches in a line; repeatable; extra: read",
    )
    options = parser.parse_args(argv)

    check_settings(options.threshold, None)
    if options.match:
        ppocr.require_installed()
    names = list(dict.fromkeys(inputs.expand(options.inputs, options.output_dir)))
    stems = distinct_stems(list(map(Path, names)))
    detector = cpn_tf.load(options.model)
    if unknown := set(options.labels or ()) - set(detector.classes):
        known = ", ".join(detector.classes)
        raise InputError(f"--labels: expected some of {known}, got {unknown.pop()!r}")

    def write(name: str, results: Iterator[tuple[Page, Hidden]]) -> None:
        _write(name, options.output_dir / stems[Path(name)], results)

    return inputs.process(
        names, functools.partial(_hide, detector, options), write, detector.concurrency
    )


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"not a regular expression: {error}") from None


def _hide(detector: "Detector", options: argparse.Namespace, page: Page) -> Hidden:
    pixels = images.read_rgb(page.image)
    if options.threshold is None:
        least = min(redaction.THRESHOLD_SHARES) * detector.threshold
        rows = redaction.worth_hiding(detector.detect(pixels, least, NO_LIMIT), detector.threshold)
    else:
        rows = detector.detect(pixels, options.threshold, NO_LIMIT)
    rows, choices = rows.in_reading_order(), []
    if options.labels or not options.match:  # Before reading, which may call a digit a letter.
        everything = np.ones(len(rows), bool)
        choices.append(
            (rows, redaction.with_labels(rows, options.labels) if options.labels else everything)
        )
    if options.match:
        rows, is_doubtful = read_text(rows, pixels, ppocr.recogniser(), keep_all=True)
        order = rows.reading_order()
        rows, is_doubtful = rows[order], is_doubtful[order]
        matches = [redaction.matching(rows, is_doubtful, each) for each in options.match]
        choices.append((rows, np.any(matches, axis=0)))
    places = []
    for choice in choices:
        pixels, runs = redaction.hide(pixels, *choice)
        places += [{key: row[key] for key in _PRINTED} for row in runs.to_dict()["detections"]]
    return pixels, places


def _write(name: str, stem: Path, results: Iterator[tuple[Page, Hidden]]) -> None:
    first, reports = next(results), []
    suffixes, suffix = suffixes_of(str(first[0].format)), Path(name).suffix
    target = stem.with_name(stem.name + (suffix if suffix.lower() in suffixes else suffixes[0]))
    if target.exists():
        raise InputError(
            f"{name}: {target} exists, and is never replaced; choose another --output_dir"
        )

    def pages() -> Iterator[tuple[Page, np.ndarray]]:
        for page, (pixels, hidden) in itertools.chain([first], results):
            reports.append({**({"page": page.number} if page.number else {}), "hidden": hidden})
            yield page, pixels

    with atomically(target, may_replace=False) as draft, draft.open("w+b") as file:
        try:
            write_pages(file, pages())
        except (ValueError, RuntimeError) as error:  # The format cannot hold it.
            raise (
                error if isinstance(error, InputError) else InputError(f"{name}: {error}")
            ) from None
    for report in reports:
        print_line({"image": name, "output": str(target), **report}, go_on=True)


if __name__ == "__main__":
    cli.run(main)
