//! The headers, symbols and relocations of an ELF file of any class and byte order.

use std::borrow::Cow;
use std::fmt::Display;
use std::ops::Range;

use object::read::elf::{Crel, CrelIterator, FileHeader, ProgramHeader, SectionHeader, Sym};
use object::{Endianness, Pod, elf, pod};

use super::contents::{Contents, Pieces};
use crate::format::ByteOrder;
use crate::limits::{Budget, MAX_LONG_STRINGS};
use crate::{Error, Result, compression};

pub const MAGIC: &[u8] = b"\x7fELF";

type Elf32 = elf::FileHeader32<Endianness>;
type Elf64 = elf::FileHeader64<Endianness>;

pub struct File<'a> {
    pub contents: &'a Contents<'a>,
    pub is_64: bool,
    pub big_endian: bool,
    pub machine: elf::Machine,
    pub relocatable: bool,
    /// They are not yet known to lie inside the file; `range` checks that.
    pub sections: Vec<Section<'a>>,
    /// The section that holds the sections' names.
    pub names_index: u32,
    /// Where the section table starts.
    pub table_offset: u64,
    pub flags: u32,
}

#[derive(Clone, Copy, Default)]
pub struct Section<'a> {
    pub name: &'a [u8],
    pub name_offset: u32,
    pub kind: elf::SectionType,
    pub flags: elf::SectionFlags,
    pub address: u64,
    pub offset: u64,
    pub size: u64,
    pub link: u32,
    pub info: u32,
    pub align: u64,
    pub entry_size: u64,
}

impl Section<'_> {
    pub fn file_size(&self) -> u64 {
        if matches!(self.kind, elf::SHT_NULL | elf::SHT_NOBITS) { 0 } else { self.size }
    }

    pub fn is_code(&self) -> bool {
        self.kind == elf::SHT_PROGBITS && self.flags.contains(elf::SHF_EXECINSTR)
    }
}

pub struct Segment {
    pub kind: elf::ProgramType,
    pub offset: u64,
    pub address: u64,
    pub file_size: u64,
}

pub struct Symbol<'a> {
    pub name: &'a [u8],
    pub value: u64,
    pub size: u64,
    pub kind: elf::SymbolType,
    pub binding: elf::SymbolBind,
    pub visibility: elf::SymbolVisibility,
    /// 0 unless a section holds it.
    pub section: u32,
    /// SHN_ABS, SHN_COMMON and the like, or else 0.
    pub special: u16,
}

#[derive(Clone, Copy)]
pub struct Relocation {
    pub offset: u64,
    pub kind: u32,
    pub symbol: u32,
    /// `None` if it is stored in the relocated place.
    pub addend: Option<i64>,
}

/// Calls a method that is generic in the file's class.
macro_rules! by_class {
    ($file:ident.$method:ident($($argument:expr),*)) => {
        if $file.is_64 { $file.$method::<Elf64>($($argument),*) }
        else { $file.$method::<Elf32>($($argument),*) }
    };
}

impl<'a> File<'a> {
    pub fn parse(contents: &'a Contents<'a>) -> Result<Self> {
        contents.checked(match &*contents.read(0..contents.size().min(5))? {
            [0x7f, b'E', b'L', b'F', 1] => Self::parse_as::<Elf32>(contents),
            [0x7f, b'E', b'L', b'F', ..] => Self::parse_as::<Elf64>(contents),
            _ => Err(Error::format("not an ELF file")),
        })
    }

    fn parse_as<H: FileHeader<Endian = Endianness>>(contents: &'a Contents<'a>) -> Result<Self> {
        let data = contents.view();
        let header = H::parse(data).map_err(damaged)?;
        let endian = header.endian().map_err(damaged)?;
        let mut file = Self {
            contents,
            is_64: header.is_type_64(),
            big_endian: header.is_big_endian(),
            machine: header.e_machine(endian),
            relocatable: header.e_type(endian) == elf::ET_REL,
            sections: Vec::new(),
            names_index: 0,
            table_offset: header.e_shoff(endian).into(),
            flags: header.e_flags(endian).0,
        };
        file.within(0, table_end(header, endian), "the section table")?;
        let rows = header.section_headers(endian, data).map_err(damaged)?;
        file.sections.extend(rows.iter().map(|row| Section {
            name: &[],
            name_offset: row.sh_name(endian),
            kind: row.sh_type(endian),
            flags: row.sh_flags(endian),
            address: row.sh_addr(endian).into(),
            offset: row.sh_offset(endian).into(),
            size: row.sh_size(endian).into(),
            link: row.sh_link(endian),
            info: row.sh_info(endian),
            align: row.sh_addralign(endian).into(),
            entry_size: row.sh_entsize(endian).into(),
        }));
        if !rows.is_empty() {
            file.names_index = header.shstrndx(endian, data).map_err(damaged)?;
            let names = file.names(file.names_index)?;
            for section in &mut file.sections {
                section.name = names(section.name_offset)?;
            }
        }
        Ok(file)
    }

    pub fn endian(&self) -> Endianness {
        if self.big_endian { Endianness::Big } else { Endianness::Little }
    }

    pub fn byte_order(&self) -> ByteOrder {
        if self.big_endian { ByteOrder::Big } else { ByteOrder::Little }
    }

    pub fn pointer_size(&self) -> u32 {
        if self.is_64 { 8 } else { 4 }
    }

    /// The sections of this name that have bytes. A relocatable link can leave several.
    pub fn filled<'f>(&'f self, name: &'f [u8]) -> impl Iterator<Item = &'f Section<'a>> {
        self.sections.iter().filter(move |section| section.name == name && section.file_size() > 0)
    }

    pub fn has(&self, name: &[u8]) -> bool {
        self.filled(name).next().is_some()
    }

    /// Where a section's bytes are in the file.
    pub fn range(&self, section: &Section) -> Result<Range<u64>> {
        let name = section.name.escape_ascii();
        self.within(section.offset, section.file_size(), format_args!("section '{name}'"))
    }

    fn within(&self, start: u64, size: u64, what: impl Display) -> Result<Range<u64>> {
        let (end, file_size) = (start.saturating_add(size), self.contents.size());
        match size {
            0 => Ok(0..0),
            _ if end <= file_size => Ok(start..end),
            _ => Err(damaged(format_args!(
                "{what} ends at byte {end}, but the file is cut short at {file_size} bytes"
            ))),
        }
    }

    /// A section's bytes, decompressed if need be.
    pub fn unpacked(&self, section: &Section) -> Result<Cow<'a, [u8]>> {
        let stored = self.contents.read(self.range(section)?)?;
        if stored.is_empty() || !section.flags.contains(elf::SHF_COMPRESSED) {
            return Ok(stored);
        }
        let unpacked = compression::elf_section(&stored, self.is_64, self.endian());
        unpacked.map(Cow::Owned).map_err(|error| error.context(section.name.escape_ascii()))
    }

    /// Gives the name at each offset of a string table.
    fn names(&self, index: u32) -> Result<impl Fn(u32) -> Result<&'a [u8]> + use<'a>> {
        let table = self.sections.get(index as usize).filter(|it| it.kind == elf::SHT_STRTAB);
        let table = table.ok_or_else(|| {
            damaged(format_args!(
                "names are said to be in section {index}, which is no string table"
            ))
        })?;
        let range = self.within(table.offset, table.size, "a string table")?;
        let bytes =
            self.contents.checked(Ok(self.contents.view().get(range).unwrap_or_default()))?;
        let limit = MAX_LONG_STRINGS >> 20;
        let refusal = format!("its names overlap so much that they pass the limit of {limit} MiB");
        let budget = Budget::new(MAX_LONG_STRINGS as u64 + table.size, refusal);
        Ok(move |offset: u32| {
            let rest = bytes.get(offset as usize..).unwrap_or_default();
            let length =
                memchr::memchr(0, rest).or((offset == 0).then_some(0)).ok_or_else(|| {
                    damaged(format_args!("a name is outside its string table (offset {offset})"))
                })?;
            budget.spend(length).map(|()| &rest[..length])
        })
    }

    /// The segments, and where their table ends.
    pub fn segments(&self) -> Result<(Vec<Segment>, u64)> {
        by_class!(self.segments_as())
    }

    fn segments_as<H: FileHeader<Endian = Endianness>>(&self) -> Result<(Vec<Segment>, u64)> {
        let (data, endian) = (self.contents.view(), self.endian());
        let header = H::parse(data).map_err(damaged)?;
        let rows = header.program_headers(endian, data).map_err(damaged)?;
        let table = self.within(header.e_phoff(endian).into(), size_of_val(rows) as u64, "")?;
        let segments = rows.iter().filter(|row| row.p_type(endian) != elf::PT_NULL).map(|row| {
            let (offset, file_size) = row.file_range(endian);
            self.within(offset, file_size, "a segment")?;
            let address = row.p_vaddr(endian).into();
            Ok(Segment { kind: row.p_type(endian), offset, address, file_size })
        });
        Ok((segments.collect::<Result<_>>()?, table.end))
    }

    /// The entries of the symbol table in section `index`, with the null one.
    pub fn symbols(&self, index: usize) -> Result<Vec<Symbol<'a>>> {
        by_class!(self.symbols_as(index))
    }

    fn symbols_as<H: FileHeader<Endian = Endianness>>(
        &self,
        index: usize,
    ) -> Result<Vec<Symbol<'a>>> {
        let (table, endian, pieces) = (&self.sections[index], self.endian(), Pieces::default());
        let names = self.names(table.link)?;
        let is_extension =
            |it: &&Section| it.kind == elf::SHT_SYMTAB_SHNDX && it.link as usize == index;
        let far_indices: &[object::U32<Endianness>] = match self.sections.iter().find(is_extension)
        {
            Some(extension) => self.entries(extension, &pieces)?,
            None => &[],
        };
        let range = self.range(table)?;
        let mut symbols =
            Vec::with_capacity((range.end - range.start) as usize / size_of::<H::Sym>());
        self.each_entry(table, |row: &H::Sym| {
            let name = names(row.st_name(endian))?;
            let (section, special) = match (row.st_shndx(endian), far_indices.get(symbols.len())) {
                (elf::SHN_XINDEX, Some(far)) => (far.get(endian), 0),
                (near, _) if near.0 >= 0xFF00 => (0, near.0),
                (near, _) => (near.0.into(), 0),
            };
            if section as usize >= self.sections.len() {
                let name = name.escape_ascii();
                return Err(damaged(format_args!(
                    "symbol '{name}' is in section {section}, which is absent"
                )));
            }
            symbols.push(Symbol {
                name,
                value: row.st_value(endian).into(),
                size: row.st_size(endian).into(),
                kind: row.st_type(),
                binding: row.st_bind(),
                visibility: row.st_visibility(),
                section,
                special,
            });
            Ok(())
        })?;
        Ok(symbols)
    }

    /// Hands `each` the entries of the REL, RELA or CREL section `index`.
    pub fn relocations(
        &self,
        index: usize,
        each: impl FnMut(Relocation) -> Result<()>,
    ) -> Result<()> {
        by_class!(self.relocations_as(&self.sections[index], each))
    }

    fn relocations_as<H: FileHeader<Endian = Endianness>>(
        &self,
        table: &Section,
        mut each: impl FnMut(Relocation) -> Result<()>,
    ) -> Result<()> {
        let plain = |Crel { r_offset, r_sym, r_type, r_addend }, has_addend: bool| {
            let addend = has_addend.then_some(r_addend);
            Relocation { offset: r_offset, kind: r_type.0, symbol: r_sym, addend }
        };
        let (endian, pieces) = (self.endian(), Pieces::default());
        let is_mips64el = self.is_64 && !self.big_endian && self.machine == elf::EM_MIPS;
        match table.kind {
            elf::SHT_RELA => self.each_entry(
                table,
                #[inline(always)]
                |row: &H::Rela| each(plain(Crel::from_rela(row, endian, is_mips64el), true)),
            ),
            elf::SHT_REL => self
                .each_entry(table, |row: &H::Rel| each(plain(Crel::from_rel(row, endian), false))),
            _ => {
                let mut rows = CrelIterator::new(self.entries(table, &pieces)?).map_err(damaged)?;
                let has_addends = rows.is_rela();
                rows.try_for_each(|row| each(plain(row.map_err(damaged)?, has_addends)))
            }
        }
    }

    fn entries<'p, T: Pod>(&'p self, table: &Section, pieces: &'p Pieces) -> Result<&'p [T]> {
        let bytes = self.contents.view_into(pieces).get(self.range(table)?);
        let bytes = self.contents.checked(Ok(bytes.unwrap_or_default()))?;
        pod::slice_from_all_bytes(bytes).map_err(|()| uneven::<T>(table))
    }

    /// Reads a little at a time: the relocations of DWARF are larger than the DWARF.
    #[inline(always)]
    fn each_entry<T: Pod>(
        &self,
        table: &Section,
        mut each: impl FnMut(&T) -> Result<()>,
    ) -> Result<()> {
        let (range, step) = (self.range(table)?, 4096 * size_of::<T>());
        let mut buffer = vec![0; (range.end - range.start).min(step as u64) as usize];
        for start in range.clone().step_by(step) {
            let bytes = &mut buffer[..(range.end - start).min(step as u64) as usize];
            self.contents.read_into(start, bytes)?;
            let rows = pod::slice_from_all_bytes(bytes).map_err(|()| uneven::<T>(table))?;
            for row in rows {
                each(row)?;
            }
        }
        Ok(())
    }
}

#[cold]
fn uneven<T>(table: &Section) -> Error {
    let (name, size, entry) = (table.name.escape_ascii(), table.size, size_of::<T>());
    damaged(format_args!("'{name}' has {size} bytes, which is no multiple of {entry}"))
}

/// The size of the BPF object that `start` begins, as far as those bytes show it: up to the end
/// of its section table, or, once they hold that table, of its last section if that is later.
pub fn bpf_object_size(start: &[u8]) -> Option<u64> {
    let header = Elf64::parse(start).ok()?;
    let endian = header.endian().ok()?;
    // A loader may hold a bare header, to compare files with.
    let is_object = (header.e_machine(endian), header.e_type(endian)) == (elf::EM_BPF, elf::ET_REL)
        && usize::from(header.e_shentsize(endian)) == size_of::<elf::SectionHeader64<Endianness>>()
        && header.e_shnum(endian) > 0
        && header.e_shoff(endian) > 0;
    let rows = is_object.then(|| header.section_headers(endian, start).unwrap_or_default())?;
    let ends = rows.iter().filter_map(|row| row.file_range(endian));
    Some(ends.fold(table_end(header, endian), |end, (at, size)| end.max(at.saturating_add(size))))
}

/// Where the section table ends, unless it has too many entries for the header to count.
fn table_end<H: FileHeader>(header: &H, endian: H::Endian) -> u64 {
    let size = u64::from(header.e_shnum(endian)) * size_of::<H::SectionHeader>() as u64;
    match header.e_shoff(endian).into() {
        0 => 0,
        start => size.saturating_add(start),
    }
}

#[cold]
pub fn damaged(cause: impl Display) -> Error {
    Error::format(format!("damaged ELF file: {cause}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A big-endian BPF object whose sections, after the null one, have these types and bytes.
    /// Section 1 holds all names, and section N is named by its offset N.
    fn object(sections: &[(u32, &[u8])]) -> Vec<u8> {
        let (mut file, mut table) = (vec![0; 64], vec![0; 64]);
        for (name, (kind, bytes)) in (1u64..).zip(sections) {
            let (offset, size) = (file.len() as u64, bytes.len() as u64);
            let row = [name << 32 | u64::from(*kind), 0, 0, offset, size, 1 << 32, 1, 0];
            table.extend(row.map(u64::to_be_bytes).as_flattened());
            file.extend(*bytes);
        }
        file[..20].copy_from_slice(b"\x7fELF\x02\x02\x01\0\0\0\0\0\0\0\0\0\0\x01\0\xf7");
        let start = file.len() as u64;
        file[40..48].copy_from_slice(&start.to_be_bytes());
        file[58..64].copy_from_slice(&[0, 64, 0, sections.len() as u8 + 1, 0, 1]);
        [file, table].concat()
    }

    fn sample(home: u16) -> Vec<u8> {
        let symbol = [1 << 32 | 0x1102_0000 | u64::from(home), 8, 4].map(u64::to_be_bytes);
        let relocation = [16, 7 << 32 | 3, -2i64 as u64].map(u64::to_be_bytes);
        object(&[(3, b"\0abc\0"), (2, symbol.as_flattened()), (4, relocation.as_flattened())])
    }

    #[test]
    fn reads_sections_symbols_and_relocations() {
        let bytes = sample(3);
        let contents = Contents::Borrowed(&bytes);
        let file = File::parse(&contents).unwrap();
        assert_eq!([1, 2, 3].map(|index| file.sections[index].name), [&b"abc"[..], b"bc", b"c"]);
        let symbol = &file.symbols(2).unwrap()[0];
        assert_eq!(
            (symbol.name, symbol.section, symbol.value, symbol.size),
            (&b"abc"[..], 3, 8, 4)
        );
        assert_eq!((symbol.binding, symbol.kind), (elf::STB_GLOBAL, elf::STT_OBJECT));
        let mut found = Vec::new();
        let keep = |it: Relocation| {
            found.push((it.offset, it.symbol, it.kind, it.addend));
            Ok(())
        };
        file.relocations(3, keep).unwrap();
        assert_eq!(found, [(16, 7, 3, Some(-2))]);
    }

    #[test]
    fn a_symbol_is_in_a_section_that_exists_or_in_none() {
        let home = |index| {
            let bytes = sample(index);
            let contents = Contents::Borrowed(&bytes);
            let symbols = File::parse(&contents)?.symbols(2)?;
            Result::Ok((symbols[0].section, symbols[0].special))
        };
        assert_eq!(home(0xFFF1).unwrap(), (0, 0xFFF1));
        assert!(home(4).is_err());
    }

    #[test]
    fn the_header_of_an_embedded_object_tells_how_much_to_read() {
        let bytes = sample(1);
        assert_eq!(bpf_object_size(&bytes[..64]), Some(bytes.len() as u64));
        assert_eq!(bpf_object_size(&bytes[1..]), None);
        assert!(File::parse(&Contents::Borrowed(&bytes[..bytes.len() - 1])).is_err());
    }
}
