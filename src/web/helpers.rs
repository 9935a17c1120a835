//! Making and editing helpers.

use maud::{Markup, html};
use serde_json::{Value, json};

use super::forms::{self, field, folded, options, plain};
use super::visit::Visit;
use crate::model::{Id, kind};
use crate::space::EntityView;

const TYPES: [&str; 7] = ["toggle", "number", "counter", "select", "text", "datetime", "button"];

pub fn new(visit: &Visit, area: Option<Id>) -> Markup {
    let areas = visit.of_kind(kind::AREA);
    let fields = html! {
        (forms::needed("Name", "name", ""))
        (field("Type", html! { select name="type" { (options(plain(TYPES), None)) } }))
        (rules(&Value::Null, ""))
        (forms::text("Device group", "device_group", ""))
        @if area.is_none() { (forms::place("Area", "area", &areas, None)) }
    };
    html! { #new-helper { (folded("Add a helper", "POST /helpers", json!({ "area": area }), fields, "Add")) } }
}

pub fn edit(visit: &Visit, helper: &EntityView) -> Markup {
    let now: Value = helper.helper.as_ref().and_then(|it| it.parse().ok()).unwrap_or_default();
    let unit = helper.live.as_ref().and_then(|live| live.unit.as_deref()).unwrap_or_default();
    let group = helper.device.and_then(|id| visit.reader.called(id));
    let fields = html! {
        input type="hidden" name="type" value=[now["type"].as_str()];
        (forms::needed("Name", "name", &helper.name))
        (rules(&now, unit))
        (field("Device group", html! { input name="device_group" value=[group] data-blank="null" data-changed; }))
        (forms::place("Area", "area", &visit.of_kind(kind::AREA), helper.area))
    };
    folded("Edit", &format!("PATCH /helpers/{}", helper.id), json!({}), fields, "Save")
}

/// Each shows only for the types that have it.
fn rules(now: &Value, unit: &str) -> Markup {
    let number = |label, name: &str| {
        let value = now[name].as_number().map(ToString::to_string);
        field(
            label,
            html! { input type="number" step="any" name=(name) value=[value] data-as="number" data-blank="null" data-changed; },
        )
    };
    let choices = now["options"].as_array().into_iter().flatten().filter_map(Value::as_str);
    html! {
        fieldset data-if="type=number,counter" {
            (number("Lowest", "min")) (number("Highest", "max")) (number("Step", "step"))
            (field("Unit", html! { input name="unit" value=(unit) data-blank="null" data-changed; }))
        }
        fieldset data-if="type=select" {
            (field("Options, one on each line", html! {
                textarea name="options" data-as="lines" rows="3" required { (Vec::from_iter(choices).join("\n")) }
            }))
        }
    }
}
