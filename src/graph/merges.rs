//! A merge is a pointer from one entity to another. Nothing is moved, so it can be undone.

use smallvec::{SmallVec, smallvec};

use super::command::invalid;
use super::{Draft, Graph, Refusal};
use crate::model::kind::PLACES;
use crate::model::{Change, Id, Proposal, Timestamp};

impl Graph {
    /// The entity that stands for this one, as far as was known then.
    pub fn canonical(&self, id: Id, known_at: Timestamp) -> Id {
        if self.index.merged.is_empty() {
            return id;
        }
        let next = |id: &Id| {
            self.entity(*id)?.merged_into(known_at).filter(|into| self.entity(*into).is_some())
        };
        std::iter::successors(Some(id), next).last().unwrap_or(id)
    }

    /// The entity that stands for this one, and then all that are merged into that.
    pub fn family(&self, id: Id, known_at: Timestamp) -> SmallVec<[Id; 1]> {
        let (mut family, mut visited): (SmallVec<_>, _) =
            (smallvec![self.canonical(id, known_at)], 0);
        while let Some(&into) = family.get(visited) {
            let ever = self.index.merged.range((into, Id::MIN)..=(into, Id::MAX));
            let ever = ever.filter_map(|(_, member)| self.entity(*member));
            family.extend(ever.filter(|it| it.merged_into(known_at) == Some(into)).map(|it| it.id));
            visited += 1;
        }
        family
    }

    pub(super) fn check_merge(&self, entity: Id, into: Id) -> Result<(), String> {
        let (entity, into) = self.entity(entity).zip(self.entity(into)).ok_or("one is gone")?;
        let name = entity.name();
        Err(
            if self.canonical(entity.id, Timestamp::MAX) == self.canonical(into.id, Timestamp::MAX)
            {
                "they are one already".into()
            } else if entity.forgotten || into.forgotten {
                "one of them has been forgotten".into()
            } else if entity.is_merged() {
                format!("{name:?} is part of another entity; undo that first")
            } else if entity.kind() != into.kind() {
                format!("one is of kind {} and the other of kind {}", entity.kind(), into.kind())
            } else if PLACES.contains(&entity.kind()) {
                "places cannot be merged; move what is in one to the other".into()
            } else if entity.is_live() {
                format!("{name:?} has a live state; merge the other way round, or replace it")
            } else if self.is_own_contact(entity.id) {
                format!("{name:?} is the space's own user; merge the other way round")
            } else {
                return Ok(());
            },
        )
    }
}

impl Draft<'_> {
    pub(super) fn propose_merge(&mut self, entity: Id, into: Id) -> Result<Id, Refusal> {
        self.find(entity)?;
        self.find(into).map_err(|absent| invalid("into")(absent.to_string()))?;
        self.graph.check_merge(entity, into).map_err(invalid("into"))?;
        self.propose(Proposal::Merge { entity, into }, None)
    }

    /// Gives the entity that goes on.
    pub(super) fn merge(&mut self, entity: Id, into: Id) -> Result<Id, Refusal> {
        self.graph.check_merge(entity, into).map_err(Refusal::Conflict)?;
        let into = self.graph.canonical(into, Timestamp::MAX);
        self.emit(Change::Merged { entity, into });
        Ok(into)
    }

    pub(super) fn unmerge(&mut self, entity: Id) -> Result<Id, Refusal> {
        let found = self.find(entity)?;
        if !found.is_merged() {
            let name = found.name();
            return Err(Refusal::Conflict(format!("{name:?} is not merged into anything")));
        }
        self.emit(Change::Unmerged { entity });
        Ok(entity)
    }
}
