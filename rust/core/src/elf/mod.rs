//! ELF files, where pyelftools would be too slow.

mod sections;
mod splice;

pub use sections::{BtfSections, Content, MAGIC, btf_sections};
pub use splice::{splice, use_counts};
