//! `verify` and `rebuild`.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};

use super::output::{self, count};
use super::{Global, say};
use crate::space::{self, DEFAULT_SPACE, DataFolder};

/// Where there is no terminal to draw a bar on, a line is written this often.
const LINE_INTERVAL: Duration = Duration::from_secs(2);

pub fn verify(global: &Global) -> Result<()> {
    run(global, space::verify, "The log is whole, and the views agree with it")
}

pub fn rebuild(global: &Global) -> Result<()> {
    run(global, space::rebuild, "The views have been derived again")
}

type Work = fn(&Path, space::Progress) -> Result<u64>;

/// A fault in one space does not keep the others from being seen to.
fn run(global: &Global, work: Work, done: &str) -> Result<()> {
    let folder = DataFolder::open(&global.settings()?.data)?;
    folder.finish_deletions()?;
    let (names, mut seqs, mut faults) = (folder.space_names()?, BTreeMap::new(), Vec::new());
    for name in &names {
        let label = if names.len() > 1 { format!("{name}: ") } else { String::new() };
        match with_progress(|progress| work(&folder.space(name), progress)) {
            Ok(seq) if global.json => drop(seqs.insert(name.as_str(), seq)),
            Ok(seq) => say(&format!("{label}{done}: {}.", count(seq, "event", "events")))?,
            Err(error) => faults.push(format!("{label}{error:#}")),
        }
    }
    ensure!(faults.is_empty(), faults.join("\n"));
    match global.json {
        true => {
            output::json(&serde_json::json!({ "seq": seqs.get(DEFAULT_SPACE), "spaces": seqs }))
        }
        false => Ok(()),
    }
}

pub fn with_progress<T>(work: impl FnOnce(space::Progress) -> Result<T>) -> Result<T> {
    let bar = ProgressBar::no_length().with_style(ProgressStyle::with_template(
        "{wide_bar} {human_pos} of {human_len} events, {eta} left",
    )?);
    let mut last_line: Option<Instant> = None;
    let outcome = work(&mut |read, total| {
        bar.set_length(total);
        bar.set_position(read);
        let is_due = read == total || last_line.is_none_or(|last| last.elapsed() >= LINE_INTERVAL);
        if bar.is_hidden() && is_due {
            eprintln!("read {read} of {total} events");
            last_line = Some(Instant::now());
        }
    });
    bar.finish_and_clear();
    outcome
}
