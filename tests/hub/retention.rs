//! Retention rules, purging, and seeing what takes the room.

use std::fs;

use chrono::{DurationRound, SecondsFormat, TimeDelta, Utc};
use serde_json::{Value, json};

use crate::rig::hub::{id, route};
use crate::rig::{Hub, WEBHOOK, assert_has, by_id, by_item, each};

const TIMED: &str = "time = '{{ item.at }}'\nattributes.n = '{{ item.v }}'";

fn hub(rules: &str, more: &str) -> Hub {
    let file = WEBHOOK.to_owned() + &by_item("value_json", &format!("{TIMED}\n{more}"));
    let settings = format!("commit_interval = '50ms'\ntimezone = 'Asia/Kolkata'\n{rules}");
    let mut hub = Hub::prepare(&settings, &[("in", file.clone()), ("other", file)]);
    hub.start();
    hub
}

/// So many minutes after the start of a day that was ten days ago.
fn at(minutes: i64) -> String {
    let start = (Utc::now() - TimeDelta::days(10)).duration_trunc(TimeDelta::days(1)).unwrap();
    (start + TimeDelta::minutes(minutes)).to_rfc3339_opts(SecondsFormat::Secs, true)
}

fn send(hub: &Hub, to: &str, key: &str, readings: impl IntoIterator<Item = (i64, Value)>) {
    let item = |(minutes, value)| json!({ "id": key, "v": value, "at": at(minutes) });
    hub.hook(to, readings.into_iter().map(item).collect::<Value>()).ok();
}

fn thin(hub: &Hub) -> Value {
    hub.post("/storage/thin", json!({}))["entities"].clone()
}

fn change_rules(hub: &mut Hub, from: &str, to: &str) {
    let settings = fs::read_to_string(hub.path("cairn.toml")).unwrap();
    fs::write(hub.path("cairn.toml"), settings.replace(from, to)).unwrap();
    hub.restart();
}

#[test]
fn a_meter_s_statistics_outlast_its_readings() {
    let mut hub = hub("[[retention]]\nkeep = '7d'", "unit = 'kWh'");
    // Every 20 minutes for nine days, with a false zero, a gap, a silent day and a reset.
    let reading = |step: i64| match step {
        30 => json!(0),
        50 | 51 => json!(null),
        _ => json!((step % 190 * 25 + 1_000 * i64::from(step < 190)) as f64 / 100.0),
    };
    let steps = (0..650).filter(|step| !(70..140).contains(step));
    send(&hub, "in", "meter", steps.map(|step| (step * 20, reading(step))));
    let meter = hub.entity("meter");
    hub.state(&meter, "installed_by", "Ana");
    let figures = |hub: &Hub| {
        let of = |every| {
            let path = format!(
                "{}/statistics?from={}&to={}&every={every}",
                route(&meter),
                at(-330),
                at(13_000)
            );
            let mut buckets = hub.items(&path);
            buckets.iter_mut().for_each(|it| {
                it["mean"] = it["mean"].as_f64().map(|it| format!("{it:.6}")).into()
            });
            buckets
        };
        json!([of("1h"), of("1d"), hub.get(&route(&meter)), hub.values(&meter, "installed_by")])
    };
    let before = figures(&hub);
    assert_eq!(each(before[1].as_array().unwrap(), "false_readings")[0], 1);

    for keep in ["7d", "3d"] {
        change_rules(&mut hub, "7d", keep);
        let readings = hub.history(&meter, "state").len();
        assert_eq!((thin(&hub), thin(&hub)), (json!(1), json!(0)));
        assert!(hub.history(&meter, "state").len() < readings - 100);
        assert_eq!(hub.history(&meter, "attributes").len(), hub.history(&meter, "state").len());
        assert_eq!(figures(&hub), before);
    }
    assert_eq!(hub.history(&meter, "summary")[0]["summary"]["readings"], 2);
    assert!(hub.get(&format!("{}?valid_at={}", route(&meter), at(100)))["live"]["state"].is_null());
    hub.space("copy").call("POST", "/import", hub.export()).ok();
    hub.stop();
    hub.run(&["verify"]).unwrap();
    hub.run(&["rebuild"]).unwrap();
    hub.start();
    assert_eq!(figures(&hub), before);

    change_rules(&mut hub, "'3d'", "'3d'\nthen = 'drop'");
    assert_eq!((thin(&hub), hub.history(&meter, "summary").len()), (json!(1), 0));
}

#[test]
fn the_first_rule_that_fits_counts_and_the_present_always_stays() {
    let rules = "[[retention]]\nconnector = 'other'\nkeep = 'forever'\n\
                 [[retention]]\nspace = 'ben'\nkeep = '1h'\n\
                 [[retention]]\nkind = 'light'\nkeep = '1h'\n\
                 [[retention]]\nkind = 'sensor'\nkeep = '2d'\nthen = 'drop'";
    let mut hub = hub(rules, "");
    let words =
        || ["oldest-heron", "b", "c"].into_iter().zip(0..).map(|(word, at)| (at, json!(word)));
    send(&hub, "in", "dropped", words());
    send(&hub, "other", "kept", words().skip(1));
    send(&hub, "in", "recent", words().skip(1).chain([(13_500, json!("d"))]));
    send(&hub, "in", "late", [(14_000, json!("now"))]);
    send(&hub, "in", "late", words());
    assert_has(hub.run(&["storage", "thin"]).unwrap(), "Thinned the old readings of 3 entities.");
    let states = ["dropped", "kept", "recent", "late"].map(|key| hub.states(&hub.entity(key)));
    assert_eq!(json!(states), json!([["c"], ["b", "c"], ["c", "d"], ["c", "now"]]));
    assert!(!hub.export().contains("oldest-heron"));
    hub.stop();
    hub.run(&["verify"]).unwrap();
}

#[test]
fn the_size_levels_off_while_readings_go_on() {
    let mut hub = hub("[[retention]]\nkeep = '11d'\nthen = 'drop'", "");
    let mut sizes = Vec::new();
    // The hub's clock cannot be moved, so each day is more recent and the rule a day shorter.
    for day in 0..8 {
        let noise =
            |it: i64| format!("{:x}", xxhash_rust::xxh3::xxh3_128(&it.to_le_bytes())).repeat(2);
        for key in 0..4 {
            let readings =
                (day * 1_440..(day + 1) * 1_440).map(|it| (it, json!(noise(it * 4 + key))));
            send(&hub, "in", &key.to_string(), readings);
        }
        std::thread::scope(|scope| {
            scope.spawn(|| {
                (0..20).for_each(|it| send(&hub, "in", "live", [(14_400, json!(day * 20 + it))]))
            });
            thin(&hub);
        });
        change_rules(&mut hub, &format!("'{}d'", 11 - day), &format!("'{}d'", 10 - day));
        let bytes = &hub.get("/storage")["bytes"];
        sizes.push(bytes["log"].as_u64().unwrap() + bytes["views"].as_u64().unwrap());
    }
    assert!(sizes[7] < sizes[2] * 5 / 4, "{sizes:?}");
    assert_eq!(hub.states(&hub.entity("live")), json!(Vec::from_iter(0..160)));

    change_rules(&mut hub, "'3d'", "'1h'");
    thin(&hub);
    let bytes = &hub.get("/storage")["bytes"];
    assert!(
        bytes["log"].as_u64().unwrap() + bytes["views"].as_u64().unwrap() < sizes[7] / 3,
        "{bytes} {sizes:?}"
    );
}

#[test]
fn a_wrong_rule_is_refused_by_its_line_and_none_means_that_nothing_goes() {
    let faults = [
        ("keep = '6m'", ":4: retention.keep: \"6m\" must be \"forever\", or an hour or more"),
        ("keep = '7d'\nthen = 'delete'", ":5: retention.then: "),
        ("keep = '7d'\nkind = 'Sensor'", ":5: retention.kind: \"Sensor\" must be in lower case"),
        ("kind = 'sensor'", "keep"),
    ];
    for (rule, fault) in faults {
        assert_has(
            Hub::prepare(&format!("[[retention]]\n{rule}"), &[]).run(&["serve"]).unwrap_err(),
            fault,
        );
    }
    let hub = hub("", "");
    assert_has(hub.run(&["storage", "thin"]).unwrap_err(), "no retention rule");
    assert_eq!(hub.agent().call("POST", "/storage/thin", "").status, 403);
}

#[test]
fn the_noisiest_entities_are_listed() {
    let hub = hub("", "");
    send(&hub, "in", "chatty", (0..50).map(|it| (it, json!(it))));
    send(&hub, "other", "quiet", (0..5).map(|it| (it, json!(it))));
    let storage = hub.get("/storage?limit=2");
    assert_eq!(each(storage["noisiest"].as_array().unwrap(), "name"), json!(["chatty", "quiet"]));
    assert_eq!(each(storage["by_connector"].as_array().unwrap(), "name"), json!(["in", "other"]));
    assert!(storage["noisiest"][0]["changes"].as_u64() > Some(100));
    assert_has(hub.run(&["storage"]).unwrap(), "chatty");
    assert_eq!(hub.agent().call("GET", "/storage", "").status, 404);
}

#[test]
fn a_purge_takes_only_what_is_long_archived_and_frees_the_connector_s_limit() {
    let more = "device = { key = '{{ item.of }}' }\narchive_when = 'item.v == 0'";
    let file = format!("limits.entities = 8\n{WEBHOOK}{}", by_item("value_json", more));
    let mut hub = Hub::one("in", file);
    let report = |keys: &str, value: u8| {
        let item = |key: char| json!({ "id": key, "v": value, "of": if key < 'c' { "box" } else { "hall" } });
        hub.hook("in", Value::from_iter(keys.chars().map(item)))
    };
    report("abcdef", 1).ok();
    let (known, replaced) = (hub.entity("c"), hub.entity("d"));
    hub.state(&known, "bought_from", "the market");
    hub.post(&format!("{}/replace", route(&replaced)), json!({ "with": id(&hub.entity("e")) }));
    report("abcf", 0).ok();
    assert!(report("g", 1).status >= 400);

    assert_has(hub.run(&["purge", "--yes"]).unwrap(), "Nothing that was archived before");
    assert_has(
        hub.run(&["purge", "--archived-for", "0s", "--connector", "else"]).unwrap(),
        "Nothing",
    );
    assert_has(hub.run(&["purge", "--archived-for", "0s"]).unwrap_err(), "4 entities go");
    assert_has(hub.run(&["purge", "--archived-for", "0s", "--yes"]).unwrap(), "Purged 4 entities.");
    report("g", 1).ok();
    assert_eq!((hub.keys("active"), hub.keys("archived")), ("eg".into(), "c".into()));
    hub.stop();
    hub.run(&["verify"]).unwrap();
}

#[test]
fn archived_entities_that_a_restart_has_left_packed_behave_as_before() {
    let mapping = by_id("archive_when = 'value_json.v == \"gone\"'\ntime = '{{ value_json.at }}'");
    let mut hub = Hub::one("in", format!("{WEBHOOK}{mapping}[limits]\nentities = 4"));
    let report = |hub: &Hub, id: &str, value: Value, at: u64| {
        hub.hook("in", json!({ "id": id, "v": value, "at": 1_700_000_000 + at }))
    };
    for (round, ids) in [(0, ["a", "b"]), (1, ["c", "d"])] {
        ids.iter().for_each(|id| drop(report(&hub, id, json!(round), 10).ok()));
        report(&hub, ids[0], json!("gone"), 20).ok();
        hub.restart();
    }
    let archived = hub.items("/entities?status=archived");
    assert_eq!((hub.keys("active"), hub.keys("archived")), ("bd".into(), "ac".into()));
    report(&hub, "e", json!(1), 10);
    assert_eq!(hub.entity("e"), Value::Null, "they still count towards the limit");

    hub.restart();
    report(&hub, "a", json!(7), 5).ok();
    assert_eq!(hub.get(&route(&archived[0]))["live"]["state"], 0, "what is late stays late");
    hub.restart();
    report(&hub, "c", json!(8), 30).ok();
    assert_eq!(hub.expect("c", 8)["id"], archived[1]["id"]);
    hub.restart();
    hub.run(&["purge", "--archived-for", "0s", "--yes"]).unwrap();
    hub.restart();
    assert_eq!((hub.keys("active"), hub.keys("archived")), ("bcd".into(), String::new()));
    hub.stop();
    hub.run(&["verify"]).unwrap();
}
