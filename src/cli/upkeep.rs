//! `verify` and `rebuild`.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};

use super::output::{self, count};
use super::{Global, say};
use crate::space::{self, DataFolder};

/// Where there is no terminal to draw a bar on, a line is written this often.
const LINE_INTERVAL: Duration = Duration::from_secs(2);

pub fn verify(global: &Global) -> Result<()> {
    run(global, space::verify, "The log is whole, and the views agree with it")
}

pub fn rebuild(global: &Global) -> Result<()> {
    run(global, space::rebuild, "The views have been derived again")
}

fn run(global: &Global, work: fn(&Path, space::Progress) -> Result<u64>, done: &str) -> Result<()> {
    let folder = DataFolder::open(&global.settings()?.data)?;
    let bar = ProgressBar::no_length().with_style(ProgressStyle::with_template(
        "{wide_bar} {human_pos} of {human_len} events, {eta} left",
    )?);
    let mut last_line: Option<Instant> = None;
    let outcome = work(&folder.default_space(), &mut |read, total| {
        bar.set_length(total);
        bar.set_position(read);
        if bar.is_hidden() && last_line.is_none_or(|last| last.elapsed() >= LINE_INTERVAL) {
            eprintln!("read {read} of {total} events");
            last_line = Some(Instant::now());
        }
    });
    bar.finish_and_clear();
    match (outcome?, global.json) {
        (seq, true) => output::json(&serde_json::json!({ "seq": seq })),
        (seq, false) => say(&format!("{done}: {}.", count(seq, "event", "events"))),
    }
}
