//! Opening a file's BTF on the right base.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use crate::format::{Btf, Buffer, ByteOrder};
use crate::{Error, ErrorKind, Result, elf};

/// The BTF of a raw blob or an ELF file.
pub fn open(bytes: &[u8], base: Option<Arc<Btf>>) -> Result<Btf> {
    if bytes.starts_with(elf::MAGIC) { open_elf(bytes, base) } else { Btf::parse(bytes, base) }
}

/// As `open`, for a regular file; `None` if it is anything else, such as a pipe or an archive.
///
/// Raw BTF is read into `buffer`, which `Btf::into_buffer` gives back.
pub fn open_file(path: &Path, base: Option<Arc<Btf>>, mut buffer: Buffer) -> Result<Option<Btf>> {
    // Opening a named pipe would take its data from whoever reads it next.
    let metadata = std::fs::metadata(path)?;
    if !metadata.is_file() {
        return Ok(None);
    }
    let (file, mut magic) = (File::open(path)?, [0; 4]);
    if file.read_exact_at(&mut magic, 0).is_err() {
        return Ok(None);
    }
    if magic == elf::MAGIC {
        return open_elf(&object::ReadCache::new(file), base).map(Some);
    }
    if ByteOrder::of_magic(&magic).is_none() {
        return Ok(None);
    }
    buffer.read_from(&file, metadata.len() as usize)?;
    Btf::from_buffer(buffer, base).map(Some)
}

fn open_elf<'a>(data: impl object::ReadRef<'a>, base: Option<Arc<Btf>>) -> Result<Btf> {
    let sections = elf::btf_sections(data)?;
    if sections.btf.is_empty() {
        return Err(Error::new(ErrorKind::NoBtf, "it has no .BTF section: compile it with -g"));
    }
    let bytes: Vec<_> = sections.btf.iter().map(|content| content.bytes).collect();
    Ok(Btf::parse(&bytes.concat(), base)?.with_pointer_size(Some(sections.pointer_size)))
}
