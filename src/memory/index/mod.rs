//! A space's search index. It is a view: it follows the graph in the background, and is made again
//! whenever it is damaged or anything is erased.

mod catalog;
mod indexer;
mod vectors;
mod words;
mod worker;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use chrono_tz::Tz;
use foldhash::HashSet;
use parking_lot::{Mutex, RwLock};
use tokio::sync::{Notify, watch};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

pub use catalog::{Catalog, Entry, NO_RUN, Shape};
pub use vectors::Packed;
pub use words::speaker_mark;

use super::Embedder;
use crate::space::{Reader, Space};
use vectors::Vectors;

/// A search waits so long for the latest writes, and longer for an index that is not open yet.
const CATCH_UP: Duration = Duration::from_secs(2);
const OPENING: Duration = Duration::from_secs(60);

/// The index as searches read it.
pub struct Shelf {
    pub catalog: Catalog,
    pub vectors: Vectors,
    /// The row of each slot's vector, or none that exists.
    pub rows: Vec<u32>,
    /// The slots of withdrawn turns, which must not lend their terms to their neighbours.
    pub muted: HashSet<u32>,
}

#[derive(Clone, Default)]
pub struct Progress {
    /// It has the words of all that was written up to this [`Reader::stirrings`].
    stirrings: Option<u64>,
    /// The latest erasure that has left its files.
    erasure: u64,
    is_open: bool,
    /// How many entries have no vector yet.
    pub unembedded: usize,
    pub error: Option<String>,
}

#[derive(Default)]
struct Shared {
    shelf: RwLock<Option<Shelf>>,
    progress: watch::Sender<Progress>,
    /// Somebody is waiting.
    wanted: Notify,
    /// Since the worker last thought of closing it.
    was_searched: AtomicBool,
}

pub struct Index {
    shared: Arc<Shared>,
    worker: Mutex<Option<JoinHandle<()>>>,
}

/// What an index is made from, and where it is kept.
#[derive(Clone)]
pub struct Setting {
    pub space: Space,
    pub folder: PathBuf,
    pub zone: Tz,
    pub embedder: Arc<Embedder>,
    pub stopping: CancellationToken,
}

impl Index {
    pub fn start(setting: Setting) -> Index {
        let shared = Arc::new(Shared::default());
        let worker = tokio::spawn(worker::run(setting, shared.clone()));
        Index { shared, worker: Mutex::new(Some(worker)) }
    }

    pub fn progress(&self) -> Progress {
        self.shared.progress.borrow().clone()
    }

    /// Gives up after a while, and a search then finds what the index has so far.
    pub async fn catch_up(&self, reader: &Reader) {
        let mut progress = self.shared.progress.subscribe();
        let patience = if progress.borrow().is_open { CATCH_UP } else { OPENING };
        let is_ready = |it: &Progress| it.error.is_some() || it.is_level(reader);
        self.shared.was_searched.store(true, Relaxed);
        if progress.borrow().is_level(reader) {
            return;
        }
        self.shared.wanted.notify_one();
        tokio::time::timeout(patience, progress.wait_for(is_ready)).await.ok();
    }

    /// Waits until no file of it holds what a reader knows to be erased.
    pub async fn until_erased(&self, reader: &Reader) -> Result<(), String> {
        let mut progress = self.shared.progress.subscribe();
        let is_clean = |it: &Progress| it.erasure >= reader.last_erasure();
        let ended = progress.wait_for(|it| is_clean(it) || it.error.is_some()).await;
        ended.ok().filter(|it| !is_clean(it)).and_then(|it| it.error.clone()).map_or(Ok(()), Err)
    }

    /// None while it cannot be read.
    pub fn read<T>(&self, search: impl FnOnce(&Shelf) -> T) -> Option<T> {
        self.shared.shelf.read().as_ref().map(search)
    }

    /// The space must be stopping.
    pub async fn stopped(&self) {
        let worker = self.worker.lock().take();
        if let Some(worker) = worker {
            worker.await.ok();
        }
    }
}

impl Progress {
    fn is_level(&self, reader: &Reader) -> bool {
        self.is_open && self.behind(reader) == 0
    }

    /// How many of the writes that a reader sees have yet to be indexed.
    pub fn behind(&self, reader: &Reader) -> u64 {
        self.stirrings.map_or(1, |done| reader.stirrings().saturating_sub(done))
    }
}
