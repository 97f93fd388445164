"""A backbone's first weights: ImageNet's, in timm's layout, or cpn-fast's."""

import re
from collections.abc import Iterable
from pathlib import Path

import huggingface_hub
import numpy as np

from cpn_tf.errors import InputError
from cpn_tf.models import catalogue
from cpn_tf.models.fast.network import RESIDUAL
from cpn_tf.models.trained import TrainedModel, read_arrays, require_kept

DEFAULT_SOURCES = {
    "resnet101": "timm/resnet101.a1_in1k",
    "resnet50": "timm/resnet50.a1_in1k",
    "resnet18": "timm/resnet18.a1_in1k",
    "vgg16": "timm/vgg16.tv_in1k",
    "light": "cpn-fast",
}
_NORM_NAMES = {"gamma": "weight", "beta": "bias", "mean": "running_mean", "variance": "running_var"}
_BLOCK = re.compile(rf"layer[123]\.\d+\.conv\d\.weight|{RESIDUAL}.*")
_PRETRAINED = re.compile(r"(?:backbone|draft)_(?!line)(.*)|head_(layer4.*)")


def pretrained_weights(backbone: str, source: str, names: Iterable[str]) -> dict[str, np.ndarray]:
    """An array for each of `names` that belongs to the pretrained part of the network."""
    source = DEFAULT_SOURCES[backbone] if source == "auto" else source
    wanted = {name: m[1] or m[2] for name in names if (m := _PRETRAINED.fullmatch(name))}
    if backbone == "light":
        arrays = TrainedModel.load(catalogue.locate(source)).weights
    else:
        stored = read_arrays(_fetch(source))
        wanted = {name: _timm_name(short) for name, short in wanted.items()}
        arrays = {key: a.transpose(2, 3, 1, 0) if a.ndim == 4 else a for key, a in stored.items()}
    if missing := sorted(set(wanted.values()) - arrays.keys()):
        raise InputError(f"{source}: not weights of the {backbone} backbone; it lacks {missing[0]}")
    require_kept(filter(_BLOCK.fullmatch, arrays), wanted.values(), source)
    return {name: arrays[key] for name, key in wanted.items()}


def _timm_name(name: str) -> str:
    layer, weight = name.split("/")
    is_shortcut = layer.endswith("downsample")
    if weight in _NORM_NAMES:
        norm = f"{layer}.1" if is_shortcut else layer.replace("conv", "bn")
        return f"{norm}.{_NORM_NAMES[weight]}"
    return f"{layer}{'.0' * is_shortcut}.{'weight' if weight == 'kernel' else weight}"


def _fetch(source: str) -> Path:
    if (path := Path(source).expanduser()).exists() or path.suffix == ".safetensors":
        return path
    try:
        return Path(huggingface_hub.hf_hub_download(source, "model.safetensors"))
    except Exception as error:  # The hub's errors vary with its version and its HTTP library.
        raise InputError(
            f"{source}: cannot download its model.safetensors from huggingface.co"
            f" ({_cause(error)}). Download it elsewhere and pass"
            " --backbone_weights=FILE, or pass --backbone_weights=random to start untrained"
        ) from error


def _cause(error: BaseException) -> str:
    """The hub reports a refusal as a lost connection, with the reply on that error's cause."""
    for each in error, error.__cause__:
        if status := getattr(getattr(each, "response", None), "status_code", None):
            return f"the server refused it with HTTP {status}"
    return str(error).strip().splitlines()[0]
