use rumqttc::QoS;
use serde_json::json;

use crate::rig::{Hub, Mosquitto, WEBHOOK, by_id, by_topic, each, mapping, until};

#[test]
fn a_bridge_that_comes_back_and_resends_its_cache_opens_no_door() {
    let broker = Mosquitto::start();
    let door = mapping(
        "topic_parts[1]",
        "'open' if value_json.open else 'shut'",
        "attributes.battery = \"{{ value_json.batt }}\"",
    );
    let hub = Hub::one(
        "mesh",
        broker.input(&["mesh/+"]) + &door + "[[availability]]\ntopic = \"mesh/bridge\"\n",
    );
    let cached = ("mesh/door", r#"{"open":true,"batt":80}"#);
    broker.client().publish_all([
        cached,
        ("mesh/bridge", "offline"),
        ("mesh/bridge", "Online"),
        cached,
        ("mesh/door", r#"{"open":true,"batt":79}"#),
    ]);
    hub.until_received("mesh", 5);
    let door = hub.entity("door");
    assert_eq!(
        (hub.states(&door), &hub.connector("mesh")["rejected"]),
        (json!(["open"]), &json!(0))
    );
    assert_eq!(
        each(&hub.history(&door, "attributes"), "attributes"),
        json!([{ "battery": 80 }, { "battery": 79 }])
    );
    assert_eq!(each(&hub.history(&door, "availability"), "available"), json!([false, true]));
}

#[test]
fn a_device_that_is_offline_before_it_is_first_seen_is_unavailable() {
    let broker = Mosquitto::start();
    let mut client = broker.client();
    client.retain("status/plug", r#"{"state":"offline"}"#, QoS::AtLeastOnce);
    let file = broker.input(&["power/+/+"])
        + &mapping("topic", "value", "device.key = \"{{ topic_parts[1] }}\"");
    let availability = "[[availability]]\ntopic = \"status/+\"\ndevice = \"{{ topic_parts[1] }}\"\nonline = \"value_json.state == 'online'\"\n";
    let hub = Hub::one("plugs", file.clone() + availability);
    client.publish_all([("power/plug/w", "5"), ("power/other/w", "6")]);
    assert_eq!(hub.expect("power/other/w", 6)["live"]["available"], true);
    assert_eq!(hub.entity("power/plug/w")["live"]["unavailable_because"], json!(["offline"]));
    hub.save("plugs", &file);
    hub.until_available("power/plug/w", true);
}

#[test]
fn a_report_can_say_that_its_entity_is_unavailable_and_the_state_is_kept() {
    let hub = Hub::one(
        "in",
        WEBHOOK.to_owned() + &by_id("type = \"number\"\navailable = \"value_json.v != 'n/a'\""),
    );
    for (value, available) in [(json!(4), true), (json!("n/a"), false), (json!(4), true)] {
        hub.hook("in", json!({ "id": "a", "v": value })).ok();
        let live = &hub.entity("a")["live"];
        assert_eq!((&live["state"], &live["available"]), (&json!(4), &json!(available)));
    }
}

#[test]
fn silence_makes_an_entity_unavailable_and_then_archives_it_across_a_restart() {
    let broker = Mosquitto::start();
    let mut client = broker.client();
    client.retain("shed/temp", "4", QoS::AtMostOnce);
    let mut hub = Hub::one(
        "shed",
        broker.input(&["shed/+"]) + &by_topic("stale_after = \"1s\"\narchive_after = \"3s\""),
    );
    let temp = hub.expect("temp", 4);
    hub.restart();
    until("it to be archived", || hub.keys("archived") == "temp");
    hub.restart();
    hub.until_received("shed", 1);
    assert_eq!(hub.keys("archived"), "temp", "a retained message is no sign of life");
    client.publish("shed/temp", "4");
    assert_eq!(hub.expect("temp", 4)["id"], temp["id"]);
    assert_eq!(
        each(&hub.history(&temp, "availability")[..2], "unavailable_because"),
        json!([["silent"], []])
    );
}

#[test]
fn an_explicit_removal_archives_the_entity_and_its_emptied_device() {
    let broker = Mosquitto::start();
    let more =
        "archive_when = \"value == ''\"\nname = \"{{ value_json.name }}\"\ndevice.key = \"probe\"";
    let hub = Hub::one(
        "shed",
        broker.input(&["shed/+"]) + &mapping("topic_parts[1]", "value_json.v", more),
    );
    let (mut client, report) = (broker.client(), r#"{"v": 1, "name": "Soil"}"#);
    client.publish_all([("shed/never", ""), ("shed/a", report), ("shed/a", "")]);
    hub.until_received("shed", 3);
    assert_eq!(each(&hub.items("/entities?status=archived"), "name"), json!(["Soil", "probe"]));
    client.publish("shed/a", report);
    hub.expect("a", 1);
    assert_eq!(each(&hub.items("/entities"), "name"), json!(["Me", "Soil", "probe"]));
}
