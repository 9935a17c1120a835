//! The work on a space's files that goes on beside the writer.

use std::sync::Arc;

use anyhow::{Result, ensure};

use super::{Shared, erasure, replay};
use crate::graph::{Graph, Scrub};
use crate::store::Pause;

/// A copy stops short of the last of the disk, so that commits go on.
const RESERVE_BYTES: u64 = 4 << 20;

/// The most pressing first.
pub(super) enum Task {
    /// Derives damaged views again.
    Mend,
    Scrub(Vec<Arc<Scrub>>),
    Checkpoint,
    Repack,
}

impl Task {
    /// What has to be tried until it succeeds.
    pub fn owed(shared: &Shared) -> Option<Task> {
        let scrubs = || shared.committed.read().scrubs.clone();
        match shared.history.views.is_damaged() {
            true => Some(Task::Mend),
            false => Some(scrubs()).filter(|scrubs| !scrubs.is_empty()).map(Task::Scrub),
        }
    }

    pub fn takes_checkpoint(&self) -> bool {
        !matches!(self, Task::Repack)
    }
}

pub(super) struct Chore {
    task: Task,
    shared: Arc<Shared>,
    graph: Graph,
}

impl Chore {
    /// For the writer, between two commits, and while no other chore is under way.
    pub fn begin(task: Task, shared: &Arc<Shared>) -> Chore {
        if task.takes_checkpoint() {
            shared.history.freeze();
        }
        Chore { task, shared: shared.clone(), graph: shared.committed.read().graph.clone() }
    }

    /// Tells whether it succeeded.
    pub fn run(&self, pause: Pause) -> bool {
        let outcome = self.work(&|| pause().and_then(|()| self.check_room()));
        let failure = outcome.err().map(|error| Arc::<str>::from(format!("{error:#}")));
        if let Some(failure) = &failure {
            tracing::warn!("{}: {failure}", self.consequence());
        }
        if matches!(self.task, Task::Scrub(_))
            || matches!(self.task, Task::Mend if failure.is_some())
        {
            self.shared.scrub_attempts.send_replace(failure.clone());
        }
        failure.is_none()
    }

    fn work(&self, pause: Pause) -> Result<()> {
        let (Shared { log, history, committed, .. }, graph) = (&*self.shared, &self.graph);
        match &self.task {
            Task::Mend => {
                tracing::warn!("the views are damaged, so they are being derived again");
                replay::mend(log, history, graph, pause)
            }
            Task::Scrub(scrubs) => {
                erasure::finish((log, history, graph), scrubs, pause)?;
                committed.write().scrubs.retain(|scrub| scrub.seq > graph.seq);
                Ok(())
            }
            Task::Checkpoint => history.checkpoint(graph),
            Task::Repack => log.repack(pause),
        }
    }

    fn check_room(&self) -> Result<()> {
        ensure!(self.shared.folder.free_bytes()? >= RESERVE_BYTES, "the disk is nearly full");
        Ok(())
    }

    fn consequence(&self) -> &'static str {
        match self.task {
            Task::Mend => "the damaged views could not be derived again",
            Task::Scrub(_) => "what was erased or thinned has not left all of the disk",
            Task::Checkpoint => "a checkpoint failed, so the next start will be slower",
            Task::Repack => "the log could not be repacked, so it takes more room",
        }
    }
}
