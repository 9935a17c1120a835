use std::path::Path;

use chrono_tz::Tz;

use super::{Location, Rule, Whereabouts};
use crate::connector::file::Document;
use crate::fuzz::{self, corpus};

#[test]
fn a_file_is_taken_or_refused_by_its_name() {
    let files =
        [corpus("fixtures/rules", ".toml"), corpus("config/examples/rules", ".toml")].concat();
    let here = Whereabouts { zone: Tz::Europe__Berlin, location: Location::new(52.5, 13.4) };
    fuzz::run(1_000, |fuzzer| {
        let file = fuzzer.pick(&files);
        let document = Document::untrusted(Path::new("mine.toml"), fuzzer.mutate(file));
        let loaded = Rule::from_document(&document, here);
        let is_taken = loaded.is_ok();
        let faults = loaded.map_or_else(|fault| vec![fault], |rule| rule.run_tests(&document));
        assert!(
            faults.iter().all(|fault| fault.to_string().starts_with("mine.toml")),
            "{faults:?}"
        );
        is_taken
    });
}
