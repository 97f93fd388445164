"""A served model as a detector. It needs no TensorFlow."""

import base64
import re
import time
from types import TracebackType
from typing import Any, Self
from urllib.parse import quote

import orjson
import urllib3

from cpn_tf import images
from cpn_tf.core.detections import Detections
from cpn_tf.errors import InputError
from cpn_tf.inference.base import USE_DEFAULT, BaseDetector
from cpn_tf.inference.messages import cause_of
from cpn_tf.serving.status import ServingError

_RETRIED_STATUSES = (429, 503)  # Not 504: a picture that ran out of time would do so again.
_ABOUT_THE_SERVER = (None, 401, 403, 404, 503)  # The next picture would fail too.
# To this machine, sending pixels takes less time than compressing them.
_LOCAL = re.compile(r"\w+://(localhost|127\.0\.0\.1|\[::1\])[:/]")
_UNCOMPRESSED_BYTES = 5_000_000
_FIRST_PAUSE = 0.1  # Seconds before the first retry; each further one waits twice as long.


class RefusedImageError(ServingError, InputError):
    """The server could not use this picture."""


class Client(BaseDetector):
    """A served model, on TF Serving or the embedded server.

    >>> found = Client("http://localhost:8501", "cpn").detect("sign.jpg")

    `version` or `label` picks a version; the default is the highest. `timeout` is in seconds, for
    each attempt. Only 429, 503 and lost connections are retried.
    """

    def __init__(
        self,
        url: str = "http://localhost:8501",
        model_name: str = "cpn",
        version: int | None = None,
        label: str | None = None,
        timeout: float = 60.0,
        retries: int = 3,
        concurrency: int = 4,
    ) -> None:
        if version is not None and label is not None:
            raise InputError("give a version or a label, not both")
        if timeout <= 0 or retries < 0 or concurrency < 1:
            raise InputError("timeout and concurrency must be above 0, and retries 0 or more")
        url = url.rstrip("/") if "://" in url else f"http://{url.rstrip('/')}"
        self.url = f"{url}/v1/models/{quote(model_name, safe='')}"
        if version is not None:
            self.url += f"/versions/{int(version)}"
        elif label is not None:
            self.url += f"/labels/{quote(label, safe='')}"
        self.timeout, self.retries, self.concurrency = timeout, retries, concurrency
        self._pool = urllib3.PoolManager(maxsize=concurrency, retries=False)

    def status(self) -> list[dict[str, Any]]:
        """Each version's `version`, `state` and `status`."""
        return self._call("")["model_version_status"]

    def metadata(self) -> dict[str, Any]:
        return self._call("/metadata")

    def wait_until_ready(self, seconds: float = 60.0) -> None:
        """Returns once the version that this client calls is loaded."""
        deadline = time.monotonic() + seconds
        while True:
            try:  # Not status(), which passes over a label and answers for any state.
                self._attempt("/metadata", None, max(0.1, deadline - time.monotonic()))
                return
            except ServingError as error:
                if time.monotonic() > deadline:
                    raise ServingError(
                        f"not ready in {seconds:g} s: {error}", error.status
                    ) from None
            time.sleep(_FIRST_PAUSE)

    def close(self) -> None:
        self._pool.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: type[BaseException] | BaseException | TracebackType | None) -> None:
        self.close()

    def _detect(self, image: images.ImageInput, threshold: float, limit: int) -> Detections:
        data = images.read_encoded(image, _UNCOMPRESSED_BYTES if _LOCAL.match(self.url) else 0)
        instance: dict[str, Any] = {"b64": base64.b64encode(data).decode()}
        request: dict[str, Any] = {"instances": [instance]}
        if threshold != USE_DEFAULT or limit != USE_DEFAULT:
            instance = {"image_bytes": instance, "threshold": threshold, "max_detections": limit}
            request = {"signature_name": "with_options", "instances": [instance]}
        try:
            reply = self._call(":predict", orjson.dumps(request))
        except ServingError as error:
            kind = ServingError if error.status in _ABOUT_THE_SERVER else RefusedImageError
            raise kind(f"{images.name_of(image)}: {error}", error.status) from None
        try:
            return Detections.from_outputs(reply["predictions"][0])
        except (LookupError, TypeError, ValueError):
            raise ServingError(f"{self.url}: is not a model that cpn-tf exported", 200) from None

    def _call(self, action: str, body: bytes | None = None) -> Any:
        for retry in range(self.retries):
            try:
                return self._attempt(action, body, self.timeout)
            except ServingError as error:
                if error.status not in _RETRIED_STATUSES and not _is_lost_connection(
                    error.__cause__
                ):
                    raise
            time.sleep(_FIRST_PAUSE * 2**retry)
        return self._attempt(action, body, self.timeout)

    def _attempt(self, action: str, body: bytes | None, timeout: float) -> Any:
        method, headers = "POST" if body else "GET", {"Content-Type": "application/json"}
        try:
            reply = self._pool.request(
                method, self.url + action, body, headers=headers, timeout=timeout
            )
        except urllib3.exceptions.HTTPError as error:
            raise ServingError(f"no reply from {self.url}: {error.__cause__ or error}") from error
        try:
            document = orjson.loads(reply.data)
            if reply.status == 200:
                return document
            message = cause_of(str(document["error"]))
        except (ValueError, LookupError, TypeError):  # A proxy's page, say.
            message = reply.data[:200].decode(errors="replace").strip()
        raise ServingError(f"{message} (HTTP {reply.status})", reply.status)


def _is_lost_connection(error: BaseException | None) -> bool:
    return isinstance(
        error, urllib3.exceptions.NewConnectionError | urllib3.exceptions.ProtocolError
    )
