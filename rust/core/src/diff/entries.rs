//! The list of what differs.

use hashbrown::HashSet;

use super::compare::{Detail, Status, Value, budget, declaration, on_its_side, tracepoint};
use super::follow::{Found, follow};
use super::pairing::{Number, Pairing, Variants};
use super::shape::walk;
use super::side::{At, Tables};
use super::wanted::{Selection, Wanted};
use crate::format::{ByteOrder, Field, Kind};
use crate::limits::Budget;
use crate::query::keyword;
use crate::{Control, Error, Result};

/// In the order of the report.
const KINDS: [&str; 15] = [
    "table",
    "module",
    "struct",
    "union",
    "enum",
    "typedef",
    "integer",
    "float",
    "variable",
    "section",
    "tracepoint",
    "kfunc",
    "function",
    SITES,
    UNUSED,
];
pub(super) const UNUSED: &str = "unused type";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    pub kind: &'static str,
    /// The new name, if it has one.
    pub name: Vec<u8>,
    pub status: Status,
    /// Empty unless it was renamed.
    pub old_name: Vec<u8>,
    /// Of a thing that was added or removed.
    pub declaration: Vec<u8>,
    /// The modules that had it and that have it. Empty unless that side has modules.
    pub owners: [Vec<Vec<u8>>; 2],
    pub is_moved: bool,
    pub details: Vec<Detail>,
    /// If only some things lead to this definition in place of a namesake, those.
    pub users: Vec<Vec<u8>>,
}

impl Entry {
    fn new(kind: &'static str, name: Vec<u8>, status: Status) -> Self {
        let (old_name, declaration, owners, details, users) = Default::default();
        Self { kind, name, status, old_name, declaration, owners, is_moved: false, details, users }
    }
}

const SITES: &str = "inline sites";

/// `entries`, with those about inlined calls taken from another comparison.
pub fn with_sites(mut entries: Vec<Entry>, of_sites: Vec<Entry>) -> Vec<Entry> {
    entries.retain(|entry| entry.kind != SITES);
    entries.extend(of_sites.into_iter().filter(|entry| entry.kind == SITES));
    entries.sort_by_key(|entry| KINDS.iter().position(|&kind| kind == entry.kind));
    entries
}

/// Everything that differs, or only what is `wanted`. An error comes with the side that has it.
pub fn diff(
    old: &Tables,
    new: &Tables,
    wanted: &[Vec<Wanted>],
    control: &Control,
) -> std::result::Result<Vec<Entry>, (Option<usize>, Error)> {
    let (was, is) = control.both(true, || Variants::of(old), || Variants::of(new));
    let (was, is) = (was.map_err(|error| (Some(0), error))?, is.map_err(|error| (Some(1), error))?);
    let (pairing, budget) = (Pairing::of(&was, &is), budget([&was.side, &is.side]));
    let list = |found| {
        let selection = Selection::new(wanted, pairing.sides);
        Lister { pairing: &pairing, selection, budget: &budget, entries: Vec::new() }.list(found)
    };
    follow(&pairing, &budget, control).and_then(list).map_err(|error| (None, error))
}

struct Lister<'a> {
    pairing: &'a Pairing<'a>,
    selection: Selection<'a>,
    budget: &'a Budget,
    entries: Vec<Entry>,
}

fn is_kfunc(at: At<'_>) -> bool {
    at.ty.kind() == Kind::Func && at.tags().any(|tag| tag.name() == b"bpf_kfunc")
}

pub(super) fn kind_of(at: At<'_>) -> &'static str {
    keyword(at.ty).unwrap_or_else(|| match at.ty.kind() {
        _ if !at.is_thing() => UNUSED,
        Kind::Typedef if tracepoint(at.ty).is_some() => "tracepoint",
        Kind::Typedef => "typedef",
        Kind::Int => "integer",
        Kind::Float => "float",
        Kind::Var => "variable",
        Kind::Datasec => "section",
        Kind::Locsec => SITES,
        Kind::Func if is_kfunc(at) => "kfunc",
        Kind::Func => "function",
        other => other.name(),
    })
}

/// A type with no name goes by its first part.
pub(super) fn name_of(at: At<'_>) -> Vec<u8> {
    let ty = at.ty;
    if at.is_thing() {
        return tracepoint(ty).map_or_else(|| at.qualified_name(), <[u8]>::to_vec);
    }
    if !at.has_body() {
        return declaration(at);
    }
    let mut names = ty.members().map(|it| it.name).chain(ty.enumerators().map(|it| it.name));
    let first = names.find(|&name| !ty.btf.string_is(name, b"")).map(|name| ty.btf.string(name));
    let more: &[u8] = if first.is_none() {
        b"..."
    } else if ty.vlen() > 1 {
        b", ..."
    } else {
        b""
    };
    [b"{", first.unwrap_or_default(), more, b"}"].concat()
}

impl<'a> Lister<'a> {
    fn list(mut self, Found { mut details, switched }: Found) -> Result<Vec<Entry>> {
        let sides = self.pairing.sides;
        self.list_tables();
        for (old, new) in self.pairing.pairs() {
            self.list_pair(old, new, details.remove(&(old, new)).unwrap_or_default(), Vec::new())?;
        }
        let replaced = [0, 1]
            .map(|side| HashSet::<_>::from_iter(switched.keys().map(|it| [it.0, it.1][side])));
        for (&(old, new), users) in &switched {
            let user = |&node| {
                [kind_of(sides[1].side.at(node)).into(), name_of(sides[1].side.at(node))]
                    .join(&b' ')
            };
            let mut users: Vec<_> = users.iter().map(user).collect();
            users.sort_unstable();
            users.dedup();
            self.list_pair(old, new, details.remove(&(old, new)).unwrap_or_default(), users)?;
        }
        for (side, status) in [(0, Status::Removed), (1, Status::Added)] {
            let mut known = None;
            for (number, variant) in (0..).zip(&sides[side].all) {
                if self.pairing.partner(side, number).is_some() || replaced[side].contains(&number)
                {
                    continue;
                }
                let at = sides[side].first(number);
                if variant.key == 0 {
                    let known = known.get_or_insert_with(|| unnamed_shapes(sides[1 - side]));
                    if known.contains(&variant.shape) || self.names_a_stranger(side, at)? {
                        continue;
                    }
                }
                self.list_lone(side, number, status)?;
            }
        }
        let mut entries = self.entries;
        let rank = |entry: &Entry| KINDS.iter().position(|&kind| kind == entry.kind);
        let mut order: Vec<_> = entries.iter().map(|entry| (rank(entry), entry)).zip(0..).collect();
        order.sort_unstable();
        let order: Vec<usize> = order.into_iter().map(|(_, position)| position).collect();
        let take = |position| {
            std::mem::replace(&mut entries[position], Entry::new("", Vec::new(), Status::Added))
        };
        Ok(order.into_iter().map(take).collect())
    }

    fn list_tables(&mut self) {
        let [old, new] = self.pairing.sides.map(|side| side.side.tables);
        let order = |it: &Tables| {
            Some(if it.main.byte_order() == ByteOrder::Big { "big" } else { "little" }).into()
        };
        let sizes =
            old.main.shown_pointer_size().zip(new.main.shown_pointer_size()).unwrap_or_default();
        let facts = [
            ("byte order", order(old), order(new)),
            ("pointer size", Value::Number(sizes.0.into()), Value::Number(sizes.1.into())),
        ];
        let differing = facts.into_iter().filter(|(_, old, new)| old != new);
        let details: Vec<_> = differing
            .map(|(aspect, old, new)| Detail {
                aspect,
                status: Status::Changed,
                name: Vec::new(),
                old,
                new,
            })
            .collect();
        if !details.is_empty() {
            self.entries
                .push(Entry { details, ..Entry::new("table", Vec::new(), Status::Changed) });
        }
        if self.selection.is_narrowed() {
            return;
        }
        let [old, new] =
            [old, new].map(|tables| HashSet::<_>::from_iter(tables.modules.iter().map(|it| &it.0)));
        for (own, others, status) in [(&old, &new, Status::Removed), (&new, &old, Status::Added)] {
            self.entries.extend(
                own.difference(others).map(|&name| Entry::new("module", name.clone(), status)),
            );
        }
    }

    fn owners(&self, side: usize, number: Number) -> Vec<Vec<u8>> {
        let variants = self.pairing.sides[side];
        if !self.pairing.sides.iter().any(|it| it.side.has_modules()) {
            return Vec::new();
        }
        let name =
            |owner: &[u8]| if owner.is_empty() { b"vmlinux".to_vec() } else { owner.to_vec() };
        variants.owners(number).into_iter().map(name).collect()
    }

    /// A module has its own copy of each type that it uses, so a further copy is no move. Of a
    /// function or variable it is, unless it came or went with its module.
    fn is_moved(&self, old: Number, new: Number) -> bool {
        let sides = self.pairing.sides;
        if !sides.iter().any(|it| it.side.has_modules()) {
            return false;
        }
        let [was, is] = [sides[0].owners(old), sides[1].owners(new)];
        let has =
            |side: usize, owner: &[u8]| sides[side].side.units.iter().any(|it| it.owner == owner);
        let has_left = |own: &[&[u8]], others: &[&[u8]], other: usize| {
            own.iter().any(|owner| others.binary_search(owner).is_err() && has(other, owner))
        };
        was != is
            && (was[0].is_empty() != is[0].is_empty()
                || !self.pairing.share_an_owner(old, new)
                || sides[0].first(old).ty.linkage().is_some()
                    && (has_left(&was, &is, 1) || has_left(&is, &was, 0)))
    }

    fn list_pair(
        &mut self,
        old: Number,
        new: Number,
        mut details: Vec<Detail>,
        users: Vec<Vec<u8>>,
    ) -> Result<()> {
        let [was, is] = self.pairing.sides;
        let is_renamed = was.all[old as usize].key != is.all[new as usize].key;
        let is_moved = users.is_empty() && self.is_moved(old, new);
        if details.is_empty() && users.is_empty() && !is_renamed && !is_moved {
            return Ok(());
        }
        let (before, after) = (was.first(old), is.first(new));
        let had_details = !details.is_empty();
        let is_wanted = self.selection.narrow(&[(0, before), (1, after)], &mut details);
        if !is_wanted || had_details && details.is_empty() && !is_renamed && !is_moved {
            return Ok(());
        }
        let status = match () {
            () if is_renamed => Status::Renamed,
            () if is_moved && details.is_empty() => Status::Moved,
            () => Status::Changed,
        };
        let kind = if is_kfunc(before) { "kfunc" } else { kind_of(after) };
        let old_name = if is_renamed { name_of(before) } else { Vec::new() };
        let owners = [self.owners(0, old), self.owners(1, new)];
        self.push(Entry {
            old_name,
            owners,
            is_moved,
            details,
            users,
            ..Entry::new(kind, name_of(after), status)
        })
    }

    fn list_lone(&mut self, side: usize, number: Number, status: Status) -> Result<()> {
        let at = self.pairing.sides[side].first(number);
        let mut entry = Entry::new(kind_of(at), Vec::new(), status);
        // Enumerators are names of their own, which people look for.
        let is_alias = at.ty.kind() == Kind::Typedef && !at.target().is_thing();
        let body = if is_alias { at.target() } else { at };
        entry.details.extend(body.ty.enumerators().map(|each| {
            let (old, new) = on_its_side(status, Value::Number(each.value));
            Detail {
                aspect: "enumerator",
                status,
                name: at.ty.btf.string(each.name).to_vec(),
                old,
                new,
            }
        }));
        if !self.selection.narrow(&[(side, at)], &mut entry.details) {
            return Ok(());
        }
        entry.owners[side] = self.owners(side, number);
        self.push(Entry { name: name_of(at), declaration: declaration(at), ..entry })
    }

    fn push(&mut self, entry: Entry) -> Result<()> {
        self.budget.spend((entry.name.len() + entry.declaration.len()) / 8)?;
        self.entries.push(entry);
        Ok(())
    }

    /// Whether an unnamed pointer or the like refers to a thing that only its own side has.
    fn names_a_stranger(&self, side: usize, at: At<'_>) -> Result<bool> {
        let mut open = vec![at];
        while let Some(next) = open.pop().filter(|_| !at.has_body()) {
            self.budget.spend(next.ty.words.len())?;
            if !next.is_thing() {
                walk(next, |field, word| {
                    open.extend(matches!(field, Field::Type).then(|| next.get(word)))
                });
            } else if !self.pairing.sides[1 - side].has_key(next.key()) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn unnamed_shapes(variants: &Variants<'_>) -> HashSet<u128> {
    let all = variants.side.keys.iter().zip(&variants.shapes.all);
    all.filter(|(key, _)| **key == 0).map(|(_, &shape)| shape).collect()
}
