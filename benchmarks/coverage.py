"""Scores on real words and lines that favour no style of box. docs/evaluation.md defines them."""

import unicodedata
from typing import NamedTuple

import cv2
import numpy as np
import shapely

from cpn_tf.core import boxes as box_ops
from cpn_tf.core import quads as quad_ops

ALONG, ACROSS = np.linspace(-0.42, 0.42, 12), np.linspace(-0.5, 0.5, 9)
COVERED, THICKEST, THINNEST = 0.7, 4, 8
GAP = 0.3  # A character's region is wider by this share of its long side, all round.


class Answer(NamedTuple):
    regions: np.ndarray  # [N, 4, 2]
    lines: list[np.ndarray]  # Points along each.
    text: str

    @classmethod
    def of_characters(cls, found):
        regions = quad_ops.widened(found.quads, GAP * quad_ops.sizes(found.quads).max(1, initial=0))
        centres = quad_ops.centres(found.quads)
        lines = [centres[members] for members in box_ops.members_by_id(found.line_ids)]
        return cls(regions, lines, "" if found.texts is None else found.text)

    @classmethod
    def of_lines(cls, quads, texts):
        quads = quad_ops.as_quads(quads)
        return cls(quads, [points for quad in quads if len(points := middle(quad))], "".join(texts))


def letters(text):
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold()))


def thickness(polygon):
    return min(cv2.minAreaRect(polygon)[1])


def middle(polygon):
    """Points along a polygon, each halfway across it."""
    frame = cv2.boxPoints(cv2.minAreaRect(polygon))
    short, long = sorted([frame[1] - frame[0], frame[2] - frame[1]], key=np.linalg.norm)
    grid = frame.mean(axis=0) + ALONG[:, None, None] * long + ACROSS[:, None] * short
    is_inside = shapely.intersects_xy(shapely.Polygon(polygon), grid[..., 0], grid[..., 1])
    cuts = [row[inside] for row, inside in zip(grid, is_inside, strict=True) if inside.any()]
    return np.reshape([cut[len(cut) // 2] for cut in cuts], (-1, 2))


def tally(labels, answer):
    """Hits and totals, `[3, 2]`, of found, on text and read. `labels` are (polygon, transcript)."""
    regions, sizes = (
        shapely.STRtree(shapely.polygons(answer.regions)),
        quad_ops.sizes(answer.regions),
    )
    found = []
    for polygon, transcript in labels:
        if letters(transcript) and len(points := middle(polygon)):
            point, region = regions.query(shapely.points(points), "intersects")
            is_thin = sizes[region].min(1, initial=1e9) < THICKEST * max(
                thickness(polygon), THINNEST
            )
            found.append(len(set(point[is_thin])) >= COVERED * len(points))
    labelled = shapely.STRtree([shapely.Polygon(polygon) for polygon, _ in labels])
    on_text = [
        len(set(labelled.query(shapely.points(line), "intersects")[0])) >= len(line) / 2
        for line in answer.lines
    ]
    wanted = [word for _, text in labels if len(word := letters(text)) >= 2 + word.isascii()]
    output = letters(answer.text)
    read = [word in output for word in wanted]
    return np.array([(sum(each), len(each)) for each in (found, on_text, read)])
