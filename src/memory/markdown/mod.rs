//! Markdown memory: plain files that people edit and keep in git. They are their own truth. The log
//! has only that each changed, and whether by hand.

mod folder;
mod projects;
mod prompt;
mod summary;
mod topic;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::task::block_in_place;
use utoipa::ToSchema;

pub use folder::IDENTITY;
pub use projects::Completion;
pub use prompt::Section;

use super::Memory;
use super::documents::decode;
use super::prose::{head, tokens};
use super::terms::terms;
use crate::model::{Cause, Origin, Source, Text};
use crate::space::{Command, FileState, Reader, Refusal, WriteError};
use folder::{FILE_BYTES_MAX, FilePath, Folder, digest};
use summary::Summaries;
use topic::Topic;

#[derive(Clone, Debug, Deserialize, Serialize, ToSchema)]
#[schema(as = File)]
pub struct FileView {
    pub path: String,
    /// The `base` for changing it.
    pub digest: String,
    pub tokens: usize,
    /// These three are a topic's.
    pub title: Option<String>,
    pub last_updated: Option<String>,
    pub projects: Vec<String>,
    /// Why it is not used.
    pub error: Option<String>,
}

#[derive(Debug, Deserialize, Serialize, ToSchema)]
pub struct FileText {
    #[serde(flatten)]
    pub file: FileView,
    pub text: String,
    /// The `from` for the rest, or null when there is no more.
    pub next: Option<usize>,
}

/// A file as it was last read.
struct Seen {
    view: FileView,
    /// How often a topic has each term.
    terms: BTreeMap<String, u32>,
    stamp: Option<(SystemTime, u64)>,
}

pub(super) struct Markdown {
    folder: Folder,
    seen: Mutex<BTreeMap<FilePath, Arc<Seen>>>,
    summaries: Summaries,
    /// Is held from a look or a write until that is logged, so that neither is taken for the other.
    logging: tokio::sync::Mutex<()>,
}

fn text_of(bytes: &[u8]) -> Result<String, String> {
    match bytes.len() {
        ..=FILE_BYTES_MAX => decode(bytes),
        _ => Err(format!("it is over {} MiB", FILE_BYTES_MAX >> 20)),
    }
}

impl Seen {
    fn of(path: &FilePath, bytes: &[u8], stamp: Option<(SystemTime, u64)>) -> Seen {
        let text = text_of(bytes);
        let topic = text.clone().and_then(|it| path.slug().map(|_| Topic::parse(&it)).transpose());
        let (error, topic) =
            (topic.as_ref().err().cloned(), topic.ok().flatten().unwrap_or_default());
        let mut counts = BTreeMap::new();
        terms(&topic.body).into_iter().for_each(|term| *counts.entry(term).or_default() += 1);
        let view = FileView {
            path: path.text().into(),
            digest: digest(bytes),
            tokens: text.map_or(0, |text| tokens(&text)),
            title: topic.title.or(path.slug().map(String::from)),
            last_updated: topic.last_updated,
            projects: topic.projects,
            error,
        };
        Seen { view, terms: counts, stamp }
    }
}

impl Markdown {
    pub fn new(folder: PathBuf) -> Markdown {
        let (seen, summaries, logging) = Default::default();
        Markdown { folder: Folder(folder), seen, summaries, logging }
    }

    /// Reads only the files whose time or size has changed, or that are too new for that to tell.
    fn look(&self) -> BTreeMap<FilePath, Arc<Seen>> {
        let mut seen = self.seen.lock();
        let now = |path: FilePath| {
            let metadata = std::fs::metadata(self.folder.0.join(path.text())).ok()?;
            let is_settled = |time: &SystemTime| time.elapsed().is_ok_and(|age| age.as_secs() >= 2);
            let stamp =
                metadata.modified().ok().filter(is_settled).map(|time| (time, metadata.len()));
            let known = seen.get(&path).filter(|it| stamp.is_some() && it.stamp == stamp).cloned();
            let read = || Some(Seen::of(&path, &self.folder.read(&path).ok()??, stamp).into());
            Some((path.clone(), known.or_else(read)?))
        };
        *seen = self.folder.list().into_iter().filter_map(now).collect();
        seen.clone()
    }

    fn text(&self, path: &FilePath) -> Option<String> {
        text_of(&self.folder.read(path).ok()??).ok()
    }

    pub fn files_where(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<String> {
        let wanted = |path: &FilePath| self.text(path).is_some_and(|text| is_wanted(&text));
        self.folder.list().into_iter().filter(wanted).map(|path| path.text().into()).collect()
    }
}

fn absent(path: &str) -> WriteError {
    Refusal::NotFound(format!("there is no file {path:?}")).into()
}

impl Memory {
    pub fn folder(&self) -> &Path {
        &self.markdown.folder.0
    }

    /// Logs the files that are not as the log last had them.
    pub(super) async fn log_edits(&self) -> Result<(), WriteError> {
        let _logging = self.markdown.logging.lock().await;
        let found = block_in_place(|| self.markdown.look());
        let mut changed: BTreeMap<Text, _> = found
            .values()
            .map(|it| (it.view.path.as_str().into(), Some(Text::from(&it.view.digest))))
            .collect();
        for (path, digest) in self.space.read().logged_files() {
            if changed.entry(path.clone()).or_default().as_ref() == Some(digest) {
                changed.remove(path);
            }
        }
        if changed.is_empty() {
            return Ok(());
        }
        let command = Command::NoteFiles { files: changed.into_iter().collect(), by_hand: true };
        let source = Source { channel: Some("file".into()), ..Source::of(Origin::UserInput) };
        self.space.execute(command, source, Cause::Timer("files".into())).await.map(drop)
    }

    /// Files have no place and no one origin, so only a whole scope has any.
    pub async fn files(&self, reader: &Reader) -> Vec<FileView> {
        if !reader.scope().is_whole() {
            return Vec::new();
        }
        self.log_edits().await.ok();
        self.markdown.seen.lock().values().map(|seen| seen.view.clone()).collect()
    }

    /// Up to `budget` tokens, from the byte `from` on.
    pub async fn file(
        &self,
        reader: &Reader,
        path: &str,
        from: usize,
        budget: usize,
    ) -> Result<FileText, WriteError> {
        let path = FilePath::new(path)
            .ok()
            .filter(|_| reader.scope().is_whole())
            .ok_or_else(|| absent(path))?;
        self.log_edits().await.ok();
        let bytes = block_in_place(|| self.markdown.folder.read(&path))?
            .ok_or_else(|| absent(path.text()))?;
        let text =
            text_of(&bytes).map_err(|why| Refusal::Invalid(format!("{}: {why}", path.text())))?;
        let rest = text
            .get(from..)
            .ok_or_else(|| Refusal::Invalid("from: is no `next` of this file's".into()))?;
        let part = head(rest, budget);
        let next = (part.len() < rest.len()).then_some(from + part.len());
        Ok(FileText { file: Seen::of(&path, &bytes, None).view, text: part.into(), next })
    }

    /// None deletes it. An agent may write only in a project, as the rest goes into prompts.
    pub async fn write_file(
        &self,
        (path, base, text): (&str, Option<&str>, Option<&str>),
        source: Source,
        cause: Cause,
    ) -> Result<FileView, WriteError> {
        let path = FilePath::new(path)?;
        if source.agent.is_some() && path.project().is_none() {
            return Err(
                Refusal::Forbidden("path: an agent can write only under projects/".into()).into()
            );
        }
        let old = || {
            block_in_place(|| self.markdown.folder.read(&path))?.ok_or_else(|| absent(path.text()))
        };
        let view = Seen::of(&path, &text.map_or_else(old, |text| Ok(text.into()))?, None).view;
        if let Some(why) = view.error.as_ref().filter(|_| text.is_some()) {
            return Err(Refusal::Invalid(format!("text: {why}")).into());
        }
        self.log_edits().await?;
        let _logging = self.markdown.logging.lock().await;
        block_in_place(|| self.markdown.folder.replace(&path, base, text))?;
        let state: FileState = (path.text().into(), text.map(|_| view.digest.as_str().into()));
        let command = Command::NoteFiles { files: vec![state], by_hand: false };
        self.space.execute(command, source, cause).await.map(|_| view)
    }
}
