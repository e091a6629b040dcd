"""CO-RE without a kernel: relocation, compatibility and minimal BTF."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .apply import RelocatedRecord as RelocatedRecord
    from .apply import RelocationReport as RelocationReport
    from .apply import relocate as relocate
    from .compatibility import CompatReport as CompatReport
    from .compatibility import KernelReport as KernelReport
    from .compatibility import compat as compat
    from .minimal import minimize as minimize
    from .minimal import minimize_all as minimize_all
    from .needs import CompatFinding as CompatFinding
else:
    # A command imports only its own module, and the disassembler only `values`.
    _HOMES = {
        **dict.fromkeys(("relocate", "RelocationReport", "RelocatedRecord"), ".apply"),
        **dict.fromkeys(
            ("compat", "CompatReport", "KernelReport", "CompatFinding"), ".compatibility"
        ),
        **dict.fromkeys(("minimize", "minimize_all"), ".minimal"),
    }

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_HOMES[name], __name__), name)
