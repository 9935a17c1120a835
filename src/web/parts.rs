//! Small pieces that many pages show.

use maud::{Markup, html};
use serde::Serialize;

use super::icons::icon;
use super::visit::{Visit, escaped};
use crate::model::{Id, Json, Origin, Source, State, Status, Timestamp};
use crate::space::{EntityView, FactView, LiveView, clock};

/// A name such as `installed_by`, as it is read.
pub fn words(name: &str) -> String {
    name.replace(['_', '-'], " ")
}

/// Any of the project's enums.
pub fn word(value: &impl Serialize) -> String {
    words(&Json::of(value).to_string())
}

pub fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().map(|first| first.to_uppercase().chain(letters).collect()).unwrap_or_default()
}

pub fn sentence(text: &str) -> String {
    format!("{}.", capitalised(text.trim_end_matches('.')))
}

pub fn count(number: usize, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}

pub fn empty(title: &str, advice: Markup) -> Markup {
    html! { .empty { h2 { (title) } p { (advice) } } }
}

pub fn card(title: &str, content: Markup) -> Markup {
    html! { section.card id=(anchor(title)) { h2 { (title) } (content) } }
}

fn anchor(title: &str) -> String {
    title.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "-")
}

pub fn entity_path(id: Id) -> String {
    format!("/knowledge/entities/{id}")
}

pub fn conversation_path(id: &str) -> String {
    format!("/knowledge/memory/conversations?id={}", escaped(id))
}

/// "Humidity", for "Hall sensor Humidity" in the device "Hall sensor".
pub fn name_within<'a>(device: &str, entity: &'a EntityView) -> &'a str {
    let own = entity.name.strip_prefix(device).and_then(|rest| rest.strip_prefix(' '));
    own.unwrap_or(&entity.name)
}

pub fn badges(entity: &EntityView) -> Markup {
    html! {
        @if entity.live.is_some() { span.badge.live { "Live" } }
        @if entity.index { span.badge.rag title="Its text is found by meaning" { "RAG" } }
        @if entity.is_user { span.badge { "You" } }
        @if entity.status != Status::Active { span.badge.warn { (capitalised(&word(&entity.status))) } }
    }
}

pub fn state(live: &LiveView) -> Markup {
    let text = live.state.to_string();
    let is_on = ["on", "open", "unlocked", "heat", "cool", "firing"].contains(&text.as_str());
    html! {
        span.state.on[is_on && live.available].off[!live.available] {
            @if !live.available { "Unavailable" }
            @else if live.state == State::Unknown { span.muted { "Unknown" } }
            @else if let Ok(time) = text.parse::<Timestamp>() { (ago(time)) }
            @else { (text) @if let Some(unit) = &live.unit { "\u{a0}" span.unit { (unit) } } }
        }
    }
}

/// Roughly, for a time in the past.
pub fn ago(time: Timestamp) -> String {
    match clock::now().since(time).as_secs() as usize {
        ..60 => "just now".into(),
        seconds @ ..3_600 => format!("{} min ago", seconds / 60),
        seconds @ ..86_400 => format!("{} ago", count(seconds / 3_600, "hour", "hours")),
        seconds => format!("{} ago", count(seconds / 86_400, "day", "days")),
    }
}

impl Visit {
    pub fn time(&self, time: Timestamp) -> Markup {
        let local = self.local(time);
        let is_today = local.date_naive() == self.local(clock::now()).date_naive();
        let shown = local.format(if is_today { "%H:%M:%S" } else { "%-d %b %Y, %H:%M" });
        html! { time datetime=(time) title=(local.format("%A %-d %B %Y, %H:%M:%S %Z")) { (shown) } }
    }

    pub fn day(&self, time: Timestamp) -> Markup {
        html! { time datetime=(time) { (self.local(time).format("%-d %b %Y")) } }
    }

    pub fn name(&self, id: Id) -> Markup {
        match self.entity(id) {
            Some(entity) => html! { a href=(entity_path(id)) { (entity.name) } },
            None => html! { span.muted { "something out of sight" } },
        }
    }

    /// Its icon and name, with a link.
    pub fn title(&self, entity: &EntityView) -> Markup {
        html! { a.named href=(entity_path(entity.id)) { (icon(&entity.kind)) span { (entity.name) } } }
    }

    /// A claim's value or its object.
    pub fn end(&self, value: &Option<Json>, object: Option<Id>) -> Markup {
        html! {
            @if let Some(object) = object { (self.name(object)) }
            @else if let Some(value) = value { (value) }
            @else { span.muted { "none" } }
        }
    }

    pub fn claim(&self, subject: Id, predicate: &str, end: Markup) -> Markup {
        html! {
            @if predicate != crate::model::MEMORY { (self.name(subject)) " " span.muted { (words(predicate)) } " " (end) }
            @else if self.reader.own_contact() == Some(subject) { "“" (end) "”" }
            @else { (self.name(subject)) ": “" (end) "”" }
        }
    }

    pub fn fact(&self, fact: &FactView) -> Markup {
        self.claim(fact.subject, &fact.predicate, self.end(&fact.value, fact.object))
    }

    /// Who or what said it, with a link to the evidence where the hub has that.
    pub fn source(&self, source: &Json) -> Markup {
        let Ok(source) = source.parse::<Source>() else { return html! {} };
        let reference = |name: &str| source.references.get(name).map(Json::to_string);
        html! {
            @match (&source.connector, source.origin) {
                (Some(connector), _) => { "From the connector " (self.reader.connector_name(connector)) }
                (_, Origin::UserInput) => { "Entered by " (source.user.as_deref().unwrap_or("you")) }
                (_, Origin::Chat) => @match source.conversation() {
                    Some(id) => { "From " a href=(conversation_path(&id)) { "a conversation" } }
                    None => "From a conversation",
                },
                (_, Origin::Document) => {
                    "From " (reference("document").unwrap_or("a document".into()))
                    @if let Some(page) = reference("page") { ", page " (page) }
                }
                (_, Origin::Tool) => { "From the tool " (reference("name").unwrap_or_default()) }
                (_, Origin::Event) => { "From an event " (reference("start").unwrap_or_default()) }
                (_, Origin::System) => @match reference("rule") {
                    Some(rule) => { "By the rule " (rule) }
                    None => "By the hub",
                },
            }
            @if let Some(agent) = &source.agent { ", through " (agent) }
        }
    }
}
