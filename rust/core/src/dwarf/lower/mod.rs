//! Turns a tree of DWARF entries into BTF records, which dedup takes as one input.
//!
//! Most type entries become one record each. Those get their ids first, so that a reference is a
//! table look-up and nothing recurses. Whatever else is needed (inner dimensions, tags, functions)
//! is added behind them.

mod aggregates;
mod arrays;
mod calling;
mod common;
mod expressions;
mod fortran;
mod functions;
mod go;
mod kernel_rust;
mod languages;
mod records;
mod scopes;
mod sites;
mod sizeless;
mod stand_ins;
mod types;
mod untyped;
mod variables;
mod variants;

use std::collections::BTreeSet;

use hashbrown::{HashMap, HashSet};

pub(super) use functions::{Function, Standing, Start};
pub(super) use kernel_rust::PREFIX as RUST_PREFIX;
pub(super) use records::{Records, Unit};
pub(super) use sites::Site;
pub(super) use variables::Variable;

use self::languages::RustEntries;
use super::file::Image;
use super::frames::Frames;
use super::profile::{Rules, Scoping};
use super::read::{Node, Tag, Tree};
use super::symbols::Symbols;
use crate::Result;
use crate::format::{Kind, TypeId};
use crate::memory::prefetch;

/// The linkage of a FUNC or VAR.
const STATIC: u32 = 0;
const GLOBAL: u32 = 1;
pub(super) const EXTERN: u32 = 2;

/// What stays the same for all the units of a file.
pub(super) struct Context<'a> {
    pub image: &'a Image<'a>,
    pub symbols: &'a Symbols<'a>,
    pub rules: &'a Rules<'a>,
    pub variant_tags: bool,
    pub frames: Option<&'a Frames<'a>>,
}

/// What a task found that dedup's table will not say. Ids are those of the task's own records.
#[derive(Default)]
pub(super) struct Findings {
    pub functions: Vec<Function>,
    pub variables: Vec<Variable>,
    pub sites: Vec<Site>,
    /// A FUNC or VAR for each undefined symbol, with the symbol's name.
    pub externs: Vec<(Vec<u8>, TypeId)>,
    /// Types of data that has no VAR, such as string literals.
    pub roots: Vec<TypeId>,
    /// Rust's types that have kept their names in a kernel, where a C type may have one too.
    pub rust_types: Vec<TypeId>,
    /// The types that BTF cannot express, and what stands for each.
    pub approximations: BTreeSet<String>,
    /// The functions and variables that DWARF says too little of.
    pub left_out: BTreeSet<String>,
    /// Some of those are a compiler's, which `-g` may have described.
    pub lacks_types: bool,
}

impl Findings {
    pub fn ids_mut(&mut self) -> impl Iterator<Item = &mut TypeId> {
        let functions = self.functions.iter_mut().map(|function| &mut function.id);
        let variables = self.variables.iter_mut().map(|variable| &mut variable.id);
        let externs = self.externs.iter_mut().map(|(_, id)| id);
        let sites = self.sites.iter_mut().flat_map(|it| [&mut it.function, &mut it.locations]);
        functions
            .chain(variables)
            .chain(externs)
            .chain(sites)
            .chain(&mut self.roots)
            .chain(&mut self.rust_types)
    }
}

struct Lowering<'l, 'a> {
    tree: &'l Tree<'a>,
    context: &'l Context<'l>,
    records: &'l mut Records,
    /// The id of each node that has one so far, else 0.
    ids: Vec<TypeId>,
    index_type: Option<TypeId>,
    scopes: scopes::Scopes,
    /// Empty unless the profile is the kernel's, or leaves a language out.
    rust: RustEntries,
    /// Whether each unit met so far gives anything a type, by the address of its `Unit`.
    typed_units: HashMap<usize, bool>,
    /// The pointers that have four bytes and do not say so, once they have been looked for.
    narrow_pointers: Option<HashSet<usize>>,
    /// Some type has the other byte order.
    has_reversed_types: bool,
    /// Reused from one aggregate to the next.
    fields: Vec<aggregates::Field>,
    findings: Findings,
}

pub(super) fn lower(tree: &Tree, context: &Context, records: &mut Records) -> Result<Findings> {
    let mut ids = vec![0; tree.nodes().len()];
    let (mut types, mut symbols) = (Vec::with_capacity(ids.len() / 2), Vec::new());
    let mut others = tree.outline().to_vec();
    let has_namespace = tree.may_have(Tag::Namespace)
        && others.iter().any(|&index| tree.node(index as usize).tag == Tag::Namespace);
    let (rules, mut rust) = (context.rules, RustEntries::default());
    if rules.is_kernel || !rules.languages.are_all() {
        rust = RustEntries::of(tree, has_namespace);
        if let Some(wanted) = rust.wanted(tree, rules.languages) {
            let is_scope = |index: u32| tree.node(index as usize).tag == Tag::Namespace;
            others.retain(|&index| wanted[index as usize] || is_scope(index));
        }
    }
    let (mut has_reversed_types, mut end_of_block) = (false, 0);
    for index in others.iter().map(|&index| index as usize) {
        let node = tree.node(index);
        has_reversed_types |= stand_ins::is_reversed(tree, node);
        if types::has_own_record(tree, index, node) {
            types.push(index as u32);
            ids[index] = types.len() as TypeId;
        } else if tree.is_borrowed(node) {
            // Its own unit's task describes it.
        } else if matches!(node.tag, Tag::Function | Tag::Variable) && index >= end_of_block {
            symbols.push((index, node));
        } else if node.tag == Tag::CommonBlock {
            symbols.push((index, node));
            end_of_block = node.end as usize;
        }
    }
    let mut scopes = scopes::Scopes::default();
    let has_scopes = rules.scoping != Scoping::Ignored || !rust.is_empty();
    if has_scopes {
        scopes = scopes::Scopes::new(tree, &others, &rust);
        scopes::join_declarations(tree, &mut types, &mut ids);
    }
    records.start(types.len() as u32);
    let mut lowering = Lowering {
        tree,
        context,
        records,
        ids,
        index_type: None,
        scopes,
        rust,
        typed_units: HashMap::new(),
        narrow_pointers: None,
        has_reversed_types,
        fields: Vec::new(),
        findings: Findings::default(),
    };
    lowering.write_types(&types, has_scopes)?;
    if has_scopes {
        types.iter().try_for_each(|&index| lowering.tag_scope(index as usize))?;
    }
    for (position, &(index, node)) in symbols.iter().enumerate() {
        if let Some((_, later)) = symbols.get(position + 4) {
            prefetch(tree.names.unbounded(later.name), 0);
        }
        match node.tag {
            Tag::Function => lowering.function(index, node)?,
            Tag::CommonBlock => lowering.common_block(index, node)?,
            _ => lowering.variable(index, node)?,
        }
    }
    lowering.sites()?;
    tree.budget.check()?;
    lowering.records.finish()?;
    if rules.is_kernel && !lowering.rust.is_empty() {
        lowering.mend_item_names();
    }
    Ok(lowering.findings)
}

impl<'l> Lowering<'l, '_> {
    /// Adds the DECL_TAGs of a node, on `target` or on its member or parameter `component`.
    #[inline(always)]
    fn decl_tags(&mut self, index: usize, target: TypeId, component: Option<usize>) -> Result<()> {
        if self.tree.may_be_annotated(index) {
            for text in self.tree.annotations(index, b"btf_decl_tag")? {
                self.decl_tag(text, target, component);
            }
        }
        Ok(())
    }

    fn decl_tag(&mut self, text: &[u8], target: TypeId, component: Option<usize>) {
        if !self.context.rules.features.decl_tag {
            return;
        }
        let text = self.records.string(text);
        let index = component.map_or(u32::MAX, |index| index as u32);
        self.records.add(Kind::DeclTag, text, target, &[index]);
    }

    /// The name with this key, for a message.
    fn shown(&self, key: u32) -> String {
        crate::text::quoted_or_anonymous(
            self.records.made(key).unwrap_or_else(|| self.tree.name(key)),
        )
    }

    /// The node that gives a function, parameter or variable its type, which is void if there is
    /// none.
    fn typed_origin(&self, index: usize) -> &'l Node {
        self.tree.lineage(index).find(|node| node.target != 0).unwrap_or(self.tree.node(index))
    }
}
