//! What the hub remembers about hearing from entities. This is operational state, not history:
//! losing it can delay an archiving, and nothing worse.

use std::time::Duration;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::Graph;
use super::actions::Awaited;
use super::attic::stowable;
use crate::model::{Entity, Flag, Id, Report, Reported, Text, Timestamp};

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub(super) struct Presence {
    /// When a report last came that was not a retained one.
    pub heard_at: Option<Timestamp>,
    /// The latest time at which the present is known to have held.
    pub confirmed: Option<Reported>,
    /// When the report came that set `confirmed`, or some time after that.
    pub confirmation_came: Option<Timestamp>,
    /// As `confirmed`, for the state alone, which a partial report may leave out.
    pub state_confirmed: Option<Reported>,
    /// Complete listings in a row that lacked it.
    pub misses: u8,
    /// None until the first tick after a report, so that no limit runs out early.
    pub silence: Option<Silence>,
    /// A digest of the last profile filed, to skip the same one next time.
    #[serde(skip)]
    pub profile: Option<u64>,
    /// The last report of a connector that is not its primary, for when that one takes over.
    #[serde(skip)]
    pub standby: Option<Box<Report>>,
    #[serde(skip)]
    pub awaited: Vec<Awaited>,
    /// The readings that are only taken for granted, and so confirm no action.
    #[serde(skip)]
    pub assumed: Vec<Text>,
    /// Since its last report an action has gone unconfirmed, or something else has set its readings,
    /// such as the echo of a command. It may be in any state.
    #[serde(skip)]
    pub is_in_doubt: bool,
}

/// Counted from elapsed time, never from the clock, which can jump.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
pub(super) struct Silence {
    pub running: Duration,
    pub connected: Duration,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Presences(pub(super) HashMap<Id, Presence>);

impl Presences {
    pub(super) fn of(&mut self, entity: Id) -> &mut Presence {
        self.0.entry(entity).or_default()
    }

    pub fn heard_at(&self, entity: Id) -> Option<Timestamp> {
        self.0.get(&entity)?.heard_at
    }

    /// Of one that has been in the attic, only its last change is known.
    pub fn last_heard(&self, entity: &Entity) -> Option<Timestamp> {
        let changed = || heard_with_last_change(entity).filter(|_| entity.archived.is_some());
        self.heard_at(entity.id).or_else(changed)
    }

    /// What is worth storing. Counts towards archiving are good only after a clean stop, as after a
    /// crash the reports since are unknown.
    pub fn to_store(&self, graph: &Graph, with_counts: bool) -> Presences {
        let is_kept = |id: &Id| graph.entities.get(id).is_some_and(|it| stowable(it).is_none());
        let stored = |presence: &Presence| match with_counts {
            true => presence.clone(),
            false => Presence { misses: 0, silence: None, ..presence.clone() },
        };
        let kept = self.0.iter().filter(|(id, _)| is_kept(id));
        Presences(kept.map(|(id, presence)| (*id, stored(presence))).collect())
    }

    /// Catches up with a graph that may be newer than what was saved.
    pub fn catch_up(&mut self, graph: &Graph) {
        self.0.retain(|id, _| graph.entities.contains_key(id));
        for entity in graph.entities.values().filter(|entity| entity.binding().is_some()) {
            self.catch_up_with(entity, graph.recorded_at);
        }
    }

    pub(super) fn catch_up_with(&mut self, entity: &Entity, recorded_at: Timestamp) {
        let presence = self.of(entity.id);
        let Some(reported) = entity.live.reported else { return };
        let state = entity.live.state_since.map(|at| Reported { at, ..reported });
        presence.state_confirmed =
            state.into_iter().chain(presence.state_confirmed).max_by_key(|it| it.at);
        if presence.confirmed.is_none_or(|confirmed| confirmed.at < reported.at) {
            (presence.confirmed, presence.confirmation_came) = (Some(reported), Some(recorded_at));
            presence.heard_at = presence.heard_at.max(heard_with_last_change(entity));
        }
    }
}

fn heard_with_last_change(entity: &Entity) -> Option<Timestamp> {
    entity.live.reported.filter(|_| !entity.live.flags.has(Flag::Retained)).map(|it| it.at)
}
