use serde_json::{Value, json};

use crate::rig::hub::{id, route};
use crate::rig::{Hub, assert_has, each};

fn make(hub: &Hub, kind: &str, mut rules: Value) -> Value {
    (rules["type"], rules["name"]) = (kind.into(), format!("My {kind}").into());
    hub.post("/helpers", rules)
}

/// The state after an action, or "refused".
fn act(hub: &Hub, helper: &Value, action: &str, data: &Value) -> Value {
    let reply = hub.call(
        "POST",
        &format!("{}/actions", route(helper)),
        json!({ "action": action, "data": data }),
    );
    if reply.status == 422 { "refused".into() } else { reply.ok()["live"]["state"].take() }
}

/// Each step is an action, its data and the state that follows.
#[track_caller]
fn assert_steps(hub: &Hub, kind: &str, rules: Value, first: Value, steps: Value) {
    let helper = make(hub, kind, rules);
    assert_eq!(helper["live"]["state"], first);
    for step in steps.as_array().unwrap() {
        assert_eq!(
            act(hub, &helper, step[0].as_str().unwrap(), &step[1]),
            step[2],
            "{kind}: {step}"
        );
    }
}

#[test]
fn toggles_numbers_and_counters_keep_their_rules() {
    let hub = Hub::with(&[]);
    let steps = json!([["toggle", {}, "on"], ["turn_on", null, "on"], ["turn_off", {}, "off"], ["press", {}, "refused"], ["toggle", { "x": 1 }, "refused"]]);
    assert_steps(&hub, "toggle", json!({}), json!("off"), steps);
    let steps = json!([
        ["increment", {}, 0.2], ["increment", {}, 0.3], ["set_value", { "value": 0.95 }, 0.95], ["increment", {}, 1],
        ["set_value", { "value": 1.01 }, "refused"], ["set_value", { "value": "x" }, "refused"], ["set_value", {}, "refused"],
    ]);
    assert_steps(&hub, "number", json!({ "min": 0.1, "max": 1, "step": 0.1 }), json!(0.1), steps);
    let steps = json!([
        ["increment", {}, 5], ["decrement", {}, 2], ["decrement", {}, 0], ["set_value", { "value": 4 }, "refused"],
        ["set_value", { "value": 1.5 }, "refused"], ["set_value", { "value": 6 }, "refused"], ["set_value", { "value": 3 }, 3], ["reset", {}, 4],
    ]);
    assert_steps(
        &hub,
        "counter",
        json!({ "min": 0, "max": 5, "step": 3, "initial": 4 }),
        json!(4),
        steps,
    );
    assert_steps(
        &hub,
        "counter",
        json!({}),
        json!(0),
        json!([["decrement", {}, -1], ["set_value", { "value": 9_007_199_254_740_993_u64 }, 9_007_199_254_740_993_u64]]),
    );
}

#[test]
fn selects_texts_and_datetimes_keep_their_rules() {
    let mut hub = Hub::prepare("timezone = \"Europe/Berlin\"", &[]);
    hub.start();
    let steps = json!([
        ["select_previous", { "cycle": false }, "a"], ["select_previous", {}, "3"], ["select_next", { "cycle": false }, "3"], ["select_next", {}, "a"],
        ["select_option", { "option": "b" }, "b"], ["select_option", { "option": "B" }, "refused"], ["select_last", {}, "3"], ["select_first", {}, "a"],
    ]);
    assert_steps(&hub, "select", json!({ "options": ["a", "b", "3"] }), json!("a"), steps);
    let set = |steps: &[(&str, &str)]| {
        steps.iter().map(|(value, state)| json!(["set_value", { "value": value }, state])).collect()
    };
    let steps = set(&[
        ("12", "12"),
        ("1", "refused"),
        ("12345", "refused"),
        ("12x", "refused"),
        ("éééé", "éééé"),
    ]);
    assert_steps(
        &hub,
        "text",
        json!({ "min": 2, "max": 4, "pattern": "[0-9é]+" }),
        json!(null),
        steps,
    );
    let steps = set(&[
        ("2027-03-14", "2027-03-14"),
        ("07:30", "07:30:00"),
        ("2027-03-14T23:30:00Z", "2027-03-15 00:30:00"),
        ("2027-02-30", "refused"),
    ]);
    assert_steps(&hub, "datetime", json!({}), json!(null), steps);
    let steps = set(&[
        ("07:30", "refused"),
        ("2027-03-14", "2027-03-14 00:00:00"),
        ("07:30", "2027-03-14 07:30:00"),
        ("2027-04-01", "2027-04-01 07:30:00"),
    ]);
    assert_steps(
        &hub,
        "datetime",
        json!({ "has_date": true, "has_time": true }),
        json!(null),
        steps,
    );
}

#[test]
fn each_press_counts_and_states_survive_a_crash_in_place_of_initial() {
    let mut hub = Hub::with(&[]);
    let (button, toggle) =
        (make(&hub, "button", json!({})), make(&hub, "toggle", json!({ "initial": true })));
    let presses = json!([0, 1].map(|_| act(&hub, &button, "press", &json!({}))));
    assert_eq!(act(&hub, &toggle, "toggle", &json!({})), "off");
    hub.crash_and_restart();
    assert_eq!((hub.states(&button), hub.states(&toggle)), (presses, json!(["on", "off"])));
}

#[test]
fn an_edit_keeps_the_state_as_near_as_it_can_and_a_removal_can_be_undone() {
    let hub = Hub::with(&[]);
    let number =
        make(&hub, "number", json!({ "min": 0, "max": 10, "initial": 9, "device_group": "Panel" }));
    let select = make(
        &hub,
        "select",
        json!({ "options": ["a", "b"], "initial": "b", "device_group": "panel" }),
    );
    assert_eq!(
        (&number["device"], hub.name_of(&number["device"])),
        (&select["device"], json!("Panel"))
    );
    let edit = |helper, changes: Value| {
        hub.call("PATCH", &format!("/helpers/{}", id(helper)), changes).ok()
    };
    let edited = edit(&number, json!({ "max": 5, "name": "Volume", "device_group": null }));
    assert_eq!(
        json!([edited["live"]["state"], edited["name"], edited["device"], edited["helper"]["min"]]),
        json!([5, "Volume", null, 0])
    );
    assert_eq!(edit(&select, json!({ "options": ["c", "b"] }))["live"]["state"], "b");
    assert_eq!(edit(&select, json!({ "options": ["d"] }))["live"]["state"], "d");

    hub.call("DELETE", &format!("/helpers/{}", id(&select)), "").ok();
    assert_eq!(each(&hub.items("/entities?kind=helper"), "name"), json!(["Volume"]));
    assert_eq!(
        hub.call(
            "POST",
            &format!("{}/actions", route(&select)),
            json!({ "action": "select_next" })
        )
        .status,
        404
    );
    assert_eq!(hub.post(&format!("{}/restore", route(&select)), json!({}))["live"]["state"], "d");
}

#[test]
fn impossible_helpers_are_refused_by_field_and_leave_nothing_behind() {
    let hub = Hub::with(&[]);
    let refusals = [
        (json!({ "type": "slider" }), "type: unknown variant"),
        (json!({ "type": "number", "min": 0 }), "max: a number needs it"),
        (json!({ "type": "number", "min": 5, "max": 5 }), "min: must be less"),
        (json!({ "type": "number", "min": 0, "max": 1e300 }), "max: 1000"),
        (json!({ "type": "number", "min": 1e-30, "max": 1 }), "has too many digits"),
        (json!({ "type": "number", "min": 0, "max": 1, "step": 0 }), "step: must be more"),
        (json!({ "type": "number", "min": 0, "max": 1, "initial": 2 }), "initial: 2 is above"),
        (json!({ "type": "counter", "step": 0.5 }), "step: 0.5 is not a whole number"),
        (json!({ "type": "select", "options": [] }), "options: a select needs it"),
        (json!({ "type": "select", "options": ["a", "a"] }), "is there twice"),
        (json!({ "type": "text", "pattern": "(" }), "pattern:"),
        (json!({ "type": "text", "max": 256 }), "max: a text holds at most 255"),
        (json!({ "type": "text", "initial": "x".repeat(101) }), "initial: has 101 characters"),
        (json!({ "type": "toggle", "min": 1 }), "min: does not apply"),
        (json!({ "type": "toggle", "device_group": "Panel", "area": "e1" }), "there is no area"),
    ];
    for (mut fields, detail) in refusals {
        fields["name"] = "X".into();
        let reply = hub.call("POST", "/helpers", fields);
        assert_eq!(reply.status, 422);
        assert_has(reply.text, detail);
    }
    assert_eq!(hub.seq(), Hub::FIRST_EVENTS);
}
