//! `btfkit._native.builder`.

use btfkit_core::Error;
use btfkit_core::format::TypeId;
use btfkit_core::graft::{self, Depth, Wanted};
use pyo3::prelude::*;

use crate::errors::{OrRaise, exception, run};
use crate::format::Table;
use crate::query::Index;

fn parse_depth(name: &str) -> PyResult<Depth> {
    match name {
        "pruned" => Ok(Depth::Whole),
        "map" => Ok(Depth::MapDefinition),
        "all" => Ok(Depth::Everything),
        _ => Err(exception(Error::usage(format!("{name:?} is not a depth of copying")))),
    }
}

#[pyfunction]
#[pyo3(name = "graft")]
fn graft_and_dedup(
    py: Python<'_>,
    own: &Table,
    copies: Vec<(TypeId, Bound<'_, Index>, TypeId, String)>,
) -> PyResult<(Table, Vec<TypeId>)> {
    let mut wanted = Vec::with_capacity(copies.len());
    for (stand_in, source, id, depth) in &copies {
        let (source, depth) = (&source.get().0, parse_depth(depth)?);
        wanted.push(Wanted { stand_in: *stand_in, source, id: *id, depth });
    }
    let (btf, ids) = run(py, Some(1), |control| graft::graft(&own.btf, &wanted, control))?;
    Ok((btf.into(), ids))
}

#[pyfunction]
fn tags_on(source: &Index, id: TypeId) -> PyResult<Vec<TypeId>> {
    let target = source.0.btf().try_get(id).or_raise()?;
    Ok(source.0.all_decl_tags(target.id).map(|tag| tag.id).collect())
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(graft_and_dedup, module)?)?;
    module.add_function(wrap_pyfunction!(tags_on, module)?)
}
