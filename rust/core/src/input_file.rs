//! An open file that can tell whether what was read from it is all of one version.

use std::fs::{File, Metadata};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::Path;

use bytemuck::Pod;
#[cfg(not(target_os = "linux"))]
use libc::pread;
#[cfg(target_os = "linux")]
use libc::pread64 as pread;

pub struct InputFile {
    file: File,
    opened: Metadata,
}

impl InputFile {
    pub fn open(path: &Path) -> io::Result<Self> {
        Self::new(File::open(path)?)
    }

    pub fn new(file: File) -> io::Result<Self> {
        Ok(Self { opened: file.metadata()?, file })
    }

    pub fn size(&self) -> u64 {
        self.opened.len()
    }

    /// The first bytes, if it has so many. Only a later `read` tells whether they still hold.
    pub fn head<const N: usize>(&self) -> Option<[u8; N]> {
        let mut head = [0; N];
        self.file.read_exact_at(&mut head, 0).ok().map(|()| head)
    }

    /// The outcome of `read`, unless the file was written to since it was opened.
    pub fn read<T, E: From<io::Error>>(
        &self,
        read: impl FnOnce(&File) -> Result<T, E>,
    ) -> Result<T, E> {
        let outcome = read(&self.file);
        let now = self.file.metadata()?;
        if (now.len(), now.modified()?) != (self.opened.len(), self.opened.modified()?) {
            return Err(io::Error::other("it changed while it was being read").into());
        }
        outcome
    }
}

/// Replaces `items` by `len` bytes of a file, or by as many as it has from `start` on, and gives
/// that number. The standard library would have the memory zeroed first, at half the cost again.
pub fn read_at<T: Pod>(
    file: &File,
    start: u64,
    len: usize,
    items: &mut Vec<T>,
) -> io::Result<usize> {
    let count = len.div_ceil(size_of::<T>());
    items.clear();
    items.try_reserve_exact(count)?;
    let (bytes, mut filled) = (items.as_mut_ptr().cast::<u8>(), 0);
    while filled < len {
        // Some systems refuse to read 2 GiB at once.
        let (at, most) = (start + filled as u64, (len - filled).min(1 << 30));
        // SAFETY: `items` has room for `len` bytes.
        match unsafe { pread(file.as_raw_fd(), bytes.add(filled).cast(), most, at as _) } {
            0 => break,
            read @ 1.. => filled += read as usize,
            _ => match io::Error::last_os_error() {
                error if error.kind() == io::ErrorKind::Interrupted => {}
                error => return Err(error),
            },
        }
    }
    // SAFETY: there is room for the rest of the last item, and any bytes make a `Pod`.
    unsafe {
        bytes.add(filled).write_bytes(0, filled.next_multiple_of(size_of::<T>()) - filled);
        items.set_len(filled.div_ceil(size_of::<T>()));
    }
    Ok(filled)
}
