//! The bundled connector for CloudEvents, and the `event_id` that it relies on.

use serde_json::{Value, json};

use crate::rig::{Answer, Hub, SECRET, WEBHOOK, Web, assert_has, by_id, by_item};

fn hub(more: &str) -> Hub {
    Hub::one("events", format!("use = 'cloudevents'\nvars.secret = '{SECRET}'\n{more}"))
}

fn event(source: &str, id: &str) -> Value {
    json!({ "specversion": "1.0", "source": source, "id": id, "type": "rang" })
}

fn send(hub: &Hub, headers: &[(&str, &str)], body: &Value) -> u16 {
    let bearer = format!("Bearer {SECRET}");
    let headers = [headers, &[("Authorization", &bearer)]].concat();
    hub.raw("POST", "/hooks/events", &headers, body.to_string()).status
}

fn batch(hub: &Hub, events: &[Value]) -> u16 {
    send(hub, &[("Content-Type", "application/cloudevents-batch+json")], &events.into())
}

fn occurrences(hub: &Hub, key: &str) -> usize {
    hub.history(&hub.entity(key), "state").len()
}

#[test]
fn an_event_is_recorded_once_in_any_mode_and_after_a_crash() {
    let mut hub = hub("");
    let binary = [("ce-source", "/door"), ("ce-id", "n%C2%BA%201"), ("ce-type", "rang")];
    let structured = [("Content-Type", "application/cloudevents+json")];
    assert_eq!(send(&hub, &binary, &json!({})), 200);
    hub.crash_and_restart();
    let seq = hub.seq();
    assert_eq!(send(&hub, &binary, &json!({})), 200);
    assert_eq!(send(&hub, &structured, &event("/door", "nº 1")), 200);
    assert_eq!(hub.seq(), seq);

    let events =
        [("/door", "nº 1"), ("/door", "2"), ("/gate", "2"), ("/door", "2"), ("/door", "3")];
    assert_eq!(batch(&hub, &events.map(|(source, id)| event(source, id))), 200);
    hub.crash_and_restart();
    assert_eq!(send(&hub, &structured, &event("/door", "3")), 200);
    assert_eq!(["/door", "/gate"].map(|key| occurrences(&hub, key)), [3, 1]);

    // Run together, these two would read the same.
    assert_eq!(batch(&hub, &[event("/a b", "c")]), 200);
    assert_eq!(batch(&hub, &[event("/a", "b c")]), 200);
    assert_eq!(["/a b", "/a"].map(|key| occurrences(&hub, key)), [1, 1]);
}

#[test]
fn a_batch_that_is_refused_uses_up_no_id() {
    let hub = hub("limits.entities = 1");
    assert_eq!(batch(&hub, &[event("/door", "1"), json!({ "source": "/door" })]), 422);
    assert_eq!(batch(&hub, &[event("/door", "1"), event("/gate", "1")]), 422);
    assert_eq!(hub.seq(), Hub::FIRST_EVENTS);
    assert_eq!(batch(&hub, &[event("/door", "1")]), 200);
    assert_eq!(occurrences(&hub, "/door"), 1);
}

#[test]
fn a_file_s_own_mapping_shares_the_ids() {
    let id = "event = true\nevent_id = \"{{ item.source }}\\n{{ item.id }}\"";
    let hub =
        hub(&crate::rig::mapping("item.type", "item.id", &format!("for_each = 'events'\n{id}")));
    for _ in 0..2 {
        assert_eq!(batch(&hub, &[event("/door", "1"), event("/door", "1")]), 200);
    }
    assert_eq!(["/door", "rang"].map(|key| occurrences(&hub, key)), [1, 1]);
}

#[test]
fn a_copy_in_a_poll_still_counts_as_listed() {
    let web = Web::serve(|_| Answer::ok(json!([{ "id": "bell", "v": "rang", "n": 1 }])));
    let poll = format!("[poll]\nurl = '{}'\nevery = '1h'\n", web.url);
    let hub =
        Hub::one("log", poll + &by_item("value_json", "event = true\nevent_id = '{{ item.n }}'"));
    (0..3).for_each(|_| drop(hub.sync("log").ok()));
    assert_eq!((hub.keys("active").as_str(), occurrences(&hub, "bell")), ("bell", 1));
}

#[test]
fn a_key_that_would_do_nothing_is_a_fault() {
    for (line, fault) in [
        ("event_id = '{{ value_json.n }}'", "entity.event_id: goes only with `event`"),
        ("ongoing_when = 'true'", "entity.ongoing_when: goes only with `time`"),
    ] {
        let hub = Hub::prepare("", &[("mine", WEBHOOK.to_owned() + &by_id(line))]);
        assert_has(hub.run(&["check"]).unwrap_err(), fault);
    }
}
