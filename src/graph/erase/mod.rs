//! Erasure: working out all that has to go, taking it from the graph, and then from the log.
//!
//! Invariant: replaying a scrubbed log gives the graph that applying its `Erased` event gave.

mod doom;
mod purge;
mod scrub;
mod thinning;

use std::collections::BTreeSet;
use std::sync::Arc;

pub use doom::{Doom, Target};
pub use scrub::{Scrub, Scrubber};
pub use thinning::{Cut, Thinning};

use super::{Draft, Graph, Refusal};
use crate::model::{Change, Id, Notice, Source};

/// What stands in for why a rule fired, once the entity that set it off is gone.
const ERASED: &str = "something that has been erased";

fn is_about(items: &BTreeSet<Id>, notice: &Notice, source: &Source) -> bool {
    notice.about.into_iter().chain(source.grounds()).any(|id| items.contains(&id))
}

impl Draft<'_> {
    /// Gives what is left to do: to take the same from all that is on disk.
    pub fn erase(&mut self, target: &Target) -> Result<Option<Scrub>, Refusal> {
        let doom = self.graph.doom(target)?;
        if doom.items.is_empty() {
            return Ok(None);
        }
        let mut scrub = Scrub::of(&doom, target, self.graph);
        // A replay will not see them go offline, so they must not be left so.
        for (connector, part) in scrub.parts.iter().cloned() {
            self.set_reachable(&connector, part, true);
        }
        let oldest_notification = self.graph.notifications.get_min().map(|(id, _)| *id);
        let unsourced = self.graph.entities(Id::MIN).filter(|entity| {
            entity.source.as_ref().is_some_and(|source| scrub.is_named_by(source))
                && !doom.items.contains(&entity.id)
        });
        let unsourced = unsourced.map(|entity| entity.id).collect();
        let items = doom.items.into_iter().collect();
        self.emit(Change::Erased { items, oldest_notification, unsourced });
        scrub.seq = self.graph.seq;
        scrub.items.iter().for_each(|id| drop(self.presences.0.remove(id)));
        self.own_contact();
        Ok(Some(scrub))
    }
}

impl Graph {
    pub(super) fn apply_erasure(
        &mut self,
        items: &[Id],
        oldest_notification: Option<Id>,
        unsourced: &[Id],
    ) {
        self.last_erasure = self.seq;
        for id in unsourced {
            if let Some(entity) = self.entities.get_mut(id).map(Arc::make_mut) {
                entity.source = entity.source.as_ref().map(|it| it.without_conversation().into());
            }
        }
        for id in items {
            self.entities.remove(id).inspect(|entity| self.index.remove_entity(entity));
            self.facts.remove(id).inspect(|fact| self.index.remove_fact(fact));
            self.suggestions.remove(id);
            self.documents.remove(id);
            self.usages.remove(id);
            self.index.entries.remove(id);
        }
        let items = BTreeSet::from_iter(items.iter().copied());
        let conversations = std::mem::take(&mut self.conversations).into_iter();
        for (name, mut it) in conversations.filter(|(_, it)| !items.contains(&it.entry)) {
            if it.turns.iter().any(|turn| items.contains(&turn.id)) {
                Arc::make_mut(&mut it).turns.retain(|turn| !items.contains(&turn.id));
            }
            self.conversations.insert(name, it);
        }
        let actions = std::mem::take(&mut self.open_actions).into_iter();
        self.open_actions = actions.filter(|(_, entity)| !items.contains(entity)).collect();
        let notifications =
            std::mem::take(&mut self.notifications).into_iter().filter(|(id, it)| {
                oldest_notification.is_some_and(|oldest| *id >= oldest)
                    && !is_about(&items, &it.notice, &it.source)
            });
        self.notifications = notifications.collect();
        self.blank_firings(&items);
    }

    /// The rule did fire, and its effects still point at that.
    fn blank_firings(&mut self, items: &BTreeSet<Id>) {
        for (rule, mut latest) in self.firings.clone() {
            for fired in Arc::make_mut(&mut latest) {
                if fired.entity.take_if(|entity| items.contains(entity)).is_some() {
                    fired.because = ERASED.into();
                    fired.failures.fill(ERASED.into());
                }
            }
            self.firings.insert(rule, latest);
        }
    }
}
