"""Shaded objects that a detector takes for characters, alone and in rows: bolts, windows, lamps."""

from typing import NamedTuple

import cv2
import numpy as np

from cpn_tf.core import boxes as box_ops
from cpn_tf.core.random_draws import log_uniform, pick
from cpn_tf.rendering import lookalikes, surfaces
from cpn_tf.rendering.canvas import Canvas, Ink, blend, project, translation
from cpn_tf.rendering.fonts import FontLibrary
from cpn_tf.rendering.surfaces import Backgrounds


class Thing(NamedTuple):
    mask: np.ndarray
    ink: Ink


def scatter(
    rng: np.random.Generator,
    canvas: Canvas,
    fonts: FontLibrary,
    grounds: Backgrounds,
    spare_text: bool = False,
) -> None:
    """Adds a pattern, or one object, or a row or a grid of it."""
    if rng.random() < 0.25:
        pattern = lookalikes.lookalike(rng, fonts, int(log_uniform(rng, 40, 300)))
        thing = Thing(pattern, Ink(surfaces.colour(rng)))
    else:
        thing = _object(rng, fonts, grounds, int(log_uniform(rng, 7, 90 if spare_text else 170)))
        thing = _repeated(rng, thing, canvas.size[0] // (1 + spare_text))
    size = np.array(thing.mask.shape[::-1])
    view = surfaces.viewpoint(rng, size, *pick(rng, [(1, 0.02), (3, 0.12)]))
    for _ in range(6):
        matrix = translation(*rng.random(2) * canvas.size) @ view
        bounds = box_ops.around(project(box_ops.corners([0, 0, *size]), matrix))
        if not spare_text or canvas.reserve(bounds):
            if rng.random() < 0.5:
                wall = Ink(surfaces.shaded(rng, surfaces.colour(rng), 8))
                canvas.stamp(np.full_like(thing.mask, 255), matrix, wall)
            canvas.stamp(thing.mask, matrix, thing.ink)
            return


def hang_wires(rng: np.random.Generator, canvas: Canvas) -> None:
    """Thin lines across everything, text included."""
    mask = np.zeros(canvas.pixels.shape[:2], np.uint8)
    lookalikes.wires(rng, mask, thickest=2)
    blend(canvas.pixels, surfaces.colour(rng) * 0.4, mask)


def bolt(rng: np.random.Generator, side: int) -> Thing:
    """A screw, rivet, hole, button or lamp."""
    base = surfaces.colour(rng)
    face = cv2.resize(surfaces.shaded(rng, base, pick(rng, [0, 25, 60])), (48, 48))
    for radius in sorted(rng.integers(4, 23, rng.integers(0, 3)).tolist(), reverse=True):
        shade = (base * rng.uniform(0.1, 1.2) + rng.uniform(0, 60)).tolist()
        cv2.circle(face, (24 + rng.integers(-2, 3, 2)).tolist(), radius, shade, pick(rng, [-1, 3]))
    angle = rng.uniform(0, np.pi)
    for turn in (angle, angle + np.pi / 2)[: pick(rng, [0, 0, 1, 2])]:
        arm = (rng.uniform(10, 22) * np.array([np.cos(turn), np.sin(turn)])).astype(int)
        cv2.line(face, (24 - arm).tolist(), (24 + arm).tolist(), (base * 0.25).tolist(), 5)
    if rng.random() < 0.4:
        cv2.circle(face, rng.integers(12, 36, 2).tolist(), int(rng.integers(3, 8)), (255,) * 3, -1)
    face = cv2.resize(cv2.blur(face, (3, 3)), (side, side), interpolation=cv2.INTER_AREA)
    return Thing(lookalikes.plate(side, side, is_round=True), Ink(face))


def _object(rng: np.random.Generator, fonts: FontLibrary, grounds: Backgrounds, side: int) -> Thing:
    kind, width = rng.random(), max(4, int(side * log_uniform(rng, 0.45, 1.3)))
    if kind < 0.2:
        return bolt(rng, min(side, 60))
    if kind < 0.45:
        return _window(rng, grounds, width, side)
    if kind < 0.65:  # A scrap of a photo.
        mask = lookalikes.plate(width, side, is_round=rng.random() < 0.4)
        return Thing(mask, Ink(grounds.choose(rng, (width, side))))
    if kind < 0.8 and (emoji := fonts.emoji(rng)) is not None:
        emoji = cv2.resize(emoji, (side, side), interpolation=cv2.INTER_AREA)
        return Thing(emoji[..., 3].copy(), Ink(emoji[..., :3]))
    if kind > 0.96:  # A lamp, a lens or a cell, out of focus.
        ring = np.pad(lookalikes.rim(lookalikes.plate(48, 48, True), int(rng.integers(4, 20))), 8)
        ring = cv2.resize(cv2.GaussianBlur(ring, (0, 0), rng.uniform(1, 4)), (width, side))
        return Thing(ring, Ink(surfaces.colour(rng)))
    if kind > 0.86:
        return Thing(lookalikes.bullet(rng, side), Ink(surfaces.colour(rng)))
    return Thing(lookalikes.logo(rng, fonts, side), Ink(surfaces.colour(rng)))


def _window(rng: np.random.Generator, grounds: Backgrounds, width: int, height: int) -> Thing:
    glass = grounds.choose(rng, (64, 64)) * rng.uniform(0, 0.6) + rng.uniform(0, 70, 3).mean()
    if rng.random() < 0.4:  # A blind, or curtains.
        cloth = surfaces.colour(rng)
        glass[: rng.integers(0, 45)] = glass[:, : rng.integers(0, 20)] = cloth
    paint, bar = pick(rng, [surfaces.colour(rng), rng.uniform(200, 255)]), int(rng.integers(1, 5))
    for across in glass, glass.swapaxes(0, 1):
        panes = int(rng.integers(1, 4))
        for line in (np.arange(1, panes) * 64 / panes + rng.normal(0, 4)).astype(int):
            across[line - bar // 2 : line + bar] = paint
    glass[lookalikes.rim(lookalikes.plate(64, 64), pick(rng, [0, 3, 5, 9])) > 0] = paint
    glass = cv2.resize(glass, (width, height), interpolation=cv2.INTER_AREA)
    return Thing(lookalikes.plate(width, height), Ink(glass))


def _repeated(rng: np.random.Generator, thing: Thing, room: int) -> Thing:
    """With a gap around each copy, and each lit a little differently."""
    size = np.array(thing.mask.shape)
    gaps = [(int(gap),) * 2 for gap in 1 + size * rng.uniform(0.02, 0.5, 2)]
    mask = np.pad(thing.mask, gaps)
    rows, columns = (int(rng.integers(1, min(14, 2 + room // length))) for length in mask.shape)
    rows, columns = pick(rng, [(1, 1), (1, 1), (1, columns), (rows, 1), *[(rows, columns)] * 2])
    face = cv2.resize(np.array(thing.ink.colour, np.float32, ndmin=3), thing.mask.shape[::-1])
    faces = np.tile(np.pad(face, [*gaps, (0, 0)], "edge"), (rows, columns, 1))
    light = np.kron(rng.normal(1, pick(rng, [0, 0.15]), (rows, columns)), np.ones(mask.shape))
    return Thing(np.tile(mask, (rows, columns)), Ink(faces * light[..., None]))
