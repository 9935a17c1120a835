//! An entity's past: a chart for a number, and a timeline for the rest.

use maud::{Markup, html};
use serde_json::Value;

use super::{cause, chart};
use crate::api::Problem;
use crate::memory::shortened;
use crate::model::{Json, State, Timestamp, Track};
use crate::space::{EntityView, HistoryFilter, HistoryView, When};
use crate::web::parts::{self, capitalised, words};
use crate::web::visit::Visit;

const ROWS: usize = 12;
const ROWS_WHEN_ASKED: usize = 300;

pub fn card(visit: &Visit, entity: &EntityView, when: When) -> Result<Markup, Problem> {
    let number = entity.live.as_ref().filter(|live| matches!(live.state, State::Number(_)));
    let limit = if visit.param("history").is_some() { ROWS_WHEN_ASKED } else { ROWS };
    let (mut rows, mut has_more) = (Vec::new(), false);
    // A device can change its attributes at every report, which would crowd out all else.
    let tracks = [Track::Availability, Track::Entity, Track::Action, Track::Rule, Track::Fact];
    for track in tracks.into_iter().chain(number.is_none().then_some(Track::State)) {
        let to = when.valid_at.map(|at| Timestamp(at.0 + 1));
        let filter = HistoryFilter {
            track: Some(track),
            from: None,
            to,
            known_at: when.known_at,
            newest_first: true,
        };
        let page = visit.reader.history(entity.id, &filter, None, limit)?;
        has_more |= page.next.is_some();
        rows.extend(
            page.items
                .iter()
                .filter_map(|item| Some((item.valid_at, item.seq, told(visit, item)?))),
        );
    }
    rows.sort_by_key(|(at, seq, _)| std::cmp::Reverse((*at, *seq)));
    let chart = number.map(|live| chart::view(visit, entity.id, live, when)).transpose()?;
    Ok(parts::card(
        "History",
        html! {
            @if let Some(chart) = chart { (chart) }
            ol.timeline { @for (at, seq, text) in rows.iter().take(limit) {
                li id={ "row-" (seq) } { span.meta { (visit.time(*at)) } span.grow { (text) } a.meta href=(cause::path(*seq)) { "Why?" } }
            } }
            @if (has_more || rows.len() > limit) && limit == ROWS { a href={ (visit.link("history", Some("more"))) "#history" } { "Show more" } }
        },
    ))
}

fn told(visit: &Visit, item: &HistoryView) -> Option<Markup> {
    if let Some(available) = item.available {
        return Some(html! { "Became " @if available { "available" } @else { "unavailable" } });
    }
    let Some(change) = &item.change else {
        let state = item.state.as_ref().map_or("unknown".into(), Json::to_string);
        return Some(html! { "Became " strong { (shortened(&state, 50)) } });
    };
    let change: serde_json::Map<String, Value> = change.parse().ok()?;
    let (kind, fields) = change.iter().next()?;
    let fact = item.fact.as_ref().map(|fact| visit.fact(fact));
    let is_bookkeeping =
        ["identified", "unidentified", "described", "action_sent"].contains(&kind.as_str());
    (!is_bookkeeping)
        .then(|| html! { (happening(kind, fields)) @if let Some(fact) = fact { ": " (fact) } })
}

/// An event in a few words, from its type and its fields.
pub fn happening(kind: &str, fields: &Value) -> String {
    let text =
        |name: &str| fields[name].as_str().map_or_else(|| fields[name].to_string(), String::from);
    match kind {
        "state" => format!("Became {}", shortened(&text("state"), 50)),
        "created" => "First known".into(),
        "bound" => format!("Fed by {}", text("connector")),
        "renamed" if fields["name"].is_string() => format!("Renamed to {}", text("name")),
        "attributes" => "Its attributes changed".into(),
        "action_requested" => format!("Asked to {}", words(&text("name"))),
        "action_sent" => "The command was sent".into(),
        "action_ended" => {
            format!("The action was {}", text("outcome")).replace("was failed", "failed")
        }
        "rule_fired" => format!("Set off the rule {}", text("rule")),
        "effect_failed" => format!("An effect failed: {}", text("reason")),
        "notified" => {
            format!("Notified: {}", fields["notice"]["message"].as_str().unwrap_or_default())
        }
        "fact_asserted" => "Learned".into(),
        "fact_ended" => "No longer true".into(),
        "fact_retracted" => "Retracted".into(),
        other => capitalised(&words(other)),
    }
}
