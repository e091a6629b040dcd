//! Which anchors of one input are the base's.
//!
//! A type matches a base type of its shape if their children match, pair by pair. Every pair is
//! assumed to match until a child shows otherwise, which is what makes cycles match. A declaration
//! on either side may stand for a definition on the other.
//!
//! Say the base has `panel -> valve`, of brass. An input whose panel has a steel valve starts with
//! the base's panel as a candidate, since the shapes agree. Its valve has none, so the pointer loses
//! its own, then the panel, and all three are written. Had either side only declared `valve`, the
//! panel would be the base's.

use hashbrown::HashSet;

use super::Digest;
use super::digest::{Candidates, Group};
use super::edges::{Edges, spread_up};
use super::input::{Input, children, each_child_at, record};
use super::lists::Lists;
use super::shape::{Hashes, Role};
use crate::format::TypeId;

/// Past this, types of which the base has many of one shape are not matched, but written again.
const MAX_CHECKS: u64 = 1 << 26;

/// So many times, the parents of the types that failed are found by a scan, and then by an index.
const SCANS: u8 = 6;

/// Whose declarations may stand for the other side's definitions.
#[derive(Clone, Copy)]
struct Leeway {
    own: bool,
    base: bool,
}

struct Matcher<'a, I> {
    input: &'a I,
    hashes: &'a Hashes,
    edges: &'a Edges,
    base: &'a Digest,
    groups: Vec<Group>,
}

/// Returns whether an anchor was left unpinned because it could be several of the base's.
pub(super) fn pin(input: &impl Input, hashes: &mut Hashes, edges: &Edges, base: &Digest) -> bool {
    let matcher = Matcher::new(input, hashes, edges, base);
    let (pins, undecided) = matcher.matched_definitions();
    let declarations = matcher.declarations_below(&pins);
    hashes.group = matcher.groups;
    for (id, origin) in pins {
        hashes.pin_to(id, origin, base);
    }
    for (id, origin) in declarations {
        hashes.pin_to(id, origin, base);
        hashes.group[id as usize] = base.group(origin);
    }
    // The base's definitions compete for the remaining declarations, so they join the input.
    let mut declared = HashSet::new();
    for id in 1..hashes.role.len() {
        if hashes.role[id] == Role::Declaration && declared.insert(hashes.reference[id]) {
            for &origin in base.definitions(hashes.reference[id]) {
                hashes.pin_to(hashes.role.len() as TypeId, origin, base);
            }
        }
    }
    undecided
}

/// For each of the base's types `ids`, whose records `input` gives, the first that is exactly like it.
pub(super) fn originals(input: &impl Input, ids: &[TypeId], base: &Digest) -> Vec<TypeId> {
    let mut edges = Edges::default();
    edges.fill(input, base.hashes());
    let matcher = Matcher::new(input, base.hashes(), &edges, base);
    let alike = matcher.narrow(matcher.by_shape(), Leeway { own: false, base: false });
    let first = |(id, (group, alike))| if alike == 0 { id } else { base.first(group, alike) };
    ids.iter().copied().zip(matcher.groups.into_iter().zip(alike)).map(first).collect()
}

impl<'a, I: Input> Matcher<'a, I> {
    fn new(input: &'a I, hashes: &'a Hashes, edges: &'a Edges, base: &'a Digest) -> Self {
        Self { input, hashes, edges, base, groups: base.groups(&hashes.shape) }
    }

    fn by_shape(&self) -> Vec<Candidates> {
        let candidates =
            |(&group, &role)| if role == Role::Pinned { 0 } else { self.base.everyone(group) };
        let mut sets: Vec<_> = self.groups.iter().zip(&self.hashes.role).map(candidates).collect();
        // Candidates may fail one at a time, and each failure has the others checked again.
        if sets.iter().map(|set| u64::from(set.count_ones()).pow(2)).sum::<u64>() > MAX_CHECKS {
            sets.iter_mut().filter(|set| set.count_ones() > 2).for_each(|set| *set = 0);
        }
        sets
    }

    fn ids(&self) -> std::ops::Range<TypeId> {
        1..self.groups.len() as TypeId
    }

    fn role(&self, id: TypeId) -> Role {
        self.hashes.role[id as usize]
    }

    fn matched_definitions(&self) -> (Vec<(TypeId, TypeId)>, bool) {
        let (alive, leeway) = (self.by_shape(), Leeway { own: true, base: true });
        let loose = self.narrow_above(self.unsure(&alive), alive, leeway);
        let mut stricter = None;
        let (mut pins, mut undecided) = (Vec::new(), false);
        for &id in self.hashes.anchors.iter().filter(|&&id| self.role(id) == Role::Definition) {
            let mut chosen = loose[id as usize];
            if chosen.count_ones() > 1 {
                // Prefer a type that loses no definition, and never guess what a declaration means.
                let [exact, lossless, lossy] = &*stricter.get_or_insert_with(|| {
                    [(false, false), (true, false), (false, true)]
                        .map(|(own, base)| self.narrow(loose.clone(), Leeway { own, base }))
                });
                let only = Some(lossless[id as usize]).filter(|set| set.count_ones() == 1);
                let choices = [exact[id as usize], only.unwrap_or(0), lossy[id as usize]];
                chosen = choices.into_iter().find(|&set| set != 0).unwrap_or(0);
                undecided |= chosen == 0;
            }
            if chosen != 0 {
                pins.push((id, self.base.first(self.groups[id as usize], chosen)));
            }
        }
        (pins, undecided)
    }

    /// Marks the types that may not fit where their shapes do, even if declarations stand for
    /// definitions. For all others the shapes say enough, until one fails, and the base need not be
    /// read.
    fn unsure(&self, alive: &[Candidates]) -> Vec<u8> {
        let is_unsure = |((&group, &role), &alive): ((&Group, &Role), &Candidates)| {
            u8::from((role != Role::Declaration) & !((alive != 0) & self.base.is_unique(group)))
        };
        let mut marks: Vec<_> =
            self.groups.iter().zip(&self.hashes.role).zip(alive).map(is_unsure).collect();
        marks[0] = 0;
        marks
    }

    fn narrow(&self, mut alive: Vec<Candidates>, leeway: Leeway) -> Vec<Candidates> {
        let failed = (0..self.ids().end).map(|id| self.recheck(id, &mut alive, leeway).into());
        self.narrow_above(failed.collect(), alive, leeway)
    }

    /// Checks the parents of the types that are marked 1, and so on upwards.
    #[inline(never)]
    fn narrow_above(
        &self,
        mut marks: Vec<u8>,
        mut alive: Vec<Candidates>,
        leeway: Leeway,
    ) -> Vec<Candidates> {
        for scan in 1..=SCANS {
            let (mut checked, mut is_done) = (0, true);
            for edge in self.edges.all() {
                if marks[edge.child as usize] >= scan
                    && std::mem::replace(&mut checked, edge.parent) != edge.parent
                    && self.recheck(edge.parent, &mut alive, leeway)
                {
                    // The parents of a plain type are still to come.
                    let is_plain = self.role(edge.parent) == Role::Plain;
                    marks[edge.parent as usize] = scan + u8::from(!is_plain);
                    is_done &= is_plain;
                }
            }
            if is_done {
                return alive;
            }
        }
        let mut changed: Vec<_> = self.ids().filter(|&id| marks[id as usize] > SCANS).collect();
        let edges = self.edges.all().iter().map(|edge| (edge.child, edge.parent));
        let parents = Lists::grouped(alive.len(), edges);
        while !changed.is_empty() {
            let mut affected: Vec<_> =
                changed.drain(..).flat_map(|id| parents.get(id)).copied().collect();
            affected.sort_unstable();
            affected.dedup();
            changed.extend(affected.into_iter().filter(|&id| self.recheck(id, &mut alive, leeway)));
        }
        alive
    }

    /// Drops the candidates of `id` that no longer fit, and says whether there were any.
    fn recheck(&self, id: TypeId, alive: &mut [Candidates], leeway: Leeway) -> bool {
        let before = alive[id as usize];
        if before == 0 {
            return false;
        }
        let fits = |own: TypeId, theirs| match (self.role(own), self.base.is_declaration(theirs)) {
            (Role::Declaration, true) => true,
            (Role::Declaration, false) => leeway.own,
            (_, true) => leeway.base,
            (Role::Pinned, _) => self.hashes.pin[own as usize] == theirs,
            _ => alive[own as usize] & self.base.bit(self.groups[own as usize], theirs) != 0,
        };
        let own = children(record(self.input, id));
        alive[id as usize] = self.base.filter(self.groups[id as usize], before, own, fits);
        alive[id as usize] != before
    }

    /// The child in word `slot` of the base's type `origin`, or if that is 0 of the only one like `id`.
    #[inline(never)]
    fn their_child(&self, id: TypeId, origin: TypeId, slot: usize) -> TypeId {
        let origin =
            if origin == 0 { self.base.first(self.groups[id as usize], 1) } else { origin };
        self.base.original(self.base.btf().get(origin).words[slot])
    }

    /// The declarations that matched anchors point to, where the base has one definition instead.
    #[inline(never)]
    fn declarations_below(&self, pins: &[(TypeId, TypeId)]) -> Vec<(TypeId, TypeId)> {
        let mut leads: Vec<_> =
            self.hashes.role.iter().map(|&it| it == Role::Declaration).collect();
        let (of_plain, of_others) = self.edges.split();
        spread_up(of_plain, &mut leads);
        let mut holds = vec![false; leads.len()];
        for edge in of_others.iter().filter(|edge| leads[edge.child as usize]) {
            holds[edge.parent as usize] = true;
        }
        // For each type that leads to a declaration, the base's that it has yet to be paired with.
        let mut unseen: Vec<_> = leads.iter().map(|&it| Candidates::MAX * u64::from(it)).collect();
        // In a pair, 0 stands for the sole candidate, so that the base is seldom read.
        let mut pairs: Vec<_> = pins.iter().copied().filter(|it| holds[it.0 as usize]).collect();
        let (mut found, mut next) = (Vec::new(), 0);
        while let Some(&(id, origin)) = pairs.get(next) {
            next += 1;
            each_child_at(
                record(self.input, id),
                #[inline(always)]
                |slot, own| {
                    let at = own as usize;
                    if unseen[at] == 0 {
                        return;
                    }
                    if self.role(own) == Role::Declaration {
                        found.push((own, self.their_child(id, origin, slot)));
                    } else if self.base.is_unique(self.groups[at]) {
                        unseen[at] = 0;
                        pairs.push((own, 0));
                    } else {
                        let theirs = self.their_child(id, origin, slot);
                        let bit = unseen[at] & self.base.bit(self.groups[at], theirs);
                        unseen[at] ^= bit;
                        pairs.extend((bit != 0).then_some((own, theirs)));
                    }
                },
            );
        }
        found.retain(|&(_, theirs)| !self.base.is_declaration(theirs));
        found.sort_unstable();
        found.dedup();
        found
            .chunk_by(|a, b| a.0 == b.0)
            .filter(|same| same.len() == 1)
            .map(|same| same[0])
            .collect()
    }
}
