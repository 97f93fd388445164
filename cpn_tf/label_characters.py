"""Derives character boxes for training from labelled words or lines, or tightens loose ones.

Each labelled shape is straightened, and its transcript is matched to the characters that the model
finds in it. They become model-labelled targets; doubtful and unlabelled text is don't-care.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tqdm import tqdm

import cpn_tf
from cpn_tf import images
from cpn_tf.commands import cli
from cpn_tf.inference import ppocr
from cpn_tf.inference.labelling import Derived, derive_characters
from cpn_tf.labels import native
from cpn_tf.labels.reading import NoLabelsError, read_set, read_unlabelled
from cpn_tf.labels.sample import Sample


def main(argv: list[str] | None = None) -> None:
    parser = cli.parser("label_characters", __doc__)
    parser.add_argument(
        "--data",
        required=True,
        help="a labelled set in any known format or, with the extra `read`, a folder of pictures",
    )
    parser.add_argument(
        "--output_dir", type=Path, required=True, help="a new folder for the labels"
    )
    parser.add_argument(
        "--read",
        action="store_true",
        help="what PP-OCR cannot read outside the labels is background; implied with no labels",
    )
    cli.add_model_flag(parser)
    options = parser.parse_args(argv)

    native.require_unused(options.output_dir)
    try:
        source, has_labels = read_set(options.data), True
        cli.say(source.summary())
    except NoLabelsError as error:
        source, has_labels = read_unlabelled(Path(options.data)), False
        cli.say(f"{error}; PP-OCR will find and read the lines in its pictures")
    recogniser = ppocr.recogniser() if options.read or not has_labels else None
    detector = cpn_tf.load(options.model)
    if detector.level != "char":
        raise cpn_tf.InputError(f"{options.model}: finds {detector.level}s, not characters")

    def derive(sample: Sample) -> Derived:
        pixels = images.read_rgb(sample.image)
        given = sample.annotation if has_labels else ppocr.find_lines(pixels)
        return derive_characters(
            detector, pixels, given, source.level, source.complete, not has_labels, recogniser
        )

    with ThreadPoolExecutor(detector.concurrency) as pool:
        work = pool.map(derive, source.samples)
        results = list(tqdm(work, total=len(source.samples), unit="picture", disable=None))
    folder = options.output_dir.resolve()
    lines = (
        native.to_line(
            os.path.relpath(sample.image.resolve(), folder), result.annotation, sample.split
        )
        for sample, result in zip(source.samples, results, strict=True)
    )
    native.write(folder, lines)
    agreed, given = sum(each.agreed for each in results), sum(each.given for each in results)
    characters = sum(len(each.annotation) for each in results)
    cli.say(
        f"{agreed} of {given} boxes agreed; wrote {characters} characters to {options.output_dir}"
    )


if __name__ == "__main__":
    cli.run(main)
