//! Every read of a space goes through a [`Reader`], which sees one commit throughout, and
//! only what its scope admits.

mod actions;
mod calendar;
mod chain;
mod chain_rules;
mod changes;
mod conversations;
mod documents;
mod entities;
mod erasure;
mod events;
mod facts;
mod history;
mod lineage;
mod memories;
mod past;
mod recalled;
mod records;
mod replacement;
mod retention;
mod rules;
mod statistics;
mod storage;
mod suggestions;
mod turns;
mod wording;

use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

pub use calendar::{Occurrence, OccurrenceCursor, OccurrenceFilter, StoredSeries};
pub use conversations::ConversationView;
pub use documents::{DocumentView, PassageView};
pub use entities::EntityFilter;
pub use erasure::{ErasureView, Outline};
pub use facts::{FactFilter, FactView, PredicateView};
pub use history::HistoryFilter;
pub use memories::{MemoryFilter, MemoryView};
pub use recalled::Known;
pub use records::{RecordTypeView, RecordView, ReminderView};
pub use replacement::{PairView, ReplacementView};
#[cfg(test)]
pub(super) use retention::OldReadings;
pub use statistics::StatisticsFilter;
pub use storage::{Room, Share, StorageView};
pub use suggestions::{SuggestionType, SuggestionView};
pub use turns::{TurnView, Uncurated};
pub use wording::Wording;

use super::{Committed, KindView, Reject, Shared, Tally, rejects};
use crate::graph::{Graph, Scope, Sight};
use crate::model::{AsOf, Id, Live, Text, Timestamp};
use crate::space::clock;

#[derive(Debug, Deserialize, Serialize, ToSchema)]
pub struct Page<Item> {
    pub items: Vec<Item>,
    /// The `cursor` for the rest, or null when there is no more.
    pub next: Option<String>,
}

impl<Item> Page<Item> {
    /// `items` has one more than `limit` if there is a next page, which starts at that one.
    pub fn of(mut items: Vec<Item>, limit: usize, cursor: impl Fn(&Item) -> String) -> Page<Item> {
        let next = items.get(limit).map(cursor);
        items.truncate(limit);
        Page { items, next }
    }
}

#[derive(Clone, Copy, Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct When {
    /// What was true at this time. The default is `known_at`, or else now.
    pub valid_at: Option<Timestamp>,
    /// What had been recorded by this time. The default is the latest commit.
    pub known_at: Option<Timestamp>,
}

impl When {
    pub fn is_now(self) -> bool {
        self.valid_at.or(self.known_at).is_none()
    }
}

#[derive(Clone)]
pub struct Reader {
    scope: Scope,
    shared: Arc<Shared>,
    pub(super) committed: Committed,
}

impl Reader {
    pub(super) fn new(shared: Arc<Shared>, scope: Scope) -> Reader {
        let committed = shared.committed.read().clone();
        Reader::of(shared, committed, scope)
    }

    pub(super) fn of(shared: Arc<Shared>, committed: Committed, scope: Scope) -> Reader {
        Reader { shared, committed, scope }
    }

    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    fn graph(&self) -> &Graph {
        &self.committed.graph
    }

    fn sight(&self) -> Sight<'_> {
        self.graph().sight(&self.scope, self.as_of(When::default()))
    }

    /// How many erasures have not reached all of the disk.
    pub fn erasing(&self) -> usize {
        self.committed.scrubs.iter().filter(|scrub| scrub.thinning.is_none()).count()
    }

    /// Whether an import would lose nothing.
    pub fn is_empty(&self) -> bool {
        self.graph().is_empty()
    }

    pub fn own_contact(&self) -> Option<Id> {
        self.graph().own_contact().filter(|contact| self.sight().id(*contact))
    }

    /// The last durable event.
    pub fn seq(&self) -> u64 {
        self.committed.graph.seq
    }

    pub fn storage_error(&self) -> Option<String> {
        self.committed.storage_error.as_deref().map(String::from)
    }

    /// The latest damage that a read of the log has come upon.
    pub fn log_damage(&self) -> Option<String> {
        self.shared.log.damage()
    }

    /// How many there have been since the start.
    pub fn commits(&self) -> u64 {
        self.committed.commits
    }

    pub fn entity_count(&self) -> usize {
        self.graph().entity_count()
    }

    pub fn tally(&self, connector: &str) -> Tally {
        self.committed.tallies.get(connector).cloned().unwrap_or_default()
    }

    /// Each connector that has fed anything, with how many of its entities are active.
    pub fn fed(&self) -> impl Iterator<Item = (&Text, usize)> {
        let graph = &self.committed.graph;
        graph.connectors().map(|id| (id, graph.active_of(id)))
    }

    pub fn is_active(&self, connector: &str, key: &str) -> bool {
        self.committed.graph.by_key(connector, key).is_some_and(|entity| entity.is_active())
    }

    /// Whether a connector's entity is active, and has not been heard of after this time.
    pub fn is_undisturbed(&self, connector: &str, key: &str, since: Timestamp) -> bool {
        self.committed.graph.by_key(connector, key).is_some_and(|entity| {
            entity.is_active() && self.shared.presences.lock().heard_at(entity.id) <= Some(since)
        })
    }

    /// The present of a connector's entity.
    pub fn live(&self, connector: &str, key: &str) -> Option<&Live> {
        self.committed.graph.by_key(connector, key).map(|entity| &entity.live)
    }

    pub fn rejects(&self, connector: &str) -> Result<Vec<Reject>> {
        match self.scope.covers(connector) {
            true => rejects::load(&self.shared.log, connector),
            false => Ok(Vec::new()),
        }
    }

    pub fn kinds_in_use(&self) -> Vec<&Text> {
        self.graph().kinds_in_use(self.sight())
    }

    pub fn kinds(&self) -> Vec<KindView> {
        let graph = &self.committed.graph;
        let view = |(name, entities): (&str, _)| KindView {
            name: name.into(),
            nature: graph.nature(name),
            entities,
        };
        graph.kinds(self.sight()).into_iter().map(view).collect()
    }

    pub(super) fn as_of(&self, when: When) -> AsOf {
        let latest = self.committed.graph.recorded_at;
        AsOf {
            valid_at: when.valid_at.or(when.known_at).unwrap_or_else(|| clock::now().max(latest)),
            known_at: when.known_at.map_or(latest, |known_at| known_at.min(latest)),
        }
    }
}
