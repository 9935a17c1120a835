//! Putting a report's state and attributes at the right time: the present, or the past.

use std::collections::BTreeMap;
use std::time::Duration;

use rust_decimal::Decimal;

use super::Draft;
use crate::model::{
    Arrival, Change, Flag, Flags, Id, Json, Report, Reported, State, Text, Timestamp, Track,
};

/// 2000-01-01. A device that says an earlier time has not set its clock.
const EARLIEST_BELIEVABLE: Timestamp = Timestamp(946_684_800_000_000);

/// How far two working clocks may disagree.
const DRIFT: Duration = Duration::from_secs(120);

/// When a report was true.
pub(super) struct Moment {
    pub at: Timestamp,
    pub by_device: bool,
    /// Something newer is already known.
    pub late: bool,
    flags: Flags,
}

impl Moment {
    pub fn reported(&self) -> Reported {
        Reported { at: self.at, by_device: self.by_device }
    }
}

impl Draft<'_> {
    pub(super) fn moment(&self, entity: Option<Id>, report: &Report, arrival: &Arrival) -> Moment {
        let received = self.recorded_at;
        let believable = |time: &Timestamp| (EARLIEST_BELIEVABLE..=received).contains(time);
        let flags =
            Flags::default().with_if(Flag::Retained, matches!(arrival, Arrival::Retained { .. }));
        if let Some(at) = report.time.filter(believable) {
            let late = self.confirmed(entity).is_some_and(|present| self.is_late(at, present));
            return Moment { at, by_device: true, late, flags };
        }
        let absurd = |time| time < EARLIEST_BELIEVABLE || time > received.plus(DRIFT);
        let flags = flags.with_if(Flag::Clock, report.time.is_some_and(absurd));
        let at = match arrival {
            Arrival::Stored(at) if believable(at) => *at,
            _ => received,
        };
        Moment { at, by_device: false, late: false, flags }
    }

    fn confirmed(&self, entity: Option<Id>) -> Option<Reported> {
        self.presences.0.get(&entity?)?.confirmed
    }

    fn is_late(&self, at: Timestamp, present: Reported) -> bool {
        // The hub's clock was ahead when the present was stamped. That must not freeze it.
        if self.is_in_future(present.at) && !self.is_in_future(at) {
            return false;
        }
        let allowance = if present.by_device { Duration::ZERO } else { DRIFT };
        at.plus(allowance) < present.at
    }

    fn is_in_future(&self, time: Timestamp) -> bool {
        time > self.stamp.now.plus(DRIFT)
    }

    /// Makes the report the present, and tells whether that changed anything.
    pub(super) fn record_readings(
        &mut self,
        entity: Id,
        report: &Report,
        moment: &Moment,
        arrival: &Arrival,
    ) -> bool {
        let live = &self.known(entity).live;
        let attributes = report.attributes.as_ref().map(|new| match report.profile.merge {
            true => merged(live.attributes.as_ref(), new),
            false => new.clone(),
        });
        let attributes = attributes.filter(|new| new.text() != attributes_text(&live.attributes));
        // Each poll lists the same occurrence again, which only its time gives away.
        let listed_again = matches!(arrival, Arrival::Polled(_))
            && moment.by_device
            && live.state_since == Some(moment.at);
        let happened = report.occurrence && !listed_again;
        let state = (report.state.as_ref())
            .filter(|new| happened || differs(&live.state, new, report.deadband));
        let attributes_at = self.not_before(live.attributes_since, moment);
        let state_at = self.not_before(live.state_since, moment);
        let changed = attributes.is_some() || state.is_some();

        if let Some(attributes) = attributes {
            self.emit_at(
                attributes_at,
                Change::Attributes { entity, attributes, flags: moment.flags },
            );
        }
        if let Some(state) = state.cloned() {
            let flags = moment.flags.with_if(Flag::Occurrence, report.occurrence);
            self.emit_at(state_at, Change::State { entity, state, flags });
        }
        changed
    }

    /// Keeps the present last on its timeline, unless what it follows was dated by a wrong clock.
    fn not_before(&self, since: Option<Timestamp>, moment: &Moment) -> Timestamp {
        let since = since.filter(|since| !(moment.by_device && self.is_in_future(*since)));
        since.map_or(moment.at, |since| since.max(moment.at))
    }

    /// Files a report that is older than the present, or than the entity's archiving.
    pub(super) fn fill_past(
        &mut self,
        entity: Id,
        report: &Report,
        moment: &Moment,
        arrival: &Arrival,
    ) {
        if !moment.by_device {
            return;
        }
        let live = self.known(entity).live.clone();
        let (flags, restated) =
            (moment.flags.with(Flag::Late), Flags::default().with(Flag::Restated));
        if let Some(new) = &report.attributes {
            let then = self.value_at(entity, Track::Attributes, moment.at).map(|(_, then)| then);
            let attributes =
                if report.profile.merge { merged(then.as_ref(), new) } else { new.clone() };
            if attributes.text() != attributes_text(&then) {
                self.emit_at(moment.at, Change::Attributes { entity, attributes, flags });
                let attributes = live.attributes.unwrap_or_else(Json::empty_object);
                let present = Change::Attributes { entity, attributes, flags: restated };
                self.restate(entity, live.attributes_since, moment, present);
            }
        }
        if let Some(state) =
            report.state.clone().filter(|_| self.adds_to_past(entity, report, moment, arrival))
        {
            let flags = flags.with_if(Flag::Occurrence, report.occurrence);
            self.emit_at(moment.at, Change::State { entity, state, flags });
            if !report.occurrence {
                let present = Change::State { entity, state: live.state, flags: restated };
                self.restate(entity, live.state_since, moment, present);
            }
        }
    }

    fn adds_to_past(
        &self,
        entity: Id,
        report: &Report,
        moment: &Moment,
        arrival: &Arrival,
    ) -> bool {
        let then = self.value_at(entity, Track::State, moment.at);
        let same_time = then.as_ref().is_some_and(|(since, _)| *since == moment.at);
        let then = then.and_then(|(_, state)| state.parse().ok()).unwrap_or_default();
        let listed_again = same_time && matches!(arrival, Arrival::Polled(_));
        let new = report.state.as_ref();
        (report.occurrence && !listed_again)
            || new.is_some_and(|new| differs(&then, new, report.deadband))
    }

    /// Late data that lands after the present began would seem to hold until now. The present is
    /// therefore said again, at the time when it was last confirmed.
    fn restate(&mut self, entity: Id, since: Option<Timestamp>, late: &Moment, present: Change) {
        let confirmed = self.confirmed(Some(entity)).filter(|confirmed| confirmed.at > late.at);
        if let Some(confirmed) = confirmed.filter(|_| since.is_none_or(|since| since <= late.at)) {
            self.emit_at(confirmed.at, present);
        }
    }
}

fn differs(old: &State, new: &State, deadband: Option<Decimal>) -> bool {
    let within_deadband = || match (old, new) {
        (State::Number(old), State::Number(new)) => {
            let deadband = deadband?;
            Some(old.decimal()?.checked_sub(new.decimal()?)?.abs() < deadband)
        }
        _ => None,
    };
    old != new && within_deadband() != Some(true)
}

type Attributes = BTreeMap<Text, Json>;

fn attributes_text(attributes: &Option<Json>) -> &str {
    attributes.as_ref().map_or("{}", Json::text)
}

fn merged(old: Option<&Json>, new: &Json) -> Json {
    let objects = old.into_iter().chain([new]).filter_map(|json| json.parse::<Attributes>().ok());
    Json::of(&objects.flatten().collect::<Attributes>())
}
