//! For those that follow the log from a position of their own.

use std::sync::Arc;

use anyhow::Result;

use super::{Reader, When};
use crate::graph::Placement;
use crate::model::{AsOf, Entity, Event, Flag, Id, Json, Track};
use crate::space::feed::note_key;

impl Reader {
    /// None for one that is forgotten.
    pub fn remembered(&self, id: Id) -> Option<&Arc<Entity>> {
        self.committed.graph.entity(id).filter(|entity| !entity.forgotten)
    }

    pub fn placement(&self, id: Id) -> Placement {
        let graph = &self.committed.graph;
        graph.placement(id, self.as_of(When::default()), &|place| graph.is_remembered(place))
    }

    /// The entity's state or attributes as the event left them.
    pub fn value_then(&self, entity: &Entity, track: Track, event: &Event) -> Result<Option<Json>> {
        if event.change.track() == Some((entity.id, track)) {
            return Ok(Some(event.change.value()));
        }
        let (since, present) = match track {
            Track::State => (entity.live.state_since, Some(Json::of(&entity.live.state))),
            _ => (entity.live.attributes_since, entity.live.attributes.clone()),
        };
        if since.is_none_or(|since| since <= event.valid_at) {
            return Ok(present);
        }
        let is_late = event.change.flags().has(Flag::Late);
        let valid_at = if is_late { event.valid_at } else { event.valid_at.max(event.recorded_at) };
        let row = self.row_at(entity.id, track, AsOf { valid_at, known_at: event.recorded_at })?;
        Ok(row.map(|row| row.value))
    }

    /// A value that a connector has kept, as last committed.
    pub fn note(&self, connector: &str, name: &str) -> Result<Option<Vec<u8>>> {
        self.shared.log.value(&note_key(connector, name))
    }
}
