//! Forgetting, erasing, and a space's export and import.

use std::thread;

use serde_json::{Value, json};

use crate::rig::access::{fact, lamps, with};
use crate::rig::hub::{id, request, route};
use crate::rig::rules::telling;
use crate::rig::{Home, Hub, assert_has, each, until};

fn erase(hub: &Hub, path: &str) -> Value {
    hub.post(&format!("{path}/erase"), json!({}))
}

/// The disk is looked at first, as an erasure must have reached it by the time that it answers.
#[track_caller]
fn assert_gone(hub: &mut Hub, words: &[&str]) {
    for word in words {
        assert_eq!(hub.files_with(word), [""; 0].map(std::path::PathBuf::from), "{word}");
        assert!(!hub.export().contains(word), "{word}");
    }
    hub.stop();
    hub.run(&["verify"]).unwrap();
    hub.start();
}

#[test]
fn forgetting_hides_all_that_is_about_an_entity_until_it_is_restored() {
    let hub = Hub::with(&[]);
    let (guest, agent) = (hub.make("contact", "Wren"), hub.agent());
    hub.state(&guest, "note", "plover");
    hub.post("/memories", json!({ "text": "plover", "about": id(&guest) }));
    hub.post("/facts", with(fact(&guest, "guess", "plover"), json!({ "inferred": true })));
    let lists = ["/facts", "/memories", "/suggestions", "/events"];
    let shown = || lists.map(|list| agent.get(list).to_string().contains("plover"));
    hub.post(&(route(&guest) + "/forget"), json!({}));
    assert_eq!((shown(), agent.call("GET", &route(&guest), "").status), ([false; 4], 404));
    hub.post(&(route(&guest) + "/restore"), json!({}));
    assert_eq!(shown(), [true; 4]);
}

#[test]
fn an_erasure_shows_what_will_go_and_then_takes_it_from_the_disk() {
    let mut hub = Hub::with(&[]);
    let (guest, host) = (hub.make("contact", "Wrenfield"), hub.make("contact", "Host"));
    let code = hub.state(&guest, "door_code", "plover-1");
    hub.call("PATCH", &format!("/facts/{}", id(&code)), json!({ "value": "plover-2" })).ok();
    hub.post("/facts", json!({ "subject": id(&host), "predicate": "knows", "object": id(&guest) }));
    hub.post("/facts", with(fact(&guest, "guess", "plover-3"), json!({ "inferred": true })));
    let derived = json!({ "source": { "origin": "system", "derived_from": [id(&code)] } });
    hub.post("/facts", with(fact(&host, "summary", "plover-4"), derived));
    let naming = hub.state(&host, "note", "Owes Wrenfield a book");
    hub.restart();

    let plan = hub.get(&(route(&guest) + "/erase"));
    assert_eq!(
        (&plan["fact_count"], plan["suggestions"].as_array().unwrap().len()),
        (&json!(4), 1)
    );
    assert_eq!(plan["still_named_in"][0]["id"], naming["id"]);
    assert_eq!(hub.files_with("plover").len(), 2, "the log and the views");
    assert_eq!(erase(&hub, &route(&guest)), plan);
    erase(&hub, &format!("/facts/{}", id(&naming)));
    assert_gone(&mut hub, &["plover", "Wrenfield"]);
    let then = format!("{}?known_at={}", route(&guest), code["recorded_at"].as_str().unwrap());
    assert_eq!(hub.call("GET", &then, "").status, 404);
    assert_eq!(hub.get(&route(&host))["name"], "Host");
}

#[test]
fn an_erased_live_entity_takes_its_history_and_comes_back_as_a_new_one() {
    let mut hub = Hub::one("lamps", lamps());
    hub.add_rule("tell", &telling("entity = { kind = 'light' }"));
    let (lamp, other) = (hub.lamp("nightjar", "Attic"), hub.lamp("pendant", "Attic"));
    hub.hook("lamps", json!({ "id": "nightjar", "v": "smouldering", "room": "Attic" })).ok();
    hub.hook("lamps", "{\"nightjar");
    hub.until_told("smouldering");
    hub.restart();
    erase(&hub, &route(&lamp));
    assert_gone(&mut hub, &["nightjar", "smouldering"]);
    assert_eq!(hub.states(&other), json!(["on"]));
    let again = hub.lamp("nightjar", "Attic");
    assert_eq!((again["id"] == lamp["id"], hub.states(&again)), (false, json!(["on"])));
}

#[test]
fn an_erased_device_takes_its_entities_and_their_announcements() {
    let mut home = Home::start();
    let device = json!({ "dev": { "ids": "nightjar-box", "name": "Nightjar" } });
    let probe = home.add("sensor", "nightjar", device);
    home.add("sensor", "other", json!({}));
    home.say("nightjar", 7);
    home.devices.retain("homeassistant/sensor/nightjar/config", "", rumqttc::QoS::AtLeastOnce);
    home.settle();
    erase(&home.hub, &route(&json!({ "id": probe["device"] })));
    assert_gone(&mut home.hub, &["ightjar"]);
    home.devices.publish("other", "8");
    home.hub.expect("other", 8);
}

#[test]
fn a_conversation_or_all_memories_can_be_erased() {
    let mut hub = Hub::with(&[]);
    hub.call("PUT", "/conversations/dunlin", json!({ "channel": "sms" })).ok();
    let agent = hub.agent();
    let friend = json!({ "kind": "contact", "name": "Avocet" });
    let friend = agent.post("/entities?conversation=dunlin", friend);
    agent.post("/facts?conversation=dunlin", fact(&friend, "likes", "plover"));
    let staying =
        agent.post("/entities?conversation=dunlin", json!({ "kind": "boat", "name": "Ark" }));
    hub.state(&staying, "note", "afloat");
    hub.chat("dunlin", &["Is a plover a wader?"]);
    hub.post("/memories", json!({ "text": "curlew" }));
    hub.call("DELETE", "/memories", "").ok();
    erase(&hub, "/conversations/dunlin");
    erase(&hub, "/memories");
    assert_gone(&mut hub, &["dunlin", "Avocet", "plover", "curlew"]);
}

#[test]
fn the_preview_lists_the_corrections_that_will_stay() {
    let hub = Hub::with(&[]);
    let mut memory = hub.agent().post("/memories?conversation=monday", json!({ "text": "Nuts" }));
    for text in ["Peanuts", "Cashews"] {
        let path = format!("/memories/{}", id(&memory));
        memory = hub.call("PATCH", &path, json!({ "text": text })).ok();
    }
    let staying = &hub.get("/conversations/monday/erase")["still_named_in"];
    assert_eq!(staying.as_array().unwrap().len(), 2);
    assert_has(staying.to_string(), "Cashews");
}

#[test]
fn a_crash_during_an_erasure_is_made_good_at_the_next_start() {
    let mut hub = Hub::one("lamps", lamps());
    let (guest, host) = (hub.make("contact", "Wren"), hub.make("contact", "Host"));
    hub.state(&guest, "door_code", "plover");
    hub.state(&host, "likes", "tea");
    // With a folder in the way of its copy of the log, it stops after the views have been replaced.
    let obstacle = hub.path("data/spaces/default/log/copy.new");
    std::fs::create_dir(&obstacle).unwrap();
    let reply = hub.call("POST", &(route(&guest) + "/erase"), "");
    assert_eq!((reply.status, &hub.get("/status")["erasing"]), (503, &json!(1)));
    assert!(!hub.export().contains("plover") && !hub.files_with("plover").is_empty());
    hub.lamp("pendant", "Hall");
    hub.server.kill();
    std::fs::remove_dir(&obstacle).unwrap();
    hub.start();
    until("the erasure to end", || hub.get("/status")["erasing"] == 0);
    assert_gone(&mut hub, &["plover"]);
    assert_eq!(
        (hub.values(&host, "likes"), hub.keys("active")),
        (json!(["tea"]), "pendant".into())
    );
}

#[test]
fn nothing_that_arrives_during_erasures_is_lost() {
    let mut hub = Hub::one("lamps", lamps());
    let (url, secret) = (hub.url("/hooks/lamps"), format!("Bearer {}", crate::rig::SECRET));
    let reporter = thread::spawn(move || {
        for level in 0..100 {
            let body = json!({ "id": "dial", "v": level, "room": "Hall" }).to_string();
            request("POST", &url, &[("Authorization", &secret)], body.as_bytes()).unwrap().ok();
        }
    });
    while !reporter.is_finished() {
        erase(&hub, &route(&hub.make("contact", "Wren")));
    }
    reporter.join().unwrap();
    assert_gone(&mut hub, &["Wren"]);
    assert_eq!(hub.states(&hub.entity("dial")), Value::from_iter(0..100));
}

#[test]
fn an_import_restores_an_export_exactly() {
    let hub = Hub::one("lamps", lamps());
    let (lamp, gone) = (hub.lamp("pendant", "Hall"), hub.make("contact", "Wren"));
    let note = hub.state(&lamp, "note", "line\nbreak ✓");
    erase(&hub, &route(&gone));
    hub.call("PATCH", &format!("/facts/{}", id(&note)), r#"{"value": 12345678901234567890123}"#)
        .ok();
    let (export, ben) = (hub.export(), hub.space("ben"));
    ben.call("POST", "/import", format!("\u{feff}{}", export.replace('\n', "\r\n"))).ok();
    let copy = ben.call("GET", "/export", "").text;
    let lines = export.lines().count() - 1;
    assert!(export.lines().take(lines).eq(copy.lines().take(lines)));
    let past = format!("/facts?known_at={}", note["recorded_at"].as_str().unwrap());
    for path in [&past, "/facts", &(route(&lamp) + "/history?type=state")] {
        assert_eq!(ben.get(path), hub.get(path));
    }
    assert_eq!(ben.call("POST", "/import", export).status, 409);
}

#[test]
fn a_damaged_import_names_the_line_and_leaves_the_space_empty() {
    let hub = Hub::with(&[]);
    let ana = hub.make("contact", "Ana");
    hub.state(&ana, "likes", "tea");
    let (export, ben) = (hub.export(), hub.space("ben"));
    let changed = |number: usize, change: &dyn Fn(&str) -> String| {
        let each = |(at, line)| if at + 1 == number { change(line) } else { format!("{line}\n") };
        String::from_iter(export.lines().enumerate().map(each))
    };
    for (damaged, line) in [
        (String::new(), 1),
        (changed(1, &|line| line.replace(":1", ":9") + "\n"), 1),
        (changed(4, &|line| format!("{}\n", &line[..40])), 4),
        (changed(4, &|_| String::new()), 4),
        (changed(4, &|line| format!("{line}\n{line}\n")), 5),
        (changed(5, &|line| line.replace(id(&ana), "e1") + "\n"), 5),
        (changed(6, &|_| String::new()), 6),
    ] {
        let reply = ben.call("POST", "/import", damaged);
        assert_eq!(reply.status, 422);
        assert_has(reply.text, &format!("line {line}: "));
        assert_eq!(each(&ben.items("/entities"), "name"), json!(["Me"]));
    }
    ben.call("POST", "/import", export).ok();
}
