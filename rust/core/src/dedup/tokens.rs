//! Numbers that stand for the names of members and enumerators.
//!
//! A linked kernel has each name once in `.debug_str`, and uses it in a thousand units. To hash its
//! offset spares a cache miss each time. One token is always one name, so no two types are taken
//! for one. But if a name has two tokens, equal types stay apart. Every token is in some stored
//! record, so those show whether that happened.

use super::input::Input;
use super::texts::TextId;
use crate::format::{Info, Layout, string_slots};

/// Whether the items of such a record may have tokens. Parameters are few, and often renamed.
#[inline(always)]
pub(super) fn apply_to(layout: &Layout) -> bool {
    layout.item_named && !layout.third_is_type
}

/// The stored names of items, each with its token or 0.
#[derive(Default)]
pub(super) struct Tokens(Vec<(TextId, u32)>);

impl Tokens {
    /// Takes a record as `input` has it, and as it was stored.
    pub fn note(&mut self, input: &impl Input, record: &[u32], stored: &[u32]) {
        let info = Info(record[1]);
        if input.has_tokens() && apply_to(info.kind().layout()) {
            let name = |slot: usize| (stored[slot], input.item_name(record[slot]).1);
            self.0.extend(string_slots(info).skip(1).map(name));
        }
    }

    /// Whether no name has two. `firsts` has, for each string, the first that equals it.
    pub fn are_unique(&self, firsts: &[TextId]) -> bool {
        let mut known = vec![None; if self.0.is_empty() { 0 } else { firsts.len() }];
        self.0.iter().all(|&(text, token)| {
            *known[firsts[text as usize] as usize].get_or_insert(token) == token
        })
    }
}
