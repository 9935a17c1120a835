//! Work on a space whose hub is stopped. Each gives the number of the last event.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::replay::{self, Progress, log_folder, views_file};
use crate::graph::Graph;
use crate::store::{Digests, History, Log, Views, unless_damaged};

const ADVICE: &str = "`cairn rebuild` derives the views again";

/// Reads the whole log, replays it, and compares the outcome with the stored views.
pub fn verify(space: &Path, progress: Progress) -> Result<u64> {
    Log::check_files(&log_folder(space))?;
    let log = Log::open(&log_folder(space))?;
    let unreadable = || format!("the views cannot be read ({ADVICE})");
    let (views, stored) = Views::open(&views_file(space)).with_context(unreadable)?;
    replay::check_reach(&log, &stored)?;

    // The views stop at their checkpoint. What follows it only has to be readable and in order.
    let (mut graph, mut digests) = (Graph::default(), Digests::default());
    let mut previous = (0, graph.recorded_at);
    replay::each_run(&log, 0, progress, |events| {
        for event in events {
            let in_order = event.seq > previous.0 && event.recorded_at >= previous.1;
            ensure!(in_order, "the log is out of order at event {}", event.seq);
            previous = (event.seq, event.recorded_at);
            if event.seq <= stored.seq {
                graph.apply(event);
                digests.add(event);
            }
        }
        Ok(())
    })?;
    ensure!(graph == stored, "the stored graph differs from the log's; {ADVICE}");
    let stored_digests =
        unless_damaged(&views_file(space), || History::new(views).stored_digests())
            .with_context(unreadable)?;
    if let Some((entity, _)) = digests.difference(&stored_digests) {
        bail!("the stored history of entity {entity} differs from the log's; {ADVICE}");
    }
    Ok(previous.0)
}

/// Discards the views and derives them again. The log, with its operational state, is only read.
pub fn rebuild(space: &Path, progress: Progress) -> Result<u64> {
    Log::check_files(&log_folder(space))?;
    Views::discard(&views_file(space))?;
    let loaded = replay::load(space, progress)?;
    loaded.history.freeze();
    loaded.history.checkpoint(&loaded.graph)?;
    Ok(loaded.graph.seq)
}
