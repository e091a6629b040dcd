//! The list of a file's units, and how to find one from an offset, a signature or a split unit's
//! id.

use gimli::{
    DebugCuIndex, DebugInfo, DebugTuIndex, DebugTypes, IndexSectionId, UnitHeader, UnitIndex,
    UnitType,
};
use hashbrown::HashMap;

use super::Slice;
use super::abbreviations::Abbreviations;
use super::forms::Cursor;
use super::names::Strings;
use crate::Result;
use crate::dwarf::file::{DebugSections, Part};
use crate::dwarf::limits::{Budget, MAX_TABLE_BYTES, MAX_UNITS, bad_dwarf, beyond_limit};

/// Reading a header maps the pages around it, so they are given back after this many bytes of
/// units.
const RELEASE_STRIDE: usize = 4 << 20;

/// Where a unit's share of each section starts in a `.dwp` package; all 0 elsewhere.
#[derive(Clone, Copy, Default)]
pub struct Shares {
    pub abbrev: usize,
    pub str_offsets: usize,
    pub locations: usize,
    pub ranges: usize,
}

pub struct Entry<'a> {
    pub header: UnitHeader<Slice<'a>, usize>,
    /// The unit, with its header.
    pub bytes: &'a [u8],
    pub shares: Shares,
}

impl Entry<'_> {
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

pub struct Catalog<'a> {
    pub sections: &'a DebugSections<'a>,
    /// Those of `.debug_info`, then those of `.debug_types`.
    pub units: Vec<Entry<'a>>,
    pub(super) strings: Strings<'a>,
    info_count: usize,
    by_signature: HashMap<u64, usize>,
    package: UnitIndex<Slice<'a>>,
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
        };
        let mut headers = DebugInfo::new(sections.get(Part::Info), endian).units();
        catalog.list(sections.get(Part::Info), || headers.next())?;
        catalog.info_count = catalog.units.len();
        let mut headers = DebugTypes::new(sections.get(Part::Types), endian).units();
        catalog.list(sections.get(Part::Types), || headers.next())?;

        let type_index =
            DebugTuIndex::new(sections.get(Part::TuIndex), endian).index().map_err(bad_dwarf)?;
        for index in [catalog.package.clone(), type_index] {
            for row in 1..=index.unit_count() {
                let (unit, shares) = catalog.packaged(&index, row)?;
                catalog.units[unit].shares = shares;
            }
        }
        Ok(catalog)
    }

    pub fn abbreviations(&self, index: usize, budget: &Budget) -> Result<Abbreviations> {
        let start = self.units[index].abbreviations_offset();
        let rest = self.sections.get(Part::Abbrev).get(start..).unwrap_or_default();
        let table = &rest[..rest.len().min(MAX_TABLE_BYTES)];
        let mut cursor = Cursor { rest: table, big_endian: self.sections.big_endian };
        let abbreviations = Abbreviations::parse(&mut cursor).ok_or_else(|| {
            bad_dwarf(format_args!(
                "the abbreviations at {start:#x} are cut short, or pass the limit of 1 MiB"
            ))
        })?;
        budget.spend((table.len() - cursor.rest.len()) / 4)?;
        Ok(abbreviations)
    }

    fn list(
        &mut self,
        section: &'a [u8],
        mut next: impl FnMut() -> gimli::Result<Option<UnitHeader<Slice<'a>>>>,
    ) -> Result<()> {
        let (mut end, mut released) = (0, 0);
        while let Some(header) =
            next().map_err(|cause| bad_dwarf(format_args!("unit at {end:#x}: {cause}")))?
        {
            if self.units.len() == MAX_UNITS {
                return Err(beyond_limit(format_args!(
                    "it has more than the limit of {MAX_UNITS} DWARF units"
                )));
            }
            let start = header.offset().0;
            end = start + header.length_including_self();
            let entry = Entry { header, bytes: &section[start..end], shares: Shares::default() };
            if let Some((signature, _)) = entry.defined_type() {
                self.by_signature.entry(signature).or_insert(self.units.len());
            }
            self.units.push(entry);
            if end - released > RELEASE_STRIDE {
                self.sections.contents.release(&section[released..end]);
                released = end;
            }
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
        (within < self.units[index].bytes.len()).then_some((index, within))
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
