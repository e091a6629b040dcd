//! Suggestions for a name that was not found.

const SUGGESTIONS: usize = 3;

/// Nobody mistypes a longer name.
const LONGEST: usize = 128;

/// The few `names` that are a slip away from `wanted`; failing that, the shortest that hold it.
pub fn nearest<'a>(wanted: &[u8], names: impl Iterator<Item = &'a [u8]>) -> Vec<&'a [u8]> {
    if wanted.is_empty() || wanted.len() > LONGEST {
        return Vec::new();
    }
    let allowed = (wanted.len() / 4).clamp(1, 3);
    let finder = memchr::memmem::Finder::new(wanted);
    let mut best: Vec<(usize, &[u8])> = Vec::new();
    for name in names {
        let holds_it = || wanted.len() > 2 && finder.find(name).is_some();
        let score =
            edits(wanted, name, allowed).or_else(|| holds_it().then(|| LONGEST + name.len()));
        if let Some(score) = score
            && let Err(at) = best.binary_search(&(score, name))
        {
            best.insert(at, (score, name));
            best.truncate(SUGGESTIONS);
        }
    }
    let has_slip = best.first().is_some_and(|&(score, _)| score <= allowed);
    best.into_iter().filter(|&(score, _)| !has_slip || score <= allowed).map(|it| it.1).collect()
}

/// The fewest insertions, deletions, changes and swaps of neighbours that turn one name into the
/// other, whatever the case, if `allowed` are enough.
fn edits(left: &[u8], right: &[u8], allowed: usize) -> Option<usize> {
    if left.len().abs_diff(right.len()) > allowed {
        return None;
    }
    let same = left.iter().zip(right).take_while(|(a, b)| a.eq_ignore_ascii_case(b)).count();
    let (left, right) = (&left[same..], &right[same..]);
    if left.is_empty() || right.is_empty() {
        return Some(left.len() + right.len());
    }
    let allowed = allowed.checked_sub(1)?;
    let swapped = matches!((left, right), ([a, b, ..], [c, d, ..]) if a == d && b == c);
    let skips = [(1, 1), (1, 0), (0, 1)].into_iter().chain(swapped.then_some((2, 2)));
    skips.filter_map(|(a, b)| edits(&left[a..], &right[b..], allowed)).min().map(|rest| rest + 1)
}
