//! Archiving what a source drops, and bringing it back.

use super::moment::Moment;
use super::{Draft, Refusal};
use crate::model::kind::DEVICE;
use crate::model::{Archival, ArchiveReason, Arrival, Change, Entity, Id, Timestamp};

impl Draft<'_> {
    /// Whether a report is newer than an archiving.
    pub(super) fn brings_back(
        &self,
        archival: Archival,
        moment: &Moment,
        arrival: &Arrival,
    ) -> bool {
        let is_after =
            moment.at > archival.valid_at || self.was_dated_ahead(archival.valid_at, moment.at);
        match arrival {
            Arrival::Polled(listing) => {
                (moment.by_device() && is_after) || listing.began >= archival.recorded_at
            }
            _ if archival.reason == ArchiveReason::ConnectorRemoved => true,
            _ if moment.by_device() => is_after,
            Arrival::Retained { seen } => !seen && archival.reason == ArchiveReason::Removed,
            Arrival::Live | Arrival::Queued | Arrival::Stored(_) | Arrival::Surveyed(_) => true,
        }
    }

    /// The source says that the entity is gone.
    pub(super) fn remove(&mut self, id: Id, connector: &str, moment: &Moment, arrival: &Arrival) {
        let seen = matches!(arrival, Arrival::Retained { seen: true });
        let (reason, archived) = (ArchiveReason::Removed, self.known(id).archived);
        match archived {
            _ if moment.late || seen => {}
            None => self.lose_source(id, connector, reason, moment.at),
            // It must have come back unseen, and the report of that may still be on its way.
            Some(archival) if moment.by_device() && moment.at > archival.valid_at => {
                self.emit_at(moment.at, Change::Archived { entity: id, reason });
            }
            Some(_) => {}
        }
    }

    pub(super) fn archive(&mut self, entity: Id, reason: ArchiveReason, at: Timestamp) {
        if self.spares || self.known(entity).archived.is_some() {
            return;
        }
        self.emit_at(at, Change::Archived { entity, reason });
        let presence = self.presences.of(entity);
        (presence.misses, presence.standby) = (0, None);
        // Two connectors may each have put it in a device of their own.
        let facts = self.graph.facts_on(entity, DEVICE).filter(|fact| fact.holds(self.present()));
        for device in Vec::from_iter(facts.filter_map(|fact| fact.claim.object)) {
            if self.graph.is_remembered(device) && self.is_empty_device(self.known(device)) {
                self.archive(device, reason, at);
            }
        }
    }

    pub(super) fn bring_back(&mut self, entity: Id, at: Timestamp) {
        if self.known(entity).archived.is_some() {
            self.emit_at(at, Change::Returned { entity });
        }
    }

    /// A device that only a connector's mentions kept in being, with nothing left in it.
    pub(super) fn is_empty_device(&self, device: &Entity) -> bool {
        let mut members = self.graph.facts_pointing_at(device.id);
        device.made_by.is_some()
            && device.bindings.is_empty()
            && !members.any(|fact| {
                fact.holds(self.present()) && self.known(fact.claim.subject).archived.is_none()
            })
    }

    pub(super) fn remove_connector(&mut self, connector: &str) -> Result<(), Refusal> {
        let mut fed: Vec<Id> = self.graph.ever_fed_by(connector).map(|entity| entity.id).collect();
        if fed.is_empty() {
            return Err(Refusal::NotFound(format!("no connector {connector:?} has fed anything")));
        }
        if self.spares {
            return Err(Refusal::Conflict(
                "this node's connector files differ from the cluster's".into(),
            ));
        }
        fed.sort();
        for entity in fed {
            self.lose_source(entity, connector, ArchiveReason::ConnectorRemoved, self.recorded_at);
        }
        // A mirror also has devices that never had an entity.
        for device in self.sites_of(connector, DEVICE) {
            if self.is_empty_device(self.known(device)) {
                self.archive(device, ArchiveReason::ConnectorRemoved, self.recorded_at);
            }
        }
        Ok(())
    }
}
