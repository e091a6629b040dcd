//! Reads DWARF into a compact tree of the entries that BTF has a use for.

mod abbreviations;
mod attributes;
mod borrowing;
mod calls;
mod catalog;
mod forms;
mod names;
mod node;
mod plan;
mod quick;
mod stack;
mod tree;
mod unit;
mod walk;

pub(super) use attributes::Location;
pub(super) use borrowing::Loans;
pub(super) use calls::{Argument, Call, Given};
pub(super) use catalog::Catalog;
pub(super) use forms::Value;
pub(super) use names::Names;
pub(super) use node::{Flags, Node, Tag};
pub(super) use tree::{Buffers, Tree};
pub(super) use unit::{Unit, is_c};

pub(super) type Slice<'a> = gimli::EndianSlice<'a, gimli::RunTimeEndian>;
