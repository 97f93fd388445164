"""What all commands share: flag files, one-line errors and a quiet start."""

import argparse
import gc
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NoReturn

from cpn_tf.core.files import read_text
from cpn_tf.errors import CpnError, InputError

RECIPES = Path(__file__).parents[1] / "configs"
_MAX_NESTING = 16


class _Parser(argparse.ArgumentParser):
    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        arguments = sys.argv[1:] if args is None else args
        return super().parse_known_args(list(_expanded(arguments)), namespace)


def _expanded(arguments: Iterable[str], depth: int = 0) -> Iterator[str]:
    remaining = iter(arguments)
    for argument in remaining:
        flag, equals, name = argument.partition("=")
        if flag not in ("--flagfile", "-flagfile"):
            yield argument
            continue
        path = Path(name if equals else next(remaining, "")).expanduser()
        if (
            path.parent == Path(RECIPES.name)
            and not path.exists()
            and (RECIPES / path.name).exists()
        ):
            path = RECIPES / path.name
        if depth == _MAX_NESTING:
            raise InputError(f"{path}: flag files name each other in a circle")
        lines = (line.strip() for line in read_text(path).splitlines())
        yield from _expanded((x for x in lines if x and not x.startswith(("#", "//"))), depth + 1)


def parser(command: str, description: str | None) -> argparse.ArgumentParser:
    """A parser that also expands `--flagfile=FILE`; a later flag overrides an earlier one."""
    return _Parser(
        prog=f"python -m cpn_tf.{command}",
        description=description,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="Any flags can also come from a file, one to a line: --flagfile=FILE",
        allow_abbrev=False,
    )


def add_model_flag(to: argparse.ArgumentParser) -> None:
    to.add_argument(
        "--model",
        default="cpn-fast",
        help="cpn-fast (default), cpn-eng, cpn-chs, namecard, or a model's folder",
    )


def positive_int(text: str) -> int:
    if not text.isdigit() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number above 0, got {text!r}")
    return int(text)


def say(message: object) -> None:
    """Prints for the user, keeping standard output for results."""
    print(message, file=sys.stderr, flush=True)


def complain(error: Exception) -> None:
    named = isinstance(error, OSError) and error.filename and error.strerror
    say(f"error: {error.filename}: {error.strerror}" if named else f"error: {error}")  # type: ignore[attr-defined]


def discard_output() -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def run(main: Callable[[], int | None]) -> NoReturn:
    """Runs a command and exits with its status."""
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        status = main()
    except BrokenPipeError:  # The reader, such as `head`, has all it wants.
        discard_output()
        status = 0
    except (CpnError, OSError) as error:
        complain(error)
        status = 1
    except KeyboardInterrupt:
        status = 130
    gc.freeze()  # Or Python spends a second of its exit on collecting TensorFlow's objects.
    sys.exit(status)
