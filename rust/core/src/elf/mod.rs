//! ELF files, where pyelftools would be too slow.

mod sections;

pub use sections::{BtfSections, Content, MAGIC, btf_sections};
