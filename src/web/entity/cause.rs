//! What led to a change, and what it led to.

use axum::extract::Path;
use axum::response::Response;
use maud::{Markup, html};

use super::history::happening;
use crate::api::Problem;
use crate::model::{Cause, Id, Json, Track};
use crate::space::{Chain, EntityView, EventView, HistoryFilter};
use crate::web::frame::Tab;
use crate::web::parts::card;
use crate::web::visit::Visit;

pub fn path(seq: u64) -> String {
    format!("/knowledge/events/{seq}")
}

pub async fn page(visit: Visit, Path(seq): Path<String>) -> Response {
    visit.show(Tab::Knowledge, |visit| {
        let chain = seq.parse().ok().map(|seq| visit.reader.chain(seq)).transpose()?.flatten();
        let chain = chain.ok_or_else(|| Problem::not_found("there is no such event"))?;
        let content = html! {
            header { h1 { "Cause and effect" } a.button href="/knowledge" data-back { "Back" } }
            .card { (steps(visit, &chain)) }
            @if !chain.alongside.is_empty() {
                (card("At the same time", html! { ol.chain { @for event in &chain.alongside { (step(visit, event, false)) } } }))
            }
        };
        Ok(("Cause and effect".into(), content))
    })
}

/// Of an entity's last change of state.
pub fn latest(visit: &Visit, entity: &EntityView) -> Result<Markup, Problem> {
    let filter =
        HistoryFilter { track: Some(Track::State), newest_first: true, ..HistoryFilter::default() };
    let last = visit.reader.history(entity.id, &filter, None, 1)?.items.pop();
    let chain = last.map(|item| visit.reader.chain(item.seq)).transpose()?.flatten();
    Ok(html! { @if let Some(chain) = chain { (card("Cause and effect", steps(visit, &chain))) } })
}

fn steps(visit: &Visit, chain: &Chain) -> Markup {
    let first = chain.causes.first().unwrap_or(&chain.event);
    html! {
        ol.chain {
            li { p { (beginning(&first.cause)) } p.meta { (visit.source(&first.source)) } }
            @for event in &chain.causes { (step(visit, event, false)) }
            (step(visit, &chain.event, true))
            @for event in &chain.effects { (step(visit, event, false)) }
        }
    }
}

fn beginning(cause: &Json) -> Markup {
    html! {
        @match cause.parse() {
            Ok(Cause::Message(topic)) => { "A message on " code { (topic) } }
            Ok(Cause::Poll(_)) => "A poll",
            Ok(Cause::Webhook(_)) => "A webhook",
            Ok(Cause::Request(_)) => "A request",
            Ok(Cause::Timer(_)) => "Time passing",
            Ok(Cause::Connection(_)) => "A connection coming or going",
            Ok(Cause::Action(_)) => "An action",
            Ok(Cause::Rule(_)) => "A rule",
            Err(_) => "Something out of sight",
        }
    }
}

fn step(visit: &Visit, event: &EventView, is_chosen: bool) -> Markup {
    let id = |name: &str| event.fields.get(name)?.parse::<Id>().ok();
    let fields = Json::of(&event.fields).parse().unwrap_or_default();
    html! {
        li.chosen[is_chosen] {
            p {
                (happening(&event.kind, &fields))
                @if let Some(fact) = id("fact").and_then(|id| visit.reader.fact(id)) { ": " (visit.fact(&fact)) }
            }
            p.meta { @if let Some(entity) = id("entity") { (visit.name(entity)) " · " } (visit.time(event.valid_at)) }
        }
    }
}
