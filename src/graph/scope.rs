//! The access filter. Whatever a request reads, or names in a write, is put to a [`Sight`].

use std::sync::Arc;

use super::{Conversation, Document, Graph, Notification, Suggestion};
use crate::model::{
    Access, AsOf, Change, Claim, Entity, Event, Fact, Id, MEMORY, Mode, Origin, Proposal, Source,
    Timestamp, Track,
};

/// What a caller may see.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// Each must admit a thing: a token's and a conversation's. Connectors are given by their ids.
    limits: Arc<[Access]>,
    hides_forgotten: bool,
}

impl Scope {
    /// For the hub's own work.
    pub fn everything() -> Scope {
        Scope::default()
    }

    /// Only an owner sees what is forgotten, so as to restore or erase it.
    pub fn new(limits: impl IntoIterator<Item = Access>, is_owner: bool) -> Scope {
        let limits = limits.into_iter().filter(|limit| !limit.is_full()).collect();
        Scope { limits, hides_forgotten: !is_owner }
    }

    pub fn is_whole(&self) -> bool {
        self.limits.is_empty()
    }

    pub fn is_everything(&self) -> bool {
        self.is_whole() && !self.hides_forgotten
    }

    /// For the answer to the request that has just forgotten something.
    pub fn with_forgotten(&self) -> Scope {
        Scope { hides_forgotten: false, ..self.clone() }
    }

    pub fn is_none(&self) -> bool {
        self.limits.iter().any(|limit| limit.mode == Mode::None)
    }

    /// Whether it admits all that a connector brings, and so its health and its rejects.
    pub fn covers(&self, connector: &str) -> bool {
        let source = Source::connector(connector);
        !self.is_none() && self.limits.iter().all(|it| it.areas.is_none() && admits(it, &source))
    }

    pub fn allows_connector(&self, id: &str) -> bool {
        self.limits.iter().all(|limit| is_listed(&limit.connectors, &id.into()))
    }
}

fn is_listed<T: PartialEq>(list: &Option<Vec<T>>, item: &T) -> bool {
    list.as_ref().is_none_or(|list| list.contains(item))
}

fn admits(limit: &Access, source: &Source) -> bool {
    limit.mode != Mode::None
        && is_listed(&limit.origins, &source.origin)
        && source.connector.as_ref().is_none_or(|id| is_listed(&limit.connectors, id))
}

fn admits_placeless(limit: &Access, source: &Source) -> bool {
    admits(limit, source) && limit.areas.is_none() && limit.connectors.is_none()
}

/// A scope, as it falls on the graph at present. Where things are now decides for every time.
#[derive(Clone, Copy)]
pub struct Sight<'a> {
    graph: &'a Graph,
    scope: &'a Scope,
    now: AsOf,
}

impl Graph {
    pub fn sight<'a>(&'a self, scope: &'a Scope, now: AsOf) -> Sight<'a> {
        Sight { graph: self, scope, now }
    }
}

impl Sight<'_> {
    pub fn is_whole(&self) -> bool {
        self.scope.is_whole()
    }

    /// Whether it is known to exist, by its own origin or by that of a fact about it.
    pub fn entity(&self, entity: &Entity) -> bool {
        self.recalls(entity.id)
            && self.scope.limits.iter().all(|limit| {
                let mut facts = self.graph.said_around(entity.id, Timestamp::MAX);
                self.reaches(limit, entity.id)
                    && (has_origin(limit, entity)
                        || facts.any(|it| !it.is_retracted() && self.takes_in(limit, it)))
            })
    }

    /// Whether all of it shows: its state, history, addresses and source too.
    pub fn all_of(&self, entity: &Entity) -> bool {
        let is_admitted = |limit| self.reaches(limit, entity.id) && has_origin(limit, entity);
        self.recalls(entity.id) && self.scope.limits.iter().all(is_admitted)
    }

    pub fn id(&self, id: Id) -> bool {
        self.graph.entity(id).is_some_and(|entity| self.entity(entity))
    }

    pub fn all_of_id(&self, id: Id) -> bool {
        self.graph.entity(id).is_some_and(|entity| self.all_of(entity))
    }

    pub fn fact(&self, fact: &Fact) -> bool {
        self.claim(&fact.claim, &fact.source)
    }

    /// What is about something forgotten is hidden with it, from an owner too.
    pub fn suggestion(&self, suggestion: &Suggestion) -> bool {
        let (graph, Suggestion { proposal, source, .. }) = (self.graph, suggestion);
        let shows = |id| match graph.fact(id) {
            Some(fact) => graph.is_in_mind(&fact.claim, Timestamp::MAX) && self.fact(fact),
            None => self.id(id),
        };
        match proposal {
            Proposal::Fact(assertion) => {
                graph.is_in_mind(&assertion.claim, Timestamp::MAX)
                    && self.claim(&assertion.claim, source)
                    && assertion.supersedes.is_none_or(shows)
            }
            _ => self.scope.limits.iter().all(|it| admits(it, source)) && proposal.ids().all(shows),
        }
    }

    /// Turns have no place, and come from no connector.
    pub fn turns(&self, conversation: &Conversation) -> bool {
        let is_open = conversation.is_recalled() || self.scope.is_everything();
        is_open
            && self.scope.limits.iter().all(|it| admits_placeless(it, &Source::of(Origin::Chat)))
    }

    /// One that is about an entity is where that is, and is forgotten with it.
    pub fn document(&self, Document { cover, source, .. }: &Document) -> bool {
        match cover.about.map(|about| Claim::link(about, "", None)) {
            Some(claim) => {
                self.graph.is_in_mind(&claim, Timestamp::MAX) && self.claim(&claim, source)
            }
            None => self.scope.limits.iter().all(|limit| admits_placeless(limit, source)),
        }
    }

    /// A rule can put anything into its message. A reminder says only what its date does.
    pub fn notification(&self, Notification { notice, source, .. }: &Notification) -> bool {
        let mut dates = source.grounds().filter_map(|id| self.graph.fact(id));
        notice.about.is_none_or(|about| self.graph.is_remembered(about))
            && (self.scope.is_whole() || dates.any(|date| self.fact(date)))
    }

    pub fn event(&self, event: &Event) -> bool {
        let (graph, change, is_whole) = (self.graph, &event.change, self.scope.is_whole());
        if self.scope.is_everything() {
            return true;
        }
        match (change, change.item()) {
            (Change::Notified { notice, .. }, _) => {
                is_whole && notice.about.is_none_or(|about| self.recalls(about))
            }
            (Change::Suggested { .. } | Change::Resolved { .. }, Some(id)) => {
                graph.suggestion(id).is_some_and(|suggestion| self.suggestion(suggestion))
            }
            (Change::TurnSaid { entry, turn, .. }, _) => {
                graph.conversation_at(*entry).is_some_and(|(_, it)| self.turns(it))
                    && !graph.is_withdrawn(*turn)
            }
            (Change::DocumentAdded { .. } | Change::PassageRead { .. }, Some(id)) => {
                graph.document(id).is_some_and(|document| self.document(document))
            }
            (Change::ConversationSet { .. } | Change::Curated { .. }, _) | (_, None) => is_whole,
            (_, Some(id)) if change.fact().is_some() => {
                graph.fact(id).is_some_and(|fact| self.fact(fact))
            }
            (_, Some(id)) => self.all_of_id(id) && self.change(change),
        }
    }

    /// For a change to an entity that shows. Some speak of others too.
    pub fn change(&self, change: &Change) -> bool {
        match change {
            Change::Replaced { with: other, .. } | Change::Merged { into: other, .. } => {
                self.id(*other)
            }
            Change::Bound { connector, .. } | Change::Unbound { connector, .. } => {
                self.scope.allows_connector(connector)
            }
            // A handle can hold another connector's key, or the name of a floor.
            Change::Identified { .. } | Change::Unidentified { .. } => self.scope.is_whole(),
            _ => self.scope.is_whole() || !matches!(change.track(), Some((_, Track::Rule))),
        }
    }

    fn claim(&self, claim: &Claim, source: &Source) -> bool {
        claim.ends().all(|end| self.recalls(end))
            && self.scope.limits.iter().all(|it| admits(it, source) && self.spans(it, claim))
    }

    fn takes_in(&self, limit: &Access, fact: &Fact) -> bool {
        admits(limit, &fact.source)
            && self.spans(limit, &fact.claim)
            && self.graph.is_in_mind(&fact.claim, Timestamp::MAX)
    }

    /// Memories about the user are all that has no other subject, and have no place even if the
    /// user's contact has been given one.
    fn spans(&self, limit: &Access, claim: &Claim) -> bool {
        let is_general = || {
            let subject = self.graph.canonical(claim.subject, Timestamp::MAX);
            claim.predicate == MEMORY && self.graph.is_own_contact(subject)
        };
        claim.ends().all(|end| self.reaches(limit, end)) && !(limit.areas.is_some() && is_general())
    }

    /// Whether an entity is in the limit's areas, and comes from its connectors.
    fn reaches(&self, limit: &Access, id: Id) -> bool {
        let graph = self.graph;
        let Some(entity) = graph.entity(graph.canonical(id, Timestamp::MAX)) else { return false };
        let is_inside = |areas: &Vec<Id>| {
            let at = graph.placement(entity.id, self.now, &|place| graph.is_remembered(place));
            at.area.is_some_and(|area| areas.contains(&area))
        };
        let connector = entity.binding().map(|it| &it.connector).or(entity.made_by.as_ref());
        let is_fed = |connectors: &Vec<_>| connector.is_some_and(|id| connectors.contains(id));
        limit.mode != Mode::None
            && (is_named(limit, entity)
                || (limit.areas.as_ref().is_none_or(is_inside)
                    && limit.connectors.as_ref().is_none_or(is_fed)))
    }

    fn recalls(&self, id: Id) -> bool {
        let graph = self.graph;
        !self.scope.hides_forgotten
            || (graph.is_remembered(id) && graph.is_remembered(graph.canonical(id, Timestamp::MAX)))
    }
}

fn is_named(limit: &Access, entity: &Entity) -> bool {
    limit.areas.as_ref().is_some_and(|areas| areas.contains(&entity.id))
}

fn has_origin(limit: &Access, entity: &Entity) -> bool {
    is_named(limit, entity) || is_listed(&limit.origins, &entity.origin())
}
