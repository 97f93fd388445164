import json
import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image
from pycocotools.coco import COCO

from cpn_tf import SAMPLE_PICTURE, InputError, detect, images
from cpn_tf.__main__ import COMMANDS
from cpn_tf.commands import job, output_folder
from cpn_tf.core import startup
from cpn_tf.labels.reading import read_set
from tests.helpers import command, encoded, exif, run, stored_as, written


def test_the_command_takes_files_folders_and_lists_and_goes_past_a_bad_one(tmp_path, expected):
    (tmp_path / "folder").mkdir()
    for name in "sign.jpg", "folder/sign.jpg":
        shutil.copy(SAMPLE_PICTURE, tmp_path / name)
    (tmp_path / "bad.jpg").write_bytes(b"")
    (tmp_path / "list.txt").write_text("bad.jpg\r\n\r\nsign.jpg\r\n", encoding="utf-8-sig")
    result = run("detect", "folder", "missing.png", "list.txt", "--output_dir=out", cwd=tmp_path)
    assert result.returncode == 1
    assert result.stderr.splitlines() == [
        "error: missing.png: No such file or directory",
        "error: bad.jpg: the file is empty",
    ]
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    assert lines == [
        {"image": name, **expected.to_dict()} for name in ("folder/sign.jpg", "sign.jpg")
    ]
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["sign-2.jpg", "sign.jpg"]


def test_the_command_never_draws_over_its_input(tmp_path):
    shutil.copy(SAMPLE_PICTURE, tmp_path / "sign.jpg")
    result = run("detect", "sign.jpg", "--output_dir=.", cwd=tmp_path)
    assert result.returncode == 1 and "would be overwritten" in result.stderr
    assert (tmp_path / "sign.jpg").read_bytes() == SAMPLE_PICTURE.read_bytes()


@pytest.mark.usefixtures("shared_model")
def test_only_our_own_drawings_are_replaced(tmp_path):
    for _ in range(2):
        assert detect.main([str(SAMPLE_PICTURE), f"--output_dir={tmp_path}"]) == 0
    shutil.copy(SAMPLE_PICTURE, tmp_path)
    with pytest.raises(InputError, match="would be overwritten"):
        detect.main([str(SAMPLE_PICTURE), f"--output_dir={tmp_path}"])


@pytest.mark.parametrize("name", COMMANDS)
def test_help_answers_without_tensorflow(name, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    result = run(name, "--help")
    assert result.returncode == 0 and "usage:" in result.stdout
    assert "| encodings" in result.stderr and "tensorflow" not in result.stderr


@pytest.mark.usefixtures("shared_model")
@pytest.mark.parametrize("output_format", ["coco", "voc", "labelme"])
def test_pre_labels_read_back_and_corrections_are_spared(output_format, tmp_path, detector, capsys):
    photo, upside_down = (
        tmp_path / "a&b <1>.jpg",
        stored_as(np.asarray(Image.open(SAMPLE_PICTURE)), 3),
    )
    photo.write_bytes(encoded(upside_down, "JPEG", exif=exif(3)))
    flags = [str(photo), f"--output_dir={tmp_path}/labels", f"--output_format={output_format}"]
    assert detect.main(flags) == 0
    (sample,), found = read_set(tmp_path / "labels").samples, detector.detect(photo)
    np.testing.assert_allclose(sample.annotation.boxes, found.boxes, atol=0.51)
    assert sample.annotation.labels.tolist() == found.labels.tolist()
    (labels,) = (path for path in (tmp_path / "labels").iterdir() if path.suffix != ".jpg")
    labels.write_text(corrected := labels.read_text().replace("english", "Latin"))
    if output_format == "coco":
        with pytest.raises(InputError, match="may hold corrections"):
            detect.main(flags)
    else:
        assert detect.main(flags) == 1 and "may hold corrections" in capsys.readouterr().err
    assert labels.read_text() == corrected


@pytest.mark.usefixtures("shared_model")
def test_the_command_gives_lines(capsys, expected):
    detect.main([str(SAMPLE_PICTURE), "--level=line"])
    assert (
        json.loads(capsys.readouterr().out)["detections"]
        == expected.lines().to_dict()["detections"]
    )


def test_the_console_script_runs_a_command(tmp_path):
    script = Path(sys.executable).with_name("cpn-tf")
    result = subprocess.run([script, "check_data", f"--data={tmp_path}/no"], capture_output=True)
    assert result.returncode == 1 and b"no such file or folder" in result.stderr


@pytest.mark.usefixtures("shared_model")
def test_another_files_drawing_is_not_replaced(tmp_path):
    for folder in "aba":
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / "x.jpg").write_bytes(encoded(written([folder * 4])[0], "JPEG"))
        assert detect.main([f"{tmp_path}/{folder}/x.jpg", f"--output_dir={tmp_path}/out"]) == 0
    assert sorted(os.listdir(tmp_path / "out")) == ["x-2.jpg", "x.jpg"]


@pytest.mark.usefixtures("shared_model")
@pytest.mark.parametrize("output_format", ["picture", "voc"])
def test_a_full_disk_leaves_no_part_of_a_file(output_format, tmp_path, capsys):
    flags = [str(SAMPLE_PICTURE), f"--output_dir={tmp_path}", f"--output_format={output_format}"]
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, before[1]))
    try:
        status = detect.main(flags)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert status == 1 and "sample.jpg: File too large" in capsys.readouterr().err
    assert not os.listdir(tmp_path)


def test_a_closed_pipe_does_not_cut_the_labels_short(tmp_path):
    pictures = [shutil.copy(SAMPLE_PICTURE, tmp_path / f"{number}.jpg") for number in range(4)]
    flags = f"--output_dir={tmp_path}/out", "--output_format=coco"
    with subprocess.Popen(command("detect", *pictures, *flags), stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert process.returncode == 0
    coco = COCO(tmp_path / "out/annotations.json")
    assert len(coco.imgs) == 4
    assert coco.annToMask(coco.anns[1]).sum() == pytest.approx(coco.anns[1]["area"], rel=0.2)


@pytest.mark.usefixtures("shared_model")
@pytest.mark.parametrize("output_format", ["coco", "labelme"])
def test_after_ctrl_c_the_same_command_finishes(output_format, tmp_path, monkeypatch):
    pictures = [str(shutil.copy(SAMPLE_PICTURE, tmp_path / f"{name}.jpg")) for name in "ab"]
    flags = [*pictures, f"--output_dir={tmp_path}/out", f"--output_format={output_format}"]

    def interrupt(result, go_on):
        if result["image"] == pictures[1]:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(job, "print_line", interrupt)
        detect.main(flags)
    assert detect.main(flags) == 0 and len(read_set(tmp_path / "out").samples) == 2


@pytest.mark.usefixtures("shared_model")
@pytest.mark.parametrize("output_format", output_folder.FORMATS[1:])
def test_a_copy_has_a_writable_name_and_no_location(output_format, tmp_path):
    tags = Image.Exif()
    tags[0x0112], tags.get_ifd(0x8825)[0x12] = 6, "SECRET PLACE"
    photo = encoded(stored_as(written(["Hello 42"])[0], 6), "JPEG", exif=tags, xmp=b"SECRET PLACE")
    (source := tmp_path / os.fsdecode(b"caf\xe9.jpg")).write_bytes(photo + photo)
    flags = [str(source), f"--output_dir={tmp_path}/out", f"--output_format={output_format}"]
    assert detect.main(flags) == 0
    (sample,) = read_set(tmp_path / "out").samples
    assert len(sample.annotation) == 7 and b"SECRET" not in sample.image.read_bytes()
    assert np.array_equal(images.read_rgb(sample.image), images.read_rgb(source))


@pytest.mark.usefixtures("shared_model")
@pytest.mark.parametrize("output_format", ["coco", "labelme"])
def test_turned_quads_survive_the_label_formats_that_can_hold_them(
    output_format, tmp_path, detector
):
    (photo := tmp_path / "a.png").write_bytes(encoded(written(["Hello 42"], degrees=160)[0]))
    detect.main([str(photo), f"--output_dir={tmp_path}/out", f"--output_format={output_format}"])
    (sample,) = read_set(tmp_path / "out").samples
    np.testing.assert_allclose(sample.annotation.quads, detector.detect(photo).quads, atol=0.01)


def test_a_gpu_is_noticed_unless_the_user_hid_it(tmp_path, monkeypatch):
    (tool := tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'GPU 0: Imagined'")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert startup.has_nvidia_gpu()
    monkeypatch.delenv("TF_FORCE_GPU_ALLOW_GROWTH", raising=False)
    code = "import os, cpn_tf.core.startup as s; s.import_tensorflow(); print(os.environ)"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "'TF_FORCE_GPU_ALLOW_GROWTH': 'true'" in result.stdout
    assert ".[gpu]" in result.stderr or tf.config.list_physical_devices("GPU")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert not startup.has_nvidia_gpu()


@pytest.mark.parametrize(
    ("features", "choices"),
    [(["AVX2"], ["0", "1"]), (["AVX2", "AVX512F"], [None, "1"]), (["NEON"], [None, None])],
)
def test_onednn_is_chosen_by_the_work_and_the_cpu_unless_the_user_chose(
    features, choices, monkeypatch
):
    monkeypatch.setattr(startup, "CPU_FEATURES", dict.fromkeys(features, True))
    for environment, results in ({}, choices), ({"TF_ENABLE_ONEDNN_OPTS": "own"}, ["own"] * 2):
        for for_batches in False, True, False:  # Each process inherits from the one before.
            with monkeypatch.context() as patch:
                patch.setattr(startup.os, "environ", environment)
                startup.choose_kernels(for_batches)
            assert environment.get("TF_ENABLE_ONEDNN_OPTS") == results[for_batches]


@pytest.mark.parametrize(
    ("config", "count"),
    [('{"cluster": {"chief": ["a"], "worker": ["b", "c"], "evaluator": ["d"]}}', 3), ("{", 1)],
)
def test_the_hosts_that_share_a_batch_are_counted(config, count, monkeypatch):
    monkeypatch.setenv("TF_CONFIG", config)
    assert startup.host_count() == count
