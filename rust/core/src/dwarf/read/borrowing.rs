//! A unit with just those entries of other units that it needs.
//!
//! With full LTO, a type such as `int` is described once for the whole kernel, so all units are one
//! group. But each needs few of the others' entries, and with those it is a task of its own.

use std::ops::Range;

use gimli::constants::*;
use hashbrown::HashSet;

use super::plan::{DW_AT_GNU_ANNOTATION, Plans};
use super::{Flags, Node, Tag, Tree, Unit, is_c};
use crate::Result;

/// A unit that needs more is read with its whole group.
const MOST_BORROWED_BYTES: usize = 8 << 20;

const LINKS: [(Flags, gimli::DwAt); 4] = [
    (Flags::ABSTRACT_ORIGIN, DW_AT_abstract_origin),
    (Flags::SPECIFICATION, DW_AT_specification),
    (Flags::SIGNATURE, DW_AT_signature),
    (Flags::ANNOTATION, DW_AT_GNU_ANNOTATION),
];

/// An entry and all that is under it.
struct Branch {
    positions: Range<u32>,
    nodes: Range<usize>,
}

impl Tree<'_> {
    /// Adds what the one unit that was read refers to. `false` if an entry could mean something
    /// else out of its context: the tree is then of no further use.
    pub fn borrow(&mut self) -> Result<bool> {
        let (own, own_end) = (self.nodes().len(), self.units[0].unit.bytes.len() as u32);
        let (mut branches, mut tried) = (Vec::new(), HashSet::new());
        let (mut next, mut bytes) = (0, 0);
        let is_fit = |unit: &Unit, plans: &Plans| is_c(unit.language) && !plans.has(Tag::Namespace);
        if !is_fit(&self.units[0].unit, &self.plans[0]) {
            return Ok(false);
        }
        while let Some(&node) = self.nodes().get(next) {
            if !self.open_queued(is_fit)?
                || bytes > MOST_BORROWED_BYTES
                || node.tag == Tag::Import
                || next >= own && self.may_be_untyped(&node)
            {
                return Ok(false);
            }
            let links = LINKS.iter().filter(|link| node.has(link.0));
            let links: Vec<_> = links.filter_map(|link| self.position_of(&node, link.1)).collect();
            for position in links.into_iter().chain([node.target]) {
                if position >= own_end && !self.has_node_at(position) && tried.insert(position) {
                    let first = self.nodes().len();
                    let positions = position..self.walk_branch(position)?;
                    bytes += positions.len();
                    branches.push(Branch { positions, nodes: first..self.nodes().len() });
                }
            }
            next += 1;
        }
        self.budget.spend(bytes)?;
        self.put_in_order(own, own_end, branches)?;
        self.borrowed_from = own_end;
        self.finish();
        Ok(true)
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

fn unmark(starts: &mut [u64], position: u32) {
    starts[position as usize / 64] &= !(1 << (position % 64));
}
