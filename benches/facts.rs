//! What many facts cost a read of the past, what an idle space costs, and how ingest fares during
//! an erasure. It reads `/proc`, so it runs on Linux.
//!
//! `cargo bench --bench facts`. It fails if Cairn misses a target.

#[allow(dead_code, reason = "the other benchmarks use the rest")]
mod load;
#[path = "../tests/hub/rig/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the tests use the rest of the rig")]
mod rig;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use load::{cpu_micros, memory_mib};
use rig::Hub;
use rig::access::lamps;
use serde_json::{Value, json};

const FACTS_EACH: u64 = 10;
const READS: u64 = 20_000;
const SPACES: u32 = 50;
const RATIO_MAX: f64 = 2.0;
const SPACE_MIB_MAX: f64 = 2.0;

fn main() -> ExitCode {
    let (few, many) = (filled(10_000), filled(1_000_000));
    let [few_micros, many_micros] = [(&few, 10_000), (&many, 1_000_000)].map(|(hub, facts)| {
        let micros = read_the_past(hub, facts / FACTS_EACH);
        let resident = memory_mib(hub.server.id(), "VmRSS:");
        println!("{facts} facts: {micros:.0} µs a read, in {resident:.0} MiB");
        micros
    });
    let (ratio, space_mib) = (many_micros / few_micros, idle_space_mib());
    println!("Many against few: {ratio:.2} (the limit is {RATIO_MAX})");
    println!("An idle space: {space_mib:.2} MiB (the limit is {SPACE_MIB_MAX})");
    let stored = ingest_during_an_erasure(&many);
    ExitCode::from(u8::from(ratio > RATIO_MAX || space_mib > SPACE_MIB_MAX || stored < 10))
}

/// Of what the event `seq` makes.
fn id(seq: u64) -> String {
    format!("e{:x}", seq << 20)
}

/// Each person moves once a year, for ten years. They come in by an import, which is quickest.
fn filled(facts: u64) -> Hub {
    let (hub, people) = (Hub::one("lamps", lamps()), facts / FACTS_EACH);
    let line = |seq: u64| {
        let (year, subject) = (2010 + (seq - 1) / people, id((seq - 1) % people + 1));
        let claim =
            json!({ "subject": subject, "predicate": "lives_in", "value": seq.to_string() });
        let change = match seq <= people {
            true => json!({ "created": { "entity": subject, "kind": "contact", "name": subject } }),
            false => json!({ "fact_asserted": { "fact": id(seq), "claim": claim } }),
        };
        let (at, source) = (format!("{year}-01-01T00:00:00Z"), json!({ "origin": "user_input" }));
        let event = json!({
            "seq": seq, "recorded_at": at, "valid_at": at, "source": source,
            "cause": { "request": "POST /api/v1/facts" }, "change": change,
        });
        format!("{event}\n")
    };
    let (lines, events) = (String::from_iter((1..=people + facts).map(line)), people + facts);
    let first = json!({ "format": "cairn-export", "version": 1 });
    hub.call("POST", "/import", format!("{first}\n{lines}{}", json!({ "events": events }))).ok();
    hub
}

/// Gives the hub's CPU microseconds for an entity and its facts, as of a past point on both axes.
fn read_the_past(hub: &Hub, people: u64) -> f64 {
    let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
    let (token, before) = (hub.authorization(), cpu_micros(hub.server.id()));
    let get = |path: String| -> Value {
        let when = "valid_at=2014-06-01T00:00:00Z&known_at=2017-06-01T00:00:00Z";
        let request = agent.get(hub.url(&format!("/api/v1{path}{when}")));
        let reply = request.header("Authorization", &token).call().unwrap();
        serde_json::from_reader(reply.into_body().into_reader()).unwrap()
    };
    for read in 0..READS {
        let person = read * 7_919 % people + 1;
        assert_eq!(get(format!("/entities/{}?", id(person)))["kind"], "contact");
        let facts = get(format!("/facts?subject={}&", id(person)));
        assert_eq!(facts["items"][0]["value"], (4 * people + person).to_string());
    }
    (cpu_micros(hub.server.id()) - before) / READS as f64
}

fn idle_space_mib() -> f64 {
    let hub = Hub::with(&[]);
    let resident = || {
        std::thread::sleep(Duration::from_secs(2));
        memory_mib(hub.server.id(), "VmRSS:")
    };
    let before = resident();
    for number in 0..SPACES {
        hub.space(&format!("s{number}")).get("/entities");
    }
    (resident() - before) / f64::from(SPACES)
}

/// Gives how many webhooks were stored meanwhile, one after another.
fn ingest_during_an_erasure(hub: &Hub) -> usize {
    let (began, mut waits) = (Instant::now(), Vec::new());
    std::thread::scope(|scope| {
        let erasure = scope.spawn(|| hub.post(&format!("/entities/{}/erase", id(1)), json!({})));
        while !erasure.is_finished() {
            let sent = Instant::now();
            hub.hook("lamps", json!({ "id": "dial", "v": waits.len(), "room": "Hall" })).ok();
            waits.push(sent.elapsed());
        }
    });
    waits.sort();
    let (took, median, most) = (began.elapsed(), waits[waits.len() / 2], waits[waits.len() - 1]);
    let stored = waits.len();
    println!(
        "An erasure: {took:.1?}, with {stored} webhooks, median {median:.1?}, most {most:.1?}"
    );
    stored
}
