import base64
import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from cpn_tf import InputError, check_data
from cpn_tf.labels import native
from cpn_tf.labels.classes import spelled_alike
from cpn_tf.labels.reading import DataSpec, read_set, read_set_at
from cpn_tf.labels.sample import Annotation
from tests.helpers import encoded, exif

WIDTH, HEIGHT, BOX = 200, 100, (10, 20, 40, 60)


def quad(x1, y1, x2, y2):
    return [[x1, y1], [x2, y1], [x2, y2], [x1, y2]]


def coco(x1, y1, x2, y2, name="C:\\old\\place\\PHOTO.JPG", size=(WIDTH, HEIGHT), label="English"):
    document = {
        "images": [{"id": 7, "file_name": name, "width": size[0], "height": size[1]}],
        "categories": [{"id": 3, "name": label}],
        "annotations": [{"image_id": 7, "category_id": 3, "bbox": [x1, y1, x2 - x1, y2 - y1]}],
    }
    return {"annotations/all.json": json.dumps(document, indent=1)}


def voc(x1, y1, x2, y2):  # With swapped corners.
    corners = f"<xmin>{x2}</xmin><ymin>{y2}</ymin><xmax>{x1}</xmax><ymax>{y1}</ymax>"
    item = f"<object><name>ENGLISH</name><bndbox>{corners}</bndbox></object>"
    return {"photo.xml": f"<annotation>\n<filename>old.jpg</filename>{item}</annotation>"}


def yolo(x1, y1, x2, y2):
    numbers = (x1 + x2) / 2 / WIDTH, (y1 + y2) / 2 / HEIGHT, (x2 - x1) / WIDTH, (y2 - y1) / HEIGHT
    line = " ".join(map(str, numbers))
    return {"labels/photo.txt": f"1 {line}\n", "data.yaml": "names:\n- number\n- english\n"}


def labelme(*box):
    shape = {"label": "english", "points": quad(*box)[::-1], "shape_type": "polygon"}
    return {"photo.json": json.dumps({"shapes": [shape], "imagePath": "..\\x\\photo.jpg"})}


def ppocrlabel(*box):
    items = [{"transcription": 'a,"b', "points": quad(*box), "difficult": False}]
    return {"Label.txt": f"somewhere/photo.jpg\t{json.dumps(items)}\n", "fileState.txt": "x\t1\n"}


def svt(x1, y1, x2, y2):
    size = f'x="{x1}" y="{y1}" width="{x2 - x1}" height="{y2 - y1}"'
    word = f"<taggedRectangle {size}><tag>A</tag></taggedRectangle>"
    return {"t.xml": f"<tagset><image><imageName>img/photo.jpg</imageName>{word}</image></tagset>"}


FORMATS = {
    "ICDAR 2013 characters": lambda a, b, c, d: {
        "chars/photo_GT.txt": f'1 2 3 4 5 {a} {b} {c - 1} {d - 1} "A"\n\n'
    },
    "ICDAR 2013 words": lambda a, b, c, d: {
        "gt_photo.txt": f'{a}, {b}, {c - 1}, {d - 1}, "a,\\"b"\n'
    },
    "ICDAR 2015": lambda *box: {
        "gt_photo.txt": ",".join(map(str, np.ravel(quad(*box)))) + ",a,b\n"
    },
    "MSRA-TD500": lambda a, b, c, d: {"PHOTO.gt": f"0 0 {a} {b} {c - a} {d - b} 0.0\n"},
    "SVT": svt,
    "COCO": coco,
    "Pascal VOC": voc,
    "YOLO": yolo,
    "LabelMe": labelme,
    "PPOCRLabel": ppocrlabel,
}


def make(folder, files, windows=False, size=(WIDTH, HEIGHT), orientation=1):
    (folder / "images").mkdir(exist_ok=True)
    Image.new("RGB", size).save(folder / "images/photo.jpg", exif=exif(orientation))
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        options = {"encoding": "utf-8-sig", "newline": "\r\n"} if windows else {"encoding": "utf-8"}
        (folder / name).write_text(text, **options)
    return folder


def only(folder):
    (sample,) = read_set(folder).samples
    return sample.annotation


@pytest.mark.parametrize("name", FORMATS)
@given(x=st.integers(0, 190), y=st.integers(0, 90), side=st.integers(2, 30), windows=st.booleans())
def test_every_format_gives_the_box_back(name, x, y, side, windows):
    with tempfile.TemporaryDirectory() as scratch:
        found = read_set(make(Path(scratch), FORMATS[name](x, y, x + side, y + side), windows))
    (sample,) = found.samples
    assert found.format == name
    wanted = [[x, y, min(x + side, WIDTH), min(y + side, HEIGHT)]]
    np.testing.assert_allclose(sample.annotation.boxes, wanted, atol=1e-3)
    assert sample.annotation.labels.tolist() == ["" if name == "MSRA-TD500" else "english"]


def test_icdar_characters_keep_quotes_commas_words_and_dont_care(tmp_path):
    lines = ['0 0 0 0 0 1 1 5 9 """', '0 0 0 0 0 7 1 9 9 ","', "", '0 0 0 0 0 20 1 25 9 "7"']
    text = "\n".join([*lines, '#0 0 0 0 0 30 1 35 9 " "'])
    found = only(make(tmp_path, {"photo_GT.txt": text}))
    assert found.texts.tolist() == ['"', ",", "7"]
    assert found.labels.tolist() == ["symbol", "symbol", "number"]
    assert found.word_ids.tolist() == [0, 0, 1]
    assert found.ignored.tolist() == [[30, 1, 36, 10]]


def test_a_tilted_line_is_turned_about_its_centre(tmp_path):
    found = only(make(tmp_path, {"photo.gt": f"0 0 60 40 80 20 {np.pi / 2}"}))
    np.testing.assert_allclose(found.boxes, [[90, 10, 110, 90]], atol=1e-3)


def test_ai_cup_gives_characters_or_strings(tmp_path):
    rows = [("中文", 0, (0, 0, 40, 20)), ("中", 1, (0, 0, 20, 20)), ("AB", 2, (50, 0, 90, 20))]
    shapes = [{"label": text, "group_id": group, "points": quad(*box)} for text, group, box in rows]
    make(tmp_path, {"photo.json": json.dumps({"shapes": shapes})})
    assert only(tmp_path).boxes.tolist() == [[0, 0, 20, 20]]
    assert only(tmp_path).ignored.tolist() == [[50, 0, 90, 20]]
    assert read_set_at(tmp_path, "line").class_counts() == {"chinese": 1, "english": 1}


@pytest.mark.parametrize("name", ["ICDAR 2015", "YOLO"])
def test_a_picture_with_no_text_is_kept(name, tmp_path):
    make(tmp_path, FORMATS[name](*BOX) | ({} if name == "YOLO" else {"gt_empty.txt": ""}))
    Image.new("RGB", (9, 9)).save(tmp_path / "images/empty.png")
    assert sorted(len(sample.annotation) for sample in read_set(tmp_path).samples) == [0, 1]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"gt_photo.txt": "1,1,9,1,9,9,1,9,ok\n1,2,three\n"}, r"gt_photo.txt:2: expected"),
        ({"photo.txt": "0 .5 .5 .1 .1\n0 50 50 10 10\n"}, r"photo.txt:2: expected"),
        ({"photo.txt": "4 .5 .5 .1 .1\n", "classes.txt": "a\n"}, r"photo.txt:1: class 4"),
        ({"a.json": '{"images": [\n{"id": 1,'}, r"a.json: .*line 2"),
        ({"photo.xml": "<annotation>\n<object></annotation>"}, r"photo.xml: .*line 2"),
        ({"photo.xml": "<annotation><object><name/></object></annotation>"}, r"object 1: .*xmin"),
        (coco(*BOX, size=(100, 200)), r"image 1: labelled at 100x200, but .* is 200x100"),
        (coco(0, 0, float("nan"), 9), r"annotation 1: expected pairs of finite"),
        (coco(*BOX, name="other.jpg"), "none of their pictures"),
        (coco(0.1, 0.1, 0.5, 0.5), "expected pixels"),
        ({"notes.txt": "hello"}, "no labels in a known format"),
        (coco(*BOX) | {"b.json": coco(*BOX)["annotations/all.json"]}, "labelled twice"),
    ],
)
def test_faults_name_the_file_and_the_place(files, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read_set(make(tmp_path, files))


def test_a_cut_off_picture_is_found_before_training(tmp_path):
    picture = make(tmp_path, coco(*BOX)) / "images/photo.jpg"
    picture.write_bytes(picture.read_bytes()[:-200])
    with pytest.raises(InputError, match=r"photo\.jpg: .*truncated"):
        read_set(tmp_path)


def test_labels_on_a_turned_photo_follow_the_stated_size(tmp_path):
    make(tmp_path, coco(*BOX, size=(HEIGHT, WIDTH)), orientation=6)
    assert only(tmp_path).boxes.tolist() == [[*BOX]]
    make(tmp_path, coco(*BOX), orientation=6)
    assert only(tmp_path).boxes.tolist() == [[40, 10, 80, 40]]
    assert only(f"{tmp_path}:upright").boxes.tolist() == [[*BOX]]


def test_labels_on_a_turned_photo_are_not_guessed(tmp_path):
    make(tmp_path, voc(*BOX), orientation=3)
    with pytest.raises(InputError, match=r"EXIF orientation.*:upright"):
        read_set(tmp_path)
    np.testing.assert_allclose(only(f"{tmp_path}:upright").boxes, [BOX], atol=1e-3)
    np.testing.assert_allclose(only(f"{tmp_path}:stored").boxes, [[160, 40, 190, 80]], atol=1e-3)


@pytest.mark.parametrize(
    "files", [FORMATS["ICDAR 2015"](*BOX), coco(0, 0, 150, 20), coco(*BOX, label="word")]
)
def test_words_are_not_taken_for_characters(files, tmp_path):
    with pytest.raises(InputError, match="holds word boxes"):
        read_set_at(make(tmp_path, files), "char")
    assert read_set_at(f"{tmp_path}:char", "char").level == "char"


def test_a_list_of_sets_has_weights_and_options():
    assert DataSpec.parse_list("a:0.3,C:\\b:line:2:stored") == [
        DataSpec(Path("a"), 0.3),
        DataSpec(Path("C:\\b"), 2, "line", "stored"),
    ]


def test_check_data_prints_counts_and_problems_and_draws(tmp_path, capsys):
    folder = tmp_path / "set"
    folder.mkdir()
    check_data.main(
        [f"--data={make(folder, coco(190, 0, 220, 50))}", f"--output_dir={tmp_path}/out"]
    )
    said = capsys.readouterr().out
    assert "english 1" in said and "cut at the picture's edge: 1" in said
    assert np.asarray(Image.open(tmp_path / "out/photo.jpg")).max() > 100


def test_of_pictures_with_one_name_the_right_one_is_taken_or_none(tmp_path):
    make(tmp_path, {"annotations/instances_val.json": coco(*BOX)["annotations/all.json"]})
    for split in "train", "val":
        (tmp_path / "images" / split).mkdir()
        shutil.copy(tmp_path / "images/photo.jpg", tmp_path / "images" / split)
    assert read_set(tmp_path).samples[0].image == tmp_path / "images/val/photo.jpg"
    (tmp_path / "annotations/instances_val.json").rename(tmp_path / "annotations/all.json")
    with pytest.raises(InputError, match="could be for"):
        read_set(tmp_path)


def test_yolo_is_found_from_its_yaml_or_its_labels_folder(tmp_path):
    make(tmp_path, yolo(*BOX) | {"data.yaml": "names: [On, No]"})
    assert only(tmp_path / "data.yaml").labels.tolist() == ["No"]
    for kind, name in ("images", "photo.jpg"), ("labels", "photo.txt"):
        (tmp_path / kind / "train").mkdir()
        (tmp_path / kind / name).rename(tmp_path / kind / "train" / name)
    assert len(only(tmp_path / "labels/train")) == 1


def test_groups_of_characters_are_not_ai_cup_and_a_word_among_them_is_dont_care(tmp_path):
    rows = [("中", 0), ("文", 0), ("字", 1), ("大", 1), ("word", 2)]
    shapes = [{"label": text, "group_id": group, "points": quad(*BOX)} for text, group in rows]
    found = only(make(tmp_path, {"photo.json": json.dumps({"shapes": shapes})}))
    assert found.labels.tolist() == [*"中文字大"] and len(found.ignored) == 1


def test_classes_are_spelled_alike_across_sets(tmp_path):
    folders = [tmp_path / name for name in ("a", "b")]
    for folder, label in zip(folders, ("Logo", "LOGO"), strict=True):
        folder.mkdir()
        make(folder, coco(*BOX, label=label))
    sets = spelled_alike(list(map(read_set, folders)), known=["logo"])
    assert [each.class_counts() for each in sets] == [{"logo": 1}] * 2


def test_a_class_named_null_has_no_name(tmp_path):
    (sample,) = read_set(make(tmp_path, coco(*BOX, label=None))).samples
    (unnamed,) = read_set(make(tmp_path, coco(*BOX, label=""))).samples
    assert sample.annotation.labels.tolist() == unnamed.annotation.labels.tolist() != ["None"]


def pictures(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (WIDTH, HEIGHT)).save(folder / name)


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


YOLO_BOX, COCO_FILE = "0 .5 .5 .1 .2", "annotations/all.json"
STATED_SPLITS = {
    "YOLO's folders": {f"labels/{name}.txt": YOLO_BOX for name in ("a/1", "b/2", "c/3")}
    | {"data.yaml": "path: /gone\ntrain: ../images/a\nval: [images/b]\ntest: images/c\nnames: [x]"},
    "YOLO's lists": {f"labels/{name}.txt": YOLO_BOX for name in ("a/1", "b/2", "c/3")}
    | {
        "data.yaml": "train: 7.txt\nval: 8.txt\ntest: 9.txt\nnames: [x]",
        "7.txt": "./images/a/1.jpg",
    }
    | {"8.txt": "/old/place/images/b/2.jpg", "9.txt": "images\\c\\3.jpg"},
    "VOC's lists": {f"Annotations/{n}.xml": voc(*BOX)["photo.xml"] for n in "123"}
    | {f"ImageSets/Main/{s}.txt": n for s, n in (("train", "1"), ("val", "2"), ("test", "3"))},
    "Darknet's lists": {f"images/{name}.txt": YOLO_BOX for name in ("a/1", "b/2", "c/3")}
    | {"train.txt": "data/a/1.jpg", "valid.txt": "data/b/2.jpg", "test.txt": "data/c/3.jpg"},
    "our own": {
        "labels.jsonl": "\n".join(
            native.to_line(f"images/{name}.jpg", Annotation.of(BOX), split)
            for name, split in (("a/1", "train"), ("b/2", "val"), ("c/3", "test"))
        )
    },
    "COCO's names": {
        f"instances_{split}2017.json": coco(*BOX, name=f"{n}.jpg")[COCO_FILE]
        for split, n in (("train", 1), ("val", 2), ("test", 3))
    },
}


@pytest.mark.parametrize("kind", STATED_SPLITS)
def test_stated_splits_are_honoured(kind, tmp_path):
    pictures(tmp_path, "images/a/1.jpg", "images/b/2.jpg", "images/c/3.jpg")
    write(tmp_path, STATED_SPLITS[kind])
    splits = {sample.image.stem: sample.split for sample in read_set(tmp_path).samples}
    assert splits == {"1": "train", "2": "val", "3": "test"}


@pytest.mark.parametrize(("here", "there"), [("train", "val"), ("monday", "friday")])
def test_labels_do_not_attach_to_a_namesake_in_another_split_or_batch(here, there, tmp_path):
    pictures(tmp_path, f"images/{here}/1.jpg", f"images/{there}/2.jpg")
    write(tmp_path, {f"labels/{there}/{n}.txt": YOLO_BOX for n in "12"})
    found = read_set(tmp_path)
    assert [sample.image.stem for sample in found.samples] == ["2"]
    assert "picture is missing: 1" in found.summary()
    write(tmp_path, {"a.json": coco(*BOX, name=f"{there}/1.jpg")[COCO_FILE]})
    with pytest.raises(InputError, match="none of their pictures"):
        read_set(tmp_path / "a.json")


def test_labels_in_batches_of_their_own_keep_to_them(tmp_path):
    pictures(tmp_path, "b1/images/2.jpg", "b2/images/1.jpg")
    write(tmp_path, {f"b1/labels/{n}.txt": YOLO_BOX for n in "12"})
    assert [sample.image.stem for sample in read_set(tmp_path).samples] == ["2"]


def test_a_yaml_file_elsewhere_chooses_its_own_pictures(tmp_path):
    pictures(tmp_path, "sets/d/images/a/1.jpg", "sets/d/images/b/2.jpg")
    write(tmp_path, {f"sets/d/labels/{name}.txt": YOLO_BOX for name in ("a/1", "b/2")})
    write(tmp_path, {"cfg/d.yaml": "path: ../sets/d\ntrain: images/a\ntest: images/bb\nnames: [x]"})
    found = read_set(tmp_path / "cfg/d.yaml")
    assert [sample.image.stem for sample in found.samples] == ["1"]
    assert "`test` entries of the YAML file that are missing" in found.summary()


def test_labelmes_own_picture_is_used_and_not_a_strangers(tmp_path):
    pictures(tmp_path, "holiday/photo.jpg")
    data = encoded(Image.new("RGB", (WIDTH, HEIGHT), "red"))
    document = json.loads(labelme(*BOX)["photo.json"])
    write(tmp_path, {"set/photo.json": json.dumps(document)})
    with pytest.raises(InputError, match="none of their pictures"):
        read_set(tmp_path / "set")
    document["imageData"] = base64.b64encode(data).decode()
    write(tmp_path, {"set/photo.json": json.dumps(document)})
    assert read_set(tmp_path / "set").samples[0].image.read_bytes() == data


def test_one_short_transcript_does_not_make_lines_characters(tmp_path):
    shapes = [{"label": "text", "points": quad(5, y, 190, y + 12)} for y in range(0, 90, 18)]
    shapes[0]["description"] = "hello"
    assert read_set(make(tmp_path, {"photo.json": json.dumps({"shapes": shapes})})).level == "word"


QUAD = "10,10,90,10,90,30,10,30"
ARC = [[10, 20], [50, 10], [90, 20], [90, 40], [50, 30], [10, 40]]


@pytest.mark.parametrize(
    ("text", "texts", "ignored"),
    [
        (f"{QUAD},Latin,1,000\n{QUAD},Chinese,中文\n{QUAD},None,###", ["1,000", "中文"], 1),
        (f"{QUAD},Latin,America\n{QUAD},hello", ["Latin,America", "hello"], 0),
        (f'{QUAD},0,"中"\n{QUAD},1,"###"', ["中"], 1),
        (",".join(map(str, np.ravel(ARC))) + ",####Hello", ["Hello"], 0),
    ],
)
def test_formats_that_resemble_icdars_are_read_as_themselves(text, texts, ignored, tmp_path):
    found = only(make(tmp_path, {"photo.txt": text}))
    assert found.texts.tolist() == texts and len(found.ignored) == ignored
    assert found.boxes[0, :3].tolist() == [10, 10, 90]
    assert found.outlines[0] is None or found.outlines[0].tolist() == ARC


def test_an_unknown_polygon_format_is_refused(tmp_path):
    with pytest.raises(InputError, match="more numbers"):
        read_set(make(tmp_path, {"photo.txt": ",".join(map(str, np.ravel(ARC))) + ",Hello"}))


def test_ppocrlabels_stand_ins_are_not_text_and_its_photos_are_upright(tmp_path):
    texts = ["*", "TEMPORARY", "NULL", "待识别", "无法识别", "ok"]
    items = [{"transcription": text, "points": quad(*BOX)} for text in texts]
    found = only(make(tmp_path, {"Label.txt": f"photo.jpg\t{json.dumps(items)}"}, orientation=3))
    assert found.texts.tolist() == [""] * 4 + ["ok"] and found.ignored.tolist() == [[*BOX]]


def test_yolos_named_yaml_counts_and_key_points_are_no_polygon(tmp_path):
    files = {"photo.txt": "0 .5 .5 .1 .2 .1 .1 .9 .9", "mine.yaml": "kpt_shape: [2, 2]\nnames: [x]"}
    make(tmp_path, files | {"coco128.yaml": "names: [person]"}, orientation=3)
    found = only(tmp_path / "mine.yaml")
    assert found.labels.tolist() == ["x"]
    np.testing.assert_allclose(found.boxes, [[90, 40, 110, 60]], atol=1e-3)
    with pytest.raises(InputError, match="names other classes"):
        read_set(tmp_path)


def test_a_mostly_unlabelled_yolo_set_gives_no_backgrounds(tmp_path):
    pictures(make(tmp_path, yolo(*BOX)), "images/2.jpg", "images/3.jpg")
    found = read_set(tmp_path)
    assert len(found.samples) == 1 and "too many to be backgrounds" in found.summary()


def test_our_own_format_is_read_in_any_key_order_and_repaired(tmp_path):
    line = {"boxes": [[900, 900, 990, 990], [190, 0, 220, 50]], "image": "images/photo.jpg"}
    found = read_set(make(tmp_path, {"labels.jsonl": json.dumps(line)}))
    assert found.samples[0].annotation.boxes.tolist() == [[190, 0, 200, 50]]
    assert "off the picture: 1" in found.summary()


def test_a_utf16_split_is_refused_and_not_dropped(tmp_path):
    make(tmp_path, coco(*BOX))
    (tmp_path / "val.json").write_text(coco(*BOX)[COCO_FILE], encoding="utf-16")
    with pytest.raises(InputError, match=r"val\.json: is UTF-16"):
        read_set(tmp_path)
