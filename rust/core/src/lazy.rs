//! Values that are worked out on first use.

use std::sync::OnceLock;

pub trait Lazy<T> {
    /// As `get_or_init`, but holds no lock during `build`. A child forked in that time would wait
    /// for ever on a thread that it does not have. Racing threads each build, and one value stays.
    fn get_or_build(&self, build: impl FnOnce() -> T) -> &T;
}

impl<T> Lazy<T> for OnceLock<T> {
    #[inline]
    fn get_or_build(&self, build: impl FnOnce() -> T) -> &T {
        self.get().unwrap_or_else(|| {
            let value = build();
            self.get_or_init(|| value)
        })
    }
}
