//! Bringing the views up to date with the log, and deciding when to checkpoint them.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::graph::Graph;
use crate::model::Event;
use crate::store::{DiskPath, History, Log, Pause, Views};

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

pub const LOG: &str = "log";
pub const VIEWS: &str = "views.redb";
pub const SEARCH: &str = "search";

pub fn search_folder(space: &Path) -> PathBuf {
    space.join(SEARCH)
}

pub fn load(space: &DiskPath, progress: Progress) -> Result<Loaded> {
    let (log, path) = (Log::open(&space.join(LOG))?, space.join(VIEWS));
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
            // A hub on a full disk still has to start, and what is frozen waits for the next one.
            history.checkpoint(&graph).ok();
            checkpoint_seq = graph.seq;
        }
        Ok(())
    })?;
    Ok(Loaded { log, history, graph, checkpoint_seq })
}

/// Derives the views again, as far as `graph`, at which history has been frozen.
pub fn mend(log: &Log, history: &History, graph: &Graph, pause: Pause) -> Result<()> {
    history.mend(|new| {
        let (mut seq, mut saved_seq) = (0, 0);
        while seq < graph.seq {
            pause()?;
            let mut events = log.read(seq, EVENTS_PER_READ)?;
            seq = events.last().map_or(graph.seq, |last| last.seq);
            events.retain(|event| event.seq <= graph.seq);
            new.append(&events);
            if seq - saved_seq >= CHECKPOINT_EVENTS || new.open_bytes() >= CHECKPOINT_BYTES {
                new.freeze();
                new.checkpoint(&Graph::default())?;
                saved_seq = seq;
            }
        }
        new.freeze();
        new.checkpoint(graph)
    })
}

/// A checkpoint is only ever taken of durable events, so a shorter log has lost some.
pub fn check_reach(log: &Log, checkpoint: &Graph) -> Result<()> {
    let (last, seen) = (log.last_seq()?, checkpoint.seq);
    ensure!(
        last >= seen,
        "the log ends at event {last} but once reached {seen}; put its missing file back, \
         or run `cairn salvage` to go on without those events"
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
