//! What rules do: actions, facts and notifications, their place in a chain, and loops.

use serde_json::{Value, json};

use crate::actions_written::log_text;
use crate::rig::hub::{id, route};
use crate::rig::process::until_some;
use crate::rig::{Answer, Home, Hub, WEBHOOK, Web, assert_has, by_id, each, until};

fn on(trigger: &str, effects: &[&str]) -> String {
    let effects = effects.iter().map(|effect| format!("[[effect]]\n{effect}\n"));
    format!("[[trigger]]\n{trigger}\n") + &effects.collect::<String>()
}

fn types(events: &Value) -> Value {
    each(events.as_array().unwrap(), "type")
}

#[test]
fn a_chain_leads_from_a_message_through_a_rule_to_a_device_and_back() {
    let mut home = Home::start();
    home.add("binary_sensor", "motion", json!({}));
    home.add("switch", "lamp", json!({}));
    home.hub.add_rule(
        "hall",
        &on("entity = 'motion'\nto = 'on'", &["action = 'turn_on'\nentity = 'lamp'"]),
    );
    home.devices.publish("motion", "ON");
    assert_eq!(home.devices.next_message(), ("lamp/set".into(), "ON".into()));
    until("the sending", || log_text(&home.hub).contains("action_sent"));
    home.say("lamp", "ON");

    let hub = &home.hub;
    let chain = |key| {
        let change = hub.history(&hub.entity(key), "state").pop().unwrap();
        hub.get(&format!("/events/{}/chain", change["seq"]))
    };
    assert_eq!(
        types(&chain("lamp")["causes"]),
        json!(["state", "rule_fired", "action_requested", "action_sent"])
    );
    assert_eq!(
        types(&chain("motion")["effects"]),
        json!(["rule_fired", "action_requested", "action_sent", "state", "action_ended"])
    );
    let why = hub.run(&["why", "lamp"]).unwrap();
    assert!(why.starts_with("A message for home on motion:"), "{why}");
    assert_has(&why, "The rule hall:");
    assert_has(hub.run(&["rules", "show", "hall"]).unwrap(), "motion became on");
    assert_eq!(hub.history(&hub.entity("motion"), "rule").len(), 1);

    home.hub.crash_and_restart();
    assert_eq!(home.commands(), [""; 0]);
}

#[test]
fn a_rule_sets_helpers_and_keeps_one_fact_up_to_date() {
    let hub = Hub::one("in", WEBHOOK.to_owned() + &by_id(""));
    let (count, alice) = (hub.helper("counter", "Count"), hub.make("contact", "Alice"));
    let effects = [
        "action = 'fly'\nentity = 'Count'",
        "action = 'increment'\nentity = 'Count'",
        "fact = 'seen_in'\nentity = 'Alice'\nvalue = \"{{ none if trigger.to == 'away' else trigger.to }}\"",
    ];
    hub.add_rule("where", &on("entity = 'tag'", &effects));
    let seen_in = |place: &str| {
        hub.hook("in", json!({ "id": "tag", "v": place })).ok();
        hub.told();
        hub.items(&format!("/facts?subject={}", id(&alice)))
    };
    assert_eq!(each(&seen_in("hall"), "value"), json!(["hall"]));
    let facts = seen_in("{{ 7 * 7 }}\"");
    assert_eq!(each(&facts, "value"), json!(["{{ 7 * 7 }}\""]));
    assert_eq!([&facts[0]["source"]["origin"], &facts[0]["source"]["rule"]], ["system", "where"]);
    assert_eq!(seen_in("away").len(), 0);
    assert_eq!(hub.get(&route(&count))["live"]["state"], 3);
    assert_has(&hub.rule("where")["firings"][0]["failures"], "fly");
}

#[test]
fn a_secret_reaches_the_device_and_not_the_log() {
    let mut home = Home::start();
    home.add("text", "panel", json!({}));
    std::fs::write(home.hub.path("code"), "heron-4711\n").unwrap();
    let effects = [
        "action = 'set_value'\nentity = 'panel'\ndata.value = 'arm ${file:../code}'",
        "action = '${file:../code}'\nentity = 'panel'",
        "fact = 'code'\nentity = 'panel'\nvalue = '${file:../code}'",
        "notify = 'Armed with ${file:../code}'",
    ];
    home.hub.add_rule("arm", &on("entity = 'Leave'", &effects));
    home.hub.tell(&home.hub.helper("button", "Leave"), "press");
    assert_eq!(home.devices.next_message().1, "arm heron-4711");
    assert_eq!(home.hub.told(), ["Armed with [hidden]"]);
    let shown = log_text(&home.hub) + &home.hub.rule("arm").to_string() + &home.hub.server.log();
    assert!(!shown.contains("heron-4711"), "{shown}");
}

#[test]
fn a_notification_is_listed_goes_out_by_ntfy_and_can_be_dismissed() {
    let ntfy = Web::always(Answer::ok("{}"));
    let example = include_str!("../../config/examples/ntfy.toml");
    let file = example.replace("\"https://ntfy.sh\"", &format!("'{}'", ntfy.url));
    let mut hub = Hub::one("ntfy", file.replace("topic = \"\"", "topic = 'mine'"));
    let effect = "notify = \"Tür \\\"{{ entity }}\\\"\\nopen\"\ntitle = 'Hall'\npriority = 'urgent'\ntags = ['door']";
    hub.add_rule("ring", &on("entity = 'Bell'", &[effect]));
    let bell = hub.helper("button", "Bell");
    hub.tell(&bell, "press");
    let sent: Value =
        serde_json::from_str(&until_some("ntfy", || ntfy.asked().pop()).body).unwrap();
    let message = "Tür \"Bell\"\nopen";
    assert_eq!(
        sent,
        json!({ "topic": "mine", "title": "Hall", "message": message, "priority": 5, "tags": ["door"] })
    );

    let listed = hub.items("/notifications").remove(0);
    assert_eq!(json!([listed["rule"], listed["about"]]), json!(["ring", bell["id"]]));
    assert_has(
        hub.run(&["notifications"]).unwrap(),
        "from ring  urgent\n  Hall\n  Tür \"Bell\"\n  open",
    );
    assert_has(hub.run(&["why", "--seq", &listed["seq"].to_string()]).unwrap(), "The request POST");
    assert_eq!(
        hub.run(&["notifications", "dismiss", "--all"]).unwrap(),
        "Dismissed 1 notification.\n"
    );
    hub.crash_and_restart();
    assert_eq!(hub.run(&["notifications"]).unwrap(), "There are no notifications.\n");
    assert_has(hub.run(&["notifications", "--all"]).unwrap(), "dismissed");
    assert_eq!(hub.call("POST", &format!("/notifications/{}/dismiss", id(&bell)), "").status, 404);
    hub.call("DELETE", &route(&bell), "").ok();
    assert_eq!(hub.items("/notifications").len(), 0);
}

#[test]
fn two_rules_that_set_each_other_off_are_cut_and_reported() {
    let hub = Hub::with(&[]);
    let [ping, pong] = ["Ping", "Pong"].map(|name| hub.helper("counter", name));
    hub.add_rule("ping", &on("entity = 'Ping'", &["action = 'increment'\nentity = 'Pong'"]));
    hub.add_rule("pong", &on("entity = 'Pong'", &["action = 'increment'\nentity = 'Ping'"]));
    hub.tell(&ping, "increment");
    hub.until_told("The rule ping was cut off as a loop: 8 firings in a row");
    assert_eq!(hub.told().len(), 1);
    assert_eq!([ping, pong].map(|it| hub.get(&route(&it))["live"]["state"].take()), [5, 4]);
    assert_has(hub.run(&["rules"]).unwrap(), "ping: it was cut off as a loop");
}

#[test]
fn a_loop_through_a_device_is_cut() {
    let mut home = Home::start();
    home.add("switch", "relay", json!({}));
    let flip = "action = \"turn_{{ 'off' if trigger.to == 'on' else 'on' }}\"\nentity = 'relay'";
    home.hub.add_rule("flip", &on("entity = 'relay'", &[flip]));
    home.devices.publish("relay", "ON");
    for _ in 0..8 {
        let (_, command) = home.devices.next_message();
        home.devices.publish("relay", command);
    }
    home.hub.until_told("The rule flip was cut off as a loop");
    assert_eq!(home.commands(), [""; 0]);
}

#[test]
fn a_flood_for_one_entity_is_cut_and_holds_up_no_other() {
    let hub = Hub::one("in", WEBHOOK.to_owned() + &crate::rig::by_item("value_json", ""));
    hub.add_rule("each", &crate::rig::rules::telling("entity = { kind = 'sensor' }"));
    let flood = (0..150)
        .map(|number| json!({ "id": "a", "v": number }))
        .chain([json!({ "id": "b", "v": 1 })]);
    hub.hook("in", flood.collect::<Value>()).ok();
    let told = hub.told();
    assert_eq!((told.len(), &*told[99], &*told[101]), (102, "a became 99", "b became 1"));
    assert_has(&told[100], "it has fired 100 times within 10s");
}
