//! Divides a file's units into tasks, and hands each task's records to dedup.
//!
//! A unit is a task of its own, together with its split unit if it is a skeleton. Units that turn
//! out to refer to others (LTO, dwz, type units) are put aside, and then each group that is joined
//! by references is one task. A kernel's units from full LTO stay apart, and borrow what they need.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use gimli::DwLang;

use super::file::{Contents, DebugSections, Image, Part, Pieces, Places};
use super::lower::{self, Context, Findings, Records};
use super::read::{Buffers, Catalog, Loans, Tree, Unit};
use crate::dedup::{self, Merger};
use crate::limits::Budget;
use crate::text::quoted_or_anonymous;
use crate::{Control, Error, Result};

/// A thread's reusable memory.
#[derive(Default)]
pub struct Scratch {
    tree: Buffers,
    output: Output,
    split_tree: Buffers,
}

/// Keeps that memory between conversions.
#[derive(Default)]
pub struct Spares(Mutex<Vec<Scratch>>);

impl Spares {
    pub(super) fn lend<T>(&self, work: impl FnOnce(&mut Scratch) -> Result<T>) -> Result<T> {
        let spares = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let spare = spares().pop();
        let mut scratch = spare.unwrap_or_default();
        work(&mut scratch).inspect(|_| spares().push(scratch))
    }
}

#[derive(Default)]
struct Output {
    records: Records,
    dedup: dedup::Scratch,
}

pub struct Tasks<'a> {
    pub context: Context<'a>,
    pub catalog: &'a Catalog<'a>,
    pub supplement: Option<&'a Catalog<'a>>,
    pub places: &'a Places<'a>,
    pub budget: &'a Budget,
    pub merger: &'a Merger,
    /// Dedup's order key for the first task.
    pub first_key: u64,
    /// Dedup may know names by their offsets.
    pub has_tokens: bool,
}

/// How a file's tasks are run.
pub enum Threads<'a> {
    All,
    /// On this thread, since the others have files of their own.
    One(&'a mut Scratch),
}

impl Threads<'_> {
    fn map<T: Send>(
        &mut self,
        control: &Control,
        count: usize,
        task: impl Fn(&mut Scratch, usize) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        match self {
            Self::All => control.map(count, Scratch::default, task),
            Self::One(scratch) => (0..count)
                .map(|index| control.check().and_then(|()| task(scratch, index)))
                .collect(),
        }
    }
}

/// What came of reading a unit on its own.
enum Outcome {
    /// With the units that it borrowed from.
    Done(Findings, Vec<usize>),
    /// It refers to these units.
    Linked(Vec<usize>),
    /// It was not read: it is a type unit, or dwz has been at the file. There are many such units,
    /// small and with one abbreviation table between them, so they are all one group.
    Pooled,
    /// Its language is left out.
    Excluded,
}

impl Tasks<'_> {
    /// Gives the findings of each task that dedup was handed, in order.
    pub fn run(&self, control: &Control, mut threads: Threads) -> Result<Vec<Findings>> {
        let package = self.places.open_package();
        let in_package = |error: Error| error.context("its .dwp file");
        let package = package.as_ref().map(split_sections).transpose().map_err(in_package)?;
        let package = package.as_ref().map(Catalog::new).transpose().map_err(in_package)?;

        let (count, loans) = (self.catalog.units.len(), Loans::default());
        let outcomes = threads.map(control, count, |scratch, index| {
            self.single_unit(index, package.as_ref(), &loans, scratch)
        })?;
        loans.verify()?;
        let groups = groups(&outcomes);
        let grouped = threads.map(control, groups.len(), |scratch, index| {
            let (pieces, roots) = (Pieces::default(), self.wanted_of(&groups[index])?);
            let mut tree =
                Tree::new(self.catalog, self.supplement, &mut scratch.tree, &pieces, self.budget)
                    .with_calls(self.context.rules.has_sites());
            tree.read(&roots, None)?;
            control.check()?;
            self.hand_over(&tree, count + index, &mut scratch.output)
        })?;
        let done =
            |outcome| if let Outcome::Done(findings, _) = outcome { Some(findings) } else { None };
        Ok(outcomes.into_iter().filter_map(done).chain(grouped).collect())
    }

    fn single_unit(
        &self,
        index: usize,
        package: Option<&Catalog>,
        loans: &Loans,
        scratch: &mut Scratch,
    ) -> Result<Outcome> {
        if self.catalog.units[index].defined_type().is_some() || self.supplement.is_some() {
            return Ok(Outcome::Pooled);
        }
        let pieces = Pieces::default();
        let mut tree = Tree::new(self.catalog, None, &mut scratch.tree, &pieces, self.budget)
            .with_calls(self.context.rules.has_sites());
        let links = tree.read_alone(index)?;
        let (rules, entry) = (self.context.rules, &self.catalog.units[index]);
        // Scopes and inlined calls need more of an entry's surroundings.
        let may_borrow =
            rules.is_kernel && !rules.has_sites() && self.catalog.is_one_of_many(entry);
        if may_borrow {
            tree.lend(loans);
        }
        if tree.units().all(|unit| self.is_excluded(unit.language)) {
            return Ok(Outcome::Excluded);
        }
        if !(links.is_empty() || may_borrow && tree.borrow(loans)?) {
            return Ok(Outcome::Linked(links));
        }
        match tree
            .units()
            .find_map(|unit| Some((unit, unit.split_name?)))
            .filter(|_| links.is_empty())
        {
            Some((skeleton, name)) => {
                let (buffers, output) = (&mut scratch.split_tree, &mut scratch.output);
                Split { tasks: self, skeleton, index, buffers, output }.find(name, package)
            }
            None => Ok(Outcome::Done(self.hand_over(&tree, index, &mut scratch.output)?, links)),
        }
    }

    fn is_excluded(&self, language: DwLang) -> bool {
        self.context.rules.languages.exclude(language)
    }

    /// The units of a group that are converted for their own sake. The partial units of dwz have no
    /// language, so beside excluded units they count only where one that is wanted imports them.
    fn wanted_of(&self, group: &[usize]) -> Result<Vec<usize>> {
        if self.context.rules.languages.are_all() {
            return Ok(group.to_vec());
        }
        let language = |&index: &usize| {
            if self.catalog.units[index].defined_type().is_some() {
                return Ok(DwLang(0));
            }
            let (table, pieces) =
                (self.catalog.abbreviations(index, self.budget)?, Pieces::default());
            Ok(Unit::open(self.catalog, index, &table, self.supplement, &pieces, self.budget)?
                .language)
        };
        let languages: Vec<_> = group.iter().map(language).collect::<Result<_>>()?;
        let is_whole = !languages.iter().any(|&it| self.is_excluded(it));
        let is_wanted =
            |language: DwLang| is_whole || language.0 != 0 && !self.is_excluded(language);
        Ok(group.iter().zip(languages).filter(|it| is_wanted(it.1)).map(|it| *it.0).collect())
    }

    fn hand_over(&self, tree: &Tree, task: usize, output: &mut Output) -> Result<Findings> {
        let findings = lower::lower(tree, &self.context, &mut output.records)?;
        let (records, has_tokens) = (&output.records, self.has_tokens);
        let is_own = tree.units().all(|unit| std::ptr::eq(unit.catalog, self.catalog));
        let unit = lower::Unit { records, tree, has_tokens, gives_tokens: has_tokens && is_own };
        self.merger.add(self.first_key + task as u64, &unit, &mut output.dedup)?;
        tree.units().try_for_each(|unit| unit.catalog.sections.contents.checked(Ok(())))?;
        Ok(findings)
    }
}

/// The units that were put aside, in groups that no reference leaves, by their first unit.
fn groups(outcomes: &[Outcome]) -> Vec<Vec<usize>> {
    fn leader(leaders: &mut [usize], mut unit: usize) -> usize {
        while leaders[unit] != unit {
            leaders[unit] = leaders[leaders[unit]];
            unit = leaders[unit];
        }
        unit
    }
    let mut leaders: Vec<_> = (0..outcomes.len()).collect();
    let pool = outcomes.iter().position(|outcome| matches!(outcome, Outcome::Pooled));
    for (unit, outcome) in outcomes.iter().enumerate() {
        let links = match outcome {
            Outcome::Excluded => &[],
            Outcome::Done(_, links) | Outcome::Linked(links) => &links[..],
            Outcome::Pooled => pool.as_slice(),
        };
        for &other in links {
            let (one, other) = (leader(&mut leaders, unit), leader(&mut leaders, other));
            leaders[one.max(other)] = one.min(other);
        }
    }
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for unit in (0..outcomes.len())
        .filter(|&unit| matches!(outcomes[unit], Outcome::Linked(_) | Outcome::Pooled))
    {
        groups.entry(leader(&mut leaders, unit)).or_default().push(unit);
    }
    groups.into_values().collect()
}

fn split_sections<'a>(contents: &'a Contents<'a>) -> Result<DebugSections<'a>> {
    let image = Image::parse(contents).and_then(Image::with_symbols);
    contents.checked(image.and_then(|image| DebugSections::load(&image, true, &[Part::Line])))
}

/// The task of a skeleton unit, whose entries are in another file.
struct Split<'a> {
    tasks: &'a Tasks<'a>,
    skeleton: &'a Unit<'a>,
    index: usize,
    buffers: &'a mut Buffers,
    output: &'a mut Output,
}

impl Split<'_> {
    fn find(&mut self, name: &[u8], package: Option<&Catalog>) -> Result<Outcome> {
        if let Some(package) = package
            && let Some(unit) = self.skeleton.split_id.and_then(|id| package.in_package(id))
            && let Some(outcome) = self
                .convert(package, &[unit], &Budget::for_file(0))
                .map_err(|error| error.context("its .dwp file"))?
        {
            return Ok(outcome);
        }
        // With -gsplit-dwarf=single, an object is its own split file.
        let image = self.tasks.context.image;
        if self.tasks.catalog.units.len() == 1
            && image.section_named(b".debug_info.dwo").is_some()
            && let Some(outcome) = self.convert_file(image.contents)?
        {
            return Ok(outcome);
        }
        let shown = quoted_or_anonymous(name);
        for contents in self.tasks.places.open_split(self.skeleton.directory, name)? {
            if let Some(outcome) = self.convert_file(&contents).map_err(|it| it.context(&shown))? {
                return Ok(outcome);
            }
        }
        Err(Error::format(format!(
            "its DWARF is split, and {shown} is from another build; compile it again"
        )))
    }

    fn convert_file(&mut self, contents: &Contents) -> Result<Option<Outcome>> {
        let sections = split_sections(contents)?;
        let budget = Budget::for_file(sections.weight());
        let catalog = Catalog::new(&sections)?;
        let all: Vec<_> = (0..catalog.units.len()).collect();
        self.convert(&catalog, &all, &budget)
    }

    /// `None` if the units are not this skeleton's.
    fn convert(
        &mut self,
        catalog: &Catalog,
        units: &[usize],
        budget: &Budget,
    ) -> Result<Option<Outcome>> {
        let pieces = Pieces::default();
        let mut tree = Tree::new(catalog, None, self.buffers, &pieces, budget)
            .with_calls(self.tasks.context.rules.has_sites());
        tree.read(units, Some(self.skeleton))?;
        if !tree.units().any(|unit| unit.split_id == self.skeleton.split_id) {
            return Ok(None);
        }
        if tree.units().all(|unit| self.tasks.is_excluded(unit.language)) {
            return Ok(Some(Outcome::Excluded));
        }
        Ok(Some(Outcome::Done(self.tasks.hand_over(&tree, self.index, self.output)?, Vec::new())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_join_units_into_groups() {
        use Outcome::*;
        let outcomes =
            [Linked(vec![4]), Pooled, Excluded, Linked(vec![5]), Linked(vec![0]), Pooled];
        assert_eq!(groups(&outcomes), [vec![0, 4], vec![1, 3, 5]]);
    }
}
