//! Working controls for an entity, chosen by the actions that it has.

use maud::{Markup, html};
use serde_json::{Value, json};

use super::forms::{self, button, field, options, plain};
use super::parts::{capitalised, state, words};
use super::visit::Visit;
use crate::model::{Argument, ArgumentType, Number};
use crate::space::{EntityView, LiveView};

/// An action, its argument, the attribute that shows where that stands, and what to call it.
const SETPOINTS: [(&str, &str, &str, &str); 5] = [
    ("turn_on", "brightness", "brightness", "Brightness"),
    ("set_cover_position", "position", "current_position", "Position"),
    ("set_valve_position", "position", "current_position", "Position"),
    ("set_percentage", "percentage", "percentage", "Speed"),
    ("set_temperature", "temperature", "temperature", "Target"),
];

/// Actions that need no argument, and get a button each.
const BUTTONS: [(&str, &str); 12] = [
    ("open_cover", "Open"),
    ("stop_cover", "Stop"),
    ("close_cover", "Close"),
    ("open_valve", "Open"),
    ("close_valve", "Close"),
    ("lock", "Lock"),
    ("unlock", "Unlock"),
    ("press", "Press"),
    ("start", "Start"),
    ("return_to_base", "Dock"),
    ("decrement", "−"),
    ("increment", "+"),
];

struct Controls<'a> {
    entity: &'a EntityView,
    live: &'a LiveView,
    attributes: Value,
    call: String,
}

/// Its name and state on a line, with its usual controls. `name` is the link to it, or any label.
pub fn row(visit: &Visit, entity: &EntityView, name: Markup) -> Markup {
    let Some(live) = &entity.live else { return html! { .control { .line { (name) } } } };
    let (attributes, call) = (live.attributes.parse().unwrap_or_default(), call(entity));
    let controls = Some(Controls { entity, live, attributes, call })
        .filter(|_| visit.may_act() && live.available);
    let (beside, below) = controls.map(|it| (it.beside(), it.below())).unwrap_or_default();
    html! {
        .control id={ "control-" (entity.id) } {
            .line { .grow { (name) } (state(live)) (beside) }
            (below)
        }
    }
}

fn call(entity: &EntityView) -> String {
    format!("POST /entities/{}/actions", entity.id)
}

impl Controls<'_> {
    fn has(&self, action: &str) -> bool {
        self.entity.actions.iter().any(|own| own == action)
    }

    fn argument(&self, action: &str, name: &str) -> Option<&Argument> {
        self.entity.arguments.get(action)?.iter().find(|argument| argument.name == name)
    }

    fn helper_type(&self) -> Option<String> {
        Some(self.entity.helper.as_ref()?.parse::<Value>().ok()?["type"].as_str()?.into())
    }

    fn beside(&self) -> Markup {
        let is_on = self.live.state.to_string() == "on";
        let is_switch = self.has("turn_on") && self.has("turn_off") && !self.has("set_hvac_mode");
        html! {
            @if is_switch {
                form.inline method="post" data-call=(self.call) data-body=(json!({ "action": if is_on { "turn_off" } else { "turn_on" } })) {
                    button.switch role="switch" aria-checked=(is_on) aria-label=(self.entity.name) {}
                }
            }
        }
    }

    fn below(&self) -> Markup {
        let is_slider = self.helper_type().as_deref() == Some("number");
        let buttons =
            Vec::from_iter(BUTTONS.iter().filter(|(action, _)| self.has(action) && !is_slider));
        let state = self.live.state.to_string();
        html! {
            @if let Some(now) = self.attributes["current_temperature"].as_f64() { p.meta { "It is " (now) "° now" } }
            @for (action, name, attribute, label) in SETPOINTS {
                @if let Some(argument) = self.argument(action, name) {
                    (self.setter(action, argument, label, &self.attributes[attribute].as_number().map(ToString::to_string).unwrap_or_default()))
                }
            }
            @for (action, name, label) in [("set_hvac_mode", "hvac_mode", "Mode"), ("select_option", "option", ""), ("set_value", "value", "")] {
                @if let Some(argument) = self.argument(action, name).filter(|_| buttons.is_empty()) { (self.setter(action, argument, label, &state)) }
            }
            @if !buttons.is_empty() {
                .actions { @for (action, label) in buttons { (button(label, "", &self.call, json!({ "action": action }))) } }
            }
        }
    }

    /// It is sent as soon as it is changed.
    fn setter(&self, action: &str, argument: &Argument, label: &str, value: &str) -> Markup {
        let name = format!("data.{}", argument.name);
        let spoken = format!("{} {}", self.entity.name, label.to_lowercase());
        let is_range = is_number(argument) && argument.min.is_some() && argument.max.is_some();
        html! {
            form.setter method="post" data-call=(self.call) data-body=(json!({ "action": action })) data-auto {
                @if !label.is_empty() { span.meta { (label) } }
                @if is_range {
                    input type="range" name=(name) data-as="number" aria-label=(spoken) min=[&argument.min] max=[&argument.max]
                        step=(argument.step.as_ref().map_or("1".into(), Number::to_string)) value=(if value.is_empty() { "0" } else { value });
                    @if !label.is_empty() { output { (value) } }
                } @else { (input(argument, Some(&spoken), value)) }
            }
        }
    }
}

fn is_number(argument: &Argument) -> bool {
    matches!(argument.kind, ArgumentType::Number | ArgumentType::Integer)
}

fn input(argument: &Argument, spoken: Option<&str>, value: &str) -> Markup {
    let (name, required) = (format!("data.{}", argument.name), argument.required);
    let choices = match argument.kind {
        ArgumentType::Boolean => plain(["true", "false"]),
        _ => argument.options.iter().map(|it| (it.to_string(), it.to_string())).collect(),
    };
    let reading = match argument.kind {
        ArgumentType::Text => None,
        ArgumentType::Number | ArgumentType::Integer => Some("number"),
        _ => Some("json"),
    };
    html! {
        @if !choices.is_empty() {
            select name=(name) data-as=[reading] aria-label=[spoken] {
                @if !choices.iter().any(|choice| choice.0 == value) { option value="" {} }
                (options(choices, Some(value)))
            }
        } @else if is_number(argument) {
            input type="number" name=(name) data-as="number" aria-label=[spoken] step="any" min=[&argument.min] max=[&argument.max] value=(value) required[required];
        } @else {
            input type=(if argument.secret { "password" } else { "text" }) name=(name) data-as=[reading] data-blank=[required.then_some("text")]
                aria-label=[spoken] value=(value) autocomplete="off";
        }
    }
}

/// A form for each action, with all of its arguments.
pub fn all_actions(entity: &EntityView) -> Markup {
    html! {
        details.fold {
            summary { "All actions" }
            @for action in &entity.actions {
                form.fields method="post" data-call=(call(entity)) data-body=(json!({ "action": action, "wait": true })) {
                    @for argument in entity.arguments.get(action).into_iter().flatten() {
                        (field(&capitalised(&words(&argument.name)), input(argument, None, "")))
                    }
                    .submit { button { (capitalised(&words(action))) } }
                }
            }
        }
    }
}

/// Reaches the lights of a place.
pub fn lights(visit: &Visit, place: &EntityView, within: &[EntityView]) -> Markup {
    let is_on =
        |light: &&EntityView| light.live.as_ref().is_some_and(|it| it.state.to_string() == "on");
    let lights =
        Vec::from_iter(within.iter().filter(|it| it.kind == "light" && !it.actions.is_empty()));
    let (label, action) = if lights.iter().any(is_on) {
        ("Lights off", "turn_off")
    } else {
        ("Lights on", "turn_on")
    };
    html! {
        @if visit.may_act() && !lights.is_empty() {
            (forms::button(label, "", &call(place), json!({ "action": action, "kind": "light" })))
        }
    }
}
