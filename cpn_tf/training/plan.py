"""Turning a recipe into an architecture, its first weights and its data."""

import dataclasses
import functools
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cpn_tf.core import options
from cpn_tf.core.files import fingerprints
from cpn_tf.core.writing_systems import OTHER, SYMBOL, UNKNOWN, are_scripts
from cpn_tf.data.mixture import Mixture
from cpn_tf.errors import InputError
from cpn_tf.labels import native
from cpn_tf.labels.classes import spelled_alike
from cpn_tf.labels.reading import DataSpec, read_set_at
from cpn_tf.labels.sample import LabelledSet, Level, Sample
from cpn_tf.labels.splits import TEST, VAL
from cpn_tf.models import catalogue
from cpn_tf.models.architecture import Architecture
from cpn_tf.models.trained import TrainedModel
from cpn_tf.rendering.sets import Renderer
from cpn_tf.training.recipe import Recipe

Say = Callable[[str], None]
_MAX_HELD_OUT = 100


@dataclass(frozen=True)
class Plan:
    recipe: Recipe
    architecture: Architecture[Any]
    start: TrainedModel | None
    data: Mixture
    validation: list[Sample]

    @functools.cached_property
    def seen(self) -> np.ndarray:
        """The fingerprints of every picture that the model will have been trained on."""
        own = fingerprints(sample.image for each in self.data.sets for sample in each.samples)
        return np.union1d(own, self.start.seen if self.start else own[:0])

    def describe(self) -> dict[str, Any]:
        """What must be the same for a run to be resumed."""
        checksum = 0
        for sample in (sample for each in self.data.sets for sample in each.samples):
            checksum = zlib.crc32(sample.annotation.boxes.tobytes(), checksum)
            checksum = zlib.crc32(" ".join(sample.annotation.labels.tolist()).encode(), checksum)
        return {
            **dataclasses.asdict(self.recipe),
            **dataclasses.asdict(self.architecture.settings),
            "classes": self.architecture.classes,
            "labels_checksum": checksum,
        }


def make_plan(
    recipe: Recipe,
    overrides: Mapping[str, Any],
    render_dir: Path,
    say: Say,
    cache_gb: float = 2,
    resumed_classes: tuple[str, ...] = (),
) -> Plan:
    """Reads and checks all labels. `overrides` are the architecture's settings that were given."""
    start = TrainedModel.load(catalogue.locate(recipe.init_from)) if recipe.init_from else None
    if start:
        recipe = dataclasses.replace(recipe, architecture=start.architecture.name)
        overrides = {**dataclasses.asdict(start.architecture.settings), **overrides}
    kind = catalogue.architecture_class(recipe.architecture)
    settings: Any = options.build(catalogue.SETTINGS[recipe.architecture], overrides)

    specs = DataSpec.parse_list(recipe.data)
    held = [read_set_at(spec, kind.level) for spec in DataSpec.parse_list(recipe.validation_data)]
    sets = [read_set_at(spec, kind.level) for spec in specs]
    if recipe.render:
        sets.append(_rendered(recipe, render_dir, kind.level, say))
        specs.append(DataSpec(sets[-1].path, recipe.render_weight))
    if not sets:
        raise InputError("nothing to train on: give --data=PATH or --render=COUNT")
    known = resumed_classes or (start.architecture.classes if start else kind.default_classes)
    everything = spelled_alike([*sets, *held], [*known, *recipe.classes])
    for each in everything:
        say(each.summary())
    given = [sample for each in everything[len(sets) :] for sample in each.samples]
    sets, validation = _split(everything[: len(sets)], given, recipe, say)
    architecture = kind(settings, _classes(recipe, sets, known)).fitted(sets[0])
    say(f"Classes: {', '.join(architecture.classes)}")
    return Plan(
        recipe,
        architecture,
        start,
        Mixture(sets, [spec.weight for spec in specs], int(cache_gb * 1e9)),
        validation,
    )


def _rendered(recipe: Recipe, folder: Path, level: Level, say: Say) -> LabelledSet:
    kind = "scenes" if level == "char" else "cards"
    folder /= f"{kind}-{recipe.render}-seed{recipe.seed}"
    if not (folder / native.FILE_NAME).exists():
        renderer = Renderer(kind, recipe.seed)
        say(renderer.fonts.summary())
        renderer.write(folder, recipe.render)
    return read_set_at(folder, level)


def _split(
    sets: list[LabelledSet], validation: list[Sample], recipe: Recipe, say: Say
) -> tuple[list[LabelledSet], list[Sample]]:
    """The sets without any picture that is for validation or testing, and the validation ones."""
    set_aside = {sample.image for sample in validation}
    for each in sets:
        own, test = ([s for s in each.samples if s.split == name] for name in (VAL, TEST))
        own = own if len(own + test) < len(each.samples) else []  # It is all there is to train on.
        if 0 < len(own + test) < len(each.samples):
            say(f"{each.path}: sparing its {len(own)} validation and {len(test)} test pictures")
            set_aside |= {sample.image for sample in own + test}
            validation = validation or own
    if not validation:
        for each in sets if recipe.holdout_from == "every" else sets[:1]:
            usable = [sample for sample in each.samples if sample.image not in set_aside]
            validation = validation + (held := hold_out(usable, recipe.holdout))
            say(f"No --validation_data: holding out {len(held)} pictures of {each.path}")
        set_aside |= {sample.image for sample in validation}

    names = {path.name for path in set_aside}  # Resolving every path of a large set is slow.
    resolved = {path.resolve() for path in set_aside}
    remaining = []
    for each in sets:
        samples = [
            sample
            for sample in each.samples
            if sample.image.name not in names or sample.image.resolve() not in resolved
        ]
        if not samples:
            raise InputError(f"{each.path}: no pictures are left to train on after validation's")
        remaining.append(dataclasses.replace(each, samples=samples))
    if not any(len(sample.annotation) for each in remaining for sample in each.samples):
        raise InputError(f"{sets[0].path}: the training pictures have no boxes")
    return remaining, validation


def hold_out(samples: list[Sample], share: float) -> list[Sample]:
    """Chosen by name, so that runs with other seeds validate on the same pictures."""
    count = max(1, min(_MAX_HELD_OUT, round(share * len(samples))))
    with_text_first = sorted(
        samples,
        key=lambda each: (not len(each.annotation), zlib.crc32(bytes(Path(each.image.stem)))),
    )
    return with_text_first[:count]


def _classes(recipe: Recipe, sets: list[LabelledSet], known: tuple[str, ...]) -> tuple[str, ...]:
    found = {name: each.path for each in sets for name in each.class_counts() if name != UNKNOWN}
    if recipe.classes:
        # A list of scripts may leave out the rare ones, which the renderer always draws.
        optional = {SYMBOL, OTHER} if are_scripts(recipe.classes) else {SYMBOL}
        unlisted = sorted(found.keys() - {*optional, *recipe.classes})
        if unlisted and len(recipe.classes) > 1:
            raise InputError(
                f"{found[unlisted[0]]}: has the class {unlisted[0]!r}; --classes lacks it"
            )
        return recipe.classes
    # A line of nothing but punctuation does not call for a new class.
    return known if found.keys() <= {SYMBOL, *known} else tuple(sorted(found))
