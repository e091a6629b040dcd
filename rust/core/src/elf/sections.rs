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
    found.map_err(|error| Error::format(format!("the ELF file is cut short or damaged: {error}")))
}

fn find<'a, Elf: FileHeader<Endian = Endianness>>(
    data: impl ReadRef<'a>,
) -> object::Result<BtfSections<'a>> {
    let header = Elf::parse(data)?;
    let endian = header.endian()?;
    let is_64 = header.is_type_64();
    let pointer_size = if is_64 { 8 } else { 4 };
    let mut found =
        BtfSections { btf: Vec::new(), distilled_base: None, pointer_size, is_64, endian };
    let table = header.sections(endian, data)?;
    for section in table.iter() {
        let content = || {
            let compressed = section.compression(endian, data)?.is_some();
            section.data(endian, data).map(|bytes| Content { bytes, compressed })
        };
        match table.section_name(endian, section)? {
            b".BTF" => found.btf.push(content()?),
            b".BTF.base" => found.distilled_base = Some(content()?),
            _ => {}
        }
    }
    found.btf.retain(|content| !content.bytes.is_empty());
    Ok(found)
}
