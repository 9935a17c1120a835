use serde_json::json;

use crate::rig::hub::{id, route};
use crate::rig::{Hub, WEBHOOK, assert_has, by_id, by_item, each};

fn hub(more: &str) -> Hub {
    Hub::one("in", WEBHOOK.to_owned() + &by_id(more))
}

#[test]
fn values_are_kept_exactly_through_the_log() {
    let mut hub = hub("attributes = { copy = \"{{ value_json.v }}\" }");
    let long = "ü".repeat(70_000);
    let values = [
        ("9007199254740993", "9007199254740993"),
        ("-123456789012345678901234567890", "-123456789012345678901234567890"),
        ("0.1", "0.1"),
        ("\"1e21\"", "1000000000000000000000"),
        ("\"41\"", "41"),
        ("\"007\"", "\"007\""),
        ("\"\"", "\"\""),
        ("null", "null"),
        (&format!("\"{long}\""), &format!("\"{long}\"")),
    ];
    for (number, (sent, _)) in values.iter().enumerate() {
        hub.hook("in", format!(r#"{{"id": {number}, "v": {sent}}}"#)).ok();
    }
    hub.stop();
    hub.run(&["rebuild"]).unwrap();
    hub.start();
    for (number, (sent, state)) in values.iter().enumerate() {
        let text = hub.call("GET", &format!("/entities?key={number}"), "").text;
        assert_has(&text, &format!("\"state\":{state},"));
        assert_has(&text, &format!("{{\"copy\":{sent}}}"));
    }
}

#[test]
fn partial_updates_merge_and_whole_ones_replace() {
    let whole = "attributes = \"{{ value_json.a }}\"";
    let (merging, replacing) =
        (hub(&format!("{whole}\nmerge = true\nunit = \"{{{{ value_json.u }}}}\"")), hub(whole));
    for hub in [&merging, &replacing] {
        hub.hook("in", json!({ "id": "x", "v": 1, "u": "W", "a": { "p": 1, "q": [1] } })).ok();
        hub.hook("in", json!({ "id": "x", "v": 2, "a": { "q": null } })).ok();
    }
    merging.hook("in", json!({ "id": "x", "a": { "r": true } })).ok();
    let grow = |name: &str| {
        merging.hook("in", json!({ "id": "y", "a": { name: "x".repeat(40_000) } })).status
    };
    assert_eq!(["p", "p", "q"].map(grow), [200, 200, 422], "merged attributes have a limit");
    let live = &merging.entity("x")["live"];
    assert_eq!(
        json!([live["state"], live["unit"], live["attributes"]]),
        json!([2, "W", { "p": 1, "r": true }])
    );
    assert_eq!(replacing.entity("x")["live"]["attributes"], json!({ "q": null }));
    assert_eq!(replacing.hook("in", json!({ "id": "x", "a": {} })).status, 422);
}

#[test]
fn a_deadband_is_measured_from_the_stored_value_and_an_unchanged_state_writes_nothing() {
    let hub = hub("deadband = 0.2");
    for value in [20.1, 20.2, 20.0, 20.3, 20.4, 20.5] {
        hub.hook("in", json!({ "id": "t", "v": value })).ok();
    }
    assert_eq!(hub.states(&hub.entity("t")), json!([20.1, 20.3, 20.5]));
    let seq = hub.seq();
    hub.hook("in", r#"{"id": "t", "v": "20.50"}"#).ok();
    assert_eq!(hub.seq(), seq);
}

#[test]
fn the_mark_for_indexing_is_kept_on_the_entity() {
    let marks = ["index = true", ""].map(|mark| {
        let hub = hub(mark);
        hub.hook("in", json!({ "id": "a", "v": 1 })).ok();
        hub.entity("a")["index"].take()
    });
    assert_eq!(marks, [true, false]);
}

#[test]
fn one_bad_item_rejects_the_whole_payload() {
    let hub = Hub::one(
        "in",
        WEBHOOK.to_owned()
            + &by_item("value_json", "type = \"number\"\nwhen = \"item.id != 'skip'\""),
    );
    assert_has(
        hub.hook("in", json!([{ "id": "a", "v": 1 }, { "id": "b", "v": "21,5" }])).text,
        "item 2: state: \\\"21,5\\\" is not a finite number; for a decimal comma",
    );
    assert_eq!(hub.seq(), Hub::FIRST_EVENTS);
    hub.hook("in", json!([{ "id": "a", "v": "064.50" }, { "id": "skip" }])).ok();
    assert_eq!((hub.keys("active"), &hub.entity("a")["live"]["state"]), ("a".into(), &json!(64.5)));
}

#[test]
fn facts_follow_the_source_and_contacts_are_shared_by_address() {
    let facts = r#"facts.label = "{{ value_json.labels }}"
        facts.assignee = { kind = "contact", for_each = "value_json.people", email = "{{ item.mail }}", name = "{{ item.name }}" }"#;
    let hub = hub(facts);
    let alice = hub.post(
        "/entities",
        json!({ "kind": "contact", "name": "Alice", "email": "alice@example.com" }),
    );
    let people = json!([{ "mail": "ALICE@example.com", "name": "A. Lovage" }, { "mail": "ravi@example.com", "name": "Ravi" }]);
    hub.hook(
        "in",
        json!({ "id": "t", "v": "open", "labels": ["wood", "urgent"], "people": people }),
    )
    .ok();
    let task = hub.entity("t");
    assert_eq!(each(&hub.items("/entities?kind=contact"), "name"), json!(["Me", "Alice", "Ravi"]));
    assert_eq!(
        each(&hub.items(&format!("/entities?fact=assignee:{}", id(&alice))), "id"),
        json!([task["id"]])
    );

    let before =
        hub.post("/facts", json!({ "subject": id(&task), "predicate": "label", "value": "mine" }))
            ["recorded_at"]
            .take();
    hub.hook("in", json!({ "id": "t", "v": "open", "labels": ["wood"], "people": null })).ok();
    let facts = hub.items(&format!("/facts?subject={}", id(&task)));
    assert_eq!(each(&facts, "value"), json!(["wood", "mine"]));
    assert_eq!(facts[0]["source"], json!({ "origin": "system", "connector": "in" }));
    assert_eq!(
        hub.items(&format!("/facts?subject={}&valid_at={}", id(&task), before.as_str().unwrap()))
            .len(),
        5
    );

    hub.call("DELETE", &format!("/facts/{}", id(&facts[0])), "").ok();
    hub.hook("in", json!({ "id": "t", "v": "open", "labels": ["wood", "paint"] })).ok();
    assert_eq!(
        each(&hub.items("/facts?predicate=label"), "value"),
        json!(["mine", "paint"]),
        "a retraction outlasts a sync"
    );
}

#[test]
fn an_entity_that_is_mentioned_first_and_reported_later_is_one() {
    let hub = hub(
        "name = \"{{ value_json.name }}\"\nfacts.parent = { kind = \"sensor\", key = \"{{ value_json.parent }}\" }",
    );
    hub.hook("in", json!({ "id": "child", "v": 1, "parent": "p" })).ok();
    hub.hook("in", json!({ "id": "p", "v": 2, "name": "Parent" })).ok();
    assert_eq!(each(&hub.items("/entities"), "name"), json!(["Me", "child", "Parent"]));
    assert_eq!(hub.items("/facts?predicate=parent")[0]["object"], hub.entity("p")["id"]);
}

#[test]
fn a_forgotten_entity_is_not_recorded_until_it_is_restored() {
    let hub = hub("");
    hub.hook("in", json!({ "id": "a", "v": 1 })).ok();
    let entity = hub.entity("a");
    hub.post(&format!("{}/forget", route(&entity)), json!({}));
    hub.hook("in", json!({ "id": "a", "v": 2 })).ok();
    assert_eq!((hub.keys("active"), hub.keys("forgotten")), (String::new(), "a".into()));
    hub.post(&format!("{}/restore", route(&entity)), json!({}));
    hub.hook("in", json!({ "id": "a", "v": 3 })).ok();
    assert_eq!(hub.states(&entity), json!([1, 3]));
}
