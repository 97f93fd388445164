"""Exports a model as a SavedModel for TF Serving, and prints the new version's folder.

python -m cpn_tf.export --model=cpn-fast --export_dir=models/cpn
"""

from pathlib import Path

from cpn_tf.commands import cli
from cpn_tf.core.startup import import_tensorflow
from cpn_tf.errors import InputError
from cpn_tf.models import catalogue


def main(argv: list[str] | None = None) -> None:
    parser = cli.parser("export", __doc__)
    cli.add_model_flag(parser)
    parser.add_argument(
        "--export_dir", type=Path, required=True, help="holds the numbered versions"
    )
    parser.add_argument(
        "--format",
        choices=["saved_model", "float16"],
        default="saved_model",
        help="float16 writes a model folder of half the size, for sharing or fine-tuning",
    )
    options = parser.parse_args(argv)

    folder = catalogue.locate(options.model)
    if options.format == "float16" and any(options.export_dir.glob("*")):
        raise InputError(f"{options.export_dir}: is not empty; choose a new folder")
    import_tensorflow()
    from cpn_tf.models.trained import TrainedModel
    from cpn_tf.serving.exporting import export

    model = TrainedModel.load(folder)
    if options.format == "float16":
        model.save(options.export_dir, half=True)
        print(options.export_dir)
    else:
        print(export(model, options.export_dir))


if __name__ == "__main__":
    cli.run(main)
