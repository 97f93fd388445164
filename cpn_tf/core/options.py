"""Dataclass fields that double as documented command-line flags."""

import argparse
import dataclasses
import typing
from collections.abc import Callable, Mapping
from typing import Any

from cpn_tf.errors import InputError


def option[T](default: T, text: str, choices: tuple[T, ...] = (), at_least: float | None = 0) -> T:
    """A field with its help text and the values that it may take."""
    rules = {"help": text, "choices": choices, "at_least": at_least}
    return dataclasses.field(default=default, metadata=rules)


def add_flags(to: argparse._ActionsContainer, settings: type, skip: set[str]) -> None:
    """Adds a flag for each field that is not in `skip`. A flag that is not given stays unset."""
    for field in dataclasses.fields(settings):
        if field.name not in skip:
            choices = " | ".join(map(str, field.metadata["choices"]))
            default = f"default: {field.default}" if field.default not in ("", ()) else ""
            text = "; ".join(filter(None, [field.metadata["help"], choices, default]))
            to.add_argument(
                f"--{field.name}",
                type=_converter(field.type),
                default=argparse.SUPPRESS,
                metavar="",
                help=text.replace("%", "%%"),
            )


def build[T](settings: type[T], values: Mapping[str, Any]) -> T:
    """Makes a `settings` from flags or JSON, checking each value."""
    fields = {field.name: field for field in dataclasses.fields(settings)}  # type: ignore[arg-type]
    for name, value in values.items():
        if name not in fields:
            raise InputError(f"--{name} does not apply here; expected one of {', '.join(fields)}")
        choices, at_least = fields[name].metadata["choices"], fields[name].metadata["at_least"]
        if choices and value not in choices:
            raise InputError(f"--{name}: expected one of {', '.join(choices)}, got {value!r}")
        if at_least is not None and type(value) in (int, float) and not value >= at_least:
            raise InputError(f"--{name}: expected at least {at_least}, got {value}")
    return settings(
        **{
            name: tuple(value) if isinstance(value, list) else value
            for name, value in values.items()
        }
    )


def _converter(annotation: Any) -> Callable[[str], Any]:
    def comma_separated(text: str) -> tuple[Any, ...]:
        return tuple(typing.get_args(annotation)[0](item) for item in text.split(",") if item)

    def true_or_false(text: str) -> bool:
        return bool(["false", "true"].index(text.lower()))

    if typing.get_origin(annotation) is tuple:
        return comma_separated
    return true_or_false if annotation is bool else annotation
