//! The references that each origin gives a meaning to. Any others are kept as they are given.

use serde_json::Value;

use crate::model::{Origin, Source, Timestamp, wall_time};

/// A reference's name, what it must be, and the test of that.
type Rule = (&'static str, &'static str, fn(&Value) -> bool);

const EVERYWHERE: [Rule; 3] = [
    ("conversation", "a string", Value::is_string),
    ("role", "a string", Value::is_string),
    ("derived_from", "an id or a list of ids", is_one_or_many_strings),
];

fn rules(origin: Origin) -> &'static [Rule] {
    match origin {
        Origin::Document => {
            &[("document", "a string", Value::is_string), ("page", "a whole number", Value::is_u64)]
        }
        Origin::Tool => &[("name", "a string", Value::is_string)],
        Origin::Event => &[
            ("start", "a time or a date", |value| time(value).is_some()),
            ("end", "a time or a date", |value| time(value).is_some()),
            ("participants", "a list", Value::is_array),
        ],
        Origin::System => &[("process", "a string", Value::is_string)],
        Origin::Chat | Origin::UserInput => &[],
    }
}

pub(super) fn check(source: &Source) -> Result<(), String> {
    let given = |name: &str| {
        source.references.get(name)?.parse().ok().filter(|value: &Value| !value.is_null())
    };
    for (name, wanted, fits) in EVERYWHERE.iter().chain(rules(source.origin)) {
        if given(name).is_some_and(|value| !fits(&value)) {
            return Err(format!("source.{name}: must be {wanted}"));
        }
    }
    match ["start", "end"].map(|name| given(name).as_ref().and_then(time)) {
        [Some(start), Some(end)] if source.origin == Origin::Event && end < start => {
            Err("source.end: must not be before `start`".into())
        }
        _ => Ok(()),
    }
}

fn time(value: &Value) -> Option<Timestamp> {
    let text = value.as_str()?;
    text.parse().ok().or_else(|| Some(wall_time(text)?.and_utc().into()))
}

fn is_one_or_many_strings(value: &Value) -> bool {
    value.is_string() || value.as_array().is_some_and(|list| list.iter().all(Value::is_string))
}
