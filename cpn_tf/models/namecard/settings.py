"""What can be set about the Faster R-CNN. The defaults are the paper's, or else its code's."""

from dataclasses import dataclass

from cpn_tf.core.options import option
from cpn_tf.models.fast.settings import FastSettings

BACKBONES = ("resnet101", "resnet50", "resnet18", "vgg16", "light")


@dataclass(frozen=True)
class NamecardSettings:
    backbone: str = option("resnet101", "light is cpn-fast's trunk", BACKBONES)
    trunk_blocks: tuple[int, ...] = option(FastSettings.trunk_blocks, "of light, as in cpn-fast")
    pyramid_blocks: tuple[int, ...] = option(FastSettings.pyramid_blocks, "likewise")
    backbone_weights: str = option(
        "auto", "a Hugging Face name, a safetensors file, for light a model, or random"
    )
    training: str = option(
        "alternating", "the paper's four steps, or one", ("alternating", "joint")
    )
    draft_rpn: bool = option(
        False, "the RPN has its own backbone, as after alternating step 1 or 2"
    )
    augmentation: str = option(
        "paper", "its grid, or also zoom and hue", ("paper", "strong", "none")
    )
    straighten: bool = option(False, "find each card with cpn-fast, and look at it straightened")
    short_side: int = option(600, "pictures are scaled to this short side", at_least=32)
    long_side: int = option(1000, "unless that makes the long side more than this", at_least=32)
    crop: tuple[int, ...] = option((992, 608), "width and height of a training crop")
    anchors: tuple[float, ...] = option((), "width,height,...; default: 3 scales by 3 ratios")
    fit_anchors: int = option(0, "cluster this many anchors from the data instead")
    rpn_positive_iou: float = option(0.8, "an anchor over this is positive, as is each box's best")
    hard_negatives: float = option(0.0, "the share of negatives that are taken beside text")
    proposals: int = option(300, "regions that the head looks at in detection", at_least=1)
    training_rois: int = option(128, "regions that the head trains on, for each crop", at_least=4)
    roi_margin: float = option(0.0, "context pooled around a region, in its thickness")
    soft_labels: bool = option(False, "train the score toward the region's IoU")
    refinements: int = option(1, "times that the head corrects each box", at_least=1)
    nms_iou: float = option(0.3, "a box that overlaps a better one by more is dropped")
