//! Printing.

use std::io::{self, IsTerminal, Write};

use anyhow::{Result, ensure};
use comfy_table::{Table, presets};
use serde::Serialize;

pub use super::time::time;
use crate::space::LiveView;

/// Whole values are there with `--json`.
const CELL_CHARS_MAX: usize = 100;

pub fn say(text: &str) -> Result<()> {
    Ok(writeln!(io::stdout(), "{}", printable(text))?)
}

pub fn json(value: &impl Serialize) -> Result<()> {
    Ok(writeln!(io::stdout(), "{}", serde_json::to_string_pretty(value)?)?)
}

/// Fails unless `--yes` was given, or somebody at a terminal agrees.
pub fn confirm(yes: bool, question: &str) -> Result<()> {
    let mut answer = String::new();
    if !yes && io::stdin().is_terminal() {
        eprint!("{} [y/N] ", printable(question));
        io::stdin().read_line(&mut answer)?;
    }
    let agrees = yes || ["y", "yes"].contains(&answer.trim().to_lowercase().as_str());
    ensure!(agrees, "nothing was changed; to go ahead, run it again with --yes");
    Ok(())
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
/// Repeats the words that were sought, as one of them may have been meant as a command.
pub fn no_match(what: &str, words: &[String]) -> String {
    match words {
        [] => format!("No {what} matches."),
        words => format!("No {what} matches {:?}.", words.join(" ")),
    }
}

pub fn word(value: &impl Serialize) -> String {
    crate::model::Json::of(value).to_string()
}

pub fn state(live: &LiveView) -> String {
    let unit = live.unit.as_ref().filter(|_| live.state != crate::model::State::Unknown);
    let unit = unit.map(|unit| format!(" {unit}")).unwrap_or_default();
    format!("{}{unit}{}", live.state, if live.available { "" } else { " (unavailable)" })
}
