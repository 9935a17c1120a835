//! Records, and the reminders that their dates give.

use std::collections::BTreeMap;

use axum::response::Response;
use maud::{Markup, html};
use serde_json::json;

use super::framed;
use crate::model::{Field, FieldType, Id, Json, Text};
use crate::space::{RecordView, When};
use crate::web::forms::{self, field, folded, options, plain};
use crate::web::frame::Tab;
use crate::web::parts::{capitalised, card, empty, entity_path, words};
use crate::web::visit::{LISTED_MAX, Visit};

type Fields = BTreeMap<Text, Field>;

pub async fn page(visit: Visit) -> Response {
    visit.show(Tab::Memory, |visit| {
        let (zone, types) = (visit.caller.hub.zone, visit.reader.record_types());
        let records = visit.reader.records(None, (When::default(), zone), Id::MIN, LISTED_MAX)?.items;
        let new = html! {
            (forms::needed("Name", "name", ""))
            (field("Type", html! { select name="type" { (options(plain(types.iter().map(|it| &it.name)), None)) } }))
            @for it in &types { fieldset data-if={ "type=" (it.name) } { (inputs(visit, &it.fields, None)) } }
        };
        framed(visit, html! {
            @if visit.may_write() { #new-record { (folded("Add a record", "POST /records", json!({}), new, "Add")) } }
            @if records.is_empty() {
                (empty("No records yet", html! { "Keep a vehicle, a policy, a subscription or a holding here, and be reminded of its dates." }))
            } @else { (reminders(visit)) }
            .grid.wide { @for record in &records {
                @if let Some(it) = types.iter().find(|it| it.name == record.kind) { (record_card(visit, record, &it.fields)) }
            } }
        })
    })
}

fn reminders(visit: &Visit) -> Markup {
    let all = visit.reader.reminders(visit.caller.hub.zone);
    card(
        "Reminders",
        html! {
            @if all.is_empty() { p.muted { "No date is coming up." } }
            ul.rows { @for it in &all {
                li {
                    span.grow { (visit.name(it.record)) " " span.muted { (words(&it.field)) } " " (it.due) }
                    span.meta { @if it.sent { "You have been reminded" } @else { "Reminds on " (visit.day(it.remind_at)) } }
                }
            } }
        },
    )
}

fn record_card(visit: &Visit, record: &RecordView, fields: &Fields) -> Markup {
    let linked = |name: &str, value: &Json| {
        value.parse().ok().filter(|_| fields[name].kind == FieldType::Entity)
    };
    html! {
        article.card id=(record.id) {
            h3 { a href=(entity_path(record.id)) { (record.name) } " " span.badge { (capitalised(&words(&record.kind))) } }
            dl.pairs { @for (name, value) in &record.fields {
                dt { (capitalised(&words(name))) }
                dd { @if let Some(id) = linked(name, value) { (visit.name(id)) } @else { (value) } }
            } }
            @if visit.may_write() {
                (folded("Edit", &format!("PATCH /records/{}", record.id), json!({}), inputs(visit, fields, Some(record)), "Save"))
            }
        }
    }
}

fn inputs(visit: &Visit, fields: &Fields, record: Option<&RecordView>) -> Markup {
    let input = |name: &str, it: &Field| {
        let value = record.and_then(|record| record.fields.get(name)).map(Json::to_string);
        let with_name = |id: String| {
            format!(
                "{} ({id})",
                Id::parse(&id).and_then(|id| visit.reader.called(id)).unwrap_or("Me")
            )
        };
        let (sort, reading, value) = match it.kind {
            FieldType::Number | FieldType::Integer => ("number", Some("number"), value),
            FieldType::Boolean => ("text", Some("json"), value),
            FieldType::Date => ("date", None, value),
            FieldType::Entity => ("text", Some("entity"), value.map(with_name)),
            _ => ("text", None, value),
        };
        let choices = if it.kind == FieldType::Boolean {
            plain(["true", "false"])
        } else {
            plain(&it.options)
        };
        html! {
            @if choices.is_empty() {
                input type=(sort) name={ "fields." (name) } value=[&value] step=[(sort == "number").then_some("any")] required[it.required]
                    list=[(it.kind == FieldType::Entity).then_some("entities")] placeholder=[(it.kind == FieldType::Period).then_some("monthly, yearly, 2y")]
                    data-as=[reading] data-blank="null" data-changed autocomplete="off";
            } @else {
                select name={ "fields." (name) } data-as=[reading] data-blank="null" data-changed { option value="" {} (options(choices, value.as_deref())) }
            }
        }
    };
    html! { @for (name, it) in fields { (field(&capitalised(&words(name)), input(name, it))) } }
}
