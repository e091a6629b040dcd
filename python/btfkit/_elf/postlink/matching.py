"""Deciding which symbol each variable is, or that it has none, or that the file cannot tell."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TypeVar

from ..._records import EXTERN, STATIC
from .. import wire
from .evidence import Candidate, Evidence, Place, Variable

_Item = TypeVar("_Item")

# Telling namesakes apart compares each variable with each symbol of that name. A kernel's
# commonest static has a few hundred namesakes.
_MOST_PAIRS = 5_000_000

_STRIPPED = "the symbols were stripped; run this step before stripping"
_RENAMED = "the compiler renamed the symbol"
_WRONG_SIZE = "the symbol's size is not the type's"
_NAMESAKES = "several symbols have the name, and nothing tells them apart"
_RIVALS = "several objects give it different types, and nothing shows which one the linker chose"
_NO_SECTION = "the symbol is in no section"


@dataclass
class Outcome:
    """A variable that is in none of these was discarded, overridden or declared again."""

    placed: dict[Variable, Place] = field(default_factory=dict)
    externs: list[Variable] = field(default_factory=list)
    unplaced: dict[Variable, str] = field(default_factory=dict)


class Matcher:
    """Statics are matched first: a local symbol that none of them takes may be a hidden global."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        self.outcome = Outcome()
        self.taken: set[Candidate] = set()
        self.contested: list[tuple[list[Variable], Place]] = []
        self.pairs_left = _MOST_PAIRS

    def run(self) -> Outcome:
        variables = self.evidence.variables
        if any(v.settled for v in variables) and all(v.settled or not v.section for v in variables):
            return self.as_before()
        for name, statics in _by_name(v for v in variables if v.linkage == STATIC).items():
            self.match_statics(statics, [c for c in self.evidence.locals.get(name, ()) if c.place])
        for name, namesakes in _by_name(v for v in variables if v.linkage != STATIC).items():
            self.match_global(namesakes, self.evidence.globals.get(name) or self.hidden(namesakes))
        self.settle_by_link_order()
        return self.outcome

    def as_before(self) -> Outcome:
        """The outcome for a file that was mended already, and has not been linked since."""
        for variable in self.evidence.variables:
            if variable.settled:
                self.outcome.placed[variable] = variable.settled
            elif variable.linkage == EXTERN:
                self.outcome.externs.append(variable)
            else:
                self.give_up([variable], "no DATASEC lists it")
        return self.outcome

    def give_up(self, variables: Iterable[Variable], reason: str) -> None:
        self.outcome.unplaced.update(dict.fromkeys(variables, reason))

    def place(self, variable: Variable, candidate: Candidate) -> None:
        assert candidate.place
        self.outcome.placed[variable] = candidate.place
        self.taken.add(candidate)

    def same_object(self, variable: Variable, candidate: Candidate) -> bool:
        """Whether a local symbol may come from the variable's object."""
        unit, evidence = candidate.unit, self.evidence
        if unit is None:
            return True
        return (
            evidence.sources[variable.blob] in (None, unit.file)
            and unit.blob in (None, variable.blob)
            and evidence.units.get(variable.blob, unit) is unit
        )

    def match_statics(self, variables: list[Variable], candidates: list[Candidate]) -> None:
        pairs = len(variables) * max(len(variables), len(candidates)) if candidates else 0
        self.pairs_left -= pairs
        if self.pairs_left < 0 and pairs > 1:
            return self.give_up(variables, _NAMESAKES)
        candidates = [c for c in candidates if c.symbol.visibility == wire.STV_DEFAULT]
        choices: dict[Variable, frozenset[Candidate]] = {}
        homeless = []
        for variable in variables:
            own = [c for c in candidates if self.same_object(variable, c)]
            if variable.section is None and self.evidence.sources[variable.blob]:
                # gcc lists neither thread-local variables nor those that it optimised away.
                own = [c for c in own if c.symbol.type == wire.STT_TLS]
            if fitting := [c for c in own if _fits(variable, c)]:
                alike = [c for c in fitting if c.zeroed == variable.zeroed]
                choices[variable] = frozenset(alike or fitting)
            else:
                homeless.append((variable, own))

        positions = {candidate: position for position, candidate in enumerate(candidates)}
        wanted: set[Candidate] = set()
        for rivals, symbols in _contests(choices):
            wanted |= symbols
            self.pair_off(rivals, sorted(symbols, key=positions.__getitem__), choices)
        for variable, own in homeless:
            if wanted.issuperset(own):
                self.without_symbol(variable)
            else:
                self.give_up([variable], _WRONG_SIZE)

    def pair_off(
        self,
        variables: list[Variable],
        symbols: list[Candidate],
        choices: dict[Variable, frozenset[Candidate]],
    ) -> None:
        """Match statics that compete for these symbols, if their order or their types allow."""
        variables.sort(key=lambda variable: (variable.blob, variable.offset))
        pairs = list(zip(variables, symbols, strict=False))
        interchangeable = len({(v.type_id, choices[v]) for v in variables}) == 1
        # A linker keeps the order of its objects in the blobs, the symbols and each section.
        places = [candidate.place for candidate in symbols if candidate.place]
        ordered = (
            len({(v.blob, v.offset) for v in variables}) == len(variables) == len(symbols)
            and all(a.section == b.section and a.offset < b.offset for a, b in pairwise(places))
            and all(candidate in choices[variable] for variable, candidate in pairs)
        )
        if not (ordered or (interchangeable and len(variables) >= len(symbols))):
            return self.give_up(variables, _NAMESAKES)
        for variable, candidate in pairs:
            self.place(variable, candidate)

    def without_symbol(self, variable: Variable) -> None:
        """Drop a variable that has no symbol, unless the symbol may only have been lost."""
        evidence = self.evidence
        never_emitted = variable.section is None and evidence.sources[variable.blob]
        if variable.name in evidence.renamed and not never_emitted:
            self.give_up([variable], _RENAMED)
        elif not evidence.has_locals and not (never_emitted and evidence.has_symbols):
            self.give_up([variable], _STRIPPED)

    def hidden(self, variables: list[Variable]) -> Candidate | None:
        """The symbol of a global that the linker made local."""
        free = [c for c in self.evidence.locals.get(variables[0].name, ()) if c not in self.taken]
        marked = [c for c in free if c.symbol.visibility != wire.STV_DEFAULT]
        if not marked:
            # A version script makes symbols local and leaves no mark on them.
            self.pairs_left -= len(free) * len(variables)
            if self.pairs_left >= 0:
                marked = [c for c in free if any(self.same_object(v, c) for v in variables)]
        return marked[0] if len(marked) == 1 else None

    def match_global(self, variables: list[Variable], candidate: Candidate | None) -> None:
        definitions = _prefer(variables, lambda variable: variable.linkage != EXTERN)
        if candidate is None:
            if any(c not in self.taken for c in self.evidence.locals.get(variables[0].name, ())):
                self.give_up(definitions[:1], _NAMESAKES)
            elif definitions[0].linkage != EXTERN:
                self.without_symbol(definitions[0])
            elif not self.evidence.has_symbols:
                self.outcome.externs.append(definitions[0])
            return
        symbol = candidate.symbol
        if symbol.undefined or symbol.type == wire.STT_NOTYPE:
            # Defined in a library, or a bare address from a linker script: a mere declaration.
            self.outcome.externs.append(_prefer(variables, lambda v: bool(v.size))[0])
            return
        if candidate.place is None:
            return self.give_up(definitions[:1], _NO_SECTION)
        fitting = [variable for variable in variables if _fits(variable, candidate)]
        if not fitting:
            return self.give_up(definitions[:1], _WRONG_SIZE)
        fitting = _prefer(fitting, lambda v: v.linkage != EXTERN)
        fitting = _prefer(fitting, lambda v: self.same_object(v, candidate))
        # gcc 12 describes a declaration as a definition in .bss.
        fitting = _prefer(fitting, lambda v: v.zeroed == candidate.zeroed)
        fitting = _prefer(fitting, lambda v: v.size == symbol.size)
        first_wins = symbol.binding == wire.STB_WEAK and not candidate.zeroed
        if first_wins or len({variable.type_id for variable in fitting}) == 1:
            self.place(fitting[0], candidate)
        else:
            self.contested.append((fitting, candidate.place))

    def settle_by_link_order(self) -> None:
        """Choose among a global's types by whose variables surround its symbol."""
        sections: dict[int, list[tuple[int, int]]] = defaultdict(list)
        counts = Counter(variable.name for variable in self.evidence.variables)
        for variable, place in self.outcome.placed.items():
            # One of several namesakes may stand for another object's variable of the same type.
            if counts[variable.name] == 1:
                sections[place.section].append((place.offset, variable.blob))
        for anchors in sections.values():
            anchors.sort()
            if any(a[1] > b[1] for a, b in pairwise(anchors)):
                anchors.clear()
        for variables, place in self.contested:
            anchors = sections[place.section]
            before = bisect_left(anchors, place.offset, key=lambda anchor: anchor[0])
            after = bisect_right(anchors, place.offset, key=lambda anchor: anchor[0])
            first = anchors[before - 1][1] if before else 0
            last = anchors[after][1] if after < len(anchors) else len(self.evidence.sources)
            possible = [v for v in variables if first <= v.blob <= last] or variables
            if len({variable.bare_type_id for variable in possible}) == 1:
                self.outcome.placed[possible[0]] = place
            else:
                self.give_up(possible, _RIVALS)


def _contests(
    choices: dict[Variable, frozenset[Candidate]],
) -> list[tuple[list[Variable], set[Candidate]]]:
    """The smallest groups of variables that share no candidate with another group."""
    groups: list[tuple[list[Variable], set[Candidate]]] = []
    for variable, symbols in choices.items():
        joined = [variable], set(symbols)
        apart = []
        for group in groups:
            if symbols.isdisjoint(group[1]):
                apart.append(group)
            else:
                joined[0].extend(group[0])
                joined[1].update(group[1])
        groups = [*apart, joined]
    return groups


def _fits(variable: Variable, candidate: Candidate) -> bool:
    size = candidate.symbol.size
    if variable.size is None:
        return False
    return size == variable.size or (variable.open_ended and size > variable.size)


def _prefer(items: list[_Item], is_better: Callable[[_Item], bool]) -> list[_Item]:
    return [item for item in items if is_better(item)] or items


def _by_name(variables: Iterable[Variable]) -> dict[str, list[Variable]]:
    groups: dict[str, list[Variable]] = defaultdict(list)
    for variable in variables:
        groups[variable.name].append(variable)
    return groups
