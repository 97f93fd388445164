"""Everything that decides what a run learns. Importable without TensorFlow."""

from dataclasses import dataclass

from cpn_tf.core.options import option
from cpn_tf.models.catalogue import SETTINGS


@dataclass(frozen=True)
class Recipe:
    architecture: str = option("fast", "taken from --init_from if that is given", tuple(SETTINGS))
    init_from: str = option("", "fine-tune this shipped model or model folder")
    data: str = option("", "labelled sets to train on: PATH[:WEIGHT],PATH[:WEIGHT],...")
    render: int = option(0, "also train on this many pictures, rendered into the run's folder")
    render_weight: float = option(1.0, "the weight of those pictures", at_least=1e-6)
    validation_data: str = option("", "default: pictures held out of the first set")
    holdout: float = option(0.15, "the share held out, up to 100 pictures", at_least=1e-6)
    holdout_from: str = option("first", "the first set, or every set", ("first", "every"))
    classes: tuple[str, ...] = option((), "default: those in the data; one name merges them all")
    steps: int = option(2000, "updates in all", at_least=1)
    batch_size: int = option(8, "examples in one update, over all devices", at_least=1)
    optimizer: str = option("adamw", "muon and sgd have momentum 0.9", ("adamw", "muon", "sgd"))
    learning_rate: float = option(1e-3, "the peak rate", at_least=1e-12)
    schedule: str = option("cosine", "step divides the rate by 10 at 70%", ("cosine", "step"))
    warmup: float = option(0.03, "the share of the steps over which the rate rises")
    weight_decay: float = option(0.02, "of kernels, times the rate, at each step")
    clip_norm: float = option(10.0, "the largest gradient norm; 0 for no limit")
    seed: int = option(0, "of the first weights and of every example")


@dataclass(frozen=True)
class Routine:
    """What may change when a run is resumed."""

    model_dir: str = option("runs/model", "the run's folder; the same command resumes it")
    validate_every: int = option(500, "steps between validations", at_least=1)
    checkpoint_seconds: float = option(60.0, "time between checkpoints")
    cache_gb: float = option(2.0, "memory for decoded pictures of the smaller sets")
    workers: int = option(-1, "processes that make examples; -1 suits the machine", at_least=-1)
    precision: str = option(
        "auto",
        "auto is mixed_float16 on a GPU and float32 on a CPU",
        ("auto", "float32", "mixed_float16", "mixed_bfloat16"),
    )
