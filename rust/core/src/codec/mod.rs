//! Reading and writing the values of a type: events from a ring buffer, keys and values of a map.
//!
//! [`Plan::compile`] works out every offset once, and checks that each member lies within its
//! parent. After that a value needs one length check, and no look at the type table.

mod bits;
mod compile;
mod fault;
mod float;
mod pack;
mod plan;
mod unpack;
mod value;
mod variants;

pub use fault::Fault;
pub use plan::{NameId, Options, Plan};
pub use unpack::{Failure, Maker};
pub use value::Value;

/// The largest value, in bytes.
pub const MAX_SIZE: usize = 256 << 20;

/// The most levels of structs, unions and arrays. Reading and writing recurse this deep.
pub const MAX_DEPTH: usize = 100;

/// The most memory that one unpacked value may take, in units of 32 bytes: 512 MiB.
const MAX_WEIGHT: u64 = 1 << 24;

/// The most members and enumerators in a plan, counting an anonymous member's at each use.
const MAX_PARTS: usize = 1 << 20;

/// The most bytes of names that compiling may read.
const MAX_NAME_BYTES: usize = 64 << 20;
