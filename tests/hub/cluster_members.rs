//! Nodes and spaces that come and go, and what has to reach all of them.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::cluster::occurrences;
use crate::rig::access::files_holding;
use crate::rig::cluster::{Cluster, leader_among};
use crate::rig::hub::route;
use crate::rig::{Hub, Nats, WEBHOOK, assert_has, by_id, minutes_ago, until};

fn set_cluster(hub: &mut Hub, table: &str) {
    hub.stop();
    let settings = fs::read_to_string(hub.path("cairn.toml")).unwrap();
    fs::write(
        hub.path("cairn.toml"),
        format!("{}\n{table}", settings.split("[cluster]").next().unwrap()),
    )
    .unwrap();
    hub.launch();
}

#[test]
fn a_data_folder_joins_and_leaves_and_a_new_node_catches_up_from_nothing() {
    let (cluster, mut old) = (Cluster::start(), Hub::with(&occurrences()));
    (0..3).for_each(|number| old.deliver(number));
    let bens = old.space("ben").token;
    set_cluster(&mut old, &cluster.settings("old"));
    old.deliver(3);
    let mut new = cluster.node("new", &occurrences());
    new.deliver(1);
    assert_eq!(new.states(&new.entity("n")), json!([0, 1, 2, 3]));
    until("the other space", || new.bearing(&bens).call("GET", "/whoami", "").status == 200);
    assert_eq!(
        new.raw("GET", "/api/v1/spaces", &[("Authorization", &old.authorization())], "").status,
        200
    );

    set_cluster(&mut new, "");
    new.deliver(4);
    assert_eq!(new.states(&new.entity("n")), json!([0, 1, 2, 3, 4]));
    // It has gone its own way, and neither side loses anything by its coming back.
    set_cluster(&mut new, &cluster.settings("new"));
    until("the refusal", || {
        new.get("/status")["cluster"]["error"].to_string().contains("not the same")
    });
    old.deliver(5);
    assert_eq!(old.states(&old.entity("n")), json!([0, 1, 2, 3, 5]));
    set_cluster(&mut new, "");
    assert_eq!(new.entity("n")["live"]["state"], 4);
}

#[test]
fn erasure_and_retention_reach_the_stream_and_every_node_even_one_that_was_down() {
    let (cluster, files) =
        (Cluster::start(), [("in", WEBHOOK.to_owned() + &by_id("time = '{{ value_json.at }}'"))]);
    let start = |name| {
        let mut hub = Hub::prepare(
            &format!("[[retention]]\nkeep = '1d'\n{}", cluster.settings(name)),
            &files,
        );
        hub.launch();
        hub.leader();
        hub
    };
    let mut hubs = ["a", "b", "c"].map(start);
    let secret =
        hubs[1].insist("POST", "/entities", json!({ "kind": "contact", "name": "Zebulon Quist" }));
    for (value, minutes) in [("stale-heron", 9_000), ("kept", 8_000)] {
        hubs[1].hook("in", json!({ "id": "n", "v": value, "at": minutes_ago(minutes) })).ok();
    }
    let down = (leader_among(&hubs) + 1) % 3;
    hubs[down].expect("n", "kept");
    hubs[down].stop();
    let up = &hubs[(down + 1) % 3];
    let on_servers =
        |text| cluster.servers.iter().flat_map(|it| files_holding(it.folder.path(), text)).count();
    assert!(on_servers("Zebulon") > 0 && on_servers("stale-heron") > 0);
    up.post(&format!("{}/erase", route(&secret)), json!({}));
    assert_eq!(up.post("/storage/thin", json!({}))["entities"], 1);
    assert_eq!(cluster.streams().len(), 1);
    hubs[down].launch();
    for hub in &hubs {
        until("a node's files", || {
            hub.files_with("Zebulon").is_empty() && hub.files_with("stale-heron").is_empty()
        });
        hub.leader();
        assert_eq!(hub.states(&hub.entity("n")), json!(["kept"]));
    }
    until("the servers' files", || on_servers("Zebulon") + on_servers("stale-heron") == 0);
}

#[test]
fn spaces_spread_over_the_nodes_and_one_that_is_deleted_goes_from_all() {
    let cluster = Cluster::start();
    let mut hubs = ["a", "b"].map(|name| cluster.node(name, &[]));
    let tokens = ["ben", "eve", "kim"].map(|name| hubs[1].space(name).token);
    let roles = |hub: &Hub| {
        let role =
            |token: &String| hub.bearing(token).call("GET", "/status", "").json()["role"].take();
        Vec::from_iter(tokens.iter().map(role).chain([hub.get("/status")["role"].take()]))
    };
    until("two spaces on each node", || {
        hubs.iter().all(|hub| roles(hub).iter().filter(|it| *it == "leader").count() == 2)
    });
    for (token, hub) in tokens.iter().zip(hubs.iter().cycle()) {
        hub.bearing(token).post("/memories", json!({ "text": token }));
        assert!(hubs.iter().all(|hub| hub.bearing(token).items("/memories")[0]["text"] == *token));
    }
    hubs[1].stop();
    hubs[0].insist("DELETE", "/spaces/eve", Value::Null);
    hubs[1].launch();
    until("the copies to go", || hubs.iter().all(|hub| !hub.path("data/spaces/eve").exists()));
    assert_eq!(
        (cluster.streams().len(), hubs[1].bearing(&tokens[1]).call("GET", "/whoami", "").status),
        (3, 401)
    );
}

#[test]
fn a_node_whose_files_differ_says_so_and_archives_nothing() {
    let (cluster, file) =
        (Cluster::start(), WEBHOOK.to_owned() + &by_id("archive_when = 'value_json.v == 0'"));
    let mut right = cluster.node("right", &[("in", file.clone())]);
    right.deliver(1);
    let mut wrong =
        Hub::prepare(&cluster.settings("wrong"), &[("in", file.clone() + "unit = 'W'")]);
    wrong.launch();
    until("the warning", || wrong.get("/status")["cluster"]["warning"].is_string());
    assert!(right.get("/status")["cluster"]["warning"].is_null());
    right.stop();
    wrong.deliver(0);
    assert_eq!(wrong.keys("active"), "n");
    assert_has(wrong.run(&["status"]).unwrap(), "connector files differ");

    wrong.save("in", &file);
    until("the warning to go", || wrong.get("/status")["cluster"]["warning"].is_null());
    until("the archiving", || {
        wrong.hook("in", json!({ "id": "n", "v": 0 })).status == 200
            && wrong.keys("archived") == "n"
    });
}

#[test]
fn two_nodes_of_one_name_say_so_and_lose_nothing() {
    let cluster = Cluster::start();
    let [first, mut second] = ["twin"; 2].map(|name| cluster.node(name, &occurrences()));
    let warning = |hub: &Hub| hub.get("/status")["cluster"]["warning"].take();
    until("the warnings", || warning(&first).is_string() && warning(&second).is_string());
    assert_has(second.run(&["status"]).unwrap(), "another running node has this name");
    first.deliver(0);
    second.deliver(1);
    second.stop();
    until("the warning to go", || warning(&first).is_null());
    assert_eq!(first.history(&first.entity("n"), "state").len(), 2);
}

#[test]
fn wrong_settings_are_refused_by_their_line() {
    let faults = [
        ("nats = 'http://a'\nnode = 'a'", ":4: cluster.nats: must be like"),
        ("nats = 'nats://127.0.0.1:1'\nnode = ''", ":5: cluster.node: must not be empty"),
        ("nats = 'nats://127.0.0.1:1'\nnode = 'a'\nname = 'a.b'", ":6: cluster.name: must be"),
    ];
    for (table, fault) in faults {
        assert_has(
            Hub::prepare(&format!("[cluster]\n{table}"), &[]).run(&["serve"]).unwrap_err(),
            fault,
        );
    }
}

#[test]
fn a_node_that_has_what_the_stream_has_lost_says_so_and_keeps_it() {
    let mut nats = Nats::with_jetstream();
    let settings = |node| {
        format!(
            "[cluster]\nnats = 'nats://127.0.0.1:{}'\nnode = '{node}'\nreplicas = 1",
            nats.server.port
        )
    };
    let [mut ahead, mut other] =
        ["ahead", "other"].map(|node| Hub::prepare(&settings(node), &occurrences()));
    ahead.launch();
    ahead.deliver(0);
    // The server's files are put back as they were, as if a power cut had taken its last writes.
    let copy = |nats: &mut Nats, from: &str, to: &str| {
        nats.server.stop();
        fs::remove_dir_all(nats.folder.path().join(to)).ok();
        assert!(
            Command::new("cp")
                .args(["-R", from, to])
                .current_dir(&nats.folder)
                .status()
                .unwrap()
                .success()
        );
        nats.server.start();
    };
    copy(&mut nats, "store", "earlier");
    (1..20).for_each(|number| ahead.deliver(number));
    ahead.stop();
    copy(&mut nats, "earlier", "store");
    other.launch();
    other.leader();
    for _ in 0..2 {
        ahead.launch();
        until("the error", || {
            ahead.get("/status")["cluster"]["error"].to_string().contains("has lost commits")
        });
        assert_eq!(ahead.hook("in", json!({ "id": "n", "v": 99 })).status, 503);
        assert_eq!(ahead.entity("n")["live"]["state"], 19);
        ahead.stop();
        let note = other.insist("POST", "/entities", json!({ "kind": "note", "name": "Brief" }));
        other.post(&format!("{}/erase", route(&note)), json!({}));
    }
}
