//! The type table, and its records as plain tuples.

use std::ffi::c_int;
use std::sync::Arc;

use btfkit_core::Error;
use btfkit_core::format::{Appender, Btf, ByteOrder, Kind, TypeId};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyMemoryView, PyString, PyTuple};

use crate::convert::{Text, byte_order_name, parse_byte_order, to_bytes, to_str};
use crate::errors::{OrRaise, exception};

#[pyclass(frozen, module = "btfkit._native.format")]
pub struct Table {
    pub btf: Arc<Btf>,
}

impl From<Btf> for Table {
    fn from(btf: Btf) -> Self {
        Self { btf: Arc::new(btf) }
    }
}

impl Table {
    /// The table of an optional `base` argument.
    pub fn shared(table: Option<&Self>) -> Option<Arc<Btf>> {
        table.map(|table| table.btf.clone())
    }
}

#[pymethods]
impl Table {
    #[getter]
    fn base(&self) -> Option<Self> {
        self.btf.base().map(|base| Self { btf: base.clone() })
    }

    #[getter]
    fn first_id(&self) -> TypeId {
        self.btf.first_id()
    }

    #[getter]
    fn end_id(&self) -> TypeId {
        self.btf.end_id()
    }

    #[getter]
    fn byteorder(&self) -> &'static str {
        byte_order_name(self.btf.byte_order())
    }

    #[getter]
    fn pointer_size(&self) -> u32 {
        self.btf.pointer_size()
    }

    fn has_unknown_members(&self, id: TypeId) -> PyResult<bool> {
        Ok(self.btf.try_get(id).or_raise()?.has_unknown_members())
    }

    #[getter]
    fn byte_len(&self) -> usize {
        self.btf.byte_len()
    }

    fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.btf, &other.btf)
    }

    fn to_bytes<'py>(&self, py: Python<'py>, byteorder: &str) -> PyResult<Bound<'py, PyBytes>> {
        to_bytes(py, &self.btf.to_bytes(parse_byte_order(byteorder)?).or_raise()?)
    }

    /// As `to_bytes` in the table's own order, as a rule without a copy.
    fn view<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyMemoryView>> {
        match this.get().btf.byte_order() {
            ByteOrder::NATIVE => PyMemoryView::from(this),
            order => {
                PyMemoryView::from(this.get().to_bytes(this.py(), byte_order_name(order))?.as_any())
            }
        }
    }

    /// For `view`: the bytes with the records in this machine's order.
    unsafe fn __getbuffer__(
        this: Bound<'_, Self>,
        view: *mut ffi::Py_buffer,
        flags: c_int,
    ) -> PyResult<()> {
        let bytes = this.get().btf.stored_bytes();
        let (start, len) = (bytes.as_ptr().cast_mut().cast(), bytes.len() as _);
        // SAFETY: Python gives a view to fill. That is read-only, and keeps the table alive, whose
        // bytes never change.
        match unsafe { ffi::PyBuffer_FillInfo(view, this.as_ptr(), start, len, 1, flags) } {
            0 => Ok(()),
            _ => Err(PyErr::fetch(this.py())),
        }
    }

    fn standalone(&self, py: Python<'_>) -> PyResult<Self> {
        py.detach(|| self.btf.standalone()).map(Self::from).or_raise()
    }

    fn string<'py>(&self, py: Python<'py>, offset: u32) -> PyResult<Bound<'py, PyString>> {
        to_str(py, self.btf.string(offset))
    }

    fn kind(&self, id: TypeId) -> PyResult<u8> {
        Ok(self.btf.try_get(id).or_raise()?.kind() as u8)
    }

    fn ids_named(&self, name: Text) -> Vec<TypeId> {
        self.btf.ids_named(&name.0)
    }

    fn own_ids_of_kind(&self, kind: u8) -> Vec<TypeId> {
        self.btf.own_types().filter(|ty| ty.kind() as u8 == kind).map(|ty| ty.id).collect()
    }

    fn resolve(&self, id: TypeId) -> PyResult<TypeId> {
        Ok(self.btf.try_get(id).and_then(|ty| self.btf.resolve(ty.id)).or_raise()?.id)
    }

    fn size_of(&self, id: TypeId) -> PyResult<Option<u64>> {
        self.btf.try_get(id).and_then(|ty| self.btf.size_of(ty.id)).or_raise()
    }

    fn record<'py>(&self, py: Python<'py>, id: TypeId) -> PyResult<Bound<'py, PyTuple>> {
        let ty = self.btf.try_get(id).or_raise()?;
        let layout = ty.kind().layout();
        let fixed_words = if layout.item == 0 { ty.words.len() - 3 } else { layout.fixed.into() };
        let (fixed, tail) = ty.words[3..].split_at(fixed_words);
        let name = |offset| to_str(py, self.btf.string(offset));
        let item = |words: &[u32]| match *words {
            [text, a] if layout.item_named => (name(text)?, a).into_pyobject(py),
            [text, a, b] if layout.item_named => (name(text)?, a, b).into_pyobject(py),
            _ => PyTuple::new(py, words),
        };
        let items = tail.chunks(usize::from(layout.item).max(1)).map(item);
        let items = PyTuple::new(py, items.collect::<PyResult<Vec<_>>>()?)?;
        let linkage = if layout.item == 0 { ty.vlen() } else { 0 };
        let (kind, fixed) = (ty.kind() as u8, PyTuple::new(py, fixed)?);
        (kind, name(ty.name_offset())?, ty.size(), items, fixed, ty.kind_flag(), linkage)
            .into_pyobject(py)
    }
}

/// The fields of `btfkit._records.Record`.
type Record<'py> =
    (u8, Text, Bound<'py, PyAny>, Vec<Bound<'py, PyTuple>>, Vec<Bound<'py, PyAny>>, bool, usize);

fn word(value: &Bound<'_, PyAny>) -> PyResult<u32> {
    value.extract().map_err(|_| exception(Error::usage(format!("{value} does not fit in 32 bits"))))
}

fn append(table: &mut Appender, record: Record<'_>) -> PyResult<TypeId> {
    let (kind, name, size_or_type, items, fixed, kind_flag, linkage) = record;
    let kind = Kind::from_number(kind);
    let layout = kind.layout();
    let mut tail = fixed.iter().map(word).collect::<PyResult<Vec<_>>>()?;
    // Interned first, so that strings are in order of use.
    table.string(&name.0).or_raise()?;
    for item in &items {
        for (position, field) in item.iter().enumerate() {
            tail.push(match position == 0 && layout.item_named {
                true => table.string(&field.extract::<Text>()?.0).or_raise()?,
                false => word(&field)?,
            });
        }
    }
    let vlen = if layout.item == 0 { linkage } else { items.len() };
    table.add(kind, &name.0, kind_flag, vlen, word(&size_or_type)?, &tail).or_raise()
}

#[pyfunction]
pub fn build(
    records: &Bound<'_, PyAny>,
    base: Option<&Table>,
    byteorder: &str,
    pointer_size: Option<u32>,
) -> PyResult<Table> {
    let mut table = Appender::new(Table::shared(base), parse_byte_order(byteorder)?);
    table.set_pointer_size(pointer_size);
    for record in records.try_iter()? {
        append(&mut table, record?.extract()?)?;
    }
    table.finish().map(Table::from).or_raise()
}

#[pyfunction]
pub fn parse(
    py: Python<'_>,
    data: &[u8],
    base: Option<&Table>,
    pointer_size: Option<u32>,
) -> PyResult<Table> {
    let btf = py.detach(|| Btf::parse(data, Table::shared(base))).or_raise()?;
    Ok(btf.with_pointer_size(pointer_size).into())
}

#[pyfunction]
pub fn parse_blobs(py: Python<'_>, data: &[u8], base: Option<&Table>) -> PyResult<Vec<Table>> {
    let blobs = py.detach(|| Btf::parse_blobs(data, Table::shared(base))).or_raise()?;
    Ok(blobs.into_iter().map(Table::from).collect())
}

#[pyfunction]
pub fn id_words(kind: u8) -> (bool, u8, u8) {
    let layout = Kind::from_number(kind).layout();
    (layout.third_is_type, layout.fixed_types, layout.item_types)
}

#[pyfunction]
pub fn is_type(kind: u8) -> bool {
    Kind::from_number(kind).is_type()
}
