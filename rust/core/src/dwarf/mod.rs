//! BTF from DWARF.
