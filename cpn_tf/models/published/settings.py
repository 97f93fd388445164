"""What can be set about the published CPN. The defaults are the paper's, where it gives one."""

from dataclasses import dataclass

from cpn_tf.core.options import option


@dataclass(frozen=True)
class PublishedSettings:
    variant: str = option("eng", "CPN-ENG (29 px) or CPN-CHS (43 px)", ("eng", "chs"))
    k: int = option(4, "the paper's K: the templates, and the background", at_least=2)
    aspects: tuple[float, ...] = option((), "of the templates; default: clustered from the data")
    positive_share: float = option(0.4, "of the patches in a batch")
    positive_iou: float = option(0.85, "a shifted box overlaps the true one by more than this")
    negative_iou: float = option(0.1, "a negative overlaps every character by less than this")
    hard_negatives: float = option(0.0, "the share of negatives that are taken beside text")
    recolour: bool = option(False, "change the colours of training patches")
    alpha: float = option(0.5, "eq. 10's weight of the classification loss")
    scales: int = option(18, "levels of the image pyramid", at_least=1)
    top_side: int = option(1600, "long side of the largest level, in pixels", at_least=64)
    score_floor: float = option(0.01, "cells that score less are not proposals, at any threshold")
    nms_iou: float = option(0.5, "a box that overlaps a better one by more is dropped")
