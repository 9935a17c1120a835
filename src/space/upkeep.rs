//! Work on a space whose hub is stopped. Each gives the number of the last event.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::replay::{self, LOG, Loaded, Progress, VIEWS, search_folder};
use super::{erasure, import, salvage};
use crate::graph::Graph;
use crate::store::{Digests, DiskPath, History, Log, Views, remove_folder};

const ADVICE: &str = "`cairn rebuild` derives the views again";

/// Reads the whole log, replays it, and compares the outcome with the stored views.
pub fn verify(space: &Path, progress: Progress) -> Result<u64> {
    let folder = checked(space)?;
    // Until then, the views and the log may rightly differ.
    if !erasure::pending(&Log::open(&folder.join(LOG))?)?.is_empty() {
        remove_folder(&search_folder(space))?;
        settle(replay::load(&folder, &mut |_, _| {})?)?;
    }
    compare(&folder, progress)
}

pub(super) fn compare(space: &DiskPath, progress: Progress) -> Result<u64> {
    let log = Log::open(&space.join(LOG))?;
    let unreadable = || format!("the views cannot be read ({ADVICE})");
    let (views, mut stored) = Views::open(&space.join(VIEWS)).with_context(unreadable)?;
    stored.empty_attic();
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
    let stored_digests = History::new(views).stored_digests().with_context(unreadable)?;
    if let Some((entity, _)) = digests.difference(&stored_digests) {
        bail!("the stored history of entity {entity} differs from the log's; {ADVICE}");
    }
    Ok(previous.0)
}

/// Discards the views and derives them again. The log is only read, unless an erasure was cut short.
pub fn rebuild(space: &Path, progress: Progress) -> Result<u64> {
    let folder = checked(space)?;
    Views::discard(&folder.join(VIEWS))?;
    remove_folder(&search_folder(space))?;
    settle(replay::load(&folder, progress)?)
}

/// Fails if any page of the log is damaged, with the events that are affected.
fn checked(space: &Path) -> Result<DiskPath> {
    import::tidy(space)?;
    let folder = DiskPath::real(space);
    let Err(error) = Log::check_files(&folder.join(LOG)) else { return Ok(folder) };
    let Ok(losses) = salvage::losses(&folder) else { return Err(error) };
    bail!("{error:#}\nWhat cannot be read is {losses}. `cairn salvage` saves the rest.")
}

/// Writes a checkpoint, and finishes any erasure.
fn settle(Loaded { log, history, graph, .. }: Loaded) -> Result<u64> {
    history.freeze();
    match &erasure::pending(&log)?[..] {
        [] => history.checkpoint(&graph)?,
        scrubs => erasure::finish((&log, &history, &graph), scrubs, &|| Ok(()))?,
    }
    Ok(graph.seq)
}
