//! Statistics, worked out from history a page at a time.

use anyhow::Result;
use chrono_tz::Tz;
use serde::Deserialize;
use utoipa::IntoParams;

use super::lineage::{Device, number};
use super::{Page, Reader, When};
use crate::graph::statistics::{Bucket, DIP_MAX, Every, LOOK_AHEAD, Reading, Scale, Statistics};
use crate::model::{AsOf, Id, Json, State, Text, Timestamp, Track};
use crate::space::LiveView;
use crate::store::{Row, Window};

/// How many earlier numbers are read to learn how far a meter had been counted, and its pace.
const LEAD_IN_NUMBERS: usize = 1_000;

/// An entity with text and no number among this many of its latest states is not a number.
const SAMPLE_STATES: usize = 1_000;

#[derive(Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct StatisticsFilter {
    /// The start of the first bucket. By default minutes and hours cover the last day of the
    /// range; days go back 30 buckets, and longer units 12.
    pub from: Option<Timestamp>,
    /// The end of the last bucket, not included. The default is now.
    pub to: Option<Timestamp>,
    /// A bucket's size, such as `15m`, `1h`, `1d`, `1w`, `1mo` or `1y`. The default suits the range.
    #[param(value_type = Option<String>)]
    pub every: Option<Every>,
    pub known_at: Option<Timestamp>,
}

/// A request with its defaults filled in.
pub struct StatisticsRange {
    pub from: Timestamp,
    pub to: Timestamp,
    every: Every,
    zone: Tz,
    pub as_of: AsOf,
}

impl Reader {
    pub fn statistics_range(&self, filter: &StatisticsFilter, zone: Tz) -> StatisticsRange {
        let mut as_of = self.as_of(When { valid_at: None, known_at: filter.known_at });
        as_of.valid_at = as_of.valid_at.min(self.as_of(When::default()).valid_at);
        let to = filter.to.unwrap_or(as_of.valid_at);
        let suitable = filter.from.map(|from| Every::suiting(to.since(from)));
        let every = filter.every.or(suitable).unwrap_or(Every::HOUR);
        let from = filter.from.unwrap_or_else(|| every.usual_start(to, zone));
        StatisticsRange { from, to, every, zone, as_of }
    }

    /// One that has had no state but unknown may yet be a number.
    pub fn may_be_number(&self, id: Id, as_of: AsOf) -> Result<bool> {
        let window = Window { newest_first: true, limit: SAMPLE_STATES, ..Window::until(as_of) };
        let mut has_text = false;
        for row in self.rows(id, Track::State, &window)? {
            match row.value.parse()? {
                State::Number(_) => return Ok(true),
                State::Text(_) => has_text = true,
                State::Unknown => {}
            }
        }
        Ok(!has_text || self.latest_summary(id, Timestamp::MAX)?.is_some())
    }

    pub fn statistics(
        &self,
        id: Id,
        live: &LiveView,
        range: &StatisticsRange,
        limit: usize,
    ) -> Result<Page<Bucket>> {
        let StatisticsRange { from, to, every, zone, as_of } = *range;
        let spans: Vec<_> = every.spans(from, to, zone).take(limit).collect();
        let end = spans.last().map_or(to, |(_, end)| *end);
        let statistics =
            self.add_up(id, scale(&live.attributes, live.unit.as_deref()), &spans, as_of)?;
        let next = (end < to).then(|| end.0.to_string());
        Ok(Page { items: statistics.finish(as_of.valid_at), next })
    }

    /// The last that starts by a time. It is logged long after its hour, so `known_at` does not hide it.
    pub(super) fn latest_summary(&self, id: Id, by: Timestamp) -> Result<Option<Row>> {
        self.row_at(id, Track::Summary, AsOf { valid_at: by, known_at: Timestamp::MAX })
    }

    pub(super) fn add_up(
        &self,
        id: Id,
        scale: Scale,
        spans: &[(Timestamp, Timestamp)],
        as_of: AsOf,
    ) -> Result<Statistics> {
        let mut statistics = Statistics::new(scale, spans);
        let Some((&(from, _), &(_, end))) = spans.first().zip(spans.last()) else {
            return Ok(statistics);
        };
        let first = self.latest_summary(id, from)?.map_or(from, |row| row.valid_at);
        let known = AsOf { valid_at: end.min(as_of.valid_at), known_at: Timestamp::MAX };
        for row in
            self.rows(id, Track::Summary, &Window { first: (first, 0), ..Window::until(known) })?
        {
            statistics.push_summary(row.valid_at, &row.value.parse()?);
        }
        for device in self.lineage(id, as_of)? {
            let (start, stop) = (*device.turn.start(), *device.turn.end());
            statistics.change_device(start..=stop);
            let first = self.lead_in(&device, from.clamp(start, stop), as_of)?;
            let (wanted, mut beyond) = (end.min(stop).plus(DIP_MAX), 0);
            for reading in self.readings(&device, scale, first, as_of) {
                let reading = reading?;
                beyond += usize::from(reading.at > wanted);
                if beyond > LOOK_AHEAD {
                    break;
                }
                statistics.push(reading);
            }
        }
        Ok(statistics)
    }

    /// Where to start reading, so as to know the value, and any dip or jitter, at `from`.
    fn lead_in(&self, device: &Device, from: Timestamp, as_of: AsOf) -> Result<Timestamp> {
        let mut first = Timestamp::from_micros(from.0 - i64::try_from(DIP_MAX.as_micros())?);
        let before = Window::until(AsOf { valid_at: first, ..as_of });
        let mut numbers = 0;
        for row in self.timeline(device, Track::State, Window { newest_first: true, ..before }) {
            let row = row?;
            first = row.valid_at;
            numbers += usize::from(number(&row)?.is_some());
            if numbers == LEAD_IN_NUMBERS {
                break;
            }
        }
        Ok(first)
    }

    fn readings(
        &self,
        device: &Device,
        scale: Scale,
        first: Timestamp,
        as_of: AsOf,
    ) -> impl Iterator<Item = Result<Reading>> {
        let window = || Window { first: (first, 0), ..Window::until(as_of) };
        let before = Window::until(AsOf { valid_at: first, ..as_of });
        let in_force =
            self.timeline(device, Track::Attributes, Window { newest_first: true, ..before });
        let attributes = in_force.take(1).chain(self.timeline(device, Track::Attributes, window()));
        let (mut attributes, mut cycle) = (attributes.peekable(), None);
        self.timeline(device, Track::State, window()).map(move |row| {
            let row = row?;
            let is_due = |it: &Result<Row>| !it.as_ref().is_ok_and(|it| it.valid_at > row.valid_at);
            while scale == Scale::Net
                && let Some(due) = attributes.next_if(is_due)
            {
                cycle = attribute(&due?.value, "last_reset").or(cycle.take());
            }
            Ok(Reading { at: row.valid_at, value: number(&row)?, cycle: cycle.clone() })
        })
    }
}

pub(super) fn scale(attributes: &Json, unit: Option<&str>) -> Scale {
    Scale::of(attribute(attributes, "state_class").as_deref(), unit)
}

fn attribute(attributes: &Json, name: &str) -> Option<Text> {
    let attributes: std::collections::BTreeMap<Text, Option<Json>> = attributes.parse().ok()?;
    Some(attributes.get(name)?.as_ref()?.to_string().into())
}
