//! The attributes that a [`Node`] does not hold, read again from the file.

use gimli::constants::*;
use gimli::{
    DebugAddr, DebugAddrBase, DebugLoc, DebugLocLists, DebugRanges, DebugRngLists, LocationLists,
    LocationListsOffset, RangeLists, RangeListsOffset, RawLocListEntry,
};

use super::plan::DW_AT_GNU_ANNOTATION;
use super::{Flags, Node, Slice, Tag, Tree, Unit, Value};
use crate::Result;
use crate::dwarf::errors::bad_dwarf;
use crate::limits::{MAX_CHAINED_ANNOTATIONS, MAX_ORIGINS};

/// Only the start of a list says how a function is entered.
const MAX_LIST_ENTRIES: usize = 64;

/// Where a variable lives.
pub enum Location {
    /// `None` in a split file read without its skeleton.
    Address(Option<u64>),
    ThreadLocal,
}

impl<'a> Tree<'a> {
    pub fn unit(&self, node: &Node) -> &Unit<'a> {
        &self.loaded(node).unit
    }

    pub fn attribute(&self, node: &Node, name: DwAt) -> Option<Value<'a>> {
        let loaded = self.loaded(node);
        loaded.unit.attribute(
            &self.plans[loaded.plans].abbreviations,
            (node.position - loaded.position) as usize,
            name,
        )
    }

    pub fn number(&self, node: &Node, name: DwAt) -> Option<u64> {
        self.attribute(node, name)?.number()
    }

    /// An error about a node, which gives its offset as dwarfdump shows it.
    #[cold]
    pub fn fault(&self, node: &Node, what: &str) -> crate::Error {
        let loaded = self.loaded(node);
        let offset =
            loaded.unit.entry.header.offset().0 + (node.position - loaded.position) as usize;
        bad_dwarf(format_args!("the entry at {offset:#x} {what}"))
    }

    /// The node, then those from which it inherits attributes.
    pub fn lineage(&self, index: usize) -> impl Iterator<Item = &Node> + Clone {
        let origin = |&index: &usize| match self.node(index) {
            node if node.has(Flags::ABSTRACT_ORIGIN) => self.referent(node, DW_AT_abstract_origin),
            node if node.has(Flags::SPECIFICATION) => self.referent(node, DW_AT_specification),
            _ => None,
        };
        std::iter::successors(Some(index), origin).take(MAX_ORIGINS).map(|index| self.node(index))
    }

    /// The positions of the entries that a node completes or stands for.
    pub fn origins(&self, node: &Node) -> impl Iterator<Item = u32> {
        const LINKS: [(Flags, DwAt); 3] = [
            (Flags::ABSTRACT_ORIGIN, DW_AT_abstract_origin),
            (Flags::SPECIFICATION, DW_AT_specification),
            (Flags::SIGNATURE, DW_AT_signature),
        ];
        LINKS
            .iter()
            .filter(|link| node.has(link.0))
            .filter_map(|link| self.position_of(node, link.1))
    }

    /// The entry that describes the source code of which this one is an instance, or else this one.
    pub fn source_of(&self, index: usize) -> usize {
        let origin = |&index: &usize| {
            let node = self.node(index);
            node.has(Flags::ABSTRACT_ORIGIN).then(|| self.referent(node, DW_AT_abstract_origin))?
        };
        std::iter::successors(Some(index), origin).take(MAX_ORIGINS).last().unwrap_or(index)
    }

    /// The key of a node's name, which is 0 if that is empty.
    #[inline]
    pub fn own_name(&self, node: &Node) -> u32 {
        if self.names.unbounded(node.name).first() == Some(&0) { 0 } else { node.name }
    }

    /// The key of a node's own or inherited name.
    #[inline]
    pub fn name_key(&self, index: usize) -> u32 {
        let node = self.node(index);
        match self.own_name(node) {
            0 if node.has(Flags::ABSTRACT_ORIGIN) || node.has(Flags::SPECIFICATION) => {
                self.borrowed_name(index)
            }
            name => name,
        }
    }

    /// The key of a node's name, for use by some other record, which pays for it again.
    ///
    /// Once the budget is spent there is no name, and the next charge reports the error.
    pub fn borrowed_name(&self, index: usize) -> u32 {
        let key = self
            .lineage(index)
            .map(|node| self.own_name(node))
            .find(|&name| name != 0)
            .unwrap_or(0);
        let is_paid =
            self.budget.check().and_then(|()| self.budget.charge_string(self.name(key))).is_ok();
        if is_paid { key } else { 0 }
    }

    /// The name of the symbol of a function or variable.
    pub fn symbol_name(&self, index: usize) -> Result<&'a [u8]> {
        let linked =
            self.lineage(index).find(|node| node.has(Flags::LINKAGE_NAME)).and_then(|node| {
                let name = self
                    .attribute(node, DW_AT_linkage_name)
                    .or_else(|| self.attribute(node, DW_AT_MIPS_linkage_name));
                Some(self.unit(node).text(name?, self.budget))
            });
        linked.unwrap_or_else(|| Ok(self.name(self.name_key(index))))
    }

    pub fn is_external(&self, index: usize) -> bool {
        self.lineage(index)
            .any(|node| node.has(Flags::EXTERNAL) && self.number(node, DW_AT_external) != Some(0))
    }

    /// A quick test that spares most nodes a call of [`Self::annotations`].
    #[inline]
    pub fn may_be_annotated(&self, index: usize) -> bool {
        self.has_annotations
            && (self.node(index).end as usize > index + 1
                || self.node(index).has(Flags::ANNOTATION))
    }

    /// The text of a node's annotations of one kind, in source order: clang's children, or GCC's
    /// chain.
    pub fn annotations(&self, index: usize, kind: &[u8]) -> Result<Vec<&'a [u8]>> {
        let node = self.node(index);
        let next =
            |node: &Node| self.referent(node, DW_AT_GNU_ANNOTATION).map(|index| self.node(index));
        let first = node.has(Flags::ANNOTATION).then(|| next(node)).flatten();
        let mut found: Vec<_> =
            std::iter::successors(first, |node| next(node)).take(MAX_CHAINED_ANNOTATIONS).collect();
        found.reverse();
        found.extend(
            self.children(index)
                .map(|(_, child)| child)
                .filter(|child| child.tag == Tag::Annotation),
        );
        self.budget.spend_items(found.len())?;
        let wanted = found.into_iter().filter(|annotation| self.name(annotation.name) == kind);
        let text = |node: &Node| {
            Some(self.unit(node).text(self.attribute(node, DW_AT_const_value)?, self.budget))
        };
        wanted.filter_map(text).collect()
    }

    /// Where each piece of a function's code starts.
    pub fn code_starts(&self, node: &Node) -> Vec<u64> {
        if !node.has(Flags::CODE) {
            return Vec::new();
        }
        let [low_pc, ranges] = [DW_AT_low_pc, DW_AT_ranges].map(|name| self.attribute(node, name));
        self.unit(node).code_starts(low_pc, ranges)
    }

    /// `None` for a variable that has no fixed storage, or that the optimiser took apart.
    pub fn location(&self, node: &Node) -> Option<Location> {
        fixed_location(self.unit(node), self.attribute(node, DW_AT_location)?)
    }

    /// The expressions that say where a parameter is as its function runs, earliest first.
    pub fn location_expressions(&self, node: &Node) -> impl Iterator<Item = &'a [u8]> {
        let unit = self.unit(node);
        let value = self.attribute(node, DW_AT_location);
        let entries = value.into_iter().flat_map(|list| unit.location_entries(list));
        let entries = entries.take(MAX_LIST_ENTRIES);
        let single =
            if let Some(Value::Block(expression)) = value { Some(expression) } else { None };
        single.into_iter().chain(entries.filter_map(|entry| match entry {
            RawLocListEntry::BaseAddress { .. } | RawLocListEntry::BaseAddressx { .. } => None,
            RawLocListEntry::AddressOrOffsetPair { data, .. }
            | RawLocListEntry::StartxEndx { data, .. }
            | RawLocListEntry::StartxLength { data, .. }
            | RawLocListEntry::OffsetPair { data, .. }
            | RawLocListEntry::DefaultLocation { data }
            | RawLocListEntry::StartEnd { data, .. }
            | RawLocListEntry::StartLength { data, .. } => Some(data.0.slice()),
        }))
    }
}

impl<'a> Unit<'a> {
    /// Where each piece of some code starts, by these attributes of its entry.
    pub fn code_starts(&self, low_pc: Option<Value>, ranges: Option<Value>) -> Vec<u64> {
        if let Some(low) = low_pc {
            // LLVM can save relocations by giving an expression.
            return match fixed_location(self, low) {
                Some(Location::Address(address)) => address.into_iter().collect(),
                _ => self.address(low).into_iter().collect(),
            };
        }
        let endian = self.catalog.sections.endian();
        let section = Slice::new(self.ranges.section, endian);
        let lists = RangeLists::new(DebugRanges::from(section), DebugRngLists::from(section));
        let addresses = DebugAddr::from(Slice::new(self.addresses, endian));
        let ranges = ranges.and_then(|value| {
            let offset = RangeListsOffset(self.list_offset(self.ranges, value)?);
            lists
                .ranges(offset, self.encoding, self.base_address, &addresses, DebugAddrBase(0))
                .ok()
        });
        let Some(mut ranges) = ranges else { return Vec::new() };
        let entries = std::iter::from_fn(|| {
            let raw = ranges.next_raw().ok()??;
            ranges.convert_raw(raw).ok()
        });
        entries.take(MAX_LIST_ENTRIES).flatten().map(|range| range.begin).collect()
    }

    /// The entries of the location list that an attribute names, if it names one.
    pub fn location_entries(
        &self,
        list: Value,
    ) -> impl Iterator<Item = RawLocListEntry<Slice<'a>>> + use<'a> {
        let mut entries = self.location_list(list).and_then(|bytes| {
            let section = Slice::new(bytes, self.catalog.sections.endian());
            let lists = LocationLists::new(DebugLoc::from(section), DebugLocLists::from(section));
            let offset = LocationListsOffset(0);
            match self.catalog.sections.split {
                true => lists.raw_locations_dwo(offset, self.encoding).ok(),
                false => lists.raw_locations(offset, self.encoding).ok(),
            }
        });
        std::iter::from_fn(move || entries.as_mut()?.next().ok()?)
    }
}

/// The place that an expression gives, if it needs no running program.
#[allow(non_upper_case_globals)]
fn fixed_location(unit: &Unit, value: Value) -> Option<Location> {
    let Value::Block(expression) = value else { return None };
    let mut cursor = unit.cursor(expression);
    let address = match DwOp(cursor.byte()?) {
        DW_OP_addr => Some(cursor.uint(unit.encoding.address_size)?),
        DW_OP_addrx | DW_OP_GNU_addr_index => unit.address(Value::AddressIndex(cursor.uleb()?)),
        DW_OP_const4u => cursor.take(4).and(Some(None))?,
        DW_OP_const8u => cursor.take(8).and(Some(None))?,
        DW_OP_constx | DW_OP_GNU_const_index => cursor.uleb().and(Some(None))?,
        _ => return None,
    };
    let mut offset = 0u64;
    while let Some(operation) = cursor.byte() {
        offset = offset.wrapping_add(match DwOp(operation) {
            DW_OP_form_tls_address | DW_OP_GNU_push_tls_address if cursor.rest.is_empty() => {
                return Some(Location::ThreadLocal);
            }
            // LLVM merges small variables into one symbol on some machines.
            DW_OP_plus_uconst => cursor.uleb()?,
            DW_OP_const4u => cursor.uint(4).filter(|_| cursor.byte() == Some(DW_OP_plus.0))?,
            _ => return None,
        });
    }
    Some(Location::Address(address.map(|address| address.wrapping_add(offset))))
}
