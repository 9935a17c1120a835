//! What makes the graph an assistant's memory: the search index, recall, the context for a prompt,
//! the curator, documents and Markdown files.
//!
//! Invariant: nothing here writes but by a command, and the curator's commands are an agent's.

mod chat;
mod context;
mod curator;
pub mod documents;
mod embedding;
mod erasure;
mod index;
mod intent;
mod markdown;
mod prose;
mod recall;
mod terms;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use chrono_tz::Tz;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;
use utoipa::ToSchema;

pub use chat::{Chat, ChatSettings};
pub use context::{Context, ContextRequest};
pub use embedding::{Embedder, EmbeddingSettings};
pub use markdown::{Completion, FileText, FileView, IDENTITY};
pub use prose::shortened;
pub use recall::{Hit, Query};

use crate::model::{Cause, Id, Source};
use crate::space::{Command, Reader, Space, search_folder};
use index::Index;
use markdown::Markdown;

const FILE_CHECKS: Duration = Duration::from_secs(60);
const CHECKS_AN_HOUR: u32 = 60;

/// The models, which all spaces share.
#[derive(Clone)]
pub struct Models {
    pub embedder: Arc<Embedder>,
    pub chat: Option<Arc<Chat>>,
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct IndexStatus {
    /// Is 0 when all that was written can be recalled.
    pub pending: u64,
    /// Recall goes by meaning too, whether or not the model is loaded now.
    pub semantic: bool,
    pub model_loaded: bool,
    /// What is wrong with the index or the model.
    pub error: Option<String>,
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct CuratorStatus {
    /// The turns that it has yet to see.
    pub pending: usize,
    /// The language model that it asks, if any.
    pub model: Option<String>,
    pub error: Option<String>,
}

/// One space's.
pub struct Memory {
    space: Space,
    index: Index,
    markdown: Markdown,
    embedder: Arc<Embedder>,
    chat: Option<Arc<Chat>>,
    zone: Tz,
    stopping: CancellationToken,
    /// How often each thing has been recalled since that was last logged.
    uses: Mutex<BTreeMap<Id, u32>>,
}

impl Memory {
    pub fn start(
        space: Space,
        (folder, markdown): (&Path, PathBuf),
        Models { embedder, chat }: Models,
        (zone, stopping): (Tz, CancellationToken),
    ) -> Arc<Memory> {
        let index = Index::start(index::Setting {
            space: space.clone(),
            folder: search_folder(folder),
            zone,
            embedder: embedder.clone(),
            stopping: stopping.clone(),
        });
        let (markdown, uses) = (Markdown::new(markdown), Mutex::default());
        let memory =
            Arc::new(Memory { space, index, markdown, embedder, chat, zone, stopping, uses });
        tokio::spawn(
            memory.stopping.clone().run_until_cancelled_owned(memory.clone().keep_house()),
        );
        memory
    }

    async fn keep_house(self: Arc<Memory>) {
        for round in 1_u32.. {
            self.log_edits().await.ok();
            tokio::time::sleep(FILE_CHECKS).await;
            if round.is_multiple_of(CHECKS_AN_HOUR) {
                self.log_uses().await;
            }
            // The first pass is early, for a hub that never runs for a whole day.
            if round % (24 * CHECKS_AN_HOUR) == 10 {
                self.tidy().await.ok();
            }
        }
    }

    pub fn count_uses<'a>(&self, hits: impl IntoIterator<Item = &'a Hit>) {
        let mut uses = self.uses.lock();
        let lasting = hits.into_iter().filter(|hit| !hit.sort.is_running_text());
        lasting.for_each(|hit| *uses.entry(hit.item).or_default() += 1);
    }

    /// The queries are never stored.
    async fn log_uses(&self) {
        let uses = Vec::from_iter(std::mem::take(&mut *self.uses.lock()));
        if !uses.is_empty() {
            let (source, cause) = (Source::process("recall"), Cause::Timer("hour".into()));
            self.space.execute(Command::CountUses(uses), source, cause).await.ok();
        }
    }

    pub fn index_status(&self, reader: &Reader) -> IndexStatus {
        let (semantic, progress) = (self.embedder.fingerprint().is_some(), self.index.progress());
        IndexStatus {
            pending: progress.behind(reader)
                + if semantic { progress.unembedded as u64 } else { 0 },
            semantic,
            model_loaded: self.embedder.is_loaded(),
            error: progress.error.or_else(|| self.embedder.error()),
        }
    }

    pub fn curator_status(&self, reader: &Reader) -> CuratorStatus {
        CuratorStatus {
            pending: reader.uncurated(true, usize::MAX).map(|it| it.turns.len()).sum(),
            model: self.chat.as_ref().map(|chat| chat.model().into()),
            error: self.chat.as_ref().and_then(|chat| chat.error()),
        }
    }

    /// The space must be stopping, and still open.
    pub async fn stop(&self) {
        self.log_uses().await;
        self.index.stopped().await;
    }
}
