#![cfg(feature = "broker")]

use serde_json::Value;

use crate::rig::{Hub, assert_has, until};

#[test]
fn the_demo_runs_apart_from_the_users_data_and_what_it_suggests_works() {
    let mut hub = Hub::prepare("", &[("mine", "not for the demo".into())]);
    hub.server.command.arg("--demo");
    let list = |hub: &Hub, arguments: &[&str]| {
        serde_json::from_str::<Vec<Value>>(&hub.run(&[arguments, &["--json"]].concat()).unwrap())
            .unwrap()
    };
    for _ in 0..2 {
        hub.launch();
        until("the task list", || {
            let listed = hub.run(&["connectors", "--json"]).unwrap();
            let listed: Value = serde_json::from_str(&listed).unwrap();
            let is_fed = |it: &Value| it["connected"] == true && it["received"] != 0;
            listed["running"].as_array().unwrap().iter().all(is_fed)
        });
        let counts = ["floor", "area", "light", "sensor", "helper", "contact"]
            .map(|kind| list(&hub, &["entities", "--kind", kind]).len());
        assert_eq!(counts, [2, 6, 6, 20, 7, 4]);
        assert_eq!(hub.run(&["rejects"]).unwrap(), "Nothing has been rejected.\n");
        hub.stop();
    }
    assert!(!hub.path("data/spaces").exists() && hub.path("data/demo/spaces").exists());
    assert_has(
        hub.run(&["check", "--connectors", "data/demo/connectors"]).unwrap(),
        "tasks.toml: ok",
    );

    hub.launch();
    let log = hub.server.log();
    let suggestions: Vec<&str> = log
        .lines()
        .filter(|line| line.contains(" # ") && !line.contains("--follow"))
        .take(8)
        .collect();
    assert_eq!(suggestions.len(), 8);
    for suggestion in suggestions {
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", suggestion]).env_clear().current_dir(hub.home.path());
        let output = crate::rig::hub::outcome(&mut shell).unwrap();
        let has_blank_row = suggestion.contains(" stats ") && output.contains("  -  ");
        assert!(!output.is_empty() && !has_blank_row, "{suggestion}\n{output}");
    }
    assert_has(hub.run(&["rules"]).unwrap(), "doorbell  ok");
    let orders: [(&[&str], &str); 4] = [
        (&["Front door", "unlock"], "Front door: unlocked (confirmed)"),
        (&["Bedroom blind", "set_cover_position", "50"], "Bedroom blind: closing (confirmed)"),
        (&["Radiator", "set_temperature", "19.5"], "Radiator: heat (confirmed)"),
        (&["Upstairs", "turn_on", "brightness=9"], "Bathroom lamp: on (confirmed)"),
    ];
    for (order, outcome) in orders {
        assert_has(hub.run(&[&["act"], order].concat()).unwrap(), outcome);
    }
}
