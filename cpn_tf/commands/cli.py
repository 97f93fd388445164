"""What all commands share: flag files, one-line errors and a quiet start."""

import argparse
import os
import sys
from collections.abc import Callable
from typing import NoReturn

from absl import flags
from absl.flags import argparse_flags

from cpn_tf.errors import CpnError


def parser(command: str, description: str | None) -> argparse.ArgumentParser:
    """A parser that also expands `--flagfile=FILE`; a later flag overrides an earlier one."""
    return argparse_flags.ArgumentParser(
        prog=f"python -m cpn_tf.{command}",
        description=description,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="Any flags can also come from a file, one to a line: --flagfile=FILE",
        inherited_absl_flags=flags.FlagValues(),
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


def run(main: Callable[[], int | None]) -> NoReturn:
    """Runs a command and exits with its status."""
    try:
        status = main()
    except BrokenPipeError:  # The reader, such as `head`, has all it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 0
    except (CpnError, OSError, flags.Error) as error:
        say(f"error: {error}")
        status = 1
    except KeyboardInterrupt:
        status = 130
    sys.exit(status)
