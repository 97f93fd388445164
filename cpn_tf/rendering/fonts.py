"""Finding fonts, and drawing single glyphs with their ink outlines."""

import functools
import itertools
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from cpn_tf.core.random_draws import pick
from cpn_tf.errors import InputError

# A book font has accents, which sets the text faces apart from the display ones.
type Kind = Literal["latin", "book", "monospace", "segments", "chinese", "japanese", "korean"]
_SAMPLES: dict[Kind, str] = {"chinese": "中文字大", "japanese": "あソ日本", "korean": "한글"}
SYSTEM_FOLDERS = (
    "/usr/share/fonts",
    "/usr/local/share/fonts",
    "~/.fonts",
    "~/.local/share/fonts",
    "/System/Library/Fonts",
    "/Library/Fonts",
    "~/Library/Fonts",
    os.path.expandvars("$WINDIR/Fonts"),
)
# These draw pictures where letters should be, which no coverage check can see.
_PICTURE_FONTS = re.compile(
    r"symbol|dingbat|dings|d050000l|awesome|icon|emoji|math|initials|keyboard|arrows|weather", re.I
)
_UNASSIGNED = "\U0010fffd"  # No font has it, so it shows a font's missing-glyph box.
# Pictographs, without the blocks that are mostly lettered signs.
_EMOJI = (
    *range(0x1F300, 0x1F3E2), *range(0x1F3EB, 0x1F4A2), *range(0x1F4BA, 0x1F4C5),
    *range(0x1F4CB, 0x1F4F3), *range(0x1F500, 0x1F519), *range(0x1F525, 0x1F6BE),
)  # fmt: skip
_ICON_CODES = {
    "FontAwesome": range(0xF000, 0xF2E0),
    "Symbola": (*_EMOJI, *range(0x2600, 0x2630), *range(0x2722, 0x2753), *range(0x2794, 0x27BF)),
}
_EMOJI_FILE, _EMOJI_SIZE = "NotoColorEmoji.ttf", 109  # It has bitmaps of this one size.


@dataclass(frozen=True)
class Font:
    path: str | None  # None is Pillow's built-in font.
    index: int = 0


@dataclass(frozen=True)
class Glyph:
    mask: np.ndarray  # [height, width] coverage, 0 to 255
    offset: tuple[int, int]  # Of the mask's top left, from the pen on the baseline.
    advance: float
    hull: np.ndarray  # [P, 2] corners of the ink's convex hull, in the mask


@functools.lru_cache(maxsize=128)
def _face(font: Font, size: int) -> ImageFont.FreeTypeFont:
    if font.path is None:
        return ImageFont.load_default(size)  # type: ignore[return-value]
    # Not `truetype`, which answers any failure by searching the system for a font of that name.
    return ImageFont.FreeTypeFont(font.path, size, font.index, layout_engine=ImageFont.Layout.BASIC)


def _rasterise(font: Font, size: int, character: str) -> tuple[np.ndarray, tuple[int, int]]:
    core, offset = _face(font, size).getmask2(character, "L", anchor="ls")
    picture = Image.new("L", core.size)
    picture.im.paste(core, (0, 0, *core.size))
    return np.asarray(picture), offset


@functools.lru_cache(maxsize=1024)
def _missing_glyph(font: Font, size: int) -> np.ndarray:
    return _rasterise(font, size, _UNASSIGNED)[0]


@functools.lru_cache(maxsize=20_000)
def glyph(font: Font, size: int, character: str) -> Glyph | None:
    """The character at `size` pixels to the em, or None if the font lacks it."""
    try:
        mask, offset = _rasterise(font, size, character)
        if not mask.any() or np.array_equal(mask, _missing_glyph(font, size)):
            return None
    except OSError:  # FreeType refuses some broken outlines.
        return None
    # Ink is what reaches a third of the glyph's darkest pixel: thin strokes never reach 255.
    hull = cv2.convexHull(cv2.findNonZero((mask > mask.max() // 3).view(np.uint8)))
    pixel_corners = hull.reshape(-1, 1, 2) + np.array([[0, 0], [1, 0], [0, 1], [1, 1]], np.int32)
    hull = cv2.convexHull(pixel_corners.reshape(-1, 2)).reshape(-1, 2).astype(np.float32)
    return Glyph(mask, offset, _face(font, size).getlength(character), hull)


def covers(font: Font, text: str) -> bool:
    return all(glyph(font, 24, character) for character in text)


class FontLibrary:
    """The fonts in `folders`, or the system's, by family so that large families do not dominate."""

    def __init__(self, folders: Sequence[str] = ()) -> None:
        families: dict[Kind, dict[Any, list[Font]]] = defaultdict(lambda: defaultdict(list))
        self._icons: dict[str, Font] = {}
        files = list(_files_in(folders or SYSTEM_FOLDERS))
        self._emoji_file = next((path for path in files if path.name == _EMOJI_FILE), None)
        for font in _fonts_in(files):
            family, style = _face(font, 24).getname()
            if not _PICTURE_FONTS.search(f"{family} {style}"):
                for kind in _kinds_of(font, family or ""):
                    families[kind][family].append(font)
            elif family in _ICON_CODES:
                self._icons[family] = font
        if folders and not families:
            raise InputError(f"{', '.join(folders)}: no font with Latin or Chinese characters")
        self._families = {kind: list(each.values()) for kind, each in families.items()}
        self._families.setdefault("latin", self._families.get("chinese", [[Font(None)]]))

    def has(self, kind: Kind) -> bool:
        return kind in self._families

    def choose(self, rng: np.random.Generator, kind: Kind = "latin") -> Font:
        """A Latin font stands in for a kind that is not installed."""
        families = self._families.get(kind, self._families["latin"])
        # Families with many weights are the plain ones that most real text uses.
        weights = np.sqrt([min(len(family), 8) for family in families])
        family = families[rng.choice(len(families), p=weights / weights.sum())]
        fonts = [family[index] for index in rng.integers(len(family), size=2)]
        return min(fonts, key=lambda font: bool(re.search("ital|obli", font.path or "", re.I)))

    def language(self, rng: np.random.Generator, chinese_share: float) -> Kind:
        """Mostly Latin or Chinese, and only one that there is a font for."""
        kinds: list[Kind] = ["chinese", "japanese", "korean", "latin"]
        kind = kinds[np.searchsorted(chinese_share + np.array([0, 0.04, 0.08]), rng.random())]
        return kind if self.has(kind) else "latin"

    def summary(self) -> str:
        hint = " No Chinese is drawn: install a font such as Noto CJK." * (not self.has("chinese"))
        counts = (
            f"{len(self._families.get(kind, ()))} {kind}" for kind in get_args(Kind.__value__)
        )
        return f"Font families: {', '.join(counts)}.{hint}"

    def icon(self, rng: np.random.Generator, size: int) -> Glyph | None:
        if not self._icons:
            return None
        family, font = pick(rng, list(self._icons.items()))
        return glyph(font, size, chr(pick(rng, _ICON_CODES[family])))

    def emoji(self, rng: np.random.Generator) -> np.ndarray | None:
        """An RGBA picture of some object, if Noto Color Emoji is installed."""
        if not self._emoji_file:
            return None
        picture, face = (
            Image.new("RGBA", (136, 128)),
            _face(Font(str(self._emoji_file)), _EMOJI_SIZE),
        )
        ImageDraw.Draw(picture).text((0, 0), chr(pick(rng, _EMOJI)), font=face, embedded_color=True)
        return np.asarray(picture)


def _kinds_of(font: Font, family: str) -> list[Kind]:
    if family.startswith("DSEG"):
        return ["segments"]
    kinds = [kind for kind, sample in _SAMPLES.items() if covers(font, sample)]
    if kinds or not covers(font, "AEHRaegn0258"):
        return kinds
    face = _face(font, 24)
    if face.getlength("i") == face.getlength("W"):
        return ["latin", "monospace"]
    return ["latin", "book"] if covers(font, "ệřůñ") else ["latin"]


def _files_in(folders: Sequence[str]) -> Iterator[Path]:
    for folder in folders:
        yield from sorted(Path(folder).expanduser().rglob("*"))


def _fonts_in(files: Sequence[Path]) -> Iterator[Font]:
    for path in files:
        if path.suffix.lower() not in (".ttf", ".otf", ".ttc"):
            continue
        for index in itertools.count():
            try:
                _face(Font(str(path), index), 24)
            except OSError:  # Past the file's last face, or not scalable.
                break
            yield Font(str(path), index)
