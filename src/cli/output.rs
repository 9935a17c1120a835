//! Printing, and the times that people type and read.

use std::io::{self, Write};

use anyhow::Result;
use chrono::{Local, TimeZone};
use comfy_table::{Table, presets};
use serde::Serialize;

use crate::model::{Timestamp, wall_time};
use crate::space::{LiveView, clock};

/// Whole values are there with `--json`.
const CELL_CHARS_MAX: usize = 100;

pub fn say(text: &str) -> Result<()> {
    Ok(writeln!(io::stdout(), "{}", printable(text))?)
}

pub fn json(value: &impl Serialize) -> Result<()> {
    Ok(writeln!(io::stdout(), "{}", serde_json::to_string_pretty(value)?)?)
}

/// The reader, such as `head`, has had enough.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Text from a device must not be able to steer the terminal.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "\u{fffd}")
}

pub fn cell(text: &str) -> String {
    let line = printable(&text.replace(['\n', '\r', '\t'], " "));
    match line.char_indices().nth(CELL_CHARS_MAX) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}

/// Gives `if_empty` in place of a table with no rows.
pub fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
    if_empty: &str,
) -> String {
    let mut table = Table::new();
    table
        .load_style(presets::NOTHING)
        .add_rows(rows.into_iter().map(|row| row.map(|text| cell(&text))));
    if table.is_empty() {
        return if_empty.into();
    }
    if header.iter().any(|title| !title.is_empty()) {
        table.set_header(header);
    }
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table.trim_fmt()
}

pub fn count(number: impl TryInto<u64>, one: &str, many: &str) -> String {
    let number = number.try_into().unwrap_or(u64::MAX);
    format!("{number} {}", if number == 1 { one } else { many })
}

/// Any of the project's enums, as the API spells it.
pub fn word(value: &impl Serialize) -> String {
    crate::model::Json::of(value).to_string()
}

pub fn state(live: &LiveView) -> String {
    let unit = live.unit.as_ref().filter(|_| live.state != crate::model::State::Unknown);
    let unit = unit.map(|unit| format!(" {unit}")).unwrap_or_default();
    format!("{}{unit}{}", live.state, if live.available { "" } else { " (unavailable)" })
}

pub fn time(time: Timestamp) -> String {
    time.utc().with_timezone(&Local).format("%Y-%m-%d %H:%M:%S").to_string()
}

/// Takes RFC 3339, a local date with or without a time, or how long ago, such as `2h`.
pub fn parse_time(text: &str) -> Result<Timestamp, String> {
    let ago = || {
        let ago = humantime::parse_duration(text.trim_end_matches("ago").trim()).ok()?;
        Some(Timestamp::from_micros(clock::now().0.checked_sub(ago.as_micros().try_into().ok()?)?))
    };
    let local = || Local.from_local_datetime(&wall_time(text)?).earliest().map(Timestamp::from);
    let time = text.parse().ok().or_else(local).or_else(ago);
    time.ok_or_else(|| {
        "give a time such as 2027-03-14, \"2027-03-14 09:30\" or 2h (for two hours ago)".into()
    })
}
