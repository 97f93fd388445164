"""Scores a model on a labelled set, and prints a table.

python -m cpn_tf.evaluate --model=cpn-fast --data=icdar2013/val --output_dir=out
"""

import json
from pathlib import Path

import cpn_tf
from cpn_tf.commands import cli
from cpn_tf.core.files import write_whole


def main(argv: list[str] | None = None) -> None:
    parser = cli.parser("evaluate", __doc__)
    cli.add_model_flag(parser)
    parser.add_argument("--data", required=True, help="a labelled set in any known format")
    parser.add_argument(
        "--level", choices=["char", "word", "line"], help="default: the labels' own"
    )
    parser.add_argument("--threshold", type=float, help="for F1; default: the model's own")
    parser.add_argument(
        "--output_dir", type=Path, help="also write scores.json and recall.png here"
    )
    options = parser.parse_args(argv)

    from cpn_tf.evaluation import report
    from cpn_tf.inference.base import check_settings
    from cpn_tf.labels.reading import read_set, read_set_at

    check_settings(options.threshold, None)
    detector = cpn_tf.load(options.model)
    from cpn_tf.evaluation.running import count_seen, evaluate
    from cpn_tf.models import catalogue

    if options.level or detector.level != "char":
        data = read_set_at(options.data, options.level or detector.level)
    else:
        data = read_set(options.data, "char")
    cli.say(data.summary())
    seen = count_seen(catalogue.locate(options.model), data)
    scores = {"model": options.model, **evaluate(detector, data, options.threshold)}
    scores["trained_on"] = seen
    print(report.table(scores))
    if options.output_dir:
        write_whole(options.output_dir / "scores.json", json.dumps(scores, indent=1))
        curves = {"all": scores["proposal_recall"], **scores["proposal_recall_by_class"]}
        report.plot_recall(curves, options.output_dir / "recall.png", scores["data"])


if __name__ == "__main__":
    cli.run(main)
