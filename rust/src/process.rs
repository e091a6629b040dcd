//! What Python cannot do for the process, or only slowly.

use std::fs::{File, Metadata, OpenOptions};
use std::io::Write;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use btfkit_core::{Error, memory};
use pyo3::prelude::*;
use tempfile::NamedTempFile;

use crate::errors::OrRaise;

#[global_allocator]
static ALLOCATOR: memory::Allocator = memory::Allocator;

/// Makes a failed allocation end the process as a command that failed. Not for a library's host.
#[pyfunction]
pub fn exit_when_out_of_memory() {
    memory::on_exhaustion(|| {
        // The lock is kept, so that no second thread says it again.
        let mut stderr = std::io::stderr().lock();
        let _ = stderr.write_all(b"btfkit: error: out of memory\n");
        // SAFETY: `_exit` asks nothing of its caller. Unlike `exit`, it runs no handlers.
        unsafe { libc::_exit(2) }
    });
}

#[pyfunction]
pub fn has_room_for_thread() -> bool {
    memory::has_room_for_thread()
}

/// For each path, the device and inode of the regular file that it names, if it names one.
#[pyfunction]
pub fn regular_files(py: Python<'_>, paths: Vec<PathBuf>) -> Vec<Option<(u64, u64)>> {
    let identity = |path: &PathBuf| {
        path.metadata().ok().filter(Metadata::is_file).map(|file| (file.dev(), file.ino()))
    };
    py.detach(|| paths.iter().map(identity).collect())
}

/// For the benchmarks' serial share.
#[pyfunction]
pub fn spreadable_seconds() -> f64 {
    btfkit_core::spreadable_time().as_secs_f64()
}

/// A context with a new file in `folder`, which is deleted at the end unless it was persisted.
#[pyclass(module = "btfkit._native.process")]
pub struct TemporaryFile(Option<NamedTempFile<File>>);

#[pymethods]
impl TemporaryFile {
    #[new]
    fn new(folder: PathBuf, mode: u32) -> PyResult<Self> {
        // The crate's own way to open it would hide the error's number.
        let open =
            |path: &Path| OpenOptions::new().write(true).create_new(true).mode(mode).open(path);
        let made = tempfile::Builder::new().prefix(".btfkit-").suffix(".tmp").make_in(folder, open);
        Ok(Self(Some(made.map_err(Error::from).or_raise()?)))
    }

    fn fileno(&self) -> RawFd {
        self.0.as_ref().map_or(-1, AsRawFd::as_raw_fd)
    }

    /// Renames the file to `path`, in place of what is there.
    fn persist(&mut self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        let renamed = py.detach(|| self.0.take().map(|file| file.persist(path)).transpose());
        renamed.map(drop).map_err(|failure| Error::from(failure.error)).or_raise()
    }

    fn __enter__(this: Py<Self>) -> Py<Self> {
        this
    }

    #[pyo3(signature = (*_error))]
    fn __exit__(&mut self, _error: &Bound<'_, PyAny>) {
        self.0 = None;
    }
}
