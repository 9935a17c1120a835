//! Bringing the views up to date with the log, and deciding when to checkpoint them.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::graph::Graph;
use crate::model::Event;
use crate::store::{History, Log, Views, unless_damaged};

/// These bound both the history held in memory and the work of starting after a crash.
const CHECKPOINT_EVENTS: u64 = 100_000;
const CHECKPOINT_BYTES: usize = 4 << 20;

/// A checkpoint costs something for every entity, so a large graph has them further apart.
const ENTITIES_PER_STRETCH: usize = 5_000;

const EVENTS_PER_READ: usize = 4_096;

/// Is told how many events have been read, and of how many.
pub type Progress<'a> = &'a mut dyn FnMut(u64, u64);

pub struct Loaded {
    pub log: Log,
    pub history: History,
    pub graph: Graph,
    pub checkpoint_seq: u64,
}

pub fn log_folder(space: &Path) -> PathBuf {
    space.join("log")
}

pub fn views_file(space: &Path) -> PathBuf {
    space.join("views.redb")
}

pub fn search_folder(space: &Path) -> PathBuf {
    space.join("search")
}

pub fn load(space: &Path, progress: Progress) -> Result<Loaded> {
    super::import::tidy(space)?;
    unless_damaged(&log_folder(space), || catch_up(space, progress))
}

fn catch_up(space: &Path, progress: Progress) -> Result<Loaded> {
    let log = Log::open(&log_folder(space))?;
    let path = views_file(space);
    let (views, mut graph) = Views::open(&path).or_else(|error| {
        tracing::warn!("the views cannot be read, so they are being rebuilt: {error:#}");
        Views::discard(&path)?;
        Views::open(&path)
    })?;
    check_reach(&log, &graph)?;
    let (history, mut checkpoint_seq) = (History::new(views), graph.seq);
    each_run(&log, graph.seq, progress, |events| {
        events.iter().for_each(|event| graph.apply(event));
        history.append(events);
        if is_checkpoint_due(&graph, &history, checkpoint_seq) {
            history.freeze();
            history.checkpoint(&graph)?;
            checkpoint_seq = graph.seq;
        }
        Ok(())
    })?;
    Ok(Loaded { log, history, graph, checkpoint_seq })
}

/// A checkpoint is only ever taken of durable events, so a shorter log has lost some.
pub fn check_reach(log: &Log, checkpoint: &Graph) -> Result<()> {
    let (last, seen) = (log.last_seq()?, checkpoint.seq);
    ensure!(
        last >= seen,
        "the log ends at event {last} but once reached {seen}; put its missing file back, \
         or run `cairn rebuild` to go on without those events"
    );
    Ok(())
}

/// Hands over every event after `seq`, some thousands at a time.
pub fn each_run(
    log: &Log,
    mut seq: u64,
    progress: Progress,
    mut visit: impl FnMut(&[Event]) -> Result<()>,
) -> Result<()> {
    let last = log.last_seq()?;
    loop {
        let events = log.read(seq, EVENTS_PER_READ)?;
        let Some(reached) = events.last() else { return Ok(()) };
        seq = reached.seq;
        visit(&events)?;
        progress(seq, last);
    }
}

pub fn is_checkpoint_due(graph: &Graph, history: &History, checkpoint_seq: u64) -> bool {
    let stretch = (graph.entity_count() / ENTITIES_PER_STRETCH).max(1);
    graph.seq - checkpoint_seq >= CHECKPOINT_EVENTS * stretch as u64
        || history.open_bytes() >= CHECKPOINT_BYTES * stretch
}
