//! BTF from DWARF.
//!
//! A kernel repeats the same types in thousands of units, so the cost is in walking entries, not in
//! writing BTF. Each unit is therefore read once into reused buffers (`read`), turned into records
//! (`lower`), handed to dedup and forgotten, on any thread (`tasks`). What needs the whole picture,
//! such as which function a symbol is or what to prune, is done on the deduplicated table
//! (`finish`). A `profile` is a table of choices for those steps.

mod errors;
mod features;
mod file;
mod finish;
mod frames;
mod input;
mod kfuncs;
mod lines;
mod lower;
mod previous;
mod profile;
mod read;
mod repeats;
mod symbols;
mod tasks;

pub use features::{Features, Languages, language_named};
pub use file::Packed;
pub use input::{Input, Section};
pub use lines::{Line, SourceFile, function_lines};
pub use previous::CoreAccess;
pub use profile::Profile;
pub use tasks::Spares;

use crate::dedup::{Base, Merger};
use crate::format::{Btf, TypeId};
use crate::{Control, Error, Result};
use input::{Reader, Summary, Traits};
use tasks::{Scratch, Threads};

/// With this many inputs for each thread, threads take whole files and not units.
const FILES_PER_THREAD: usize = 4;

/// Whether to describe inlined calls, and in what form.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Sites {
    #[default]
    None,
    /// Behind the other types, as in pahole's output.
    Joined,
    /// As a table that is split on the other types, as `.BTF.inline` is.
    Apart,
    /// As `Apart`, for making probes. Frame bases are turned into registers, and LOCSECs called
    /// `entry` and a section's name list where the functions' own code starts.
    ForProbes,
}

#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    /// `None` chooses it from the inputs.
    pub profile: Option<Profile>,
    pub base: Option<&'a Base>,
    /// For a conversion that is one of many, each on a thread of its own.
    pub spares: Option<&'a Spares>,
    /// `None` for those of the profile, here and in the next.
    pub features: Option<Features>,
    pub languages: Option<Languages<'a>>,
    /// Leave the implicit arguments of kfuncs for `resolve_btfids` to remove.
    pub keeps_implicit_args: bool,
    /// Record the discriminant values of Rust enums in DECL_TAGs.
    pub variant_tags: bool,
    /// With the `bpf` profile, also give what `.BTF.ext` needs.
    pub lines: bool,
    pub sites: Sites,
}

pub struct Conversion {
    pub btf: Btf,
    /// Each names its file.
    pub warnings: Vec<String>,
    /// For each input, if `lines` was asked for and applies.
    pub code: Vec<Code>,
}

/// The makings of a BPF object's `.BTF.ext`, all but the source text.
pub struct Code {
    pub sections: Vec<Section>,
    /// The section, byte offset and FUNC of each function.
    pub functions: Vec<(u32, u64, TypeId)>,
    pub files: Vec<SourceFile>,
    pub lines: Vec<Line>,
    pub accesses: Vec<CoreAccess>,
}

/// Makes one deduplicated table from the DWARF of all the inputs.
pub fn convert(inputs: &[Input], options: &Options, control: &Control) -> Result<Conversion> {
    let traits = common_traits(inputs, options, control)?;
    let profile = options.profile.unwrap_or(traits.profile);
    let options = Options { lines: options.lines && profile == Profile::Bpf, ..*options };
    let rules = &profile.rules(&options)?;
    let in_result = |error: Error| if inputs.len() == 1 { error.of_input(0) } else { error };
    let attempt = |may_use_tokens| {
        let merger = Merger::new(options.base);
        let reader = Reader { options: &options, rules, merger: &merger, control, may_use_tokens };
        let files = read_all(&reader, inputs)?;
        let merged = merger.finish(traits.byte_order, Some(traits.pointer_size), control);
        merged.map(|merged| (files, merged)).map_err(in_result)
    };
    let (mut files, merged) =
        match attempt(rules.is_kernel && inputs.len() == 1 && options.base.is_none())? {
            (_, merged) if merged.has_twin_tokens => attempt(false)?,
            done => done,
        };
    let mut tasks = files.iter().flat_map(|file| &file.tasks);
    if merged.btf.own_ids().is_empty() && tasks.any(|task| task.lacks_types) {
        return Err(in_result(Error::format(
            "its DWARF has no types: compile it with -g, not -g1 or -gline-tables-only",
        )));
    }
    let mut id_maps = merged.id_maps.into_iter();
    files.iter_mut().for_each(|file| file.renumber(&mut id_maps));
    let (btf, of_all) = finish::finish(&merged.btf, &mut files, rules).map_err(in_result)?;

    let named = inputs.iter().zip(&files);
    let warnings = named.flat_map(|(input, file)| {
        file.warnings.iter().map(|text| format!("{}: {text}", input.name))
    });
    let others = if inputs.len() > 1 { " and the other inputs" } else { "" };
    let of_all = of_all.map(|text| format!("{}{others}: {text}", inputs[0].name));
    let warnings = warnings.chain(of_all).collect();
    let code = files.into_iter().filter(|_| options.lines).map(Summary::into_code).collect();
    Ok(Conversion { btf, warnings, code })
}

fn read_all(reader: &Reader, inputs: &[Input]) -> Result<Vec<Summary>> {
    let Reader { options, control, .. } = reader;
    let read = |index: usize, threads: Threads<'_>| {
        reader.read(&inputs[index], index, threads).map_err(|error| error.of_input(index))
    };
    if inputs.len() >= FILES_PER_THREAD * control.jobs() {
        control.map(inputs.len(), Scratch::default, |scratch, index| {
            read(index, Threads::One(scratch))
        })
    } else if let Some(spares) = options.spares.filter(|_| control.jobs() == 1) {
        let read = |index| spares.lend(|scratch| read(index, Threads::One(scratch)));
        (0..inputs.len()).map(read).collect()
    } else {
        (0..inputs.len()).map(|index| read(index, Threads::All)).collect()
    }
}

/// The inputs must suit each other and the base. Unless they agree on a profile, it is `Full`.
fn common_traits(inputs: &[Input], options: &Options, control: &Control) -> Result<Traits> {
    let traits_of =
        |(): &mut (), index: usize| inputs[index].traits().map_err(|error| error.of_input(index));
    let all = control.map(inputs.len(), || (), traits_of)?;
    let mut common = *all.first().ok_or_else(|| Error::usage("there is no input"))?;
    let base = options.base.map(|base| (base.btf().byte_order(), "the base"));
    let (byte_order, other) = base.unwrap_or((common.byte_order, inputs[0].name));
    for (index, traits) in all.into_iter().enumerate() {
        let unlike = |what, other| {
            Err(Error::usage(format!("its {what} is not that of {other}")).of_input(index))
        };
        if traits.byte_order != byte_order {
            return unlike("byte order", other);
        }
        if traits.pointer_size != common.pointer_size {
            return unlike("pointer size", inputs[0].name);
        }
        if traits.profile != common.profile {
            common.profile = Profile::Full;
        }
    }
    Ok(common)
}
