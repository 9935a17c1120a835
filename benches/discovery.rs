//! What discovery costs: the same readings through a hand-written mapping and through announced
//! sensors, then among fifty times as many. It reads `/proc`, so it runs on Linux.
//!
//! `cargo bench --bench discovery [-- CHANGES]`. It fails if Cairn misses one of its targets.

#[allow(dead_code, reason = "the other benchmarks use the rest")]
mod load;
#[path = "../tests/hub/rig/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the tests use the rest of the rig")]
mod rig;

use std::process::ExitCode;

use load::{Load, cpu_micros, memory_mib};
use rig::{Hub, Mosquitto, until};
use serde_json::json;

const FEW: u64 = 1_000;
const MANY: u64 = 50_000;
const SENSORS_PER_DEVICE: u64 = 10;
const ROUNDS: usize = 3;

const DISCOVERED_RATIO_MAX: f64 = 1.25;
const MANY_RATIO_MAX: f64 = 1.5;

#[derive(Clone, Copy)]
struct Case {
    name: &'static str,
    is_discovered: bool,
    sensors: u64,
    reporting: u64,
}

/// The first three have the same load. The last spreads it, so that little is found in a cache.
const CASES: [Case; 4] = [
    Case { name: "1,000 hand-mapped", is_discovered: false, sensors: FEW, reporting: FEW },
    Case { name: "1,000 discovered", is_discovered: true, sensors: FEW, reporting: FEW },
    Case {
        name: "50,000, of which 1,000 report",
        is_discovered: true,
        sensors: MANY,
        reporting: FEW,
    },
    Case { name: "50,000 that all report", is_discovered: true, sensors: MANY, reporting: MANY },
];

const MAPPING: &str = r#"
[[entity]]
key = "{{ topic_parts[1] }}"
kind = "sensor"
name = "Temperature {{ topic_parts[1] }}"
state = "{{ value_json.temperature }}"
type = "number"
unit = "°C"
"#;

fn main() -> ExitCode {
    let changes = load::changes(2_000_000);
    // The cases take turns, so that a busy spell on the machine falls on all of them.
    let rounds: Vec<_> = (0..ROUNDS).map(|_| CASES.map(|case| measure(case, changes))).collect();
    println!("{changes} changes, the median of {ROUNDS} rounds");
    let [mapped, few, many, spread] = [0, 1, 2, 3].map(|case| {
        let mut figures: Vec<(f64, f64)> = rounds.iter().map(|round| round[case]).collect();
        figures.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (Case { name, .. }, (cpu, resident)) = (CASES[case], figures[ROUNDS / 2]);
        let (least, most) = (figures[0].0, figures[ROUNDS - 1].0);
        println!("{name}: {cpu:.2} µs ({least:.2} to {most:.2}), {resident:.0} MiB");
        cpu
    });
    let ratios = [
        ("Discovered against hand-mapped", few / mapped, DISCOVERED_RATIO_MAX),
        ("Many against few", many / few, MANY_RATIO_MAX),
    ];
    for (name, ratio, limit) in ratios {
        println!("{name}: {ratio:.2} (the limit is {limit})");
    }
    println!("Many that all report against few: {:.2}", spread / few);
    ExitCode::from(u8::from(ratios.iter().any(|(_, ratio, limit)| ratio > limit)))
}

/// Gives the CPU microseconds for each change, and the resident MiB at the end.
fn measure(Case { is_discovered, sensors, reporting, .. }: Case, changes: u64) -> (f64, f64) {
    let broker = Mosquitto::start();
    let file = match is_discovered {
        true => broker.input(&[]) + "discovery = [\"homeassistant\"]\n",
        false => broker.input(&["bench/+"]) + MAPPING,
    };
    let (mut hub, mut load) = (Hub::prepare("", &[("bench", file)]), Load::new(&broker, sensors));
    hub.start();
    if is_discovered {
        broker.client().publish_all((0..sensors).map(announcement));
        hub.until_received("bench", sensors);
    }
    // A subscription takes a moment, and a reading from before it is lost.
    let last = (sensors - 1).to_string();
    until("the last sensor to be heard", || {
        load.report(sensors - 1..sensors);
        std::thread::sleep(std::time::Duration::from_secs(2));
        !hub.entity(&last)["live"]["state"].is_null()
    });
    let received = || hub.connector("bench")["received"].as_u64().unwrap();
    let base = received() + sensors;
    load.report(0..sensors);
    hub.until_received("bench", base);

    load.stride = sensors / reporting;
    let (before, seq) = (cpu_micros(hub.server.id()), hub.seq());
    load.send(changes, |wanted| hub.until_received("bench", base + wanted));
    let spent = cpu_micros(hub.server.id()) - before;
    assert_eq!(hub.seq() - seq, changes, "each reading is one event");
    (spent / changes as f64, memory_mib(hub.server.id(), "VmRSS:"))
}

fn announcement(sensor: u64) -> (String, String) {
    let device = sensor / SENSORS_PER_DEVICE;
    let config = json!({
        "unique_id": sensor.to_string(), "name": format!("Temperature {sensor}"),
        "device": { "identifiers": [format!("probe{device}")], "name": format!("Probe {device}") },
        "device_class": "temperature", "state_class": "measurement", "unit_of_measurement": "°C",
        "state_topic": format!("bench/{sensor}"),
        "value_template": "{{ value_json[\"temperature\"] }}",
    });
    (format!("homeassistant/sensor/{sensor}/config"), config.to_string())
}
