"""Other tools' boxes and times. It runs in the peers' own environment, so it imports no cpn_tf.

Reads picture paths as JSON on standard input, and prints its results as JSON.
"""

import json
import re
import resource
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np

MAX_PROPOSALS = 1000


def megabytes(field="VmHWM", process="self"):
    """A process's peak memory or, with "VmRSS", its present memory. Linux only."""
    status = Path(f"/proc/{process}/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+)", status)[1]) / 1000


def rapidocr(characters=True, reads=True):
    from rapidocr import RapidOCR

    engine = RapidOCR(params={"Global.log_level": "critical"})

    def find(path):
        options = {"return_word_box": characters, "return_single_char_box": characters}
        result = engine(path, use_cls=reads, use_rec=reads, **options)
        if result.boxes is None:
            return []
        if not characters:
            return [[*np.min(quad, 0), *np.max(quad, 0), 1] for quad in result.boxes]
        items = [item for line in result.word_results for item in line]
        return [[*np.min(quad, 0), *np.max(quad, 0), score] for _, score, quad in items]

    return find


def tesseract():
    def find(path):
        command = ["tesseract", path, "-", "--psm", "11", "-c", "hocr_char_boxes=1", "hocr"]
        page = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        found = re.findall(r"x_bboxes (\d+) (\d+) (\d+) (\d+); x_conf ([\d.]+)", page)
        return np.array(found, float).reshape(-1, 5) / (1, 1, 1, 1, 100)

    return find


def _ranked(rectangles, scale=1.0):
    boxes = np.reshape(rectangles, (-1, 4))[:MAX_PROPOSALS] / scale
    boxes[:, 2:] += boxes[:, :2]
    return np.column_stack([boxes, np.linspace(1, 0.5, len(boxes))])


def _reduced(path, long_side):
    pixels = cv2.imread(path)
    scale = min(1.0, long_side / max(pixels.shape))
    return cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA), scale


def mser():
    """MSER has no scores. As in the paper, a larger delta gives fewer regions, which come first."""

    def find(path):
        pixels, scale = _reduced(path, 1280)
        grey, kept = cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY), []
        for delta in 20, 10, 5, 2:
            detector = cv2.MSER_create(delta, 20, grey.size // 4)
            kept += np.reshape(detector.detectRegions(grey)[1], (-1, 4)).tolist()
        order = cv2.dnn.NMSBoxes(kept, np.linspace(1, 0.5, len(kept)), 0, 0.8)
        return _ranked(np.array(kept)[list(order)], scale)

    return find


def edge_boxes():
    """On a gradient edge map: the structured forest's model is not part of OpenCV."""

    def find(path):
        pixels, scale = _reduced(path, 640)
        smooth = cv2.GaussianBlur(pixels, (0, 0), 1)
        dx, dy = (
            cv2.Sobel(cv2.cvtColor(smooth, cv2.COLOR_BGR2GRAY), cv2.CV_32F, *d)
            for d in ((1, 0), (0, 1))
        )
        strength = cv2.magnitude(dx, dy)
        edges = strength / max(strength.max(), 1) * (cv2.Canny(smooth, 20, 60) > 0)
        angles = np.mod(np.arctan2(dy, dx), np.pi).astype(np.float32)
        finder = cv2.ximgproc.createEdgeBoxes(0.65, 0.75, maxBoxes=5000, minBoxArea=100)
        return _ranked(finder.getBoundingBoxes(edges.astype(np.float32), angles)[0], scale)

    return find


def selective_search():
    def find(path):
        pixels, scale = _reduced(path, 640)
        search = cv2.ximgproc.segmentation.createSelectiveSearchSegmentation()
        search.setBaseImage(pixels)
        search.switchToSelectiveSearchFast()
        rectangles = search.process()
        return _ranked(rectangles[rectangles[:, 2:].max(axis=1) >= 10], scale)

    return find


PEERS = {
    "RapidOCR, character boxes": rapidocr,
    "RapidOCR, lines read": lambda: rapidocr(characters=False),
    "RapidOCR, detector alone": lambda: rapidocr(characters=False, reads=False),
    "Tesseract": tesseract,
    "MSER": mser,
    "Edge Boxes (gradient edges)": edge_boxes,
    "Selective Search": selective_search,
}


def main():
    find, paths = PEERS[sys.argv[1]](), json.load(sys.stdin)
    find(paths[0])
    boxes, seconds = [], []
    for path in paths:
        start = time.perf_counter()
        found = find(path)
        seconds.append(time.perf_counter() - start)
        boxes.append(np.asarray(found, float).tolist())
    children = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000  # Tesseract.
    print(json.dumps({"boxes": boxes, "seconds": seconds, "peak": max(megabytes(), children)}))


if __name__ == "__main__":
    main()
