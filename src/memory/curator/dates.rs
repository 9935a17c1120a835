//! Dates in English, as of the day on which they were said.

use chrono::{Datelike, Days, Month, Months, NaiveDate, TimeDelta, Weekday};
use regex_lite::{Captures, Regex};

use crate::memory::prose::regex;

pub const WEEKDAYS: &str = "monday|tuesday|wednesday|thursday|friday|saturday|sunday";
pub const MONTHS: &str =
    "january|february|march|april|may|june|july|august|september|october|november|december";
const NUMBERS: &str = "one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve";

const UNITS: &str = "day|week|month|year";

fn relative_dates() -> &'static Regex {
    regex!(
        r"\b(?:(?<near>(?:the )?day before yesterday|(?:the )?day after tomorrow|yesterday|",
        r"last night|today|tonight|this morning|tomorrow)",
        r"|(?<way>last|next|this|on) (?<named>{WEEKDAYS}|week|month|year)",
        r"|(?<back>\d{{1,3}}|an?|{NUMBERS}) (?<back_unit>{UNITS})s? ago",
        r"|in (?<ahead>\d{{1,3}}|an?|{NUMBERS}) (?<ahead_unit>{UNITS})s?)\b",
    )
}

/// The text with each relative date followed by the one that it meant.
pub fn resolved(text: &str, today: NaiveDate) -> String {
    let resolve = |found: &Captures| match relative(found, text, today) {
        Some((day, unit)) => {
            let format = match unit.as_str() {
                "year" => "%Y",
                "month" => "%Y-%m",
                "week" => "about %Y-%m-%d",
                _ => "%Y-%m-%d",
            };
            format!("{} ({})", &found[0], day.format(format))
        }
        None => found[0].to_owned(),
    };
    relative_dates().replace_all(text, resolve).into()
}

/// The earlier day on which a text says that something began.
pub fn began(text: &str, today: NaiveDate) -> Option<NaiveDate> {
    let relative = relative_dates().captures(text).and_then(|found| relative(&found, text, today));
    relative.map(|(day, _)| day).or_else(|| absolute(text, today)).filter(|day| *day < today)
}

/// Without a year, it is the latest that is past.
fn absolute(text: &str, today: NaiveDate) -> Option<NaiveDate> {
    let dates = regex!(
        r"\b(?:in|on|since|last) (?:the )?(?:(?:(\d\d?)(?:st|nd|rd|th)? (?:of )?)?({MONTHS})\b",
        r"(?: (\d\d?)(?:st|nd|rd|th)?\b)?(?:,? ((?:19|20)\d\d)\b)?|((?:19|20)\d\d)\b)",
    );
    let found = dates.captures(text)?;
    let number = |one, other| found.get(one).or(found.get(other))?.as_str().parse::<u32>().ok();
    let month = found.get(2).and_then(|name| name.as_str().parse::<Month>().ok());
    let (month, day) = (month.map_or(1, |it| it.number_from_month()), number(1, 3).unwrap_or(1));
    let in_year = |year| NaiveDate::from_ymd_opt(year, month, day);
    match number(4, 5) {
        Some(year) => in_year(year.cast_signed()),
        None => in_year(today.year()).filter(|it| *it <= today).or(in_year(today.year() - 1)),
    }
}

/// With the unit that it is exact to.
fn relative(found: &Captures, text: &str, today: NaiveDate) -> Option<(NaiveDate, String)> {
    let part = |name| found.name(name).map(|it| it.as_str().to_lowercase());
    let count = |word: String| {
        let named = NUMBERS.split('|').position(|name| name == word).map(|at| at as i32 + 1);
        word.parse().ok().or(named).unwrap_or(1)
    };
    let (steps, unit) = match (part("near"), part("way"), part("back")) {
        (Some(near), ..) => (days_to(&near), "day".into()),
        (_, Some(way), _) => match part("named")?.parse::<Weekday>() {
            Ok(weekday) => (days_to_weekday(&way, weekday, text, today)?, "day".into()),
            Err(_) => (
                ["last", "this", "next"].iter().position(|it| *it == way)? as i32 - 1,
                part("named")?,
            ),
        },
        (.., Some(back)) => (-count(back), part("back_unit")?),
        _ => (count(part("ahead")?), part("ahead_unit")?),
    };
    let months = Months::new(steps.unsigned_abs() * if unit == "year" { 12 } else { 1 });
    let day = match unit.as_str() {
        "day" => today.checked_add_signed(TimeDelta::days(steps.into())),
        "week" => today.checked_add_signed(TimeDelta::weeks(steps.into())),
        _ if steps < 0 => today.checked_sub_months(months),
        _ => today.checked_add_months(months),
    };
    Some((day?, unit))
}

fn days_to(near: &str) -> i32 {
    match near.trim_start_matches("the ") {
        "day before yesterday" => -2,
        "yesterday" | "last night" => -1,
        "tomorrow" => 1,
        "day after tomorrow" => 2,
        _ => 0,
    }
}

/// "On Friday" is past or to come by the sentence's tense, and no date at all if it is a habit.
fn days_to_weekday(way: &str, weekday: Weekday, text: &str, today: NaiveDate) -> Option<i32> {
    let past = regex!(r"\b(was|were|had|went|got|bought|left|lent|met|(i|we) (just )?\w+ed)\b");
    let habit =
        regex!(r"\b(every|always|usually|never|each)\b|day (morning|afternoon|evening|night)s\b");
    let coming = regex!(r"\b(is|are|am|will|have|has|starts?|ends?|\w+ing)\b|'(s|m|re|ll)\b");
    let ahead = weekday.days_since(today.weekday()).cast_signed();
    match way {
        "on" if habit.is_match(text) || !(past.is_match(text) || coming.is_match(text)) => None,
        "last" => Some(ahead - 7),
        "next" if ahead == 0 => Some(7),
        "on" | "this" if past.is_match(text) && ahead > 0 => Some(ahead - 7),
        _ => Some(ahead),
    }
}

/// The last day that [`resolved`] has written into a text.
pub fn last_resolved(text: &str) -> Option<NaiveDate> {
    let days = text.split('(').skip(1).filter_map(|rest| {
        let written = rest.split_once(')')?.0;
        match written.strip_prefix("about ") {
            Some(week) => week.parse::<NaiveDate>().ok()?.checked_add_days(Days::new(7)),
            None => written.parse().ok(),
        }
    });
    days.max()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dates_go_by_the_day_on_which_they_were_said() {
        let monday = "2023-05-08".parse().unwrap();
        let written = [
            ("I moved yesterday", "2023-05-07"),
            ("The exam is next Monday", "2023-05-15"),
            ("The exam is on Friday", "2023-05-12"),
            ("I resigned on Friday", "2023-05-05"),
            ("We met last Monday", "2023-05-01"),
            ("I began three months ago", "2023-02"),
            ("She is due in 2 weeks", "about 2023-05-22"),
        ];
        for (text, day) in written {
            assert_eq!(resolved(text, monday), format!("{text} ({day})"));
        }
        for habit in ["She is here on Friday mornings", "The bins go out on Monday"] {
            assert_eq!(resolved(habit, monday), habit);
        }
        let starts = ["in June", "on 3 March", "since 2019", "on May 2nd, 2021", "tomorrow"];
        let starts =
            starts.map(|text| began(text, monday).map(|day| day.to_string()).unwrap_or_default());
        assert_eq!(starts, ["2022-06-01", "2023-03-03", "2019-01-01", "2021-05-02", ""]);
    }
}
