use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::rig::{Hub, Mosquitto, WEBHOOK, assert_has, by_id, by_item, by_topic, until};

const VIEWS: &str = "data/spaces/default/views.redb";
const LOG: &str = "data/spaces/default/log/0000000000000001.redb";

fn hub_with_history() -> Hub {
    let hub = Hub::one(
        "in",
        WEBHOOK.to_owned() + &by_id("area = \"Hall\"\nattributes.n = \"{{ value_json.v }}\""),
    );
    (0..10).for_each(|number| drop(hub.hook("in", json!({ "id": number % 2, "v": number })).ok()));
    hub.post(
        "/helpers",
        json!({ "type": "toggle", "name": "Guest mode", "device_group": "Panel" }),
    );
    hub.hook("in", "not JSON");
    hub
}

fn with_damaged_pages(hub: &Hub, file: &str) -> Vec<u8> {
    let mut bytes = fs::read(hub.path(file)).unwrap();
    bytes[4_096..].iter_mut().for_each(|byte| *byte ^= 0x55);
    bytes
}

fn everything(hub: &Hub) -> Value {
    let entities = hub.items("/entities");
    let histories: Vec<_> = entities
        .iter()
        .map(|entity| hub.items(&format!("{}/history", crate::rig::hub::route(entity))))
        .collect();
    json!([
        entities,
        histories,
        hub.items("/facts"),
        hub.items("/events"),
        hub.items("/connectors/in/rejects")
    ])
}

#[test]
fn a_crash_a_rebuild_and_lost_or_damaged_views_all_give_the_same_graph() {
    let mut hub = hub_with_history();
    let before = everything(&hub);
    hub.crash_and_restart();
    assert_eq!(everything(&hub), before);
    let upsets: [&dyn Fn(&Hub); 4] = [
        &|hub| assert_has(hub.run(&["rebuild"]).unwrap(), "derived again"),
        &|hub| fs::remove_file(hub.path(VIEWS)).unwrap(),
        &|hub| fs::write(hub.path(VIEWS), "damaged").unwrap(),
        &|hub| fs::write(hub.path(VIEWS), with_damaged_pages(hub, VIEWS)).unwrap(),
    ];
    for upset in upsets {
        hub.stop();
        assert_has(hub.run(&["verify"]).unwrap(), "the views agree");
        upset(&hub);
        hub.start();
        assert_eq!(everything(&hub), before);
    }
}

#[test]
fn verify_notices_views_that_do_not_follow_from_the_log() {
    let (mut hub, mut other) = (hub_with_history(), hub_with_history());
    hub.stop();
    other.stop();
    fs::copy(other.path(VIEWS), hub.path(VIEWS)).unwrap();
    assert_has(hub.run(&["verify"]).unwrap_err(), "the stored graph differs");
    hub.run(&["rebuild"]).unwrap();
    hub.run(&["verify"]).unwrap();
}

#[test]
fn a_damaged_or_missing_log_is_reported_and_left_as_it_is() {
    let mut hub = hub_with_history();
    hub.stop();
    let mut bytes = fs::read(hub.path(LOG)).unwrap();
    let frames: Vec<usize> = (0..bytes.len() - 4)
        .filter(|at| bytes[*at..].starts_with(&[0x28, 0xb5, 0x2f, 0xfd]))
        .collect();
    frames.into_iter().for_each(|at| bytes[at + 20] ^= 0xff);
    for damaged in [bytes, with_damaged_pages(&hub, LOG), Vec::new()] {
        fs::write(hub.path(LOG), &damaged).unwrap();
        for command in ["verify", "rebuild"] {
            assert_has(hub.run(&[command]).unwrap_err(), "0000000000000001.redb");
        }
        assert!(fs::read(hub.path(LOG)).unwrap() == damaged && hub.path(VIEWS).exists());
    }
    fs::remove_file(hub.path(LOG)).unwrap();
    assert_has(hub.run(&["serve"]).unwrap_err(), "the log ends at event 0 but once reached");
}

#[test]
fn history_is_whole_across_checkpoints_and_a_crash() {
    let mut hub = Hub::one("in", WEBHOOK.to_owned() + &by_item("value_json", ""));
    for batch in 0..11 {
        let readings: Vec<_> = (batch * 10_000..(batch + 1) * 10_000)
            .map(|number| json!({ "id": number % 20, "v": number }))
            .collect();
        hub.hook("in", json!(readings)).ok();
    }
    let expected = json!((7..110_000).step_by(20).collect::<Vec<_>>());
    assert!(hub.states(&hub.entity("7")) == expected);
    hub.crash_and_restart();
    assert!(hub.states(&hub.entity("7")) == expected);
    hub.server.kill();
    hub.run(&["verify"]).unwrap();
}

#[test]
fn a_second_hub_a_port_in_use_and_a_newer_format_each_get_one_sentence() {
    let mut hub = Hub::with(&[]);
    let mode = |path| fs::metadata(hub.path(path)).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode("data"), mode("data/owner.token")), (0o700, 0o600));
    for command in ["serve", "verify", "rebuild"] {
        assert_eq!(
            hub.run(&[command]).unwrap_err(),
            "cairn: another Cairn is already using the data folder data; stop it first\n"
        );
    }
    let in_use = format!(
        "cairn: 127.0.0.1:{} is already in use, so choose another address with --listen\n",
        hub.server.port
    );
    assert_eq!(hub.run(&["serve", "--data", "other"]).unwrap_err(), in_use);
    hub.stop();
    fs::write(hub.path("data/format"), "2\n").unwrap();
    let newer = "cairn: the data in data has format 2, which is newer than this Cairn reads (format 1), so upgrade Cairn\n";
    assert_eq!(hub.run(&["serve"]).unwrap_err(), newer);
    assert_eq!(
        hub.run(&["verify", "--data", "connectors"]).unwrap_err(),
        "cairn: connectors is not a Cairn data folder; name one with --data\n"
    );
}

#[test]
fn unchanged_reports_write_nothing_to_the_disk() {
    let broker = Mosquitto::start();
    let hub = Hub::one("shed", broker.input(&["shed/+"]) + &by_topic(""));
    let mut client = broker.client();
    client.publish("shed/temp", "4");
    hub.until_received("shed", 1);
    let before = fs::read(hub.path(LOG)).unwrap();
    client.publish_all([("shed/temp", "4"); 500]);
    hub.until_received("shed", 501);
    assert!(fs::read(hub.path(LOG)).unwrap() == before);
}

/// A limit on file size stands in for a full disk. Only Linux can set one for a running process.
#[cfg(target_os = "linux")]
#[test]
fn a_failing_disk_acknowledges_nothing_and_loses_nothing() {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};
    let broker = Mosquitto::start();
    let mut hub = Hub::prepare(
        "",
        &[
            ("shed", broker.input(&["shed/+"]) + &by_topic("event = true")),
            ("in", WEBHOOK.to_owned() + &by_id("")),
        ],
    );
    hub.server.command = std::process::Command::new("sh");
    let script =
        ["-c", "trap '' XFSZ; exec \"$0\" serve --config cairn.toml", env!("CARGO_BIN_EXE_cairn")];
    hub.server.command.args(script).env_clear().current_dir(hub.home.path());
    hub.start();
    let limit = |current| {
        prlimit(
            Pid::from_raw(hub.server.id().cast_signed()),
            Resource::Fsize,
            Rlimit { current, maximum: None },
        )
        .unwrap()
    };
    let mut client = broker.client();
    client.publish("shed/n", "0");
    hub.expect("n", 0);

    limit(Some(0));
    client.publish_all((1..=50).map(|number| ("shed/n", number.to_string())));
    until("the failure to show", || hub.get("/status")["storage_error"].is_string());
    assert_eq!(hub.hook("in", json!({ "id": "a", "v": 1 })).status, 503);
    assert_eq!(hub.entity("n")["live"]["state"], 0);

    limit(None);
    assert_eq!(hub.states(&hub.expect("n", 50)), json!((0..=50).collect::<Vec<_>>()));
    assert_eq!(
        (hub.keys("active"), hub.get("/status")["storage_error"].take()),
        ("n".into(), json!(null))
    );
}
