//! The bytes of an input, mapped so that the pages of finished units can be given back.

use std::fs::File;
use std::io;
use std::path::Path;

use memmap2::Mmap;

pub enum Contents<'a> {
    Mapped(Mmap),
    Borrowed(&'a [u8]),
}

impl Contents<'_> {
    pub fn open(path: &Path) -> io::Result<Self> {
        // Asked before opening, which would wait for ever on a pipe that DWARF names.
        if !path.metadata()?.is_file() {
            return Err(io::Error::other("not a regular file"));
        }
        let file = File::open(path)?;
        // SAFETY: the mapping is only read, and ends with the conversion. Like a linker, this
        // assumes that nobody truncates or rewrites an input meanwhile, which cannot be enforced.
        Ok(Self::Mapped(unsafe { Mmap::map(&file) }?))
    }

    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Mapped(map) => map,
            Self::Borrowed(bytes) => bytes,
        }
    }

    /// Stops `part` from counting as resident memory. Does nothing to bytes outside the mapping.
    pub fn release(&self, part: &[u8]) {
        #[cfg(unix)]
        if let Self::Mapped(map) = self
            && let Some(start) = part.as_ptr().addr().checked_sub(map.as_ptr().addr())
            && start.saturating_add(part.len()) <= map.len()
        {
            // SAFETY: pages of a read-only file mapping come back unchanged when they are next
            // touched. A refusal only leaves them resident.
            let _ = unsafe {
                map.unchecked_advise_range(memmap2::UncheckedAdvice::DontNeed, start, part.len())
            };
        }
    }
}
