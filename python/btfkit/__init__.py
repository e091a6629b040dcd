"""The toolkit for BTF, the type and line information of BPF programs and the Linux kernel."""

import sys

from ._native import __version__ as __version__

# Each name's module is imported on first use: start-up is a large part of a quick command.
_EXPORTS = {
    "_btf": "Btf",
    "_builder": "Builder BuildResult CodeSection Field Handle ProgramRecords",
    "_check": "Change CheckReport Finding SanitizeReport check sanitize",
    "_codec": "Codec decode",
    "_disasm": "disasm",
    "_distill": "distill",
    "_dump": "dump",
    "_dwarf": "from_dwarf",
    "_elf": "EmbeddedElf embed",
    "_errors": "AmbiguousError BaseMismatchError BtfWarning Error FileError FormatError LimitError "
    "MissingBaseError NoBtfError NotFoundError UsageError",
    "_ext": "CoreKind CoreRecord FuncRecord LineRecord",
    "_link": "link",
    "_load": "kernel load load_all",
    "_merge": "MergedBtf merge",
    "_object": "BpfObject ByName Extern GlobalVariable Map ObjectFunction load_object",
    "_records": "Kind",
    "_relocate": "CompatFinding CompatReport KernelReport RelocatedRecord RelocationReport compat minimize "
    "minimize_all relocate",
    "_show": "show",
    "_types": "Array Composite Const Datasec DatasecEntry DeclTag Enum Enum64 Enumerator Float "
    "Func FuncProto Fwd Int Member MemberPath Parameter Pointer Qualifier Restrict Step Struct "
    "Tracepoint Type TypeTag Typedef Union UnknownType Var Void Volatile",
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names.split()}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = f"{__name__}.{_HOMES[name]}"
    __import__(home)
    value = globals()[name] = getattr(sys.modules[home], name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
