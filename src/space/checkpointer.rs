use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::{Shared, erasure, replay};
use crate::graph::{Graph, Scrub};

/// How long after a failed attempt at an erasure the next begins.
const ERASURE_RETRY: Duration = Duration::from_secs(15);

/// Writes checkpoints and replaces files on a thread of its own, so that the writer goes on.
pub(super) struct Checkpointer {
    /// The last event that a checkpoint was begun for.
    pub seq: u64,
    running: Option<JoinHandle<()>>,
    /// The latest erasure that has been taken up, while that attempt is the latest work.
    erasing: Option<u64>,
    retry_at: Option<Instant>,
    stop: Arc<AtomicBool>,
}

impl Checkpointer {
    pub fn new(seq: u64) -> Checkpointer {
        Checkpointer { seq, running: None, erasing: None, retry_at: None, stop: Arc::default() }
    }

    /// Starts whatever is due. An erasure can take minutes, and checkpoints wait for it.
    pub fn attend(&mut self, shared: &Arc<Shared>, committed: &Graph) {
        if self.erasing.is_some() && self.running.as_ref().is_some_and(|it| !it.is_finished()) {
            return;
        }
        let scrubs = shared.committed.read().scrubs.clone();
        let latest = scrubs.last().map(|scrub| scrub.seq);
        let has_failed = latest.is_some() && self.erasing.take() == latest;
        if has_failed {
            self.retry_at = Some(Instant::now() + ERASURE_RETRY);
        }
        if latest.is_some() && self.retry_at.is_none_or(|at| at <= Instant::now()) {
            self.erasing = latest;
            self.erase(shared, committed, scrubs);
        } else if replay::is_checkpoint_due(committed, &shared.history, self.seq) {
            self.start(shared, committed);
        }
    }

    pub fn start(&mut self, shared: &Arc<Shared>, committed: &Graph) {
        self.erasing = None;
        self.spawn(shared, committed, |shared, graph| {
            if let Err(error) = shared.history.checkpoint(graph) {
                tracing::warn!("a checkpoint failed, so the next start will be slower: {error:#}");
            }
        });
    }

    fn erase(&mut self, shared: &Arc<Shared>, committed: &Graph, scrubs: Vec<Arc<Scrub>>) {
        let stop = self.stop.clone();
        self.spawn(shared, committed, move |shared, graph| {
            let outcome = erasure::finish((&shared.log, &shared.history, graph), &scrubs, &stop);
            match &outcome {
                Ok(()) => shared.committed.write().scrubs.retain(|scrub| scrub.seq > graph.seq),
                Err(error) => {
                    tracing::error!("an erasure has not reached all of the disk: {error:#}")
                }
            }
            shared.erasure_attempts.send_replace(outcome.err().map(|it| format!("{it:#}").into()));
        });
    }

    /// Waits for the work before, so that history in memory stays bounded behind a slow disk.
    fn spawn(
        &mut self,
        shared: &Arc<Shared>,
        committed: &Graph,
        work: impl FnOnce(&Shared, &Graph) + Send + 'static,
    ) {
        self.finish();
        let (shared, graph) = (shared.clone(), committed.clone());
        self.seq = graph.seq;
        shared.history.freeze();
        self.running = Some(std::thread::spawn(move || work(&shared, &graph)));
    }

    /// An erasure that is cut short goes on at the next start.
    pub fn interrupt(&self) {
        self.stop.store(true, Relaxed);
    }

    pub fn finish(&mut self) {
        if let Some(running) = self.running.take() {
            running.join().ok();
        }
    }
}
