//! When the indexer works: soon after a write, at once for a search, and on vectors in between.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

use super::indexer::Indexer;
use super::{Setting, Shared};

/// Each commit of the index writes several files, so writes are given time to gather.
const GATHERING: Duration = Duration::from_millis(250);
/// It is closed after a whole stretch of this length with no write and no search.
const IDLE: Duration = Duration::from_secs(300);
const RETRY: Duration = Duration::from_secs(30);

struct Worker {
    indexer: Arc<Mutex<Indexer>>,
    setting: Setting,
    shared: Arc<Shared>,
    stirrings: watch::Receiver<u64>,
    /// Changes when the model becomes usable, or stops being so.
    model: watch::Receiver<Option<u64>>,
    last_used: Instant,
}

pub async fn run(setting: Setting, shared: Arc<Shared>) {
    let mut worker = Worker {
        indexer: Mutex::new(Indexer::new(setting.clone(), shared.clone())).into(),
        stirrings: setting.space.follow_stirrings(),
        model: setting.embedder.follow(),
        setting,
        shared,
        last_used: Instant::now(),
    };
    let (stopping, mut is_wanted) = (worker.setting.stopping.clone(), Some(false));
    while let Some(wanted) = is_wanted {
        worker.follow(wanted).await;
        is_wanted = stopping.run_until_cancelled(worker.until_due()).await;
    }
    worker.with(Indexer::close).await.ok();
    worker.shared.progress.send_modify(|it| it.error = Some("the hub is stopping".into()));
}

impl Worker {
    /// A panic in a library is a failure like any other.
    async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Indexer) -> T + Send + 'static,
    ) -> Result<T> {
        let indexer = self.indexer.clone();
        Ok(tokio::task::spawn_blocking(move || work(&mut indexer.lock())).await?)
    }

    async fn follow(&mut self, is_wanted: bool) {
        self.stirrings.mark_unchanged();
        self.last_used = Instant::now();
        if self.shared.progress.borrow().is_level(&self.setting.space.read()) {
            return;
        }
        for is_last_try in [false, true] {
            let outcome = self.with(move |indexer| indexer.follow(is_wanted)).await.flatten();
            let Err(error) = outcome else { break };
            if self.setting.stopping.is_cancelled() {
                return;
            }
            self.with(Indexer::discard).await.ok();
            match is_last_try {
                false => tracing::warn!("the search index is being made again: {error:#}"),
                true => {
                    self.shared.progress.send_modify(|it| it.error = Some(format!("{error:#}")))
                }
            }
        }
        if self.setting.embedder.fingerprint().is_none() && self.indexer.lock().has_meanings() {
            self.setting.embedder.prepare();
        }
    }

    /// Tells whether somebody is waiting.
    async fn until_due(&mut self) -> bool {
        loop {
            if self.model.has_changed().unwrap_or(false) {
                self.model.mark_unchanged();
                self.with(Indexer::find_vectors).await.ok();
            }
            let is_busy = self.embed_some().await;
            let (is_open, has_failed) = {
                let progress = self.shared.progress.borrow();
                (progress.is_open, progress.error.is_some())
            };
            let lacks_model = self.model.borrow().is_none() && self.setting.embedder.is_on();
            let keeps_open = lacks_model && self.indexer.lock().has_unembedded();
            tokio::select! {
                biased;
                () = self.shared.wanted.notified() => return true,
                _ = self.stirrings.changed() => {
                    return tokio::time::timeout(GATHERING, self.shared.wanted.notified()).await.is_ok();
                }
                () = std::future::ready(()), if is_busy => self.last_used = Instant::now(),
                _ = self.model.changed() => self.model.mark_changed(),
                () = sleep(RETRY), if has_failed => return false,
                () = sleep_until(self.last_used + IDLE), if is_open && !keeps_open => {
                    self.last_used = Instant::now();
                    if !self.shared.was_searched.swap(false, Relaxed) {
                        self.with(Indexer::close).await.ok();
                    }
                }
            }
        }
    }

    /// Tells whether it got anywhere.
    async fn embed_some(&self) -> bool {
        let embedder = self.setting.embedder.clone();
        if embedder.fingerprint().is_none() || !self.indexer.lock().has_unembedded() {
            return false;
        }
        let work = move |indexer: &mut Indexer| {
            embedder.model().map(|model| indexer.embed_some(&model)).transpose()
        };
        match self.with(work).await.flatten() {
            Ok(done) => done.is_some(),
            Err(error) => {
                self.setting.embedder.fail(&error);
                false
            }
        }
    }
}
