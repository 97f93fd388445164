"""What business cards say. Every name, address and number is made up on the spot."""

from dataclasses import dataclass

import numpy as np

from cpn_tf.core.random_draws import pick
from cpn_tf.rendering.phrases import chinese_word, english_word, fill

_SURNAMES = "王李张刘陈杨黄赵吴周徐孙马朱胡郭何林高罗郑梁谢宋唐許韓馮鄧曹彭曾蕭張陳黃劉"
_SYLLABLES = """an bo chen da el fei gar han ing jia kel li mar nor ol pei qi ros son tan ul ven
wei xin yu zhao ley ton ric ma lin ber"""
_TITLES = """Manager|General Manager|Sales Director|CEO|Senior Engineer|Professor|Designer|Partner|
Attorney at Law|Vice President|Ph.D. Candidate|Founder & CTO|Marketing Dept.|Account Executive"""
_CHINESE_TITLES = (
    "经理 总经理 销售总监 董事长 高级工程师 教授 設計師 業務經理 博士 主任 客户经理 副總裁"
)
_CHINESE_FIRMS = "有限公司 科技有限公司 股份有限公司 大学 集团 律师事务所 設計工作室 研究院 银行"
_PHONES = (
    "0##-########", "1## #### ####", "1##########", "+86 ## #### ####", "(0##) ####-####",
    "###.###.####", "+1 (###) ###-####", "09##-###-###", "86-##-########-###",
)  # fmt: skip


@dataclass(frozen=True)
class Contact:
    company: list[str]
    name: list[str]
    title: list[str]
    details: list[str]
    slogan: str


def invent_contact(rng: np.random.Generator, chinese: bool, english: bool) -> Contact:
    """One person's details, in either language or both."""

    def proper() -> str:
        syllables = [pick(rng, _SYLLABLES.split()) for _ in range(rng.integers(1, 4))]
        return ("".join(syllables) if rng.random() < 0.6 else english_word(rng)).capitalize()

    def han(low: int, high: int) -> str:
        return chinese_word(rng, int(rng.integers(low, high + 1)))

    def either(in_chinese: str, in_english: str) -> list[str]:
        in_english = in_english.upper() if rng.random() < 0.25 else in_english
        lines = [in_chinese] * chinese + [in_english] * english
        return lines if rng.random() < 0.75 else lines[:1]

    labelled, colon = rng.random() < 0.75, pick(rng, [": ", ":", " ", ". "])
    in_chinese, short = chinese and rng.random() < 0.7, rng.random() < 0.2

    def field(chinese_name: str, english_name: str, value: str) -> str:
        if not labelled:
            return value
        if in_chinese:
            return f"{chinese_name}：{value}"
        return f"{english_name[0] if short else english_name}{colon}{value}"

    domain = proper().lower() + pick(rng, [".com", ".com.cn", ".org", ".edu.cn", ".net", ".tw"])
    mailbox = proper().lower() + fill(
        rng, pick(rng, ["", "", "##", "####", f".{proper().lower()}"])
    )
    street = pick(rng, ["Road", "Street", "Ave.", "Blvd", "Rd."])
    room = fill(rng, pick(rng, ["", "###室", "#楼", "@座####", "##層"]))
    address = f"{han(2, 2)}市{han(2, 2)}区{han(2, 4)}路{rng.integers(1, 999)}号{room}"
    optional = [
        (0.9, field("电话", "Tel", fill(rng, pick(rng, _PHONES)))),
        (0.7, field("手机", "Mobile", fill(rng, pick(rng, _PHONES)))),
        (0.5, field("传真", "Fax", fill(rng, pick(rng, _PHONES)))),
        (0.85, field("邮箱", "E-mail", f"{mailbox}@{domain}")),
        (0.55, field("网址", "Web", pick(rng, ["www.", "http://www.", ""]) + domain)),
        (0.3, field("邮编", "Zip", fill(rng, "######"))),
        (0.15, field("QQ", "QQ", fill(rng, "#########"))),
        (0.9 * chinese, field("地址", "Add", address)),
        (0.8 * english, f"{rng.integers(1, 2000)} {proper()} {street}, {proper()} {proper()}"),
        (0.4 * english, f"{proper()}, {fill(rng, pick(rng, ['@@ #####', 'China', 'P.R.C.']))}"),
        (0.25 * chinese, " ".join(han(2, 5) for _ in range(rng.integers(1, 5)))),
    ]
    details = [line for share, line in optional if rng.random() < share]
    suffix = pick(rng, ["Co., Ltd.", "Inc.", "University", "Group", "LLC", "Studio", ""])
    return Contact(
        company=either(
            han(2, 7) + pick(rng, _CHINESE_FIRMS.split()), f"{proper()} {proper()} {suffix}"
        ),
        name=either(pick(rng, _SURNAMES) + han(1, 2), f"{proper()} {proper()}"),
        title=either(pick(rng, _CHINESE_TITLES.split()), pick(rng, _TITLES.split("|")).strip()),
        details=[str(line) for line in np.roll(details, rng.integers(4))],
        slogan=han(4, 14) if chinese else " ".join(english_word(rng) for _ in range(4)),
    )
