"""Readers for the formats of the public scene-text sets."""

import re
from pathlib import Path

import numpy as np

from cpn_tf.core import boxes as box_ops
from cpn_tf.labels.collector import Collector, Shape

_NUMBER = r"(-?\d+(?:\.\d*)?(?:[eE][-+]?\d+)?)"
_GAP = r"(?:\s*,\s*|\s+)"
ICDAR_2013_CHAR = re.compile(r"(#?)\s*" + (_NUMBER + _GAP) * 9 + r'"(.*)"')
ICDAR_2013_WORD = re.compile((_NUMBER + _GAP) * 4 + r'"(.*)"')
_QUAD = (_NUMBER + r"\s*,\s*") * 8
ICDAR_2015_WORD = re.compile(_QUAD + r"(.*)")
_LANGUAGES = "Arabic|Bangla|Chinese|Hindi|Japanese|Korean|Latin|Mixed|None|null|Symbols"
_COMMA = r"(?:\s*,\s*|\t)"
RCTW_LINE = re.compile((_NUMBER + _COMMA) * 8 + rf'([01])(?:\.0*)?{_COMMA}"(.*)",?')
CTW_1500_LINE = re.compile(r"((?:-?[\d.][\d.eE+-]*\s*,\s*){12,})####(.*)")
# What some sets put between a quad and its text: a language, or whether it is difficult.
_EXTRA_FIELD = re.compile(rf"(?:{_LANGUAGES}|0(?!,\d+$)|(1)(?!,\d+$))\s*,\s*(.*)")
_MORE_POINTS = re.compile(r"(?:-?[\d.]+\s*,\s*){4}")
MSRA_LINE = re.compile(r"\s+".join([_NUMBER] * 7))
_DONT_CARE = "###"
_INCLUSIVE = np.array([0, 0, 1, 1])  # ICDAR 2013's far corner is the last pixel of the box.


def _fields(pattern: re.Pattern[str], line: str, layout: str) -> tuple[str, ...]:
    if match := pattern.fullmatch(line):
        return match.groups()
    raise ValueError(f"expected `{layout}`, got `{line[:80]}`")


def _unescaped(text: str) -> str:
    return re.sub(r'\\(["\\])', r"\1", text)


def read_icdar_2013_chars(files: list[Path], into: Collector) -> None:
    for file in files:
        shapes, word_id = [], 0
        for line in into.lines(file, keep_blank=True):
            if not line:
                word_id += 1
                continue
            mark, *numbers, text = _fields(ICDAR_2013_CHAR, line, 'R G B cx cy x1 y1 x2 y2 "c"')
            box = box_ops.around(numbers[5:]) + _INCLUSIVE
            shapes.append(
                Shape(box, text=_unescaped(text).strip(), ignore=bool(mark), word_id=word_id)
            )
        into.add(into.finder.own_picture(file), shapes)


def read_icdar_2013_words(files: list[Path], into: Collector) -> None:
    for file in files:
        shapes = []
        for line in into.lines(file):
            *numbers, text = _fields(ICDAR_2013_WORD, line, 'x1 y1 x2 y2 "word"')
            box, text = box_ops.around(numbers) + _INCLUSIVE, _unescaped(text)
            shapes.append(Shape(box, text=text, ignore=text == _DONT_CARE))
        into.add(into.finder.own_picture(file), shapes)


def _rows(file: Path, pattern: re.Pattern[str], layout: str, into: Collector) -> list[list[str]]:
    """Each line's fields. A comma that ends every one of several lines is a spreadsheet's."""
    rows = [list(_fields(pattern, line, layout)) for line in into.lines(file)]
    if len(rows) > 1 and all(row[-1].endswith(",") for row in rows):
        return [[*row[:-1], row[-1][:-1]] for row in rows]
    return rows


def read_icdar_2015(files: list[Path], into: Collector) -> None:
    """Also ICDAR's multilingual sets, where every transcript starts with its language."""
    layout = "x1,y1,x2,y2,x3,y3,x4,y4,text"
    rows = {file: _rows(file, ICDAR_2015_WORD, layout, into) for file in files}
    texts = [fields[-1] for each in rows.values() for fields in each]
    if all(map(_MORE_POINTS.match, texts)):
        raise ValueError(f"expected `{layout}`, but every line has more numbers than that")
    has_extra = all(map(_EXTRA_FIELD.fullmatch, texts))
    for file, each in rows.items():
        into.place, shapes = str(file), []
        for *numbers, text in each:
            extra = _EXTRA_FIELD.fullmatch(text) if has_extra else None
            shapes.append(
                _word(numbers, extra[2], bool(extra[1])) if extra else _word(numbers, text)
            )
        into.add(into.finder.own_picture(file), shapes)


def read_rctw(files: list[Path], into: Collector) -> None:
    for file in files:
        rows = _rows(file, RCTW_LINE, 'x1,y1,...,x4,y4,difficult,"text"', into)
        shapes = [_word(numbers, text, difficult == "1") for *numbers, difficult, text in rows]
        into.add(into.finder.own_picture(file), shapes)


def read_ctw_1500(files: list[Path], into: Collector) -> None:
    for file in files:
        rows = _rows(file, CTW_1500_LINE, "x1,y1,...,####text", into)
        shapes = [_word(numbers.split(",")[:-1], text) for numbers, text in rows]
        into.add(into.finder.own_picture(file), shapes)


def _word(numbers: list[str], text: str, difficult: bool = False) -> Shape:
    return Shape(numbers, text=text, ignore=difficult or text == _DONT_CARE, is_ordered=True)


def read_msra_td500(files: list[Path], into: Collector) -> None:
    for file in files:
        shapes = []
        for line in into.lines(file):
            fields = _fields(MSRA_LINE, line, "index difficult x y w h angle")
            _, difficult, x, y, width, height, angle = map(float, fields)
            corners = box_ops.turned_corners([x, y, x + width, y + height], angle)
            shapes.append(Shape(corners, ignore=bool(difficult)))
        into.add(into.finder.own_picture(file), shapes)


def read_svt(files: list[Path], into: Collector) -> None:
    for file in files:
        for entry in into.each(file, "image", into.xml(file).iter("image")):
            shapes = []
            for word in entry.iter("taggedRectangle"):
                x, y, width, height = (float(word.attrib[n]) for n in ("x", "y", "width", "height"))
                shapes.append(Shape([x, y, x + width, y + height], text=word.findtext("tag", "")))
            into.add(
                into.finder.listed_picture(file, entry.findtext("imageName", "")),
                shapes,
                split=into.split_of(file),
            )
