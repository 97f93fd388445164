"""The embedded server: TF Serving's predict, status and metadata routes, and no others."""

import asyncio
import contextlib
import dataclasses
import functools
import math
import re
import signal
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.parse import unquote

import numpy as np
from aiohttp import StreamReader, web

from cpn_tf.serving.admission import Budget, cost_of_parsing, largest_picture
from cpn_tf.serving.predict_json import PredictRequest
from cpn_tf.serving.servable import Servable
from cpn_tf.serving.status import ServingError
from cpn_tf.serving.versions import Versions

_ROUTE = re.compile(
    r"/v1/models(?:/(?P<name>[^/:]+))?(?:/versions/(?P<version>\d{1,19})|/labels/(?P<label>[^/:]+))?"
    r"(?P<action>:predict|/metadata)?"
)
_THREADS = 4  # Requests in the graph at once. Others wait their turn.
_BYTES = (
    64 << 20
)  # Of bodies in flight; each takes several times its size. A larger one runs alone.
_PIXELS = 64_000_000  # In flight. A larger picture runs alone.
_PATIENCE = 45.0  # Seconds that a request waits for room; less than the client's timeout.
_UNKNOWN_BYTES = 16 << 20  # What a chunked or compressed body counts as.
# An upload may pause this long, or fall this far behind the least rate.
_IDLE_SECONDS, _LEAST_BYTES_A_SECOND = 10.0, 20_000


def _parse(servable: Servable, body: bytes) -> tuple[PredictRequest, dict[str, np.ndarray], int]:
    request = PredictRequest.parse(body)
    inputs = request.tensors(servable.input_dtypes(request.signature))
    return dataclasses.replace(request, payload=None), inputs, largest_picture(inputs)


class Server:
    def __init__(self, name: str, versions: Versions, max_body_bytes: int) -> None:
        self.name, self.versions, self.max_body_bytes = name, versions, max_body_bytes
        self._pool = ThreadPoolExecutor(_THREADS)
        self._bytes = Budget(_BYTES, "bytes", _PATIENCE)
        self._pixels = Budget(_PIXELS, "pixels", _PATIENCE)
        self._uploads: set[StreamReader] = set()
        self._is_closing = False

    async def run(
        self, host: str, port: int, poll_seconds: float, say: Callable[[str], None]
    ) -> None:
        """Serves until Ctrl-C or SIGTERM, and then finishes the requests in hand."""
        application = web.Application(client_max_size=self.max_body_bytes)
        application.router.add_route("*", "/v1/{rest:.*}", self._handle)
        runner = web.AppRunner(application, access_log=None)
        await runner.setup()
        stop = asyncio.Event()
        with contextlib.suppress(NotImplementedError):  # Windows has no such handlers.
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
        try:
            await web.TCPSite(runner, host, port).start()
            say(f"Listening on http://{host}:{runner.addresses[0][1]}/v1/models/{self.name}")
            while not stop.is_set():
                with contextlib.suppress(OSError):  # A version may be removed as it is listed.
                    await asyncio.to_thread(self.versions.refresh)
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(stop.wait(), poll_seconds)
        finally:
            self._is_closing = True
            for upload in self._uploads:  # No more is read from now on, so it would never end.
                upload.feed_eof()
            await runner.cleanup()

    async def _handle(self, request: web.Request) -> web.Response:
        try:
            return await self._answer(request)
        except ServingError as error:
            return web.json_response({"error": str(error)}, status=error.status or 500)

    async def _answer(self, request: web.Request) -> web.Response:
        route = _ROUTE.fullmatch(request.raw_path)
        if not route or request.method != ("POST" if route["action"] == ":predict" else "GET"):
            raise ServingError(f"Malformed request: {request.method} {request.raw_path}", 400)
        if not route["name"]:
            raise ServingError("Missing model name in request.", 400)
        if not route["action"]:
            return web.json_response(self._status(route))
        if route["action"] == "/metadata":
            return web.json_response(self._metadata(self._servable(route)))
        return web.Response(
            body=await self._predict(request, route), content_type="application/json"
        )

    async def _predict(self, request: web.Request, route: re.Match[str]) -> bytes:
        if (request.content_length or 0) > self.max_body_bytes:
            raise self._too_large()
        is_plain = request.content_length is not None and "Content-Encoding" not in request.headers
        size = (request.content_length or 0) if is_plain else _UNKNOWN_BYTES
        in_pool = functools.partial(asyncio.get_running_loop().run_in_executor, self._pool)
        async with self._bytes.holding(size):  # Until then, the body waits in the socket.
            servable, body = self._servable(route), await self._body(request)
            async with self._pixels.holding(cost_of_parsing(body)):
                asked, inputs, pixels = await in_pool(_parse, servable, body)
            del body
            async with self._pixels.holding(pixels):
                return await in_pool(lambda: asked.reply(servable.predict(asked.signature, inputs)))

    async def _body(self, request: web.Request) -> bytes:
        chunks: list[bytes] = []
        size, start = 0, time.monotonic()
        self._uploads.add(request.content)
        try:
            while not self._is_closing or request.content.is_eof():
                earned = size / _LEAST_BYTES_A_SECOND - (time.monotonic() - start)
                async with asyncio.timeout(_IDLE_SECONDS + min(0, earned)):
                    if not (chunk := await request.content.readany()):
                        break
                chunks.append(chunk)
                if (size := size + len(chunk)) > self.max_body_bytes:
                    raise self._too_large()
            if self._is_closing and size < (request.content_length or math.inf):
                raise ServingError("The server is shutting down", 503)
            return b"".join(chunks)
        except web.RequestPayloadError:  # Damaged gzip, which TF Serving reads as empty.
            return b""
        except (TimeoutError, ConnectionError):
            raise ServingError("The upload stalled or was cut off", 408) from None
        finally:
            self._uploads.discard(request.content)

    def _too_large(self) -> ServingError:
        limit = self.max_body_bytes
        return ServingError(f"The request is larger than the limit of {limit:,} bytes", 413)

    def _servable(self, route: re.Match[str]) -> Servable:
        name, version, current = unquote(route["name"]), route["version"], self.versions.current
        if route["label"]:
            raise ServingError(
                f"Unrecognized servable version label: {unquote(route['label'])}", 400
            )
        if current is None or name != self.name or (version and int(version) != current.version):
            wanted = f"Specific({name}, {version})" if version else f"Latest({name})"
            raise ServingError(f"Servable not found for request: {wanted}", 404)
        return current

    def _status(self, route: re.Match[str]) -> dict[str, Any]:
        name, version = unquote(route["name"]), route["version"]
        if name != self.name:
            raise ServingError(f"Could not find any versions of model {name}", 404)
        statuses = self.versions.statuses()
        if version:
            statuses = [entry for entry in statuses if int(entry["version"]) == int(version)]
            if not statuses:
                raise ServingError(f"Could not find version {version} of model {name}", 404)
        return {"model_version_status": statuses}

    def _metadata(self, servable: Servable) -> dict[str, Any]:
        return {
            "model_spec": {
                "name": self.name,
                "signature_name": "",
                "version": str(servable.version),
            },
            "metadata": {"signature_def": {"signature_def": servable.signature_defs()}},
        }
