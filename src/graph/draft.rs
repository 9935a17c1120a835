use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use super::{Graph, Presences, Refusal, Scope, Sight};
use crate::model::{
    AsOf, Cause, Change, Claim, Entity, Event, Flags, Id, Json, Source, Text, Timestamp, Track,
};

/// Who is deciding, why and when.
#[derive(Clone)]
pub struct Stamp {
    /// The hub's clock, which may be wrong.
    pub now: Timestamp,
    pub source: Arc<Source>,
    pub cause: Cause,
}

/// What bounds a command that comes from outside. Whether it is an agent's is in its source.
#[derive(Clone)]
pub struct Actor {
    pub scope: Scope,
    pub read_by_rules: Arc<PredicateSet>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PredicateSet {
    pub named: BTreeSet<Text>,
    pub has_all: bool,
}

impl PredicateSet {
    pub fn has(&self, predicate: &str) -> bool {
        self.has_all || self.named.contains(predicate)
    }
}

/// Committed history, which late data is compared with.
pub trait Past {
    /// The value that was on a timeline at a time, and since when.
    fn value_at(&self, entity: Id, track: Track, at: Timestamp) -> Option<(Timestamp, Json)>;
}

/// One decision in the making. Each event is applied as it is decided, so later steps see it.
pub struct Draft<'a> {
    pub(super) graph: &'a mut Graph,
    pub(super) presences: &'a mut Presences,
    /// The batch that is not yet committed, this decision's events included.
    pub(super) events: &'a mut Vec<Event>,
    pub(super) past: &'a dyn Past,
    pub(super) stamp: Stamp,
    /// Later than every earlier decision's, whatever the clock has done.
    pub(super) recorded_at: Timestamp,
    /// Those of the observation that is being decided.
    pub(super) flags: Flags,
    /// None for the hub's own work, which sees everything.
    pub(super) actor: Option<Actor>,
    /// Nothing is to be archived, as the connectors' files may be the wrong ones.
    pub spares: bool,
}

impl<'a> Draft<'a> {
    pub fn new(
        graph: &'a mut Graph,
        presences: &'a mut Presences,
        events: &'a mut Vec<Event>,
        past: &'a dyn Past,
        stamp: Stamp,
    ) -> Draft<'a> {
        let recorded_at = stamp.now.max(graph.recorded_at.plus(Duration::from_micros(1)));
        Draft {
            graph,
            presences,
            events,
            past,
            stamp,
            recorded_at,
            flags: Flags::default(),
            actor: None,
            spares: false,
        }
    }

    pub(super) fn emit(&mut self, change: Change) {
        self.emit_at(self.recorded_at, change);
    }

    pub(super) fn emit_at(&mut self, valid_at: Timestamp, change: Change) {
        let event = Event {
            seq: self.graph.seq + 1,
            recorded_at: self.recorded_at,
            valid_at,
            source: self.stamp.source.clone(),
            cause: self.stamp.cause.clone(),
            change,
        };
        self.graph.apply(&event);
        self.events.push(event);
    }

    /// Decides something whole or not at all.
    pub(super) fn whole<T>(
        &mut self,
        decide: impl FnOnce(&mut Self) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let (graph, events) = (self.graph.clone(), self.events.len());
        let outcome = decide(self);
        if outcome.is_err() {
            *self.graph = graph;
            self.events.truncate(events);
        }
        outcome
    }

    /// Decides something in the name of another source.
    pub(super) fn on_behalf_of<T>(
        &mut self,
        source: Arc<Source>,
        decide: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let own = std::mem::replace(&mut self.stamp.source, source);
        let outcome = decide(self);
        self.stamp.source = own;
        outcome
    }

    /// The id for what the next event makes.
    pub(super) fn next_id(&self) -> Id {
        Id::mint(self.graph.seq + 1, self.recorded_at)
    }

    pub(super) fn create(&mut self, kind: &str, name: &str, valid_at: Timestamp) -> Id {
        let entity = self.next_id();
        self.emit_at(valid_at, Change::Created { entity, kind: kind.into(), name: name.into() });
        entity
    }

    /// Gives the entity this handle, taking it from whichever had it.
    pub(super) fn identify(&mut self, entity: Id, handle: Text) {
        match self.graph.by_handle(&handle).map(|holder| holder.id) {
            Some(holder) if holder == entity => return,
            // The loss is an event of its own, so that it outlasts the erasure of the other.
            Some(holder) => {
                self.emit(Change::Unidentified { entity: holder, handle: handle.clone() })
            }
            None => {}
        }
        self.emit(Change::Identified { entity, handle });
    }

    /// Finds a forgotten entity too, so that a mention does not bring it back.
    pub(super) fn find_or_create(
        &mut self,
        kind: &str,
        name: &str,
        handle: Text,
        at: Timestamp,
    ) -> Id {
        if let Some(entity) = self.graph.by_handle(&handle) {
            return entity.id;
        }
        let entity = self.create(kind, name, at);
        self.identify(entity, handle);
        entity
    }

    /// An entity that this decision has already found or made.
    pub(super) fn known(&self, id: Id) -> &Arc<Entity> {
        self.graph.entity(id).expect("deciding removes no entity")
    }

    /// An entity that a request names. One that it may not see is as absent as one that is not there.
    pub(super) fn find(&self, id: Id) -> Result<Arc<Entity>, Refusal> {
        let entity = self.graph.entity(id).filter(|entity| self.sight().entity(entity)).cloned();
        entity.ok_or_else(|| Refusal::NotFound(format!("there is no entity {id}")))
    }

    pub(super) fn find_remembered(&self, id: Id) -> Result<Arc<Entity>, Refusal> {
        let entity = self.find(id)?;
        match self.graph.is_in_mind(&Claim::link(id, "", None), Timestamp::MAX) {
            true => Ok(entity),
            false => Err(Refusal::NotFound(format!(
                "{:?} is forgotten; restore it first",
                entity.name()
            ))),
        }
    }

    pub(super) fn scope(&self) -> &Scope {
        static EVERYTHING: LazyLock<Scope> = LazyLock::new(Scope::everything);
        self.actor.as_ref().map_or(&EVERYTHING, |actor| &actor.scope)
    }

    pub(super) fn sight(&self) -> Sight<'_> {
        self.graph.sight(self.scope(), self.present())
    }

    pub(super) fn is_agent(&self) -> bool {
        self.stamp.source.agent.is_some()
    }

    /// Whether the agent that is asking wrote something itself.
    pub(super) fn is_author(&self, source: &Source) -> bool {
        self.is_agent() && source.agent == self.stamp.source.agent
    }

    pub(super) fn present(&self) -> AsOf {
        AsOf { valid_at: self.recorded_at, known_at: self.recorded_at }
    }

    /// [`Past::value_at`], with the uncommitted batch taken into account.
    pub(super) fn value_at(
        &self,
        id: Id,
        track: Track,
        at: Timestamp,
    ) -> Option<(Timestamp, Json)> {
        let pending = self.events.iter().filter(|event| event.change.track() == Some((id, track)));
        let pending =
            pending.filter(|event| event.valid_at <= at).max_by_key(|event| event.valid_at);
        let pending = pending.map(|event| (event.valid_at, event.change.value()));
        self.past.value_at(id, track, at).into_iter().chain(pending).max_by_key(|(since, _)| *since)
    }
}
