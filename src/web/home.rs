//! Floors and areas, and a dashboard for each room.

use std::collections::BTreeMap;

use axum::extract::Path;
use axum::response::Response;
use maud::{Markup, html};
use serde_json::json;

use super::forms::{self, folded, risky_button};
use super::frame::Tab;
use super::icons::icon;
use super::parts::{count, empty, entity_path, name_within, state};
use super::visit::Visit;
use super::{controls, entity, helpers};
use crate::model::Id;
use crate::model::kind::{AREA, FLOOR, HELPER};
use crate::space::EntityView;

pub async fn page(visit: Visit) -> Response {
    visit.show(Tab::Home, |visit| {
        let (floors, areas) = (visit.of_kind(FLOOR), visit.of_kind(AREA));
        let on = |floor: Option<Id>| Vec::from_iter(areas.iter().filter(|area| area.floor == floor));
        let all_helpers = visit.of_kind(HELPER);
        let content = html! {
            header { h1 { "Home" } }
            @if floors.is_empty() && areas.is_empty() {
                (empty("No rooms yet", html! { "Add a floor and its areas below. Devices that name their room add it themselves." }))
            }
            @for floor in &floors { (storey(visit, Some(floor), &on(Some(floor.id)))) }
            @if !on(None).is_empty() { (storey(visit, None, &on(None))) }
            @if visit.is_admin() { (new_places(&floors)) }
            h2.band { "Helpers" }
            @if all_helpers.is_empty() { p.muted { "A helper is a switch, a number or a note of your own, for rules and assistants to use." } }
            (device_cards(visit, &all_helpers))
            @if visit.is_admin() { (helpers::new(visit, None)) }
        };
        Ok(("Home".into(), content))
    })
}

fn contents(visit: &Visit, place: &EntityView) -> Vec<EntityView> {
    let all = visit.reader.contents(place.id).into_iter().filter_map(|id| visit.entity(id));
    let mut all = Vec::from_iter(all.filter(|it| it.status == crate::model::Status::Active));
    all.sort_by(|a, b| a.name.cmp(&b.name));
    all.dedup_by_key(|entity| entity.id);
    all
}

fn storey(visit: &Visit, floor: Option<&EntityView>, areas: &[&EntityView]) -> Markup {
    html! {
        section id=[floor.map(|floor| floor.id)] {
            .band {
                h2 { (floor.map_or("On no floor", |floor| &floor.name)) }
                @if let Some(floor) = floor.filter(|_| visit.is_admin()) { (edit_place(visit, floor)) }
            }
            .grid { @for area in areas { (area_card(visit, area)) } }
        }
    }
}

fn area_card(visit: &Visit, area: &EntityView) -> Markup {
    let within = contents(visit, area);
    let live = || within.iter().filter_map(|it| Some((it, it.live.as_ref()?)));
    let reading =
        |class| live().find(|(it, _)| it.class.as_deref() == Some(class)).map(|it| state(it.1));
    let lit =
        live().filter(|(it, live)| it.kind == "light" && live.state.to_string() == "on").count();
    let away = live().filter(|(_, live)| !live.available).count();
    html! {
        article.card.area.lit[lit > 0] id=(area.id) {
            h3 { a.cover href={ "/knowledge/home/" (area.id) } { (area.name) } }
            p.readings { @for shown in ["temperature", "humidity"].into_iter().filter_map(reading) { (shown) } }
            .line {
                span.meta.grow {
                    @if lit > 0 { (count(lit, "light on", "lights on")) } @else { (count(within.len(), "entity", "entities")) }
                    @if away > 0 { ", " (away) " unavailable" }
                }
                (controls::lights(visit, area, &within))
            }
        }
    }
}

fn new_places(floors: &[EntityView]) -> Markup {
    let area = html! { (forms::needed("Name", "name", "")) (forms::place("Floor", "floor", floors, None)) };
    html! {
        .folds #new-places {
            (folded("Add an area", "POST /entities", json!({ "kind": AREA }), area, "Add"))
            (folded("Add a floor", "POST /entities", json!({ "kind": FLOOR }), forms::needed("Name", "name", ""), "Add"))
        }
    }
}

fn edit_place(visit: &Visit, place: &EntityView) -> Markup {
    let call = |method| format!("{method} /entities/{}", place.id);
    html! {
        details.fold {
            summary aria-label={ "Edit " (place.name) } { "Edit" }
            form.fields method="post" data-call=(call("PATCH")) {
                (forms::needed("Name", "name", &place.name))
                @if place.kind == AREA { (forms::place("Floor", "floor", &visit.of_kind(FLOOR), place.floor)) }
                .submit { button.primary { "Save" } }
            }
            (risky_button("Remove", &call("DELETE"), "Remove it? What is in it stays, and it can be restored."))
        }
    }
}

pub async fn room(visit: Visit, Path(id): Path<String>) -> Response {
    visit.show(Tab::Home, |visit| {
        let area = entity::find(visit, &id)?;
        let within = contents(visit, &area);
        let content = html! {
            p.crumbs { a href="/knowledge/home" { "Home" } @if let Some(floor) = area.floor.and_then(|id| visit.reader.called(id)) { " / " (floor) } }
            header {
                h1 { (area.name) }
                .actions { (controls::lights(visit, &area, &within)) a.button href=(entity_path(area.id)) { "Facts and history" } }
            }
            @if area.status != crate::model::Status::Active { p.notice.warn { "This area has been removed. Restore it from its facts and history." } }
            @if within.is_empty() { (empty("Nothing is here yet", html! { "Open a device or an entity, and choose this area for it." })) }
            (device_cards(visit, &within))
            @if visit.is_admin() { .folds { (helpers::new(visit, Some(area.id))) (edit_place(visit, &area)) } }
        };
        Ok((area.name, content))
    })
}

/// A card for each device or group of helpers, and for each entity that has neither.
pub fn device_cards(visit: &Visit, entities: &[EntityView]) -> Markup {
    let mut cards: BTreeMap<(&str, Id), Vec<&EntityView>> = BTreeMap::new();
    for entity in entities {
        let device = entity.device.and_then(|id| Some((visit.reader.called(id)?, id)));
        cards.entry(device.unwrap_or((&entity.name, entity.id))).or_default().push(entity);
    }
    html! { .grid.wide { @for ((name, id), members) in cards { (device_card(visit, name, id, &members)) } } }
}

fn device_card(visit: &Visit, name: &str, id: Id, members: &[&EntityView]) -> Markup {
    let is_alone = matches!(members, [only] if only.name == name);
    let label = |entity: &EntityView| {
        html! { a.named href=(entity_path(entity.id)) { (icon(&entity.kind)) span { (name_within(name, entity)) } } }
    };
    html! {
        article.card.device.alone[is_alone] id={ "card-" (id) } {
            @if !is_alone { h3 { a href=(entity_path(id)) { (name) } } }
            @for entity in members {
                .member {
                    (controls::row(visit, entity, label(entity)))
                    @if entity.helper.is_some() && visit.is_admin() { (helpers::edit(visit, entity)) }
                }
            }
        }
    }
}
