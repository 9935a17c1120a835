//! Damaged views and logs: what is said of them, and what is saved.

use std::fs;

use serde_json::{Value, json};

use crate::rig::hub::route;
use crate::rig::{Hub, WEBHOOK, assert_has, by_item, until};

const VIEWS: &str = "data/spaces/default/views.redb";
const LOG: &str = "data/spaces/default/log/0000000000000001.redb";

/// Gives the last `seq` of each of its five deliveries too.
fn stopped_hub() -> (Hub, Vec<u64>) {
    let mut hub = Hub::one("in", WEBHOOK.to_owned() + &by_item("value_json", "name = 'Probe'"));
    let deliver = |batch: u64| {
        hub.hook(
            "in",
            Value::from_iter((0..300).map(|it| json!({ "id": "n", "v": batch * 300 + it }))),
        )
        .ok();
        hub.seq()
    };
    let ends = Vec::from_iter((0..5).map(deliver));
    hub.stop();
    (hub, ends)
}

/// Changes a byte in each zstd frame that holds a text, and gives the file as it then is.
fn damage(hub: &Hub, file: &str, text: &str) -> Vec<u8> {
    let (whole, mut count) = (fs::read(hub.path(file)).unwrap(), 0);
    let mut bytes = whole.clone();
    for at in (0..whole.len()).filter(|at| whole[*at..].starts_with(b"\x28\xb5\x2f\xfd")) {
        let Ok(size) = zstd::zstd_safe::find_frame_compressed_size(&whole[at..]) else { continue };
        if String::from_utf8_lossy(&zstd::decode_all(&whole[at..at + size]).unwrap_or_default())
            .contains(text)
        {
            (bytes[at + size / 2], count) = (!whole[at + size / 2], count + 1);
        }
    }
    assert!(count > 0);
    fs::write(hub.path(file), &bytes).unwrap();
    bytes
}

fn salvaged(hub: &mut Hub) -> String {
    let report = hub.run(&["salvage", "new"]).unwrap();
    fs::rename(hub.path("data"), hub.path("old")).unwrap();
    fs::rename(hub.path("new"), hub.path("data")).unwrap();
    hub.run(&["verify"]).unwrap();
    hub.start();
    report
}

#[test]
fn damaged_history_is_derived_again_while_the_hub_runs() {
    let (mut hub, _) = stopped_hub();
    damage(&hub, VIEWS, "\x03777");
    hub.start();
    let path = format!("{}/history?type=state", route(&hub.entity("n")));
    assert_has(hub.call("GET", &path, "").text, "being derived again");
    hub.hook("in", json!([{ "id": "n", "v": 1_500 }])).ok();
    until("the history", || hub.call("GET", &path, "").status == 200);
    assert_eq!(hub.states(&hub.entity("n")), json!(Vec::from_iter(0..=1_500)));
    hub.stop();
    hub.run(&["verify"]).unwrap();
}

#[test]
fn a_damaged_block_is_named_by_its_events_and_the_rest_is_salvaged() {
    let (mut hub, ends) = stopped_hub();
    let range = format!("{} to {}", ends[1] + 1, ends[2]);
    damage(&hub, LOG, "\"state\":777");
    hub.start();
    let token = hub.agent().token;
    assert_has(hub.call("GET", "/events?limit=10000", "").text, &range);
    assert_has(&hub.get("/status")["log_damage"], &range);
    assert_has(hub.run(&["backup", "b"]).unwrap_err(), &range);
    hub.stop();
    let bytes = fs::read(hub.path(LOG)).unwrap();
    for command in ["verify", "rebuild"] {
        assert_has(hub.run(&[command]).unwrap_err(), &range);
    }
    assert_has(salvaged(&mut hub), &format!("Events {range} are lost."));
    assert!(fs::read(hub.path(&LOG.replace("data", "old"))).unwrap() == bytes);
    assert_eq!(hub.states(&hub.entity("n")), json!(Vec::from_iter((0..600).chain(900..1_500))));
    let events = hub.bearing(&token).items(&format!("/events?after={}", ends[4]));
    assert!(events.iter().any(|it| it["lost"] == json!([[ends[1] + 1, ends[2]]])), "{events:?}");
}

#[test]
fn an_entity_whose_making_is_lost_keeps_its_history_and_its_source() {
    let (mut hub, _) = stopped_hub();
    damage(&hub, LOG, "Probe");
    assert_has(salvaged(&mut hub), "1 entity was made again");
    hub.hook("in", json!([{ "id": "n", "v": 1_500 }])).ok();
    assert_eq!(hub.states(&hub.entity("n")), json!(Vec::from_iter(300..=1_500)));
}

#[test]
fn a_file_that_redb_cannot_open_still_gives_up_its_events() {
    let (mut hub, ends) = stopped_hub();
    let mut bytes = damage(&hub, LOG, "\"state\":1499");
    bytes[..4_096].fill(0);
    fs::write(hub.path(LOG), bytes).unwrap();
    assert_has(hub.run(&["serve"]).unwrap_err(), "the log is damaged at or after event 1");
    assert_has(hub.run(&["verify"]).unwrap_err(), &format!("anything after event {}", ends[3]));
    let report = salvaged(&mut hub);
    assert_has(&report, &format!("Events {} to {} are lost.", ends[3] + 1, ends[4]));
    assert_has(&report, "tokens, receipts and positions are lost");
    assert_eq!(hub.states(&hub.entity("n")), json!(Vec::from_iter(0..1_200)));
    assert!(hub.seq() > ends[4]);
}
