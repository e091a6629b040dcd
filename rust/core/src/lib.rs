//! The core of btfkit: whatever touches every type of a kernel, every DIE or every event.
//!
//! Data flows one way: bytes become a [`format::Btf`], a transform makes another, and a writer or
//! renderer turns that into bytes. `format` depends on no other folder.

pub mod archive;
pub mod base;
pub mod bpf;
pub mod check;
pub mod codec;
pub mod compression;
mod control;
mod cpu;
pub mod dedup;
pub mod diff;
pub mod disasm;
pub mod dwarf;
pub mod edit;
pub mod elf;
mod error;
pub mod format;
mod input_file;
pub mod limits;
pub mod link;
pub mod memory;
pub mod merge;
pub mod query;
pub mod relocate;
pub mod render;
pub mod symbols;
mod text;

pub use control::{Control, spreadable_time};
pub use error::{Error, ErrorKind, Result};
