//! What the symbol table says about functions and variables, indexed for the profile at hand.

use std::cell::LazyCell;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use super::file::{Image, Symbol, SymbolKind};
use super::profile::{Rules, Variables};
use crate::format::{Btf, Type};

pub const PER_CPU_SECTION: &[u8] = b".data..percpu";
/// The flag of a `.BTF_ids` set that says its members are kfuncs.
const SET8_KFUNCS: u32 = 1;
/// The lowest of a kfunc's flags that BTF records.
pub const KF_FASTCALL: u32 = 1 << 12;

/// The function symbols that share a name, apart from a suffix such as `.isra.0`.
pub struct FunctionSymbol {
    /// Tells it from the file's other names.
    pub key: u32,
    pub address: u64,
    /// The name has several addresses.
    pub is_ambiguous: bool,
    /// It is a copy to which the compiler may have given other parameters.
    pub is_clone: bool,
    /// The flags of a kfunc.
    pub kfunc: Option<u32>,
}

#[derive(Default)]
pub struct Symbols<'a> {
    pub functions: HashMap<&'a [u8], FunctionSymbol>,
    pub thread_locals: HashMap<&'a [u8], &'a Symbol<'a>>,
    pub undefined: HashSet<&'a [u8]>,
    /// By address and stem.
    objects: Vec<&'a Symbol<'a>>,
}

/// A name without the suffixes that compilers add after a dot.
fn stem(name: &[u8]) -> &[u8] {
    &name[..name.iter().position(|&byte| byte == b'.').unwrap_or(name.len())]
}

impl<'a> Symbols<'a> {
    pub fn new(image: &'a Image<'a>, rules: &Rules, base: Option<&Arc<Btf>>) -> Self {
        let only_section =
            (rules.variables == Variables::PerCpu).then(|| image.section_named(PER_CPU_SECTION));
        let mut symbols = Self::default();
        symbols.functions.reserve(image.symbols.len() / 4);
        for symbol in &image.symbols {
            match symbol.kind {
                SymbolKind::Function => symbols.add_function(symbol),
                SymbolKind::Object
                    if only_section.is_none_or(|only| only == Some(symbol.section)) =>
                {
                    symbols.objects.push(symbol);
                }
                SymbolKind::ThreadLocal => {
                    _ = symbols.thread_locals.insert(stem(symbol.name), symbol)
                }
                SymbolKind::Undefined if rules.externs && !symbol.name.is_empty() => {
                    symbols.undefined.insert(symbol.name);
                }
                _ => {}
            }
        }
        symbols.objects.sort_by_key(|symbol| (symbol.address, stem(symbol.name)));
        if rules.traceable_functions {
            symbols.mark_kfuncs(image, base);
        }
        symbols
    }

    fn add_function(&mut self, symbol: &Symbol<'a>) {
        let name = stem(symbol.name);
        let has_suffix = |wanted: [&[u8]; 2]| {
            symbol.name[name.len()..]
                .split(|&byte| byte == b'.')
                .any(|suffix| wanted.contains(&suffix))
        };
        // A fragment is not entered as the function is, and the padding before a function is no
        // function.
        if has_suffix([b"cold", b"part"]) || name.starts_with(b"__pfx_") {
            return;
        }
        let (key, is_clone) = (self.functions.len() as u32, has_suffix([b"isra", b"constprop"]));
        let new = FunctionSymbol {
            key,
            address: symbol.address,
            is_ambiguous: false,
            is_clone,
            kfunc: None,
        };
        let known = self.functions.entry(name).or_insert(new);
        known.is_ambiguous |= known.address != symbol.address;
    }

    /// In `.BTF_ids`, a set is a count and flags, then an id and flags for each
    /// `__BTF_ID__func__NAME__N` symbol.
    fn mark_kfuncs(&mut self, image: &Image<'a>, base: Option<&Arc<Btf>>) {
        let Some(section) = image.section_named(b".BTF_ids") else { return };
        let words_at = |symbol: &Symbol| {
            let at = usize::try_from(image.place_of_symbol(symbol).offset).ok()?;
            let words = *image.section(section).data.get(at..)?.as_chunks().0.first_chunk::<2>()?;
            Some(words.map(if image.big_endian { u32::from_be_bytes } else { u32::from_le_bytes }))
        };
        let mut members: Vec<_> =
            image.symbols.iter().filter(|symbol| symbol.section == section).collect();
        members.sort_by_key(|symbol| symbol.address);
        let old_table = LazyCell::new(|| Btf::parse(image.data_of(b".BTF")?, base.cloned()).ok());
        let mut set_end = 0;
        for symbol in members {
            if symbol.name.starts_with(b"__BTF_ID__set8__") {
                if words_at(symbol).is_some_and(|[_, flags]| flags & SET8_KFUNCS != 0) {
                    set_end = symbol.address.saturating_add(symbol.size);
                }
            } else if let Some(numbered) = symbol.name.strip_prefix(b"__BTF_ID__func__")
                && symbol.address < set_end
                && let Some(end) = memchr::memmem::rfind(numbered, b"__")
                && let Some([id, flags]) = words_at(symbol)
            {
                // Resolving a set sorts its entries and leaves the symbols behind. Only the table
                // in which the ids were resolved then tells whose flags these are.
                let name = &numbered[..end];
                let owner = match id {
                    _ if flags < KF_FASTCALL => None,
                    0 => Some(name),
                    _ => {
                        old_table.as_ref().and_then(|table| table.try_get(id).ok()).map(Type::name)
                    }
                };
                for (name, flags) in [(Some(name), 0), (owner, flags)] {
                    if let Some(function) = name.and_then(|name| self.functions.get_mut(name)) {
                        function.kfunc = Some(function.kfunc.unwrap_or(0) | flags);
                    }
                }
            }
        }
    }

    /// The data symbol of this name at an address.
    pub fn object_named(&self, address: u64, name: &[u8]) -> Option<&'a Symbol<'a>> {
        let found = self.objects.binary_search_by_key(&(address, stem(name)), |symbol| {
            (symbol.address, stem(symbol.name))
        });
        found.ok().map(|index| self.objects[index])
    }

    /// The symbol of a function's static variable, which clang calls `function.name`.
    pub fn static_named(&self, address: u64, name: &[u8]) -> Option<&'a Symbol<'a>> {
        // Only empty objects and aliases share an address.
        const MAX_AT_ADDRESS: usize = 64;
        let first = self.objects.partition_point(|symbol| symbol.address < address);
        let there = self.objects[first..]
            .iter()
            .take(MAX_AT_ADDRESS)
            .take_while(|symbol| symbol.address == address);
        there
            .copied()
            .find(|symbol| symbol.name.split(|&byte| byte == b'.').any(|part| part == name))
    }
}
