//! The BTF and `.BTF.ext` formats: reading, the type table in memory, and writing.

mod append;
mod buffer;
mod distilled;
mod ext;
mod header;
mod kind;
mod location;
mod names;
mod parse;
pub mod scope;
mod size;
#[cfg(test)]
pub(crate) mod sketch;
mod strings;
mod table;
mod view;

pub use append::{Appender, NewMember};
pub use buffer::Buffer;
pub use ext::{
    CoreRecord, Ext, ExtPart, ExtSection, FuncRecord, LineRecord, TYPE_ID_KINDS, line_and_column,
    source_text,
};
pub use header::{ByteOrder, Header};
pub(crate) use kind::{Field, rewrite};
pub use kind::{Info, Kind, Layout, record_words, string_slots, type_slots};
pub use location::{FRAME_BASE, Location, Site};
pub(crate) use strings::{check_strings_len, string_at};
pub use table::Btf;
pub use view::{Array, Enumerator, Int, Member, Param, Placement, Type};

/// A type's number. 0 is void; a split table's own ids follow its base's.
pub type TypeId = u32;

/// A byte offset into the strings of a table and its bases. 0 is the empty string.
pub type StrOffset = u32;

/// The largest id and string offset that libbpf reads. The kernel's lower limits are `check`'s job.
pub const MAX_INDEX: u32 = 0x7FFF_FFFF;
