//! A month of 20 sensors under a rule that keeps a week, thinned each day while readings go on. The hub's
//! clock cannot be moved, so each day's readings are more recent and its rule a day shorter.
//!
//! `cargo bench --bench retention [-- CHANGES]`, for each day. It fails unless the size levels off.

#[allow(dead_code, reason = "the other benchmarks use the rest")]
mod load;
#[path = "../tests/hub/rig/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the tests use the rest of the rig")]
mod rig;

use std::fs;
use std::process::ExitCode;
use std::thread;
use std::time::Duration;

use load::{WAVE, millis, rfc3339};
use rig::{Hub, WEBHOOK, by_item};
use serde_json::{Value, json};

const SENSORS: u64 = 20;
const DAYS: u64 = 30;
const KEPT_DAYS: u64 = 7;
const GROWTH_MAX: f64 = 1.15;

fn main() -> ExitCode {
    let changes = load::changes(200_000);
    let file = WEBHOOK.to_owned() + &by_item("value_json", "time = '{{ item.at }}'\nunit = '°C'");
    let mut hub = Hub::prepare("", &[("in", file)]);
    let (settings, mut sizes) = (fs::read_to_string(hub.path("cairn.toml")).unwrap(), Vec::new());
    for day in 1..=DAYS {
        let rule = format!("[[retention]]\nkeep = '{}d'", DAYS - day + KEPT_DAYS);
        fs::write(hub.path("cairn.toml"), format!("{settings}\n{rule}")).unwrap();
        hub.start();
        fill(&hub, day, changes);
        let (took, wait) = thin(&hub);
        let bytes = &hub.get("/storage")["bytes"];
        let mib = (bytes["log"].as_f64().unwrap() + bytes["views"].as_f64().unwrap()) / 1_048_576.0;
        println!(
            "Day {day}: {mib:.1} MiB; thinning took {took:.1} s, and a webhook {wait:.0} ms at most"
        );
        sizes.push(mib);
        hub.stop();
    }
    hub.run(&["verify"]).unwrap();
    let most = |days: &[f64]| days.iter().copied().fold(0.0, f64::max);
    ExitCode::from(u8::from(most(&sizes[20..]) > most(&sizes[..20]) * GROWTH_MAX))
}

fn fill(hub: &Hub, day: u64, changes: u64) {
    let reading = |number: u64| {
        let ago = Duration::from_hours(24)
            .mul_f64((DAYS - day + 1) as f64 - number as f64 / changes as f64);
        let level = xxhash_rust::xxh3::xxh3_64(&(day * changes + number).to_le_bytes()) % 1_000;
        json!({ "id": number % SENSORS, "v": 15.0 + level as f64 / 128.0, "at": rfc3339(ago) })
    };
    for first in (0..changes).step_by(WAVE as usize) {
        hub.hook("in", Value::from_iter((first..first + WAVE).map(reading))).ok();
    }
}

/// Gives its seconds, and the longest that a webhook took meanwhile.
fn thin(hub: &Hub) -> (f64, f64) {
    thread::scope(|scope| {
        let (thinning, mut longest) =
            (scope.spawn(|| millis(|| hub.post("/storage/thin", json!({})))), 0.0_f64);
        while !thinning.is_finished() {
            let reading = json!([{ "id": "live", "v": hub.seq(), "at": rfc3339(Duration::ZERO) }]);
            longest = longest.max(millis(|| hub.hook("in", reading).ok()));
            thread::sleep(Duration::from_millis(20));
        }
        (thinning.join().unwrap() / 1e3, longest)
    })
}
