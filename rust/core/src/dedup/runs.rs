//! The shapes of an input's types, in a byte or so for each.
//!
//! Shapes are numbered as they are first met, and inputs have their headers' types in much the same
//! order. So most types have the number after that of the type before them.

use std::ops::Range;

use super::intern::ShapeId;
use crate::format::TypeId;

/// Marks the base's id of a settled type, in place of a shape.
pub(super) const SETTLED: ShapeId = 1 << 31;

/// The first id and the first shape of each run. The last only marks the end.
#[derive(Clone)]
pub(super) struct Runs(Box<[(TypeId, ShapeId)]>);

impl Runs {
    pub fn of(shapes: &[ShapeId], scratch: &mut Vec<(TypeId, ShapeId)>) -> Self {
        scratch.resize(shapes.len() + 1, (0, 0));
        let (runs, mut count, mut next) = (&mut scratch[..], 0, ShapeId::MAX);
        for (id, &shape) in (0..).zip(shapes) {
            runs[count] = (id, shape);
            count += usize::from(shape != next);
            next = shape + 1;
        }
        runs[count] = (shapes.len() as TypeId, 0);
        Self(runs[..=count].into())
    }

    /// The number of types.
    pub fn len(&self) -> usize {
        self.0[self.0.len() - 1].0 as usize
    }

    pub fn get(&self, id: TypeId) -> ShapeId {
        let (first, shape) = self.0[self.0.partition_point(|&(first, _)| first <= id) - 1];
        shape + (id - first)
    }

    /// As `iter`, without the settled types.
    #[inline]
    pub fn merged(&self) -> impl Iterator<Item = (TypeId, Range<ShapeId>)> {
        self.iter().filter(|(_, shapes)| shapes.start & SETTLED == 0)
    }

    /// The first id and the shapes of each run.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (TypeId, Range<ShapeId>)> {
        self.0.windows(2).map(|two| (two[0].0, two[0].1..two[0].1 + (two[1].0 - two[0].0)))
    }
}

/// A set of shapes or classes, in which a whole run is looked up at once.
#[derive(Default)]
pub(super) struct Marks(Vec<u64>);

impl Marks {
    pub fn new(len: usize) -> Self {
        Self(vec![0; len / 64 + 1])
    }

    #[inline]
    pub fn set_if(&mut self, number: u32, is_set: bool) {
        self.0[number as usize / 64] |= u64::from(is_set) << (number % 64);
    }

    pub fn grow(&mut self, len: usize) {
        self.0.resize(self.0.len().max(len / 64 + 1), 0);
    }

    /// Marks a number, and says whether it was marked.
    #[inline]
    pub fn insert(&mut self, number: u32) -> bool {
        let (word, bit) = (&mut self.0[number as usize / 64], 1 << (number % 64));
        std::mem::replace(word, *word | bit) & bit != 0
    }

    /// Unmarks a number, and says whether it was marked.
    #[inline]
    pub fn take(&mut self, number: u32) -> bool {
        let bit = 1 << (number % 64);
        let word = self.0.get_mut(number as usize / 64);
        word.is_some_and(|word| std::mem::replace(word, *word & !bit) & bit != 0)
    }

    #[inline]
    pub fn first_in(&self, Range { mut start, end }: Range<u32>) -> Option<u32> {
        while start < end {
            let rest = self.0[start as usize / 64] >> (start % 64);
            if rest != 0 {
                return Some(start + rest.trailing_zeros()).filter(|&first| first < end);
            }
            start = (start | 63) + 1;
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_give_back_each_shape() {
        let shapes = [0, 1, 2, 7, 8, 8, 3];
        let runs = Runs::of(&shapes, &mut Vec::new());
        assert_eq!(runs.iter().collect::<Vec<_>>(), [(0, 0..3), (3, 7..9), (5, 8..9), (6, 3..4)]);
        assert_eq!((0..runs.len() as u32).map(|id| runs.get(id)).collect::<Vec<_>>(), shapes);
    }

    #[test]
    fn marks_are_found_across_words() {
        let mut marks = Marks::new(200);
        [5, 130].into_iter().for_each(|number| marks.set_if(number, true));
        let found = [0..5, 5..6, 6..130, 6..200].map(|range| marks.first_in(range));
        assert_eq!(found, [None, Some(5), None, Some(130)]);
        assert_eq!([5, 5, 1 << 31].map(|number| marks.take(number)), [true, false, false]);
    }
}
