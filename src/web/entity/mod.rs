//! One entity's page, now or as it was.

mod cause;
mod chart;
mod facts;
mod history;
mod manage;

use axum::extract::Path;
use axum::response::Response;
use maud::{Markup, html};

pub use cause::page as cause_page;

use super::frame::Tab;
use super::icons::icon;
use super::parts::{ago, badges, capitalised, card, word, words};
use super::visit::Visit;
use super::{contacts, controls, forms, home};
use crate::api::Problem;
use crate::model::kind::{AREA, CONTACT, DEVICE};
use crate::model::{Id, Json, State, Status, Timestamp};
use crate::space::{EntityFilter, EntityView, LiveView, When};

pub fn find(visit: &Visit, id: &str) -> Result<EntityView, Problem> {
    let found = Id::parse(id).and_then(|id| visit.entity(id));
    found.ok_or_else(|| Problem::not_found("there is no such entity, or it has been erased"))
}

pub async fn page(visit: Visit, Path(id): Path<String>) -> Response {
    let is_contact = find(&visit, &id).is_ok_and(|entity| entity.kind == CONTACT);
    visit.show(if is_contact { Tab::Contacts } else { Tab::Knowledge }, |visit| {
        let (now, when) = (find(visit, &id)?, visit.when()?);
        let then = visit.reader.entity(now.id, when)?;
        let content = html! {
            @if !when.is_now() { (past_sign(visit, when)) }
            (heading(visit, then.as_ref().unwrap_or(&now)))
            .columns.past[!when.is_now()] {
                div {
                    @match &then {
                        Some(entity) => (body(visit, entity, when)?),
                        None => p.notice { "The hub did not know of it yet." },
                    }
                }
                aside {
                    (time_travel(visit, when))
                    @if when.is_now() { (cause::latest(visit, &now)?) (manage::card(visit, &now)) }
                }
            }
        };
        Ok((now.name, content))
    })
}

fn heading(visit: &Visit, entity: &EntityView) -> Markup {
    let places = [entity.floor, entity.area, entity.device].into_iter().flatten();
    html! {
        header.entity {
            .emblem { (icon(&entity.kind)) }
            .grow {
                .line { h1 { (entity.name) } (badges(entity)) }
                p.meta {
                    (capitalised(&words(&entity.kind))) ", " (word(&entity.nature))
                    @for place in places { " · " (visit.name(place)) }
                    @if let Some(source) = &entity.source { " · " (visit.source(source)) }
                }
            }
            @if entity.kind == AREA { a.button href={ "/knowledge/home/" (entity.id) } { "Dashboard" } }
        }
    }
}

fn body(visit: &Visit, entity: &EntityView, when: When) -> Result<Markup, Problem> {
    let facts = visit.facts_around(entity.id, when);
    let may_edit = when.is_now() && visit.may_write() && entity.status != Status::Forgotten;
    let parts = || {
        visit.entities(EntityFilter {
            device: Some(entity.id.to_string()),
            ..EntityFilter::default()
        })
    };
    let history = history::card(visit, entity, when)?;
    let has_chart = entity.live.as_ref().is_some_and(|live| matches!(live.state, State::Number(_)));
    Ok(html! {
        @if entity.status == Status::Forgotten { p.notice.warn { "It is forgotten: hidden with all that is about it, until it is restored." } }
        @if let Some(into) = entity.merged_into { p.notice { "It is merged into " (visit.name(into)) "." } }
        @if let Some(live) = &entity.live { (present(visit, entity, live, when)) }
        @if entity.kind == DEVICE && when.is_now() { (home::device_cards(visit, &parts())) }
        @if entity.kind == CONTACT { (contacts::sections(visit, entity, &facts, may_edit)) }
        @if has_chart { (history) }
        (facts::cards(visit, entity, &facts, may_edit))
        @if !has_chart { (history) }
    })
}

fn present(visit: &Visit, entity: &EntityView, live: &LiveView, when: When) -> Markup {
    let since = html! { span.muted { @if let Some(since) = live.since { "Since " (visit.time(since)) } @else { "No state yet" } } };
    let attributes: std::collections::BTreeMap<String, Json> =
        live.attributes.parse().unwrap_or_default();
    card(
        "State",
        html! {
            .hero {
                @if when.is_now() { (controls::row(visit, entity, since)) } @else { .line { .grow { (since) } (super::parts::state(live)) } }
            }
            p.meta {
                @if let Some(connector) = &live.connector { (connector) " knows it as " code { (live.key) } ". " }
                @if let Some(heard) = live.last_heard { "Last heard " (ago(heard)) ". " }
                @if !live.available { "Its last state was " (live.state) ". " }
                @for absence in &live.unavailable_because { "Unavailable: " (word(absence)) ". " }
                @if let Some(why) = &entity.read_only_because { "Read only: " (why) "." }
            }
            .folds {
                @if !attributes.is_empty() {
                    details.fold #attributes {
                        summary { "Raw attributes" }
                        dl.pairs { @for (name, value) in &attributes { dt { (name) } dd { (value) } } }
                    }
                }
                @if when.is_now() && visit.may_act() && !entity.actions.is_empty() { #actions { (controls::all_actions(entity)) } }
            }
        },
    )
}

fn past_sign(visit: &Visit, when: When) -> Markup {
    html! {
        p.notice.then #past role="status" {
            span.grow {
                strong { "You are looking at another time. " }
                @if let Some(at) = when.valid_at { "This is what was true at " (visit.time(at)) } @else { "This is how things stood" }
                @if let Some(at) = when.known_at { ", as far as was known at " (visit.time(at)) }
                "."
            }
            a.button href=(visit.path) { "Back to now" }
        }
    }
}

fn time_travel(visit: &Visit, when: When) -> Markup {
    let input = |name: &str, at: Option<Timestamp>| {
        let value = at.map(|at| visit.local(at).format("%Y-%m-%dT%H:%M:%S").to_string());
        html! { input type="datetime-local" step="1" name=(name) value=[value]; }
    };
    card(
        "Time travel",
        html! {
            form.stack action=(visit.path) {
                (forms::field("What was true at", input("valid_at", when.valid_at)))
                (forms::field("As it was known at", input("known_at", when.known_at)))
                .line { button { "Show" } span.meta { "Times are in " (visit.caller.hub.zone) "." } }
            }
        },
    )
}
