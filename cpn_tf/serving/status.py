"""An error with the HTTP status that TF Serving gives it."""

from cpn_tf.errors import CpnError


class ServingError(CpnError):
    """`status` is the HTTP status, or None if no reply came."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status
