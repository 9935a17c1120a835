//! Metrics, logs and a lost token.

use serde_json::{Value, json};

use crate::rig::{Hub, WEBHOOK, assert_has, by_id};

#[test]
fn metrics_need_a_token_and_show_only_its_space() {
    let hub = Hub::one("in", WEBHOOK.to_owned() + &by_id(""));
    hub.hook("in", json!({ "id": "a", "v": 1 })).ok();
    hub.hook("in", "not JSON");
    let scrape = |token: &str| {
        hub.raw("GET", "/metrics", &[("Authorization", &format!("Bearer {token}"))], "")
    };
    let (ben, reader) = (hub.space("ben"), hub.token("reader", json!({})));
    let text = scrape(&reader.token).text;
    assert_has(&text, "cairn_connector_received_total{space=\"default\",connector=\"in\"} 2");
    assert_has(&text, "cairn_connector_rejected_total{space=\"default\",connector=\"in\"} 1");
    assert_has(&text, &format!("cairn_events_total{{space=\"default\"}} {}", hub.seq()));
    assert!(text.ends_with("# EOF\n") && !text.contains("\"ben\""));
    assert!(!scrape(&ben.token).text.contains("default"));
    assert_has(
        scrape(&hub.authorization()["Bearer ".len()..]).text,
        "cairn_space_up{space=\"ben\"} 1",
    );
    assert_eq!(scrape("wrong").status, 401);
    assert_eq!(
        scrape(&hub.restricted("reader", json!({ "connectors": ["in"] })).token).status,
        404
    );
}

#[test]
fn logs_can_be_json() {
    let mut hub = Hub::prepare("", &[("in", WEBHOOK.to_owned() + &by_id(""))]);
    hub.server.command.env("CAIRN_LOG_FORMAT", "json");
    hub.start();
    hub.hook("in", "not \"JSON\"\n");
    hub.stop();
    let log = hub.server.log();
    // The two lines about signing in are on standard output.
    let lines =
        log.lines().filter(|line| !line.starts_with("Open ") && !line.starts_with("That link"));
    let lines = Vec::from_iter(lines.map(|line| serde_json::from_str::<Value>(line).unwrap()));
    assert!(lines.iter().all(|line| line["timestamp"].is_string()));
    assert!(lines.iter().any(|line| line["level"] == "WARN"));
    assert_eq!(lines.last().unwrap()["message"], "stopped");
}

#[test]
fn a_lost_token_is_made_anew_on_the_machine() {
    let mut hub = Hub::with(&[]);
    let old = hub.authorization();
    let cookie = hub.bearing(&old["Bearer ".len()..]).cookie();
    hub.space("ben");
    assert_has(hub.run(&["reset-token"]).unwrap_err(), "already using the data folder");
    hub.stop();
    let [own, bens] =
        ["default", "ben"].map(|space| hub.run(&["reset-token", "--space", space]).unwrap());
    assert_has(
        hub.run(&["reset-token", "--space", "eve"]).unwrap_err(),
        "there is no space \"eve\"",
    );
    hub.start();
    assert_eq!(hub.bearing(own.trim()).items("/spaces").len(), 2);
    assert_eq!(hub.bearing(bens.trim()).get("/whoami")["space"], "ben");
    for header in [("Authorization", &*old), ("Cookie", &*cookie)] {
        assert_eq!(hub.raw("GET", "/api/v1/status", &[header], "").status, 401);
    }
}
