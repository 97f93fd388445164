"""Scores as a table and as plots."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from tabulate import tabulate

from cpn_tf.core.files import write_whole

_COLUMNS = {
    "ap": "AP",
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "mean_iou": "mean IoU",
}
_SUMMARIES = {
    "script_accuracy": "Script accuracy",
    "letter_digit_accuracy": "Script accuracy, letters against digits",
    "recall_per_image": "Mean recall per image and class at IoU 0.6",
}
_SHOWN_COUNTS = ("10", "100", "500", "1000")
Recall = Mapping[str, Mapping[str, float]]  # By proposal count, then by IoU.


def table(scores: Mapping[str, Any]) -> str:
    rows = []
    for iou, groups in scores["iou"].items():
        named = {
            **groups["classes"],
            "mean of classes": groups.get("mean"),
            "any class": groups["all"],
        }
        rows += [
            [iou, name, row["boxes"], *(100 * row[key] for key in _COLUMNS)]
            for name, row in named.items()
            if row
        ]
    recalls = [
        [iou, name, *(100 * recall[count][iou] for count in _SHOWN_COUNTS)]
        for iou in ("0.5", "0.7")
        for name, recall in {
            **scores["proposal_recall_by_class"],
            "all": scores["proposal_recall"],
        }.items()
    ]
    parts = [
        f"{scores['data']}: {scores['images']} pictures, {scores['level']} boxes,"
        f" threshold {scores['threshold']}",
        tabulate(rows, ["IoU", "class", "boxes", *_COLUMNS.values()], floatfmt=".1f"),
        tabulate(
            recalls, ["IoU", "class", *(f"recall@{n}" for n in _SHOWN_COUNTS)], floatfmt=".1f"
        ),
        "\n".join(
            f"{title}: {100 * scores[key]:.1f}"
            for key, title in _SUMMARIES.items()
            if scores[key] is not None
        ),
    ]
    if seen := scores.get("trained_on"):
        parts.append(
            f"The model was trained on {seen} of these pictures, so these scores flatter it."
        )
    return "\n\n".join(parts)


def plot_recall(curves: Mapping[str, Recall], path: Path, title: str = "") -> None:
    """The CPN paper's two plots: recall against proposals at IoU 0.5, and against IoU at 500."""
    figure = Figure(figsize=(11, 4.2), layout="constrained")
    by_count, by_iou = figure.subplots(1, 2, sharey=True)
    for name, recall in curves.items():
        label = name.replace("$", r"\$")  # Or Matplotlib would read it as mathematics.
        by_count.plot(list(map(int, recall)), [row["0.5"] for row in recall.values()], ".-")
        by_iou.plot(
            list(map(float, recall["500"])), list(recall["500"].values()), ".-", label=label
        )
    by_count.set(xscale="log", xlabel="proposals (IoU 0.5)", ylabel="recall", ylim=(0, 1.02))
    by_iou.set(xlabel="IoU (500 proposals)")
    for axes in by_count, by_iou:
        axes.grid(alpha=0.3)
    figure.legend(loc="outside right center")
    figure.suptitle(title, parse_math=False)
    figure.savefig(buffer := io.BytesIO(), dpi=100, format="png")
    write_whole(path, buffer.getvalue())
