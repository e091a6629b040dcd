//! The list of a file's units, and how to find one from an offset, a signature or a split unit's
//! id.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use gimli::{
    DebugCuIndex, DebugInfo, DebugTuIndex, DebugTypes, Encoding, IndexSectionId, Reader,
    RunTimeEndian, UnitHeader, UnitIndex, UnitSectionOffset, UnitType,
};
use hashbrown::HashMap;

use super::Slice;
use super::abbreviations::Abbreviations;
use super::forms::Cursor;
use super::names::Strings;
use super::plan::Plans;
use crate::Result;
use crate::dwarf::errors::bad_dwarf;
use crate::dwarf::file::{DebugSections, Part, Pieces};
use crate::limits::{Budget, MAX_ABBREVIATION_BYTES};

/// After the length, in a type unit of 64-bit DWARF 5.
const LONGEST_HEADER: usize = 28;

/// Units that share an abbreviation table count as many once they have this size together.
const COMMON_BYTES: usize = 1 << 20;

/// Where a unit's share of each section starts in a `.dwp` package; all 0 elsewhere.
#[derive(Clone, Copy, Default)]
pub struct Shares {
    pub abbrev: usize,
    pub str_offsets: usize,
    pub locations: usize,
    pub ranges: usize,
}

pub struct Entry {
    /// Without the unit's entries.
    pub header: UnitHeader<Slice<'static>, usize>,
    pub shares: Shares,
}

impl Entry {
    pub fn size(&self) -> usize {
        self.header.length_including_self()
    }

    pub fn abbreviations_offset(&self) -> usize {
        self.header.debug_abbrev_offset().0.saturating_add(self.shares.abbrev)
    }

    /// The signature of a type unit, and the offset of its type.
    pub fn defined_type(&self) -> Option<(u64, usize)> {
        match self.header.type_() {
            UnitType::Type { type_signature, type_offset }
            | UnitType::SplitType { type_signature, type_offset } => {
                Some((type_signature.0, type_offset.0))
            }
            _ => None,
        }
    }
}

type Prepared = (Encoding, Arc<Plans>);

pub struct Catalog<'a> {
    pub sections: &'a DebugSections<'a>,
    /// Those of `.debug_info`, then those of `.debug_types`.
    pub units: Vec<Entry>,
    pub(super) strings: Strings<'a>,
    info_count: usize,
    by_signature: HashMap<u64, usize>,
    package: UnitIndex<Slice<'a>>,
    /// By their offsets, the abbreviation tables that many units share.
    common_tables: HashMap<usize, Mutex<Option<Prepared>>>,
}

impl<'a> Catalog<'a> {
    pub fn new(sections: &'a DebugSections<'a>) -> Result<Self> {
        let endian = sections.endian();
        let package =
            DebugCuIndex::new(sections.get(Part::CuIndex), endian).index().map_err(bad_dwarf)?;
        let mut catalog = Self {
            sections,
            units: Vec::new(),
            strings: Strings::new(sections.get(Part::Str)),
            info_count: 0,
            by_signature: HashMap::new(),
            package,
            common_tables: HashMap::new(),
        };
        catalog.list(Part::Info)?;
        catalog.info_count = catalog.units.len();
        catalog.list(Part::Types)?;

        let type_index =
            DebugTuIndex::new(sections.get(Part::TuIndex), endian).index().map_err(bad_dwarf)?;
        for index in [catalog.package.clone(), type_index] {
            for row in 1..=index.unit_count() {
                let (unit, shares) = catalog.packaged(&index, row)?;
                catalog.units[unit].shares = shares;
            }
        }
        let runs =
            catalog.units.chunk_by(|a, b| a.abbreviations_offset() == b.abbreviations_offset());
        let is_common = |run: &&[Entry]| {
            run.len() > 1 && run.iter().map(Entry::size).sum::<usize>() >= COMMON_BYTES
        };
        let common =
            runs.filter(is_common).map(|run| (run[0].abbreviations_offset(), Mutex::default()));
        catalog.common_tables = common.collect();
        Ok(catalog)
    }

    /// Whether a unit is one of many that were compiled together, as with full LTO.
    pub fn is_one_of_many(&self, unit: &Entry) -> bool {
        unit.defined_type().is_none()
            && self.common_tables.contains_key(&unit.abbreviations_offset())
    }

    pub(super) fn plans(&self, index: usize, budget: &Budget) -> Result<Arc<Plans>> {
        let (entry, mut own) = (&self.units[index], None);
        let common = self.common_tables.get(&entry.abbreviations_offset());
        let mut common = common.map(|it| it.lock().unwrap_or_else(PoisonError::into_inner));
        let (known, encoding) =
            (common.as_deref_mut().unwrap_or(&mut own), entry.header.encoding());
        if let Some((_, plans)) = known.as_ref().filter(|it| it.0 == encoding) {
            return Ok(plans.clone());
        }
        let plans =
            Plans::new(self.abbreviations(index, budget)?, &entry.header, self.sections.big_endian);
        Ok(known.insert((encoding, Arc::new(plans))).1.clone())
    }

    pub fn abbreviations(&self, index: usize, budget: &Budget) -> Result<Abbreviations> {
        let (start, pieces) = (self.units[index].abbreviations_offset(), Pieces::default());
        // Nothing gives a table's length, and most are short.
        for length in [4 << 10, 32 << 10, MAX_ABBREVIATION_BYTES] {
            let table = self.sections.piece(Part::Abbrev, start, length, &pieces)?;
            let mut cursor = Cursor { rest: table, big_endian: self.sections.big_endian };
            if let Some(abbreviations) = Abbreviations::parse(&mut cursor)
                && (!cursor.rest.is_empty() || length == MAX_ABBREVIATION_BYTES)
            {
                budget.spend_items((table.len() - cursor.rest.len()) / 4)?;
                return Ok(abbreviations);
            }
        }
        Err(bad_dwarf(format_args!(
            "the abbreviations at {start:#x} are cut short, or pass the limit of 1 MiB"
        )))
    }

    /// A unit, with its header.
    pub fn bytes(&'a self, index: usize, pieces: &'a Pieces) -> Result<&'a [u8]> {
        let part = if index < self.info_count { Part::Info } else { Part::Types };
        let entry = &self.units[index];
        self.sections.piece(part, entry.header.offset().0, entry.size(), pieces)
    }

    fn list(&mut self, part: Part) -> Result<()> {
        let (mut start, end) = (0, self.sections.size(part));
        while start < end {
            let pieces = Pieces::default();
            let head = self.sections.piece(part, start, 12 + LONGEST_HEADER, &pieces)?;
            let header = parse_header(head, part, start..end, self.sections.endian())
                .map_err(|cause| bad_dwarf(format_args!("unit at {start:#x}: {cause}")))?;
            let entry = Entry { header, shares: Shares::default() };
            if let Some((signature, _)) = entry.defined_type() {
                self.by_signature.entry(signature).or_insert(self.units.len());
            }
            start += entry.size();
            self.units.push(entry);
        }
        Ok(())
    }

    /// The unit that a row of a package's index describes.
    fn packaged(&self, index: &UnitIndex<Slice>, row: u32) -> Result<(usize, Shares)> {
        let (mut unit, mut shares) = (None, Shares::default());
        for share in index.sections(row).map_err(bad_dwarf)? {
            let offset = share.offset as usize;
            match share.section {
                // GNU dwp lists both sections for every unit.
                _ if share.size == 0 => {}
                IndexSectionId::DebugInfo => {
                    unit = self.holding(offset as u64).map(|(unit, _)| unit)
                }
                IndexSectionId::DebugTypes => {
                    let types = &self.units[self.info_count..];
                    let found =
                        types.binary_search_by_key(&offset, |entry| entry.header.offset().0);
                    unit = found.ok().map(|index| self.info_count + index);
                }
                IndexSectionId::DebugAbbrev => shares.abbrev = offset,
                IndexSectionId::DebugStrOffsets => shares.str_offsets = offset,
                IndexSectionId::DebugLoc | IndexSectionId::DebugLocLists => {
                    shares.locations = offset
                }
                IndexSectionId::DebugRngLists => shares.ranges = offset,
                _ => {}
            }
        }
        Ok((
            unit.ok_or_else(|| bad_dwarf("the package's index names a unit that is not there"))?,
            shares,
        ))
    }

    /// The unit that holds a `.debug_info` offset, and the offset within it.
    pub fn holding(&self, offset: u64) -> Option<(usize, usize)> {
        let offset = usize::try_from(offset).ok()?;
        let after = self.units[..self.info_count]
            .partition_point(|entry| entry.header.offset().0 <= offset);
        let index = after.checked_sub(1)?;
        let within = offset - self.units[index].header.offset().0;
        (within < self.units[index].size()).then_some((index, within))
    }

    /// The type unit with a signature, and the offset of its type.
    pub fn signed(&self, signature: u64) -> Option<(usize, usize)> {
        let index = *self.by_signature.get(&signature)?;
        Some((index, self.units[index].defined_type()?.1))
    }

    /// The unit of a package that belongs to the skeleton with this id.
    pub fn in_package(&self, id: u64) -> Option<usize> {
        self.packaged(&self.package, self.package.find(id)?).ok().map(|(unit, _)| unit)
    }
}

/// The header of the unit that starts `room`, from its first bytes.
fn parse_header(
    head: &[u8],
    part: Part,
    room: Range<usize>,
    endian: RunTimeEndian,
) -> gimli::Result<UnitHeader<Slice<'static>>> {
    let mut rest = Slice::new(head, endian);
    let (length, format) = rest.read_initial_length()?;
    let field_end = usize::from(format.initial_length_size());
    let cut_short = gimli::Error::UnexpectedEof(rest.offset_id());
    if length > room.len() - field_end {
        return Err(cut_short);
    }
    // gimli wants a whole unit, so it is shown one that ends after the header.
    let mut short = head.to_vec();
    let field = &mut short[field_end - usize::from(format.word_size())..field_end];
    field.fill(0);
    field[if endian == RunTimeEndian::Big { field.len() - 1 } else { 0 }] =
        length.min(LONGEST_HEADER) as u8;
    let header = match part {
        Part::Types => DebugTypes::new(&short, endian).units().next(),
        _ => DebugInfo::new(&short, endian).units().next(),
    };
    let header = header?.ok_or(cut_short)?;
    Ok(UnitHeader::new(
        header.encoding(),
        length,
        header.type_(),
        header.debug_abbrev_offset(),
        header.section(),
        UnitSectionOffset(room.start),
        Slice::new(&[], endian),
    ))
}
