//! Reads one input file, and keeps what has to be known of it once it is closed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::file::{
    Contents, DebugSections, Image, Packed, Part, Places, find_debug_file, no_dwarf,
};
use super::frames::Frames;
use super::kfuncs::{KF_IMPLICIT_ARGS, functions_with_ids, kfuncs};
use super::lines::{Line, LineTable, SourceFile};
use super::lower::{Context, Findings};
use super::previous::Previous;
use super::profile::Rules;
use super::read::Catalog;
use super::symbols::Symbols;
use super::tasks::{Tasks, Threads};
use super::{Code, Options, Profile, Sites};
use crate::dedup::{IdMap, Merger};
use crate::elf::{Location, image};
use crate::format::ByteOrder;
use crate::limits::Budget;
use crate::text::{first_few, listed};
use crate::{Control, Result};

/// So many symbols take longer to index than a thread takes to start.
const WORTH_A_THREAD: usize = 10_000;

/// An ELF file with DWARF.
#[derive(Clone, Copy, Default)]
pub struct Input<'a> {
    /// What messages call it.
    pub name: &'a str,
    /// Where it is, or was read from. Split DWARF is also looked for beside it.
    pub path: Option<&'a Path>,
    /// Its content, if that is not to be read from `path`.
    pub content: Option<Location<'a>>,
    /// The files that came in archives too, among which its other files are looked for.
    pub packed: Option<&'a Packed<'a>>,
    /// The file that is to get the BTF, if this is its debug file. It knows what DWARF does not.
    pub twin: Option<&'a [u8]>,
    /// The file that has the DWARF, if this one is stripped: see [`Input::find_debug_file`].
    pub debug_file: Option<&'a Path>,
    /// More folders that are laid out like `/usr/lib/debug`.
    pub debug_dirs: &'a [PathBuf],
}

/// What can be told from a file's headers.
#[derive(Clone, Copy)]
pub(super) struct Traits {
    pub profile: Profile,
    pub byte_order: ByteOrder,
    pub pointer_size: u32,
}

pub struct Section {
    pub name: Vec<u8>,
    pub(super) size: u64,
}

/// What is left to do for a file after dedup.
pub(super) struct Summary {
    /// In the order in which dedup was given them; then comes the table of `previous`.
    pub tasks: Vec<Findings>,
    pub previous: Option<Previous>,
    /// The kfuncs that have implicit arguments.
    pub implicit_kfuncs: Vec<Vec<u8>>,
    pub sections: Vec<Section>,
    pub files: Vec<SourceFile>,
    pub lines: Vec<Line>,
    pub warnings: Vec<String>,
}

impl Input<'_> {
    fn open(&self) -> Result<Contents<'_>> {
        let location = self.content.or(self.path.map(Location::Path));
        Ok(location.unwrap_or(Location::Bytes(&[])).open()?)
    }

    pub fn has_dwarf(&self) -> Result<bool> {
        let contents = self.open()?;
        let image = Image::parse(&contents)?;
        Ok(DebugSections::are_split_in(&image).is_some())
    }

    /// Where the DWARF of a stripped file is, if anywhere.
    pub fn find_debug_file(&self) -> Result<Option<PathBuf>> {
        let contents = self.open()?;
        contents.checked(find_debug_file(&Image::parse(&contents)?, &self.places()))
    }

    fn places(&self) -> Places<'_> {
        Places::new([self.path, self.debug_file], self.debug_dirs)
            .with_packed(self.name, self.packed)
    }

    pub(super) fn traits(&self) -> Result<Traits> {
        let contents = self.open()?;
        let image = Image::parse(&contents)?;
        let byte_order = image.byte_order();
        Ok(Traits { profile: Profile::of(&image), byte_order, pointer_size: image.pointer_size() })
    }
}

pub(super) struct Reader<'a> {
    pub options: &'a Options<'a>,
    pub rules: &'a Rules<'a>,
    pub merger: &'a Merger,
    pub control: &'a Control<'a>,
    pub may_use_tokens: bool,
}

impl Reader<'_> {
    /// Hands the types of the input at `position` to dedup.
    pub fn read(&self, input: &Input, position: usize, threads: Threads) -> Result<Summary> {
        let contents = input.open()?;
        let given = input.twin.map(Contents::Borrowed);
        let read = |contents: &Contents, twin: Option<&Contents>| {
            contents.checked(self.read_contents(input, contents, twin, position, threads))
        };
        let Some(path) = input.debug_file else { return read(&contents, given.as_ref()) };
        let summary = (Contents::open(path).map_err(Into::into))
            .and_then(|debug| read(&debug, given.as_ref().or(Some(&contents))))
            .map_err(|error| error.context(format_args!("its debug file {}", path.display())));
        contents.checked(summary)
    }

    fn read_contents(
        &self,
        input: &Input,
        contents: &Contents,
        twin: Option<&Contents>,
        position: usize,
        threads: Threads,
    ) -> Result<Summary> {
        let (image, sections) = self.symbols_and_sections(contents, &threads)?;
        let budget = Budget::for_file(sections.weight());
        let is_large = matches!(threads, Threads::All) && image.symbols.len() >= WORTH_A_THREAD;
        let (symbols, catalog) = self.control.both(
            is_large,
            || Symbols::new(&image, self.rules),
            || Catalog::new(&sections),
        );
        let (catalog, mut symbols) = (catalog?, symbols?);

        let places = input.places();
        let shared = places.open_supplement(&image)?;
        let load = |contents| DebugSections::load(&Image::parse(contents)?, false, &[Part::Line]);
        let shared = shared.as_ref().map(load).transpose()?;
        let supplement = shared.as_ref().map(Catalog::new).transpose()?;

        let twin = twin.map(Image::parse).transpose()?;
        let mut implicit_kfuncs = Vec::new();
        let hides_arguments = !self.options.keeps_implicit_args;
        if self.rules.is_kernel {
            functions_with_ids(&image).for_each(|name| symbols.require(name));
        }
        if self.rules.is_kernel && (self.rules.features.tags_kfuncs() || hides_arguments) {
            let base = self.options.base.map(|base| base.btf());
            for (name, flags) in kfuncs(&image, twin.as_ref(), base)? {
                symbols.mark_kfunc(name, flags);
                let is_cut = hides_arguments && flags & KF_IMPLICIT_ARGS != 0;
                implicit_kfuncs.extend(is_cut.then(|| name.to_vec()));
            }
        }
        let wants_frames = self.rules.sites == Sites::ForProbes && !image.relocatable;
        let frames = wants_frames.then(|| Frames::read(&image, twin.as_ref())).transpose()?;
        let context = Context {
            frames: frames.as_ref(),
            image: &image,
            symbols: &symbols,
            rules: self.rules,
            variant_tags: self.options.variant_tags,
        };
        let first_key = (position as u64) << 32;
        let tasks = Tasks {
            context,
            catalog: &catalog,
            supplement: supplement.as_ref(),
            places: &places,
            budget: &budget,
            merger: self.merger,
            first_key,
            // Only a linker leaves one copy of each string.
            has_tokens: self.may_use_tokens && !image.relocatable && supplement.is_none(),
        };
        let section = |it: &image::Section| Section { name: it.name.to_vec(), size: it.size };
        let mut summary = Summary {
            tasks: tasks.run(self.control, threads)?,
            previous: None,
            implicit_kfuncs,
            sections: image.sections.iter().map(section).collect(),
            files: Vec::new(),
            lines: Vec::new(),
            warnings: Vec::new(),
        };
        summary.warn_of_losses();
        if summary.tasks.is_empty() && !self.rules.languages.are_all() {
            let text = "all its units are in a language that is left out";
            summary.warnings.push(text.into());
        }
        if self.rules.externs {
            summary.carry_over(&image, twin.as_ref(), &symbols);
        }
        if let Some(previous) = &summary.previous {
            let last_key = first_key | u64::from(u32::MAX);
            self.merger.add_btf(last_key, &previous.types, &mut Default::default())?;
        }
        if self.options.lines {
            let table = LineTable::read(&catalog, &budget)?;
            let functions = summary.tasks.iter().flat_map(|task| &task.functions);
            summary.lines =
                table.records(&image, functions.filter_map(|function| function.start).collect());
            summary.files = table.files;
        }
        Ok(summary)
    }

    /// A linked kernel's sections do not depend on its symbols, and both are large.
    fn symbols_and_sections<'i>(
        &self,
        contents: &'i Contents,
        threads: &Threads,
    ) -> Result<(Image<'i>, DebugSections<'i>)> {
        let image = Image::parse(contents)?;
        if image.relocatable || !self.rules.is_kernel {
            let image = image.with_symbols()?;
            return self.debug_sections(&image).map(|sections| (image, sections));
        }
        let sections = || self.debug_sections(&Image::parse(contents)?);
        let (image, sections) =
            self.control.both(matches!(threads, Threads::All), || image.with_symbols(), sections);
        Ok((image?, sections?))
    }

    fn debug_sections<'i>(&self, image: &Image<'i>) -> Result<DebugSections<'i>> {
        let unwanted = if self.options.lines { &[][..] } else { &[Part::Line] };
        let split = DebugSections::are_split_in(image).ok_or_else(|| no_dwarf(image))?;
        if !self.rules.is_kernel && !self.rules.has_sites() {
            let lists = [Part::Loc, Part::LocLists];
            let sections = DebugSections::load(image, split, &[unwanted, &lists].concat())?;
            // Fortran and Go need the lists too, since they alone show how an argument is passed.
            if memchr::memmem::find(sections.get(Part::Str), b"GNU Fortran").is_none()
                && !image.symbols.iter().any(|symbol| symbol.name.starts_with(b"_gfortran_"))
                && !image.file.sections.iter().any(|section| section.name == b".go.buildinfo")
            {
                return Ok(sections);
            }
        }
        DebugSections::load(image, split, unwanted)
    }
}

impl Summary {
    fn warn(&mut self, text: &str, list: String) {
        self.warnings.extend((!list.is_empty()).then(|| format!("{text}: {list}")));
    }

    fn warn_of_losses(&mut self) {
        let (mut approximations, mut left_out) = (BTreeSet::new(), BTreeSet::new());
        for task in &mut self.tasks {
            approximations.extend(std::mem::take(&mut task.approximations));
            left_out.extend(std::mem::take(&mut task.left_out));
        }
        let text = "BTF cannot express some types, which keep their size";
        self.warn(text, first_few(approximations, "; "));
        let text =
            "its DWARF does not show the types of some functions or variables, which are left out";
        self.warn(text, first_few(left_out, ", "));
    }

    fn carry_over(&mut self, image: &Image, twin: Option<&Image>, symbols: &Symbols) {
        let twin = twin
            .filter(|twin| twin.data_of(b".BTF.ext").is_some() || image.data_of(b".BTF").is_none());
        self.previous = Previous::read(twin.unwrap_or(image), symbols, &mut self.warnings);
        let mut untyped = symbols.undefined.clone();
        for (name, _) in self.tasks.iter().flat_map(|task| &task.externs) {
            untyped.remove(&name[..]);
        }
        if self.previous.is_none() {
            self.warn(
                "its DWARF has no type for some externs, which are left out",
                listed(untyped),
            );
        }
    }

    /// Replaces each task's own ids by the merged table's, taking a map for each input that dedup
    /// was given.
    pub fn renumber(&mut self, id_maps: &mut impl Iterator<Item = IdMap>) {
        for (task, map) in self.tasks.iter_mut().zip(&mut *id_maps) {
            task.ids_mut().for_each(|id| *id = map.get(*id));
        }
        for (previous, map) in self.previous.iter_mut().zip(id_maps) {
            previous.ids_mut().for_each(|id| *id = map.get(*id));
        }
    }

    pub fn into_code(self) -> Code {
        let functions = self.tasks.iter().flat_map(|task| &task.functions);
        let placed = functions.filter_map(|it| {
            it.start.map(|start| (start.place.section, start.place.offset, it.id))
        });
        let mut functions: Vec<_> = placed.collect();
        functions.sort_by_key(|&(section, offset, _)| (section, offset));
        functions.dedup_by_key(|&mut (section, offset, _)| (section, offset));
        let accesses = self.previous.map_or_else(Vec::new, |previous| previous.accesses);
        Code { sections: self.sections, functions, files: self.files, lines: self.lines, accesses }
    }
}
