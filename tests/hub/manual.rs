//! The manual against the program.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::rig::Hub;
use crate::rig::hub::{cairn, outcome};

fn page(name: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(name)).unwrap()
}

#[test]
fn every_connector_and_rule_file_in_the_manual_passes_check() {
    let (home, mut checked) = (tempfile::tempdir().unwrap(), 0);
    let pages = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs")).unwrap();
    let pages = pages.map(|page| format!("docs/{}", page.unwrap().file_name().display()));
    for name in pages.filter(|name| name.ends_with(".md")).chain(["README.md".into()]) {
        for block in
            page(&name).split("```toml\n").skip(1).map(|rest| rest.split("```").next().unwrap())
        {
            let has_input =
                ["[mqtt]", "[nats]", "[poll]", "[webhook]", "[home_assistant]", "use = "]
                    .iter()
                    .any(|table| block.contains(table));
            let input = if has_input || block.contains("[[trigger]]") {
                ""
            } else {
                "\n[mqtt]\nurl = \"mqtt://127.0.0.1\"\ntopics = [\"#\"]\n"
            };
            fs::write(home.path().join("example.toml"), format!("{block}{input}")).unwrap();
            let variables =
                block.split("${").skip(1).map(|rest| (rest.split('}').next().unwrap(), "stand-in"));
            outcome(cairn(home.path()).envs(variables).args(["check", "example.toml"]))
                .unwrap_or_else(|fault| panic!("{name}: {fault}\n{block}"));
            checked += 1;
        }
    }
    assert!(checked >= 10);
}

/// The keys of a sort of file that none of these pages shows.
fn missing_keys(hub: &Hub, sort: &str, pages: &[&str]) -> Vec<String> {
    let schema: Value = serde_json::from_str(&hub.run(&["schema", sort]).unwrap()).unwrap();
    let tables = schema["definitions"].as_object().unwrap().values().chain([&schema]);
    let keys =
        tables.filter_map(|table| table["properties"].as_object()).flat_map(|keys| keys.keys());
    let files: String = pages.iter().map(|name| page(&format!("docs/{name}.md"))).collect();
    let is_shown = |key: &&String| {
        [format!("`{key}`"), format!("[{key}]")].iter().any(|shown| files.contains(shown))
    };
    keys.filter(|key| !is_shown(key)).cloned().collect()
}

#[test]
fn every_key_route_and_command_is_in_the_manual() {
    let hub = Hub::with(&[]);
    let pages = ["calendars", "connectors", "forwards", "inputs", "mapping-actions", "mirror"];
    let mut missing = missing_keys(&hub, "connector", &pages);
    missing.extend(missing_keys(&hub, "rule", &["rules"]));

    let description = hub.raw("GET", "/api/v1/openapi.json", &[], "").ok();
    for (path, methods) in description["paths"].as_object().unwrap() {
        let route = |method: &String| {
            format!("`{} {}`", method.to_uppercase(), path.trim_start_matches("/api/v1"))
        };
        missing.extend(
            methods
                .as_object()
                .unwrap()
                .keys()
                .map(route)
                .filter(|route| !page("docs/http.md").contains(route)),
        );
    }
    let help = hub.run(&["--help"]).unwrap();
    let lines = help.lines().take_while(|line| *line != "Options:");
    let commands =
        Vec::from_iter(lines.filter_map(|line| line.strip_prefix("  ")?.split(' ').next()));
    assert!(commands.contains(&"serve") && commands.contains(&"salvage"));
    missing.extend(
        commands
            .iter()
            .map(|command| format!("`cairn {command}"))
            .filter(|command| !page("docs/command-line.md").contains(command)),
    );
    assert_eq!(missing, [""; 0]);
}
