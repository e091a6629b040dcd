//! One or more units, as a [`Node`] for each entry of interest.
//!
//! The units of a tree are numbered end to end, so a reference is one integer, a *position*,
//! whether or not it leaves its unit. Nodes are stored in order of position. A bit for each byte
//! marks where they start, and counting the bits before a position gives the node's index.

use std::ops::Range;
use std::sync::Arc;

use gimli::Encoding;
use hashbrown::HashMap;

use super::calls::{Calls, Scan};
use super::names::Names;
use super::plan::Plans;
use super::stack::Stack;
use super::walk::Walk;
use super::{Catalog, Flags, Node, Tag, Unit, Value};
use crate::dwarf::errors::bad_dwarf;
use crate::dwarf::file::Pieces;
use crate::limits::Budget;
use crate::{Error, Result};

/// What a tree allocates, kept from one task to the next.
#[derive(Default)]
pub struct Buffers {
    pub(super) nodes: Stack<Node>,
    pub(super) starts: Vec<u64>,
    nodes_before: Vec<u32>,
    pub(super) outline: Stack<u32>,
    /// The entries whose children are being read, each with what it has from its own parents.
    pub(super) open: Stack<(u32, Flags)>,
    /// What the next entry has from those.
    pub(super) inherited: Flags,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct UnitKey {
    in_supplement: bool,
    index: usize,
}

/// The units that a tree has or still has to read.
pub(super) struct Scope<'a> {
    own: &'a Catalog<'a>,
    supplement: Option<&'a Catalog<'a>>,
    queue: Vec<UnitKey>,
    positions: HashMap<UnitKey, u32>,
    end: u32,
    /// The part of the own `.debug_info` that the last reference led to, and its position.
    last: (Range<u64>, u32),
}

pub(super) struct Loaded<'a> {
    pub unit: Unit<'a>,
    pub position: u32,
    pub plans: usize,
    pub in_supplement: bool,
}

pub struct Tree<'a> {
    scope: Scope<'a>,
    pub(super) units: Vec<Loaded<'a>>,
    pub(super) plans: Vec<Arc<Plans>>,
    plans_by_table: HashMap<(bool, usize, Encoding), usize>,
    pub names: Names<'a>,
    pub(super) buffers: &'a mut Buffers,
    /// The position from which on nodes are borrowed.
    pub(super) borrowed_from: u32,
    /// Holds the bytes of the units.
    pieces: &'a Pieces,
    pub budget: &'a Budget,
    pub(super) has_annotations: bool,
    /// `None` unless they are wanted.
    pub calls: Option<Calls<'a>>,
}

impl<'a> Scope<'a> {
    fn catalog(&self, in_supplement: bool) -> Option<&'a Catalog<'a>> {
        if in_supplement { self.supplement } else { Some(self.own) }
    }

    /// The position of a unit, which is queued if it is new.
    pub fn admit(&mut self, key: UnitKey) -> Option<u32> {
        if let Some(&position) = self.positions.get(&key) {
            return Some(position);
        }
        let position = self.end;
        let size = self.catalog(key.in_supplement)?.units[key.index].size();
        self.end = position.checked_add(size.try_into().ok()?)?;
        self.positions.insert(key, position);
        self.queue.push(key);
        Some(position)
    }

    /// The position that a reference in `from` names.
    #[inline]
    pub fn follow(&mut self, from: &Loaded, value: Value) -> Option<u32> {
        if let Value::UnitRef(offset) = value {
            return from.position_of(offset);
        }
        let in_info = match value {
            Value::InfoRef(offset) if !from.in_supplement => Some(offset),
            _ => None,
        };
        if let Some(offset) = in_info.filter(|offset| self.last.0.contains(offset)) {
            return Some(self.last.1 + (offset - self.last.0.start) as u32);
        }
        let (key, offset) = self.locate(value, from.in_supplement)?;
        let position = self.admit(key)?;
        if let Some(start) = in_info.map(|it| it - u64::from(offset)) {
            self.last = (start..start + self.own.units[key.index].size() as u64, position);
        }
        Some(position + offset)
    }

    /// The unit and offset named by a reference of a form that can leave its unit.
    pub fn locate(&self, value: Value, from_supplement: bool) -> Option<(UnitKey, u32)> {
        let in_supplement = from_supplement || matches!(value, Value::SupplementRef(_));
        let catalog = self.catalog(in_supplement)?;
        let (index, offset) = match value {
            Value::InfoRef(offset) | Value::SupplementRef(offset) => catalog.holding(offset)?,
            Value::Signature(signature) => catalog.signed(signature)?,
            _ => return None,
        };
        (offset < catalog.units[index].size())
            .then_some((UnitKey { in_supplement, index }, offset as u32))
    }
}

impl Loaded<'_> {
    pub fn position_of(&self, offset: u64) -> Option<u32> {
        (offset < self.unit.bytes.len() as u64).then(|| self.position + offset as u32)
    }
}

impl<'a> Tree<'a> {
    pub fn new(
        own: &'a Catalog<'a>,
        supplement: Option<&'a Catalog<'a>>,
        buffers: &'a mut Buffers,
        pieces: &'a Pieces,
        budget: &'a Budget,
    ) -> Self {
        let names = Names::new(&own.strings);
        (buffers.nodes.len, buffers.outline.len) = (0, 0);
        buffers.starts.clear();
        let scope = Scope {
            own,
            supplement,
            queue: Vec::new(),
            positions: HashMap::new(),
            end: 0,
            last: (0..0, 0),
        };
        Self {
            scope,
            units: Vec::new(),
            plans: Vec::new(),
            plans_by_table: HashMap::new(),
            names,
            buffers,
            borrowed_from: u32::MAX,
            pieces,
            budget,
            has_annotations: false,
            calls: None,
        }
    }

    pub fn with_calls(self, are_wanted: bool) -> Self {
        Self { calls: are_wanted.then(Calls::default), ..self }
    }

    /// Reads the given units and all that they refer to.
    pub fn read(&mut self, roots: &[usize], skeleton: Option<&Unit<'a>>) -> Result<()> {
        roots.iter().try_for_each(|&index| self.add_root(index))?;
        while self.units.len() < self.scope.queue.len() {
            self.walk_next(skeleton)?;
        }
        self.finish();
        Ok(())
    }

    /// Reads one unit, and gives the others that it refers to. If there are any, only `borrow`
    /// makes the tree of use.
    pub fn read_alone(&mut self, index: usize) -> Result<Vec<usize>> {
        self.add_root(index)?;
        self.walk_next(None)?;
        let links: Vec<_> = self.scope.queue[1..].iter().map(|key| key.index).collect();
        if links.is_empty() {
            self.finish();
        }
        Ok(links)
    }

    fn add_root(&mut self, index: usize) -> Result<()> {
        let position = self.scope.admit(UnitKey { in_supplement: false, index });
        position
            .map(drop)
            .ok_or_else(|| Error::limit("units that refer to each other exceed the limit of 4 GiB"))
    }

    fn walk_next(&mut self, skeleton: Option<&Unit<'a>>) -> Result<()> {
        let mut loaded = self.open_next(self.pieces)?;
        if let Some(skeleton) = skeleton {
            loaded.unit.attach(skeleton);
        }
        let first = self.buffers.nodes.len();
        let mut walk = Walk {
            loaded: &loaded,
            scope: &mut self.scope,
            names: &mut self.names,
            budget: self.budget,
        };
        walk.run(&self.plans[loaded.plans], self.buffers)?;
        if let Some(found) = &mut self.calls {
            let abbreviations = &self.plans[loaded.plans].abbreviations;
            Scan {
                loaded: &loaded,
                abbreviations,
                scope: &mut self.scope,
                budget: self.budget,
                found,
            }
            .run(&self.buffers.nodes[first..])?;
        }
        self.units.push(loaded);
        Ok(())
    }

    /// Opens the units that were referred to, without a walk, as long as each `is_fit`.
    #[inline]
    pub(super) fn open_queued(
        &mut self,
        pieces: &'a Pieces,
        is_fit: impl Fn(&Unit, &Plans) -> bool,
    ) -> Result<bool> {
        while self.units.len() < self.scope.queue.len() {
            let loaded = self.open_next(pieces)?;
            if !is_fit(&loaded.unit, &self.plans[loaded.plans]) {
                return Ok(false);
            }
            self.units.push(loaded);
        }
        Ok(true)
    }

    /// Adds the entry at a position in an open unit, with its children. Gives the position behind.
    pub(super) fn walk_branch(&mut self, position: u32) -> Result<u32> {
        let loaded = loaded_at(&self.units, position);
        let mut walk =
            Walk { loaded, scope: &mut self.scope, names: &mut self.names, budget: self.budget };
        let start = (position - loaded.position) as usize;
        Ok(loaded.position + walk.branch(start, &self.plans[loaded.plans], self.buffers)? as u32)
    }

    pub(super) fn finish(&mut self) {
        self.has_annotations = self.may_have(Tag::Annotation);
        let Buffers { starts, nodes_before, .. } = &mut *self.buffers;
        nodes_before.clear();
        let mut count = 0;
        for bits in starts {
            nodes_before.push(count);
            count += bits.count_ones();
        }
    }

    fn open_next(&mut self, pieces: &'a Pieces) -> Result<Loaded<'a>> {
        let key = self.scope.queue[self.units.len()];
        let catalog = self
            .scope
            .catalog(key.in_supplement)
            .ok_or_else(|| bad_dwarf("no supplementary file"))?;
        let entry = &catalog.units[key.index];
        let table = (key.in_supplement, entry.abbreviations_offset(), entry.header.encoding());
        let plans = *self.plans_by_table.entry(table).or_insert(self.plans.len());
        if plans == self.plans.len() {
            self.plans.push(catalog.plans(key.index, self.budget)?);
        }
        let unit = Unit::open(
            catalog,
            key.index,
            &self.plans[plans].abbreviations,
            self.scope.supplement,
            pieces,
            self.budget,
        )?;
        let position = self.scope.positions[&key];
        self.buffers.starts.resize((position as usize + unit.bytes.len()) / 64 + 1, 0);
        Ok(Loaded { unit, position, plans, in_supplement: key.in_supplement })
    }

    /// Whether any abbreviation has this tag.
    pub fn may_have(&self, tag: Tag) -> bool {
        self.plans.iter().any(|plans| plans.has(tag))
    }

    /// The indexes of the nodes that are no mere items.
    pub fn outline(&self) -> &[u32] {
        &self.buffers.outline
    }

    pub fn nodes(&self) -> &[Node] {
        &self.buffers.nodes
    }

    pub fn node(&self, index: usize) -> &Node {
        &self.buffers.nodes[index]
    }

    pub fn name(&self, key: u32) -> &'a [u8] {
        self.names.get(key)
    }

    pub fn units(&self) -> impl Iterator<Item = &Unit<'a>> {
        self.units.iter().map(|loaded| &loaded.unit)
    }

    pub fn children(&self, parent: usize) -> impl Iterator<Item = (usize, &Node)> + Clone {
        let nodes = &self.nodes()[..self.node(parent).end as usize];
        let mut next = parent + 1;
        std::iter::from_fn(move || {
            let child = (next, nodes.get(next)?);
            next = child.1.end as usize;
            Some(child)
        })
    }

    /// The index of the node that starts at `position`.
    #[inline(always)]
    pub fn index_at(&self, position: u32) -> Option<usize> {
        let (word, bit) = (position as usize / 64, 1u64 << (position % 64));
        let starts = *self.buffers.starts.get(word)?;
        (starts & bit != 0)
            .then(|| (self.buffers.nodes_before[word] + (starts & (bit - 1)).count_ones()) as usize)
    }

    pub(super) fn loaded(&self, node: &Node) -> &Loaded<'a> {
        loaded_at(&self.units, node.position)
    }

    /// Whether the node is of another unit than the tree's own, which only refers to it.
    #[inline]
    pub fn is_borrowed(&self, node: &Node) -> bool {
        node.position >= self.borrowed_from
    }

    /// The node that a reference attribute names.
    pub fn referent(&self, node: &Node, attribute: gimli::DwAt) -> Option<usize> {
        self.index_at(self.position_of(node, attribute)?)
    }

    pub(super) fn position_of(&self, node: &Node, attribute: gimli::DwAt) -> Option<u32> {
        let loaded = self.loaded(node);
        match self.attribute(node, attribute)? {
            Value::UnitRef(offset) => loaded.position_of(offset),
            value => {
                let (key, offset) = self.scope.locate(value, loaded.in_supplement)?;
                Some(self.scope.positions.get(&key)? + offset)
            }
        }
    }
}

/// Notes that a node starts at `position`.
#[inline(always)]
pub(super) fn mark(starts: &mut [u64], position: u32) {
    starts[position as usize / 64] |= 1 << (position % 64);
}

pub(super) fn unmark(starts: &mut [u64], position: u32) {
    starts[position as usize / 64] &= !(1 << (position % 64));
}

pub(super) fn is_marked(starts: &[u64], position: u32) -> bool {
    starts[position as usize / 64] >> (position % 64) & 1 != 0
}

fn loaded_at<'u, 'a>(units: &'u [Loaded<'a>], position: u32) -> &'u Loaded<'a> {
    &units[units.partition_point(|loaded| loaded.position <= position) - 1]
}
