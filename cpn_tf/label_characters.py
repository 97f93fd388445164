"""Derives character boxes from word or line boxes, or tightens loose ones, for training.

The model proposes characters inside each box. Those that agree with the box and its transcript
are kept as model-labelled targets; doubtful and unlabelled text is marked as don't-care.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from tqdm import tqdm

import cpn_tf
from cpn_tf.commands import cli
from cpn_tf.inference.labelling import derive_characters
from cpn_tf.labels import native
from cpn_tf.labels.reading import read_set


def main(argv: list[str] | None = None) -> None:
    parser = cli.parser("label_characters", __doc__)
    parser.add_argument("--data", required=True, help="a labelled set in any known format")
    parser.add_argument(
        "--output_dir", type=Path, required=True, help="a new folder for the labels"
    )
    cli.add_model_flag(parser)
    options = parser.parse_args(argv)

    native.require_unused(options.output_dir)
    source = read_set(options.data)
    cli.say(source.summary())
    detector = cpn_tf.load(options.model)
    if detector.level != "char":
        raise cpn_tf.InputError(f"{options.model}: finds {detector.level}s, not characters")
    with ThreadPoolExecutor(detector.concurrency) as pool:
        work = pool.map(partial(derive_characters, detector, source), source.samples)
        results = list(tqdm(work, total=len(source.samples), unit="picture", disable=None))
    folder = options.output_dir.resolve()
    lines = (
        native.to_line(os.path.relpath(sample.image.resolve(), folder), result.annotation)
        for sample, result in zip(source.samples, results, strict=True)
    )
    native.write(folder, lines)
    agreed, given = sum(each.agreed for each in results), sum(source.class_counts().values())
    characters = sum(len(each.annotation) for each in results)
    cli.say(
        f"{agreed} of {given} boxes agreed; wrote {characters} characters to {options.output_dir}"
    )


if __name__ == "__main__":
    cli.run(main)
