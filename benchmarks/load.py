"""Eight clients send 3,000 mixed requests to the embedded server, across one version swap.

python -m benchmarks.load
"""

import io
import shutil
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
from PIL import Image

import cpn_tf
from benchmarks.serving_process import serving
from cpn_tf import export
from cpn_tf.client import Client, ServingError

CLIENTS, REQUESTS, BAD_EVERY, MAX_BODY_MB = 8, 3000, 20, 8


def encode(picture, image_format):
    picture.save(buffer := io.BytesIO(), image_format)
    return buffer.getvalue()


def main():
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
    wanted = [found.to_dict() for found in cpn_tf.load().detect_many(good)]

    with tempfile.TemporaryDirectory() as scratch:
        export.main([f"--export_dir={scratch}"])
        draft = shutil.copytree(f"{scratch}/1", Path(scratch, "draft"))
        with serving(scratch, f"--max_body_mb={MAX_BODY_MB}") as (url, process):
            client, memory = Client(url, retries=0, concurrency=CLIENTS), []

            def send(index):
                if index == REQUESTS // 3:
                    draft.rename(Path(scratch, "2"))
                if index % 50 == 0:
                    memory.append(psutil.Process(process.pid).memory_info().rss / 1e6)
                if index % BAD_EVERY:
                    found = client.detect(good[index % len(good)]).to_dict()
                    return "good, right" if found == wanted[index % len(good)] else "good, WRONG"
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
    main()
