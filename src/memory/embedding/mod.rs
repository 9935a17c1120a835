//! The local model that finds text by meaning. One serves every space. It is fetched when there is
//! first something to embed, loaded when it is used, and unloaded when it is idle.

#[cfg(feature = "semantic")]
mod bert;
mod files;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::runtime::Handle;
use tokio::sync::watch;

use crate::connector::file::Period;
use crate::space::release_memory;
#[cfg(feature = "semantic")]
use bert::Bert;

const RETRY_FIRST: Duration = Duration::from_secs(10);
const RETRY_MAX: Duration = Duration::from_secs(3_600);

/// `[embeddings]` in the settings file.
#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EmbeddingSettings {
    pub enabled: bool,
    /// Its name on Hugging Face.
    pub model: String,
    /// Where it is already, in place of a name.
    pub folder: Option<PathBuf>,
    pub unload_after: Period,
}

impl Default for EmbeddingSettings {
    fn default() -> EmbeddingSettings {
        EmbeddingSettings {
            enabled: true,
            model: "sentence-transformers/all-MiniLM-L6-v2".into(),
            folder: None,
            unload_after: Period(Duration::from_secs(600)),
        }
    }
}

impl EmbeddingSettings {
    pub fn check(&self) -> Result<(), &'static str> {
        let is_plain = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        };
        match self.model.split_once('/') {
            Some((owner, name)) if is_plain(owner) && is_plain(name) => Ok(()),
            _ => Err(
                "must be a name such as sentence-transformers/all-MiniLM-L6-v2; a path is a `folder`",
            ),
        }
    }
}

pub struct Model {
    pub fingerprint: u64,
    bert: Bert,
}

impl Model {
    /// The vector has unit length.
    pub fn embed(&self, text: &str) -> Result<Vec<f32>> {
        self.bert.embed(text)
    }
}

pub struct Embedder {
    settings: EmbeddingSettings,
    folder: PathBuf,
    /// Of its files, while it is usable.
    fingerprint: watch::Sender<Option<u64>>,
    is_preparing: AtomicBool,
    /// The last failure, and how many there have been in a row.
    failure: Mutex<Option<(String, u32)>>,
    /// With when it was last used.
    loaded: Mutex<Option<(Arc<Model>, Instant)>>,
    runtime: Handle,
}

impl Embedder {
    /// A model that is given by name is kept under `models`.
    pub fn new(settings: EmbeddingSettings, models: PathBuf) -> Arc<Embedder> {
        let folder =
            settings.folder.clone().unwrap_or(models.join(settings.model.replace('/', "--")));
        let (fingerprint, is_preparing, failure, loaded) = Default::default();
        let runtime = Handle::current();
        Arc::new(Embedder { settings, folder, fingerprint, is_preparing, failure, loaded, runtime })
    }

    pub fn is_on(&self) -> bool {
        self.settings.enabled && cfg!(feature = "semantic")
    }

    pub fn fingerprint(&self) -> Option<u64> {
        *self.fingerprint.borrow()
    }

    pub fn follow(&self) -> watch::Receiver<Option<u64>> {
        self.fingerprint.subscribe()
    }

    pub fn is_loaded(&self) -> bool {
        self.loaded.try_lock().is_none_or(|loaded| loaded.is_some())
    }

    pub fn error(&self) -> Option<String> {
        self.failure.lock().as_ref().map(|(error, _)| error.clone())
    }

    /// Makes it usable in the background, however many tries that takes.
    pub fn prepare(self: &Arc<Embedder>) {
        if self.is_on() && !self.is_preparing.swap(true, Relaxed) {
            self.runtime.spawn(self.clone().keep_preparing());
        }
    }

    async fn keep_preparing(self: Arc<Embedder>) {
        loop {
            let failures = self.failure.lock().as_ref().map(|(_, count)| count - 1);
            let pause = failures.map(|count| RETRY_FIRST * 2_u32.pow(count.min(10)));
            tokio::time::sleep(pause.unwrap_or_default().min(RETRY_MAX)).await;
            match self.clone().make_usable().await {
                Ok(fingerprint) => {
                    *self.failure.lock() = None;
                    self.is_preparing.store(false, Relaxed);
                    self.fingerprint.send_replace(Some(fingerprint));
                    return;
                }
                Err(error) => self.note(&error),
            }
        }
    }

    /// Files that have served before are not loaded just to be tried.
    async fn make_usable(self: Arc<Embedder>) -> Result<u64> {
        let is_fetched = self.settings.folder.is_none()
            && files::fetch_missing(&self.settings.model, &self.folder).await?;
        let is_in_doubt = is_fetched || self.error().is_some();
        let check = move || {
            let fingerprint = files::fingerprint(&self.folder)?;
            if is_in_doubt {
                self.load(fingerprint)?.embed("a trial")?;
            }
            Ok(fingerprint)
        };
        tokio::task::spawn_blocking(check).await?
    }

    /// Blocks while it loads. None if it is not usable.
    pub fn model(self: &Arc<Embedder>) -> Option<Arc<Model>> {
        self.load(self.fingerprint()?).inspect_err(|error| self.fail(error)).ok()
    }

    fn load(self: &Arc<Embedder>, fingerprint: u64) -> Result<Arc<Model>> {
        let mut loaded = self.loaded.lock();
        let model = match loaded.take().filter(|(model, _)| model.fingerprint == fingerprint) {
            Some((model, _)) => model,
            None => {
                let model = Arc::new(Model { fingerprint, bert: Bert::load(&self.folder)? });
                self.runtime.spawn(self.clone().unload_when_idle());
                release_memory();
                model
            }
        };
        Ok(loaded.insert((model, Instant::now())).0.clone())
    }

    async fn unload_when_idle(self: Arc<Embedder>) {
        let idle = self.settings.unload_after.0;
        let mut due = Some(Instant::now() + idle);
        while let Some(at) = due {
            tokio::time::sleep_until(at.into()).await;
            due = tokio::task::block_in_place(|| {
                let mut loaded = self.loaded.lock();
                loaded.take_if(|(_, used)| used.elapsed() >= idle);
                loaded.as_ref().map(|(_, used)| *used + idle)
            });
        }
        release_memory();
    }

    /// Recall goes on by words, until the model works again.
    pub fn fail(self: &Arc<Embedder>, error: &anyhow::Error) {
        self.note(error);
        self.fingerprint.send_replace(None);
        self.prepare();
    }

    fn note(&self, error: &anyhow::Error) {
        let mut failure = self.failure.lock();
        let count = failure.as_ref().map_or(1, |(_, count)| count + 1);
        if count == 1 {
            tracing::warn!("recall goes by words alone, until its model works: {error:#}");
        }
        *failure = Some((format!("{error:#}"), count));
    }
}

/// A build without the feature never has one.
#[cfg(not(feature = "semantic"))]
enum Bert {}

#[cfg(not(feature = "semantic"))]
impl Bert {
    fn load(_: &std::path::Path) -> Result<Bert> {
        anyhow::bail!("this Cairn was built without the feature `semantic`")
    }

    fn embed(&self, _: &str) -> Result<Vec<f32>> {
        match *self {}
    }
}
