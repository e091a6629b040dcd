"""`.BTF_ids`: the type ids that a kernel's or module's own code uses.

A symbol such as `__BTF_ID__func__vfs_read__7` marks a word that is to hold the id of that type,
and `__BTF_ID__set__NAME` spans a count and such words, which are then sorted. A `set8` has a word
of flags beside each id. Sorting moves the flags away from their symbols, so in a finished file only
the old ids tell whose flags they are.
"""

from __future__ import annotations

import struct
from collections.abc import Callable
from typing import NamedTuple

from .._btf import Btf
from .._cached import cached_property
from .._errors import FormatError, UsageError, warn
from .._load import load
from .._records import Kind, read_record
from .image import ElfImage

_PREFIX = "__BTF_ID__"
_KINDS = {"struct": Kind.STRUCT, "union": Kind.UNION, "typedef": Kind.TYPEDEF, "func": Kind.FUNC}
# In words, both of a set's header and of each of its entries.
_SET_WIDTHS = {"set": 1, "set8": 2}
_KF_ACQUIRE, _KF_RELEASE, _KF_RET_NULL = 1, 2, 4
_NAMES_IN_WARNING = 8


class _Wanted(NamedTuple):
    kind: Kind
    name: str

    def ids_in(self, btf: Btf) -> list[int]:
        table = btf._table
        return [id for id in table.ids_named(self.name) if table.kind(id) == self.kind]


class _Set(NamedTuple):
    """`entries` are the positions of its ids, in words."""

    name: str
    start: int
    entries: range


def resolve_btf_ids(image: ElfImage, btf: Btf, old_base: Btf | None = None) -> bytes | None:
    """The contents of `.BTF_ids` for `btf`, or None if the file has no such section.

    `image` is the file with its old BTF, which is read on `old_base`, or else on `btf.base`.
    """
    section = image.section(".BTF_ids")
    if not (section and section.file_size):
        return None
    words = _Resolver(image, btf, old_base or btf.base).resolve(image.words(section))
    return struct.pack(f"{image.encoding.prefix}{len(words)}I", *words)


def data_types_used(image: ElfImage, btf: Btf) -> list[int]:
    """The structs, unions and typedefs of `btf` that the file's `.BTF_ids` names."""
    slots, _ = _read_symbols(image)
    wanted = {wanted for wanted in slots.values() if wanted.kind != Kind.FUNC}
    return sorted(id for one in wanted for id in one.ids_in(btf)[:1])


def _read_symbols(image: ElfImage) -> tuple[dict[int, _Wanted], list[_Set]]:
    """What each word is to hold, and the sets."""
    slots, sets = {}, []
    section = image.section(".BTF_ids")
    for symbol in image.symbols if section else ():
        if not (section and symbol.section == section.index and symbol.name.startswith(_PREFIX)):
            continue
        label, _, name = symbol.name.removeprefix(_PREFIX).partition("__")
        if label not in _KINDS and label not in _SET_WIDTHS:
            raise UsageError(f"{image.label}: cannot resolve {symbol.name!r}, of an unknown kind")
        width = _SET_WIDTHS.get(label, 1)
        offset, size = image.offset_in_section(symbol), 4 if label in _KINDS else symbol.size
        if offset % 4 or not size or size % (4 * width) or not 0 <= offset <= section.size - size:
            raise image.damaged(f"the symbol {symbol.name!r} does not fit in .BTF_ids")
        start = offset // 4
        if label in _KINDS:
            # The last part of the name only makes it unique.
            slots[start] = _Wanted(_KINDS[label], name.rpartition("__")[0] or name)
        else:
            sets.append(_Set(name, start, range(start + width, start + size // 4, width)))
    end = 0
    for one in sorted(sets, key=lambda one: one.start):
        if one.start < end:
            raise image.damaged(f"the set {one.name!r} of .BTF_ids overlaps another")
        end = one.entries.stop
    return slots, sets


class _Resolver:
    def __init__(self, image: ElfImage, btf: Btf, old_base: Btf | None) -> None:
        self._image = image
        self._btf = btf
        self._old_base = old_base
        self._slots, self._sets = _read_symbols(image)
        # Among namesakes the lowest id wins, as with resolve_btfids.
        self._ids = {one: min(one.ids_in(btf), default=0) for one in set(self._slots.values())}

    @cached_property
    def _old(self) -> Btf | None:
        """The BTF that the old ids belong to, if it is still there and its base is at hand."""
        try:
            return load(
                self._image.data, None if self._image.section(".BTF.base") else self._old_base
            )
        except FormatError:
            return None

    def resolve(self, old_words: list[int]) -> list[int]:
        if not self._slots:
            self._check_ids_still_hold(old_words)
        words = old_words.copy()
        for position, wanted in self._slots.items():
            words[position] = self._ids[wanted]
        for one in self._sets:
            members = [self._slots.get(position) for position in one.entries]
            ids = [self._ids[member] if member else 0 for member in members]
            if one.entries.step == 1:
                entries = sorted(ids)
            else:
                pairs = zip(ids, self._flags(one, members, old_words), strict=True)
                entries = [
                    word for pair in sorted(pairs, key=lambda pair: pair[0]) for word in pair
                ]
            words[one.start] = len(ids)
            words[one.entries.start : one.entries.stop] = entries
        self._warn_of_missing()
        return words

    def _check_ids_still_hold(self, words: list[int]) -> None:
        """With no symbols to resolve, whatever may be an id must keep its meaning."""

        def meaning(btf: Btf, id: int) -> object:
            return read_record(btf, id)[:2] if id < btf._table.end_id else None

        for word in set(words) - {0}:
            if self._old is None or meaning(self._old, word) not in (
                None,
                meaning(self._btf, word),
            ):
                raise UsageError(
                    f"{self._image.label}: the new BTF would leave the type ids in .BTF_ids stale, "
                    "and the symbols that resolve them are stripped; use the unstripped file"
                )

    def _flags(self, one: _Set, members: list[_Wanted | None], words: list[int]) -> list[int]:
        """The flags of a `set8`, in the order of its symbols."""
        flags = [words[position + 1] for position in one.entries]
        was_sorted = words[one.start] != 0
        if not was_sorted or len(set(flags)) < 2:
            return flags
        old_ids = [words[position] for position in one.entries]

        def unsorted(keys: list[int] | list[tuple[int, str]]) -> list[int]:
            order = sorted(range(len(keys)), key=keys.__getitem__)
            return [flag for _, flag in sorted(zip(order, flags, strict=True))]

        if old := self._old:
            present = set(old_ids)
            found = [
                min(present.intersection(m.ids_in(old)), default=0) if m else 0 for m in members
            ]
            if sorted(found) == old_ids:
                return unsorted(found)

        functions = [member for member in members if member and self._ids[member]]
        if len(functions) == len(members) and all(old_ids):
            for order in self._likely_orders():
                inferred = unsorted([order(function) for function in functions])
                if all(map(self._suits, functions, inferred)):
                    warn(
                        f"{self._image.label}: its old BTF is gone or has another base, so the "
                        f"flags of the kfuncs in {one.name!r} were matched to them by the order in "
                        "which pahole numbers functions; with the old .BTF in place they are exact"
                    )
                    return inferred
        raise UsageError(
            f"{self._image.label}: only the file's old BTF can tell which flags in .BTF_ids belong "
            f"to which kfunc of {one.name!r}; leave .BTF in the file, and pass its base"
        )

    def _likely_orders(self) -> list[Callable[[_Wanted], tuple[int, str]]]:
        """pahole once numbered functions in DWARF's order, as btfkit does, and now does by name."""
        first_id, base = self._btf._table.first_id, self._old_base

        def as_in_dwarf(function: _Wanted) -> tuple[int, str]:
            return self._ids[function], ""

        def by_name(function: _Wanted) -> tuple[int, str]:
            return min(self._ids[function], first_id), function.name

        sample = base._table.own_ids_of_kind(Kind.FUNC)[::100] if base else []
        names = [read_record(base, id).name for id in sample] if base else []
        base_is_by_name = len(names) > 2 and names == sorted(names)
        return [by_name, as_in_dwarf] if base_is_by_name else [as_in_dwarf, by_name]

    def _suits(self, function: _Wanted, flags: int) -> bool:
        """Whether the function returns or takes the pointer that the flags speak of."""
        table = self._btf._table

        def is_pointer(id: int) -> bool:
            return table.kind(table.resolve(id)) == Kind.PTR

        if function.kind != Kind.FUNC:
            return False
        prototype = read_record(self._btf, read_record(self._btf, self._ids[function]).size_or_type)
        if prototype.kind != Kind.FUNC_PROTO:
            return False
        if flags & (_KF_ACQUIRE | _KF_RET_NULL) and not is_pointer(prototype.size_or_type):
            return False
        return not flags & _KF_RELEASE or any(is_pointer(id) for _, id in prototype.items)

    def _warn_of_missing(self) -> None:
        missing = sorted(f"{one.kind.name} {one.name}" for one, id in self._ids.items() if not id)
        if missing:
            more = len(missing) - _NAMES_IN_WARNING
            listed = ", ".join(missing[:_NAMES_IN_WARNING]) + (f" and {more} more" * (more > 0))
            warn(f"{self._image.label}: .BTF_ids gets the id 0 for what the BTF lacks: {listed}")
