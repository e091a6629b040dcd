"""All the code of an object as one numbered list, with its jumps, calls and symbols resolved."""

from __future__ import annotations

from collections.abc import Iterable

from ..._cached import cached_property
from ..._elf import wire
from ..._errors import LimitError
from ..._object import image as elf
from ..._object import instructions as bpf
from ..._object.instructions import Instruction
from .machine import Address, Region, Value

MAX_INSTRUCTIONS = 1_000_000
"""In one object. The kernel takes no more in a program."""

_ARGUMENTS = 0b111110
_CALLER_SAVED = 0b111111
_FRAME_POINTER = 1 << 10
_COMPARE_AND_EXCHANGE, _LOAD_ACQUIRE = 0xF1, 0x100


class Listing:
    """Instructions go by their number here. What leads out of the code is left unresolved."""

    def __init__(self, image: elf.BpfImage, kconfig: frozenset[str]) -> None:
        self.instructions: list[Instruction] = []
        self.sections: list[str] = []
        self.jumps: dict[int, int] = {}
        self.callees: dict[int, int] = {}
        self.helper_calls: dict[int, int] = {}
        self.addresses: dict[int, Value] = {}
        self.extern_uses: dict[str, list[int]] = {}
        self._numbers: dict[tuple[str, int], int] = {}
        self._section_ends: set[int] = set()
        code = [section for section in image.sections if section.is_code]
        if (count := sum(section.size for section in code) // bpf.SLOT) > MAX_INSTRUCTIONS:
            raise LimitError(
                f"{image.label}: {count} instructions; the limit is {MAX_INSTRUCTIONS}"
            )
        spans = [self._append(section, image.byteorder) for section in code]
        for section, span in zip(code, spans, strict=True):
            symbols = {each.offset: each.symbol for each in image.relocations(section)}
            for at in span:
                self._link(at, symbols.get(self.instructions[at].offset), image, kconfig)
        self.jump_targets = set(self.jumps.values())
        self.entries: dict[int, bool] = {}
        """Where each program starts, and whether it is loaded only on request."""
        self.global_functions: set[int] = set()
        self._find_functions(image)

    def _append(self, section: elf.Section, byteorder: elf.ByteOrder) -> range:
        start = len(self.instructions)
        for instruction in bpf.decode(section.data, byteorder):
            self._numbers.setdefault((section.name, instruction.offset), len(self.instructions))
            self.instructions.append(instruction)
            self.sections.append(section.name)
        self._section_ends.add(len(self.instructions))
        return range(start, len(self.instructions))

    def _link(
        self, at: int, symbol: elf.Symbol | None, image: elf.BpfImage, kconfig: frozenset[str]
    ) -> None:
        instruction = self.instructions[at]
        home = image.section_of(symbol) if symbol else None
        if symbol and not home:
            self.extern_uses.setdefault(symbol.name, []).append(at)
        if instruction.opcode == bpf.WIDE_LOAD and (symbol or instruction.src):
            address = Address(Region.OTHER)
            if symbol and (home.name.startswith(".rodata") if home else symbol.name in kconfig):
                address = Address(Region.LOADER_CONSTANTS)
            elif symbol and home and home.is_code:
                function = self.number_at(home.name, symbol.value + instruction.imm)
                address = address if function is None else Address(Region.FUNCTION, function)
            self.addresses[at] = address
        elif instruction.opcode != bpf.CALL:
            if (target := instruction.jump_target) is not None:
                self._connect(self.jumps, at, self.sections[at], target)
        elif symbol and home:
            self._connect(self.callees, at, home.name, symbol.value + 8 * (instruction.imm + 1))
        elif not symbol and instruction.src == bpf.CALL_FUNCTION:
            target = instruction.offset + 8 * (instruction.imm + 1)
            self._connect(self.callees, at, self.sections[at], target)
        elif not symbol and instruction.src == bpf.CALL_HELPER:
            self.helper_calls[at] = instruction.imm

    def _connect(self, edges: dict[int, int], at: int, section: str, offset: int) -> None:
        if (target := self.number_at(section, offset)) is not None:
            edges[at] = target

    def _find_functions(self, image: elf.BpfImage) -> None:
        exported = {}
        for symbol in image.symbols:
            home = image.section_of(symbol) if symbol.type == wire.STT_FUNC else None
            if not home or (at := self.number_at(home.name, symbol.value)) is None:
                continue
            if home.name != ".text":
                self.entries[at] = home.name.startswith("?")
            elif symbol.binding != wire.STB_LOCAL:
                exported[at] = False
                if symbol.visibility not in (wire.STV_HIDDEN, wire.STV_INTERNAL):
                    self.global_functions.add(at)
        # A library has no programs, but those linked to it will call its functions.
        self.entries = self.entries or exported

    def number_at(self, section: str, byte_offset: int) -> int | None:
        return self._numbers.get((section, byte_offset))

    def following(self, at: int) -> int | None:
        return None if at + 1 in self._section_ends else at + 1

    @staticmethod
    def fetched_register(atomic: Instruction) -> int | None:
        """The register in which an atomic instruction leaves what it read."""
        if atomic.imm == _COMPARE_AND_EXCHANGE:
            return 0
        if atomic.imm == _LOAD_ACQUIRE:
            return atomic.dst
        return atomic.src if atomic.imm & 1 else None

    def _next_in_function(self, at: int) -> list[int]:
        ends = self.instructions[at].opcode in (bpf.EXIT, bpf.GOTO, bpf.LONG_GOTO)
        onward = (self.jumps.get(at), None if ends else self.following(at))
        return [each for each in onward if each is not None]

    @cached_property
    def _successors(self) -> list[list[int]]:
        """Where control can go next, whatever the values, into functions and callbacks too."""
        successors = [self._next_in_function(at) for at in range(len(self.instructions))]
        for at, callee in self.callees.items():
            successors[at].append(callee)
        for at, address in self.addresses.items():
            if isinstance(address, Address) and address.region is Region.FUNCTION:
                successors[at].append(address.offset)
        return successors

    @cached_property
    def _predecessors(self) -> list[list[int]]:
        predecessors: list[list[int]] = [[] for _ in self.instructions]
        for at, successors in enumerate(self._successors):
            for successor in successors:
                predecessors[successor].append(at)
        return predecessors

    def reached_from(self, entry: int) -> set[int]:
        return _closure([entry], self._successors)

    def leading_to(self, places: Iterable[int]) -> set[int]:
        return _closure(places, self._predecessors)

    @cached_property
    def live_registers(self) -> list[int]:
        """Before each instruction, a mask of the registers whose values may still be read."""
        live = [0] * len(self.instructions)
        pending = dict.fromkeys(range(len(live)))
        while pending:
            at, _ = pending.popitem()
            after = 0
            for successor in self._next_in_function(at):
                after |= live[successor]
            read, written = _registers_of(self.instructions[at])
            if (before := read | after & ~written | _FRAME_POINTER) != live[at]:
                live[at] = before
                pending.update(dict.fromkeys(self._predecessors[at]))
        return live


def _closure(starts: Iterable[int], edges: list[list[int]]) -> set[int]:
    found = set(starts)
    pending = list(found)
    while pending:
        new = [each for each in edges[pending.pop()] if each not in found]
        found.update(new)
        pending += new
    return found


def _registers_of(instruction: Instruction) -> tuple[int, int]:
    """Masks of the registers that it may read, and of those that it surely writes."""
    opcode, dst, src = instruction.opcode, 1 << instruction.dst, 1 << instruction.src
    group = opcode & 7
    if opcode in (bpf.CALL, bpf.INDIRECT_CALL):
        return _ARGUMENTS, _CALLER_SAVED
    if opcode == bpf.EXIT:
        return 1, 0
    if opcode in (bpf.GOTO, bpf.LONG_GOTO, bpf.MAY_GOTO):
        return 0, 0
    if group == bpf.LD:
        return 0, dst if opcode == bpf.WIDE_LOAD else _CALLER_SAVED
    if group == bpf.LDX:
        return src, dst
    if group in (bpf.ST, bpf.STX):
        return dst | (src if group == bpf.STX else 0), 0
    operand = src if opcode & bpf.SOURCE_REGISTER else 0
    is_move = group in (bpf.ALU, bpf.ALU64) and opcode & 0xF0 == 0xB0
    return (operand, dst) if is_move else (dst | operand, 0)
