//! What idle connections, streams that are not read and a flood cost in memory, and how long a webhook
//! waits meanwhile. It reads `/proc`, so it runs on Linux.
//!
//! `cargo bench --bench strain`. It fails if memory keeps growing, or a webhook waits for long.

#[allow(dead_code, reason = "the other benchmarks use the rest")]
mod load;
#[path = "../tests/hub/rig/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the tests use the rest of the rig")]
mod rig;

use std::process::ExitCode;
use std::thread::{self, sleep};
use std::time::Duration;

use load::{Load, median, memory_mib, millis};
use rig::strain::{idle_connections, stalled_stream};
use rig::{Hub, Mosquitto, WEBHOOK, by_id, mapping};
use serde_json::json;

const SENSORS: u64 = 1_000;
const FLOOD: u64 = 500_000;
const STREAMS: usize = 10;
const MORE_MIB_MAX: f64 = 64.0;
const WAIT_MILLIS_MAX: f64 = 1_000.0;

fn main() -> ExitCode {
    let broker = Mosquitto::start();
    let flood =
        broker.input(&["bench/+"]) + &mapping("topic_parts[1]", "value_json.temperature", "");
    let mut hub = Hub::prepare("", &[("bench", flood), ("in", WEBHOOK.to_owned() + &by_id(""))]);
    hub.start();
    let mut load = Load::new(&broker, SENSORS);
    load.report(0..SENSORS);
    hub.until_received("bench", SENSORS);
    let usual = measure("Nothing else", &hub, || sleep(Duration::from_secs(2))).0;

    let idle = idle_connections(hub.server.port, 1_000, "GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n");
    let mut all = vec![measure("1,000 idle connections", &hub, || sleep(Duration::from_secs(2)))];
    drop(idle);
    // The publisher does not wait for the hub, so the broker always has more.
    let mut flood = |round: u64| {
        load.send(FLOOD, |_| {});
        hub.until_received("bench", SENSORS + round * FLOOD);
    };
    all.push(measure("A flood", &hub, || flood(1)));
    let _streams = Vec::from_iter((0..STREAMS).map(|_| stalled_stream(&hub)));
    all.push(measure("Another, with 10 streams that are not read", &hub, || flood(2)));
    let is_missed =
        |(mib, wait): &(f64, f64)| mib - usual > MORE_MIB_MAX || *wait > WAIT_MILLIS_MAX;
    ExitCode::from(u8::from(all.iter().any(is_missed)))
}

/// Gives the most that was resident during some work, and the longest wait.
fn measure(name: &str, hub: &Hub, work: impl FnOnce() + Send) -> (f64, f64) {
    let (mut resident, mut waits) = (0.0_f64, Vec::new());
    thread::scope(|scope| {
        let work = scope.spawn(work);
        while !work.is_finished() {
            waits.push(millis(|| hub.hook("in", json!({ "id": "bell", "v": waits.len() })).ok()));
            resident = resident.max(memory_mib(hub.server.id(), "VmRSS:"));
            sleep(Duration::from_millis(100));
        }
    });
    let (usual, longest) =
        (median(waits.iter().copied()), waits.iter().copied().fold(0.0, f64::max));
    println!(
        "{name}: {resident:.1} MiB; a webhook takes {usual:.1} ms, and {longest:.0} ms at most"
    );
    (resident, longest)
}
