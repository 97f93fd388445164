"""Prints a labelled set's format, counts and problems, and draws samples of it.

python -m cpn_tf.check_data --data=my_labels --output_dir=out
"""

from pathlib import Path

from cpn_tf.commands import cli
from cpn_tf.commands.output_folder import Drawings
from cpn_tf.images.pages import Page
from cpn_tf.labels.reading import read_set, read_set_at


def main(argv: list[str] | None = None) -> None:
    parser = cli.parser("check_data", __doc__)
    parser.add_argument("--data", required=True, help="PATH[:char|word|line][:upright|stored]")
    parser.add_argument(
        "--level", choices=["char", "word", "line"], help="default: the labels' own"
    )
    parser.add_argument("--output_dir", type=Path, help="draw samples here; don't-care is grey")
    parser.add_argument("--count", type=cli.positive_int, default=12, help="samples; default: 12")
    options = parser.parse_args(argv)

    data = read_set_at(options.data, options.level) if options.level else read_set(options.data)
    print(data.summary())
    if options.output_dir:
        shown = data.samples[:: max(1, len(data.samples) // options.count)][: options.count]
        output = Drawings(options.output_dir, [each.image for each in data.samples])
        for sample in shown:
            output.add(sample.image, Page(sample.image), sample.annotation)
        print(f"Drew {len(shown)} samples in {options.output_dir}")


if __name__ == "__main__":
    cli.run(main)
