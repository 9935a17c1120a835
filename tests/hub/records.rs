use chrono::{Days, Utc};
use serde_json::{Value, json};

use crate::rig::hub::id;
use crate::rig::{Hub, assert_has, each};

fn in_days(days: u64) -> String {
    (Utc::now() + Days::new(days)).date_naive().to_string()
}

fn record(kind: &str, name: &str, fields: Value) -> Value {
    json!({ "type": kind, "name": name, "fields": fields })
}

#[test]
fn a_field_of_the_wrong_type_is_refused_by_its_name() {
    let hub = Hub::with(&[]);
    let fields =
        json!({ "room": { "type": "text", "required": true }, "litres": { "type": "number" } });
    hub.call("PUT", "/record-types/plant", json!({ "fields": fields })).ok();
    let seq = hub.seq();
    for (kind, fields, detail) in [
        ("vehicle", json!({ "year": "new" }), "fields.year: "),
        ("vehicle", json!({ "year": 1066 }), "fields.year: "),
        ("vehicle", json!({ "driver": "e1" }), "fields.driver: "),
        ("vehicle", json!({ "wings": 2 }), "fields.wings: "),
        ("policy", json!({ "renews_on": "2027-02-30" }), "fields.renews_on: "),
        ("subscription", json!({ "billing": "often" }), "fields.billing: "),
        ("holding", json!({ "asset": "tulips" }), "fields.asset: "),
        ("plant", json!({ "litres": 1 }), "fields.room: "),
        ("dragon", json!({}), "type: "),
    ] {
        let reply = hub.call("POST", "/records", record(kind, "x", fields));
        assert_eq!(reply.status, 422);
        assert_has(reply.text, detail);
    }
    assert_eq!(hub.seq(), seq);
}

#[test]
fn a_records_earlier_values_stay_true_of_their_time() {
    let hub = Hub::with(&[]);
    let van =
        hub.post("/records", record("vehicle", "Van", json!({ "odometer": 100, "vin": "V" })));
    let path = format!("/records/{}", id(&van));
    let made = hub.items("/events").pop().unwrap()["recorded_at"].clone();
    let now = hub.call("PATCH", &path, json!({ "fields": { "odometer": 250, "vin": null } })).ok();
    assert_eq!(now["fields"], json!({ "odometer": 250 }));
    assert_eq!(
        hub.get(&format!("{path}?valid_at={}", made.as_str().unwrap()))["fields"],
        van["fields"]
    );
    let stated = json!({ "subject": id(&van), "predicate": "odometer", "value": "far" });
    assert_eq!(hub.call("POST", "/facts", stated).status, 422);
}

#[test]
fn a_date_reminds_once_and_ahead_of_time() {
    let mut hub = Hub::with(&[]);
    let dates = json!({ "inspection_due": in_days(10), "service_due": in_days(100) });
    hub.post("/records", record("vehicle", "Van", dates));
    hub.post("/records", record("policy", "Lapsed", json!({ "expires_on": "2020-01-01" })));
    hub.crash_and_restart();
    let message = format!("Van: inspection due {}, in 10 days", in_days(10));
    assert_eq!(each(&hub.items("/notifications"), "message"), json!([message]));
    assert_eq!(each(&hub.items("/reminders"), "sent"), json!([true, false]));
}

/// The same space as if it had been written in 2021, and the hub had been off ever since.
#[test]
fn reminders_that_fell_due_while_the_hub_was_off_arrive_when_it_starts() {
    let hub = Hub::with(&[]);
    hub.post("/records", record("policy", "Flat", json!({ "expires_on": "2099-06-01" })));
    let renewing = json!({ "renews_on": "2099-01-31", "billing": "monthly" });
    hub.post("/records", record("subscription", "Radio", renewing));
    let today = format!("\"{}T", in_days(0));
    let aged = hub.export().replace(&today, "\"2021-01-01T").replace("\"2099-", "\"2021-");
    let mut later = Hub::with(&[]);
    later.call("POST", "/import", aged).ok();
    later.restart();
    let messages = each(&later.items("/notifications"), "message").to_string();
    assert_eq!(messages.matches("Flat: expires on 2021-06-01").count(), 1, "{messages}");
    // Only the last one that was missed, and the next if that is near.
    assert!((1..=2).contains(&messages.matches("Radio: renews on").count()), "{messages}");
    assert!(later.items("/reminders")[0]["due"].as_str() >= Some(&in_days(0)));
}
