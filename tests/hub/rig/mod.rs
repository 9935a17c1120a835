//! Starts a real `cairn`, real brokers and small HTTP servers on loopback, and talks to them.
//! All that a test starts ends when its value is dropped.

pub mod access;
pub mod alertmanager;
pub mod brokers;
pub mod browser;
pub mod certificates;
pub mod cluster;
pub mod gitea;
pub mod home;
pub mod home_assistant;
pub mod hub;
pub mod memory;
pub mod process;
pub mod publisher;
pub mod relay;
pub mod rules;
pub mod strain;
pub mod trackers;
pub mod web;

use serde_json::Value;

pub use alertmanager::Alertmanager;
pub use brokers::{Mosquitto, Nats};
pub use certificates::Certificates;
pub use home::Home;
pub use hub::{Hub, SECRET, WEBHOOK};
pub use process::until;
pub use publisher::Publisher;
pub use relay::Relay;
pub use web::{Answer, Web};

/// A mapping of `{"id": …, "v": …}` to a sensor, with more lines if wanted.
pub fn by_id(more: &str) -> String {
    mapping("value_json.id", "value_json.v", more)
}

/// A mapping of a topic's second level and its whole payload to a sensor.
pub fn by_topic(more: &str) -> String {
    mapping("topic_parts[1]", "value", more)
}

/// A mapping of a list of `{"id": …, "v": …}`.
pub fn by_item(list: &str, more: &str) -> String {
    mapping("item.id", "item.v", &format!("for_each = \"{list}\"\n{more}"))
}

pub fn mapping(key: &str, state: &str, more: &str) -> String {
    format!(
        "[[entity]]\nkey = \"{{{{ {key} }}}}\"\nkind = \"sensor\"\nstate = \"{{{{ {state} }}}}\"\n{more}\n"
    )
}

pub fn minutes_ago(minutes: i64) -> String {
    (chrono::Utc::now() - chrono::TimeDelta::minutes(minutes))
        .format("%Y-%m-%dT%H:%M:%SZ")
        .to_string()
}

/// One field of each item, as a JSON list.
pub fn each(items: &[Value], field: &str) -> Value {
    items.iter().map(|item| item[field].clone()).collect()
}

#[track_caller]
pub fn assert_has(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{part:?} is not in: {text}");
}
