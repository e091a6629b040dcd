//! The one pass over a unit's entries. It leaves to `quick` those that it can.

use std::ops::Range;

use gimli::constants;

use super::forms::{Cursor, Value};
use super::names::Names;
use super::plan::{Naming, Plan, Plans, Role, Slot, Step, WINDOW};
use super::tree::{Buffers, Loaded, Scope, mark};
use super::{Flags, Node, Tag, Unit};
use crate::Result;
use crate::dwarf::errors::bad_dwarf;
use crate::limits::Budget;

/// On the stack of open entries, one that has no node.
const NO_NODE: u32 = u32::MAX;

pub struct Walk<'w, 'a> {
    pub loaded: &'w Loaded<'a>,
    pub scope: &'w mut Scope<'a>,
    pub names: &'w mut Names<'a>,
    pub budget: &'a Budget,
}

impl<'a> Walk<'_, 'a> {
    pub fn run(&mut self, plans: &Plans, buffers: &mut Buffers) -> Result<()> {
        let Unit { entry, bytes, .. } = self.loaded.unit;
        let mut at = entry.header.size_of_header();
        (buffers.open.len, buffers.inherited) = (0, Flags::NONE);
        while at < bytes.len() {
            // The quick loop leaves the last bytes.
            if !self.loaded.in_supplement && !buffers.inherited.has(Flags::PRUNED) {
                at = plans.quick.read(at, self.loaded, self.names, buffers);
            }
            // Whatever follows the end of the root is padding.
            let Some(next) = self.step(at, plans, buffers)? else { break };
            at = next;
        }
        buffers.close_all();
        Ok(())
    }

    /// Reads the entry at `at` and those under it, and gives the offset behind them.
    pub fn branch(&mut self, mut at: usize, plans: &Plans, buffers: &mut Buffers) -> Result<usize> {
        buffers.inherited = Flags::NONE;
        while let Some(next) = self.step(at, plans, buffers)? {
            at = next;
            if buffers.open.is_empty() || at == self.loaded.unit.bytes.len() {
                break;
            }
        }
        buffers.close_all();
        Ok(at)
    }

    /// Reads an entry, or the end of a list of them. `None` if no list is open to end.
    #[inline(always)]
    fn step(&mut self, at: usize, plans: &Plans, buffers: &mut Buffers) -> Result<Option<usize>> {
        let bytes = self.loaded.unit.bytes;
        let mut cursor = self.loaded.unit.cursor(&bytes[at..]);
        let code = cursor.uleb().ok_or_else(|| self.fault(at, "is cut short"))?;
        let next = bytes.len() - cursor.rest.len();
        if code == 0 {
            return Ok(buffers.close().then_some(next));
        }
        let plan = plans.get(code).ok_or_else(|| self.fault(at, "has no valid abbreviation"))?;
        self.read_any(at..next, plan, &plans.steps, buffers).map(Some)
    }

    #[inline(always)]
    fn blank(&self, offset: usize, plan: &Plan) -> Node {
        Node {
            position: self.loaded.position + offset as u32,
            end: 0,
            name: 0,
            target: 0,
            byte_size: 0,
            bit_size: 0,
            value: 0,
            flags: plan.flags,
            tag: plan.tag,
        }
    }

    /// Reads the entry whose code is at `code`. Gives where the next starts.
    #[inline(always)]
    fn read_any(
        &mut self,
        code: Range<usize>,
        plan: &Plan,
        steps: &[Step],
        buffers: &mut Buffers,
    ) -> Result<usize> {
        let (bytes, inherited) = (self.loaded.unit.bytes, buffers.inherited);
        let mut cursor = self.loaded.unit.cursor(&bytes[code.end..]);
        let keep = plan.tag.is_kept() && !inherited.has(Flags::PRUNED);
        let mut node = self.blank(code.start, plan);
        let sibling = match (&plan.layout, cursor.rest.first_chunk::<WINDOW>()) {
            (Some(layout), Some(window)) if !keep && layout.naming != Naming::Inline => {
                cursor.rest = &cursor.rest[usize::from(layout.size)..];
                layout.read(Slot::Target, window) as usize
            }
            _ => self.read_stepwise(plan, steps, &mut cursor, &mut node, keep)?,
        };
        let next = bytes.len() - cursor.rest.len();
        if plan.has_children && plan.tag == Tag::Pruned && (next..bytes.len()).contains(&sibling) {
            return Ok(sibling);
        }
        let parent = buffers.open.last().and_then(|&(it, _)| buffers.nodes.get_mut(it as usize));
        let mut index = NO_NODE;
        if keep {
            node.flags.set(inherited);
            // A variant part and its variants are as large as the type that they are part of.
            if let (Tag::VariantPart | Tag::Variant, Some(parent)) = (node.tag, parent) {
                node.byte_size = parent.byte_size;
            }
            index = buffers.add(node)?;
        } else if let (Tag::TemplateArgument, Some(parent)) = (plan.tag, parent) {
            parent.flags.set(Flags::TEMPLATE);
        }
        buffers.open.push_if(plan.has_children, (index, inherited))?;
        buffers.inherited = inherited | plan.heritage;
        Ok(next)
    }

    /// Gives the offset of a pruned entry's sibling, or 0.
    #[inline(always)]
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
            let value = match cursor.take(step.gap as u64) {
                Some(_) => cursor.value_inline(&step.attribute, unit.encoding),
                None => None,
            };
            let value = value.ok_or_else(|| self.fault(offset, UNREADABLE))?;
            let narrow = || value.number().map(|number| number.try_into().unwrap_or(u32::MAX));
            match (step.role, value) {
                (Role::Sibling, Value::UnitRef(offset)) => sibling = offset as usize,
                _ if !keep => {}
                (Role::Name, _) => node.name = self.name(value)?,
                // As in the quick loop: no entry is there, in the header.
                (Role::Target, Value::UnitRef(0)) => {}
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
        self.scope.follow(self.loaded, value)
    }

    #[inline(always)]
    fn name(&mut self, value: Value<'a>) -> Result<u32> {
        let (unit, is_own) = (&self.loaded.unit, !self.loaded.in_supplement);
        match value {
            Value::Str(offset) if is_own => self.names.at(offset, self.budget),
            Value::StrIndex(index) if is_own => {
                self.names.at(unit.indexed_string(index)?, self.budget)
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

impl Buffers {
    /// Gives the node's index.
    #[inline(always)]
    pub(super) fn add(&mut self, node: Node) -> Result<u32> {
        let index = self.nodes.len as u32;
        self.nodes.push(Node { end: index + 1, ..node })?;
        mark(&mut self.starts, node.position);
        self.outline.push_if(!node.tag.is_item(), index).map(|()| index)
    }

    /// Ends the children of the last open entry, if there is one.
    #[inline(always)]
    pub(super) fn close(&mut self) -> bool {
        let Some((index, outside)) = self.open.pop() else { return false };
        let end = self.nodes.len as u32;
        if let Some(node) = self.nodes.get_mut(index as usize) {
            node.end = end;
        }
        self.inherited = outside;
        true
    }

    fn close_all(&mut self) {
        while self.close() {}
    }
}
