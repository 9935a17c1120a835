//! An entity's facts, and its relationships under their own heading.

use maud::{Markup, html};
use serde_json::json;

use crate::model::kind::PLACES;
use crate::model::{MEMORY, Origin, Source};
use crate::space::{EntityView, FactView};
use crate::web::erasure;
use crate::web::forms::{self, button, field, folded, risky_button};
use crate::web::parts::{capitalised, card, words};
use crate::web::visit::Visit;

pub fn cards(visit: &Visit, entity: &EntityView, facts: &[FactView], may_edit: bool) -> Markup {
    // Its own places are in its heading.
    let is_placing =
        |fact: &&FactView| fact.subject == entity.id && PLACES.contains(&fact.predicate.as_str());
    let (links, values): (Vec<_>, Vec<_>) =
        facts.iter().filter(|it| !is_placing(it)).partition(|it| it.object.is_some());
    let list = |facts: &[&FactView], none: &str| {
        html! {
            @if facts.is_empty() { p.muted { (none) } }
            ul.rows { @for fact in facts { (row(visit, entity, fact, may_edit)) } }
        }
    };
    let adding = |opener, end| {
        let fields = html! {
            (field("Predicate", html! { input name="predicate" required list="predicates" autocomplete="off" data-as="word"; }))
            (end)
            (period(visit, None))
        };
        html! { @if may_edit { (folded(opener, "POST /facts", json!({ "subject": entity.id }), fields, "Add")) } }
    };
    html! {
        (card("Facts", html! {
            (list(&values, "Nothing has been said of it."))
            (adding("Add a fact", forms::needed("Value", "value", "")))
        }))
        (card("Relationships", html! {
            (list(&links, "It is related to nothing."))
            (adding("Add a relationship", forms::entity("To", "object", "")))
        }))
        datalist #predicates { @for predicate in visit.reader.predicates() { option value=(predicate.name) {} } }
    }
}

fn period(visit: &Visit, fact: Option<&FactView>) -> Markup {
    let input = |name: &str, at: Option<_>, blank: Option<&str>| {
        let day = at.map(|at| visit.local(at).date_naive());
        html! { input type="date" name=(name) value=[day] data-as="day" data-blank=[blank] data-changed; }
    };
    html! {
        (field("True from", input("valid_from", fact.map(|it| it.valid_from), None)))
        (field("Until", input("valid_to", fact.and_then(|it| it.valid_to), Some("null"))))
    }
}

fn row(visit: &Visit, entity: &EntityView, fact: &FactView, may_edit: bool) -> Markup {
    let source = fact.source.parse::<Source>().ok();
    let is_vouched =
        fact.verified_at.is_some() || source.is_some_and(|it| it.origin == Origin::UserInput);
    html! {
        li id=(fact.id) {
            .grow {
                p {
                    @if fact.subject != entity.id { (visit.name(fact.subject)) " " span.muted { (words(&fact.predicate)) " this" } }
                    @else if fact.predicate == MEMORY { "“" (visit.end(&fact.value, None)) "”" }
                    @else { span.muted { (capitalised(&words(&fact.predicate))) } " " (visit.end(&fact.value, fact.object)) }
                    @if fact.verified_at.is_some() { " " span.badge.live { "Verified" } }
                }
                p.meta {
                    (visit.source(&fact.source)) " · since " (visit.day(fact.valid_from))
                    @if let Some(end) = fact.valid_to { ", until " (visit.day(end)) }
                }
            }
            @if may_edit && visit.is_owner() && !is_vouched { (button("Verify", "quiet", &format!("POST /facts/{}/verify", fact.id), json!({}))) }
            @if may_edit { (editing(visit, fact)) }
        }
    }
}

fn editing(visit: &Visit, fact: &FactView) -> Markup {
    let is_text = fact.value.as_ref().is_some_and(|value| value.parse::<String>().is_ok());
    html! {
        details.fold {
            summary { "Edit" }
            form.fields method="post" data-call={ "PATCH /facts/" (fact.id) } {
                @match fact.object {
                    Some(id) => (forms::entity("To", "object", &format!("{} ({id})", visit.reader.called(id).unwrap_or("Me")))),
                    None => (field("Value", html! { input name="value" value=[&fact.value] required data-as=[(!is_text).then_some("json")]; })),
                }
                (period(visit, Some(fact)))
                .submit { button.primary { "Save" } }
            }
            .actions {
                (risky_button("Retract", &format!("DELETE /facts/{}", fact.id), "Retract it, as never having been true?"))
                @if visit.is_admin() { (erasure::link("facts", &fact.id.to_string())) }
            }
        }
    }
}
