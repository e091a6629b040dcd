//! One unit, with the tables of strings, addresses and lists that its entries index.

use gimli::constants::*;
use gimli::{Encoding, UnitType};

use super::abbreviations::Abbreviations;
use super::catalog::{Catalog, Entry};
use super::forms::{Cursor, Value};
use crate::Result;
use crate::dwarf::errors::bad_dwarf;
use crate::dwarf::file::{Part, Pieces};
use crate::limits::Budget;

/// Location lists are read in blocks of this size, with the next block for a list to run on into.
const LIST_BLOCK: usize = 8 << 10;

/// A section of lists, and where the unit's table of offsets starts in it.
#[derive(Clone, Copy, Default)]
pub struct Lists<'a> {
    pub section: &'a [u8],
    base: u64,
}

#[derive(Clone, Copy)]
pub struct Unit<'a> {
    pub entry: &'a Entry,
    /// With the header.
    pub bytes: &'a [u8],
    pub catalog: &'a Catalog<'a>,
    pub encoding: Encoding,
    pub language: DwLang,
    pub base_address: u64,
    /// `.debug_addr`, from the unit's first address.
    pub addresses: &'a [u8],
    /// Where the unit's table of offsets starts among the location lists.
    locations_base: u64,
    pieces: &'a Pieces,
    pub ranges: Lists<'a>,
    /// Ties a skeleton to its split unit.
    pub split_id: Option<u64>,
    /// The `.dwo` file of a skeleton.
    pub split_name: Option<&'a [u8]>,
    pub directory: &'a [u8],
    pub line_program: Option<u64>,
    strings: &'a [u8],
    supplement_strings: &'a [u8],
    str_offsets: &'a [u8],
    /// `.debug_ranges` as a split unit of DWARF 4 sees it.
    split_ranges: &'a [u8],
}

impl<'a> Unit<'a> {
    /// Reads the unit's root entry.
    pub fn open(
        catalog: &'a Catalog<'a>,
        index: usize,
        abbreviations: &Abbreviations,
        supplement: Option<&'a Catalog<'a>>,
        pieces: &'a Pieces,
        budget: &Budget,
    ) -> Result<Self> {
        let (entry, sections) = (&catalog.units[index], catalog.sections);
        let encoding = entry.header.encoding();
        let from = |part, start: u64| sections.get(part).get(start as usize..).unwrap_or_default();
        let mut unit = Self {
            entry,
            bytes: catalog.bytes(index, pieces)?,
            catalog,
            encoding,
            language: DwLang(0),
            base_address: 0,
            addresses: &[],
            locations_base: 0,
            pieces,
            ranges: Lists::default(),
            split_id: None,
            split_name: None,
            directory: &[],
            line_program: None,
            strings: sections.get(Part::Str),
            supplement_strings: supplement.map_or(&[], |catalog| catalog.sections.get(Part::Str)),
            str_offsets: &[],
            split_ranges: &[],
        };
        let root = unit;
        let attribute = |name| root.attribute(abbreviations, entry.header.size_of_header(), name);
        let number = |name| attribute(name).and_then(Value::number);

        // A split unit names no bases: its tables follow their headers, which DWARF 4 lacks.
        let is_modern = encoding.version >= 5;
        let length_size = u64::from(encoding.format.initial_length_size());
        let after_header = |size: u64| if is_modern { length_size + size } else { 0 };
        let str_base = number(DW_AT_str_offsets_base)
            .unwrap_or(entry.shares.str_offsets as u64 + after_header(4));
        unit.str_offsets = from(Part::StrOffsets, str_base);
        if let Some(base) = number(DW_AT_addr_base).or_else(|| number(DW_AT_GNU_addr_base)) {
            unit.addresses = from(Part::Addr, base);
        }
        unit.locations_base = number(DW_AT_loclists_base).unwrap_or(after_header(8));
        unit.ranges = Lists {
            section: from(
                if is_modern { Part::RngLists } else { Part::Ranges },
                entry.shares.ranges as u64,
            ),
            base: number(DW_AT_rnglists_base).unwrap_or(after_header(8)),
        };
        unit.split_ranges = from(Part::Ranges, number(DW_AT_GNU_ranges_base).unwrap_or(0));
        unit.base_address =
            attribute(DW_AT_low_pc).and_then(|value| unit.address(value)).unwrap_or(0);
        unit.language = DwLang(number(DW_AT_language).unwrap_or(0) as u16);
        unit.line_program = number(DW_AT_stmt_list);
        unit.split_id = match entry.header.type_() {
            UnitType::Skeleton(id) | UnitType::SplitCompilation(id) => Some(id.0),
            _ => number(DW_AT_GNU_dwo_id),
        };
        if !sections.split {
            if let Some(name) = attribute(DW_AT_dwo_name).or_else(|| attribute(DW_AT_GNU_dwo_name))
            {
                unit.split_name = Some(unit.text(name, budget)?);
            }
            if let Some(directory) = attribute(DW_AT_comp_dir) {
                unit.directory = unit.text(directory, budget)?;
            }
        }
        Ok(unit)
    }

    /// Takes from a skeleton what the linker had to see, and so was left out of the split unit.
    pub fn attach(&mut self, skeleton: &Unit<'a>) {
        self.addresses = skeleton.addresses;
        self.base_address = skeleton.base_address;
        if self.encoding.version < 5 {
            self.ranges.section = skeleton.split_ranges;
        }
    }

    pub fn cursor<'b>(&self, rest: &'b [u8]) -> Cursor<'b> {
        Cursor { rest, big_endian: self.catalog.sections.big_endian }
    }

    /// An attribute of the entry at `offset` in the unit.
    pub fn attribute(
        &self,
        abbreviations: &Abbreviations,
        offset: usize,
        name: DwAt,
    ) -> Option<Value<'a>> {
        let mut cursor = self.cursor(self.bytes.get(offset..)?);
        let attributes = abbreviations.attributes(abbreviations.index_of(cursor.uleb()?)?);
        let wanted = attributes.iter().position(|attribute| attribute.name() == name)?;
        for attribute in &attributes[..wanted] {
            cursor.value(attribute, self.encoding)?;
        }
        cursor.value(&attributes[wanted], self.encoding)
    }

    #[inline]
    pub fn text(&self, value: Value<'a>, budget: &Budget) -> Result<&'a [u8]> {
        match value {
            Value::Text { rest, length } => budget.charge_string(&rest[..length]),
            Value::Str(offset) => budget.string(self.strings, offset),
            Value::LineStr(offset) => {
                budget.string(self.catalog.sections.get(Part::LineStr), offset)
            }
            Value::SupplementStr(offset) => budget.string(self.supplement_strings, offset),
            Value::StrIndex(index) => budget.string(self.strings, self.indexed_string(index)?),
            _ => Err(bad_dwarf("a name is not a string")),
        }
    }

    #[inline(always)]
    pub fn string_offset(&self, index: u64) -> Option<u64> {
        self.indexed(self.str_offsets, index, self.encoding.format.word_size())
    }

    /// As `string_offset`, with an error.
    #[inline]
    pub fn indexed_string(&self, index: u64) -> Result<u64> {
        self.string_offset(index).ok_or_else(|| bad_dwarf("a string's index is out of range"))
    }

    pub fn address(&self, value: Value) -> Option<u64> {
        match value {
            Value::Address(address) => Some(address),
            Value::AddressIndex(index) => {
                self.indexed(self.addresses, index, self.encoding.address_size)
            }
            Value::AddressPast { index, offset } => {
                Some(self.address(Value::AddressIndex(index))?.wrapping_add(offset.into()))
            }
            _ => None,
        }
    }

    /// Where in its section the list that an attribute names starts.
    pub fn list_offset(&self, lists: Lists<'a>, value: Value) -> Option<usize> {
        let offset = match value {
            Value::ListIndex(index) => {
                let table = lists.section.get(usize::try_from(lists.base).ok()?..)?;
                self.indexed(table, index, self.encoding.format.word_size())?
                    .checked_add(lists.base)?
            }
            _ => value.number()?,
        };
        offset.try_into().ok()
    }

    /// The start of the location list that an attribute names: at least `LIST_BLOCK` bytes of it.
    pub fn location_list(&self, value: Value) -> Option<&'a [u8]> {
        let part = if self.encoding.version >= 5 { Part::LocLists } else { Part::Loc };
        let from = |offset: u64| {
            let at = self.entry.shares.locations.checked_add(offset.try_into().ok()?)?;
            let block = at - at % LIST_BLOCK;
            let piece = self.catalog.sections.piece(part, block, 2 * LIST_BLOCK, self.pieces);
            piece.ok()?.get(at - block..)
        };
        let Value::ListIndex(index) = value else { return from(value.number()?) };
        let (base, word) = (self.locations_base, self.encoding.format.word_size());
        let slot = from(index.checked_mul(word.into())?.checked_add(base)?)?;
        from(self.cursor(slot).uint(word)?.checked_add(base)?)
    }

    /// The view numbers that gcc gives the entries of a location list, two for each.
    pub fn view_list(&self, value: Value) -> Option<&'a [u8]> {
        let base = if self.catalog.sections.split { self.locations_base } else { 0 };
        self.location_list(Value::SectionOffset(value.number()?.checked_add(base)?))
    }

    #[inline]
    fn indexed(&self, table: &'a [u8], index: u64, bytes: u8) -> Option<u64> {
        let mut cursor = self.cursor(table);
        cursor.take(index.checked_mul(bytes.into())?)?;
        cursor.uint(bytes)
    }
}

#[allow(non_upper_case_globals)]
pub fn is_c(language: DwLang) -> bool {
    matches!(language, DW_LANG_C89 | DW_LANG_C | DW_LANG_C99 | DW_LANG_C11 | DW_LANG_C17)
}
