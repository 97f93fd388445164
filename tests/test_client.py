"""The client against a scripted server."""

import base64
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from PIL import Image

from cpn_tf import SAMPLE_PICTURE, images
from cpn_tf.client import Client, ServingError
from tests.helpers import encoded

DROP, STALL = "drop", "stall"


class Scripted(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.answer(None)

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.answer(base64.b64decode(request["instances"][0]["b64"]))

    def answer(self, image):
        self.server.seen.append((self.path, self.client_address, image))
        status = self.server.script.pop(0) if self.server.script else 200
        if status in (DROP, STALL):
            time.sleep(0.6 * (status == STALL))
            self.close_connection = True
            return
        size = images.read_rgb(image).shape[:2] if image else (0, 0)
        time.sleep(0.05 * (size[1] % 2))  # Replies overtake each other.
        row = {"boxes": [], "scores": [], "labels": [], "num_detections": 0, "truncated": False}
        reply = {"predictions": [row | {"image_size": size}]} if status == 200 else {"error": "why"}
        self.send_response(status)
        self.send_header("Content-Length", len(body := json.dumps(reply).encode()))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Scripted) as running:
        running.script, running.seen, running.url = [], [], f"127.0.0.1:{running.server_port}"
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


@pytest.mark.parametrize("failure", [429, 503, DROP])
def test_passing_failures_are_retried_a_bounded_number_of_times(server, failure):
    server.script += [failure] * 5
    with pytest.raises(ServingError):
        Client(server.url, retries=2).detect(SAMPLE_PICTURE)
    assert len(server.seen) == 3
    assert Client(server.url, retries=2).detect(SAMPLE_PICTURE).width == 720


@pytest.mark.parametrize("failure", [400, 404, 500, 504, 302, STALL])
def test_other_failures_are_not(server, failure):
    server.script.append(failure)
    with pytest.raises(ServingError, match="timed out" if failure == STALL else "why") as error:
        Client(server.url, timeout=0.3).detect(SAMPLE_PICTURE)
    assert len(server.seen) == 1 and error.value.status == (None if failure == STALL else failure)


def test_many_pictures_come_back_in_order_over_few_connections(server):
    pictures = [Image.new("RGB", (width, 5)) for width in range(1, 25)]
    found = Client(server.url, concurrency=3).detect_many(pictures)
    assert [each.width for each in found] == list(range(1, 25))
    assert 2 <= len({address for _, address, _ in server.seen}) <= 3


def test_jpeg_goes_untouched_and_other_formats_as_png(server):
    client = Client(server.url)
    client.detect(SAMPLE_PICTURE), client.detect(encoded(Image.new("RGB", (4, 4)), "BMP"))
    assert server.seen[0][2] == SAMPLE_PICTURE.read_bytes()
    assert server.seen[1][2].startswith(images.PNG_MAGIC)


@pytest.mark.parametrize(("height", "is_compressed"), [(100, False), (2000, True)])
def test_pixels_for_this_machine_are_compressed_only_if_they_are_many(
    server, height, is_compressed
):
    pixels = np.full((height, 1000, 3), (10, 120, 250), np.uint8)
    Client(server.url).detect(pixels)
    sent = server.seen[-1][2]
    assert (len(sent) < pixels.nbytes) == is_compressed
    assert np.array_equal(images.read_rgb(sent), pixels)


def test_waiting_asks_for_the_labelled_version_with_names_escaped(server):
    server.script += [404, DROP]
    Client(server.url, "a/b?", label="st:able").wait_until_ready(10)
    assert [path for path, _, _ in server.seen] == [
        "/v1/models/a%2Fb%3F/labels/st%3Aable/metadata"
    ] * 3
    server.script += [404] * 99
    with pytest.raises(ServingError, match=r"not ready.*why"):
        Client(server.url).wait_until_ready(0.2)
