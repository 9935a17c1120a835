//! A cluster that loses a hub, a server or its quorum.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;

use crate::rig::cluster::{Cluster, deliver_to, leader_among};
use crate::rig::{Answer, Hub, Mosquitto, WEBHOOK, Web, assert_has, by_id, by_topic, until};

pub fn occurrences() -> [(&'static str, String); 1] {
    [("in", WEBHOOK.to_owned() + &by_id("event = true"))]
}

/// Delivers 0, 1, 2 and so on to the hubs in turn, each until it is acknowledged, while `upset` runs.
/// That is given a way to wait for more to get through. Gives how many did.
fn under_load(urls: &[String], upset: impl FnOnce(&dyn Fn())) -> u64 {
    struct Done<'a>(&'a AtomicBool);
    impl Drop for Done<'_> {
        fn drop(&mut self) {
            self.0.store(true, Relaxed);
        }
    }
    let (count, is_done, mut urls) =
        (AtomicU64::new(0), AtomicBool::new(false), urls.iter().cycle());
    thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Relaxed) {
                let reply = deliver_to(urls.next().unwrap(), count.load(Relaxed));
                count.fetch_add(reply.is_some_and(|it| it.status == 200).into(), Relaxed);
                thread::sleep(Duration::from_millis(10));
            }
        });
        let _done = Done(&is_done);
        upset(&|| {
            let before = count.load(Relaxed);
            until("deliveries to get through", || count.load(Relaxed) >= before + 10);
        });
    });
    count.into_inner()
}

/// The one after the last that was acknowledged may have been under way.
fn assert_each_once(hubs: &[Hub], count: u64) {
    (count.saturating_sub(3)..=count).chain([0]).for_each(|number| hubs[0].deliver(number));
    for hub in hubs {
        hub.leader();
        assert_eq!(hub.states(&hub.entity("n")), json!(Vec::from_iter(0..=count)));
    }
}

#[test]
fn nothing_is_lost_or_doubled_when_the_leader_and_then_a_server_are_killed() {
    let mut cluster = Cluster::start();
    let mut hubs = ["a", "b"].map(|name| cluster.node(name, &occurrences()));
    let (token, first) = (hubs[1].agent().token, leader_among(&hubs));
    let count = under_load(&hubs.each_ref().map(|hub| hub.url("/hooks/in")), |progress| {
        progress();
        hubs[first].server.kill();
        progress();
        cluster.stream_leader().server.kill();
        progress();
        hubs[first].launch();
        progress();
    });
    assert_each_once(&hubs, count);
    for hub in &mut hubs {
        assert_eq!(hub.bearing(&token).get("/whoami")["role"], "agent");
        hub.stop();
        hub.run(&["verify"]).unwrap();
    }
}

#[test]
fn a_leader_that_was_paused_past_its_lease_writes_nothing() {
    let cluster = Cluster::start();
    let hubs = ["a", "b"].map(|name| cluster.node(name, &occurrences()));
    let (old, new) = (&hubs[leader_among(&hubs)], &hubs[1 - leader_among(&hubs)]);
    let count = under_load(&[new.url("/hooks/in")], |progress| {
        progress();
        old.server.signal(Signal::STOP);
        thread::scope(|scope| {
            // It finds this waiting when it wakes.
            let late = scope
                .spawn(|| old.call("POST", "/entities", json!({ "kind": "note", "name": "Late" })));
            until("the other to lead", || new.get("/status")["role"] == "leader");
            progress();
            old.server.signal(Signal::CONT);
            let (status, notes) =
                (late.join().unwrap().status, new.items("/entities?kind=note").len());
            assert!([(201, 1), (503, 0), (503, 1)].contains(&(status, notes)), "{status} {notes}");
        });
        progress();
    });
    assert_each_once(&hubs, count);
    assert_eq!(old.items("/events"), new.items("/events"));
}

#[test]
fn without_a_quorum_writes_are_refused_and_reads_go_on() {
    let mut cluster = Cluster::start();
    let mut hubs = ["a", "b"].map(|name| cluster.node(name, &occurrences()));
    hubs[0].deliver(0);
    hubs[1].expect("n", 0);
    cluster.servers[..2].iter_mut().for_each(|it| it.server.kill());
    hubs[1].server.kill();
    hubs[1].launch();
    for hub in &hubs {
        until("the trouble to show", || {
            let status = hub.get("/status");
            status["cluster"]["error"].is_string() && status["role"] == "follower"
        });
        assert_eq!(deliver_to(&hub.url("/hooks/in"), 1).unwrap().status, 503);
        assert_eq!(
            hub.call("POST", "/entities", json!({ "kind": "note", "name": "No" })).status,
            503
        );
        assert_eq!(hub.entity("n")["live"]["state"], 0);
        assert_has(hub.run(&["status"]).unwrap(), "It takes no writes: ");
    }
    cluster.servers[..2].iter_mut().for_each(|it| it.server.start());
    hubs[1].deliver(1);
    assert_each_once(&hubs, 2);
}

#[test]
fn a_client_reads_its_own_write_on_any_node() {
    let cluster = Cluster::start();
    let hubs = ["a", "b", "c"].map(|name| cluster.node(name, &occurrences()));
    for turn in 0..12 {
        let (writer, reader) = (&hubs[turn % 3], &hubs[(turn + 1 + turn / 6) % 3]);
        let issued = writer.insist("POST", "/tokens", json!({ "name": "mine", "role": "reader" }));
        let bearer = reader.bearing(issued["token"].as_str().unwrap());
        let (cookie, note) = (bearer.cookie(), writer.make("note", &turn.to_string()));
        assert_eq!(bearer.get(&crate::rig::hub::route(&note)), note);
        assert_eq!(reader.raw("GET", "/api/v1/whoami", &[("Cookie", &cookie)], "").status, 200);
        writer.call("DELETE", &format!("/tokens/{}", issued["id"].as_str().unwrap()), "").ok();
        assert_eq!(bearer.call("GET", "/whoami", "").status, 401);
    }
    // Both the request and its commit are larger than a NATS message can be.
    let large = String::from_iter(
        (0..150_000_u32).map(|it| format!("{:x}", xxhash_rust::xxh3::xxh3_64(&it.to_le_bytes()))),
    );
    hubs[1].hook("in", json!({ "id": "large", "v": large })).ok();
    assert!(hubs[2].entity("large")["live"]["state"] == large);
    hubs[2].remember("The spare key is under the gargoyle");
    assert_has(&hubs[1].post("/recall", json!({ "query": "spare key" }))["items"][0], "gargoyle");
}

#[test]
fn only_the_leader_runs_connectors_and_its_successor_goes_on_where_it_left_off() {
    let (cluster, broker, receiver) =
        (Cluster::start(), Mosquitto::start(), Web::always(Answer::ok("")));
    let forward = format!("[[forward]]\non = ['state']\nurl = '{}'", receiver.url);
    let files = [("shed", broker.input(&["shed/+"]) + &by_topic("event = true") + &forward)];
    let mut hubs = ["a", "b"].map(|name| cluster.node(name, &files));
    let (first, mut client) = (leader_among(&hubs), broker.client());
    hubs[1 - first].until_connected("shed", true);
    assert_eq!(hubs[1 - first].get("/status")["connectors"], json!([]));
    let mut publish = |numbers: std::ops::Range<u32>| {
        client.publish_all(numbers.map(|it| ("shed/n", it.to_string())))
    };
    publish(0..30);
    until("the forward", || receiver.asked().len() >= 30);
    publish(30..60);
    hubs[first].server.kill();
    publish(60..90);
    let heir = &hubs[leader_among(&hubs)];
    assert_eq!(heir.states(&heir.expect("n", 89)), json!(Vec::from_iter(0..90)));
    let sent = || {
        Vec::from_iter(receiver.asked().iter().map(|it| {
            serde_json::from_str::<serde_json::Value>(&it.body).unwrap()["state"].clone()
        }))
    };
    until("the forward", || (0..90).all(|number| sent().contains(&json!(number))));
}
