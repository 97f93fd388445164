import errno
import json
import shutil
import signal
import subprocess
import threading
import time
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

import cpn_tf
from cpn_tf import CpnError, InputError, evaluate, train
from cpn_tf.commands import cli
from cpn_tf.core import options
from cpn_tf.data import augment
from cpn_tf.evaluation import metrics
from cpn_tf.inference.detector import Detector
from cpn_tf.labels import native
from cpn_tf.labels.sample import Annotation
from cpn_tf.models import catalogue
from cpn_tf.models.namecard.architecture import ALTERNATING
from cpn_tf.models.trained import TrainedModel, read_arrays
from cpn_tf.training import worker
from cpn_tf.training.learner import Learner
from cpn_tf.training.muon import Muon, orthogonalised
from cpn_tf.training.pipeline import Batches, Feed
from cpn_tf.training.plan import make_plan
from cpn_tf.training.run_folder import RunFolder
from tests.helpers import command, encoded, written
from tests.recipes import TINY, flags

STEPS = ("--steps=30", "--checkpoint_seconds=0")


def prepare(family, data, *more):
    recipe, routine, settings = train.parse(flags(family, data, "unused", *more))
    plan = make_plan(recipe, settings, Path("unused"), print)
    learner = Learner(plan.architecture, plan.recipe, routine.precision)
    if plan.start:
        learner.start_from(plan.start)
    else:
        plan.architecture.initialise(learner.network)
    return plan, learner, Batches(plan.architecture, plan.data, recipe.batch_size, recipe.seed)


def state_of(folder):
    return read_arrays(folder / "checkpoint.safetensors")


@pytest.fixture(scope="module")
def finished(scenes, once):
    return once("finished", lambda folder: train.main(flags("published", scenes, folder, *STEPS)))


def test_a_run_leaves_models_and_curves(finished):
    assert TrainedModel.load(finished).threshold > 0
    assert TrainedModel.load(finished / "last").architecture.settings.top_side == 96
    (log,) = (finished / "logs").iterdir()
    events = tf.compat.v1.train.summary_iterator(str(log))
    tags = {value.tag for event in events for value in event.summary.value}
    assert {"loss/total", "validation/ap", "validation/picture_0"} <= tags


def test_after_a_stop_and_a_kill_the_same_command_ends_where_an_unbroken_run_does(
    scenes, finished, tmp_path
):
    arguments, checkpoint = (
        flags("published", scenes, tmp_path, *STEPS),
        tmp_path / "checkpoint.safetensors",
    )
    steps = [0]
    for number, status in (signal.SIGTERM, 130), (signal.SIGKILL, -signal.SIGKILL):
        process = subprocess.Popen(command("train", *arguments))
        while not checkpoint.exists() or state_of(tmp_path)["optimizer/0"] < steps[-1] + 3:
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(number)
        assert process.wait(60) == status
        steps.append(int(state_of(tmp_path)["optimizer/0"]))
    assert steps[1] < steps[2] < 30
    assert train.main(arguments) == 0
    for name, wanted in state_of(finished).items():
        np.testing.assert_allclose(state_of(tmp_path)[name], wanted, atol=1e-6, err_msg=name)


def test_another_recipe_or_a_strangers_folder_is_never_overwritten(scenes, finished, tmp_path):
    with pytest.raises(InputError, match="steps was 30 and is now 9"):
        train.main(flags("published", scenes, finished, "--steps=9"))
    (tmp_path / "thesis.txt").touch()
    with pytest.raises(InputError, match="holds other files"):
        train.main(flags("fast", scenes, tmp_path))


def test_cpn_fast_resumes_exactly_and_in_any_precision(scenes, tmp_path):
    plan, unbroken, batches = prepare("fast", scenes, "--optimizer=muon")
    folder = RunFolder(tmp_path)
    folder.claim(plan.describe())
    unbroken.update(batches.share(0), 0)
    folder.save(unbroken.state())
    unbroken.update(batches.share(1), 1)
    wanted = {name: each.numpy().copy() for name, each in unbroken.state().items()}
    unbroken.update(batches.share(2), 2)
    assert folder.restore(unbroken) and unbroken.step == 1
    unbroken.update(batches.share(1), 1)
    for name, variable in unbroken.state().items():
        np.testing.assert_allclose(variable, wanted[name], atol=1e-6, err_msg=name)

    plan, other, _ = prepare("fast", scenes, "--optimizer=muon", "--precision=mixed_bfloat16")
    folder.check(plan.describe())
    assert folder.restore(other) and other.step == 1


def test_a_diverging_run_spares_its_checkpoint(scenes, tmp_path):
    wild = ["--learning_rate=1e12", "--optimizer=sgd", "--clip_norm=0", "--weight_decay=0"]
    with pytest.raises(CpnError, match="diverged"):
        train.main(flags("published", scenes, tmp_path, *STEPS, *wild))
    assert all(np.isfinite(array).all() for array in state_of(tmp_path).values())


def test_a_full_disk_spares_the_checkpoint(scenes, tmp_path, monkeypatch):
    write, calls = Path.write_bytes, []

    def fill_up(path, data):
        calls.append(path)
        write(path, data if len(calls) < 3 else data[:100])
        if len(calls) >= 3:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    with pytest.raises(CpnError, match=r"No space left.*resumes"):
        train.main(flags("published", scenes, tmp_path, *STEPS))
    assert state_of(tmp_path)["optimizer/0"] == 2
    assert not list(tmp_path.glob(".draft*"))


def test_held_out_and_test_pictures_are_not_trained_on(scenes, tmp_path, capsys):
    plan = prepare("published", scenes)[0]
    assert "holding out 2 pictures" in capsys.readouterr().out
    assert len({each.image for each in [*plan.validation, *plan.data.sets[0].samples]}) == 16
    for split in "train", "valid", "test":
        shutil.copytree(scenes, tmp_path / split)
    plan = prepare("published", tmp_path)[0]
    assert {each.image.parts[-3] for each in plan.data.sets[0].samples} == {"train"}
    assert {each.image.parts[-3] for each in plan.validation} == {"valid"}


def test_a_list_of_classes_may_omit_other_only_as_a_script(cards, tmp_path):
    labels = shutil.copytree(cards, tmp_path / "set") / "labels.jsonl"
    text = labels.read_text("utf-8").replace('"number"', '"other"')
    labels.write_text(text, "utf-8")
    plan = prepare("published", labels.parent, "--classes=chinese,english")[0]
    assert plan.architecture.classes == ("chinese", "english")
    labels.write_text(text.replace('"english"', '"name"'), "utf-8")
    with pytest.raises(InputError, match="has the class 'other'; --classes lacks it"):
        prepare("published", labels.parent, "--classes=chinese,name")


@pytest.mark.parametrize("name", ["cpn-fast", "cpn-eng", "cpn-chs", "namecard"])
def test_fine_tuning_takes_the_users_classes_and_keeps_what_is_known(name, cards, tmp_path):
    data = shutil.copytree(cards, tmp_path / "set")
    text = (data / "labels.jsonl").read_text("utf-8").replace('"number"', '"amount"')
    (data / "labels.jsonl").write_text(text, "utf-8")
    recipe, _, settings = train.parse([f"--init_from={name}", f"--data={data}", "--batch_size=2"])
    plan = make_plan(recipe, settings, tmp_path, print)
    learner = Learner(plan.architecture, plan.recipe)
    learner.start_from(plan.start)
    old, new = plan.start.architecture.classes, plan.architecture.classes
    assert "amount" in new and "number" not in new
    weights = learner.trained(0.5).weights
    for key, before in plan.start.weights.items():
        after = weights[key]
        if key.startswith(plan.architecture.class_layers):
            before = before[..., old.index("english") - len(old)]
            after = after[..., new.index("english") - len(new)]
        np.testing.assert_array_equal(after, before)
    report = learner.update(Batches(plan.architecture, plan.data, 2, 0).share(0), 0)
    assert np.isfinite(list(report.losses().values())).all()


def test_each_alternating_stage_changes_only_its_own_layers(cards):
    _, learner, batches = prepare("namecard", cards, "--training=alternating", "--steps=4")
    wanted = [{"draft", "rpn"}, {"backbone", "head"}, {"rpn"}, {"head"}]
    for step, stage in enumerate(ALTERNATING):
        before = {name: variable.numpy().copy() for name, variable in learner.weights.items()}
        learner.update(batches.share(step), step)
        changed = [name for name in before if (learner.weights[name].numpy() != before[name]).any()]
        assert learner.stage_at(step) == stage
        assert {name.split("_")[0] for name in changed} == wanted[step]
        norms = [name for name in changed if name.endswith(("gamma", "beta", "mean", "variance"))]
        assert all(name.endswith("_out/gamma") for name in norms)  # A residual block's gate.
        model = learner.trained(0.5)  # Its RPN must be fed the backbone that it learnt on.
        assert any(name.startswith("draft") for name in model.weights) == (step < 2)
        assert model.architecture.settings.draft_rpn == (step < 2)
        if step == 1:
            assert Detector.of(model).detect(cpn_tf.SAMPLE_PICTURE).width == 720


@pytest.mark.parametrize("family", ["namecard", "fast"])
def test_a_mixed_float16_loss_stays_finite_and_falls(family, cards):
    more = ["--precision=mixed_float16", "--steps=25"] + ["--learning_rate=0.01"] * (
        family == "fast"
    )
    _, learner, batches = prepare(family, cards, *more)
    assert learner.network.compute_dtype == "float16"
    learner.loss_scale.assign(2.0**22)  # Overflows at first.
    batch = batches.share(0)
    history = [sum(learner.update(batch, step).losses().values()) for step in range(25)]
    assert np.isfinite(history).all() and history[-1] < 0.9 * history[0]
    assert 1 < learner.loss_scale.numpy() < 2.0**22
    learner.loss_scale.assign(2.0**60)
    before = [np.array(each) for each in learner.network.trainable_variables]
    learner.update(batch, 24)  # An overflow moves nothing, though there is momentum by now.
    assert learner.step == 26
    assert all(map(np.array_equal, before, learner.network.trainable_variables))


def test_freshly_trained_weights_detect(tmp_path, monkeypatch, capsys):
    """With Muon, and examples from a worker process."""
    rng, lines = np.random.default_rng(0), []
    for index in range(24):
        numbers = [" ".join(map(str, rng.integers(10, 999, 2))) for _ in range(4)]
        pixels, text = written(numbers, (192, 192), em=rng.uniform(22, 30))
        (tmp_path / f"{index}.png").write_bytes(encoded(pixels))
        lines.append(native.to_line(f"{index}.png", text))
    native.write(tmp_path, lines)
    more = "--widths=8,16,16,16,16 --crop_size=96 --batch_size=6 --turned=0 --steps=250 --workers=1"
    more += " --optimizer=muon --learning_rate=0.01"
    assert train.main(flags("fast", tmp_path, tmp_path / "run", *more.split())) == 0
    pixels, truth = written(["407 15", "62 938"], (192, 192), em=26)
    detector = cpn_tf.load(tmp_path / "run")
    found = detector.detect(pixels)
    assert metrics.match([(found, truth)]).at(0)["f1"] > 0.85 and len(found.lines()) == 2
    assert "Training on the CPU" in capsys.readouterr().err or tf.config.list_logical_devices("GPU")
    monkeypatch.setattr(cpn_tf, "load", lambda _: detector)
    evaluate.main([f"--data={tmp_path}", f"--model={tmp_path}/run"])
    assert "was trained on 20 of these pictures" in capsys.readouterr().out


def test_a_feed_that_is_left_midway_leaves_no_thread_at_work(scenes):
    before, batches = set(threading.enumerate()), prepare("fast", scenes)[2]
    with Feed(batches, workers=0) as feed:
        first = next(iter(feed.dataset(range(1000), tf.distribute.InputContext())))
    assert np.array_equal(first["pixels"], batches.share(0)["pixels"])
    assert not [each for each in set(threading.enumerate()) - before if not each.daemon]


def test_a_worker_makes_the_same_batch_in_silence(scenes, capfd, monkeypatch):
    monkeypatch.setenv("TF_ENABLE_ONEDNN_OPTS", "1")  # TensorFlow announces this as it loads.
    batches = prepare("fast", scenes)[2]
    capfd.readouterr()
    with worker.pool(batches, 1) as pool:
        share = pool.submit(worker.share, 3, 0, 1).result()
    assert np.array_equal(share["pixels"], batches.share(3)["pixels"])
    assert capfd.readouterr().err == ""


def test_a_resnet_learns_in_bfloat16(cards):
    more = "--backbone=resnet18 --backbone_weights=random --precision=mixed_bfloat16 --steps=3"
    _, learner, batches = prepare("namecard", cards, *more.split(), "--crop=64,64")
    history = [learner.update(batches.share(0), step).losses() for step in range(3)]
    assert learner.network.compute_dtype == "bfloat16"
    assert history[-1]["rpn_score"] < history[0]["rpn_score"]


@pytest.mark.parametrize(
    ("schedule", "rates"), [("cosine", [0.1, 0.97553, 0.5, 0.09549]), ("step", [0.1, 1, 1, 0.1])]
)
def test_the_schedule_warms_up_and_then_falls(schedule, rates, scenes):
    more = f"--schedule={schedule} --steps=100 --warmup=0.1 --learning_rate=1"
    optimizer = prepare("published", scenes, *more.split())[1].optimizer
    for step, rate in zip((0, 10, 50, 80), rates, strict=True):
        optimizer.iterations.assign(step)
        assert float(optimizer.learning_rate) == pytest.approx(rate, abs=1e-4)


def test_a_second_run_cannot_enter_a_folder_in_use(scenes, tmp_path):
    with RunFolder(tmp_path).locked(), pytest.raises(InputError, match="another run is training"):
        train.main(flags("fast", scenes, tmp_path))


def test_a_flagfile_as_windows_saves_it(tmp_path):
    (path := tmp_path / "a.cfg").write_text("--steps=5\r\n", encoding="utf-8-sig")
    assert train.parse(["--flagfile", str(path)])[0].steps == 5
    path.write_text("--steps=5", encoding="utf-16")
    with pytest.raises(InputError, match=r"a\.cfg: is UTF-16"):
        train.parse([f"--flagfile={path}"])


@pytest.mark.parametrize("shape", [(288, 32), (27, 64)])
def test_muon_keeps_a_gradients_directions_and_evens_their_sizes(shape):
    rng = np.random.default_rng(0)
    gradient = rng.normal(size=shape) * np.geomspace(1e-4, 1e-3, shape[1])
    left, _, right = np.linalg.svd(gradient, full_matrices=False)
    step = left.T @ orthogonalised(tf.constant(gradient, tf.float32)).numpy() @ right.T
    np.testing.assert_allclose(step, np.eye(len(step)), atol=0.35)
    assert not orthogonalised(tf.zeros(shape)).numpy().any()


def test_muon_steps_a_kernel_against_its_gradient_and_leaves_a_bias_to_adamw():
    gradient = np.linalg.qr(np.random.default_rng(0).normal(size=(36, 4)))[0].reshape(3, 3, 4, 4)
    kernel, bias = keras.Variable(tf.zeros([3, 3, 4, 4])), keras.Variable(tf.zeros(2))
    Muon(0.1).apply([tf.constant(7 * gradient, tf.float32), tf.constant([3.0, -5])], [kernel, bias])
    np.testing.assert_allclose(kernel.numpy(), -0.1 * 0.2 * 6 * gradient, rtol=0.33)
    np.testing.assert_allclose(bias.numpy(), [-0.1, 0.1], rtol=1e-4)


def test_blocks_added_to_a_trained_model_change_nothing_at_first(scenes, tmp_path):
    prepare("fast", scenes)[1].trained(0.5).save(tmp_path)
    more = f"--init_from={tmp_path}", "--trunk_blocks=0,1,0,2", "--pyramid_blocks=1,1,0,0"
    plan, learner, batches = prepare("fast", scenes, *more)
    pixels, before = batches.share(0)["pixels"].astype(np.float32), plan.start.network()
    assert learner.network.count_params() > before.count_params()
    pairs = zip(
        *(each.get_layer("dense")(pixels) for each in (learner.network, before)), strict=True
    )
    for found, wanted in pairs:
        np.testing.assert_allclose(found, wanted, atol=1e-4)
    with pytest.raises(InputError, match="would drop its trained residual_pyramid8"):
        prepare("fast", scenes, more[0], "--pyramid_blocks=0,0,0,0")


@pytest.mark.parametrize("seed", range(12))
def test_a_photo_mirrored_into_a_background_has_its_text_ignored(seed):
    pixels = np.zeros((64, 64, 3), np.uint8)
    pixels[5:35, 20:50] = 255
    rng = np.random.default_rng(seed)
    turned, text = augment.as_background(rng, pixels, Annotation.of([33, 5, 37, 35]))
    rows, columns = turned[..., 0].nonzero()
    assert len(text) == 0 and not np.array_equal(turned, pixels)
    assert text.ignored.tolist() == [[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]]


@pytest.mark.parametrize("path", sorted(cli.RECIPES.glob("*.cfg")), ids=lambda path: path.name)
def test_every_flagfile_parses(path):
    recipe, routine, settings = train.parse([f"--flagfile=configs/{path.name}", "--steps=7"])
    name = recipe.architecture
    if recipe.init_from in catalogue.shipped_names():
        name = json.loads((catalogue.locate(recipe.init_from) / "model.json").read_text())[
            "architecture"
        ]
    options.build(catalogue.SETTINGS[name], settings)
    assert recipe.steps == 7 and routine.model_dir.startswith("runs/")


def test_a_setting_of_another_model_is_refused(scenes, tmp_path):
    with pytest.raises(InputError, match="--backbone does not apply"):
        train.main(
            [
                *TINY["fast"].split(),
                f"--data={scenes}",
                f"--model_dir={tmp_path}",
                "--backbone=light",
            ]
        )
