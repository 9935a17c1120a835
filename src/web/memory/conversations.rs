//! Searching and reading conversations, and saying what each may read.

use axum::response::Response;
use maud::{Markup, html};
use serde_json::json;

use super::framed;
use crate::api::Problem;
use crate::memory::{Hit, Query, shortened};
use crate::model::{Id, ItemType, Text, TurnRole};
use crate::space::{ConversationView, TurnView};
use crate::web::forms::folded;
use crate::web::frame::Tab;
use crate::web::list::pager;
use crate::web::parts::{capitalised, card, conversation_path, count, empty, word};
use crate::web::visit::{Visit, escaped};
use crate::web::{access, erasure};

const HITS_MAX: usize = 15;
const CONVERSATIONS_MAX: usize = 100;
const TURNS_A_PAGE: usize = 100;

pub async fn page(visit: Visit) -> Response {
    let hits = match visit.param("q") {
        Some(words) => {
            let mut query = Query::new(words, HITS_MAX);
            (query.types, query.around, query.is_choosy) =
                (Some(vec![ItemType::Turn, ItemType::Document]), 1, true);
            Some(visit.caller.hub.memory.recall(visit.reader.clone(), query).await)
        }
        None => None,
    };
    visit.show(Tab::Memory, |visit| {
        let content = html! {
            @if let Some(id) = visit.param("id") { (one(visit, id)?) } @else {
                form.filters #filters role="search" data-filter {
                    input type="search" name="q" value=[visit.param("q")] placeholder="Search what was said, and documents" aria-label="Search conversations";
                }
                @if let Some(hits) = hits.transpose()? { (found(visit, &hits)) } @else { (all(visit)) (documents(visit)) }
            }
        };
        framed(visit, content)
    })
}

fn found(visit: &Visit, hits: &[Hit]) -> Markup {
    html! {
        @if hits.is_empty() { (empty("Nothing matches", html! { "Try other words." })) }
        @for hit in hits {
            article.card id={ "hit-" (hit.item) } {
                p.meta { (visit.source(&crate::model::Json::of(&hit.source))) " · " (visit.time(hit.at)) }
                @if hit.exchange.is_empty() { p.text { (hit.text) } }
                @for turn in &hit.exchange { (bubble(turn, &shortened(&turn.text, 150), turn.item == hit.item)) }
            }
        }
    }
}

fn bubble(turn: &TurnView, text: &str, is_found: bool) -> Markup {
    html! {
        .turn.own[turn.role == TurnRole::User].found[is_found] {
            span.meta { (turn.speaker.clone().unwrap_or_else(|| capitalised(&word(&turn.role)))) }
            p.text { (text) }
        }
    }
}

fn all(visit: &Visit) -> Markup {
    let mut all = visit
        .reader
        .conversations(visit.caller.agent().as_ref(), Text::default(), usize::MAX - 1)
        .items;
    all.sort_by_key(|it| std::cmp::Reverse(it.last_turn_at));
    html! {
        @if all.is_empty() {
            (empty("No conversations yet", html! { code { "cairn mcp setup" } " prints the hook that stores your assistant's." }))
        } @else {
            .card #results {
                ul.rows { @for it in all.iter().take(CONVERSATIONS_MAX) {
                    li id={ "conversation-" (escaped(&it.id)) } {
                        .grow { p { a href=(conversation_path(&it.id)) { (it.id) } } (about(visit, it)) }
                        (control(visit, it))
                    }
                } }
                @if all.len() > CONVERSATIONS_MAX { p.muted { "These are the latest of " (all.len()) ". Search to find the others." } }
            }
        }
    }
}

fn about(visit: &Visit, it: &ConversationView) -> Markup {
    let settings = &it.settings;
    html! {
        p.meta {
            (count(it.turns, "turn", "turns"))
            @if let Some(at) = it.last_turn_at { " · " (visit.time(at)) }
            @for label in [&settings.channel, &settings.user, &settings.project].into_iter().flatten() { " · " (label) }
        }
    }
}

fn control(visit: &Visit, it: &ConversationView) -> Markup {
    let (call, memory) = (format!("PUT /conversations/{}", escaped(&it.id)), &it.settings.memory);
    html! {
        span.badge.warn[!memory.is_full()] { (access::summary(visit, memory)) }
        @if visit.is_admin() { (folded("Access", &call, json!({}), access::fields(visit, memory), "Save")) }
    }
}

fn one(visit: &Visit, id: &str) -> Result<Markup, Problem> {
    let found = visit.reader.conversation(id, visit.caller.agent().as_ref());
    let it = found.ok_or_else(|| Problem::not_found("there is no such conversation"))?;
    let turns = visit.reader.turns(id, visit.parsed("cursor")?.unwrap_or(Id::MIN), TURNS_A_PAGE)?;
    Ok(html! {
        .card {
            ul.rows { li {
                .grow { h2 { (it.id) } (about(visit, &it)) }
                @if visit.is_admin() { (erasure::link("conversations", id)) }
                (control(visit, &it))
            } }
            @for turn in &turns.items { (bubble(turn, &turn.text, false)) }
        }
        (pager(visit, turns.next.as_deref()))
    })
}

fn documents(visit: &Visit) -> Markup {
    let all = visit.reader.documents(Id::MIN, crate::web::visit::LISTED_MAX).items;
    html! {
        @if !all.is_empty() {
            (card("Documents", html! { ul.rows { @for it in &all {
                li id=(it.id) {
                    span.grow { (it.name) }
                    span.meta { (count(it.pages as usize, "page", "pages")) " · " (visit.day(it.recorded_at)) }
                    @if visit.is_admin() { (erasure::link("documents", &it.id.to_string())) }
                }
            } } }))
        }
    }
}
