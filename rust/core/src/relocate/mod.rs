//! CO-RE: what an object's records are worth on another kernel, by libbpf's rules.
//!
//! A record names a local type, a path into it and a question about what lies there. The target's
//! types of the same name and kind are its candidates; the path is followed in each by name, and
//! all that have it must give the same answer. Patching instructions is the caller's job.

mod access;
mod field;
mod minimize;
mod names;
mod relation;
mod resolve;
mod target;

use std::cell::Cell;

pub use access::{Access, Question};
pub use minimize::{Minimal, minimize};
pub use resolve::{Answer, Outcome, Resolution, Width, local_answer, resolve};
pub use target::{Symbol, Target};

use crate::format::{Kind, Type, TypeId};
use crate::{Error, Result};

/// The most members, enumerators and types that matching one object may look at. A record takes
/// about as many as its struct has members; types nested to explode would take years.
pub const MAX_WORK: u64 = 50_000_000;

struct Budget(Cell<u64>);

impl Budget {
    fn new() -> Self {
        Self(Cell::new(MAX_WORK))
    }

    fn spend(&self, work: usize) -> Result<()> {
        let left = self.0.get().checked_sub(work as u64).ok_or_else(|| {
            Error::limit(format!("matching CO-RE records takes over the limit of {MAX_WORK} steps"))
        })?;
        self.0.set(left);
        Ok(())
    }

    /// What `id`, a reference from `from`, stands for behind typedefs and qualifiers.
    fn resolve<'a>(&self, from: Type<'a>, id: TypeId) -> Result<Type<'a>> {
        let mut ty = from.btf.get(id);
        self.spend(1)?;
        while ty.kind().is_modifier() || ty.kind() == Kind::Typedef {
            self.spend(1).map_err(|error| from.btf.resolve(id).err().unwrap_or(error))?;
            ty = ty.target();
        }
        Ok(ty)
    }
}
