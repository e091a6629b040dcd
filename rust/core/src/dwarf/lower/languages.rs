//! The language of each entry, where that of its unit does not tell.
//!
//! When LLVM optimises C and Rust together, it describes a type in whichever unit needs it first.
//! So a unit of C may hold Rust's `Option<u32>`, and a unit of Rust the only `task_struct` that its
//! neighbour refers to. What tells them apart is that rustc puts all it defines in a namespace, or
//! else gives it a name such as `&str`.

use gimli::constants::*;

use crate::dwarf::Languages;
use crate::dwarf::read::{Flags, Node, Tag, Tree, is_c};

/// Which nodes of a tree are Rust's. It is empty if none is.
#[derive(Default)]
pub struct RustEntries(Vec<bool>);

impl RustEntries {
    /// `has_namespace` spares a tree of plain C the search.
    pub fn of(tree: &Tree, has_namespace: bool) -> Self {
        let language = |node: &Node| tree.unit(node).language;
        let (nodes, mut are_rust) = (tree.nodes(), Vec::new());
        if !has_namespace {
            if tree.units().any(|unit| unit.language == DW_LANG_Rust) {
                are_rust.extend(nodes.iter().map(|node| language(node) == DW_LANG_Rust));
            }
            return Self(are_rust);
        }
        while let Some(node) = nodes.get(are_rust.len()) {
            let is_rust = (is_c(language(node)) || language(node) == DW_LANG_Rust)
                && match node.tag {
                    Tag::Namespace => true,
                    Tag::Struct | Tag::Pointer | Tag::Variable => {
                        tree.name(node.name).iter().any(|byte| b"&*([< ".contains(byte))
                    }
                    _ => false,
                };
            are_rust.resize(node.end as usize, is_rust);
        }
        // The code of a function that is also inlined lies outside its namespace.
        for (index, node) in nodes.iter().enumerate().filter(|(_, it)| it.tag == Tag::Function) {
            if node.has(Flags::ABSTRACT_ORIGIN) || node.has(Flags::SPECIFICATION) {
                are_rust[index] |= origins(tree, node).any(|origin| {
                    are_rust[origin] || origins(tree, tree.node(origin)).any(|it| are_rust[it])
                });
            }
        }
        Self(if are_rust.contains(&true) { are_rust } else { Vec::new() })
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn has(&self, index: usize) -> bool {
        self.0.get(index) == Some(&true)
    }

    /// The nodes to convert, or `None` for all: the types, functions and variables of the wanted
    /// languages, and whatever those refer to.
    pub fn wanted(&self, tree: &Tree, languages: Languages) -> Option<Vec<bool>> {
        let mut of_units = tree.units().map(|unit| unit.language);
        if languages.are_all() || self.is_empty() && !of_units.any(|it| languages.exclude(it)) {
            return None;
        }
        let c = tree.units().map(|unit| unit.language).find(|&it| is_c(it)).unwrap_or(DW_LANG_C11);
        let is_root = |&index: &usize| {
            let node = tree.node(index);
            // A pointer or an integer shows no language.
            matches!(
                node.tag,
                Tag::Struct | Tag::Union | Tag::Enum | Tag::Typedef | Tag::Function | Tag::Variable
            ) && !languages.exclude(match tree.unit(node).language {
                _ if self.has(index) => DW_LANG_Rust,
                language if language == DW_LANG_Rust => c,
                language => language,
            })
        };
        let (mut wanted, mut pending) = (vec![false; tree.nodes().len()], Vec::new());
        let mut next = 0;
        while next < wanted.len() {
            let node = tree.node(next);
            pending.extend(Some(next).filter(is_root));
            next = if node.tag == Tag::Namespace { next + 1 } else { node.end as usize };
        }
        while let Some(index) = pending.pop() {
            if !std::mem::replace(&mut wanted[index], true) {
                let node = tree.node(index);
                pending.extend(tree.children(index).map(|(child, _)| child));
                pending.extend((node.target != 0).then(|| tree.index_at(node.target)).flatten());
                pending.extend(origins(tree, node));
            }
        }
        Some(wanted)
    }
}

fn origins<'t>(tree: &'t Tree, node: &'t Node) -> impl Iterator<Item = usize> {
    tree.origins(node).filter_map(|position| tree.index_at(position))
}
