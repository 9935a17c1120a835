//! Connector files, and the payloads that mappings read.

use std::collections::BTreeMap;
use std::path::Path;

use chrono_tz::Tz;

use super::Connector;
use super::file::{Bundle, Document};
use crate::fuzz::{self, corpus};
use crate::space::fuzz::Sink;

pub(super) fn connector(text: &str) -> Connector {
    Connector::from_document(&Document::new(Path::new("mine.toml"), text.into()), Tz::UTC).unwrap()
}

#[test]
fn a_file_is_taken_or_refused_by_its_name() {
    let pages = corpus("docs", ".md");
    let blocks = pages.iter().flat_map(|page| page.split("```toml\n").skip(1));
    let blocks =
        blocks.filter_map(|rest| rest.split("```").next()).filter(|it| !it.contains("[[trigger]]"));
    let with_input = |block: &str| match block.starts_with("[[") {
        true => format!("{block}\n[mqtt]\nurl = 'mqtt://127.0.0.1'\ntopics = ['#']\n"),
        false => block.into(),
    };
    let examples = [corpus("config/examples", ".toml"), corpus("config/demo", ".toml")].concat();
    let files = Vec::from_iter(blocks.map(with_input).chain(examples));
    fuzz::run(1_500, |fuzzer| {
        let file = fuzzer.pick(&files);
        let document = Document::untrusted(Path::new("mine.toml"), fuzzer.mutate(file));
        let loaded = Connector::from_document(&document, Tz::Europe__Berlin);
        let faults =
            loaded.as_ref().map_or_else(|it| vec![it.clone()], |it| it.run_tests(&document));
        assert!(
            faults.iter().all(|fault| fault.to_string().starts_with("mine.toml")),
            "{faults:?}"
        );
        loaded.is_ok()
    });
}

/// Each bundle with its examples filled in, and its own tests.
fn bundles() -> Vec<(Connector, Vec<toml::Table>)> {
    let load = |bundle: Bundle| {
        let file: toml::Table =
            corpus("connectors", &format!("/{}.toml", bundle.name))[0].parse().unwrap();
        let example = |(name, var): (&String, &toml::Value)| {
            Some(format!("{name} = {}\n", var.get("example")?))
        };
        let vars = String::from_iter(file["takes"].as_table().unwrap().iter().filter_map(example));
        let tests = file.get("test")?.clone().try_into().unwrap();
        Some((connector(&format!("use = '{}'\n[vars]\n{vars}", bundle.name)), tests))
    };
    Bundle::all().filter_map(load).collect()
}

#[test]
fn a_payload_is_a_reject_or_gives_events_that_can_be_replayed() {
    let bundles = bundles();
    fuzz::run(1_000, |fuzzer| {
        let ((connector, tests), mut sink) = (fuzzer.pick(&bundles), Sink::default());
        let mut is_taken = false;
        for _ in 0..3 {
            let test = fuzzer.pick(tests);
            let field = |name| test.get(name).cloned();
            let payload = &test["payload"];
            let payload = payload
                .as_str()
                .map_or_else(|| serde_json::to_string(payload).unwrap(), String::from);
            let topic: String = field("topic").map(|it| it.try_into().unwrap()).unwrap_or_default();
            let headers: BTreeMap<_, _> =
                field("headers").map(|it| it.try_into().unwrap()).unwrap_or_default();
            let input = field("input").map(|it| it.try_into().unwrap());
            let tried =
                connector.try_payload(input, &topic, &headers, fuzzer.mutate(&payload).as_bytes());
            is_taken = tried.map(|tried| sink.observe(&tried.observation)).is_ok();
        }
        sink.check_replay();
        is_taken
    });
}
