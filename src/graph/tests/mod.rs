//! What needs a made-up clock, or thousands of cases. The rest is tested end to end.

mod clock;
mod erasure;
mod facts;

use proptest::test_runner::{Config, RngSeed};

use super::{Command, Graph, Past, Presences};
use crate::model::{Event, Id, Json, Source, Timestamp, Track};

const START: Timestamp = Timestamp(1_800_000_000_000_000);

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Nothing is ever committed, so the whole past is in the pending events.
#[derive(Default)]
struct World {
    graph: Graph,
    presences: Presences,
    events: Vec<Event>,
}

impl Past for () {
    fn value_at(&self, _: Id, _: Track, _: Timestamp) -> Option<(Timestamp, Json)> {
        None
    }
}

impl World {
    /// Gives the first thing that it wrote, or none if it was refused.
    fn tell(&mut self, source: Source, command: Command) -> Option<Id> {
        let mut draft = self.at(START);
        draft.stamp.source = source.into();
        draft.execute(command, None).ok()?.first().copied()
    }

    fn make(&mut self, source: Source, kind: &str, name: &str) -> Option<Id> {
        let (addresses, edit) = Default::default();
        self.tell(source, Command::Create { kind: kind.into(), name: name.into(), addresses, edit })
    }
}
