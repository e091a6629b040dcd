//! Chains of aliases: type tags come first, and the chain is short.

use super::resolve::{MAX_DEPTH, Resolved};
use super::rules::{MISSING_TYPE, TAG_ORDER, TOO_DEEP};
use super::table::{Table, is_alias};
use super::{Findings, Version};
use crate::format::Kind;

pub(super) fn check(table: &Table, resolved: Option<&Resolved>, findings: &mut Findings) {
    if table.version < Version::TAG_ORDER {
        return;
    }
    // A chain is followed only until it joins one that was judged before.
    let mut judged = table.first_id() - 1;
    for head in table.own_types().filter(|ty| is_alias(ty.kind())) {
        let already_reported =
            resolved.is_some_and(|resolved| resolved.behind(table, head).is_none());
        let (mut link, mut tags_allowed) = (head, true);
        for length in 0.. {
            if already_reported || !is_alias(link.kind()) {
                break;
            }
            if length == MAX_DEPTH {
                let message =
                    format_args!("it starts a chain of over {MAX_DEPTH} typedefs and qualifiers");
                table.report(findings, head, TOO_DEEP, message);
                break;
            }
            if link.kind() == Kind::TypeTag && !tags_allowed {
                let tag = table.label(link);
                table.report(
                    findings,
                    head,
                    TAG_ORDER,
                    format_args!("{tag} follows a typedef or qualifier"),
                );
                break;
            }
            tags_allowed = link.kind() == Kind::TypeTag;
            if link.id <= judged {
                break;
            }
            let Some(next) = table.get(link.size()) else {
                if table.is_whole {
                    let message =
                        format_args!("it leads to [{}], which does not exist", link.size());
                    table.report(findings, head, MISSING_TYPE, message);
                }
                break;
            };
            link = next;
        }
        judged = head.id;
    }
}
