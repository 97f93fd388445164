"""What can be set about cpn-fast."""

from dataclasses import dataclass

from cpn_tf.core.options import option


@dataclass(frozen=True)
class FastSettings:
    widths: tuple[int, ...] = option((16, 32, 64, 96, 128), "channels at strides 2 to 32")
    trunk_blocks: tuple[int, ...] = option((0, 0, 1, 2), "residual blocks at strides 4 to 32")
    pyramid_blocks: tuple[int, ...] = option((0, 1, 1, 1), "the same, in the pyramid")
    crop_size: int = option(
        256, "side of a training crop, in pixels; rounded up to 32", at_least=64
    )
    turned: float = option(0.42, "the share of crops that are turned, to any angle")
    frozen_norm: bool = option(False, "keep batch norm's statistics, to fine-tune on few pictures")
