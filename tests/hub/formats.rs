//! Data stored by a release must open in every later one. `fixtures/README.md` says what is kept.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::rig::access::files_under;
use crate::rig::{Answer, Hub, Mosquitto, SECRET, Web, assert_has, until};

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

/// The oldest logs have no contact for their user, and their histories were listed without facts.
fn is_addition(item: &Value) -> bool {
    item["source"]["process"] == "space" || item["type"] == "fact"
}

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures")
}

fn read(fixture: &str, name: &str) -> Vec<u8> {
    fs::read(fixtures().join(fixture).join(name)).unwrap()
}

fn open(fixture: &str, connector: (&str, String)) -> Hub {
    let mut hub = Hub::prepare("", &[connector]);
    let folder = hub.path("data/spaces/default/log");
    fs::create_dir_all(&folder).unwrap();
    fs::write(hub.path("data/format"), "1\n").unwrap();
    for packed in files_under(&fixtures().join(fixture).join("log")) {
        let bytes = zstd::decode_all(&*fs::read(&packed).unwrap()).unwrap();
        fs::write(folder.join(packed.file_stem().unwrap()), bytes).unwrap();
    }
    hub.start();
    hub
}

/// Gives the types of the events among the answers.
fn compare(hub: &Hub, fixture: &str) -> BTreeSet<String> {
    let expected: Value = serde_json::from_slice(&read(fixture, "answers.json")).unwrap();
    for (path, items) in expected.as_object().unwrap() {
        let is_kept =
            |item: &Value| !is_addition(item) || items.as_array().unwrap().iter().any(is_addition);
        let actual = Value::from_iter(hub.items(path).into_iter().filter(is_kept));
        assert!(covers(&actual, items), "{path} gave {actual:#}");
    }
    let events = expected["/events"].as_array().unwrap();
    events.iter().map(|event| event["type"].as_str().unwrap().into()).collect()
}

#[test]
fn format_1_opens_whole() {
    let hub = open("format-1", ("shed", String::from_utf8(read("format-1", "shed.toml")).unwrap()));
    let headers = [("Authorization", &*format!("Bearer {SECRET}")), ("Idempotency-Key", "first")];
    hub.raw("POST", "/hooks/shed", &headers, r#"{"id": "a repeat", "v": 1}"#).ok();
    assert_eq!(compare(&hub, "format-1").len(), 18);
}

#[test]
fn format_1_opens_with_its_actions_replacements_and_announcements() {
    let (fixture, broker) = ("format-1-devices", Mosquitto::start());
    let file = broker.input(&[]) + "discovery = [\"homeassistant\", \"tasmota\", \"homie\"]\n";
    let hub = open(fixture, ("home", file));
    let types = compare(&hub, fixture);
    let own = ["unbound", "replaced", "action_requested", "action_sent", "action_ended"];
    assert!(own.iter().all(|kind| types.contains(*kind)));
    let readings = [
        ("new", "OFF", "new", json!("off")),
        ("probe", "8", "heat", json!(8)),
        ("stat/plug/RESULT", r#"{"POWER": "ON"}"#, "02AA00000001_switch_relay_0", json!("on")),
        ("homie/5/tank/water/level", "3", "tank/water/level", json!(3)),
    ];
    for (topic, payload, key, state) in readings {
        broker.client().publish(topic, payload);
        assert_eq!(hub.expect(key, state)["live"]["available"], true);
    }
}

#[test]
fn format_1_opens_with_its_knowledge_conversations_documents_and_tokens() {
    let hub = open("format-1-memory", ("idle", crate::rig::access::lamps()));
    let types = compare(&hub, "format-1-memory");
    let own = "unidentified merged unmerged verified fact_verified memory_rated reminded suggested \
               resolved predicate_declared record_type_defined conversation_set turn_said curated \
               echoed document_added passage_read recalled memory_configured file_changed erased";
    assert!(own.split(' ').all(|kind| types.contains(kind)));
    assert_eq!(hub.recall("washer", json!({}))[0]["page"], 2);
    let token = String::from_utf8(read("format-1-memory", "token")).unwrap();
    assert_eq!(hub.bearing(token.trim()).get("/whoami")["name"], "assistant");

    let (ben, export) = (hub.space("ben"), read("format-1-memory", "export.jsonl"));
    ben.call("POST", "/import", String::from_utf8(export).unwrap()).ok();
    assert_eq!(ben.get("/memories"), hub.get("/memories"));
}

#[test]
fn format_1_opens_with_its_firings_notifications_calendar_and_unsent_changes() {
    let fixture = "format-1-rules";
    let feed = String::from_utf8(read(fixture, "family.ics")).unwrap();
    let (calendar, receiver) = (Web::always(Answer::ok(feed)), Web::always(Answer::ok("")));
    let forward =
        format!("[[forward]]\nid = 'out'\non = ['notification']\nurl = '{}'", receiver.url);
    let hub = open(
        fixture,
        ("family", format!("use = 'ical'\nvars.url = '{}'\n{forward}", calendar.url)),
    );
    let types = compare(&hub, fixture);
    let own = ["rule_fired", "effect_failed", "notified", "dismissed"];
    assert!(own.iter().all(|kind| types.contains(*kind)));
    until("the backlog", || receiver.asked().len() == 3);
    assert_has(&receiver.asked()[1].body, "Guests: on");
}

#[test]
fn format_1_opens_with_its_summaries_and_losses_and_from_its_backup() {
    let (fixture, connector) = ("format-1-upkeep", ("meter", crate::rig::access::lamps()));
    compare(&open(fixture, connector.clone()), fixture);
    let (mut restored, backup) =
        (Hub::prepare("", &[connector]), fixtures().join(fixture).join("backup.tar.zst"));
    restored.run(&["restore", backup.to_str().unwrap()]).unwrap();
    restored.start();
    compare(&restored, fixture);
}

#[test]
fn every_type_of_event_is_in_some_fixture() {
    let hub = Hub::with(&[]);
    let export = hub.export().replace("\"created\"", "\"no_such_type\"");
    let refusal = hub.call("POST", "/import", export).json()["detail"].to_string();
    let all = Vec::from_iter(
        refusal.split_once("expected one of").unwrap().1.split('`').skip(1).step_by(2),
    );
    let answers = files_under(&fixtures()).into_iter().filter(|it| it.ends_with("answers.json"));
    let answers =
        answers.map(|path| serde_json::from_slice::<Value>(&fs::read(path).unwrap()).unwrap());
    let events = Vec::from_iter(answers.flat_map(|it| it["/events"].as_array().unwrap().clone()));
    let missing = all.iter().filter(|kind| events.iter().all(|event| event["type"] != **kind));
    assert_eq!((Vec::from_iter(missing), all.len() > 40), (vec![], true));
}
