"""The errors that commands print as one line, with no traceback."""


class CpnError(Exception):
    """A failure that the user can act on; the message says how."""


class InputError(CpnError, ValueError):
    """A file or setting that cannot be used. The message names it and the cause."""
