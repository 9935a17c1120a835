//! The Knowledge page's list among few entities and many, and a chart of a million readings.
//!
//! `cargo bench --bench page`. It fails if Cairn misses a target.

#[path = "../tests/hub/rig/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the tests use the rest of the rig")]
mod rig;

use std::process::ExitCode;
use std::time::Instant;

use chrono::{TimeDelta, Utc};
use rig::hub::id;
use rig::{Hub, WEBHOOK, by_item};
use serde_json::{Value, json};

const READINGS: i64 = 1_000_000;
const BATCH: usize = 5_000;
const RATIO_MAX: f64 = 2.0;
const POINTS_MAX: usize = 200;

fn main() -> ExitCode {
    let [few, many] = [500, 50_000].map(|count| {
        let hub = fed((0..count).map(|at| json!({ "id": at, "v": at % 30, "at": Utc::now() })));
        assert_eq!(hub.entity(&(count - 1).to_string())["kind"], "sensor");
        timed(&hub, "/knowledge", 300).0
    });
    let ratio = many / few;
    println!("The list: {few:.2} ms among 500, {many:.2} ms among 50,000: {ratio:.2} times");

    let first = Utc::now() - TimeDelta::seconds(READINGS * 30);
    let reading =
        |at| json!({ "id": "a", "v": at % 977, "at": first + TimeDelta::seconds(at * 30) });
    let hub = fed((0..READINGS).map(reading));
    let (took, page) =
        timed(&hub, &format!("/knowledge/entities/{}?range=year", id(&hub.entity("a"))), 5);
    let line = page.split("class=\"mean\" d=\"").nth(1).unwrap().split('"').next().unwrap();
    let points = line.matches(['M', 'L']).count();
    println!("A chart of {READINGS} readings: {points} points, {} bytes, {took:.2} ms", page.len());
    if ratio <= RATIO_MAX && points <= POINTS_MAX { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn fed(readings: impl Iterator<Item = Value>) -> Hub {
    let mapping = by_item("value_json", "time = '{{ item.at }}'");
    let hub = Hub::one("feed", format!("{WEBHOOK}{mapping}"));
    for batch in Vec::from_iter(readings).chunks(BATCH) {
        hub.hook("feed", json!(batch)).ok();
    }
    hub
}

/// The median in milliseconds, and the page.
fn timed(hub: &Hub, path: &str, rounds: usize) -> (f64, String) {
    let cookie = hub.token("owner", json!({})).cookie();
    let fetch = || hub.raw("GET", path, &[("Cookie", &cookie)], "");
    let time = |_| {
        let began = Instant::now();
        assert_eq!(fetch().status, 200);
        began.elapsed()
    };
    let mut times = Vec::from_iter((0..rounds).map(time));
    times.sort_unstable();
    (times[rounds / 2].as_secs_f64() * 1e3, fetch().text)
}
