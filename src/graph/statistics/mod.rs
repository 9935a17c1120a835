//! A number's least, greatest, mean and use over stretches of time.

mod calendar;
mod meter;
mod outlook;
mod pace;
mod scale;
mod sums;
#[cfg(test)]
mod tests;

use std::ops::RangeInclusive;

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use calendar::{Every, Period, first_moment};
pub use meter::Reading;
pub use outlook::{DIP_MAX, LOOK_AHEAD};
pub use scale::Scale;

use crate::model::{Number, Summary, Timestamp};
use meter::{Meter, Step};
use sums::Sums;

/// The figures of one stretch of time. They are null if no number held in it.
#[derive(Debug, Deserialize, PartialEq, Serialize, ToSchema)]
pub struct Bucket {
    pub start: Timestamp,
    /// Not included.
    pub end: Timestamp,
    pub min: Option<Number>,
    pub max: Option<Number>,
    /// Weighted by time.
    pub mean: Option<Number>,
    /// A meter's use, across resets. Null for what is known not to be a meter.
    pub increase: Option<Number>,
    /// For how long a number held, which is what `mean` is over.
    pub covered_seconds: Number,
    /// How often the meter started again.
    pub resets: u64,
    /// How many readings were taken for false, and add nothing to `increase`.
    pub false_readings: u64,
    /// A device that replaced another gave its first number.
    pub replaced: bool,
}

/// Takes readings in the order of their times, and keeps only the latest of them.
pub struct Statistics {
    scale: Scale,
    meter: Meter,
    /// When the device that is being read counts.
    turn: RangeInclusive<Timestamp>,
    /// It replaced another, and has yet to give a number.
    is_new: bool,
    sums: Vec<Sums>,
    /// The first of `sums` that has not ended.
    open: usize,
    /// The value in force, and since when.
    held: Option<(Timestamp, Decimal)>,
    /// Summaries stand for the readings before this.
    summarised: Timestamp,
}

impl Statistics {
    /// `spans` are in order, with no gap between them.
    pub fn new(scale: Scale, spans: &[(Timestamp, Timestamp)]) -> Statistics {
        let sums = spans.iter().map(|&(start, end)| Sums::new(start, end, scale)).collect();
        let (meter, turn) = (Meter::new(scale), Timestamp::MIN..=Timestamp::MAX);
        let summarised = Timestamp::MIN;
        Statistics { scale, meter, turn, is_new: false, sums, open: 0, held: None, summarised }
    }

    /// These come in order, and before any reading. Each counts whole in the span where it starts.
    pub fn push_summary(&mut self, start: Timestamp, summary: &Summary) {
        self.hold_until(start);
        if let Some(sums) = self.sums.get_mut(self.open).filter(|sums| sums.start <= start) {
            sums.take_summary(summary);
        }
        self.summarised = start.plus(Summary::LENGTH);
        self.held = summary.last.as_ref().and_then(Number::decimal).map(|it| (self.summarised, it));
    }

    /// The readings that follow are another device's, so the step to them is no use. Its turn
    /// begins where the last one's ended.
    pub fn change_device(&mut self, turn: RangeInclusive<Timestamp>) {
        self.settle(None);
        self.is_new = *turn.start() > self.summarised;
        (self.meter, self.turn) = (Meter::new(self.scale), turn);
    }

    /// Readings from before and after the spans count towards what happened within them.
    pub fn push(&mut self, reading: Reading) {
        self.settle(Some(reading.at));
        self.meter.push(reading);
    }

    /// The last value holds until `now`.
    pub fn finish(self, now: Timestamp) -> Vec<Bucket> {
        self.close(now).iter().map(Sums::bucket).collect()
    }

    /// One for each span that has a reading, by its start.
    pub fn summaries(self, now: Timestamp) -> impl Iterator<Item = (Timestamp, Summary)> {
        let with_readings = self.close(now).into_iter().filter(|sums| sums.readings > 0);
        with_readings.map(|sums| (sums.start, sums.summary()))
    }

    fn close(mut self, now: Timestamp) -> Vec<Sums> {
        self.settle(None);
        self.hold_until(now);
        self.sums
    }

    fn settle(&mut self, horizon: Option<Timestamp>) {
        while let Some(step) = self.meter.settle(horizon) {
            if self.turn.contains(&step.at) && step.at >= self.summarised {
                self.take(&step);
            }
        }
    }

    fn take(&mut self, step: &Step) {
        self.hold_until(step.at);
        self.held = step.value.map(|value| (step.at, value));
        let is_first = step.value.is_some() && std::mem::take(&mut self.is_new);
        if let Some(sums) = self.sums.get_mut(self.open).filter(|sums| sums.start <= step.at) {
            sums.take(step);
            sums.replaced |= is_first;
        }
    }

    fn hold_until(&mut self, until: Timestamp) {
        while let Some(sums) = self.sums.get_mut(self.open) {
            if let Some((since, value)) = self.held {
                sums.hold(value, since, until);
            }
            if sums.end > until {
                break;
            }
            self.open += 1;
        }
    }
}
