"""Finds text in pictures, and prints one JSON line for each.

python -m cpn_tf.detect sign.jpg --output_dir=out
"""

import cpn_tf
from cpn_tf.commands import cli, job


def main(argv: list[str] | None = None) -> int:
    parser = cli.parser("detect", __doc__)
    cli.add_model_flag(parser)
    job.add_flags(parser)
    options = parser.parse_args(argv)
    return job.Job(options).run(cpn_tf.load(options.model))


if __name__ == "__main__":
    cli.run(main)
