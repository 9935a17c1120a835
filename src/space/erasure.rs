//! Carrying an erasure through. One commit logs it, hides it from every reader and notes what is
//! left to do. The files are then replaced while the writer goes on, and again after a crash.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;

use super::batch::Batch;
use super::feed::{CONNECTORS, ENTITY_NOTES, note_key};
use super::job::Job;
use super::{Space, Target, WriteError, rejects};
use crate::graph::{Graph, Scrub};
use crate::model::{Cause, Json, Part, Source, Text};
use crate::store::{FILE_BYTES_TO_SEAL, History, Log, Pause};

pub(super) const PREFIX: &str = "erasing/";

fn key(scrub: &Scrub) -> String {
    format!("{PREFIX}{:020}", scrub.seq)
}

/// The erasures that have not reached all of the disk, oldest first.
pub(super) fn pending(log: &Log) -> Result<Vec<Arc<Scrub>>> {
    log.state(PREFIX)?.iter().map(|(_, json)| Ok(serde_json::from_slice(json)?)).collect()
}

/// `graph` has had the erasures applied, and history has been frozen at it.
pub(super) fn finish(
    (log, history, graph): (&Log, &History, &Graph),
    scrubs: &[Arc<Scrub>],
    pause: Pause,
) -> Result<()> {
    let (views, mut freed) = (&history.views, 0);
    history.checkpoint(graph)?;
    for thinning in scrubs.iter().filter_map(|scrub| scrub.thinning.as_ref()) {
        freed += views.thin(thinning, pause)?;
    }
    let erases = scrubs.iter().any(|scrub| scrub.thinning.is_none());
    if erases {
        views.purge(&|entity| scrubs.iter().any(|scrub| scrub.items.contains(&entity)), pause)?;
    }
    scrubs.iter().try_for_each(|scrub| log.scrub(scrub, &key(scrub), pause))?;
    // In a large file, a little room is soon filled again and is not worth a copy. Nor is a failure worth a retry.
    let length = views.length()?;
    if !erases && (freed >= length / 8 || length <= FILE_BYTES_TO_SEAL) {
        views.purge(&|_| false, pause).ok();
    }
    Ok(())
}

impl Space {
    /// Answers once it is gone from every read, with the connectors that fed any of it.
    pub async fn erase(
        &self,
        target: Target,
        source: Source,
        cause: Cause,
    ) -> Result<Vec<Text>, WriteError> {
        let doom = self.read().committed.graph.doom(&target)?;
        let connectors = self.read().connectors_of(&doom);
        self.submit(|reply| Job::Erase { target, source, cause, reply }).await.await?;
        Ok(connectors)
    }

    /// Waits until all that has been erased so far has left the disk.
    pub async fn until_erased(&self) -> Result<(), WriteError> {
        let (mut attempts, seq) = (self.shared.scrub_attempts.subscribe(), self.read().seq());
        while self.shared.committed.read().scrubs.iter().any(|scrub| scrub.seq <= seq) {
            attempts.changed().await.ok();
            if let Some(error) = attempts.borrow_and_update().clone() {
                return Err(WriteError::Unfinished(error));
            }
        }
        Ok(())
    }
}

impl Batch {
    /// Deletes the operational state that speaks of what has just been erased.
    pub(super) fn begin_erasure(&mut self, scrub: Scrub, log: &Log) -> Result<()> {
        let mut state: BTreeMap<_, _> =
            log.state(CONNECTORS)?.into_iter().map(|(key, value)| (key, Some(value))).collect();
        state.extend(self.state.clone());
        let connectors = scrub.connectors();
        for (key, value) in state {
            let text = String::from_utf8_lossy(value.as_deref().unwrap_or_default());
            let is_its_note = |it: &&Text| is_note_of(&scrub, it, &key, &text, &self.graph);
            if is_reject_of(&scrub, &key, &text) || connectors.iter().any(is_its_note) {
                self.state.insert(key, None);
            }
        }
        self.begin_scrub(scrub);
        Ok(())
    }

    pub(super) fn begin_scrub(&mut self, scrub: Scrub) {
        self.state.insert(key(&scrub), Some(Json::of(&scrub).text().into()));
        self.scrubs.push(scrub.into());
    }
}

/// A payload that could not be read could be about any of its connector's entities.
fn is_reject_of(scrub: &Scrub, key: &str, text: &str) -> bool {
    rejects::connector_of(key).is_some_and(|connector| {
        let text = text.to_lowercase();
        scrub.parts.iter().any(|(own, _)| own == connector)
            || scrub.words.iter().any(|word| text.contains(word.to_lowercase().as_str()))
    })
}

/// An announcement that other entities depend on has to stay.
fn is_note_of(scrub: &Scrub, connector: &Text, key: &str, text: &str, graph: &Graph) -> bool {
    let Some(name) = key.strip_prefix(&note_key(connector, ENTITY_NOTES)) else { return false };
    let named = name.split_once('/').map_or(name, |(_, rest)| rest);
    let value = serde_json::from_str(text).unwrap_or_default();
    let mut strings = vec![named];
    collect_strings(&value, &mut strings);
    let is_erased =
        |key: &&str| scrub.parts.contains(&(connector.clone(), Part::Key((*key).into())));
    is_erased(&named)
        || (strings.iter().any(is_erased)
            && strings.iter().all(|key| graph.by_key(connector, key).is_none()))
}

fn collect_strings<'a>(value: &'a Value, strings: &mut Vec<&'a str>) {
    match value {
        Value::String(text) => strings.push(text),
        Value::Array(items) => items.iter().for_each(|item| collect_strings(item, strings)),
        Value::Object(fields) => fields.values().for_each(|item| collect_strings(item, strings)),
        _ => {}
    }
}
