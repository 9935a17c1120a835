//! Noticing that a connector or rule file has been saved, and reading its folder again.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::connector::file::files_in;

/// Editors save in several steps, and the file is whole only after the last.
const SETTLE: Duration = Duration::from_millis(200);

/// The folder is read this often in any case. That covers network drives, secrets and links that
/// are kept elsewhere, and an embedded broker whose port was taken.
const RESCAN: Duration = Duration::from_secs(30);

/// Where the folder cannot be watched, as when it does not exist yet.
const RESCAN_UNWATCHED: Duration = Duration::from_secs(2);

pub struct Changes {
    folder: PathBuf,
    changed: Arc<Notify>,
    watcher: Option<RecommendedWatcher>,
    is_watching: bool,
}

impl Changes {
    pub fn new(folder: &Path) -> Changes {
        let (folder, changed) = (folder.into(), Arc::default());
        let mut changes = Changes { folder, changed, watcher: None, is_watching: false };
        changes.watch();
        changes
    }

    /// Is done each round, since the folder may have been made or replaced. A watcher costs a
    /// thread and one of the system's few, so a space without the folder has none.
    fn watch(&mut self) {
        if self.watcher.is_none() && self.folder.exists() {
            self.watcher = watcher(self.changed.clone());
        }
        let watcher = self.watcher.as_mut();
        self.is_watching =
            watcher.is_some_and(|it| it.watch(&self.folder, RecursiveMode::NonRecursive).is_ok());
    }

    /// Waits until the folder should be read again. False if the hub stops first.
    pub async fn is_due(&mut self, stopping: &CancellationToken) -> bool {
        let is_due = stopping.run_until_cancelled(self.next()).await.is_some();
        self.watch();
        is_due
    }

    async fn next(&self) {
        let patience = if self.is_watching { RESCAN } else { RESCAN_UNWATCHED };
        if timeout(patience, self.changed.notified()).await.is_ok() {
            sleep(SETTLE).await;
        }
    }
}

fn watcher(changed: Arc<Notify>) -> Option<RecommendedWatcher> {
    let watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
        // Reading the files is an event too, and must not cause another reading.
        if !event.is_ok_and(|event| event.kind.is_access()) {
            changed.notify_one();
        }
    });
    watcher.ok()
}

/// None if the folder cannot be read, in which case all should stay as it is.
pub fn files_or_none(folder: &Path) -> Option<Vec<PathBuf>> {
    match files_in(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => Some(Vec::new()),
        paths => paths
            .inspect_err(|error| tracing::warn!("cannot read {}: {error}", folder.display()))
            .ok(),
    }
}

/// Logs a file's fault, unless that was its fault at the last reading too.
pub fn tell_of_fault(fault: &str, last: Option<&str>, is_running: bool) {
    if last != Some(fault) {
        let meanwhile = if is_running { " (the last good version is still running)" } else { "" };
        tracing::error!("{fault}{meanwhile}");
    }
}
