//! What waits for Keep or Reject, each with its evidence and with both sides of any choice.

use maud::{Markup, html};
use serde_json::json;

use super::forms::button;
use super::parts::{count, words};
use super::visit::Visit;
use crate::memory::shortened;
use crate::model::{Doubt, Id, Source, Verdict};
use crate::space::{FactView, SuggestionType, SuggestionView, When};

/// The rest come up as these are settled.
const SHOWN_MAX: usize = 3;
const LISTED_MAX: usize = 1_000;

pub fn waiting(visit: &Visit) -> Markup {
    let all = visit.reader.suggestions(Verdict::Waiting, Id::MIN, LISTED_MAX).items;
    let shown =
        if visit.param("suggestions").is_some() { all.len() } else { all.len().min(SHOWN_MAX) };
    html! {
        @if !all.is_empty() {
            section.card.waiting #suggestions {
                h2 { (count(all.len(), "suggestion waits", "suggestions wait")) }
                ul.rows { @for suggestion in &all[..shown] { (item(visit, suggestion)) } }
                @if shown < all.len() { a href=(visit.link("suggestions", Some("all"))) { "Show them all" } }
            }
        }
    }
}

fn reason(suggestion: &SuggestionView) -> &'static str {
    match suggestion.reason {
        Doubt::Inferred => "A guess",
        Doubt::Untrusted => "From untrusted text",
        Doubt::Privileged => "Needs your word",
        Doubt::Contradiction => "A conflict",
        Doubt::Duplicate => "A duplicate",
        Doubt::Stale => "Out of date",
        Doubt::Requested => "You asked to forget",
    }
}

fn item(visit: &Visit, it: &SuggestionView) -> Markup {
    let verdict = |verb| format!("POST /suggestions/{}/{verb}", it.id);
    let is_removal = matches!(it.kind, SuggestionType::Retraction | SuggestionType::Forgetting);
    // "Keep" alone would read as keeping the thing that is to go.
    let [keep, reject] =
        if is_removal { ["Keep: remove it", "Reject: leave it"] } else { ["Keep", "Reject"] };
    html! {
        li id=(it.id) {
            .grow {
                (proposal(visit, it))
                p.meta { span.badge.warn { (reason(it)) } " " (visit.source(&it.source)) ", " (visit.time(it.recorded_at)) }
                (evidence(visit, it))
            }
            @if visit.is_owner() {
                .actions {
                    (button(keep, "primary", &verdict("keep"), json!({})))
                    (button(reject, "", &verdict("reject"), json!({})))
                }
            }
        }
    }
}

fn proposal(visit: &Visit, it: &SuggestionView) -> Markup {
    let claim = visit.claim(
        it.subject,
        it.predicate.as_deref().unwrap_or_default(),
        visit.end(&it.value, it.object),
    );
    let known = |fact: &FactView| html! { p { (visit.fact(fact)) } p.meta { (visit.source(&fact.source)) } };
    match (it.kind, it.object, &it.conflicts_with[..]) {
        (SuggestionType::Merge, Some(into), _) => html! {
            p { "Are these the same?" }
            (sides([("Would be merged", outline(visit, it.subject)), ("Would stay", outline(visit, into))]))
        },
        (SuggestionType::Forgetting, ..) => html! { p { "Forget " (visit.name(it.subject)) "?" } },
        (SuggestionType::Retraction, _, [one, other]) => {
            sides([("Would go", known(one)), ("Would stay", known(other))])
        }
        (SuggestionType::Retraction, ..) => html! { p { "Remove " (claim) "?" } },
        (.., [old, ..]) => {
            sides([("Known now", known(old)), ("Suggested", html! { p { (claim) } })])
        }
        _ => html! { p { (claim) } },
    }
}

fn sides(both: [(&str, Markup); 2]) -> Markup {
    html! { .sides { @for (title, side) in both { div { h3 { (title) } (side) } } } }
}

/// Enough of an entity to tell it from another.
fn outline(visit: &Visit, id: Id) -> Markup {
    let Some(entity) = visit.entity(id) else { return html! {} };
    let addresses = [entity.emails, entity.phones, entity.handles].concat();
    html! {
        p { (visit.name(id)) " " span.muted { (words(&entity.kind)) } }
        @if !addresses.is_empty() { p.meta { (addresses.join(", ")) } }
        @for fact in visit.facts_around(id, When::default()).iter().take(3) { p.meta { (visit.fact(fact)) } }
    }
}

/// The turn that it came from.
fn evidence(visit: &Visit, it: &SuggestionView) -> Markup {
    let source = it.source.parse::<Source>().ok();
    let quoted = source.and_then(|source| {
        let turn = source.references.get("turn")?.to_string();
        visit.reader.exchange(&source.conversation()?, &turn, 0).ok()?.pop()
    });
    html! { @if let Some(turn) = quoted { blockquote { (shortened(&turn.text, 100)) } } }
}
