//! Choosing and showing what a token or a conversation may read.

use maud::{Markup, html};

use super::forms::{field, named, options, plain};
use super::parts::word;
use super::visit::Visit;
use crate::model::{Access, Json, Mode, Origin, kind};

pub fn fields(visit: &Visit, access: &Access) -> Markup {
    let origins = Origin::ALL.map(|origin| Json::of(&origin).to_string());
    let connectors = visit.caller.hub.status(visit.reader.scope()).connectors;
    let lists = [
        ("Areas", "areas", named(&visit.of_kind(kind::AREA))),
        ("Origins", "origins", plain(origins)),
        (
            "Connectors",
            "connectors",
            connectors.into_iter().map(|it| (it.name.clone(), it.name)).collect(),
        ),
    ];
    let now: serde_json::Value = Json::of(access).parse().unwrap_or_default();
    let is_chosen = |list: &str, value: &str| {
        now[list].as_array().is_some_and(|all| all.contains(&value.into()))
    };
    html! {
        (field("Reads", html! {
            select name="memory.mode" { (options(plain(["full", "none", "restricted"]), now["mode"].as_str())) }
        }))
        fieldset.wide data-if="memory.mode=restricted" {
            p.muted { "A row with nothing ticked does not restrict." }
            @for (label, list, choices) in lists.iter().filter(|list| !list.2.is_empty()) {
                .ticks role="group" aria-label=(label) {
                    span { (label) }
                    @for (value, name) in choices {
                        label { input type="checkbox" name={ "memory." (list) } value=(value) data-as="many" checked[is_chosen(list, value)]; (name) }
                    }
                }
            }
        }
    }
}

pub fn summary(visit: &Visit, access: &Access) -> String {
    let areas = access.areas.iter().flatten().filter_map(|id| visit.entity(*id)).map(|it| it.name);
    let origins = access.origins.iter().flatten().map(word);
    let all =
        areas.chain(origins).chain(access.connectors.iter().flatten().map(ToString::to_string));
    match access.mode {
        Mode::None => "None".into(),
        _ if access.is_full() => "Full".into(),
        _ => format!("Restricted: {}", Vec::from_iter(all).join(", ")),
    }
}
