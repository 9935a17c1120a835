//! How the hub is doing: notifications, connectors and rules.

use axum::response::Response;
use maud::{Markup, html};
use serde_json::json;

use super::forms::button;
use super::frame::Tab;
use super::parts::{ago, capitalised, card, count, empty, word};
use super::visit::{Visit, escaped};
use crate::connector::InputKind;
use crate::hub::{ConnectorStatus, RuleStatus};
use crate::memory::shortened;
use crate::model::Id;
use crate::space::Reject;

const NOTIFICATIONS_MAX: usize = 10;
const REJECTS_MAX: usize = 20;

pub async fn page(visit: Visit) -> Response {
    visit.show(Tab::Connectors, |visit| {
        let (hub, mut cards) = (&visit.caller.hub, Vec::new());
        let status = hub.status(visit.reader.scope());
        for it in &status.connectors {
            cards.push(connector(visit, it, &visit.reader.rejects(&hub.connectors.id_of(&it.name))?));
        }
        let rules = hub.rules.statuses(&visit.reader);
        let content = html! {
            header { h1 { "Connectors" } }
            @for error in status.index.error.iter().chain(&status.curator.error) { p.notice.warn { "Memory: " (error) } }
            @if cards.is_empty() {
                (empty("No connectors", html! { "A connector is one file. " code { "cairn init" } " writes some to start from." }))
            }
            .grid.wide { @for card in cards { (card) } }
            (card("Rules", html! {
                @if rules.is_empty() { p.muted { "A rule is one file in the folder " code { "rules" } ". There are none." } }
                ul.rows { @for it in &rules { (rule(visit, it)) } }
            }))
            (notifications(visit))
        };
        Ok(("Connectors".into(), content))
    })
}

fn health(is_well: bool, [well, unwell]: [&str; 2]) -> Markup {
    html! { @if is_well { span.badge.live { (well) } } @else { span.badge.bad { (unwell) } } }
}

fn input_name(kind: InputKind) -> String {
    match kind {
        InputKind::Mqtt | InputKind::Nats => word(&kind).to_uppercase(),
        _ => capitalised(&word(&kind)),
    }
}

fn connector(visit: &Visit, it: &ConnectorStatus, rejects: &[Reject]) -> Markup {
    let polls = it.inputs.iter().any(|input| input.kind == InputKind::Poll);
    html! {
        article.card id={ "connector-" (escaped(&it.name)) } {
            .line {
                h2.grow { (it.name) " " (health(it.connected, ["Connected", "Not connected"])) }
                @if polls && visit.may_write() {
                    form.inline method="post" data-call={ "POST /connectors/" (escaped(&it.name)) "/sync" } data-done="Synced." { button { "Sync now" } }
                }
            }
            @for error in it.error.iter().chain(&it.warning) { p.notice.bad { (error) } }
            dl.pairs {
                dt { "Entities" } dd { a href={ "/knowledge?connector=" (escaped(&it.name)) } { (it.entities) } }
                dt { "Received" } dd { (it.received) }
                dt { "Rejected" } dd { (it.rejected) }
                @for input in &it.inputs {
                    dt { (input_name(input.kind)) }
                    dd { @if input.connected { "Up" } @else { "Down" } " since " (visit.time(input.since)) }
                }
                @for forward in &it.forwards {
                    dt { "Forward " (forward.name) }
                    dd {
                        (forward.to) ": " (forward.sent) " sent, lag " (count(forward.lag as usize, "event", "events"))
                        @if let Some((error, at)) = forward.last_error.as_ref().zip(forward.last_error_at) { p.meta { "Last error, " (ago(at)) ": " (error) } }
                    }
                }
            }
            @if !rejects.is_empty() { (rejected(visit, rejects)) }
        }
    }
}

fn rejected(visit: &Visit, rejects: &[Reject]) -> Markup {
    html! {
        details.fold {
            summary { "Rejects" }
            ul.rows { @for it in rejects.iter().take(REJECTS_MAX) {
                li { .grow {
                    p { (it.reason) }
                    p.meta { (visit.time(it.at)) }
                    @if let Some(payload) = it.payload.as_ref().or(it.payload_hex.as_ref()) { pre { (shortened(payload, 150)) } }
                } }
            } }
        }
    }
}

fn rule(visit: &Visit, it: &RuleStatus) -> Markup {
    html! {
        li id={ "rule-" (escaped(&it.name)) } {
            .grow {
                p { strong { (it.name) } " " (health(it.enabled && it.error.is_none(), ["Running", if it.error.is_some() { "Broken" } else { "Off" }])) }
                @if let Some(description) = &it.description { p.meta { (description) } }
                @for fault in it.error.iter().chain(&it.warnings) { p.notice.warn { (fault) } }
            }
            @match it.firings.first() {
                None => span.meta { "It has not fired" },
                Some(last) => details.fold {
                    summary { "Last fired " (ago(last.at)) }
                    ol.timeline { @for fired in &it.firings { li {
                        span.meta { (visit.time(fired.at)) }
                        span.grow { (fired.because) @for failure in &fired.failures { p.notice.bad { (failure) } } }
                        a.meta href={ "/knowledge/events/" (fired.seq) } { "Why?" }
                    } } }
                },
            }
        }
    }
}

fn notifications(visit: &Visit) -> Markup {
    let page = visit.reader.notifications(Some(false), Id::MAX, NOTIFICATIONS_MAX);
    card(
        "Notifications",
        html! {
            @if page.items.is_empty() { p.muted { "There is nothing new." } }
            ul.rows { @for it in &page.items {
                li id=(it.id) {
                    .grow {
                        p { (it.message) }
                        p.meta { (visit.time(it.at)) @if let Some(about) = it.about { " · " (visit.name(about)) } @if let Some(rule) = &it.rule { " · the rule " (rule) } }
                    }
                    @if visit.is_owner() { (button("Dismiss", "quiet", &format!("POST /notifications/{}/dismiss", it.id), json!({}))) }
                }
            } }
            @if page.next.is_some() { p.muted { "Older ones come up as these are dismissed." } }
        },
    )
}
