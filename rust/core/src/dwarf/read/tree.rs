//! Walks units once, keeping a [`Node`] for each entry of interest.
//!
//! The units of a tree are numbered end to end, so a reference is one integer, a *position*, whether or not it
//! leaves its unit. Nodes are stored in order of position. A bit for each byte marks where they start, and counting
//! the bits before a position gives the node's index.

use gimli::{Encoding, constants};
use hashbrown::HashMap;

use super::forms::{Cursor, Value};
use super::names::Names;
use super::plan::{Layout, Naming, Plan, Plans, Role, Step, WINDOW};
use super::{Catalog, Flags, Node, Tag, Unit};
use crate::Result;
use crate::dwarf::limits::{Budget, MAX_NODES, bad_dwarf, beyond_limit};

/// On the stack of open entries, one that has no node.
const NO_NODE: u32 = u32::MAX;

/// What a tree allocates, kept from one task to the next.
#[derive(Default)]
pub struct Buffers {
    nodes: Vec<Node>,
    starts: Vec<u64>,
    nodes_before: Vec<u32>,
    open: Vec<u32>,
}

/// What to do on meeting a reference to another unit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Links {
    Follow,
    GiveUp,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct UnitKey {
    in_supplement: bool,
    index: usize,
}

/// The units that a tree has or still has to read.
struct Scope<'a> {
    own: &'a Catalog<'a>,
    supplement: Option<&'a Catalog<'a>>,
    queue: Vec<UnitKey>,
    positions: HashMap<UnitKey, u32>,
    end: u32,
}

pub(super) struct Loaded<'a> {
    pub unit: Unit<'a>,
    pub position: u32,
    pub plans: usize,
    in_supplement: bool,
}

pub struct Tree<'a> {
    scope: Scope<'a>,
    pub(super) units: Vec<Loaded<'a>>,
    pub(super) plans: Vec<Plans>,
    plans_by_table: HashMap<(bool, usize, Encoding), usize>,
    pub names: Names<'a>,
    buffers: &'a mut Buffers,
    pub budget: &'a Budget,
    pub(super) has_annotations: bool,
}

impl<'a> Scope<'a> {
    fn catalog(&self, in_supplement: bool) -> Option<&'a Catalog<'a>> {
        if in_supplement { self.supplement } else { Some(self.own) }
    }

    /// The position of a unit, which is queued if it is new.
    fn admit(&mut self, key: UnitKey) -> Option<u32> {
        if let Some(&position) = self.positions.get(&key) {
            return Some(position);
        }
        let position = self.end;
        let size = self.catalog(key.in_supplement)?.units[key.index].bytes.len();
        self.end = position.checked_add(size.try_into().ok()?)?;
        self.positions.insert(key, position);
        self.queue.push(key);
        Some(position)
    }

    /// The unit and offset named by a reference of a form that can leave its unit.
    fn locate(&self, value: Value, from_supplement: bool) -> Option<(UnitKey, u32)> {
        let in_supplement = from_supplement || matches!(value, Value::SupplementRef(_));
        let catalog = self.catalog(in_supplement)?;
        let (index, offset) = match value {
            Value::InfoRef(offset) | Value::SupplementRef(offset) => catalog.holding(offset)?,
            Value::Signature(signature) => catalog.signed(signature)?,
            _ => return None,
        };
        (offset < catalog.units[index].bytes.len())
            .then_some((UnitKey { in_supplement, index }, offset as u32))
    }
}

impl Loaded<'_> {
    fn position_of(&self, offset: u64) -> Option<u32> {
        (offset < self.unit.entry.bytes.len() as u64).then(|| self.position + offset as u32)
    }
}

impl<'a> Tree<'a> {
    pub fn new(
        own: &'a Catalog<'a>,
        supplement: Option<&'a Catalog<'a>>,
        buffers: &'a mut Buffers,
        budget: &'a Budget,
    ) -> Self {
        let names = Names::new(&own.strings);
        buffers.nodes.clear();
        buffers.starts.clear();
        let scope = Scope { own, supplement, queue: Vec::new(), positions: HashMap::new(), end: 0 };
        Self {
            scope,
            units: Vec::new(),
            plans: Vec::new(),
            plans_by_table: HashMap::new(),
            names,
            buffers,
            budget,
            has_annotations: false,
        }
    }

    /// Reads the given units and all that they refer to. Gives `false` if it gave up at a link.
    pub fn read(
        &mut self,
        roots: &[usize],
        skeleton: Option<&Unit<'a>>,
        links: Links,
    ) -> Result<bool> {
        for &index in roots {
            let admitted = self.scope.admit(UnitKey { in_supplement: false, index });
            admitted.ok_or_else(|| {
                beyond_limit("units that refer to each other exceed the limit of 4 GiB")
            })?;
        }
        while let Some(&key) = self.scope.queue.get(self.units.len()) {
            let mut loaded = self.open(key)?;
            if let Some(skeleton) = skeleton {
                loaded.unit.attach(skeleton);
            }
            let end = loaded.position as usize + loaded.unit.entry.bytes.len();
            self.buffers.starts.resize(end / 64 + 1, 0);
            let mut walk = Walk {
                loaded: &loaded,
                scope: &mut self.scope,
                names: &mut self.names,
                budget: self.budget,
                links,
                gave_up: false,
            };
            if !walk.run(&self.plans[loaded.plans], self.buffers)? {
                return Ok(false);
            }
            self.has_annotations |= self.plans[loaded.plans].has_annotations();
            self.units.push(loaded);
        }
        let Buffers { nodes, starts, nodes_before, .. } = &mut *self.buffers;
        nodes.iter_mut().for_each(|node| node.name = self.names.settle(node.name));
        nodes_before.clear();
        let mut count = 0;
        for bits in starts {
            nodes_before.push(count);
            count += bits.count_ones();
        }
        Ok(true)
    }

    fn open(&mut self, key: UnitKey) -> Result<Loaded<'a>> {
        let catalog = self
            .scope
            .catalog(key.in_supplement)
            .ok_or_else(|| bad_dwarf("no supplementary file"))?;
        let entry = &catalog.units[key.index];
        let table = (key.in_supplement, entry.abbreviations_offset(), entry.header.encoding());
        let plans = *self.plans_by_table.entry(table).or_insert(self.plans.len());
        if plans == self.plans.len() {
            let abbreviations = catalog.abbreviations(key.index, self.budget)?;
            self.plans.push(Plans::new(abbreviations, &entry.header, catalog.sections.big_endian));
        }
        let unit = Unit::open(
            catalog,
            key.index,
            &self.plans[plans].abbreviations,
            self.scope.supplement,
            self.budget,
        )?;
        Ok(Loaded {
            unit,
            position: self.scope.positions[&key],
            plans,
            in_supplement: key.in_supplement,
        })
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
    #[inline]
    pub fn index_at(&self, position: u32) -> Option<usize> {
        let (word, bit) = (position as usize / 64, 1u64 << (position % 64));
        let starts = *self.buffers.starts.get(word)?;
        (starts & bit != 0)
            .then(|| (self.buffers.nodes_before[word] + (starts & (bit - 1)).count_ones()) as usize)
    }

    pub(super) fn loaded(&self, node: &Node) -> &Loaded<'a> {
        &self.units[self.units.partition_point(|loaded| loaded.position <= node.position) - 1]
    }

    /// The node that a reference attribute names.
    pub fn referent(&self, node: &Node, attribute: gimli::DwAt) -> Option<usize> {
        let loaded = self.loaded(node);
        self.index_at(match self.attribute(node, attribute)? {
            Value::UnitRef(offset) => loaded.position_of(offset)?,
            value => {
                let (key, offset) = self.scope.locate(value, loaded.in_supplement)?;
                self.scope.positions.get(&key)? + offset
            }
        })
    }
}

/// One pass over one unit.
struct Walk<'w, 'a> {
    loaded: &'w Loaded<'a>,
    scope: &'w mut Scope<'a>,
    names: &'w mut Names<'a>,
    budget: &'a Budget,
    links: Links,
    gave_up: bool,
}

impl<'a> Walk<'_, 'a> {
    fn run(&mut self, plans: &Plans, buffers: &mut Buffers) -> Result<bool> {
        let Buffers { nodes, starts, open, .. } = buffers;
        let entry = self.loaded.unit.entry;
        let mut cursor = self
            .loaded
            .unit
            .cursor(entry.bytes.get(entry.header.header_size()..).unwrap_or_default());
        // The depths of the outermost open function and pruned entry.
        let (mut function_depth, mut pruned_depth) = (usize::MAX, usize::MAX);
        open.clear();
        while !cursor.rest.is_empty() {
            let offset = entry.bytes.len() - cursor.rest.len();
            let code = cursor.uleb().ok_or_else(|| self.fault(offset, "is cut short"))?;
            if code == 0 {
                // Whatever follows the end of the root is padding.
                let Some(index) = open.pop() else { break };
                if index != NO_NODE {
                    nodes[index as usize].end = nodes.len() as u32;
                }
                if open.len() == function_depth {
                    function_depth = usize::MAX;
                }
                if open.len() == pruned_depth {
                    pruned_depth = usize::MAX;
                }
                continue;
            }
            let plan =
                plans.get(code).ok_or_else(|| self.fault(offset, "has no valid abbreviation"))?;
            let keep = plan.tag.is_kept() && pruned_depth == usize::MAX;
            let mut node = Node {
                position: self.loaded.position + offset as u32,
                end: nodes.len() as u32 + 1,
                name: 0,
                target: 0,
                byte_size: 0,
                bit_size: 0,
                value: 0,
                flags: plan.flags,
                tag: plan.tag,
            };
            let sibling = match (&plan.layout, cursor.rest.first_chunk::<WINDOW>()) {
                (Some(layout), Some(window)) => {
                    cursor.rest = &cursor.rest[usize::from(layout.size)..];
                    if keep {
                        self.read_fixed(layout, window, &mut node)?;
                    }
                    layout.sibling.read(window) as usize
                }
                _ => {
                    let sibling =
                        self.read_stepwise(plan, &plans.steps, &mut cursor, &mut node, keep)?;
                    if self.gave_up {
                        return Ok(false);
                    }
                    sibling
                }
            };
            if keep {
                if function_depth != usize::MAX {
                    node.flags.set(Flags::LOCAL);
                }
                // A variant part and its variants are as large as the type that they are part of.
                if matches!(node.tag, Tag::VariantPart | Tag::Variant)
                    && let Some(parent) = open.last().and_then(|&parent| nodes.get(parent as usize))
                {
                    node.byte_size = parent.byte_size;
                }
                starts[node.position as usize / 64] |= 1 << (node.position % 64);
                if nodes.len() == nodes.capacity() {
                    grow(nodes)?;
                }
                nodes.push(node);
            }
            if !plan.has_children {
                continue;
            }
            match plan.tag {
                Tag::Pruned
                    if (entry.bytes.len() - cursor.rest.len()..entry.bytes.len())
                        .contains(&sibling) =>
                {
                    cursor.rest = &entry.bytes[sibling..];
                    continue;
                }
                Tag::Pruned => pruned_depth = pruned_depth.min(open.len()),
                Tag::Function => function_depth = function_depth.min(open.len()),
                _ => {}
            }
            if open.len() == open.capacity() {
                grow(open)?;
            }
            open.push(if keep { node.end - 1 } else { NO_NODE });
        }
        for &index in open.iter().filter(|&&index| index != NO_NODE) {
            nodes[index as usize].end = nodes.len() as u32;
        }
        Ok(true)
    }

    #[inline(always)]
    fn read_fixed(
        &mut self,
        layout: &Layout,
        window: &[u8; WINDOW],
        node: &mut Node,
    ) -> Result<()> {
        node.byte_size = layout.byte_size.read(window);
        node.bit_size = layout.bit_size.read(window);
        node.value = layout.value.read(window).into();
        let target = layout.target.read(window);
        if target != 0 {
            node.target =
                self.loaded.position_of(target.into()).ok_or_else(|| self.dangling(node))?;
        }
        let name = layout.name.read(window).into();
        match layout.naming {
            Naming::None => {}
            Naming::Offset => node.name = self.name(Value::Str(name))?,
            Naming::Index => node.name = self.name(Value::StrIndex(name))?,
        }
        Ok(())
    }

    /// Gives the offset of a pruned entry's sibling, or 0.
    fn read_stepwise(
        &mut self,
        plan: &Plan,
        steps: &[Step],
        cursor: &mut Cursor<'a>,
        node: &mut Node,
        keep: bool,
    ) -> Result<usize> {
        const UNREADABLE: &str = "is cut short, or has an attribute of an unknown form";
        let offset = (node.position - self.loaded.position) as usize;
        let unit = &self.loaded.unit;
        let mut sibling = 0;
        for step in &steps[plan.steps.clone()] {
            let value = cursor
                .take(step.gap as u64)
                .and_then(|_| cursor.value(&step.attribute, unit.encoding));
            let value = value.ok_or_else(|| self.fault(offset, UNREADABLE))?;
            let narrow = || value.number().map(|number| number.try_into().unwrap_or(u32::MAX));
            match (step.role, value) {
                (Role::Sibling, Value::UnitRef(offset)) => sibling = offset as usize,
                _ if !keep => {}
                (Role::Name, _) => node.name = self.name(value)?,
                (Role::Target, _) => {
                    node.target = self.follow(value).ok_or_else(|| self.dangling(node))?
                }
                (Role::Link, _) => _ = self.follow(value).ok_or_else(|| self.dangling(node))?,
                (Role::ByteSize, _) => match narrow() {
                    Some(size) => node.byte_size = size,
                    None => node.flags.clear(Flags::SIZE),
                },
                (Role::BitSize, _) => node.bit_size = narrow().unwrap_or(0),
                (Role::Value, _) => match self.constant(value) {
                    Some(number) => node.value = number,
                    None => {
                        node.flags.clear(Flags::VALUE);
                        node.flags.set(Flags::COMPUTED);
                    }
                },
                (Role::Declaration, _) if value.number() == Some(0) => {
                    node.flags.clear(Flags::DECLARATION)
                }
                _ => {}
            }
        }
        cursor.take(plan.tail as u64).ok_or_else(|| self.fault(offset, UNREADABLE))?;
        Ok(sibling)
    }

    /// A number, or the one-step expression in which DWARF 2 gives a member's offset.
    fn constant(&self, value: Value<'a>) -> Option<u64> {
        let Value::Block(expression) = value else { return value.number() };
        let mut cursor = self.loaded.unit.cursor(expression);
        let number =
            (cursor.byte()? == constants::DW_OP_plus_uconst.0).then(|| cursor.uleb())??;
        cursor.rest.is_empty().then_some(number)
    }

    /// The position that a reference names.
    fn follow(&mut self, value: Value) -> Option<u32> {
        if let Value::UnitRef(offset) = value {
            return self.loaded.position_of(offset);
        }
        let (key, offset) = self.scope.locate(value, self.loaded.in_supplement)?;
        self.gave_up |= self.links == Links::GiveUp && !self.scope.positions.contains_key(&key);
        Some(self.scope.admit(key)? + offset)
    }

    #[inline(always)]
    fn name(&mut self, value: Value<'a>) -> Result<u32> {
        let (unit, is_own) = (&self.loaded.unit, !self.loaded.in_supplement);
        match value {
            Value::Str(offset) if is_own => self.names.at(offset, self.budget),
            Value::StrIndex(index) if is_own => {
                self.names.at(unit.string_offset(index)?, self.budget)
            }
            Value::Text { rest, .. } => Ok(self.names.list(rest)),
            _ => Ok(self.names.list(unit.text(value, self.budget)?)),
        }
    }

    #[cold]
    fn dangling(&self, node: &Node) -> crate::Error {
        self.fault(
            (node.position - self.loaded.position) as usize,
            "refers to an entry or unit that is not there",
        )
    }

    #[cold]
    fn fault(&self, offset: usize, what: &str) -> crate::Error {
        bad_dwarf(format_args!(
            "the entry at {:#x} {what}",
            self.loaded.unit.entry.header.offset().0 + offset
        ))
    }
}

#[cold]
fn grow<T>(items: &mut Vec<T>) -> Result<()> {
    let more = items.len().max(1024).min(MAX_NODES.saturating_sub(items.len()));
    if more == 0 || items.try_reserve_exact(more).is_err() {
        return Err(beyond_limit(format_args!(
            "a unit, with those that it refers to, exceeds the memory at hand or the limit of {MAX_NODES} entries"
        )));
    }
    Ok(())
}
