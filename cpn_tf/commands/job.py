"""What the `detect` and `client` commands do with their pictures."""

import argparse
import json
from concurrent.futures import Future
from pathlib import Path

from cpn_tf.commands import cli
from cpn_tf.commands.output_folder import FORMATS, OutputFolder
from cpn_tf.core.detections import Detections
from cpn_tf.core.drawing import is_drawing
from cpn_tf.core.files import list_images
from cpn_tf.errors import InputError
from cpn_tf.inference.base import BaseDetector, check_settings


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", metavar="IMAGE|FOLDER|LIST.txt")
    parser.add_argument("--threshold", type=float, help="lowest score; default: the model's own")
    parser.add_argument("--max_detections", type=cli.positive_int, help="default: 1000000")
    parser.add_argument(
        "--level", choices=["char", "word", "line"], help="default: the model's own"
    )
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
        self.options, self.output = options, None
        self.pictures = [
            name for entry in options.inputs for name in _expand(entry, options.output_dir)
        ]
        if options.output_dir:
            paths = list(map(Path, self.pictures))
            self.output = OutputFolder(options.output_dir, options.output_format, paths)
        elif options.output_format != "picture":
            raise InputError("--output_format needs --output_dir")

    def run(self, detector: BaseDetector) -> int:
        """Prints a JSON line for each picture that can be read. Returns the exit status."""
        options = self.options
        futures = detector.submit(self.pictures, options.threshold, options.max_detections)
        try:
            pairs = zip(self.pictures, futures, strict=True)
            successes = [self._report(picture, future, detector) for picture, future in pairs]
        finally:
            if self.output:
                self.output.finish()
        return 0 if all(successes) else 1

    def _report(self, picture: str, future: Future[Detections], detector: BaseDetector) -> bool:
        try:
            found = future.result()
            if self.options.level:
                found = detector.at_level(found, self.options.level)
            print(json.dumps({"image": picture, **found.to_dict()}), flush=True)
            if found.truncated:
                cli.say(f"{picture}: more was found than --max_detections allows")
            if self.output:
                self.output.add(Path(picture), found)
        except InputError as error:
            cli.say(f"error: {error}")
            return False
        return True


def _expand(entry: str, output_dir: Path | None) -> list[str]:
    path = Path(entry)
    if path.is_dir():
        pictures = list_images(path)
        if output_dir and path.resolve() in output_dir.resolve().parents:
            pictures = [each for each in pictures if not is_drawing(each)]
        names = list(map(str, pictures))
    elif path.suffix.lower() == ".txt":
        try:
            lines = path.read_text(encoding="utf-8-sig").splitlines()
        except UnicodeDecodeError as error:
            raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from error
        names = [_listed(line.strip().strip('"'), path) for line in lines if line.strip()]
    else:
        return [entry]
    if not names:
        raise InputError(f"{path}: holds no pictures")
    return names


def _listed(name: str, list_file: Path) -> str:
    """A relative path starts at the list's folder or, if nothing is there, at the current one."""
    beside = list_file.parent / name.replace("\\", "/")
    return str(beside) if beside.exists() else name
