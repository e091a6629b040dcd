"""BPF objects: their programs, maps, variables, externs and source lines."""

from .by_name import ByName
from .maps import Map
from .object import BpfObject, load_object
from .symbols import Extern, GlobalVariable, ObjectFunction

__all__ = [
    "BpfObject",
    "ByName",
    "Extern",
    "GlobalVariable",
    "Map",
    "ObjectFunction",
    "load_object",
]
