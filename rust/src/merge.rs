//! Merging: files are read on worker threads, and tables come from Python.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use btfkit_core::dedup::{self, Digest, Scratch};
use btfkit_core::format::{Appender, Btf, Buffer, ByteOrder, TypeId};
use btfkit_core::{Control, Result, base};
use pyo3::exceptions::{PyBaseException, PyIndexError};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::errors::{OrRaise, exception, run, run_while};
use crate::format::Table;

#[pyclass(frozen, sequence, module = "btfkit._native.merge")]
pub struct IdMap(pub dedup::IdMap);

#[pymethods]
impl IdMap {
    fn __len__(&self) -> usize {
        self.0.end_id() as usize
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        let ids: Vec<_> = (0..self.0.end_id()).map(|old| self.0.get(old)).collect();
        PyBytes::new(py, bytemuck::cast_slice(&ids))
    }

    fn __getitem__(&self, old: i64) -> PyResult<TypeId> {
        let known = TypeId::try_from(old).ok().filter(|&old| old < self.0.end_id());
        known
            .map(|old| self.0.get(old))
            .ok_or_else(|| PyIndexError::new_err(format!("the input has no type {old}")))
    }
}

/// What is known of an input once it is added.
struct Added {
    order: u64,
    byte_order: ByteOrder,
    pointer_size: Option<u32>,
    types: usize,
    bytes: usize,
    /// Only if nothing is deduplicated.
    kept: Option<Arc<Btf>>,
}

#[pyclass(frozen, module = "btfkit._native.merge")]
struct Merger {
    base: Option<Arc<Btf>>,
    /// `None` if nothing is deduplicated.
    engine: RwLock<Option<dedup::Merger>>,
    added: Mutex<Vec<Added>>,
}

impl Merger {
    fn add(&self, order: u64, btf: &Arc<Btf>, scratch: &mut Scratch) -> Result<()> {
        btf.require_known_kinds()?;
        let engine = self.engine.read().unwrap_or_else(PoisonError::into_inner);
        if let Some(engine) = &*engine {
            engine.add_btf(order, btf, scratch)?;
        }
        self.added.lock().unwrap_or_else(PoisonError::into_inner).push(Added {
            order,
            byte_order: btf.byte_order(),
            pointer_size: btf.known_pointer_size(),
            types: btf.own_ids().len(),
            bytes: btf.byte_len(),
            kept: engine.is_none().then(|| btf.clone()),
        });
        Ok(())
    }
}

type Summary = (u64, usize, usize, IdMap);

#[pymethods]
impl Merger {
    #[new]
    fn new(py: Python<'_>, base: Option<&Table>, dedup: bool) -> PyResult<Self> {
        let base = Table::shared(base);
        let digest =
            py.detach(|| base.clone().filter(|_| dedup).map(Digest::new).transpose()).or_raise()?;
        let engine = dedup.then(|| dedup::Merger::new(digest.as_ref()));
        Ok(Self { base, engine: RwLock::new(engine), added: Mutex::default() })
    }

    fn add_files(
        &self,
        py: Python<'_>,
        files: Vec<(u64, PathBuf)>,
        jobs: Option<usize>,
        is_wanted: Py<PyAny>,
    ) -> PyResult<Vec<(u64, Option<Py<PyBaseException>>)>> {
        let add_file = |(buffer, scratch): &mut (Buffer, Scratch), index: usize| {
            let (order, path) = &files[index];
            let btf = match base::open_file(path, self.base.clone(), std::mem::take(buffer)) {
                Ok(Some(btf)) => Arc::new(btf),
                Ok(None) => return Ok(Some((*order, None))),
                Err(error) => return Ok(Some((*order, Some(error)))),
            };
            let failure = self.add(*order, &btf, scratch).err();
            *buffer = Arc::into_inner(btf).map(Btf::into_buffer).unwrap_or_default();
            Ok(failure.map(|error| (*order, Some(error))))
        };
        let add_all = |control: &Control| control.map(files.len(), Default::default, add_file);
        let left = run_while(py, jobs, |py| is_wanted.call0(py)?.is_truthy(py), add_all)?;
        let raised = |error| exception(error).into_value(py);
        Ok(left.into_iter().flatten().map(|(order, error)| (order, error.map(raised))).collect())
    }

    fn add_table(&self, py: Python<'_>, order: u64, table: &Table) -> PyResult<()> {
        py.detach(|| self.add(order, &table.btf, &mut Scratch::default())).or_raise()
    }

    fn finish(
        &self,
        py: Python<'_>,
        standalone: bool,
        jobs: Option<usize>,
    ) -> PyResult<(Table, Vec<Summary>)> {
        let mut added =
            std::mem::take(&mut *self.added.lock().unwrap_or_else(PoisonError::into_inner));
        added.sort_unstable_by_key(|input| input.order);
        let byte_order = added.first().map_or(ByteOrder::NATIVE, |input| input.byte_order);
        let pointer_size = added.first().and_then(|input| input.pointer_size);
        let engine = self.engine.write().unwrap_or_else(PoisonError::into_inner).take();
        let merged = run(py, jobs, |control| {
            let deduplicate = engine.is_some();
            let merged = match engine {
                Some(engine) => engine.finish(byte_order, pointer_size, control)?,
                None => {
                    let mut table = Appender::new(self.base.clone(), byte_order);
                    table.set_pointer_size(pointer_size);
                    let kept: Vec<_> =
                        added.iter().filter_map(|input| input.kept.clone()).collect();
                    dedup::concatenate(&kept, table)?
                }
            };
            if standalone { merged.standalone(deduplicate, control) } else { Ok(merged) }
        })?;
        let summary =
            |(input, map): (&Added, _)| (input.order, input.types, input.bytes, IdMap(map));
        Ok((merged.btf.into(), added.iter().zip(merged.id_maps).map(summary).collect()))
    }
}

#[pyfunction]
fn dedup_table(py: Python<'_>, table: &Table) -> PyResult<(Table, IdMap)> {
    let (btf, id_map) = run(py, Some(1), |control| dedup::dedup(&table.btf, control))?;
    Ok((btf.into(), IdMap(id_map)))
}

#[pyfunction]
fn usable_cores() -> usize {
    Control::new(None).jobs()
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<IdMap>()?;
    module.add_class::<Merger>()?;
    module.add_function(wrap_pyfunction!(usable_cores, module)?)?;
    module.add_function(wrap_pyfunction!(dedup_table, module)?)
}
