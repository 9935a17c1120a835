use serde_json::json;

use crate::rig::hub::id;
use crate::rig::{Hub, assert_has, each};

#[test]
fn facts_have_periods_sources_and_both_time_axes() {
    let mut hub = Hub::with(&[]);
    let ana = hub.make("contact", "Ana");
    let source = json!({ "origin": "document", "document": "cv.pdf", "page": 2, "user": "ben", "channel": "mail" });
    let job = |value, from, to: Option<&str>| json!({ "subject": id(&ana), "predicate": "works_at", "value": value, "valid_from": from, "valid_to": to, "source": source });
    let acme =
        hub.post("/facts", job("Acme", "2024-01-01T00:00:00Z", Some("2024-06-01T00:00:00Z")));
    let globex = hub.post("/facts", job("Globex", "2024-06-01T02:00:00+02:00", None));
    assert_eq!(
        (&acme["source"], &globex["valid_from"]),
        (&source, &json!("2024-06-01T00:00:00.000000Z"))
    );
    hub.call("DELETE", &format!("/facts/{}", id(&acme)), "").ok();
    hub.crash_and_restart();

    let values =
        |query: String| each(&hub.items(&format!("/facts?subject={}&{query}", id(&ana))), "value");
    let [first, second] = [&acme, &globex].map(|fact| fact["recorded_at"].as_str().unwrap());
    assert_eq!(values(String::new()), json!(["Globex"]));
    assert_eq!(values("valid_at=2024-03-01T00:00:00Z".into()), json!([]));
    assert_eq!(values(format!("valid_at=2024-03-01T00:00:00Z&known_at={second}")), json!(["Acme"]));
    assert_eq!(
        values(format!("valid_at=2024-06-01T01:00:00+01:00&known_at={second}")),
        json!(["Globex"])
    );
    assert_eq!(values(format!("known_at={first}")), json!([]));
}

#[test]
fn the_lamp_that_alice_installed_is_one_query() {
    let hub = Hub::with(&[]);
    let contact = |email| {
        hub.post("/entities", json!({ "kind": "contact", "name": "Alice", "email": email }))
    };
    let (alice, lamp, _other) = (
        contact("Alice@Example.com"),
        hub.make("light", "Desk lamp"),
        hub.make("light", "Hall lamp"),
    );
    assert_eq!(contact("alice@example.COM")["id"], alice["id"]);
    let fact = hub.post(
        "/facts",
        json!({ "subject": id(&lamp), "predicate": "installed_by", "object": id(&alice) }),
    );
    assert_eq!(
        fact["source"],
        json!({ "origin": "user_input", "user": "owner", "channel": "api" })
    );
    assert_eq!(
        each(&hub.items(&format!("/entities?kind=light&fact=installed_by:{}", id(&alice))), "name"),
        json!(["Desk lamp"])
    );
    assert_eq!(hub.items(&format!("/facts?object={}", id(&alice))), [fact]);
}

#[test]
fn a_bad_fact_is_refused_by_its_field() {
    let hub = Hub::with(&[]);
    let ana = hub.make("contact", "Ana");
    let seq = hub.seq();
    let refusals = [
        (json!({ "subject": "e1" }), "subject: there is no entity"),
        (json!({ "subject": "ana" }), "subject: "),
        (json!({ "predicate": "two words" }), "predicate: "),
        (json!({ "predicate": "area" }), "value: give the area as an `object`"),
        (json!({ "inferred": "maybe" }), "inferred: "),
        (json!({ "value": null }), "either `value` or `object`"),
        (json!({ "object": id(&ana) }), "either `value` or `object`"),
        (json!({ "valid_to": "2001-01-01T00:00:00Z" }), "valid_to: must be after"),
        (json!({ "valid_from": "Monday" }), "valid_from: "),
        (json!({ "source": { "origin": "rumour" } }), "source: `origin` must be"),
        (json!({ "source": { "origin": "system", "connector": "x" } }), "source.connector: "),
    ];
    for (changes, detail) in refusals {
        let mut fact = json!({ "subject": id(&ana), "predicate": "likes", "value": "tea" });
        fact.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        let reply = hub.call("POST", "/facts", fact);
        assert_eq!(reply.status, 422);
        assert_has(reply.text, detail);
    }
    assert_eq!(hub.seq(), seq);
}

#[test]
fn the_deepest_value_that_is_taken_can_be_replayed() {
    let mut hub = Hub::with(&[]);
    let ana = hub.make("contact", "Ana");
    let nested = |depth| {
        format!(
            r#"{{"subject": "{}", "predicate": "p", "value": {}{}}}"#,
            id(&ana),
            "[\n".repeat(depth),
            "]".repeat(depth)
        )
    };
    assert_eq!(
        [126, 127].map(|depth| hub.call("POST", "/facts", nested(depth)).status),
        [201, 400]
    );
    hub.stop();
    hub.run(&["verify"]).unwrap();
}

#[test]
fn an_entitys_history_shows_its_facts_among_its_states() {
    let hub = Hub::one("lamps", crate::rig::access::lamps());
    let lamp = hub.lamp("pendant", "Hall");
    let note = hub.state(&lamp, "note", "flickers");
    hub.hook("lamps", json!({ "id": "pendant", "v": "off", "room": "Hall" })).ok();
    hub.call("DELETE", &format!("/facts/{}", id(&note)), "").ok();
    let history = hub.items(&format!("/entities/{}/history?newest_first=true&limit=1", id(&lamp)));
    assert_eq!(each(&history[..3], "type"), json!(["fact", "state", "fact"]));
    assert_eq!(history[2]["fact"]["value"], "flickers");
}
