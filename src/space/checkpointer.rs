use std::sync::Arc;
use std::thread::JoinHandle;

use super::Shared;
use crate::graph::Graph;

/// Writes checkpoints on a thread of their own, one at a time, so that the writer goes on.
pub(super) struct Checkpointer {
    /// The last event that a checkpoint was begun for.
    pub seq: u64,
    running: Option<JoinHandle<()>>,
}

impl Checkpointer {
    pub fn new(seq: u64) -> Checkpointer {
        Checkpointer { seq, running: None }
    }

    /// Waits for the one before, so that history in memory stays bounded behind a slow disk.
    pub fn start(&mut self, shared: &Arc<Shared>, committed: &Graph) {
        self.finish();
        let (shared, graph) = (shared.clone(), committed.clone());
        self.seq = graph.seq;
        shared.history.freeze();
        self.running = Some(std::thread::spawn(move || {
            if let Err(error) = shared.history.checkpoint(&graph) {
                tracing::warn!("a checkpoint failed, so the next start will be slower: {error:#}");
            }
        }));
    }

    pub fn finish(&mut self) {
        if let Some(running) = self.running.take() {
            running.join().ok();
        }
    }
}
