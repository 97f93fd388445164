"""torchvision's side of `faster_rcnn.py`. It runs in an environment with PyTorch."""

import json
import sys
import time

import numpy as np
import torch
import torchvision
from safetensors.torch import load_file
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor
from torchvision.models.detection.rpn import AnchorGenerator, RPNHead
from torchvision.ops import FrozenBatchNorm2d, MultiScaleRoIAlign


def to_stride_16(resnet):
    return torch.nn.Sequential(*list(resnet.children())[:7])


def features(name, weights, pixels_file):
    resnet = getattr(torchvision.models, name)().eval()
    resnet.load_state_dict(load_file(weights))
    pixels = (np.load(pixels_file) / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    with torch.no_grad():
        found = to_stride_16(resnet)(torch.tensor(pixels).float().permute(2, 0, 1)[None])
    return found[0].permute(1, 2, 0).tolist()


def times(size, proposals, training_rois, repeats):
    resnet = torchvision.models.resnet101(norm_layer=FrozenBatchNorm2d)
    for name, buffer in resnet.named_buffers():
        if name.endswith(("bn2.weight", "bn3.weight")):
            buffer *= 0.3  # As in ours: keeps random features finite.
    backbone = to_stride_16(resnet)
    backbone.out_channels = 1024
    rpn_head = RPNHead(512, 9)
    rpn_head.conv = torch.nn.Sequential(torch.nn.Conv2d(1024, 512, 3, padding=1), torch.nn.ReLU())
    model = FasterRCNN(
        backbone,
        min_size=size[1],
        max_size=size[0],
        rpn_anchor_generator=AnchorGenerator(((128, 256, 512),), ((0.5, 1, 2),)),
        rpn_head=rpn_head,
        rpn_pre_nms_top_n_test=10 * proposals,
        rpn_pre_nms_top_n_train=10 * proposals,
        rpn_post_nms_top_n_test=proposals,
        rpn_post_nms_top_n_train=proposals,
        box_roi_pool=MultiScaleRoIAlign(["0"], 7, 1),
        box_head=torch.nn.Sequential(resnet.layer4, resnet.avgpool, torch.nn.Flatten()),
        box_predictor=FastRCNNPredictor(2048, 4),
        box_batch_size_per_image=training_rois,
        box_score_thresh=0.8,
    )
    pixels = [torch.rand(3, size[1], size[0])]
    boxes = torch.tensor([[50.0, 40 * row, 400, 40 * row + 30] for row in range(1, 13)])
    targets = [{"boxes": boxes, "labels": torch.ones(12, dtype=torch.int64)}]
    optimizer = torch.optim.SGD(model.parameters(), 1e-6, momentum=0.9, weight_decay=1e-4)

    def detect():
        with torch.inference_mode():
            model.eval()(pixels)

    def step():
        optimizer.zero_grad()
        sum(model.train()(pixels, targets).values()).backward()
        optimizer.step()

    def median(call):
        stamps = [(call(), time.perf_counter())[1] for _ in range(repeats + 1)]
        return float(np.median(np.diff(stamps)))

    return [median(detect), median(step)]


if __name__ == "__main__":
    print(json.dumps({"features": features, "times": times}[sys.argv[1]](*json.loads(sys.argv[2]))))
