//! What the search index has to look at again. It is told this, and need not read every event.

use std::collections::BTreeSet;

use tokio::sync::watch;

use super::{Reader, Scope, Space};
use crate::graph::Graph;
use crate::model::{Change, Event, Id, Track};

/// Past this, looking at everything is as quick.
const IDS_MAX: usize = 20_000;

/// Entities, facts, conversations and documents whose words may have changed.
#[derive(Default)]
pub enum Stirred {
    #[default]
    Everything,
    These(BTreeSet<Id>),
}

impl Stirred {
    pub(super) fn add(&mut self, more: impl IntoIterator<Item = Id>) {
        if let Stirred::These(ids) = self {
            ids.extend(more);
            if ids.len() > IDS_MAX {
                *self = Stirred::Everything;
            }
        }
    }
}

/// An erasure stirs no item that is left, but has to be heard of.
pub(super) fn stirred_by(event: &Event, graph: &Graph) -> Option<Id> {
    match &event.change {
        Change::State { .. } => None,
        Change::Attributes { entity, .. } => {
            graph.entity(*entity).filter(|it| it.description.index).map(|it| it.id)
        }
        Change::TurnSaid { entry, .. } => Some(*entry),
        Change::DocumentAdded { document, .. } => Some(*document),
        Change::Erased { .. } => Some(Id::MIN),
        change => {
            let entity = change.track().filter(|(_, track)| *track == Track::Entity);
            entity.map(|(entity, _)| entity).or(change.fact())
        }
    }
}

impl Space {
    /// All that has been stirred since this was last asked, and a reader that sees just that.
    pub fn take_stirred(&self) -> (Stirred, Reader) {
        let committed = self.shared.committed.read();
        let stirred =
            std::mem::replace(&mut *self.shared.stirred.lock(), Stirred::These(BTreeSet::new()));
        (stirred, Reader::of(self.shared.clone(), committed.clone(), Scope::everything()))
    }

    /// Holds what [`Reader::stirrings`] would give, and wakes its reader when that moves.
    pub fn follow_stirrings(&self) -> watch::Receiver<u64> {
        self.shared.stirrings.subscribe()
    }
}
