//! Which archived entities can go without anything else of worth going with them.

use std::collections::BTreeSet;

use crate::graph::Graph;
use crate::model::kind::PLACES;
use crate::model::{Entity, Fact, Id, Text, Timestamp};

impl Graph {
    pub(super) fn purgeable(&self, before: Timestamp, connector: Option<&Text>) -> Vec<Id> {
        let documented =
            BTreeSet::from_iter(self.documents(Id::MIN).filter_map(|it| it.cover.about));
        let can_go = |entity: &Entity| {
            entity.archived.is_some_and(|archival| archival.recorded_at < before)
                && connector.is_none_or(|wanted| is_from(entity, wanted))
                && !documented.contains(&entity.id)
                && self.stands_alone(entity)
        };
        let all =
            BTreeSet::from_iter(self.entities(Id::MIN).filter(|it| can_go(it)).map(|it| it.id));
        // A device would take along what is in it.
        let is_emptied = |id: &&Id| {
            self.entity(**id).is_some_and(|it| self.parts_of(it).all(|part| all.contains(&part)))
        };
        all.iter().filter(is_emptied).copied().collect()
    }

    /// It is no part of another entity's past, and only connectors have spoken of it.
    fn stands_alone(&self, entity: &Entity) -> bool {
        let is_learned = |fact: &Fact| {
            fact.source.connector.is_none() && !PLACES.contains(&fact.claim.predicate.as_str())
        };
        !entity.is_joined()
            && !entity.is_merged()
            && self.family(entity.id, Timestamp::MAX).len() == 1
            && !self.said_around(entity.id, Timestamp::MAX).any(|fact| is_learned(fact))
    }
}

fn is_from(entity: &Entity, connector: &Text) -> bool {
    entity.bindings.iter().map(|it| &it.connector).chain(&entity.made_by).any(|it| it == connector)
}
