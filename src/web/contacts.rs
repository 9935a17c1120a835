//! People: the list, and what a contact's own page has besides an entity's.

use std::collections::BTreeSet;

use axum::response::Response;
use maud::{Markup, html};
use serde_json::json;

use super::forms::{self, folded, risky_button};
use super::frame::Tab;
use super::list::pager;
use super::parts::{badges, card, conversation_path, count, empty, state, words};
use super::visit::{LISTED_MAX, Visit, escaped};
use crate::model::kind::CONTACT;
use crate::model::{Id, Source, Text};
use crate::space::{EntityFilter, EntityView, FactView, When};

const PAGE_SIZE: usize = 120;
const TASK_KINDS: [&str; 4] = ["task", "issue", "pull_request", "merge_request"];

pub async fn page(visit: Visit) -> Response {
    visit.show(Tab::Contacts, |visit| {
        let filter = EntityFilter { kind: Some(CONTACT.into()), q: visit.parsed("q")?, ..EntityFilter::default() };
        let from = visit.parsed("cursor")?.unwrap_or(Id::MIN);
        let mut page = visit.reader.entities(&filter, When::default(), from, PAGE_SIZE)?;
        page.items.sort_by_cached_key(|it| (!it.is_user, it.name.to_lowercase()));
        let fields = html! { (forms::needed("Name", "name", "")) (address_fields()) };
        let content = html! {
            header { h1 { "Contacts" } }
            form.filters #filters role="search" data-filter {
                input type="search" name="q" value=[visit.param("q")] placeholder="Search by name" aria-label="Search by name";
            }
            @if page.items.is_empty() { (empty("Nobody matches", html! { "People come from trackers, calendars and conversations, or you can add one." })) }
            .grid #results {
                @for contact in &page.items {
                    article.card.person id=(contact.id) {
                        .line { (visit.title(contact)) (badges(contact)) }
                        p.meta { (addresses(contact).next().map_or("No address", String::as_str)) }
                    }
                }
            }
            (pager(visit, page.next.as_deref()))
            @if visit.may_write() { #new-contact { (folded("Add a contact", "POST /entities", json!({ "kind": CONTACT }), fields, "Add")) } }
        };
        Ok(("Contacts".into(), content))
    })
}

fn addresses(contact: &EntityView) -> impl Iterator<Item = &String> {
    contact.emails.iter().chain(&contact.phones).chain(&contact.handles)
}

fn address_fields() -> Markup {
    html! {
        (forms::text("Email", "email", "")) (forms::text("Phone", "phone", ""))
        (forms::text("Handle, such as github:ana", "handle", ""))
    }
}

pub fn sections(visit: &Visit, contact: &EntityView, facts: &[FactView], may_edit: bool) -> Markup {
    let tasks = facts.iter().filter(|fact| fact.object == Some(contact.id));
    let tasks = tasks.filter_map(|fact| Some((visit.entity(fact.subject)?, &fact.predicate)));
    let tasks = Vec::from_iter(tasks.filter(|(task, _)| TASK_KINDS.contains(&task.kind.as_str())));
    html! {
        (handles(contact, may_edit && visit.is_admin()))
        (card("Tasks", html! {
            @if tasks.is_empty() { p.muted { "No task names them." } }
            ul.rows { @for (task, role) in &tasks {
                li { .grow { (visit.title(task)) } span.meta { (words(role)) } @if let Some(live) = &task.live { (state(live)) } }
            } }
        }))
        (conversations(visit, contact, facts))
    }
}

fn handles(contact: &EntityView, may_edit: bool) -> Markup {
    let route = format!("/entities/{}/addresses", contact.id);
    card(
        "Handles",
        html! {
            @if addresses(contact).next().is_none() { p.muted { "No email address, phone number or handle is known." } }
            ul.rows { @for address in addresses(contact) {
                li {
                    span.grow { (address) }
                    @if may_edit { (risky_button("Remove", &format!("DELETE {route}/{}", escaped(address)), "Take this from the contact?")) }
                }
            } }
            @if may_edit { (folded("Add a handle", &format!("POST {route}"), json!({}), address_fields(), "Add")) }
        },
    )
}

/// Those that are theirs, that they spoke in, or that something about them was learned from.
fn conversations(visit: &Visit, contact: &EntityView, facts: &[FactView]) -> Markup {
    let sources =
        facts.iter().filter_map(|fact| fact.source.parse::<Source>().ok()?.conversation());
    let names = Vec::from_iter(addresses(contact).chain([&contact.name]).map(String::as_str));
    let ids = BTreeSet::<Text>::from_iter(sources.chain(visit.reader.conversations_with(&names)));
    let agent = visit.caller.agent();
    let shown = ids.iter().filter_map(|id| visit.reader.conversation(id, agent.as_ref()));
    let mut all = Vec::from_iter(shown.take(LISTED_MAX));
    all.sort_by_key(|it| std::cmp::Reverse(it.last_turn_at));
    card(
        "Conversations",
        html! {
            @if all.is_empty() { p.muted { "No conversation is with them, or has told of them." } }
            ul.rows { @for it in &all {
                li {
                    a.grow href=(conversation_path(&it.id)) { (it.id) }
                    span.meta { (count(it.turns, "turn", "turns")) @if let Some(at) = it.last_turn_at { ", " (visit.day(at)) } }
                }
            } }
        },
    )
}
