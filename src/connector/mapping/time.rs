//! Times as devices and services write them.

use chrono::{DateTime, TimeDelta, TimeZone};
use chrono_tz::Tz;
use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::model::{Number, Timestamp, wall_time};
use crate::space::clock;
use crate::template::Failure;

/// As seconds this is in the year 5138, and as milliseconds in 1973.
const MILLISECONDS_FROM: i64 = 100_000_000_000;

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TimeUnit {
    S,
    Ms,
    Us,
    Ns,
}

pub fn read_time(text: &str, unit: Option<TimeUnit>, zone: Tz) -> Result<Timestamp, Failure> {
    let text = text.trim();
    let time =
        Number::parse(text).map(|count| since_1970(&count, unit)).or_else(|| written(text, zone));
    time.ok_or_else(|| {
        let shown = &text[..text.floor_char_boundary(80)];
        let forms = "RFC 3339, a date and time such as 2027-03-14 09:30:00, or a count since 1970";
        Failure::Unreadable(format!("{shown:?} is not {forms}"))
    })
}

/// A count in the wrong unit lands in 1970 or far ahead, where the graph flags it.
fn since_1970(count: &Number, unit: Option<TimeUnit>) -> Timestamp {
    let micros = count.decimal().and_then(|count| {
        let guess = if count < MILLISECONDS_FROM.into() { TimeUnit::S } else { TimeUnit::Ms };
        let micros_each = match unit.unwrap_or(guess) {
            TimeUnit::S => Decimal::from(1_000_000),
            TimeUnit::Ms => Decimal::ONE_THOUSAND,
            TimeUnit::Us => Decimal::ONE,
            TimeUnit::Ns => Decimal::new(1, 3),
        };
        count.checked_mul(micros_each)?.to_i64()
    });
    micros.map_or(Timestamp::MAX, Timestamp::from_micros)
}

fn written(text: &str, zone: Tz) -> Option<Timestamp> {
    // This parser takes RFC 3339, and offsets without a colon too.
    if let Ok(time) = text
        .parse::<DateTime<chrono::FixedOffset>>()
        .or_else(|_| DateTime::parse_from_rfc2822(text))
    {
        return Some(time.into());
    }
    let spaced = text.replacen('T', " ", 1);
    if let Ok(time) = DateTime::parse_from_str(&spaced, "%Y-%m-%d %H:%M%#z") {
        return Some(time.into());
    }
    let local = wall_time(text)?;
    // In the hour that happens twice, a report is taken for the later pass once that has come.
    let passes = zone.from_local_datetime(&local).map(Timestamp::from);
    let passed = passes
        .latest()
        .filter(|later| *later <= clock::now().plus(std::time::Duration::from_secs(120)));
    // A time in the skipped hour comes from a clock that has not gone forward yet.
    let unchanged_clock = || {
        Some(
            zone.from_local_datetime(&local.checked_add_signed(TimeDelta::hours(1))?)
                .earliest()?
                .into(),
        )
    };
    passed.or(passes.earliest()).or_else(unchanged_clock)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str, unit: Option<TimeUnit>) -> Option<Timestamp> {
        read_time(text, unit, Tz::Europe__Berlin).ok()
    }

    #[test]
    fn one_moment_in_every_spelling() {
        let spellings = [
            "1798192800",
            "1798192800000",
            "1798192800.0",
            "2026-12-25T10:00:00Z",
            "2026-12-25 10:00:00z",
            "2026-12-25T12:00:00.000+0200",
            "2026-12-25 11:00:00",
            "2026-12-25T11:00",
            "2026-12-25T10:00Z",
            "Fri, 25 Dec 2026 10:00:00 GMT",
        ];
        for text in spellings {
            assert_eq!(read(text, None), "2026-12-25T10:00:00Z".parse().ok(), "{text}");
        }
        assert_eq!(read("1798192800000000000", Some(TimeUnit::Ns)), read("1798192800", None));
    }

    #[test]
    fn what_is_ambiguous_or_no_time_is_refused() {
        for text in ["01/02/2027", "10:00", "yesterday", "2027-02-30 10:00:00"] {
            assert_eq!(read(text, None), None, "{text}");
        }
    }
}
