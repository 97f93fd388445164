"""The console script: `cpn-tf COMMAND` is `python -m cpn_tf.COMMAND`."""

import argparse
import functools
import importlib
import sys

import cpn_tf
from cpn_tf.commands import cli

COMMANDS = (
    "detect crop redact train evaluate export serve client render check_data label_characters"
).split()


def main() -> None:
    parser = argparse.ArgumentParser(
        "cpn-tf", description=cpn_tf.__doc__, epilog="For its flags: cpn-tf COMMAND --help"
    )
    parser.add_argument("--version", action="version", version=cpn_tf.__version__)
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND", help=", ".join(COMMANDS))
    module = importlib.import_module(f"cpn_tf.{parser.parse_args(sys.argv[1:2]).command}")
    cli.run(functools.partial(module.main, sys.argv[2:]))


if __name__ == "__main__":
    main()
