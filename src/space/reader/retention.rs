//! Working out what retention rules take, and what is to be left in its place.

use std::time::Duration;

use anyhow::Result;
use chrono_tz::Tz;

use super::Reader;
use super::statistics::scale;
use crate::graph::statistics::{Every, Period};
use crate::graph::{Cut, Thinning};
use crate::model::{AsOf, Flag, Id, Json, Summary, Timestamp, Track};
use crate::space::{Retention, clock};
use crate::store::Window;

const DAY: Duration = Duration::from_hours(24);

/// A period is counted back in at most this many steps.
const STEPS_MAX: u32 = 32;

const HOURS_AT_ONCE: usize = 2_000;

/// An entity's readings from before a time.
pub struct OldReadings {
    pub entity: Id,
    pub before: Timestamp,
    pub are_summarised: bool,
}

impl Reader {
    pub(in crate::space) fn old_readings(
        &self,
        rules: &[Retention],
        zone: Tz,
    ) -> Result<Vec<OldReadings>> {
        let limit = |rule: &Retention| rule.keep.map(|keep| self.count_back(keep)).transpose();
        let limits: Vec<_> = rules.iter().map(limit).collect::<Result<_>>()?;
        // One that is joined goes by the rule of the entity that has its history.
        let entities = self.graph().entities(Id::MIN).filter(|entity| !entity.is_joined());
        let old = entities.filter_map(|entity| {
            let at = rules.iter().position(|rule| rule.covers(entity, self))?;
            let before = hour_of(limits[at]?, zone);
            Some(OldReadings { entity: entity.id, before, are_summarised: rules[at].summarises })
        });
        Ok(old.collect())
    }

    /// A stretch with nothing in the log counts for one step at most, so that a clock which has
    /// jumped ahead does not make everything old.
    fn count_back(&self, keep: Duration) -> Result<Timestamp> {
        let (mut time, mut left) = (clock::now(), keep);
        while !left.is_zero() {
            let step = left.min(DAY.max(keep / STEPS_MAX));
            let latest = self.last_before(time)?.map_or(time, |event| event.recorded_at);
            (time, left) = (time.minus(step).min(latest), left - step);
        }
        Ok(time)
    }

    /// Adds some more of its hours, from `from` or else from its last summary. Gives where to go on.
    pub(in crate::space) fn summarise(
        &self,
        old: &OldReadings,
        from: Option<Timestamp>,
        zone: Tz,
        hours: &mut Vec<(Id, Timestamp, Summary)>,
    ) -> Result<Option<Timestamp>> {
        let (id, now) = (old.entity, self.as_of(Default::default()));
        let Some(entity) = self.graph().entity(id).filter(|_| old.are_summarised) else {
            return Ok(None);
        };
        let done =
            self.latest_summary(id, Timestamp::MAX)?.map(|it| it.valid_at.plus(Summary::LENGTH));
        let from = from.max(done).unwrap_or(Timestamp::MIN);
        let window =
            Window { first: (from, 0), last: (old.before, 0), limit: 1, ..Window::until(now) };
        let Some(first) = self.rows(id, Track::State, &window)?.pop() else { return Ok(None) };
        let start = hour_of(first.valid_at, zone).max(from);
        let mut spans =
            Vec::from_iter(Every::HOUR.spans(start, Timestamp::MAX, zone).take(HOURS_AT_ONCE));
        spans.retain(|(start, _)| *start < old.before);
        if !self.may_be_number(id, now)? {
            return Ok(None);
        }
        let attributes = entity.live.attributes.clone().unwrap_or_else(Json::empty_object);
        let scale = scale(&attributes, entity.description.unit.as_deref());
        let summaries = self.add_up(id, scale, &spans, now)?.summaries(now.valid_at);
        hours.extend(summaries.map(|(start, summary)| (id, start, summary)));
        Ok(spans.last().map(|(_, end)| *end))
    }

    pub(in crate::space) fn cut(&self, old: &OldReadings, thinning: &mut Thinning) -> Result<()> {
        let joined = self.graph().entity(old.entity).into_iter().flat_map(|it| &it.joined);
        let summaries = (!old.are_summarised).then_some(Track::Summary);
        let tracks =
            [Track::State, Track::Attributes, Track::Availability].into_iter().chain(summaries);
        for id in joined.map(|(other, _)| *other).chain([old.entity]) {
            for track in tracks.clone() {
                let Some(cut) = self.cut_of(id, track, old.before)? else { continue };
                let first_seq = self.shared.history.first_seq((id, track))?.unwrap_or(0);
                thinning.first_seq = thinning.first_seq.min(first_seq);
                thinning.cuts.entry(id).or_default().push(cut);
            }
        }
        Ok(())
    }

    /// The reading that was in force at the time stays, and so does the present's. None if no other is older.
    fn cut_of(&self, id: Id, track: Track, time: Timestamp) -> Result<Option<Cut>> {
        let (history, known_at) = (&self.shared.history, self.graph().recorded_at);
        let all = Window {
            newest_first: true,
            ..Window::until(AsOf { valid_at: Timestamp::MAX, known_at })
        };
        let older = history.rows((id, track), &Window { last: (time, 0), limit: 2, ..all })?;
        let in_force = match &older[..] {
            [_, ..] if track == Track::Summary => {
                return Ok(Some(Cut { track, before: (time, 0), present: u64::MAX }));
            }
            [in_force, _] => in_force,
            _ => return Ok(None),
        };
        let mut window = Window { limit: 1, ..all };
        let present = loop {
            let rows = history.rows((id, track), &window)?;
            match (rows.iter().find(|row| !row.flags.has(Flag::Late)), rows.last()) {
                (None, Some(last)) => {
                    window = Window { last: (last.valid_at, last.seq - 1), limit: 1_000, ..all }
                }
                (present, _) => break present.map_or(0, |row| row.seq),
            }
        };
        Ok(Some(Cut { track, before: (in_force.valid_at, in_force.seq), present }))
    }
}

/// The start of the hour that a zone's clocks are in.
fn hour_of(time: Timestamp, zone: Tz) -> Timestamp {
    let midnight = Period::Day.start(time, 0, zone);
    midnight.plus(Duration::from_hours(time.since(midnight).as_secs() / 3_600))
}
