"""Recall on each kind of character that is hard to find, and false alarms where there is no text.

python -m benchmarks.weak_spots --data=data --font_dir=decorative_fonts
"""

import argparse
import itertools
from pathlib import Path

import numpy as np
from tabulate import tabulate

import cpn_tf
from benchmarks import hard_text
from cpn_tf import images
from cpn_tf.core import boxes as box_ops
from cpn_tf.evaluation import metrics
from cpn_tf.labels.reading import read_set, read_set_at
from cpn_tf.rendering.fonts import FontLibrary

VGA_PIXELS = 640 * 480


def kinds_of(path, truth):
    """For each kind, which of a photo's characters are of it."""
    pixels = images.read_rgb(path)
    sides = box_ops.long_sides(truth.boxes) * min(1, (VGA_PIXELS / pixels[..., 0].size) ** 0.5)
    is_mark, grey = truth.labels == "symbol", pixels.mean(axis=2)
    patches = [grey[y1:y2, x1:x2] for x1, y1, x2, y2 in truth.boxes.astype(int)]
    dark, light = np.reshape([np.percentile(patch, [5, 95]) for patch in patches], (-1, 2)).T
    in_word = truth.word_ids[:, None] == truth.word_ids
    brightest = np.where(in_word, light, 0).max(axis=1, initial=0)
    dimmest = np.where(in_word, light, 255).min(axis=1, initial=255)
    touching = box_ops.intersection(truth.boxes[:, None] + [-1, 0, 1, 0], truth.boxes) > 0
    return {
        "All characters": np.ones(len(truth), bool),
        "Punctuation": is_mark,
        "Thin strokes: I, i, l, 1": np.isin(truth.texts, list("Iil1")),
        "Small: under 14 pixels at 640x480": ~is_mark & (sides < 14),
        "Very large: over 100 pixels at 640x480": sides > 100,
        "Faint: under 50 grey levels of contrast": light - dark < 50,
        "Touching: no gap to the next box": (touching & in_word).sum(axis=1) > 1,
        "In separate parts: i, j, :, !, ?, %": np.isin(truth.texts, list("ij:!?%")),
        "Uneven light: 20% darker along the word": dimmest < 0.8 * brightest,
    }


def recalls(detector, pictures):
    """For each true box, whether the 100 best proposals find it, and whether the defaults do."""
    proposed = [(detector.detect(picture, 0, 100), truth) for picture, truth in pictures]
    kept = [(detector.detect(picture), truth) for picture, truth in pictures]
    return np.vstack([metrics.best_ious(each, [10_000]) > 0.5 for each in (proposed, kept)])


def text_free_part(sample):
    """The largest strip along a photo's edge with no labelled text, if it is a third of it."""
    pixels, text = images.read_rgb(sample.image), sample.annotation
    x1, y1, x2, y2 = box_ops.around(np.concatenate([text.boxes, text.ignored])).astype(int)
    strips = pixels[:y1], pixels[y2:], pixels[:, :x1], pixels[:, x2:]
    return [strip for strip in [max(strips, key=np.size)] if strip.size > pixels.size / 3]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds icdar2013 and aicup2021")
    parser.add_argument("--model", default="cpn-fast")
    parser.add_argument("--font_dir", required=True, help="decorative fonts kept out of training")
    options = parser.parse_args()
    detector, rows = cpn_tf.load(options.model), []

    def photos(name):
        samples = read_set_at(options.data / name, "char").samples
        return [(sample.image, sample.annotation) for sample in samples]

    def report(name, hits):
        rows.append([name, hits.shape[1], *(100 * hits.mean(axis=1))])

    latin = photos("icdar2013/val")
    hits, kinds = recalls(detector, latin), [kinds_of(*photo) for photo in latin]
    for name in kinds[0]:
        report(name, hits[:, np.concatenate([each[name] for each in kinds])])
    report("Chinese signs", recalls(detector, photos("aicup2021")))
    for name, pictures in hard_text.render(FontLibrary([options.font_dir])).items():
        report(f"Synthetic: {name}", recalls(detector, pictures))
    headers = ["", "Characters", "Recall with 100 proposals", "At the threshold"]
    print(tabulate(rows, headers, "github", floatfmt=".1f"))

    samples = read_set(options.data / "icdar2013/test").samples
    parts = itertools.chain.from_iterable(map(text_free_part, samples))
    alarms = [len(detector.detect(part)) for part in parts]
    print(f"No text: {sum(alarms)} boxes, in {np.count_nonzero(alarms)} of {len(alarms)} pictures")


if __name__ == "__main__":
    main()
