"""Eight clients send 3,000 mixed requests to the embedded server, across one version swap.

Then it gets the two loads that need the most memory: huge pictures, and many large bodies.

python -m benchmarks.load
"""

import base64
import json
import shutil
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import urllib3
from PIL import Image

import cpn_tf
from benchmarks.measuring import is_same
from benchmarks.peers import megabytes
from benchmarks.serving_process import serving
from cpn_tf import export
from cpn_tf.client import Client, ServingError
from cpn_tf.images import encode

CLIENTS, REQUESTS, BAD_EVERY, MAX_BODY_MB = 8, 3000, 20, 8


def heavy_loads(export_dir):
    sign, (width, height) = Image.open(cpn_tf.SAMPLE_PICTURE), (3000, 2250)
    huge = Image.new("RGBA", (12_000, 12_000))
    huge.paste(sign.resize((2880, 1760)), (5000, 5000))
    noisy = np.asarray(sign.resize((width, height))) ^ np.random.default_rng(0).integers(
        0, 2, (height, width, 3), np.uint8
    )
    loads = [(encode(huge, "PNG"), 3), (encode(noisy, "PNG", compress_level=0), 80)]
    wanted = [cpn_tf.load().detect(data) for data, _ in loads]
    with serving(export_dir) as (url, process):
        for (data, count), answer in 2 * list(zip(loads, wanted, strict=True)):
            body = json.dumps({"instances": [{"b64": base64.b64encode(data).decode()}]}).encode()

            def send(_, body=body, answer=answer):
                reply = urllib3.PoolManager().request(
                    "POST", f"{url}/v1/models/cpn:predict", body, retries=False
                )
                if reply.status != 200:
                    return f"{reply.status}, {reply.json()['error']}"
                found = cpn_tf.Detections.from_outputs(reply.json()["predictions"][0])
                return "right" if is_same(found, answer) else "WRONG"

            with ThreadPoolExecutor(count) as pool:
                outcomes = dict(Counter(pool.map(send, range(count))))
            peak, now = (megabytes(field, process.pid) for field in ("VmHWM", "VmRSS"))
            print(f"{count} at once, of {len(body) / 1e6:.1f} MB each: {outcomes}")
            print(f"  The server's peak is {peak:.0f} MB, and it now holds {now:.0f}")


def mixed_load(scratch):
    sign = Image.open(cpn_tf.SAMPLE_PICTURE)
    sizes = [(240 + 37 * step, 150 + 21 * step) for step in range(14)] + [(3000, 1830)]
    good = [
        encode(sign.resize(size), "PNG" if i % 3 == 1 else "JPEG") for i, size in enumerate(sizes)
    ]
    bad = [
        (good[0][:2000], "damaged or cut off"),
        (good[1][:2000], "cut off"),
        (encode(Image.new("1", (13_000, 13_000)), "PNG"), "limit of 150,000,000 pixels"),
        (good[0] + bytes(MAX_BODY_MB << 20), "larger than the limit"),
    ]
    wanted = list(cpn_tf.load().detect_many(good))

    draft = shutil.copytree(f"{scratch}/1", Path(scratch, "draft"))
    with serving(scratch, f"--max_body_mb={MAX_BODY_MB}") as (url, process):
        client, memory = Client(url, retries=0, concurrency=CLIENTS), []

        def send(index):
            if index == REQUESTS // 3:
                draft.rename(Path(scratch, "2"))
            if index % 50 == 0:
                memory.append(psutil.Process(process.pid).memory_info().rss / 1e6)
            if index % BAD_EVERY:
                found = client.detect(good[index % len(good)])
                return "good, right" if is_same(found, wanted[index % len(good)]) else "good, WRONG"
            data, cause = bad[index // BAD_EVERY % len(bad)]
            try:
                client.detect(data)
            except ServingError as error:
                return f"bad, {error.status}, {'cause named' if cause in str(error) else error}"
            return "bad, ACCEPTED"

        start = time.perf_counter()
        with ThreadPoolExecutor(CLIENTS) as pool:
            print(dict(Counter(pool.map(send, range(REQUESTS)))))
        print(f"{REQUESTS / (time.perf_counter() - start):.0f} requests a second")
        print({entry["version"]: entry["state"] for entry in client.status()})
        print(
            "Server MB, by tenth:",
            [round(np.median(part)) for part in np.array_split(memory, 10)],
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        export.main([f"--export_dir={folder}"])
        heavy_loads(folder)
        mixed_load(folder)
