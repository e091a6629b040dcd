//! Divides a file's units into tasks, and hands each task's records to dedup.
//!
//! A unit is a task of its own, together with its split unit if it is a skeleton. Units that turn out to refer to
//! others (LTO, dwz, type units) are put aside, and form one last task.

use std::path::Path;

use super::file::{Contents, DebugSections, Image, Part, open_package, open_split};
use super::limits::{Budget, damaged, shown};
use super::lower::{self, Context, Findings, Records};
use super::read::{Buffers, Catalog, Links, Tree, Unit};
use crate::dedup::{self, Merger};
use crate::{Control, Result};

/// Resident pages of these sections are given back after so many units.
const RELEASE_INTERVAL: usize = 128;
const SCATTERED_PARTS: [Part; 4] = [Part::Abbrev, Part::LocLists, Part::Loc, Part::Info];

/// A thread's reusable memory.
#[derive(Default)]
pub struct Scratch {
    tree: Buffers,
    output: Output,
    split_tree: Buffers,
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
    pub path: Option<&'a Path>,
    pub budget: &'a Budget,
    pub merger: &'a Merger,
    /// Dedup's order key for the first task.
    pub first_key: u64,
}

/// How a file's tasks are run.
pub enum Threads<'a> {
    All,
    /// On this thread, since the others have files of their own.
    One(&'a mut Scratch),
}

impl Tasks<'_> {
    /// Gives the findings of each task that dedup was handed, in order.
    pub fn run(&self, control: &Control, threads: Threads) -> Result<Vec<Findings>> {
        let package = open_package(self.path);
        let package =
            package.as_ref().map(|contents| split_sections(contents, self.budget)).transpose()?;
        let package = package.as_ref().map(Catalog::new).transpose()?;

        let count = self.catalog.units.len();
        let task =
            |scratch: &mut Scratch, index| self.single_unit(index, package.as_ref(), scratch);
        let results = match threads {
            Threads::All => control.map(count, Scratch::default, task)?,
            Threads::One(scratch) => (0..count)
                .map(|index| control.check().and_then(|()| task(scratch, index)))
                .collect::<Result<_>>()?,
        };
        let linked: Vec<_> = (0..count).filter(|&index| results[index].is_none()).collect();
        let mut findings: Vec<_> = results.into_iter().flatten().collect();
        if !linked.is_empty() {
            let mut scratch = Scratch::default();
            let mut tree = Tree::new(self.catalog, self.supplement, &mut scratch.tree, self.budget);
            tree.read(&linked, None, Links::Follow)?;
            control.check()?;
            findings.push(self.hand_over(&tree, count, &mut scratch.output)?);
        }
        Ok(findings)
    }

    /// `None` if the unit has to wait for the last task.
    fn single_unit(
        &self,
        index: usize,
        package: Option<&Catalog>,
        scratch: &mut Scratch,
    ) -> Result<Option<Findings>> {
        let (entry, sections) = (&self.catalog.units[index], self.catalog.sections);
        if entry.defined_type().is_some() || self.supplement.is_some() {
            return Ok(None);
        }
        let mut tree = Tree::new(self.catalog, None, &mut scratch.tree, self.budget);
        if !tree.read(&[index], None, Links::GiveUp)? {
            return Ok(None);
        }
        let findings = match tree.units().find_map(|unit| Some((unit, unit.split_name?))) {
            Some((skeleton, name)) => {
                let mut split = Split {
                    tasks: self,
                    skeleton,
                    index,
                    buffers: &mut scratch.split_tree,
                    output: &mut scratch.output,
                };
                split.find(name, package)?
            }
            None => self.hand_over(&tree, index, &mut scratch.output)?,
        };
        if index % RELEASE_INTERVAL == RELEASE_INTERVAL - 1 {
            SCATTERED_PARTS.iter().for_each(|&part| sections.contents.release(sections.get(part)));
        }
        Ok(Some(findings))
    }

    fn hand_over(&self, tree: &Tree, task: usize, output: &mut Output) -> Result<Findings> {
        let findings = lower::lower(tree, &self.context, &mut output.records)?;
        let unit = lower::Unit { records: &output.records, tree };
        self.merger.add(self.first_key + task as u64, &unit, &mut output.dedup)?;
        Ok(findings)
    }
}

fn split_sections<'a>(contents: &'a Contents<'a>, budget: &Budget) -> Result<DebugSections<'a>> {
    let image = Image::parse(contents, budget)?.with_symbols(budget)?;
    DebugSections::load(&image, true, &[Part::Line])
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
    fn find(&mut self, name: &[u8], package: Option<&Catalog>) -> Result<Findings> {
        if let Some(package) = package
            && let Some(unit) = self.skeleton.split_id.and_then(|id| package.in_package(id))
            && let Some(findings) = self
                .convert(package, &[unit], &Budget::for_file(&[]))
                .map_err(|error| error.context("its .dwp file"))?
        {
            return Ok(findings);
        }
        // With -gsplit-dwarf=single, an object is its own split file.
        let image = self.tasks.context.image;
        if image.section_named(b".debug_info.dwo").is_some()
            && let Some(findings) = self.convert_file(image.contents)?
        {
            return Ok(findings);
        }
        for contents in open_split(self.tasks.path, self.skeleton.directory, name)? {
            if let Some(findings) =
                self.convert_file(&contents).map_err(|error| error.context(shown(name)))?
            {
                return Ok(findings);
            }
        }
        Err(damaged(format_args!(
            "its DWARF is split, and {} is from another build; compile it again",
            shown(name)
        )))
    }

    fn convert_file(&mut self, contents: &Contents) -> Result<Option<Findings>> {
        let budget = Budget::for_file(contents.bytes());
        let sections = split_sections(contents, &budget)?;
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
    ) -> Result<Option<Findings>> {
        let mut tree = Tree::new(catalog, None, self.buffers, budget);
        tree.read(units, Some(self.skeleton), Links::Follow)?;
        if !tree.units().any(|unit| unit.split_id == self.skeleton.split_id) {
            return Ok(None);
        }
        self.tasks.hand_over(&tree, self.index, self.output).map(Some)
    }
}
