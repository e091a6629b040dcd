//! The memory that values are read from.

use btfkit_core::Error;
use pyo3::buffer::PyBuffer;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyInt, PyMemoryView};

use crate::errors::exception;

/// Most events fit, and then reading one allocates nothing.
const STACK_BYTES: usize = 256;

pub enum Input {
    /// With the length to use.
    Bytes(Py<PyBytes>, usize),
    /// Memory that may change at any time, as a ring buffer's does. It is copied, never borrowed.
    Shared { address: usize, length: usize, owner: Option<PyBuffer<u8>> },
}

impl Input {
    #[inline]
    pub fn new(object: &Bound<'_, PyAny>, size: Option<isize>) -> PyResult<Self> {
        if let Ok(bytes) = object.cast_exact::<PyBytes>() {
            let length = limited(bytes.as_bytes().len(), size)?;
            return Ok(Self::Bytes(bytes.clone().unbind(), length));
        }
        if object.is_exact_instance_of::<PyInt>() {
            return Self::at_address(object, size);
        }
        Self::of_buffer(object, size)
    }

    #[inline]
    fn at_address(address: &Bound<'_, PyAny>, size: Option<isize>) -> PyResult<Self> {
        if size.is_none() {
            return Err(PyTypeError::new_err("an address needs its size: pass size="));
        }
        let length = limited(isize::MAX as usize, size)?;
        match address.extract::<usize>() {
            Ok(address) if address != 0 && address.checked_add(length).is_some() => {
                Ok(Self::Shared { address, length, owner: None })
            }
            _ => Err(exception(Error::usage(format!("{address} is not an address")))),
        }
    }

    #[inline(never)]
    fn of_buffer(object: &Bound<'_, PyAny>, size: Option<isize>) -> PyResult<Self> {
        let plain = PyBuffer::<u8>::get(object).ok().filter(|buffer| buffer.is_c_contiguous());
        if let Some(buffer) = plain {
            let (address, length) = (buffer.buf_ptr() as usize, limited(buffer.len_bytes(), size)?);
            return Ok(Self::Shared { address, length, owner: Some(buffer) });
        }
        let view = PyMemoryView::from(object)?;
        // A ctypes pointer is a buffer too, but its own bytes are not the ones meant.
        let format: String = view.getattr("format")?.extract()?;
        let is_pointer = format.starts_with('&') || format.ends_with(['P', 'z']);
        if is_pointer && view.getattr("ndim")?.extract::<usize>()? == 0 {
            let address = view.call_method0("tobytes")?;
            let address =
                address.cast::<PyBytes>()?.as_bytes().try_into().map(usize::from_ne_bytes);
            return Self::at_address(PyInt::new(object.py(), address.unwrap_or(0)).as_any(), size);
        }
        Self::new(&view.call_method0("tobytes")?, size)
    }

    /// An input that stays valid after this call: a callback's address does not.
    pub fn lasting(self, py: Python<'_>) -> Self {
        match self {
            Self::Shared { length, owner: None, .. } => Self::Bytes(
                self.with_bytes(py, 0, length, |all| PyBytes::new(py, all).unbind()),
                length,
            ),
            other => other,
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        match *self {
            Self::Bytes(_, length) | Self::Shared { length, .. } => length,
        }
    }

    /// Calls `read` with `wanted` bytes from `start` on, or with as many as there are.
    #[inline]
    pub fn with_bytes<T>(
        &self,
        py: Python<'_>,
        start: usize,
        wanted: usize,
        read: impl FnOnce(&[u8]) -> T,
    ) -> T {
        let start = start.min(self.len());
        let count = wanted.min(self.len() - start);
        let (mut stack, mut heap);
        read(match self {
            Self::Bytes(bytes, _) => &bytes.as_bytes(py)[start..start + count],
            Self::Shared { .. } if count == 0 => &[],
            Self::Shared { address, .. } => {
                let copy: &mut [u8] = if count <= STACK_BYTES {
                    stack = [0; STACK_BYTES];
                    &mut stack[..count]
                } else {
                    heap = vec![0; count];
                    &mut heap
                };
                // SAFETY: the range lies within `length`. A buffer's owner keeps that memory in
                // place. A bare address cannot be checked: as with `ctypes.string_at`, the caller
                // vouches for it.
                unsafe { copy.as_mut_ptr().copy_from((address + start) as *const u8, count) };
                copy
            }
        })
    }
}

#[inline]
fn limited(length: usize, size: Option<isize>) -> PyResult<usize> {
    let Some(size) = size else { return Ok(length) };
    usize::try_from(size).ok().filter(|&size| size <= length).ok_or_else(|| {
        let problem = if size < 0 { "is negative" } else { "is past the end of the buffer" };
        exception(Error::usage(format!("the size {size} {problem}")))
    })
}
