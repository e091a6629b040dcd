//! A unit with just those entries of other units that it needs.
//!
//! With full LTO, a type such as `int` is described once for the whole kernel, so all units are one
//! group. But each needs few of the others' entries, and with those it is a task of its own.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use gimli::constants::DW_AT_prototyped;
use hashbrown::{HashMap, HashSet};

use super::plan::{DW_AT_GNU_ANNOTATION, Plans};
use super::tree::{is_marked, unmark};
use super::{Flags, Node, Tag, Tree, Unit, is_c};
use crate::Result;
use crate::dwarf::errors::bad_dwarf;
use crate::dwarf::file::Pieces;

/// A unit that needs more is read with its whole group. A kernel's need a hundredth of it.
const MOST_BORROWED_BYTES: usize = 1 << 20;

/// What the tasks of a file share. Units go by their offsets.
#[derive(Default)]
pub struct Loans {
    lenders: Pieces,
    /// Where each unit's own task found that its nodes start.
    starts: Mutex<HashMap<usize, Vec<u64>>>,
    /// The unit of each borrowed entry, and its offset in that.
    taken: Mutex<HashSet<(usize, u32)>>,
}

impl Loans {
    /// A damaged reference may lead into the middle of an entry, which a borrower cannot see.
    pub fn verify(self) -> Result<()> {
        let starts = self.starts.into_inner().unwrap_or_else(PoisonError::into_inner);
        let taken = self.taken.into_inner().unwrap_or_else(PoisonError::into_inner);
        let is_false = |&(unit, offset): &(usize, u32)| !is_marked(&starts[&unit], offset);
        taken.into_iter().filter(is_false).min().map_or(Ok(()), |(unit, offset)| {
            let offset = unit + offset as usize;
            Err(bad_dwarf(format_args!("a reference leads to {offset:#x}, where no entry is")))
        })
    }
}

/// An entry and all that is under it.
struct Branch {
    positions: Range<u32>,
    nodes: Range<usize>,
}

impl<'a> Tree<'a> {
    /// Notes the entries of the one unit that was read, which others may borrow.
    pub fn lend(&self, loans: &Loans) {
        let (unit, starts) = (offset_of(&self.units[0].unit), self.buffers.starts.clone());
        loans.starts.lock().unwrap_or_else(PoisonError::into_inner).insert(unit, starts);
    }

    /// Adds what that unit refers to. `false` if an entry could mean something else out of its
    /// context: the tree is then of no further use.
    pub fn borrow(&mut self, loans: &'a Loans) -> Result<bool> {
        let is_fit = |unit: &Unit, plans: &Plans| {
            is_c(unit.language)
                && !plans.has(Tag::Namespace)
                && unit.catalog.is_one_of_many(unit.entry)
        };
        let (own, own_end) = (self.nodes().len(), self.units[0].unit.bytes.len() as u32);
        let (mut branches, mut tried, mut wanted) = (Vec::new(), HashSet::new(), Vec::new());
        let (mut next, mut bytes) = (0, 0);
        let mut may_go_on = is_fit(&self.units[0].unit, &self.plans[0]);
        while may_go_on && let Some(&node) = self.nodes().get(next) {
            may_go_on = self.open_queued(&loans.lenders, is_fit)?
                && node.tag != Tag::Import
                && !(next >= own && self.may_be_untyped(&node));
            wanted.extend(self.origins(&node));
            if node.has(Flags::ANNOTATION) {
                wanted.extend(self.position_of(&node, DW_AT_GNU_ANNOTATION));
            }
            for position in wanted.drain(..).chain([node.target]) {
                if may_go_on
                    && position >= own_end
                    && !is_marked(&self.buffers.starts, position)
                    && tried.insert(position)
                {
                    let first = self.nodes().len();
                    let positions = position..self.walk_branch(position)?;
                    bytes += positions.len();
                    may_go_on = bytes <= MOST_BORROWED_BYTES;
                    branches.push(Branch { positions, nodes: first..self.nodes().len() });
                }
            }
            next += 1;
        }
        self.budget.spend(bytes + self.buffers.starts.len())?;
        if may_go_on {
            self.note(&branches, loans);
            self.put_in_order(own, own_end, branches)?;
            self.borrowed_from = own_end;
            self.finish();
        }
        Ok(may_go_on)
    }

    fn note(&self, branches: &[Branch], loans: &Loans) {
        let first_nodes = branches.iter().filter_map(|it| self.nodes()[it.nodes.clone()].first());
        let place = |node: &Node| {
            let loaded = self.loaded(node);
            (offset_of(&loaded.unit), node.position - loaded.position)
        };
        let places: Vec<_> = first_nodes.map(place).collect();
        loans.taken.lock().unwrap_or_else(PoisonError::into_inner).extend(places);
    }

    /// Only the rest of its unit tells whether it is `void f()`, or has no types at all.
    fn may_be_untyped(&self, node: &Node) -> bool {
        node.tag == Tag::Function
            && node.target == 0
            && !node.has(Flags::ABSTRACT_ORIGIN | Flags::SPECIFICATION)
            && self.number(node, DW_AT_prototyped).is_none()
    }

    /// Sorts the nodes after the first `own`. A branch that lies in another was read twice.
    fn put_in_order(&mut self, own: usize, own_end: u32, mut branches: Vec<Branch>) -> Result<()> {
        let buffers = &mut *self.buffers;
        let borrowed = buffers.nodes[own..].to_vec();
        borrowed.iter().for_each(|node| unmark(&mut buffers.starts, node.position));
        buffers.nodes.len = own;
        buffers.outline.len = buffers.outline.partition_point(|&index| (index as usize) < own);
        branches.sort_unstable_by_key(|branch| branch.positions.start);
        let mut end = own_end;
        for Branch { positions, nodes } in branches {
            if positions.start < end {
                continue;
            }
            end = positions.end;
            let (old, new) = (nodes.start as u32, buffers.nodes.len as u32);
            for node in &borrowed[nodes.start - own..nodes.end - own] {
                let index = buffers.add(*node)?;
                buffers.nodes[index as usize].end = node.end - old + new;
            }
        }
        Ok(())
    }
}

fn offset_of(unit: &Unit) -> usize {
    unit.entry.header.offset().0
}
