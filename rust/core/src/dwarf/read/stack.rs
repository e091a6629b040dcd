//! A list whose spare room has values too, so that a loop can fill it as a plain slice.

use std::ops::{Deref, DerefMut};

use crate::limits::MAX_UNIT_ENTRIES;
use crate::{Error, Result};

/// How many items the room grows by.
const STEP: usize = 1024;

pub struct Stack<T> {
    pub all: Vec<T>,
    pub len: usize,
}

impl<T> Default for Stack<T> {
    fn default() -> Self {
        Self { all: Vec::new(), len: 0 }
    }
}

impl<T: Copy> Stack<T> {
    #[inline]
    pub fn push(&mut self, item: T) -> Result<()> {
        if self.len == self.all.len() {
            self.grow(item)?;
        }
        self.all[self.len] = item;
        self.len += 1;
        Ok(())
    }

    /// Adds an item or not, and in either case leaves room for the quick loop.
    #[inline]
    pub fn push_if(&mut self, is_wanted: bool, item: T) -> Result<()> {
        self.push(item)?;
        self.len -= usize::from(!is_wanted);
        Ok(())
    }

    pub fn pop(&mut self) -> Option<T> {
        self.len = self.len.checked_sub(1)?;
        Some(self.all[self.len])
    }

    #[cold]
    fn grow(&mut self, filler: T) -> Result<()> {
        let more = STEP.min(MAX_UNIT_ENTRIES - self.len);
        if more == 0 || crate::memory::optionally(|| self.all.try_reserve(more)).is_err() {
            return Err(Error::limit(format!(
                "a unit, with those that it refers to, exceeds the memory at hand or the limit of {MAX_UNIT_ENTRIES} entries"
            )));
        }
        self.all.resize(self.len + more, filler);
        Ok(())
    }
}

impl<T> Deref for Stack<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.all[..self.len]
    }
}

impl<T> DerefMut for Stack<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.all[..self.len]
    }
}
