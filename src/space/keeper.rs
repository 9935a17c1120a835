//! Runs one chore at a time, on a thread of its own, so that the writer goes on.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::ensure;

use super::chore::{Chore, Task};
use super::{Shared, replay};

/// How long after a failed chore those that are owed are tried again.
const RETRY: Duration = Duration::from_secs(15);

pub(super) struct Keeper {
    shared: Arc<Shared>,
    /// The last event that a checkpoint was begun for.
    checkpoint_seq: u64,
    /// Gives whether it is owed still.
    running: Option<JoinHandle<bool>>,
    is_checkpointing: bool,
    retry_at: Instant,
    stop: Arc<AtomicBool>,
}

impl Keeper {
    pub fn new(shared: Arc<Shared>, checkpoint_seq: u64) -> Keeper {
        let (running, is_checkpointing, stop) = Default::default();
        Keeper { shared, checkpoint_seq, running, is_checkpointing, retry_at: Instant::now(), stop }
    }

    /// Starts whatever is due. A chore can take minutes, and checkpoints wait for it.
    pub fn attend(&mut self) {
        let is_due = {
            let graph = &self.shared.committed.read().graph;
            replay::is_checkpoint_due(graph, &self.shared.history, self.checkpoint_seq)
        };
        // One checkpoint waits for another, so that history in memory stays bounded behind a slow disk.
        let is_busy = self.running.as_ref().is_some_and(|it| !it.is_finished());
        if is_busy && !(is_due && self.is_checkpointing) {
            return;
        }
        self.wait();
        let owed = Task::owed(&self.shared).filter(|_| self.retry_at <= Instant::now());
        let repack = self.shared.log.is_untidy().then_some(Task::Repack);
        if let Some(task) = owed.or(is_due.then_some(Task::Checkpoint)).or(repack) {
            self.start(task);
        }
    }

    /// Ends with a checkpoint. A chore that is cut short goes on at the next start.
    pub fn stop(&mut self) {
        self.stop.store(true, Relaxed);
        self.wait();
        if self.seq() > self.checkpoint_seq {
            self.start(Task::Checkpoint);
            self.wait();
        }
    }

    fn start(&mut self, task: Task) {
        if task.takes_checkpoint() {
            self.checkpoint_seq = self.seq();
        }
        self.is_checkpointing = matches!(task, Task::Checkpoint);
        let is_owed = matches!(task, Task::Mend | Task::Scrub(_));
        let (chore, stop) = (Chore::begin(task, &self.shared), self.stop.clone());
        let pause = move || {
            ensure!(!stop.load(Relaxed), "the hub is stopping");
            Ok(())
        };
        self.running = Some(std::thread::spawn(move || !chore.run(&pause) && is_owed));
    }

    fn wait(&mut self) {
        if self.running.take().is_some_and(|running| running.join().unwrap_or(true)) {
            self.retry_at = Instant::now() + RETRY;
        }
    }

    fn seq(&self) -> u64 {
        self.shared.committed.read().graph.seq
    }
}
