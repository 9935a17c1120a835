//! Deciding what an observation changes.

use super::readings::Moment;
use super::{Draft, Presences, Refusal, handle};
use crate::model::{
    Absence, Archival, ArchiveReason, Arrival, Change, Entity, Id, Observation, Report, Timestamp,
};

/// A report can make its entity, a device, two areas and a floor, besides what its facts name.
const ENTITIES_PER_REPORT: usize = 5;

impl Draft<'_> {
    /// Applies an observation, unless it would take its connector past `entities_max`.
    pub fn observe(
        &mut self,
        connector: &str,
        observation: &Observation,
        entities_max: usize,
    ) -> Result<(), Refusal> {
        if self.would_exceed(connector, observation, entities_max) {
            return Err(Refusal::Invalid(format!(
                "this would take the connector past its limit of {entities_max} entities; \
                 check that `key` is the same in each report, or raise `limits.entities`"
            )));
        }
        self.take_in(connector, observation);
        Ok(())
    }

    fn take_in(&mut self, connector: &str, observation: &Observation) {
        for (part, online) in &observation.reachability {
            self.set_reachable(connector, part.clone(), *online);
        }
        for report in &observation.reports {
            self.report(connector, report, &observation.arrival);
        }
        if let Arrival::Polled(listing) = &observation.arrival {
            self.close_listing(connector, listing, &observation.reports);
        }
    }

    /// Near the limit, tries the observation on a copy of the graph and counts.
    fn would_exceed(&self, connector: &str, observation: &Observation, limit: usize) -> bool {
        let most_made = |report: &Report| {
            let targets = report.profile.facts.iter().map(|(_, targets)| targets.len());
            ENTITIES_PER_REPORT + targets.sum::<usize>()
        };
        let most = observation.reports.iter().map(most_made).sum::<usize>();
        let before = self.graph.footprint(connector);
        if before + most + observation.reachability.len() <= limit {
            return false;
        }
        let (mut graph, mut presences) = (self.graph.clone(), Presences::default());
        Draft::new(&mut graph, &mut presences, &mut Vec::new(), self.past, self.stamp.clone())
            .take_in(connector, observation);
        graph.footprint(connector) > limit.max(before)
    }

    fn report(&mut self, connector: &str, report: &Report, arrival: &Arrival) {
        let retained = matches!(arrival, Arrival::Retained { .. });
        if retained && report.occurrence {
            return;
        }
        let Some(entity) = self.graph.by_key(connector, &report.key) else {
            return self.first_report(connector, report, arrival);
        };
        if entity.forgotten {
            return;
        }
        let (id, archived) = (entity.id, entity.archived);
        let moment = self.moment(Some(id), report, arrival);
        if report.removed {
            return self.remove(id, &moment, arrival);
        }
        if let Some(archival) = archived {
            if !brings_back(archival, &moment, arrival) {
                return self.fill_past(id, report, &moment, arrival);
            }
            // A listing can bring back an item that was last changed before it went.
            let is_later = moment.at > archival.valid_at;
            self.bring_back(id, if is_later { moment.at } else { self.recorded_at });
            self.presences.of(id).profile = None;
            self.follow_source(id);
        }
        if !retained || archived.is_some() {
            self.hear(id);
        }
        if moment.late {
            return self.fill_past(id, report, &moment, arrival);
        }
        self.describe(id, connector, &report.profile, moment.at);
        if !matches!(arrival, Arrival::Retained { seen: true }) || archived.is_some() {
            self.update_present(id, report, &moment, arrival);
        }
    }

    fn first_report(&mut self, connector: &str, report: &Report, arrival: &Arrival) {
        // A dated removal is kept, in case it has overtaken the report that it ends.
        if report.removed && report.time.is_none() {
            return;
        }
        let moment = self.moment(None, report, arrival);
        let Report { key, profile, .. } = report;
        let mentioned = self.graph.by_handle(&handle::mention(connector, &profile.kind, key));
        let entity = match mentioned.filter(|entity| entity.binding.is_none()) {
            Some(entity) if entity.forgotten => return,
            Some(entity) => entity.id,
            None => self.create(&profile.kind, profile.name.as_ref().unwrap_or(key), moment.at),
        };
        self.emit_at(
            moment.at,
            Change::Bound { entity, connector: connector.into(), key: key.clone() },
        );
        self.bring_back(entity, moment.at);
        self.describe(entity, connector, profile, moment.at);
        if report.removed {
            return self.archive(entity, ArchiveReason::Removed, moment.at);
        }
        self.follow_source(entity);
        if !matches!(arrival, Arrival::Retained { .. }) {
            self.hear(entity);
        }
        self.update_present(entity, report, &moment, arrival);
    }

    fn update_present(&mut self, id: Id, report: &Report, moment: &Moment, arrival: &Arrival) {
        let changed = self.record_readings(id, report, moment, arrival);
        let retained = matches!(arrival, Arrival::Retained { .. });
        if !retained || changed || moment.by_device {
            self.presences.of(id).confirmed = Some(moment.reported());
        }
        if let Some(available) = report.available {
            self.set_absence(id, Absence::Reported, !available);
        } else if !report.profile.merge {
            self.set_absence(id, Absence::Reported, false);
        }
    }

    /// Notes that the source has just spoken of the entity.
    pub(super) fn hear(&mut self, id: Id) {
        let presence = self.presences.of(id);
        (presence.heard_at, presence.silence) = (Some(self.recorded_at), None);
        self.set_absence(id, Absence::Silent, false);
    }

    fn remove(&mut self, id: Id, moment: &Moment, arrival: &Arrival) {
        let seen = matches!(arrival, Arrival::Retained { seen: true });
        let (reason, archived) = (ArchiveReason::Removed, self.known(id).archived);
        match archived {
            _ if moment.late || seen => {}
            None => self.archive(id, reason, moment.at),
            // It must have come back unseen, and the report of that may still be on its way.
            Some(archival) if moment.by_device && moment.at > archival.valid_at => {
                self.emit_at(moment.at, Change::Archived { entity: id, reason });
            }
            Some(_) => {}
        }
    }

    pub(super) fn archive(&mut self, entity: Id, reason: ArchiveReason, at: Timestamp) {
        if self.known(entity).archived.is_some() {
            return;
        }
        self.emit_at(at, Change::Archived { entity, reason });
        self.presences.of(entity).misses = 0;
        let device = self.placement(entity).device;
        if let Some(device) = device.filter(|device| self.is_empty_device(self.known(*device))) {
            self.archive(device, reason, at);
        }
    }

    pub(super) fn bring_back(&mut self, entity: Id, at: Timestamp) {
        if self.known(entity).archived.is_some() {
            self.emit_at(at, Change::Returned { entity });
        }
    }

    /// A device that only a connector's mentions kept in being, with nothing left in it.
    fn is_empty_device(&self, device: &Entity) -> bool {
        let mut members = self.graph.facts_pointing_at(device.id);
        device.made_by.is_some()
            && device.binding.is_none()
            && !members.any(|fact| {
                fact.holds(self.present()) && self.known(fact.claim.subject).archived.is_none()
            })
    }

    pub(super) fn remove_connector(&mut self, connector: &str) -> Result<(), Refusal> {
        let mut fed: Vec<Id> = self.graph.fed_by(connector).map(|entity| entity.id).collect();
        if fed.is_empty() {
            return Err(Refusal::NotFound(format!("no connector {connector:?} has fed anything")));
        }
        fed.sort();
        for entity in fed {
            self.archive(entity, ArchiveReason::ConnectorRemoved, self.recorded_at);
        }
        Ok(())
    }
}

/// Whether a report is newer than an archiving.
fn brings_back(archival: Archival, moment: &Moment, arrival: &Arrival) -> bool {
    let dated_after = moment.by_device && moment.at > archival.valid_at;
    match arrival {
        Arrival::Polled(listing) => dated_after || listing.began >= archival.recorded_at,
        _ if archival.reason == ArchiveReason::ConnectorRemoved => true,
        _ if moment.by_device => dated_after,
        Arrival::Retained { seen } => !seen && archival.reason == ArchiveReason::Removed,
        Arrival::Live | Arrival::Stored(_) => true,
    }
}
