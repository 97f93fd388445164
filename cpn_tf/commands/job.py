"""What the `detect` and `client` commands do with their files."""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

from cpn_tf.commands import cli, inputs
from cpn_tf.commands.output_folder import FORMATS, Drawings, LabelFiles
from cpn_tf.core.detections import Detections
from cpn_tf.errors import InputError
from cpn_tf.images.pages import Page
from cpn_tf.inference import ppocr
from cpn_tf.inference.base import BaseDetector, check_settings


def add_flags(parser: argparse.ArgumentParser) -> None:
    inputs.add_flags(parser)
    parser.add_argument("--max_detections", type=cli.positive_int, help="default: 1000000")
    parser.add_argument(
        "--level", choices=["char", "word", "line"], help="default: the model's own"
    )
    parser.add_argument("--read", action="store_true", help="also read the text; extra: read")
    parser.add_argument("--output_dir", type=Path, help="also write annotated pictures here")
    parser.add_argument(
        "--output_format",
        choices=FORMATS,
        default="picture",
        help="what goes in --output_dir: annotated pictures (default), or labels to correct",
    )


class Job:
    """Made before the model is loaded, so that bad arguments fail at once."""

    def __init__(self, options: argparse.Namespace) -> None:
        check_settings(options.threshold, options.max_detections)
        if options.read:
            ppocr.require_installed()
        self.options, self.names = options, inputs.expand(options.inputs, options.output_dir)
        self.output: Drawings | LabelFiles | None = None
        paths = list(map(Path, self.names))
        if options.output_dir and options.output_format == "picture":
            self.output = Drawings(options.output_dir, paths)
        elif options.output_dir:
            self.output = LabelFiles(options.output_dir, options.output_format, paths)
        elif options.output_format != "picture":
            raise InputError("--output_format needs --output_dir")

    def run(self, detector: BaseDetector) -> int:
        """Prints a JSON line for each page that can be read. Returns the exit status."""
        options = self.options

        def find(page: Page) -> Detections:
            found = detector.on_page(page, options.threshold, options.max_detections, options.read)
            return detector.at_level(found, options.level) if options.level else found

        status = inputs.process(self.names, find, self._report, detector.concurrency)
        if isinstance(self.output, LabelFiles):
            self.output.finish()
        return status

    def _report(self, name: str, results: Iterator[tuple[Page, Detections]]) -> None:
        for page, found in results:
            print_line({"image": name, **found.to_dict()}, go_on=bool(self.output))
            if found.truncated:
                cli.say(f"{name}: more was found than --max_detections allows")
            if self.output:
                self.output.add(Path(name), page, found)


def print_line(result: dict[str, object], go_on: bool) -> None:
    """With `go_on`, the command outlives its reader, as it has files to finish."""
    try:
        print(json.dumps(result), flush=True)
    except BrokenPipeError:
        if not go_on:
            raise
        cli.discard_output()
