"""The embedded server: TF Serving's predict, status and metadata routes, and no others."""

import asyncio
import contextlib
import re
import signal
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.parse import unquote

from aiohttp import web

from cpn_tf.serving.predict_json import PredictRequest
from cpn_tf.serving.servable import Servable
from cpn_tf.serving.status import ServingError
from cpn_tf.serving.versions import Versions

_ROUTE = re.compile(
    r"/v1/models(?:/(?P<name>[^/:]+))?(?:/versions/(?P<version>\d{1,19})|/labels/(?P<label>[^/:]+))?"
    r"(?P<action>:predict|/metadata)?"
)
_THREADS = 4  # Requests in the graph at once, which bounds memory. Others wait their turn.


class Server:
    def __init__(self, name: str, versions: Versions, max_body_bytes: int) -> None:
        self.name, self.versions, self.max_body_bytes = name, versions, max_body_bytes
        self._pool = ThreadPoolExecutor(_THREADS)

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
        body = await self._body(request)
        reply = await asyncio.get_running_loop().run_in_executor(
            self._pool, self._predict, route, body
        )
        return web.Response(body=reply, content_type="application/json")

    async def _body(self, request: web.Request) -> bytes:
        too_large = f"The request is larger than the limit of {self.max_body_bytes:,} bytes"
        if (request.content_length or 0) > self.max_body_bytes:
            raise ServingError(too_large, 413)
        try:
            return await request.read()
        except web.HTTPRequestEntityTooLarge:
            raise ServingError(too_large, 413) from None
        except web.RequestPayloadError:  # Damaged gzip, which TF Serving reads as empty.
            return b""

    def _predict(self, route: re.Match[str], body: bytes) -> bytes:
        servable, request = self._servable(route), PredictRequest.parse(body)
        inputs = request.tensors(servable.input_dtypes(request.signature))
        return request.reply(servable.predict(request.signature, inputs))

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
