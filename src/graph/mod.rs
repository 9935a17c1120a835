//! The entity graph: what commands decide, and what events do.
//!
//! Invariant: this layer knows no protocol, does no I/O and never reads a clock.

mod actions;
mod admit;
mod apply;
mod archive;
mod arguments;
mod attic;
mod availability;
mod bindings;
pub mod calendar;
mod command;
mod contacts;
mod conversations;
mod describe;
mod documents;
mod draft;
mod edit;
mod erase;
mod facts;
mod findings;
mod firings;
mod gist;
mod handle;
mod helper_rules;
mod helpers;
mod index;
mod kinds;
mod likeness;
mod listed;
mod listing;
mod memories;
mod mentions;
mod merges;
mod moment;
mod objections;
mod observe;
mod place;
mod predicates;
mod presence;
mod reach;
mod readings;
mod recall;
mod records;
mod references;
mod replace;
mod scope;
mod selector;
mod signs;
mod stating;
pub mod statistics;
mod suggestions;
mod survey;
mod targets;
#[cfg(test)]
mod tests;
mod turns;

use std::sync::Arc;

use imbl::{OrdMap, OrdSet};
use serde::{Deserialize, Serialize};

pub use actions::{Dispatch, Step};
pub use attic::Attic;
pub use availability::Link;
pub use command::*;
pub use conversations::{Conversation, ConversationEdit};
pub use documents::Document;
pub use draft::{Actor, Draft, Past, PredicateSet, Stamp};
pub use erase::{Cut, Doom, Scrub, Scrubber, Target, Thinning};
pub use findings::{Curation, Finding, Lesson, Party, Retirement};
pub use firings::{Effect, Fired, Firing, Notification, Spark};
pub use handle::{Sort, addresses_of, device_keys, fold};
pub use memories::MemoryEdit;
pub use place::Placement;
pub use presence::Presences;
pub use recall::{FileState, Object, Usage};
pub use records::{Upcoming, Values};
pub use scope::{Scope, Sight};
pub use selector::Selector;
pub use suggestions::Suggestion;
pub use targets::{Targets, Wish};
pub use turns::{NewTurn, TurnMark};

use crate::model::{
    Entity, Fact, Id, MemorySettings, Nature, Part, Predicate, RecordType, Text, Timestamp,
};
use index::Index;

/// The present, as of one event. A clone shares its memory with the original, so readers keep
/// the committed graph while the writer goes on with the next batch.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Graph {
    /// The last event applied.
    pub seq: u64,
    pub recorded_at: Timestamp,
    /// The last event that was an erasure, or 0.
    pub last_erasure: u64,
    /// All but those in the attic, which the index lacks too.
    entities: OrdMap<Id, Arc<Entity>>,
    #[serde(skip)]
    attic: Arc<Attic>,
    facts: OrdMap<Id, Arc<Fact>>,
    suggestions: OrdMap<Id, Arc<Suggestion>>,
    /// Each declaration, with when it was recorded.
    predicates: OrdMap<Text, Vec<(Timestamp, Predicate)>>,
    /// Those that the user has defined.
    record_types: OrdMap<Text, Arc<RecordType>>,
    conversations: OrdMap<Text, Arc<Conversation>>,
    documents: OrdMap<Id, Arc<Document>>,
    memory_settings: Arc<MemorySettings>,
    usages: OrdMap<Id, Usage>,
    /// The digest of each Markdown file.
    files: OrdMap<Text, Text>,
    /// The kinds that the user has tagged.
    natures: OrdMap<Text, Nature>,
    offline: OrdMap<Text, OrdSet<Part>>,
    /// The entity of each action that has not ended.
    open_actions: OrdMap<Id, Id>,
    /// The latest of each rule's, newest first.
    firings: OrdMap<Text, Arc<Vec<Fired>>>,
    notifications: OrdMap<Id, Arc<Notification>>,
    #[serde(skip)]
    index: Index,
}

impl Graph {
    pub fn entity(&self, id: Id) -> Option<&Arc<Entity>> {
        self.entities.get(&id).or_else(|| self.attic.entity(id))
    }

    /// Entities in the order of their making, starting at `from`.
    pub fn entities(&self, from: Id) -> impl Iterator<Item = &Arc<Entity>> {
        let mut near = self.entities.range(from..).map(|(_, entity)| entity).peekable();
        let mut far = self.attic.entities(from).peekable();
        std::iter::from_fn(move || {
            let next = near.peek().map_or(Id::MAX, |entity| entity.id);
            far.next_if(|entity| entity.id < next).or_else(|| near.next())
        })
    }

    /// As [`Graph::entities`], which has to unpack the attic.
    pub fn active(&self, from: Id) -> impl Iterator<Item = &Arc<Entity>> {
        self.entities.range(from..).map(|(_, entity)| entity).filter(|entity| entity.is_active())
    }

    pub fn by_key(&self, connector: &str, key: &str) -> Option<&Arc<Entity>> {
        match self.index.keys.get(connector).and_then(|keys| keys.get(key)) {
            Some(id) => self.entity(*id),
            None => self.attic.by_key(connector, key),
        }
    }

    pub fn by_handle(&self, handle: &str) -> Option<&Arc<Entity>> {
        self.entity(*self.index.handles.get(handle)?)
    }

    /// The entities that a connector feeds and that are not archived, in no order.
    pub fn fed_by(&self, connector: &str) -> impl Iterator<Item = &Arc<Entity>> {
        self.bound_to(connector).filter(|entity| entity.archived.is_none())
    }

    /// With the archived ones.
    pub fn ever_fed_by(&self, connector: &str) -> impl Iterator<Item = &Arc<Entity>> {
        let own = self.attic.made.get_key_value(connector).into_iter().flat_map(|(own, _)| {
            self.attic.entities(Id::MIN).filter(move |it| it.made_by.as_ref() == Some(own))
        });
        self.bound_to(connector).chain(own)
    }

    fn bound_to(&self, connector: &str) -> impl Iterator<Item = &Arc<Entity>> {
        let ids = self.index.keys.get(connector).into_iter().flat_map(|keys| keys.values());
        ids.filter_map(|id| self.entity(*id))
    }

    /// Every connector that has an entity, whatever its status.
    pub fn connectors(&self) -> impl Iterator<Item = &Text> {
        let stowed = self.attic.made.keys().filter(|it| !self.index.keys.contains_key(*it));
        self.index.keys.keys().chain(stowed)
    }

    pub fn active_of(&self, connector: &str) -> usize {
        self.index.active.get(connector).copied().unwrap_or(0)
    }

    pub fn entity_count(&self) -> usize {
        self.entities.len() + self.attic.len()
    }

    fn made_by(&self, connector: &str) -> usize {
        [&self.index.made, &self.attic.made].into_iter().filter_map(|it| it.get(connector)).sum()
    }
}
