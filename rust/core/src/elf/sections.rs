//! Finding the BTF sections of an ELF file, reading no more of it than that takes.

use object::elf::{FileHeader32, FileHeader64};
use object::read::elf::{FileHeader, SectionHeader};
use object::{Endianness, ReadRef};

use crate::{Error, Result};

pub const MAGIC: &[u8] = b"\x7fELF";

/// A section's bytes as the file holds them.
#[derive(Clone, Copy)]
pub struct Content<'a> {
    pub bytes: &'a [u8],
    /// If so, the bytes start with a compression header.
    pub compressed: bool,
}

pub struct BtfSections<'a> {
    /// Every `.BTF`; a relocatable link can leave several.
    pub btf: Vec<Content<'a>>,
    pub distilled_base: Option<Content<'a>>,
    pub pointer_size: u32,
    pub is_64: bool,
    pub endian: Endianness,
}

/// `data` is a byte slice, or an `object::ReadCache` over a file.
pub fn btf_sections<'a>(data: impl ReadRef<'a>) -> Result<BtfSections<'a>> {
    let is_64 = data.read_bytes_at(4, 1) == Ok(&[2]);
    let found = if is_64 { find::<FileHeader64<_>>(data) } else { find::<FileHeader32<_>>(data) };
    let damaged = |why| Error::format(format!("the ELF file is cut short or damaged: {why}"));
    found
        .map_err(|error| damaged(error.to_string()))?
        .ok_or_else(|| damaged("its BTF sections are larger than the file".into()))
}

/// `None` if the sections overlap so much that reading them could take any amount of memory.
fn find<'a, Elf: FileHeader<Endian = Endianness>>(
    data: impl ReadRef<'a>,
) -> object::Result<Option<BtfSections<'a>>> {
    let header = Elf::parse(data)?;
    let endian = header.endian()?;
    let is_64 = header.is_type_64();
    let pointer_size = if is_64 { 8 } else { 4 };
    let mut found =
        BtfSections { btf: Vec::new(), distilled_base: None, pointer_size, is_64, endian };
    let table = header.sections(endian, data)?;
    let mut room = data.len().unwrap_or(0);
    for section in table.iter() {
        let name = table.section_name(endian, section)?;
        let Some((_, size)) =
            section.file_range(endian).filter(|_| matches!(name, b".BTF" | b".BTF.base"))
        else {
            continue;
        };
        let Some(rest) = room.checked_sub(size) else { return Ok(None) };
        room = rest;
        let compressed = section.compression(endian, data)?.is_some();
        let content = Content { bytes: section.data(endian, data)?, compressed };
        match name {
            b".BTF" => found.btf.push(content),
            _ => found.distilled_base = Some(content),
        }
    }
    found.btf.retain(|content| !content.bytes.is_empty());
    Ok(Some(found))
}
