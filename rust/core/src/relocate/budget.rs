//! A bound on the work that one object can cause, whatever its types and the target's.

use std::cell::Cell;

use crate::format::{Kind, MAX_CHAIN, Type, TypeId};
use crate::{Error, Result};

/// The most members, enumerators and types that matching one object may look at. A record takes
/// about as many as its struct has members; types nested to explode would take years.
const MAX_WORK: usize = 50_000_000;

pub(super) struct Budget(Cell<usize>);

impl Budget {
    pub fn new() -> Self {
        Self(Cell::new(MAX_WORK))
    }

    pub fn spend(&self, work: usize) -> Result<()> {
        let left = self.0.get().checked_sub(work).ok_or_else(|| {
            Error::limit(format!("matching CO-RE records takes over the limit of {MAX_WORK} steps"))
        })?;
        self.0.set(left);
        Ok(())
    }

    /// Pays for work that can be done without, but only from the first fifth of the budget.
    pub fn can_spare(&self, work: usize) -> bool {
        self.0.get() > MAX_WORK / 5 * 4 + work && self.spend(work).is_ok()
    }

    /// What `id`, a reference from `from`, stands for behind typedefs and qualifiers.
    pub fn resolve<'a>(&self, from: Type<'a>, id: TypeId) -> Result<Type<'a>> {
        self.pay_for_chain(from.btf.get(id), false)?;
        from.btf.resolve(id)
    }

    pub fn size_of(&self, ty: Type<'_>) -> Result<u64> {
        self.pay_for_chain(ty, true)?;
        ty.btf.size_of(ty.id)?.ok_or_else(|| Error::format(format!("{ty} has no size")))
    }

    fn pay_for_chain(&self, start: Type<'_>, to_its_size: bool) -> Result<()> {
        let links = std::iter::successors(Some(start), |ty| match ty.kind() {
            Kind::Typedef => Some(ty.target()),
            Kind::Var if to_its_size => Some(ty.target()),
            Kind::Array if to_its_size => ty.array().map(|array| ty.btf.get(array.element)),
            kind => kind.is_modifier().then(|| ty.target()),
        });
        self.spend(links.take(MAX_CHAIN).count())
    }
}
