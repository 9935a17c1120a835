//! Which old readings a retention rule drops.
//!
//! Invariant: each timeline keeps the event that gives its present, so a replay ends the same.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Scrub;
use crate::graph::Draft;
use crate::model::{Change, Event, Flag, Flags, Id, Timestamp, Track};

#[derive(Debug, Deserialize, Serialize)]
pub struct Thinning {
    pub cuts: BTreeMap<Id, Vec<Cut>>,
    /// No event outside these is dropped. A later one has not been summarised.
    pub first_seq: u64,
    pub last_seq: u64,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct Cut {
    pub track: Track,
    /// The `valid_at` and `seq` of the first row that stays.
    pub before: (Timestamp, u64),
    /// An event that set the present. After a wrong clock, the latest need not be last in time.
    pub present: u64,
}

impl Thinning {
    /// One that drops nothing yet.
    pub fn through(last_seq: u64) -> Thinning {
        Thinning { cuts: BTreeMap::new(), first_seq: last_seq, last_seq }
    }

    pub fn each(&self) -> impl Iterator<Item = (Id, &Cut)> {
        self.cuts.iter().flat_map(|(entity, cuts)| cuts.iter().map(|cut| (*entity, cut)))
    }

    pub fn takes(
        &self,
        (id, track): (Id, Track),
        position: (Timestamp, u64),
        flags: Flags,
    ) -> bool {
        let (mut cuts, seq) = (self.cuts.get(&id).into_iter().flatten(), position.1);
        cuts.find(|cut| cut.track == track).is_some_and(|cut| {
            position < cut.before
                && seq <= self.last_seq
                && (seq < cut.present || flags.has(Flag::Late))
        })
    }

    pub(super) fn takes_event(&self, Event { seq, valid_at, change, .. }: &Event) -> bool {
        change.track().is_some_and(|it| self.takes(it, (*valid_at, *seq), change.flags()))
    }
}

impl Draft<'_> {
    /// Gives what is left to do: to take the readings from the disk.
    pub fn thin(&mut self, thinning: Thinning) -> Scrub {
        self.emit(Change::Thinned { entities: thinning.cuts.len() });
        Scrub { seq: self.graph.seq, thinning: Some(thinning), ..Scrub::default() }
    }
}
