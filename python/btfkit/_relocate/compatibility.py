"""Which kernels lack what a BPF object needs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from .._object import load_object
from .._output import printable
from .fleet import for_each_kernel
from .needs import CompatFinding, Needs
from .wording import counted, place

if TYPE_CHECKING:
    from .._sources import Source

_SELF_EXPLAINING = ("field", "type", "enumerator")


@dataclass(frozen=True)
class KernelReport:
    """One kernel's row."""

    kernel: str
    findings: Sequence[CompatFinding]
    """Worst first."""
    unchecked: Sequence[str]
    """The categories for which this kernel's BTF lacks the enum: helper, map type."""

    @property
    def status(self) -> Literal["ok", "unknown", "fail"]:
        severities = {finding.severity for finding in self.findings}
        return "fail" if "fatal" in severities else "unknown" if "unknown" in severities else "ok"

    @property
    def ok(self) -> bool:
        """False only if a miss is fatal."""
        return self.status != "fail"

    def to_dict(self) -> dict[str, Any]:
        findings = [dict(vars(finding)) for finding in self.findings]
        head = {"kernel": self.kernel, "ok": self.ok, "status": self.status}
        return head | {"findings": findings, "unchecked": list(self.unchecked)}

    def _lines(self) -> Iterator[tuple[str, str]]:
        for finding in self.findings:
            if finding.severity in ("fatal", "unknown"):
                yield "FAIL" if finding.severity == "fatal" else "unknown", _describe(finding)
        if self.status == "ok":
            yield "ok", "; ".join(self._remarks())

    def _remarks(self) -> Iterator[str]:
        subjects = dict.fromkeys((f.severity, f.category, f.subject) for f in self.findings)
        for (severity, category), count in Counter(each[:2] for each in subjects).items():
            verb = "is" if count == 1 else "are"
            yield f"{counted(count, f'missing {category}')} {verb} {severity}"
        for category in self.unchecked:
            yield f"{category}s are not checked: this BTF does not list them"


@dataclass(frozen=True)
class CompatReport:
    """What `compat` found: a row for each kernel."""

    object: str
    kernels: Sequence[KernelReport]

    @property
    def ok(self) -> bool:
        """Whether no kernel has a fatal miss. The verifier may still refuse a program."""
        return all(kernel.ok for kernel in self.kernels)

    def to_dict(self) -> dict[str, Any]:
        kernels = [kernel.to_dict() for kernel in self.kernels]
        return {"object": self.object, "ok": self.ok, "kernels": kernels}

    def __str__(self) -> str:
        rows = [
            ("" if number else printable(kernel.kernel), status, printable(text))
            for kernel in self.kernels
            for number, (status, text) in enumerate(kernel._lines())
        ]
        name_width = max((len(row[0]) for row in rows), default=0)
        status_width = max([len("FAIL"), *(len(row[1]) for row in rows)])
        return "\n".join(
            f"{name:<{name_width}}  {status:<{status_width}}  {text}".rstrip()
            for name, status, text in rows
        )

    def __repr__(self) -> str:
        failing = sum(not kernel.ok for kernel in self.kernels)
        return f"<CompatReport {self.object!r}: fails on {failing} of {len(self.kernels)} kernels>"


def _describe(finding: CompatFinding) -> str:
    where = place(finding.file, finding.line, finding.section, finding.byte_offset)
    category = "" if finding.category in _SELF_EXPLAINING else f"{finding.category} "
    return f"{where}  {category}{finding.subject}: {finding.reason}".lstrip()


def compat(
    obj: Source,
    kernels: Source | Iterable[Source],
    *,
    modules: Source | Iterable[Source] = (),
    jobs: int | None = None,
    progress: bool = False,
) -> CompatReport:
    """Find what a BPF object needs that each kernel lacks, and whether that would fail its load.

    `kernels` may be directories and archives. Each of `modules` is added to the kernel that it was
    built for. `progress` draws a bar on standard error. Only what BTF shows is checked: a report
    that is `ok` does not promise that the verifier accepts the programs.
    """
    needs = Needs(load_object(obj))
    checked = for_each_kernel(kernels, modules, needs.check, jobs, progress)
    rows = [KernelReport(each.name, *each.result) for each in checked]
    return CompatReport(needs.obj.name, rows)
