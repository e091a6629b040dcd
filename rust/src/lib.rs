//! `btfkit._native`: conversions between Python and the core, a submodule for each subject.

use pyo3::prelude::*;
use pyo3::types::PyString;

mod bpf;
mod builder;
mod check;
mod codec;
mod convert;
mod diff;
mod disasm;
mod dwarf;
mod elf;
mod errors;
mod ext;
mod format;
mod link;
mod merge;
mod process;
mod query;
mod relocate;
mod render;
mod sources;
mod symbols;

#[pymodule(module = "btfkit")]
mod _native {
    use super::*;

    #[pymodule]
    mod bpf {
        #[pymodule_export]
        use crate::bpf::{
            VariableSymbols, check_sections, decode, map_definition, set_type_id, variable_places,
        };
        #[pymodule_export]
        const MAP_NUMBERS: [&str; 7] = btfkit_core::bpf::maps::NUMBERS;
        #[pymodule_export]
        const MAP_TYPES: &str = btfkit_core::bpf::maps::TYPE_NAMES;
        #[pymodule_export]
        const MAX_OBJECT_BYTES: u64 = btfkit_core::limits::MAX_OBJECT_BYTES;
        #[pymodule_export]
        const TYPE_ID_KINDS: [u32; 2] = btfkit_core::format::TYPE_ID_KINDS;
    }

    #[pymodule]
    mod builder {
        #[pymodule_export]
        use crate::builder::{graft, tags_on, whole_pointees};
    }

    #[pymodule]
    mod check {
        #[pymodule_export]
        use crate::check::{downgrade, judge, relocation_faults, rewrite};
    }

    #[pymodule]
    mod codec {
        #[pymodule_export]
        use crate::codec::{Codec, compile};
    }

    #[pymodule]
    mod diff {
        #[pymodule_export]
        use crate::diff::{Entries, apart, compare};
    }

    #[pymodule]
    mod disasm {
        #[pymodule_export]
        use crate::disasm::listing;
    }

    #[pymodule]
    mod dwarf {
        #[pymodule_export]
        use crate::dwarf::{Base, convert, find_debug_file, function_lines, has_dwarf};
    }

    #[pymodule]
    mod elf {
        #[pymodule_export]
        use crate::elf::{
            Gaps, assemble, bpf_object_size, empty_object, headers, owners_of_ids, relocations,
            sorted_entries, symbols, unpacked, with_datasecs,
        };
    }

    #[pymodule]
    mod ext {
        #[pymodule_export]
        use crate::ext::{frame_faults, groups, parse, source_text, without_core_records, write};
    }

    #[pymodule]
    mod format {
        #[pymodule_export]
        use crate::format::{Table, build, id_words, is_type, parse, parse_blobs};
        #[pymodule_export]
        const UNKNOWN_KIND: u8 = btfkit_core::format::Kind::Unknown as u8;
    }

    #[pymodule]
    mod link {
        #[pymodule_export]
        use crate::link::Linker;
    }

    #[pymodule]
    mod merge {
        #[pymodule_export]
        use crate::merge::{IdMap, Merger, shown_pointer_size, usable_cores};
    }

    #[pymodule]
    mod process {
        #[pymodule_export]
        use crate::process::{
            TemporaryFile, exit_when_out_of_memory, has_room_for_thread, regular_files,
            spreadable_seconds,
        };
    }

    #[pymodule]
    mod query {
        #[pymodule_export]
        use crate::query::{Index, nearest};
    }

    #[pymodule]
    mod relocate {
        #[pymodule_export]
        use crate::relocate::{Records, Target, follow, local_value};
    }

    #[pymodule]
    mod render {
        #[pymodule_export]
        use crate::render::{assembly, host_declarations, identifier, member_name, print};
    }

    #[pymodule]
    mod sources {
        #[pymodule_export]
        use crate::sources::{
            Stream, ar_members, btf_section, carry_inline, distill, distill_inline, essentials,
            has_btf_section, inline_section, is_distilled, linux_sections, lists_section,
            open_bytes, open_file, rebase,
        };
        #[pymodule_export]
        const MAX_UNPACKED: usize = btfkit_core::compression::MAX_UNPACKED;
        #[pymodule_export]
        const FREE_EXPANSION: usize = btfkit_core::compression::FREE_EXPANSION;
        #[pymodule_export]
        const EXPANSION_RATIO: usize = btfkit_core::compression::EXPANSION_RATIO;
    }

    #[pymodule]
    mod symbols {
        #[pymodule_export]
        use crate::symbols::{
            Addresses, from_elf, from_kallsyms, from_listing, loaded_sections, traceable,
        };
    }

    #[pymodule_init]
    fn init(root: &Bound<'_, PyModule>) -> PyResult<()> {
        let loaded = root.py().import("sys")?.getattr("modules")?;
        for subject in root.index()? {
            let module = root.as_any().getattr(subject.cast_into::<PyString>()?)?;
            // Each stub would have to repeat this list.
            module.delattr("__all__")?;
            // An extension module is no package, so `import` finds its parts only here.
            loaded.set_item(module.getattr("__name__")?, module)?;
        }
        root.delattr("__all__")?;
        root.setattr("__version__", env!("CARGO_PKG_VERSION"))
    }
}
