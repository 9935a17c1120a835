use rust_decimal::Decimal;

use super::meter::Step;
use super::{Bucket, Scale};
use crate::model::{Number, Summary, Timestamp};

/// How many more decimal places a mean has than the least and greatest values.
const MEAN_EXTRA_PLACES: u32 = 9;

/// A bucket being added up. A sum that outgrows a decimal becomes None.
#[derive(Default)]
pub(super) struct Sums {
    pub start: Timestamp,
    pub end: Timestamp,
    pub readings: u64,
    last: Option<Decimal>,
    range: Option<(Decimal, Decimal)>,
    seconds: Decimal,
    value_seconds: Option<Decimal>,
    increase: Option<Decimal>,
    resets: u64,
    false_readings: u64,
    pub replaced: bool,
}

impl Sums {
    pub fn new(start: Timestamp, end: Timestamp, scale: Scale) -> Sums {
        let increase = (scale != Scale::Gauge).then_some(Decimal::ZERO);
        Sums { start, end, value_seconds: Some(Decimal::ZERO), increase, ..Sums::default() }
    }

    pub fn take(&mut self, step: &Step) {
        (self.readings, self.last) = (self.readings + 1, step.value);
        self.resets += u64::from(step.is_reset);
        self.false_readings += u64::from(step.is_false);
        if let Some(value) = step.value {
            self.see(value);
            self.increase = add(self.increase, step.used);
        }
    }

    pub fn take_summary(&mut self, summary: &Summary) {
        let decimal = |number: &Option<Number>| number.as_ref().and_then(Number::decimal);
        let seconds = summary.covered_seconds.decimal().unwrap_or_default();
        if let Some((min, max)) = decimal(&summary.min).zip(decimal(&summary.max)) {
            self.see(min);
            self.see(max);
            self.increase = add(self.increase, decimal(&summary.increase));
        }
        if !seconds.is_zero() {
            let product = decimal(&summary.mean).and_then(|mean| mean.checked_mul(seconds));
            self.value_seconds = add(self.value_seconds, product);
            self.seconds = self.seconds.saturating_add(seconds);
        }
        self.resets = self.resets.saturating_add(summary.resets);
        self.false_readings = self.false_readings.saturating_add(summary.false_readings);
        self.replaced |= summary.replaced;
    }

    fn see(&mut self, value: Decimal) {
        let (min, max) = self.range.unwrap_or((value, value));
        self.range = Some((min.min(value), max.max(value)));
    }

    pub fn hold(&mut self, value: Decimal, since: Timestamp, until: Timestamp) {
        let micros = until.min(self.end).0 - since.max(self.start).0;
        if micros > 0 {
            let seconds = Decimal::new(micros, 6);
            self.see(value);
            self.seconds += seconds;
            self.value_seconds = add(self.value_seconds, value.checked_mul(seconds));
        }
    }

    fn mean(&self) -> Option<Decimal> {
        let (min, max) = self.range?;
        let mean = self.value_seconds?.checked_div(self.seconds)?;
        Some(mean.round_dp(min.scale().max(max.scale()) + MEAN_EXTRA_PLACES).clamp(min, max))
    }

    pub fn summary(&self) -> Summary {
        let Bucket { min, max, mean, increase, covered_seconds, .. } = self.bucket();
        let Sums { readings, resets, false_readings, replaced, .. } = *self;
        let last = self.last.map(Number::from);
        Summary {
            readings,
            min,
            max,
            mean,
            last,
            covered_seconds,
            increase,
            resets,
            false_readings,
            replaced,
        }
    }

    pub fn bucket(&self) -> Bucket {
        Bucket {
            start: self.start,
            end: self.end,
            min: self.range.map(|(min, _)| min.into()),
            max: self.range.map(|(_, max)| max.into()),
            mean: self.mean().map(Number::from),
            increase: self.range.and(self.increase).map(Number::from),
            covered_seconds: self.seconds.into(),
            resets: self.resets,
            false_readings: self.false_readings,
            replaced: self.replaced,
        }
    }
}

fn add(sum: Option<Decimal>, more: Option<Decimal>) -> Option<Decimal> {
    sum?.checked_add(more?)
}
