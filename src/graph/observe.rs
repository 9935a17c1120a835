//! Deciding what an observation changes.

use super::moment::Moment;
use super::readings::MERGED_BYTES_MAX;
use super::{Draft, Presences, Refusal, handle};
use crate::model::{
    Absence, ArchiveReason, Arrival, Binding, Id, Observation, Profile, Report, State,
};

/// A report can make its entity, a device, two areas and a floor, besides what its facts name.
const ENTITIES_PER_REPORT: usize = 5;

impl Draft<'_> {
    /// Applies an observation, unless it would take its connector past a limit.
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
        if let Some(report) =
            observation.reports.iter().find(|report| self.would_overgrow(connector, report))
        {
            let key = &report.key;
            return Err(Refusal::Invalid(format!(
                "attributes: merged, those of {key:?} would be over {MERGED_BYTES_MAX} bytes"
            )));
        }
        self.take_in(connector, observation);
        Ok(())
    }

    fn take_in(&mut self, connector: &str, observation: &Observation) {
        self.flags = observation.arrival.flags();
        for (part, online) in &observation.reachability {
            self.set_reachable(connector, part.clone(), *online);
        }
        if let Arrival::Surveyed(survey) = &observation.arrival {
            return self.take_survey(connector, survey, observation);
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
            let Some(profile) = &report.profile else { return 0 };
            let targets = profile.facts.iter().map(|(_, targets)| targets.len());
            ENTITIES_PER_REPORT + targets.sum::<usize>()
        };
        let mut most = observation.reports.iter().map(most_made).sum::<usize>();
        if let Arrival::Surveyed(survey) = &observation.arrival {
            most += survey.sites.len();
        }
        let before = self.graph.footprint(connector);
        if before + most + observation.reachability.len() <= limit.max(before) {
            return false;
        }
        let (mut graph, mut presences) = (self.graph.clone(), Presences::default());
        Draft::new(&mut graph, &mut presences, &mut Vec::new(), self.past, self.stamp.clone())
            .take_in(connector, observation);
        graph.footprint(connector) > limit.max(before)
    }

    pub(super) fn report(&mut self, connector: &str, report: &Report, arrival: &Arrival) {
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
        if archived.is_some() {
            self.presences.catch_up_with(entity, self.graph.recorded_at);
        }
        if entity.bindings.len() > 1 && entity.bindings[0].connector != connector {
            return self.stand_by(id, connector, report);
        }
        // What a mirror says comes in order, so it is never late, whatever a clock has done.
        let mirrored = report.is_mirrored();
        let moment = self.moment(Some(id).filter(|_| !mirrored), report, arrival);
        if report.removed {
            return self.remove(id, connector, &moment, arrival);
        }
        if archived.is_none() && self.loses_tie(id, report, &moment, arrival) {
            return;
        }
        if let Some(archival) = archived {
            if !mirrored && !self.brings_back(archival, &moment, arrival) {
                // It tells how the entity was before it went.
                if moment.by_device() {
                    self.record_readings(id, report, &moment, arrival);
                }
                return;
            }
            // A listing can bring back an item that was last changed before it went.
            let is_later = moment.at > archival.valid_at;
            self.bring_back(id, if is_later { moment.at } else { self.recorded_at });
            let presence = self.presences.of(id);
            (presence.profile, presence.silence) = (None, None);
            self.follow_source(id);
        }
        if let Some(profile) = report.profile.as_ref().filter(|_| !moment.late) {
            // Its time is its state's, which can be much older than a new name.
            self.describe(
                id,
                connector,
                profile,
                if mirrored { self.recorded_at } else { moment.at },
            );
        }
        self.keep_in_reserve(id, report);
        if !matches!(arrival, Arrival::Retained { seen: true }) || archived.is_some() {
            self.take_readings(id, report, &moment, arrival);
        }
    }

    fn first_report(&mut self, connector: &str, report: &Report, arrival: &Arrival) {
        let Report { key, profile: Some(profile), .. } = report else { return };
        // A dated removal is kept, in case it has overtaken the report that it ends.
        if (report.removed && report.time.is_none()) || self.is_echo(connector, report, arrival) {
            return;
        }
        let moment = self.moment(None, report, arrival);
        let mentioned = self.graph.by_handle(&handle::mention(connector, &profile.kind, key));
        let mentioned = mentioned.filter(|entity| entity.bindings.is_empty());
        let twin = self.twin_of(key, profile).filter(|_| mentioned.is_none());
        let (is_twin, mirrored) = (twin.is_some(), profile.mirrored);
        let entity = match mentioned.or(twin) {
            Some(entity) if entity.forgotten || (is_twin && report.removed) => return,
            Some(entity) => entity.id,
            None => self.create(&profile.kind, profile.name.as_ref().unwrap_or(key), moment.at),
        };
        // A twin's past was the other connector's, however old this report is.
        let at = if is_twin { self.recorded_at } else { moment.at };
        self.bind(entity, Binding { connector: connector.into(), key: key.clone(), mirrored }, at);
        self.bring_back(entity, at);
        if let Some(twin) = &profile.twin {
            self.identify(entity, handle::twin(&profile.kind, twin));
        }
        if mirrored && self.known(entity).bindings.len() > 1 {
            return self.stand_by(entity, connector, report);
        }
        if is_twin {
            self.change_hands(entity, report);
            self.describe(entity, connector, &Profile { merge: false, ..(**profile).clone() }, at);
        } else {
            self.describe(entity, connector, profile, at);
        }
        self.keep_in_reserve(entity, report);
        if report.removed {
            return self.archive(entity, ArchiveReason::Removed, moment.at);
        }
        self.follow_source(entity);
        // An announcement knows less than the mirror that it takes over from.
        let knows_less = is_twin && report.aside && report.state == Some(State::Unknown);
        let report = if knows_less { &Report { state: None, ..report.clone() } } else { report };
        self.take_readings(entity, report, &moment, arrival);
    }

    /// What a replaced device left behind, such as a retained message, is no sign that it is back.
    fn is_echo(&self, connector: &str, report: &Report, arrival: &Arrival) -> bool {
        let is_lifeless = report.aside
            || report.available == Some(false)
            || matches!(arrival, Arrival::Retained { .. });
        is_lifeless && self.graph.by_handle(&handle::retired(connector, &report.key)).is_some()
    }

    fn take_readings(&mut self, id: Id, report: &Report, moment: &Moment, arrival: &Arrival) {
        if !matches!(arrival, Arrival::Retained { .. }) && !report.aside {
            self.hear(id);
        }
        self.record_readings(id, report, moment, arrival);
        let is_whole = report.profile.as_ref().is_some_and(|profile| !profile.merge);
        let available = report.available.or(is_whole.then_some(true));
        if let Some(available) = available.filter(|_| !moment.late) {
            self.set_absence(id, Absence::Reported, !available);
        }
        let has_readings = report.state.is_some() || report.attributes.is_some();
        if has_readings && report.aside {
            self.presences.of(id).is_in_doubt = true;
        }
        if has_readings && !report.aside && !moment.late && available != Some(false) {
            self.confirm_actions(id, arrival);
        }
    }

    /// Notes that the source has just spoken of the entity.
    pub(super) fn hear(&mut self, id: Id) {
        let presence = self.presences.of(id);
        (presence.heard_at, presence.silence) = (Some(self.recorded_at), None);
        presence.is_in_doubt = false;
        self.set_absence(id, Absence::Silent, false);
    }
}
