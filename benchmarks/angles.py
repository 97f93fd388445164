"""Characters found in real photos that are turned by each angle.

python -m benchmarks.angles --data=data/icdar2013/val
"""

import argparse

import numpy as np
from tabulate import tabulate

import cpn_tf
from cpn_tf import images
from cpn_tf.core import boxes as box_ops
from cpn_tf.core import quads as quad_ops
from cpn_tf.data.augment import window
from cpn_tf.evaluation import metrics
from cpn_tf.labels.reading import read_set_at

ANGLES = (0, 30, 45, 90, 180, 270)


def turned(sample, degrees):
    pixels, (cos, sin) = images.read_rgb(sample.image), np.cos(np.radians([degrees, degrees - 90]))
    linear = np.array([[cos, -sin], [sin, cos]]).round(9)
    whole = box_ops.around(box_ops.corners([0, 0, *pixels.shape[1::-1]]) @ linear.T)
    size = tuple(np.ceil(box_ops.sizes(whole)).astype(int).tolist())
    return window(pixels, linear, -whole[:2], size), sample.annotation.transformed(
        linear, -whole[:2]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True)
    parser.add_argument("--model", default="cpn-fast")
    options = parser.parse_args()
    detector, samples, rows = (
        cpn_tf.load(options.model),
        read_set_at(options.data, "char").samples,
        [],
    )
    for degrees in ANGLES:
        pictures = (turned(sample, degrees) for sample in samples)
        results = [(detector.detect(pixels), truth) for pixels, truth in pictures]
        scores = metrics.match(results).at(0)
        directions = np.concatenate([quad_ops.directions_of(found.quads) for found, _ in results])
        is_right = directions @ np.cos(np.radians([degrees, degrees - 90])) > np.cos(np.radians(45))
        rows.append([degrees, 100 * scores["f1"], 100 * scores["recall"], 100 * is_right.mean()])
    print(tabulate(rows, ["degrees", "F1", "recall", "right way up"], "github", ".1f"))


if __name__ == "__main__":
    main()
