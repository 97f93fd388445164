"""What a sign maker or a display does to text once it is set."""

import dataclasses

import cv2
import numpy as np

from cpn_tf.core import boxes as box_ops
from cpn_tf.core import quads as quad_ops
from cpn_tf.rendering.lookalikes import plate
from cpn_tf.rendering.typesetting import Block


def emboldened(block: Block, extra: int) -> Block:
    """With strokes `extra` pixels thicker, as sign painters make them."""
    mask = np.pad(block.mask, ((0, extra), (0, extra)))
    mask = cv2.dilate(mask, np.ones((extra + 1,) * 2, np.uint8), anchor=(extra, extra))
    hulls = brushed(block.hulls, box_ops.corners([0, 0, extra, extra]))
    return dataclasses.replace(block, mask=mask, hulls=hulls)


def brushed(hulls: list[np.ndarray], brush: np.ndarray) -> list[np.ndarray]:
    """The outlines once a brush with these corners has gone round them."""
    return [(hull[:, None] + brush).reshape(-1, 2) for hull in hulls]


def stencilled(block: Block, bridge: int) -> Block:
    """With a gap of `bridge` pixels down the middle of each wide character."""
    mask = block.mask.copy()
    for x1, y1, x2, y2 in (box_ops.around(hull).astype(int) for hull in block.hulls):
        if x2 - x1 > 6 * bridge:
            mask[max(0, y1) : y2 + 1, (x1 + x2) // 2 - bridge : (x1 + x2) // 2] = 0
    return dataclasses.replace(block, mask=mask)


def dotted(block: Block, pitch: int, fill: float = 0.8) -> Block:
    """As a display of lamps `pitch` pixels apart shows it, unless that would lose a character."""
    padded = np.pad(block.mask, [(0, -length % pitch) for length in block.mask.shape])
    is_lit = padded.reshape(len(padded) // pitch, pitch, -1, pitch).mean(axis=(1, 3)) > 80
    centres = (np.argwhere(is_lit)[:, ::-1] + 0.5) * pitch
    width = min(pitch, max(2, round(fill * pitch)))
    gap = (pitch - width) // 2
    corners = box_ops.corners([0, 0, width, width]) + gap - pitch / 2
    hulls = []
    for hull in block.hulls:
        is_own = (centres > hull.min(axis=0) - 1) & (centres < hull.max(axis=0) + 1)
        hulls.append((centres[is_own.all(axis=1), None] + corners).reshape(-1, 2))
    if not all(map(len, hulls)):
        return block
    lamp = np.pad(plate(width, width, is_round=True), (gap, pitch - width - gap))
    return dataclasses.replace(block, mask=np.kron(is_lit, lamp), hulls=hulls)


def enlarged(block: Block, factor: int) -> Block:
    """With each pixel a square that is on or off, as a coarse printer makes it."""
    is_ink = block.mask > block.mask.max() * 0.4
    mask = np.kron(is_ink, np.full((factor, factor), 255, np.uint8))
    return dataclasses.replace(block, mask=mask, hulls=[hull * factor for hull in block.hulls])


def bent(block: Block, radius: float) -> Block:
    """Round a circle: over its top or, if `radius` is negative, along its bottom."""
    middle = np.array(block.size) / 2

    def placed(points: np.ndarray) -> np.ndarray:
        along, down = (points - middle).T
        angles = along / radius
        return (radius - down)[:, None] * np.column_stack([np.sin(angles), -np.cos(angles)])

    hulls = [placed(hull) for hull in block.hulls]
    x1, y1, x2, y2 = box_ops.around(np.concatenate(hulls)) + np.array([-2, -2, 2, 2])
    x, y = np.meshgrid(np.arange(x1, x2) + 0.5, np.arange(y1, y2) + 0.5)
    sign = np.sign(radius)
    sources = np.dstack([radius * np.arctan2(sign * x, -sign * y), radius - sign * np.hypot(x, y)])
    mask = cv2.remap(
        block.mask, (sources + middle - 0.5).astype(np.float32), None, cv2.INTER_LINEAR
    )  # type: ignore[call-overload]
    angles = np.array([box_ops.centres(box_ops.around(hull))[0] for hull in block.hulls])
    angles = (angles - middle[0]) / radius
    directions = quad_ops.from_frame(
        block.directions, np.column_stack([np.cos(angles), np.sin(angles)])
    )
    hulls = [hull - (x1, y1) for hull in hulls]
    return dataclasses.replace(block, mask=mask, hulls=hulls, directions=directions)
