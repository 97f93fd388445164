"""Makes the name-card test set: HTML layouts drawn by headless Chromium, with ink boxes.

It shares no layout, wording or font with the training renderer. Faker invents the details.
docs/name-cards.md says how to get the fonts.

    python -m benchmarks.html_cards --font_dir=card-fonts --output_dir=data/html_cards
"""

import argparse
import html
import json
import os
import random
import re
import shutil
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from urllib.parse import unquote

import numpy as np
from faker import Faker
from PIL import Image, ImageFilter

from cpn_tf.core import boxes as box_ops
from cpn_tf.core import writing_systems
from cpn_tf.core.detections import Detections
from cpn_tf.labels import writing

LATIN_FONTS = """Lato-Regular Lato-Light Lato-Bold Cabin-Regular Vollkorn-Regular Karla-Regular
Manrope-Medium Quattrocento-Regular"""
DISPLAY_FONTS = "DancingScript-Bold Lato-Black Vollkorn-BoldItalic Cabin-Bold Courier?Prime"
CHINESE_FONTS = "wqy-microhei LXGWWenKai-Regular LXGWWenKai-Bold TW-Sung-98_1"
CELL, COLUMNS, ROWS = (1100, 1100), 4, 3

STYLE = """
body{margin:0;display:grid;grid-template-columns:repeat(4,1100px);grid-auto-rows:1100px}
.frame{display:flex;align-items:center;justify-content:center;overflow:hidden;perspective:2600px}
.card{box-sizing:border-box;position:relative;display:flex;padding:48px 56px;gap:26px;flex:none;
  white-space:nowrap;overflow:hidden}
.column{flex-direction:column;justify-content:space-between}
.row{display:flex;gap:44px;align-items:center}
.split{display:flex;justify-content:space-between;align-items:flex-end;gap:50px}
.centre{text-align:center;align-items:center}
.grid{display:grid;grid-template-columns:auto auto;column-gap:56px;justify-content:start}
.name{font-size:2.5em;line-height:1.25}.firm{font-size:1.6em;color:var(--accent)}
.role{font-size:1.05em;opacity:.85}.upright{writing-mode:vertical-rl;text-orientation:upright}
.band{background:var(--accent);color:var(--paper)}.band .firm{color:inherit}
hr{width:100%;border:0;border-top:2px solid var(--accent);margin:0}
i{display:inline-block;width:.75em;height:.75em;margin-right:.7em;background:var(--accent)}
svg{flex:none}
/* The mask pass: ink alone, each line in one channel so that neighbours can be told apart. */
.mask,.mask *{background:none!important;box-shadow:none!important;opacity:1!important;
  border-color:transparent!important;outline:0!important}
.mask{background:#000!important}.mask svg{visibility:hidden}
"""
SCRIPT = """
document.fonts.ready.then(() => {
  const lines = [...document.querySelectorAll('span')].map((span, index) => {
    if (location.hash) span.style.color = ['#f00', '#0f0', '#00f'][index % 3];
    const range = document.createRange(), node = span.firstChild;
    const lengths = [...node.data].map((_, i) => {
      range.setStart(node, i); range.setEnd(node, i + 1);
      const box = range.getBoundingClientRect();
      return span.closest('.upright') ? box.height : box.width;
    });
    const box = span.getBoundingClientRect();
    return {text: node.data, lengths, box: [box.left, box.top, box.right, box.bottom]};
  });
  if (location.hash) document.body.className = 'mask';
  document.title = 'LINES' + encodeURIComponent(JSON.stringify(lines));
});
"""
# Each is a class for the card, whether it is upright, and its body.
LAYOUTS = [
    ("column", False, '<div class="row">{logo}{firm}</div>{person}{details}'),
    ("column centre", False, "{firm}{person}<hr>{grid}"),
    ("column", False, '<div class="split">{person}{logo}</div><hr><div class="split">{details}{code}</div>'),
    ("", False, '<div class="band row" style="margin:-48px 10px -48px -56px;padding:40px">{logo}</div>'
     '<div style="display:grid;align-content:space-between">{person}{firm}{details}</div>'),
    ("column", False, '<div class="band row" style="margin:-48px -56px 0;padding:26px 56px">{firm}</div>'
     "{person}{grid}"),
    ("column", False, '<div class="row">{logo}<div style="margin-left:auto;text-align:right">{person}</div>'
     '</div><div style="text-align:right">{firm}{details}</div>'),
    ("column", False, '<div class="split">{firm}{logo}</div>{inline}<div class="band" '
     'style="margin:0 -56px -48px;padding:22px 56px">{grid}</div>'),
    ("column centre", True, "{logo}{person}<hr>{short}"),
    ("column", True, '<div class="row" style="justify-content:center;align-items:start">{upright}</div>{short}'),
    ("column", False, '<div style="position:absolute;inset:16px;border:5px double var(--accent)"></div>'
     '<div class="centre">{firm}</div><div class="centre">{inline}</div>{icons}'),
    ("column", False, '<div class="split">{person}{code}</div>{firm}{icons}'),
    ("column centre", False, '<div class="row">{logo}{firm}</div>{inline}{details}'),
]  # fmt: skip


def line(text, kind="", style="", before=""):
    return f'<div class="{kind}" style="{style}">{before}<span>{html.escape(text)}</span></div>'


def contact_lines(rng, local, english, chinese):
    """The short lines, and then the addresses."""
    names = (
        ["电话：", "手机：", "传真：", "邮箱：", "网站："]
        if chinese and rng.random() < 0.6
        else None
    )
    names = names or rng.choice(
        [["Tel: ", "Cell: ", "Fax: ", "Email: ", ""], ["P  ", "M  ", "F  ", "E  ", "W  "], [""] * 5]
    )
    phones = [local.phone_number().split("x")[0] for _ in range(3)]
    values = [*phones, english.email(), "www." + english.domain_name()]
    short = [name + value for name, value in zip(names, values, strict=True) if rng.random() < 0.8]
    addresses = [local.address()[:24].strip()] if chinese else []
    if not chinese or rng.random() < 0.4:
        addresses.append(f"{english.street_address()}, {english.city()}")
    return short or values[:1], addresses


def artwork(rng):
    shapes = "".join(
        f'<ellipse cx="50" cy="{rng.randint(28, 42)}" rx="{rng.randint(8, 20)}" ry="26" opacity=".75" '
        f'transform="rotate({angle} 50 50)"/>'
        for angle in range(0, 360, rng.choice([45, 60, 72, 120]))
    )
    cells = "".join(
        f'<rect x="{x}" y="{y}" width="1" height="1"/>'
        for x in range(21)
        for y in range(21)
        if rng.random() < 0.5
    )
    side = rng.randint(80, 140)
    return {
        "logo": f'<svg width="{side}" viewBox="0 0 100 100" fill="currentColor">{shapes}</svg>',
        "code": f'<svg width="130" viewBox="0 0 21 21" fill="currentColor">{cells}</svg>',
    }


def card(rng, index, fakers):
    """A card's HTML, and the size of its picture."""
    kind, is_tall, body = LAYOUTS[index % len(LAYOUTS)]
    locale = rng.choice(["zh_CN", "zh_CN", "zh_TW"] + ["en_US"] * ("{upright}" not in body))
    local, english, chinese = fakers[locale], fakers["en_US"], locale != "en_US"
    short, addresses = contact_lines(rng, local, english, chinese)
    display = f"font-family:display{rng.randrange(5)},chinese{rng.randrange(4)};"
    display += f"letter-spacing:{rng.choice([0, 0, 0.06, 0.25 if chinese else 0.1])}em"
    name, role = (
        line(local.name(), "name", display),
        line(local.job()[: 9 if chinese else 26].strip(), "role"),
    )
    second = line(english.name(), "role") if chinese and rng.random() < 0.5 else ""
    firm = line(local.company()[:24].strip(), "firm", f"font-weight:{rng.choice([400, 700])}")
    firm += (
        line(english.company().upper(), style="font-size:.8em")
        if chinese and rng.random() < 0.6
        else ""
    )
    bullet = f'<i style="border-radius:{rng.choice([0, 50])}%"></i>'
    parts = {
        "person": f"<div>{name}{second}{role}</div>",
        "inline": f'<div class="row" style="display:inline-flex;align-items:baseline">{name}{role}</div>',
        "upright": "".join(f'<div class="upright">{part}</div>' for part in (role, name)),
        "firm": f"<div>{firm}</div>",
        "details": f"<div>{''.join(map(line, addresses + short))}</div>",
        "short": f"<div>{''.join(map(line, short))}</div>",
        "icons": f"<div>{''.join(line(text, before=bullet) for text in short + addresses)}</div>",
        "grid": f'<div><div class="grid">{"".join(map(line, short))}</div>{"".join(map(line, addresses))}</div>',
    }
    hue, is_dark = rng.randrange(360), rng.random() < 0.3
    paper = f"hsl({hue} 30% {rng.randint(8, 22) if is_dark else rng.choice([100, 100, 97, 91])}%)"
    accent = f"hsl({(hue + rng.choice([0, 40, 180])) % 360} 60% {68 if is_dark else 34}%)"
    size = (600, 1020) if is_tall else (1020, 600)
    style = (
        f"width:{size[0]}px;height:{size[1]}px;--paper:{paper};--accent:{accent};"
        f"background:linear-gradient({rng.randrange(360)}deg,{paper} 60%,color-mix(in srgb,{paper} 85%,{accent}));"
        f"color:{'#eee' if is_dark else rng.choice(['#111', '#333', '#555'])};"
        f"font:{rng.randint(17, 25)}px/{rng.uniform(1.2, 1.55):.2f} latin{rng.randrange(8)},chinese{rng.randrange(4)};"
    )
    desk = ""
    if rng.random() < 0.35:
        turn = f"rotate({rng.uniform(-2, 2):.1f}deg) rotateX({rng.uniform(-12, 12):.0f}deg)"
        style += (
            f"transform:scale({rng.uniform(0.78, 0.92):.2f}) {turn};box-shadow:6px 10px 18px #0008"
        )
        desk = f"background:repeating-linear-gradient({rng.randrange(180)}deg,#7a5636,#96704a 23px,#6b4a2e 31px)"
    frame = f'<div class="frame" style="width:{size[0]}px;height:{size[1]}px;{desk}">'
    return (
        f'{frame}<div class="card {kind}" style="{style}">{body.format(**parts, **artwork(rng))}</div></div>',
        size,
    )


def font_faces(folder):
    for family, stems in (
        ("latin", LATIN_FONTS),
        ("display", DISPLAY_FONTS),
        ("chinese", CHINESE_FONTS),
    ):
        for index, stem in enumerate(stems.split()):
            if not (file := next(folder.resolve().rglob(f"{stem}.[ot]t[fc]"), None)):
                raise SystemExit(f"{folder}: the font {stem} is missing")
            yield f'@font-face{{font-family:{family}{index};src:url("{file.as_uri()}")}}'


def chromium(page, fragment):
    """The page's screenshot and the lines that its script measured."""
    shot, size = page.with_suffix(".png"), f"{CELL[0] * COLUMNS},{CELL[1] * ROWS + 200}"
    command = [
        shutil.which("chromium") or "chromium-browser",
        *"--headless --disable-gpu --disable-lcd-text --hide-scrollbars --no-first-run".split(),
        *"--disable-background-networking --disable-component-update --disable-sync".split(),
        *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
        f"--user-data-dir={page.parent / 'profile'}",
        *(f"--window-size={size}", "--virtual-time-budget=20000", f"--screenshot={shot}"),
        *("--dump-dom", page.as_uri() + fragment),
    ]
    dom = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return Image.open(shot).convert("RGB"), json.loads(
        unquote(re.search("<title>LINES(.*?)<", dom)[1])
    )


def ink_lines(mask, lines):
    """The ink box and the script of each line that shows."""
    for index, item in enumerate(lines):
        x1, y1, x2, y2 = np.maximum(0, np.rint(item["box"]) + np.array([-5, -3, 5, 3])).astype(int)
        rows, columns = (mask[y1:y2, x1:x2, index % 3] > 80).nonzero()
        if len(rows):
            covered = Counter()
            for sign, length in zip(item["text"], item["lengths"], strict=True):
                covered[writing_systems.script_of(sign)] += length * sign.isalnum()
            box = [x1 + columns.min(), y1 + rows.min(), x1 + columns.max() + 1, y1 + rows.max() + 1]
            yield box, max(covered, key=covered.get)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--font_dir", type=Path, required=True)
    parser.add_argument("--output_dir", type=Path, required=True)
    parser.add_argument("--sheets", type=int, default=10, help="of twelve cards each")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    options.output_dir.mkdir(parents=True)
    rng, results = random.Random(options.seed), {}
    Faker.seed(options.seed)
    fakers = {locale: Faker(locale) for locale in ("en_US", "zh_CN", "zh_TW")}
    head = f"<!doctype html><meta charset=utf-8><style>{''.join(font_faces(options.font_dir))}{STYLE}</style>"
    for _ in range(options.sheets):
        cards, sizes = zip(*(card(rng, i, fakers) for i in range(COLUMNS * ROWS)), strict=True)
        with tempfile.TemporaryDirectory() as scratch:
            page = Path(scratch, "sheet.html")
            page.write_text(f"{head}<body>{''.join(cards)}<script>{SCRIPT}</script>", "utf-8")
            sheet, (mask, lines) = chromium(page, "")[0], chromium(page, "#mask")
        boxes, labels = map(np.array, zip(*ink_lines(np.asarray(mask), lines), strict=True))
        for index, size in enumerate(sizes):
            corner = np.array([index % COLUMNS, index // COLUMNS]) * CELL
            frame, name = np.r_[corner, corner + size], Path(f"card_{len(results):03}.jpg")
            picture = sheet.crop(frame.tolist()).filter(
                ImageFilter.GaussianBlur(rng.uniform(0, 0.8))
            )
            picture.save(options.output_dir / name, quality=rng.randint(65, 95))
            own = box_ops.contain(frame, box_ops.centres(boxes))
            results[name] = Detections(
                boxes[own] - np.tile(corner, 2), np.ones(own.sum()), labels[own], *size
            )
    (options.output_dir / writing.COCO_FILE).write_text(writing.coco(results), "utf-8")


if __name__ == "__main__":
    main()
