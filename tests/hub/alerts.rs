//! The bundled connectors for Alertmanager and Uptime Kuma.

use serde_json::{Value, json};

use crate::rig::{Alertmanager, Hub, SECRET, minutes_ago, until};

fn hub(bundle: &str, vars: &str) -> Hub {
    Hub::one("alerts", format!("use = '{bundle}'\n[vars]\nsecret = '{SECRET}'\n{vars}"))
}

fn delivery(start: &str, end: Option<&str>) -> Value {
    json!({ "alerts": [{
        "fingerprint": "a1",
        "status": if end.is_some() { "resolved" } else { "firing" },
        "labels": { "alertname": "DiskFull" },
        "startsAt": start,
        "endsAt": end.unwrap_or("0001-01-01T00:00:00Z"),
    }] })
}

#[test]
fn a_real_alertmanager_fires_repeats_resolves_and_fires_again() {
    let mut hub = hub("alertmanager", "");
    let sender = Alertmanager::sending_to(&hub.url("/hooks/alerts"), 2);
    let labels = json!({ "alertname": "DiskFull", "instance": "nas", "summary": "a \"label\"" });
    let firing = json!([{ "labels": labels, "annotations": { "summary": "Baño: 97%" } }]);
    sender.tell(&firing);
    let key = sender.alerts()[0]["fingerprint"].as_str().unwrap().to_owned();
    let alert = hub.expect(&key, "firing");
    assert_eq!([&alert["kind"], &alert["name"]], ["alert", "DiskFull on nas"]);
    assert_eq!(alert["live"]["attributes"]["summary"], "a \"label\"");
    assert_eq!(alert["live"]["attributes"]["annotations"]["summary"], "Baño: 97%");

    let (seq, received) = (hub.seq(), hub.connector("alerts")["received"].as_u64().unwrap());
    hub.until_received("alerts", received + 2);
    assert_eq!(hub.seq(), seq);

    // It keeps trying while the hub is away.
    hub.server.kill();
    sender.tell(&json!([{ "labels": labels, "endsAt": chrono::Utc::now().to_rfc3339() }]));
    hub.start();
    hub.expect(&key, "resolved");
    sender.tell(&firing);
    assert_eq!(hub.states(&hub.expect(&key, "firing")), json!(["firing", "resolved", "firing"]));

    sender.tell(&["A", "B", "C", "D"].map(|it| json!({ "labels": { "alertname": it } })).into());
    hub.expect("truncated", 3);
    assert_eq!(hub.connector("alerts")["rejected"], 0);
}

#[test]
fn alerts_in_any_order_give_the_same_history_and_repeats_append_nothing() {
    let [start, end, again] = [60, 40, 20].map(minutes_ago);
    let deliveries = [delivery(&start, None), delivery(&start, Some(&end)), delivery(&again, None)];
    for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        let mut hub = hub("alertmanager", "");
        for (count, number) in order.into_iter().enumerate() {
            hub.hook("alerts", &deliveries[number]).ok();
            let newest = &deliveries[*order[..=count].iter().max().unwrap()]["alerts"][0];
            let live = &hub.entity("a1")["live"];
            assert_eq!(live["state"], newest["status"], "{order:?}");
            assert_eq!(live["attributes"]["starts_at"], newest["startsAt"], "{order:?}");
        }
        let states = hub.states(&hub.entity("a1"));
        assert_eq!(states, json!(["firing", "resolved", "firing"]), "{order:?}");
        hub.crash_and_restart();
        let seq = hub.seq();
        deliveries.iter().for_each(|it| drop(hub.hook("alerts", it).ok()));
        assert_eq!(hub.seq(), seq, "{order:?}");
    }
}

#[test]
fn an_old_firing_does_not_undo_a_resolution_even_after_a_crash() {
    let (mut hub, [start, end]) = (hub("alertmanager", ""), [60, 40].map(minutes_ago));
    hub.hook("alerts", delivery(&start, None)).ok();
    hub.hook("alerts", delivery(&start, Some(&end))).ok();
    hub.crash_and_restart();
    hub.hook("alerts", delivery(&start, None)).ok();
    assert_eq!(hub.states(&hub.entity("a1")), json!(["firing", "resolved"]));
}

#[test]
fn a_quiet_alert_is_archived_and_comes_back_when_it_fires() {
    let hub = hub("alertmanager", "archive_after = '1s'");
    hub.hook("alerts", delivery(&minutes_ago(9), Some(&minutes_ago(8)))).ok();
    until("it to be archived", || hub.keys("archived") == "a1");
    let archived = hub.items("/entities?status=archived").remove(0);
    hub.save("alerts", &format!("use = 'alertmanager'\nvars.secret = '{SECRET}'"));
    until("the file to reload", || hub.server.log().contains("reloaded"));
    hub.hook("alerts", delivery(&chrono::Utc::now().to_rfc3339(), None)).ok();
    assert_eq!(hub.expect("a1", "firing")["id"], archived["id"]);
}

#[test]
fn uptime_kuma_is_read_in_utc_and_in_order_and_its_urls_are_not_kept() {
    let file = format!("use = 'uptime_kuma'\nvars.secret = '{SECRET}'");
    let mut hub = Hub::prepare("timezone = 'Asia/Tokyo'", &[("kuma", file)]);
    hub.start();
    hub.hook("kuma", json!({ "heartbeat": null, "monitor": null, "msg": "Cairn Testing" })).ok();
    assert_eq!(hub.seq(), Hub::FIRST_EVENTS);

    let (url, [down, up]) =
        ("https://ana:plover@shop.example/?key=plover", [9, 5].map(minutes_ago));
    for (status, time) in [(1, &up), (0, &down), (1, &up)] {
        let beat = json!({ "status": status, "time": time.replace('T', " ").replace('Z', ".000") });
        let monitor = json!({ "id": 4, "name": "Shop", "url": url });
        hub.hook("kuma", json!({ "heartbeat": beat, "monitor": monitor })).ok();
    }
    let history = hub.history(&hub.expect("monitor/4", "up"), "state");
    assert_eq!(history.len(), 2);
    assert_eq!(history[0]["valid_at"], down.replace('Z', ".000000Z"));

    let warning = format!("[Shop][{url}] server certificate shop.example will expire in 7 days");
    hub.hook("kuma", json!({ "heartbeat": null, "monitor": null, "msg": warning })).ok();
    hub.expect("certificate/Shop", 7);
    assert!(!Value::from(hub.items("/events")).to_string().contains("plover"));
}
