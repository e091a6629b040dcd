//! Shell patterns over bytes: `*`, `?`, `[a-z]` and `[!a-z]`.

pub(super) fn fits(mut pattern: &[u8], mut name: &[u8]) -> bool {
    // Only the latest star ever needs to take more: what follows it, and where it stopped.
    let mut retry = None;
    loop {
        if let [b'*', rest @ ..] = pattern {
            (pattern, retry) = (rest, Some((rest, name)));
            if rest.is_empty() {
                return true;
            }
            continue;
        }
        let [byte, name_rest @ ..] = name else { return pattern.is_empty() };
        if let Some(rest) = take(pattern, *byte) {
            (pattern, name) = (rest, name_rest);
        } else if let Some((after_star, [_, later @ ..])) = retry {
            (pattern, name, retry) = (after_star, later, Some((after_star, later)));
        } else {
            return false;
        }
    }
}

/// The rest of the pattern, if its first item accepts `byte`.
fn take(pattern: &[u8], byte: u8) -> Option<&[u8]> {
    let (&first, rest) = pattern.split_first()?;
    if first == b'[' {
        let negated = matches!(rest.first(), Some(b'!' | b'^'));
        let body = &rest[usize::from(negated)..];
        // A bracket that comes first is a member of the set.
        if let Some(end) = body.iter().skip(1).position(|&next| next == b']') {
            return (in_set(&body[..=end], byte) != negated).then(|| &body[end + 2..]);
        }
    }
    (first == b'?' || first == byte).then_some(rest)
}

fn in_set(mut set: &[u8], byte: u8) -> bool {
    loop {
        set = match set {
            [low, b'-', high, ..] if (low..=high).contains(&&byte) => return true,
            [_, b'-', _, rest @ ..] => rest,
            [only, ..] if *only == byte => return true,
            [_, rest @ ..] => rest,
            [] => return false,
        }
    }
}
