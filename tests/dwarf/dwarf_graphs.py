"""Spells types as text that does not depend on ids, so that two tables can be compared."""

from collections import Counter

from btfkit._records import Kind, read_record

_TAGS = {Kind.STRUCT: "struct", Kind.UNION: "union", Kind.ENUM: "enum", Kind.ENUM64: "enum"}
_LINKAGES = ("static", "global", "extern")


class Graph:
    """A reference to a named struct, union or enum is spelled by its name, which cuts cycles.

    With `declarations`, one to a FWD differs from one to a definition.
    """

    def __init__(self, btf, *, declarations=True):
        self.btf = btf
        self._declarations = declarations
        self._references = {0: "void"}

    def record(self, id):
        return read_record(self.btf, id)

    def ids(self):
        return range(self.btf._table.first_id, self.btf._table.end_id)

    def reference(self, id):
        if id not in self._references:
            record = self.record(id)
            is_cut = record.name and record.kind in _TAGS
            text = f"{_TAGS[record.kind]} {record.name}" if is_cut else self.spell(id)
            self._references[id] = text
        return self._references[id]

    def spell(self, id):
        kind, name, third, items, fixed, flag, linkage = self.record(id)
        to = self.reference
        match kind:
            case Kind.INT:
                return f"{name}<{third}, {fixed[0]:#x}>"
            case Kind.FLOAT:
                return f"{name}<{third}>"
            case Kind.FWD:
                return f"{'union' if flag else 'struct'} {name}{'?' * self._declarations}"
            case Kind.STRUCT | Kind.UNION:
                members = "".join(f" {to(type)} {field}@{at:#x};" for field, type, at in items)
                return f"{_TAGS[kind]} {name} size {third} flag {flag:d} {{{members} }}"
            case Kind.ENUM | Kind.ENUM64:
                return f"{kind.name} {name} size {third} flag {flag:d} {list(items)}"
            case Kind.ARRAY:
                return f"[{fixed[2]}]{to(fixed[0])}"
            case Kind.FUNC_PROTO:
                return f"({', '.join(f'{to(type)} {name}' for name, type in items)}) {to(third)}"
            case Kind.FUNC:
                return f"func {_LINKAGES[linkage]} {name}{to(third)}"
            case Kind.VAR:
                return f"var {_LINKAGES[fixed[0]]} {name} {to(third)}"
            case Kind.DECL_TAG:
                return f"tag {name} on {fixed[0]:#x} of {to(third)}"
            case Kind.DATASEC:
                # A compiler leaves offsets and the section's size to the loader.
                return f"section {name} {sorted((to(type), size) for type, _, size in items)}"
        return f"{kind.name.lower()} {name}({to(third)})"

    def spellings(self, *kinds):
        """Those of the table's own types of these kinds, or of any."""
        return {self.spell(id) for id in self.ids() if not kinds or self.record(id).kind in kinds}

    def kinds(self):
        return Counter(self.record(id).kind for id in self.ids())


def spellings(btf, *kinds):
    return Graph(btf).spellings(*kinds)


def layout(composite):
    """Each member's name and bit offset, and its width if it is a bitfield."""
    return [
        (member.name, member.bit_offset, *[member.bit_size] * member.is_bitfield)
        for member in composite.members
    ]


DEFINITIONS = (Kind.STRUCT, Kind.UNION, Kind.ENUM, Kind.ENUM64, Kind.TYPEDEF)


def kernel_differences(ours, theirs):
    """What `theirs` has and `ours` lacks or has otherwise: the types, and the functions."""
    ours, theirs = Graph(ours, declarations=False), Graph(theirs, declarations=False)
    types = theirs.spellings(*DEFINITIONS) - ours.spellings(*DEFINITIONS)
    return types, theirs.spellings(Kind.FUNC) - ours.spellings(Kind.FUNC)
