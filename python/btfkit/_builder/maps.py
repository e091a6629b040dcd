"""Map definitions, in the form that libbpf's `__uint`, `__type` and `__array` give them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal, TypedDict

from .._errors import UsageError
from .._object.names import MAP_TYPES
from .._records import Kind
from . import arguments
from .arguments import MAX_WORD
from .compound import CompoundMaker
from .handle import Handle


class MapAttributes(TypedDict, total=False):
    """The keywords of `Builder.map`, which have libbpf's names."""

    type: str | int
    key: Handle | None
    value: Handle | None
    key_size: int | None
    value_size: int | None
    max_entries: int | None
    map_flags: int | None
    numa_node: int | None
    map_extra: int | None
    pinning: Literal["none", "by_name"] | int | None
    values: Handle | None


_ATTRIBUTES = tuple(MapAttributes.__annotations__)
_TYPE_NUMBERS = {name: number for number, name in MAP_TYPES.items()}
_PINNINGS = {"none": 0, "by_name": 1}
# What `values` holds, for the types of map that have it.
_SLOT_KINDS = {
    _TYPE_NUMBERS["prog_array"]: Kind.FUNC_PROTO,
    _TYPE_NUMBERS["array_of_maps"]: Kind.STRUCT,
    _TYPE_NUMBERS["hash_of_maps"]: Kind.STRUCT,
}


def define(maker: CompoundMaker, attributes: Mapping[str, Any], label: str) -> Handle:
    """The anonymous struct for these attributes. Members keep the caller's order."""
    given = _checked(maker, attributes, label)
    slot = given.pop("values", None)
    members = [
        (name, maker.ptr(value) if isinstance(value, Handle) else _constant(maker, name, value))
        for name, value in given.items()
    ]
    if slot is not None:
        members.append(("values", maker.array(maker.ptr(slot), 0)))
    return maker.struct(None, members)


def _constant(maker: CompoundMaker, name: str, value: int) -> Handle:
    if value > MAX_WORD:
        return maker.enum(None, {f"__{name}_{value:x}": value})
    # libbpf reads only the array's length, and the kernel refuses an array of over 4 GiB.
    element = maker.i32 if value * 4 <= MAX_WORD else maker.char
    return maker.ptr(maker.array(element, value))


def _checked(maker: CompoundMaker, attributes: Mapping[str, Any], label: str) -> dict[str, Any]:
    """The attributes that were given, each as a number or a handle."""
    given: dict[str, Any] = {}
    for name, value in attributes.items():
        what = f"{label}: {name}"
        if name not in _ATTRIBUTES:
            raise UsageError(f"{label}: {name!r} is not one of {', '.join(_ATTRIBUTES)}")
        if value is None:
            continue
        if name in ("key", "value"):
            given[name] = maker._graph.sized(value, what)[0]
        elif name == "values":
            given[name] = maker._graph.own(value, what)
        elif name == "type" and isinstance(value, str):
            spelling = value.lower().removeprefix("bpf_map_type_")
            given[name] = arguments.choice(spelling, _TYPE_NUMBERS, what)
        elif name == "pinning" and isinstance(value, str):
            given[name] = arguments.choice(value, _PINNINGS, what)
        else:
            high = {"map_extra": (1 << 64) - 1, "pinning": 1}.get(name, MAX_WORD)
            given[name] = arguments.number(value, what, 0, high)

    if "type" not in given:
        raise UsageError(f"{label} needs a type, such as type='hash'")
    for part in ("key", "value"):
        handle, size = given.get(part), given.get(f"{part}_size")
        if handle and size is not None and size != handle.size:
            raise UsageError(
                f"{label}: {part}_size is {size}, but the {part}, {handle}, has {handle.size} bytes"
            )
    if "values" in given:
        given["values"] = _slot_type(maker, given["values"], given["type"], label)
    return given


def _slot_type(maker: CompoundMaker, handle: Handle, map_type: int, label: str) -> Handle:
    if map_type not in _SLOT_KINDS:
        raise UsageError(f"{label}: only a prog_array or a map of maps has values")
    if handle._kind in (Kind.VAR, Kind.FUNC):
        handle = maker._graph.target(handle)
    if handle._shape.kind != _SLOT_KINDS[map_type]:
        wanted = "a map or its definition" if _SLOT_KINDS[map_type] == Kind.STRUCT else "a function"
        raise UsageError(f"{label}: values must be {wanted}, not {handle}")
    return handle
