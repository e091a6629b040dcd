"""Checks of the names and numbers that callers pass. `what` says whose they are, in errors."""

import operator
from collections.abc import Iterable, Mapping
from typing import Any

from .._errors import NotFoundError, UsageError
from .._native.query import nearest

MAX_WORD = 0xFFFF_FFFF
MAX_ALIGNMENT = 1 << 28


def number(value: Any, what: str, low: int = 0, high: int = MAX_WORD) -> int:
    try:
        checked = operator.index(value)
    except TypeError:
        raise UsageError(f"{what} must be an integer, not {value!r}") from None
    if not low <= checked <= high:
        shown = checked if checked.bit_length() <= 128 else "that number"
        raise UsageError(f"{what} must be from {low} to {high}: {shown} does not fit")
    return checked


def alignment(value: int | None, what: str) -> int:
    """An alignment that was asked for, or else 1."""
    if value is None:
        return 1
    value = number(value, f"{what}: align", 1, MAX_ALIGNMENT)
    if value & (value - 1):
        raise UsageError(f"{what}: align must be a power of two, not {value}")
    return value


def optional_text(value: object, what: str) -> str:
    if value is None:
        return ""
    if not isinstance(value, str):
        raise UsageError(f"{what} must be a string, not {value!r}")
    if "\0" in value:
        raise UsageError(f"{what} cannot hold a NUL character: {value!r}")
    if not value.isascii():
        try:
            value.encode(errors="surrogateescape")
        except UnicodeEncodeError:
            raise UsageError(f"{what} is not valid Unicode: {value!r}") from None
    return value


def text(value: object, what: str) -> str:
    if checked := optional_text(value, what):
        return checked
    raise UsageError(f"{what} cannot be empty")


def items(value: Any, what: str) -> Iterable[Any]:
    """The entries of a list, or the pairs of a mapping."""
    if isinstance(value, list | tuple):
        return value
    if isinstance(value, Mapping):
        return value.items()
    if isinstance(value, str) or not isinstance(value, Iterable):
        raise UsageError(f"{what} must be a list or a dict, not {value!r}")
    return value


def choice(value: object, choices: Mapping[str, int], what: str) -> int:
    if isinstance(value, str) and value in choices:
        return choices[value]
    raise UsageError(f"{what} is one of {', '.join(choices)}; not {value!r}")


def missing(owner: str, noun: str, name: str, known: Iterable[str]) -> NotFoundError:
    near = nearest(name, list(known))
    hint = f" (near: {', '.join(map(repr, near))})" if near else ""
    return NotFoundError(f"{owner} has no {noun} {name!r}{hint}")
