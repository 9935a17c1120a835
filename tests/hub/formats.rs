//! Data stored by a release must open in every later one. `fixtures/README.md` says what is kept.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::rig::{Hub, SECRET};

/// Later releases may add fields, and must keep all that were there.
fn covers(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (Value::Object(actual), Value::Object(expected)) => expected
            .iter()
            .all(|(name, value)| actual.get(name).is_some_and(|it| covers(it, value))),
        (Value::Array(actual), Value::Array(expected)) => {
            actual.len() == expected.len() && actual.iter().zip(expected).all(|(a, b)| covers(a, b))
        }
        _ => actual == expected,
    }
}

#[test]
fn format_1_opens_whole() {
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/format-1");
    let read = |name| fs::read(fixture.join(name)).unwrap();
    let mut hub = Hub::prepare("", &[("shed", String::from_utf8(read("shed.toml")).unwrap())]);
    let log = hub.path("data/spaces/default/log");
    fs::create_dir_all(&log).unwrap();
    fs::write(hub.path("data/format"), "1\n").unwrap();
    fs::write(log.join("0000000000000001.redb"), zstd::decode_all(&*read("log.redb.zst")).unwrap())
        .unwrap();
    hub.start();

    let headers = [("Authorization", &*format!("Bearer {SECRET}")), ("Idempotency-Key", "first")];
    hub.raw("POST", "/hooks/shed", &headers, r#"{"id": "a repeat", "v": 1}"#).ok();
    let expected: Value = serde_json::from_slice(&read("answers.json")).unwrap();
    for (path, items) in expected.as_object().unwrap() {
        let actual = Value::from(hub.items(path));
        assert!(covers(&actual, items), "{path} gave {actual:#}");
    }
    let types: BTreeSet<_> =
        expected["/events"].as_array().unwrap().iter().map(|it| it["type"].as_str()).collect();
    assert_eq!(types.len(), 18, "it has every type of event");
}
