"""Invented text in English, digits and Chinese."""

import functools
import re
import string
from pydoc_data.topics import topics

import numpy as np

from cpn_tf.core.random_draws import pick
from cpn_tf.rendering.fonts import Kind
from cpn_tf.rendering.typesetting import BASELINE, SUBSCRIPT, SUPERSCRIPT

_SIGN_WORDS = """exit open closed hotel cafe pizza bank parking stop way road street avenue lane
fire door keep clear push pull sale free quick express market bakery pharmacy museum library
office warning danger caution no entry private welcome jazz quiz zone box taxi bus station kiosk
grill little mill hill will village city illinois limit filling wifi milk coffee tea bar shop
a I of to in & the for"""
_SHORT_WORDS = "at by go in is it no of on or to up we"
_COMMON_CHINESE = (
    "一二三四五六七八九十人大小中上下口工山川日月水火木金土心生天文子女手出入公司店行路街市区區号號"
    "门門车車电電话話美食品茶饭飯面麵餐馆館酒药藥医醫院银銀学學校园園家国國台北南东東西新华華安全"
    "停场場专專业業服务務理发髮房屋租售科技有限的是不了在和便利早肉鸡雞牛汤湯包光明"
)
_FEW_STROKES = "一一一一一二三十川八儿小心"  # Easily taken for a dash, or for several marks.
_HIRAGANA, _KATAKANA = ("".join(map(chr, range(at, at + 83))) for at in (0x3041, 0x30A1))
_PARTED_KANA = "いいこにはけりふうえ" * 4  # Their strokes stand apart, like two signs.
_ACCENTED = {
    "a": "áàâäãåăąấẩậ", "e": "éèêëěęếểệ", "i": "íìîïị", "o": "óòôöõøőốổộơ", "u": "úùûüůűữ",
    "c": "çčć", "n": "ñňń", "r": "ř", "s": "šś", "z": "žż", "y": "ýỹ",
}  # fmt: skip
_CODE = (
    "{0} = {1}({2})", "def {0}({1}, {2}=#.#):", "# {0}_{1}_{2}", 'return {{"{0}": {1} * #}}',
    "if ({0} < #) {{", "{0}[#] += {1};", "{0}.{1}('{2}') - #", "<{0} {1}=\"#\">", "}} {0} | {1}",
    "~/{0}/{1}_#.{2}", "{0} -> {1} \\",
)  # fmt: skip
_NUMBER_SHAPES = (
    "#", "##", "##", "###", "####", "#####", "##:##", "#.##", "$##.##", "##%", "##/##/####",
    "###-####", "(0#) ####-####", "0###-###-###", "#,###", "No.##", "@##", "@#", "#@", "@@-####",
    "£#.##", "##-##", "+## ### ####", "##kg", "#m", "1#", "19##", "20##",
    "-#.#", "-##.##", "#.###", "+#", "##.##", "#.", "#######", "##°C", "¥##", "€#,##", "#x#",
)  # fmt: skip


@functools.cache
def _english_words() -> list[list[str]]:
    """Running text, its vocabulary and sign words. Python's manual is always at hand."""
    running = re.findall(r"\b[a-z]{1,12}\b", " ".join(topics.values()))
    return [running, sorted(set(running)), _SIGN_WORDS.split()]


@functools.cache
def _chinese_characters(traditional: bool) -> str:
    """The frequent characters of Big5 or GB 2312, which both list them first."""
    codec, rows = ("big5", range(0xA4, 0xC6)) if traditional else ("gb2312", range(0xB0, 0xD7))
    cells = [*(range(0x40, 0x7F) if traditional else ()), *range(0xA1, 0xFF)]
    return bytes(byte for row in rows for cell in cells for byte in (row, cell)).decode(codec)


def fill(rng: np.random.Generator, shape: str) -> str:
    """Replaces each `#` with a digit and each `@` with a capital."""
    pools = {"#": string.digits, "@": string.ascii_uppercase}
    return "".join(pick(rng, pools.get(character, character)) for character in shape)


def number(rng: np.random.Generator) -> str:
    return fill(rng, pick(rng, _NUMBER_SHAPES))


def english_word(rng: np.random.Generator) -> str:
    if rng.random() < 0.08:  # Gives rare letters their turn.
        return "".join(pick(rng, string.ascii_lowercase) for _ in range(rng.integers(1, 7)))
    return pick(rng, pick(rng, _english_words()))


def chinese_word(rng: np.random.Generator, length: int) -> str:
    frequent = _chinese_characters(traditional=rng.random() < 0.5)
    return "".join(
        pick(rng, pick(rng, [_FEW_STROKES, *[_COMMON_CHINESE] * 3, *[frequent] * 6]))
        for _ in range(length)
    )


def with_few_strokes(rng: np.random.Generator, line: str) -> str:
    return "".join(pick(rng, [each, each, pick(rng, _FEW_STROKES)]) for each in line)


def english_line(
    rng: np.random.Generator, length: int, capitals: float = 0.4, raised: float = 0.08
) -> str:
    """About `length` characters of words, numbers and punctuation."""
    case = str.upper if rng.random() < capitals else pick(rng, [str.capitalize, str.lower])
    words: list[str] = []
    accents, has_raised = rng.random() < 0.08, rng.random() < raised
    while sum(len(word) + 1 for word in words) < length:
        word = number(rng) if rng.random() < 0.12 else case(english_word(rng))
        if accents:
            word = case("".join(pick(rng, c * 12 + _ACCENTED.get(c, "")) for c in word.lower()))
        if has_raised and rng.random() < 0.5:
            small = pick(rng, [SUPERSCRIPT, SUPERSCRIPT, SUBSCRIPT]) + fill(
                rng, pick(rng, ["#", "#", "##"])
            )
            word += small + BASELINE + pick(rng, ["", "", fill(rng, "@")])
        if rng.random() < 0.14:
            word = pick(rng, _PUNCTUATED).format(word, case(english_word(rng)), case("s"))
        words.append(word)
    return " ".join(words)


_PUNCTUATED = (
    "{}.", "{}.", "{},", "{},", "{}:", "{};", "{}!", "{}?", "({})", '"{}"', "{0}'{2}", "{}-{}",
    "{}...", "- {}", "{}_{}", "{}.{}",
    "{}/{}", "{} &", "{} -", "www.{}.com", "{}@{}", "#{}", "{}*", "{} +", "[{}]", "{} =",
)  # fmt: skip


def chinese_line(rng: np.random.Generator, length: int) -> str:
    """About `length` characters, now and then mixed with English and digits."""
    line = chinese_word(rng, min(length, int(rng.integers(2, 9))))
    while len(line) < length:
        joint = pick(rng, ["", " ", " ", "，", "。", "、", "：", "·", number(rng)])
        line += f" {english_word(rng).capitalize()} " if rng.random() < 0.1 else joint
        line += chinese_word(rng, int(np.clip(length - len(line), 1, rng.integers(2, 9))))
    return line


@functools.cache
def _hangul() -> str:
    """The syllables of KS X 1001."""
    pairs = ((row, cell) for row in range(0xB0, 0xC9) for cell in range(0xA1, 0xFF))
    return bytes(byte for pair in pairs for byte in pair).decode("euc-kr")


def japanese_line(rng: np.random.Generator, length: int) -> str:
    line = ""
    while len(line) < length:
        pool = pick(
            rng, [_HIRAGANA, _HIRAGANA + _PARTED_KANA, _KATAKANA + "ー" * 12, _COMMON_CHINESE]
        )
        line += "".join(pick(rng, pool) for _ in range(rng.integers(1, 5)))
        line += pick(rng, ["、", "。", *[""] * 8])
    return line[:length]


def korean_line(rng: np.random.Generator, length: int) -> str:
    line = ""
    while len(line) < length:
        simple = "이가나다리시기지아하니에서오우"
        line += "".join(
            pick(rng, pick(rng, [_hangul(), simple])) for _ in range(rng.integers(1, 5))
        )
        line += " "
    return line[:length].strip()


def line_in(rng: np.random.Generator, language: Kind, length: int, capitals: float = 0.4) -> str:
    writers = {"chinese": chinese_line, "japanese": japanese_line, "korean": korean_line}
    if language in writers:
        return writers[language](rng, length)
    return english_line(rng, length, capitals)


def code_line(rng: np.random.Generator) -> str:
    shape = pick(rng, _CODE)
    return shape[0] * (shape[0] == "#") + fill(rng, shape.lstrip("#")).format(
        *(english_word(rng) for _ in range(3))
    )


def number_line(rng: np.random.Generator, length: int) -> str:
    line = number(rng)
    while len(line) < length - 3:
        line += " " + number(rng)
    return line


def short_text(rng: np.random.Generator) -> str:
    """A lone character, or a word or number of two."""
    letter = pick(rng, string.ascii_letters)
    word = pick(rng, _SHORT_WORDS.split())
    return pick(
        rng, [letter, word, word.upper(), *(fill(rng, s) for s in ("@", "@", "#", "#", "##"))]
    )
