//! Pieces of forms. One with `data-call` is sent to the API by `assets/forms.js`, and
//! `assets/fields.js` says how its fields become JSON.

use maud::{Markup, html};
use serde_json::Value;

use super::parts::{capitalised, words};
use crate::model::Id;
use crate::space::EntityView;

pub fn field(label: &str, control: Markup) -> Markup {
    html! { label.field { span { (label) } (control) } }
}

pub fn text(label: &str, name: &str, value: &str) -> Markup {
    field(label, html! { input name=(name) value=(value) autocomplete="off"; })
}

pub fn needed(label: &str, name: &str, value: &str) -> Markup {
    field(label, html! { input name=(name) value=(value) required autocomplete="off"; })
}

/// Each option is a value and its label.
pub fn options(all: impl IntoIterator<Item = (String, String)>, chosen: Option<&str>) -> Markup {
    html! { @for (value, label) in all { option value=(value) selected[chosen == Some(value.as_str())] { (label) } } }
}

/// Each is labelled with its own value.
pub fn plain<Word: AsRef<str>>(values: impl IntoIterator<Item = Word>) -> Vec<(String, String)> {
    values.into_iter().map(|it| (it.as_ref().into(), capitalised(&words(it.as_ref())))).collect()
}

pub fn named(entities: &[EntityView]) -> Vec<(String, String)> {
    entities.iter().map(|entity| (entity.id.to_string(), entity.name.clone())).collect()
}

/// A filter in the address. Its first option is none.
pub fn filter(name: &str, any: &str, all: Vec<(String, String)>, chosen: Option<&str>) -> Markup {
    let unlisted = chosen.filter(|chosen| all.iter().all(|(value, _)| value != chosen));
    html! {
        select name=(name) aria-label=(capitalised(&words(name))) {
            option value="" { (any) }
            (options(all.into_iter().chain(plain(unlisted)), chosen))
        }
    }
}

/// It is sent only if it has been changed, so that a place which a source suggests stays a suggestion.
pub fn place(label: &str, name: &str, places: &[EntityView], chosen: Option<Id>) -> Markup {
    let chosen = chosen.map(|id| id.to_string());
    field(
        label,
        html! {
            select name=(name) data-blank="null" data-changed { option value="" { "None" } (options(named(places), chosen.as_deref())) }
        },
    )
}

/// It offers entities as their name is typed.
pub fn entity(label: &str, name: &str, value: &str) -> Markup {
    field(
        label,
        html! {
            input name=(name) value=(value) data-as="entity" list="entities" autocomplete="off" placeholder="Type a name";
        },
    )
}

/// A form that is only a button.
pub fn button(label: &str, class: &str, call: &str, body: Value) -> Markup {
    html! { form.inline method="post" data-call=(call) data-body=(body) { button class=(class) { (label) } } }
}

/// The same, for what has to be asked about first.
pub fn risky_button(label: &str, call: &str, question: &str) -> Markup {
    html! { form.inline method="post" data-call=(call) data-confirm=(question) { button.quiet.danger { (label) } } }
}

/// A form that is folded away until it is wanted, and again once it has been sent.
pub fn folded(opener: &str, call: &str, body: Value, fields: Markup, submit: &str) -> Markup {
    html! {
        details.fold {
            summary { (opener) }
            form.fields method="post" data-call=(call) data-body=(body) {
                (fields)
                .submit { button.primary { (submit) } }
            }
        }
    }
}
