//! The two time axes, and devices whose clocks are wrong.

use serde_json::{Value, json};

use crate::rig::hub::route;
use crate::rig::{Hub, WEBHOOK, by_id, each, minutes_ago};

fn hub(more: &str) -> Hub {
    Hub::one(
        "in",
        WEBHOOK.to_owned() + &by_id(&format!("time = \"{{{{ value_json.at }}}}\"\n{more}")),
    )
}

fn report(hub: &Hub, value: impl Into<Value>, at: impl Into<Value>) -> Value {
    hub.hook("in", json!({ "id": "a", "v": value.into(), "at": at.into() })).ok();
    hub.entity("a")
}

#[test]
fn a_late_report_fills_in_the_past_and_leaves_the_present() {
    let hub = hub("name = \"At {{ value_json.v }}\"\nattributes.seen = \"{{ value_json.v }}\"");
    let known_before = report(&hub, "office", minutes_ago(5))["created_at"].take();
    let phone = report(&hub, "home", minutes_ago(55));
    assert_eq!(
        json!([phone["name"], phone["live"]["state"], phone["live"]["attributes"]["seen"]]),
        json!(["At office", "office", "office"])
    );
    let then = |more: &str| {
        hub.get(&format!("{}?valid_at={}{more}", route(&phone), minutes_ago(35)))["live"].take()
    };
    assert_eq!(
        (&then("")["state"], &then("")["attributes"]["seen"]),
        (&json!("home"), &json!("home"))
    );
    assert_eq!(
        then(&format!("&known_at={}", known_before.as_str().unwrap()))["state"],
        json!(null)
    );
    assert_eq!(
        hub.call("GET", &format!("{}?known_at={}", route(&phone), minutes_ago(35)), "").status,
        404
    );
    assert_eq!(each(&hub.history(&phone, "state"), "flags"), json!([["late"], []]));
}

#[test]
fn late_data_from_before_a_confirmation_is_closed_off_by_the_present_even_after_a_restart() {
    let mut hub = hub("");
    let times = [30, 20, 10].map(minutes_ago);
    report(&hub, "office", &*times[0]);
    report(&hub, "office", &*times[2]);
    hub.restart();
    let phone = report(&hub, "cafe", &*times[1]);
    let history = hub.history(&phone, "state");
    assert_eq!(
        (&phone["live"]["state"], each(&history, "state")),
        (&json!("office"), json!(["office", "cafe", "office"]))
    );
    assert_eq!(each(&history, "valid_at"), json!(times.map(|time| time.replace('Z', ".000000Z"))));
}

#[test]
fn an_absurd_device_clock_is_flagged_and_blocks_nothing() {
    let hub = hub("");
    assert_eq!(report(&hub, 0, "1970-01-01T00:00:41")["live"]["state"], 0);
    assert_eq!(report(&hub, 1, "2106-01-01T00:00:00")["live"]["state"], 1);
    assert_eq!(report(&hub, 2, minutes_ago(-1))["live"]["state"], 2);
    assert_eq!(report(&hub, 3, minutes_ago(0))["live"]["state"], 3);
    let history = hub.history(&hub.entity("a"), "state");
    assert_eq!(
        (each(&history, "state"), each(&history, "flags")),
        (json!([0, 1, 2, 3]), json!([["clock"], ["clock"], [], []]))
    );
    assert_eq!(each(&history[..3], "valid_at"), each(&history[..3], "recorded_at"));
}

#[test]
fn seconds_and_milliseconds_are_told_apart_unless_a_unit_is_declared() {
    let (seconds, millis) = (1_700_000_000_i64, 1_700_000_000_000_i64);
    for (unit, at, is_believed) in [
        ("", seconds, true),
        ("", millis, true),
        ("s", seconds, true),
        ("s", millis, false),
        ("ms", seconds, false),
    ] {
        let declared =
            if unit.is_empty() { String::new() } else { format!("time_unit = \"{unit}\"") };
        let live = report(&hub(&declared), 1, at)["live"].take();
        assert_eq!(live["since"] == "2023-11-14T22:13:20.000000Z", is_believed, "{unit} {at}");
        assert_eq!(live["flags"] == json!(["clock"]), !is_believed, "{unit} {at}");
    }
}

#[test]
fn a_time_without_a_zone_is_in_the_mappings_or_else_the_hubs() {
    let timed =
        |more| WEBHOOK.to_owned() + &by_id(&format!("time = \"2025-07-01 14:06:38\"\n{more}"));
    let mut hub = Hub::prepare(
        "timezone = \"Asia/Tokyo\"",
        &[("own", timed("timezone = \"Europe/Berlin\"")), ("hubs", timed(""))],
    );
    hub.start();
    for (connector, since) in
        [("own", "2025-07-01T12:06:38.000000Z"), ("hubs", "2025-07-01T05:06:38.000000Z")]
    {
        hub.hook(connector, json!({ "id": connector, "v": 1 })).ok();
        assert_eq!(hub.entity(connector)["live"]["since"], since);
    }
}

#[test]
fn a_removal_and_its_reports_can_come_in_any_order() {
    let hub = hub("archive_when = \"value_json.v == 'deleted'\"");
    let status_after = |value: &str, minutes| {
        report(&hub, value, minutes_ago(minutes));
        if hub.keys("archived") == "a" { "archived" } else { "active" }
    };
    assert_eq!(status_after("deleted", 30), "archived");
    assert_eq!(status_after("open", 40), "archived");
    assert_eq!(status_after("open", 20), "active");
    assert_eq!(status_after("deleted", 25), "active");
    assert_eq!(status_after("deleted", 10), "archived");
    assert_eq!(status_after("deleted", 2), "archived");
    assert_eq!(status_after("open", 5), "archived");
}

#[test]
fn a_partial_report_confirms_only_what_it_holds() {
    let hub = hub("merge = true\nattributes.battery = \"{{ value_json.battery }}\"");
    report(&hub, "shut", minutes_ago(30));
    hub.hook("in", json!({ "id": "a", "battery": 80, "at": minutes_ago(10) })).ok();
    let door = report(&hub, "open", minutes_ago(20));
    assert_eq!(
        (hub.states(&door), &door["live"]["state"]),
        (json!(["shut", "open"]), &json!("open"))
    );
    assert_eq!(door["live"]["attributes"], json!({ "battery": 80 }));
}

#[test]
fn a_clock_that_is_a_little_ahead_still_tells_late_data() {
    let hub = hub("");
    report(&hub, "new", minutes_ago(-1));
    assert_eq!(report(&hub, "old", minutes_ago(1))["live"]["state"], "new");
}

#[test]
fn history_and_the_present_agree_after_a_return() {
    let hub = hub("archive_when = \"value_json.v == 'deleted'\"");
    let reports = [("A", 40), ("deleted", 20), ("B", 30), ("A", 10)];
    let entity =
        reports.map(|(value, minutes)| report(&hub, value, minutes_ago(minutes)))[3].take();
    assert_eq!(
        (hub.states(&entity), &entity["live"]["state"]),
        (json!(["A", "B", "A"]), &json!("A"))
    );
}

#[test]
fn history_pages_both_ways_and_by_period() {
    let hub = hub("");
    let times: Vec<String> = (0..7).map(|step| minutes_ago(70 - 10 * step)).collect();
    for step in [3, 6, 0, 5, 1, 4, 2] {
        report(&hub, step, &*times[step]);
    }
    let states = |query: &str| {
        each(
            &hub.items(&format!("{}/history?type=state&limit=2&{query}", route(&hub.entity("a")))),
            "state",
        )
    };
    assert_eq!(states(""), json!([0, 1, 2, 3, 4, 5, 6]));
    assert_eq!(states("newest_first=true"), json!([6, 5, 4, 3, 2, 1, 0]));
    assert_eq!(states(&format!("from={}&to={}", times[2], times[5])), json!([2, 3, 4]));
}
