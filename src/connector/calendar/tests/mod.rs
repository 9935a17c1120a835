//! From the text of a feed, through the stored form, to occurrences.

mod files;
mod repeats;
mod zones;

use anyhow::Result;
use chrono_tz::Europe::Berlin;

use super::{lines, reports, series};
use crate::model::calendar::{Series, Time};
use crate::model::{Cause, Id, Observation, Timestamp};
use crate::space::calendar::{Window, Work, expand};
use crate::space::{Delivery, Duty, Feed, Space};

/// Each text is one event's lines, with `|` between them. The first is line 3.
fn calendar(events: &[&str]) -> String {
    let event = |lines: &&str| match lines.starts_with("BEGIN:") {
        true => format!("{lines}|"),
        false => format!("BEGIN:VEVENT|{lines}|END:VEVENT|"),
    };
    let events: String = events.iter().map(event).collect();
    format!("BEGIN:VCALENDAR|{events}END:VCALENDAR|").replace('|', "\r\n")
}

/// As a hub in Berlin would store it.
fn stored(feed: impl AsRef<[u8]>) -> Result<Vec<Series>> {
    let calendar = series::read(&lines::read(feed.as_ref(), None, &[])?, None, Berlin)?;
    Ok(calendar.series.values().map(|it| reports::attributes(it).parse().unwrap()).collect())
}

/// Takes a date, or a time in UTC.
fn at(text: &str) -> Timestamp {
    text.parse::<Time>().unwrap().as_written().and_utc().into()
}

/// The first `limit` of each series, as `MM-DD HH:MM+minutes` in UTC, or `MM-DD+days`, and summary.
fn first(limit: usize, events: &[&str], from: &str, to: &str) -> Result<Vec<String>> {
    let (all, work, mut found) = (stored(calendar(events))?, Work::default(), Vec::new());
    for series in &all {
        found.extend(expand(series, Window::new(at(from), at(to), limit), |_| true, &work)?);
    }
    found.sort_by_key(|it| it.begins);
    let shown = found.iter().map(|it| {
        let (start, length) = (it.start.as_written(), it.end.as_written() - it.start.as_written());
        let when = match it.start.is_date() {
            true => format!("{}+{}", start.format("%m-%d"), length.num_days()),
            false => format!("{}+{}", start.format("%m-%d %H:%M"), length.num_minutes()),
        };
        format!("{when} {}", it.entry.summary).trim().to_owned()
    });
    Ok(shown.collect())
}

fn between(events: &[&str], from: &str, to: &str) -> String {
    first(1_000, events, from, to).unwrap().join(", ")
}

/// In 2027 Berlin's clocks go forward on 28 March and back on 31 October.
fn in_2027(events: &[&str]) -> String {
    between(events, "2027-01-01", "2028-01-01")
}

#[tokio::test]
async fn a_reader_gives_a_whole_window_or_says_that_it_cannot() {
    let feed = calendar(&[
        "UID:a|DTSTART:20270201T120000Z|RRULE:FREQ=SECONDLY|SUMMARY:Tick",
        "UID:b|DTSTART;VALUE=DATE:20270201|SUMMARY:Bins",
    ]);
    let read = series::read(&lines::read(feed.as_bytes(), None, &[]).unwrap(), None, Berlin);
    let reports = reports::of("Home", &read.unwrap().series, feed.len()).unwrap();
    let content = Ok(Observation { reports, ..Observation::default() });
    let folder = tempfile::tempdir().unwrap();
    let space = Space::open(folder.path(), std::time::Duration::ZERO, Duty::Alone).unwrap();
    let delivery = Delivery { cause: Cause::Poll("start".into()), receipt: None, content };
    Feed::new(&space, "home", 9).deliver_now(delivery).await.unwrap();

    let reader = space.read();
    let entities = reader.entities(&Default::default(), Default::default(), Id::MIN, 9).unwrap();
    let [calendar, tick, bins] = [1, 2, 3].map(|nth| entities.items[nth].id);
    let noon = at("2027-02-01T12:00");
    let found = reader.occurrences(calendar, noon, at("2027-02-01T12:00:01")).unwrap();
    let found: Vec<_> = found.iter().map(|it| (it.event, it.begins, it.ends, it.all_day)).collect();
    let midnights = (at("2027-01-31T23:00"), at("2027-02-01T23:00"));
    assert_eq!(found, [(bins, midnights.0, midnights.1, true), (tick, noon, noon, false)]);
    let too_many = reader.occurrences(calendar, noon, Timestamp::MAX).unwrap_err();
    assert_eq!(too_many.to_string(), "there are over 100000 occurrences");
    assert!(reader.occurrences(bins, noon, noon).is_err());
    space.close().await.unwrap();
}
