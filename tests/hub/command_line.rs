use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::rig::hub::{cairn, id, outcome};
use crate::rig::{Answer, Home, Hub, WEBHOOK, Web, assert_has, by_id, each};

fn hub() -> Hub {
    let hub = Hub::one(
        "in",
        WEBHOOK.to_owned() + &by_id("name = \"{{ value_json.name }}\"\nunit = \"W\""),
    );
    hub.hook("in", json!({ "id": "p1", "name": "Desk plug", "v": 4 })).ok();
    hub
}

/// Runs a command whose arguments are separated by `|`, and gives its output with single spaces.
#[track_caller]
fn run(hub: &Hub, line: &str) -> String {
    hub.run(&line.split('|').collect::<Vec<_>>())
        .unwrap()
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn it_reads_the_hub_by_names_keys_and_ids() {
    let hub = hub();
    hub.hook("in", json!({ "id": "p1", "v": 5 })).ok();
    hub.hook("in", "\u{1b}[2J");
    assert_has(run(&hub, "status"), "in webhook ok 1 3 1");
    assert_has(run(&hub, "entities|desk"), "Desk plug 5 W sensor in");
    for name in ["desk PLUG", "p1", "in/p1", id(&hub.entity("p1"))] {
        assert_has(run(&hub, &format!("show|{name}")), "source in/p1 state 5 W");
    }
    assert_has(run(&hub, "show|p1|--at|1h"), "state unknown");
    let history: Vec<Value> = serde_json::from_str(&run(&hub, "history|p1|--json")).unwrap();
    assert_eq!(each(&history, "state"), json!([4, 5]));
    assert_has(run(&hub, "log|-n|1"), "state Desk plug 5");
    assert_has(run(&hub, "rejects"), "payload: \u{fffd}[2J");
    assert_has(run(&hub, "completions|bash"), "cairn__");

    assert_has(hub.run(&["show", "desk"]).unwrap_err(), "Perhaps one of these");
    hub.hook("in", json!({ "id": "p2", "name": "Desk plug", "v": 1 })).ok();
    assert_has(hub.run(&["show", "Desk plug"]).unwrap_err(), "could be any of these");
}

#[test]
fn a_name_that_a_device_shares_with_its_entities_means_the_one_that_fits() {
    let mut home = Home::start();
    for (kind, key, name, category) in [
        ("light", "bulb", None, None),
        ("update", "firmware", None, Some("config")),
        ("sensor", "level", Some("Battery"), None),
        ("binary_sensor", "low", Some("Battery"), None),
    ] {
        let device = json!({ "ids": "lamp", "name": "Lamp" });
        let more = json!({ "name": name, "dev": device, "ent_cat": category, "pl_inst": "GO" });
        home.add(kind, key, more);
    }
    let hub = &home.hub;
    for (name, kind) in [("Lamp", "light"), ("update:Lamp", "update"), ("Lamp Battery", "sensor")] {
        assert_has(run(hub, &format!("show|{name}")), &format!("kind {kind}"));
    }
    assert_has(
        run(hub, "entities|--kind|lights"),
        "The kinds in use are binary_sensor, contact, device, light",
    );
    run(hub, "act|Lamp|turn_on|--no-wait");
    run(hub, "act|Lamp|install|--no-wait");
    run(hub, "add|area|Den");
    run(hub, "move|Lamp|--area|Den");
    assert_eq!(hub.name_of(&hub.entity("level")["area"]), "Den");

    run(hub, "remove|binary_sensor:Lamp Battery");
    assert_has(run(hub, "remove|Lamp"), "Removed Lamp and its entities");
    assert_eq!(hub.keys("forgotten"), "bulbfirmwarelevellow");
    run(hub, "unforget|Lamp");
    assert_eq!(hub.keys("forgotten"), "low");
    run(hub, "remove|light:Lamp");
    run(hub, "unforget|Lamp");
    assert_eq!(hub.keys("forgotten"), "low");
    assert_eq!(home.commands(), ["bulb/set ON", "firmware/set GO"]);

    home.add("light", "other", json!({ "name": "Lamp" }));
    assert_has(home.hub.run(&["act", "Lamp", "turn_on"]).unwrap_err(), "could be any of these");
}

#[test]
fn it_manages_places_helpers_and_facts() {
    let hub = hub();
    run(&hub, "places|add|floor|Upstairs");
    run(&hub, "places|add|area|Study|--floor|upstairs");
    assert_eq!(run(&hub, "move|Desk plug|--area|Study"), "Desk plug: Upstairs > Study");
    run(&hub, "rename|Study|Office");
    assert_has(run(&hub, "places"), "Office area 1");
    assert_has(run(&hub, "entities|--floor|Upstairs"), "Desk plug");
    run(&hub, "remove|Office");
    assert_eq!(run(&hub, "entities|--floor|Upstairs"), "No entity matches.");
    run(&hub, "unforget|Office");

    run(&hub, "helpers|add|number|Offset|--min|-5|--max|5|--area|Office");
    assert_eq!(run(&hub, "act|Offset|set_value|-2.5"), "Offset: -2.5");
    assert_has(run(&hub, "helpers|edit|Offset|--min|0"), ": 0");
    assert_has(hub.run(&["act", "Offset", "set_value", "9"]).unwrap_err(), "value: must be 0 to 5");
    run(&hub, "helpers|add|text|Note");
    assert_eq!(run(&hub, "act|Note|set_value|a=007"), "Note: a=007");
    run(&hub, "helpers|remove|Note");
    assert!(!run(&hub, "helpers").contains("Note"));

    run(&hub, "add|contact|Alice|--email|alice@example.com");
    run(&hub, "facts|add|Desk plug|installed_by|--object|Alice|--from|2024-05-01");
    assert_has(run(&hub, "facts"), "Desk plug installed_by Alice 2024-05-01 00:00:00 user_input");
    assert_has(run(&hub, "entities|--fact|installed_by:Alice"), "Desk plug");
    run(&hub, "kinds|tag|pump|physical");
    assert_has(run(&hub, "kinds"), "pump physical 0");
}

#[test]
fn common_slips_get_a_next_step() {
    let hub = hub();
    assert_has(hub.run(&["places", "add", "room", "Den"]).unwrap_err(), "possible values");
    assert_has(hub.run(&["serve", "--listen", "9100"]).unwrap_err(), "such as 127.0.0.1:8470");
    assert_has(hub.run(&["check", "--connectors", "none"]).unwrap_err(), "`cairn init`");
    assert_has(hub.run(&["rules", "try", "door"]).unwrap_err(), "rules/door.toml");
    assert_has(run(&hub, "memories|list"), "No memory matches \"list\".");
    run(&hub, "tokens|add|wall|--role|reader");
    let again =
        cairn(hub.home.path()).args(["mcp", "setup", "wall", "--data", "data"]).output().unwrap();
    assert_has(String::from_utf8(again.stderr).unwrap(), id(&hub.items("/tokens")[0]));
}

#[test]
fn sync_reports_each_poll_and_fails_if_one_does() {
    let (good, bad) = (Web::always(Answer::ok("{}")), Web::always(Answer::ok("{}")));
    let hub = Hub::with(&[("bad", bad.input("", "")), ("good", good.input("", ""))]);
    bad.now_always(Answer::status(500));
    assert_eq!(run(&hub, "sync|good"), "good: synced");
    assert_has(
        hub.run(&["sync"]).unwrap_err(),
        "bad: the server answered 500 Internal Server Error\ngood: synced",
    );
}

#[test]
fn following_the_log_goes_on_through_a_restart() {
    let mut hub = hub();
    let mut command = cairn(hub.home.path());
    command
        .args(["--config", "cairn.toml", "log", "--follow", "-n", "1", "--json"])
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut child = command.spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let mut next_state =
        || serde_json::from_str::<Value>(&lines.next().unwrap().unwrap()).unwrap()["state"].take();
    let first = next_state();
    hub.crash_and_restart();
    hub.hook("in", json!({ "id": "p1", "v": 6 })).ok();
    let second = next_state();
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!([first, second], [4, 6]);
}

#[test]
fn commands_need_none_of_the_secrets_that_only_the_hub_does() {
    let mut hub = Hub::prepare("[broker]\npassword = \"${BROKER_PASSWORD}\"", &[]);
    hub.server.command.env("BROKER_PASSWORD", "plover");
    hub.start();
    assert_has(run(&hub, "status"), "There are no connectors");
}

#[test]
fn the_stored_token_goes_only_to_the_hub_that_runs_on_its_folder() {
    let (mut hub, other) = (hub(), Web::always(Answer::status(500)));
    let status = |hub: &Hub, variables: &[(&str, &str)]| {
        outcome(
            cairn(hub.home.path())
                .args(["status", "--data", "data"])
                .envs(variables.iter().copied()),
        )
    };
    assert_has(status(&hub, &[("CAIRN_URL", &other.url)]).unwrap_err(), "set CAIRN_TOKEN");
    assert!(other.asked().is_empty());
    status(&hub, &[("CAIRN_URL", &hub.url(""))]).unwrap();
    assert_has(
        status(&hub, &[("CAIRN_TOKEN", "wrong")]).unwrap_err(),
        "the token is not this hub's",
    );
    for nothing in ["", " \n"] {
        assert_has(status(&hub, &[("CAIRN_TOKEN", nothing)]).unwrap_err(), "CAIRN_TOKEN is empty");
    }
    assert!(!hub.server.log().contains("cairn_"));

    hub.server.kill();
    assert_has(status(&hub, &[]).unwrap_err(), "no hub is running on data");
    hub.server.command.env("CAIRN_TOKEN", "from-the-environment");
    hub.launch();
    status(&hub, &[("CAIRN_TOKEN", "from-the-environment")]).unwrap();
    assert_eq!(hub.call("GET", "/status", "").status, 401);
}
