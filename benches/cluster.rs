//! A cluster of two hubs and three NATS servers on one machine: its ingest against a single hub's, and
//! how long writes stop when parts of it die.
//!
//! `cargo bench --bench cluster [-- CHANGES]`. It fails if Cairn misses a target.

#[allow(dead_code, reason = "the other benchmarks use the rest")]
mod load;
#[path = "../tests/hub/rig/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the tests use the rest of the rig")]
mod rig;

use std::process::ExitCode;

use load::{Load, millis};
use rig::cluster::{Cluster, leader_among};
use rig::{Hub, Mosquitto, WEBHOOK, by_id, mapping};

const SENSORS: u64 = 1_000;
const SHARE_MIN: f64 = 1.0 / 3.0;
const PAUSE_SECONDS_MAX: f64 = 15.0;

fn main() -> ExitCode {
    let (changes, broker) = (load::changes(500_000), Mosquitto::start());
    let bench = |broker: &Mosquitto| {
        broker.input(&["bench/+"]) + &mapping("topic_parts[1]", "value_json.temperature", "")
    };
    let mut hub = Hub::prepare("", &[("bench", bench(&broker))]);
    hub.start();
    let alone = rate(&hub, &hub, &broker, changes);
    drop((hub, broker));

    let (broker, mut cluster) = (Mosquitto::start(), Cluster::start());
    let files = [("bench", bench(&broker)), ("in", WEBHOOK.to_owned() + &by_id(""))];
    let mut hubs = ["a", "b"].map(|name| cluster.node(name, &files));
    let together =
        rate(&hubs[leader_among(&hubs)], &hubs[1 - leader_among(&hubs)], &broker, changes);
    println!(
        "Changes a second: {alone:.0} alone, and {together:.0} in a cluster: {:.2} of that",
        together / alone
    );

    let cases = [
        ("the leading hub", true, false),
        ("the stream's server", false, true),
        ("both", true, true),
    ];
    let mut longest = 0.0_f64;
    for ((name, kills_hub, kills_server), number) in cases.into_iter().cycle().zip(0..9) {
        let (leader, server) = (leader_among(&hubs), &mut cluster.stream_leader().server);
        let killed = [(kills_hub, &mut hubs[leader].server), (kills_server, server)];
        killed.into_iter().filter(|(goes, _)| *goes).for_each(|(_, it)| it.kill());
        let seconds = millis(|| hubs[1 - leader].deliver(number)) / 1e3;
        println!("After killing {name}, writes resume in {seconds:.1} s");
        longest = longest.max(seconds);
        let all =
            cluster.servers.iter_mut().map(|it| &mut it.server).chain([&mut hubs[leader].server]);
        all.filter(|it| !it.is_running()).for_each(|it| it.start());
        hubs.iter().for_each(|hub| drop(hub.leader()));
        std::thread::sleep(std::time::Duration::from_secs(5));
    }
    ExitCode::from(u8::from(together / alone < SHARE_MIN || longest > PAUSE_SECONDS_MAX))
}

/// Until the follower has them too.
fn rate(leader: &Hub, follower: &Hub, broker: &Mosquitto, changes: u64) -> f64 {
    let mut load = Load::new(broker, SENSORS);
    leader.until_connected("bench", true);
    load.report(0..SENSORS);
    leader.until_received("bench", SENSORS);
    let took = millis(|| {
        load.send(changes, |wanted| leader.until_received("bench", SENSORS + wanted));
        assert_eq!(follower.history(&follower.entity("7"), "state").len(), load.sent[7]);
    });
    changes as f64 / took * 1e3
}
