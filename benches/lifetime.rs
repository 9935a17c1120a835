//! A hub as its log grows: start-up, memory, a rebuild, a day of history and a rule's delay. It reads
//! `/proc`, so it runs on Linux.
//!
//! `cargo bench --bench lifetime [-- CHANGES]`. It fails if start-up or memory grows with the log, or
//! start-up with archived entities.

#[allow(dead_code, reason = "the other benchmarks use the rest")]
mod load;
#[path = "../tests/hub/rig/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the tests use the rest of the rig")]
mod rig;

use std::process::ExitCode;
use std::time::Duration;

use load::{median, memory_mib, millis, rfc3339};
use rig::hub::route;
use rig::{Hub, Mosquitto, WEBHOOK, by_item};
use serde_json::{Value, json};

const SENSORS: u64 = 1_000;
const BATCH: u64 = 10_000;
const ARCHIVED: u64 = 50_000;

/// Ten times the log may take so much more. The rest is for the noise in a short time.
const START_RATIO_MAX: f64 = 1.5;
const START_NOISE_MILLIS: f64 = 30.0;
const GROWTH_MIB_MAX: f64 = 2.0;

const LAMP: &str = "[[entity]]\nkey = '{{ topic_parts[1] }}'\nkind = 'light'\nstate = '{{ value }}'\n\
                    actions.turn_on = { topic = 'out', payload = 'on' }";
const RULE: &str =
    "[[trigger]]\nentity = 'button'\n[[effect]]\naction = 'turn_on'\nentity = 'lamp'";

struct Figures {
    starts: [f64; 2],
    resident: f64,
}

fn main() -> ExitCode {
    let (changes, broker) = (load::changes(1_000_000), Mosquitto::start());
    let mut hub = start(&broker);
    fill(&hub, SENSORS, 0..changes, 10 * changes);
    let usual = measure(&mut hub, &broker, changes, 10 * changes);
    fill(&hub, SENSORS, changes..10 * changes, 10 * changes);
    let long = measure(&mut hub, &broker, 10 * changes, 10 * changes);

    let mut hub = start(&broker);
    fill(&hub, 10 * SENSORS, 0..changes, changes);
    measure(&mut hub, &broker, changes, changes);
    let archived = measure_archive(start(&broker));

    let is_slower =
        |(before, after): (f64, f64)| after > before * START_RATIO_MAX + START_NOISE_MILLIS;
    let starts = usual.starts.into_iter().zip(long.starts);
    ExitCode::from(u8::from(
        starts.chain([archived]).any(is_slower) || long.resident > usual.resident + GROWTH_MIB_MAX,
    ))
}

fn start(broker: &Mosquitto) -> Hub {
    let more = "time = '{{ item.at }}'\narchive_when = 'item.v == \"gone\"'";
    let files = [
        ("in", WEBHOOK.to_owned() + &by_item("value_json", more)),
        ("hall", broker.input(&["in/+"]) + LAMP),
    ];
    let mut hub = Hub::prepare("", &files);
    hub.save_rule("lamp", RULE);
    hub.start();
    hub
}

/// Ten readings a second, so that the last of `all` is about now.
fn time_of(number: u64, all: u64) -> String {
    rfc3339(Duration::from_millis((all - number) * 100))
}

fn fill(hub: &Hub, sensors: u64, numbers: std::ops::Range<u64>, all: u64) {
    for first in numbers.step_by(BATCH as usize) {
        let reading =
            |it: u64| json!({ "id": it % sensors, "v": it % 9_973, "at": time_of(it, all) });
        hub.hook("in", Value::from_iter((first..first + BATCH).map(reading))).ok();
    }
}

fn measure(hub: &mut Hub, broker: &Mosquitto, changes: u64, all: u64) -> Figures {
    let (from, to) = (time_of(changes.saturating_sub(864_000), all), time_of(changes, all));
    let day = format!("{}/history?type=state&from={from}&to={to}", route(&hub.entity("7")));
    let (rows, history) =
        (hub.items(&day).len(), median((0..21).map(|_| millis(|| hub.get(&day)))));
    let (entities, delay) = (hub.items("/entities?kind=sensor").len(), rule_delay(hub, broker));
    hub.stop();
    let rebuild = millis(|| hub.run(&["rebuild"]).unwrap()) / 1e3;
    hub.start();
    let clean = start_up(hub, Hub::stop);
    let resident = memory_mib(hub.server.id(), "VmRSS:");
    // A crash finds half a checkpoint's worth of events to replay, on average.
    let noise = |it: u64| json!({ "id": "noise", "v": it, "at": time_of(0, 0) });
    (0..5).for_each(|_| drop(hub.hook("in", Value::from_iter((0..BATCH).map(noise))).ok()));
    let crashed = start_up(hub, |hub| hub.server.kill());
    println!("{changes} changes to {entities} sensors");
    println!(
        "  Start-up: {clean:.0} ms, and {crashed:.0} ms after a crash; then {resident:.1} MiB"
    );
    println!("  Rebuild: {rebuild:.1} s");
    println!("  A day of one sensor's history, {rows} rows: {history:.1} ms");
    println!("  From a message to a rule's command: {delay:.1} ms");
    Figures { starts: [clean, crashed], resident }
}

/// Until it answers.
fn start_up(hub: &mut Hub, end: fn(&mut Hub)) -> f64 {
    let mut once = || {
        end(hub);
        millis(|| hub.launch())
    };
    let time = median((0..7).map(|_| once()));
    hub.until_connected("hall", true);
    std::thread::sleep(Duration::from_secs(1));
    time
}

fn rule_delay(hub: &Hub, broker: &Mosquitto) -> f64 {
    let (mut button, mut lamp) = (broker.client(), broker.client());
    button.publish_all([("in/lamp", "off"), ("in/button", "ready")]);
    hub.expect("button", "ready");
    std::thread::sleep(Duration::from_secs(1));
    lamp.subscribe("out");
    let press = |number: u32| {
        std::thread::sleep(Duration::from_millis(50));
        millis(|| {
            button.publish("in/button", number.to_string());
            lamp.next_message()
        })
    };
    median((0..51).map(press))
}

/// Gives the time of a start without them, and with them.
fn measure_archive(mut hub: Hub) -> (f64, f64) {
    fill(&hub, SENSORS, 0..BATCH, BATCH);
    for value in [json!(1), json!("gone")] {
        let item = |it: u64| json!({ "id": format!("old {it}"), "v": value, "at": time_of(0, 0) });
        hub.hook("in", Value::from_iter((0..ARCHIVED).map(item))).ok();
    }
    let before = start_up(&mut hub, Hub::stop);
    let resident = memory_mib(hub.server.id(), "VmRSS:");
    let unpacking = millis(|| hub.get("/entities?status=archived&limit=1"));
    let purge = millis(|| hub.run(&["purge", "--archived-for", "0s", "--yes"]).unwrap()) / 1e3;
    assert_eq!(hub.get("/storage")["archived"], 0);
    let after = start_up(&mut hub, Hub::stop);
    println!(
        "With {ARCHIVED} archived: start-up {before:.0} ms and {resident:.1} MiB, the first read of one {unpacking:.0} ms, \
         a purge {purge:.1} s, and then start-up {after:.0} ms"
    );
    (after, before)
}
