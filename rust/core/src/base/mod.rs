//! Opening a file's BTF on the right base.

mod distill;
mod evidence;
pub mod inline;
mod rebase;

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use crate::elf::{self, Contents};
use crate::format::{Btf, Buffer, ByteOrder};
use crate::input_file::InputFile;
use crate::limits::MAX_BTF;
use crate::{Error, ErrorKind, Result};

pub use distill::distill;
pub use evidence::verify;
pub(crate) use rebase::embedded_types;
pub use rebase::rebase;

/// The BTF of a raw blob or an ELF file. A base that the data shows to be wrong is refused.
///
/// An ELF file with `.BTF.base` stands on that, and is relocated onto `base` if there is one.
pub fn open(bytes: &[u8], base: Option<Arc<Btf>>) -> Result<Btf> {
    if !bytes.starts_with(elf::MAGIC) {
        return open_raw(bytes, base);
    }
    open_sections(&elf::File::parse(&Contents::Borrowed(bytes))?, base)?
        .ok_or_else(|| Error::new(ErrorKind::NoBtf, "it has no .BTF section: compile it with -g"))
}

/// As `open`, for a regular file that is raw BTF or has a `.BTF` section. `None` for anything else,
/// which may yet be a container: a pipe, an archive, a program that embeds a BPF object.
///
/// Raw BTF is read into `buffer`, which `Btf::into_buffer` gives back.
pub fn open_file(path: &Path, base: Option<Arc<Btf>>, buffer: Buffer) -> Result<Option<Btf>> {
    open_path(path, base, buffer, false)
}

/// As `open_file`, but also `None` for a file that comes with a second table, of inlined calls.
pub fn open_lone_file(path: &Path, base: Option<Arc<Btf>>, buffer: Buffer) -> Result<Option<Btf>> {
    open_path(path, base, buffer, true)
}

fn open_path(
    path: &Path,
    base: Option<Arc<Btf>>,
    mut buffer: Buffer,
    must_be_lone: bool,
) -> Result<Option<Btf>> {
    // Opening a named pipe would take its data from whoever reads it next.
    if !std::fs::metadata(path)?.is_file() {
        return Ok(None);
    }
    let input = InputFile::open(path)?;
    let Some(magic) = input.head::<4>() else { return Ok(None) };
    if magic == elf::MAGIC {
        let contents = Contents::of_file(input);
        let file = elf::File::parse(&contents)?;
        let is_wanted = !(must_be_lone && file.has(b".BTF.inline"));
        return if is_wanted { open_sections(&file, base) } else { Ok(None) };
    }
    if must_be_lone {
        let mut beside = path.as_os_str().to_owned();
        beside.push(".inline");
        if Path::new(&beside).is_file() {
            return Ok(None);
        }
    }
    input.read(|file| {
        if ByteOrder::of_magic(&magic).is_none() {
            return Ok(None);
        }
        buffer.read_from(file, within_limit(input.size())?)?;
        verified(Btf::from_buffer(buffer, base)?).map(Some)
    })
}

/// Whether an ELF file has a `.BTF` section with something in it.
pub fn has_btf_section(contents: &Contents) -> Result<bool> {
    Ok(elf::File::parse(contents)?.has(b".BTF"))
}

/// The BTF of an ELF file, decompressed but not parsed: all `.BTF` sections, back to back.
pub fn section_bytes<'a>(file: &elf::File<'a>) -> Result<Cow<'a, [u8]>> {
    let (mut joined, mut stored) = (Cow::Borrowed(&[][..]), 0);
    for section in file.filled(b".BTF") {
        let bytes = file.unpacked(section)?;
        stored += section.size;
        if stored > file.contents.size() {
            return Err(elf::damaged("its BTF sections are larger than the file"));
        }
        within_limit((joined.len() + bytes.len()) as u64)?;
        match joined.is_empty() {
            true => joined = bytes,
            false => joined.to_mut().extend_from_slice(&bytes),
        }
    }
    Ok(joined)
}

/// As `section_bytes`. The usual lone section is read straight to where its table will be.
fn section_buffer(file: &elf::File) -> Result<Buffer> {
    match file.filled(b".BTF").collect::<Vec<_>>()[..] {
        [section] if !section.flags.contains(object::elf::SHF_COMPRESSED) => {
            let start = file.range(section)?.start;
            let mut buffer = Buffer::zeroed(within_limit(section.size)?);
            file.contents.read_into(start, buffer.bytes_mut()).map(|()| buffer)
        }
        _ => Ok(Buffer::from_bytes(&section_bytes(file)?)),
    }
}

fn open_sections(file: &elf::File, base: Option<Arc<Btf>>) -> Result<Option<Btf>> {
    if !file.has(b".BTF") {
        return Ok(None);
    }
    let (buffer, pointer_size) = (section_buffer(file)?, Some(file.pointer_size()));
    let open_on = |base| verified(Btf::from_buffer(buffer, base)?);
    let Some(distilled) = file.filled(b".BTF.base").last() else {
        return Ok(Some(open_on(base)?.with_pointer_size(pointer_size)));
    };
    // No choice of base can mend a fault here, so the error must not suggest one.
    let in_file = |error: Error| match error.kind {
        ErrorKind::MissingBase => Error::format("it is split BTF itself"),
        ErrorKind::BaseMismatch => Error::format(error.message),
        _ => error,
    };
    let btf = open_raw(&file.unpacked(distilled)?, None)
        .map_err(|error| in_file(error).context(".BTF.base"))
        .and_then(|distilled| {
            let distilled = Arc::new(distilled.with_pointer_size(pointer_size));
            open_on(Some(distilled)).map_err(|e| in_file(e).context(".BTF, on .BTF.base"))
        })?
        .with_pointer_size(pointer_size);
    match base {
        Some(base) if btf.base().is_some() => rebase(&btf, base).map(Some),
        _ => Ok(Some(btf)),
    }
}

fn open_raw(bytes: &[u8], base: Option<Arc<Btf>>) -> Result<Btf> {
    within_limit(bytes.len() as u64)?;
    verified(Btf::parse(bytes, base)?)
}

fn verified(btf: Btf) -> Result<Btf> {
    verify(&btf).map(|()| btf)
}

fn within_limit(size: u64) -> Result<usize> {
    if size > MAX_BTF as u64 {
        let limit = MAX_BTF >> 20;
        return Err(Error::limit(format!("{size} bytes of BTF are past the limit of {limit} MiB")));
    }
    Ok(size as usize)
}
