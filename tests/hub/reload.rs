use std::fs;

use serde_json::json;

use crate::rig::{Hub, Mosquitto, WEBHOOK, assert_has, by_id, by_topic, mapping, until};

fn door(more: &str) -> String {
    WEBHOOK.to_owned() + &by_id(more)
}

#[test]
fn a_broken_edit_leaves_the_old_version_running_and_shows_the_error() {
    let hub = Hub::one("door", door("unit = \"old\""));
    let unit = || {
        hub.hook("door", json!({ "id": "a", "v": 1 })).ok();
        hub.entity("a")["live"]["unit"].take()
    };
    hub.save("door", &door("untit = \"new\""));
    assert_has(hub.error_of("door"), "door.toml:8: entity.untit: unknown key");
    assert_eq!((unit(), &hub.connector("door")["connected"]), (json!("old"), &json!(true)));
    hub.save("door", &door("unit = \"new\""));
    until("the error to clear", || hub.connector("door")["error"].is_null());
    assert_eq!(unit(), "new");
}

#[test]
fn reloads_under_load_lose_and_double_nothing_and_drop_old_topics() {
    let broker = Mosquitto::start();
    let hub = Hub::one("load", broker.input(&["load/+", "old/+"]) + &by_topic("event = true"));
    let (mut client, mut sent) = (broker.client(), 0);
    for edit in 1..=3 {
        hub.save(
            "load",
            &(broker.input(&["load/+"]) + &by_topic(&format!("event = true\nunit = \"{edit}\""))),
        );
        until("the edit to take", || {
            client.publish_all((sent..sent + 20).map(|number| ("load/n", number.to_string())));
            sent += 20;
            hub.entity("n")["live"]["unit"] == json!(edit.to_string())
        });
    }
    client.publish_all([("old/gone", "1"), ("load/end", "1")]);
    hub.expect("end", 1);
    assert_eq!(
        (hub.states(&hub.entity("n")), hub.keys("active")),
        (json!((0..sent).collect::<Vec<_>>()), "endn".into())
    );
}

#[test]
fn an_edited_mapping_reads_what_is_retained_again() {
    let broker = Mosquitto::start();
    broker.client().retain("shed/temp", "215", rumqttc::QoS::AtLeastOnce);
    let hub = Hub::one("shed", broker.input(&["shed/+"]) + &by_topic(""));
    hub.expect("temp", 215);
    hub.save(
        "shed",
        &(broker.input(&["shed/+"]) + &mapping("topic_parts[1]", "value_json / 10", "")),
    );
    hub.expect("temp", 21.5);
}

#[test]
fn a_missing_or_broken_file_archives_nothing_until_the_connector_is_removed() {
    let mut hub = Hub::one("door", door("device.key = \"d\""));
    hub.hook("door", json!({ "id": "a", "v": 1 })).ok();
    let entity = hub.entity("a");
    assert_has(hub.run(&["connectors", "remove", "door"]).unwrap_err(), "delete door.toml first");

    hub.stop();
    hub.save("door", "[webhook");
    hub.launch();
    assert_eq!(
        (hub.hook("door", "{}").status, &hub.entity("a")["live"]["available"]),
        (503, &json!(false))
    );
    fs::remove_file(hub.path("connectors/door.toml")).unwrap();
    until("the file to be missed", || hub.error_of("door").contains("it has no file"));
    assert_eq!(hub.keys("active"), "a");

    assert_has(hub.run(&["connectors", "remove", "door"]).unwrap(), "Archived 1 entity");
    assert_eq!(
        (hub.items("/entities").len(), hub.keys("archived"), hub.connector("door")),
        (1, "a".into(), json!(null))
    );
    hub.save("door", &door(""));
    hub.until_connected("door", true);
    hub.hook("door", json!({ "id": "a", "v": 1 })).ok();
    assert_eq!(
        json!([hub.entity("a")["id"], hub.entity("a")["live"]["available"]]),
        json!([entity["id"], true])
    );
}

#[test]
fn an_id_keeps_the_entities_through_a_rename_and_cannot_be_taken_by_a_copy() {
    let file = "id = \"front\"\n".to_owned() + &door("");
    let hub = Hub::one("door", file.clone());
    hub.hook("door", json!({ "id": "a", "v": 1 })).ok();
    fs::rename(hub.path("connectors/door.toml"), hub.path("connectors/porch.toml")).unwrap();
    hub.until_connected("porch", true);
    hub.hook("porch", json!({ "id": "a", "v": 2 })).ok();
    let entity = hub.entity("a");
    assert_eq!(
        (hub.states(&entity), &entity["live"]["connector"]),
        (json!([1, 2]), &json!("porch"))
    );
    hub.save("a-copy", &file);
    assert_has(hub.error_of("a-copy"), "already that of porch.toml");
    assert_eq!(hub.connector("porch")["error"], json!(null));
}
