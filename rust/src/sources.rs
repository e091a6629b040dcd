//! Opening raw BTF and ELF files.

use std::path::PathBuf;

use btfkit_core::base;
use pyo3::prelude::*;

use crate::errors::OrRaise;
use crate::format::Table;

#[pyfunction]
fn open_bytes(py: Python<'_>, data: &[u8], base: Option<&Table>) -> PyResult<Table> {
    py.detach(|| base::open(data, Table::shared(base))).map(Table::from).or_raise()
}

#[pyfunction]
fn open_file(py: Python<'_>, path: PathBuf, base: Option<&Table>) -> PyResult<Option<Table>> {
    let opened = py.detach(|| base::open_file(&path, Table::shared(base), Default::default()));
    Ok(opened.or_raise()?.map(Table::from))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(open_bytes, module)?)?;
    module.add_function(wrap_pyfunction!(open_file, module)?)
}
