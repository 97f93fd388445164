"""Trains or fine-tunes a model. Run again, the same command resumes.

python -m cpn_tf.train --flagfile=configs/quickstart.cfg
python -m cpn_tf.train --flagfile=configs/finetune.cfg --data=my_labels --model_dir=runs/mine
"""

import dataclasses
from typing import Any

from cpn_tf.commands import cli
from cpn_tf.core import options
from cpn_tf.core.startup import host_count, import_tensorflow
from cpn_tf.models.catalogue import SETTINGS
from cpn_tf.training.recipe import Recipe, Routine

_INTERRUPTED = 130


def parse(argv: list[str] | None) -> tuple[Recipe, Routine, dict[str, Any]]:
    """The recipe, the routine and the architecture's settings that were given."""
    parser, added = cli.parser("train", __doc__), set[str]()
    groups = {"recipe": Recipe, "routine": Routine}
    for title, fields in (groups | {f"--architecture={n}": s for n, s in SETTINGS.items()}).items():
        options.add_flags(parser.add_argument_group(title), fields, skip=added)
        added |= {field.name for field in dataclasses.fields(fields)}
    given = vars(parser.parse_args(argv))

    def take(fields: Any) -> Any:
        names = given.keys() & {field.name for field in dataclasses.fields(fields)}
        return options.build(fields, {name: given.pop(name) for name in names})

    return take(Recipe), take(Routine), given


def main(argv: list[str] | None = None) -> int:
    recipe, routine, settings = parse(argv)
    import_tensorflow(for_batches=recipe.batch_size > host_count())
    import cv2

    from cpn_tf.training.loop import train

    cv2.setNumThreads(1)  # On crops this small, its threads only spin.
    return 0 if train(recipe, routine, settings).finished else _INTERRUPTED


if __name__ == "__main__":
    cli.run(main)
