//! Imports, and where the other fuzz tests put what they have parsed.

use super::import::{ImportError, Staged};
use super::{EventView, clock, upkeep};
use crate::fuzz::{self, corpus};
use crate::graph::{Draft, Graph, Presences, Stamp};
use crate::model::{Cause, Event, Json, Observation, Source};

#[derive(Default)]
pub struct Sink {
    graph: Graph,
    presences: Presences,
    events: Vec<Event>,
}

impl Sink {
    pub fn observe(&mut self, observation: &Observation) {
        let (source, cause) = (Source::connector("mine").into(), Cause::Webhook(None));
        let stamp = Stamp { now: clock::now(), source, cause };
        let mut draft =
            Draft::new(&mut self.graph, &mut self.presences, &mut self.events, &(), stamp);
        draft.observe("mine", observation, 1_000).ok();
    }

    /// Each event reads back as it was written, can be shown, and would be taken in an import.
    pub fn check_replay(&self) {
        let mut replayed = Graph::default();
        for event in &self.events {
            assert_eq!(
                Json::of(&event.change).parse::<crate::model::Change>().unwrap(),
                event.change
            );
            EventView::of(event).unwrap();
            replayed.admit(event).unwrap();
        }
        assert!(replayed == self.graph && Json::of(&replayed).parse::<Graph>().is_ok());
    }
}

#[test]
fn an_import_is_refused_by_its_line_or_gives_a_sound_space() {
    let exports = [
        corpus("fixtures/format-1-memory", ".jsonl"),
        corpus("fixtures/format-1-upkeep", ".jsonl"),
    ]
    .concat();
    fuzz::run(200, |fuzzer| {
        let mut lines = Vec::from_iter(fuzzer.pick(&exports).lines().map(String::from));
        let at = fuzzer.dice.usize(..lines.len());
        lines[at] = fuzzer.mutate(&lines[at]);
        let space = tempfile::tempdir().unwrap();
        match Staged::read(space.path(), lines.join("\n").as_bytes()) {
            Ok(_staged) => {
                upkeep::verify(&space.path().join("import"), &mut |_, _| {}).map(|_| true).unwrap()
            }
            Err(ImportError::Damaged(..)) => false,
            Err(other) => panic!("{other:#}"),
        }
    });
}
