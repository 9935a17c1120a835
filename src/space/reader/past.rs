//! Entities as they were, put together from their history.

use anyhow::Result;

use super::Reader;
use crate::model::{AsOf, Change, Entity, Timestamp, Track};
use crate::store::{History, Window};

/// The entity without its live values. None if it had not been recorded yet.
pub fn outline_at(history: &History, now: &Entity, as_of: AsOf) -> Result<Option<Entity>> {
    if now.created_at > as_of.known_at {
        return Ok(None);
    }
    let everything_known = Window::until(AsOf { valid_at: Timestamp::MAX, ..as_of });
    let mut rows = history.rows((now.id, Track::Entity), &everything_known)?;
    // Late data can be older than the entity, which then looks as it did when it was made.
    rows.retain(|row| row.valid_at <= as_of.valid_at || row.recorded_at == now.created_at);
    rows.sort_by_key(|row| row.seq);
    let mut entity = Entity::new(now.id, &now.description.kind, now.name(), now.created_at);
    for row in rows {
        match row.value.parse()? {
            Change::Created { kind, name, .. } => {
                entity = Entity::new(now.id, &kind, &name, now.created_at)
            }
            change => entity.apply(&change, row.valid_at, row.recorded_at),
        }
    }
    entity.made_by.clone_from(&now.made_by);
    entity.source.clone_from(&now.source);
    // These say what is known of it, not what has happened to it, so they hold at every `valid_at`.
    entity.verified_at = now.verified_at.filter(|at| *at <= as_of.known_at);
    entity.merges = now.merges.iter().copied().filter(|(at, _)| *at <= as_of.known_at).collect();
    Ok(Some(entity))
}

impl Reader {
    pub(in crate::space) fn entity_at(&self, now: &Entity, as_of: AsOf) -> Result<Option<Entity>> {
        let Some(mut entity) = outline_at(&self.shared.history, now, as_of)? else {
            return Ok(None);
        };
        let live = &mut entity.live;
        if let Some(row) = self.row_at(now.id, Track::State, as_of)? {
            (live.state, live.state_since, live.flags) =
                (row.value.parse()?, Some(row.valid_at), row.flags);
        }
        live.attributes = self.row_at(now.id, Track::Attributes, as_of)?.map(|row| row.value);
        if let Some(row) = self.row_at(now.id, Track::Availability, as_of)? {
            live.absences = row.value.parse()?;
        }
        Ok(Some(entity))
    }
}
