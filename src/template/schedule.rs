//! Five-field crontab lines, with their usual meaning, across both changes of the clocks.

use chrono::offset::MappedLocalTime;
use chrono::{DateTime, NaiveDateTime, TimeDelta, TimeZone, Utc};
use chrono_tz::Tz;
use serde::Deserialize;

use crate::model::Timestamp;

/// No change of the clocks is bigger.
const CLOCK_CHANGE_MAX: TimeDelta = TimeDelta::hours(3);

const WEEKDAYS: [&str; 8] = ["sun", "mon", "tue", "wed", "thu", "fri", "sat", "sun"];

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Cron {
    /// Two when a line names both days of the month and weekdays, since either is then enough.
    schedules: Vec<cron::Schedule>,
    /// It names its hours, so it runs once in an hour that happens twice.
    fixed_time: bool,
}

impl TryFrom<String> for Cron {
    type Error = String;

    fn try_from(line: String) -> Result<Cron, String> {
        let fields: Vec<&str> = expand_alias(line.trim()).split_whitespace().collect();
        let [minute, hour, day, month, weekday] = fields[..] else {
            return Err(
                "a crontab line has five fields: minute, hour, day, month and weekday".into()
            );
        };
        let invalid = || format!("{line:?} is not a valid crontab line");
        let named = weekday_names(weekday).ok_or_else(invalid)?;
        let days = match day.starts_with('*') || weekday.starts_with('*') {
            true => vec![(day, named.as_str())],
            false => vec![(day, "*"), ("*", &named)],
        };
        let parse = |(day, weekday)| format!("0 {minute} {hour} {day} {month} {weekday}").parse();
        let schedules =
            days.into_iter().map(parse).collect::<Result<_, _>>().map_err(|_| invalid())?;
        let cron = Cron { schedules, fixed_time: !hour.starts_with('*') };
        match cron.next_after(Timestamp(0), Tz::UTC) {
            Some(_) => Ok(cron),
            None => Err(format!("{line:?} names a day that never comes")),
        }
    }
}

impl Cron {
    /// Always later than `after`. A time that the clocks skip runs as soon as they have.
    pub fn next_after(&self, after: Timestamp, zone: Tz) -> Option<Timestamp> {
        let local = after.utc().with_timezone(&zone).naive_local();
        // The crate is asked about wall-clock times, as if in UTC, so that it skips and repeats none.
        let start = (local - CLOCK_CHANGE_MAX).and_utc();
        let next_of = |schedule: &cron::Schedule| {
            let mut next: Option<Timestamp> = None;
            for wall in schedule.after(&start).map(|time| time.naive_utc()) {
                if next.is_some() && wall > local + CLOCK_CHANGE_MAX {
                    break;
                }
                let later = self
                    .instants(wall, zone)
                    .into_iter()
                    .map(Timestamp::from)
                    .filter(|at| *at > after);
                next = later.chain(next).min();
            }
            next
        };
        self.schedules.iter().filter_map(next_of).min()
    }

    fn instants(&self, wall: NaiveDateTime, zone: Tz) -> Vec<DateTime<Utc>> {
        match zone.from_local_datetime(&wall).map(|time| time.to_utc()) {
            MappedLocalTime::Ambiguous(first, second) if !self.fixed_time => vec![first, second],
            MappedLocalTime::Single(first) | MappedLocalTime::Ambiguous(first, _) => vec![first],
            MappedLocalTime::None => self.instants(wall + TimeDelta::minutes(1), zone),
        }
    }
}

fn expand_alias(line: &str) -> &str {
    match line {
        "@hourly" => "0 * * * *",
        "@daily" | "@midnight" => "0 0 * * *",
        "@weekly" => "0 0 * * 0",
        "@monthly" => "0 0 1 * *",
        "@yearly" | "@annually" => "0 0 1 1 *",
        line => line,
    }
}

/// Spells the weekdays out: a crontab counts Sunday as 0 or 7, and the crate counts it as 1.
fn weekday_names(field: &str) -> Option<String> {
    let number =
        |day: &str| day.parse().ok().or_else(|| WEEKDAYS.iter().position(|name| *name == day));
    let mut names = Vec::new();
    for item in field.to_lowercase().split(',') {
        let (range, step) = item.split_once('/').unwrap_or((item, "1"));
        let (first, last) = match range.split_once('-') {
            _ if range == "*" => (0, 6),
            Some((first, "sun")) => (number(first)?, 7),
            Some((first, last)) => (number(first)?, number(last)?),
            None => (number(range)?, number(range)?),
        };
        let step = step.parse().ok().filter(|step| *step > 0)?;
        names.extend(WEEKDAYS.get(first..=last)?.iter().step_by(step).copied());
    }
    Some(names.join(","))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn runs(line: &str, after: &str, count: usize) -> Vec<String> {
        let cron = Cron::try_from(line.to_owned()).unwrap();
        let next = |at: &Timestamp| cron.next_after(*at, Tz::Europe__Berlin);
        let times = std::iter::successors(after.parse().ok(), next).skip(1).take(count);
        times.map(|at| at.utc().format("%m-%d %H:%M").to_string()).collect()
    }

    #[test]
    fn a_fixed_time_runs_once_when_the_clocks_go_back() {
        assert_eq!(runs("30 2 * * *", "2027-10-30T12:00:00Z", 2), ["10-31 00:30", "11-01 01:30"]);
        assert_eq!(runs("30 2 * * *", "2027-10-31T01:10:00Z", 1), ["11-01 01:30"]);
    }

    #[test]
    fn a_repeating_line_keeps_its_spacing_through_both_changes() {
        let autumn = ["10-31 00:30", "10-31 01:00", "10-31 01:30", "10-31 02:00"];
        assert_eq!(runs("*/30 * * * *", "2027-10-31T00:00:00Z", 4), autumn);
        let spring = ["03-28 00:30", "03-28 01:00", "03-28 01:30"];
        assert_eq!(runs("*/30 * * * *", "2027-03-28T00:00:00Z", 3), spring);
    }

    #[test]
    fn a_skipped_time_runs_just_after_the_gap_and_others_stay_local() {
        assert_eq!(runs("30 2 * * *", "2027-03-27T12:00:00Z", 2), ["03-28 01:00", "03-29 00:30"]);
        assert_eq!(runs("0 7 * * *", "2027-03-27T00:00:00Z", 2), ["03-27 06:00", "03-28 05:00"]);
    }

    #[test]
    fn days_mean_what_they_do_in_a_crontab() {
        let friday = "2027-01-01T12:00:00Z";
        for sunday in ["0 9 * * 0", "0 9 * * 7", "0 9 * * SUN"] {
            assert_eq!(runs(sunday, friday, 1), ["01-03 08:00"], "{sunday}");
        }
        assert_eq!(runs("0 9 * * 1-5", friday, 1), ["01-04 08:00"]);
        assert_eq!(runs("0 9 * * 6-7", friday, 3), ["01-02 08:00", "01-03 08:00", "01-09 08:00"]);
        assert_eq!(runs("0 9 6 * 1", friday, 3), ["01-04 08:00", "01-06 08:00", "01-11 08:00"]);
    }

    #[test]
    fn lines_that_cannot_run_are_refused() {
        for line in [
            "* * * *",
            "0 0 * * * *",
            "61 * * * *",
            "0 0 30 2 *",
            "0 0 * * 8",
            "*/0 * * * *",
            "0 0 * * 5-2",
        ] {
            assert!(Cron::try_from(line.to_owned()).is_err(), "{line}");
        }
    }
}
