//! What the graph keeps for recall: its settings, how often things were used, and the last that
//! was seen of each Markdown file.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Draft, Graph, Refusal};
use crate::model::{Change, Event, Id, Json, MemorySettings, Text, Timestamp};

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Usage {
    pub count: u32,
    pub last: Timestamp,
}

/// A path, and the digest of what it holds, or none if it has gone.
pub type FileState = (Text, Option<Text>);

impl Graph {
    pub fn memory_settings(&self) -> &MemorySettings {
        &self.memory_settings
    }

    pub fn usage(&self, id: Id) -> Usage {
        self.usages.get(&id).copied().unwrap_or_default()
    }

    /// Each path, with its digest.
    pub fn files(&self) -> impl Iterator<Item = (&Text, &Text)> {
        self.files.iter()
    }

    /// Whether it holds text that is meant to be searched. This goes through every entity.
    pub fn has_text(&self) -> bool {
        !self.index.memories.is_empty()
            || !self.documents.is_empty()
            || self.conversations.values().any(|conversation| !conversation.turns.is_empty())
            || self.entities.values().any(|entity| entity.description.index)
    }

    pub(super) fn apply_to_recall(&mut self, event: &Event) {
        match &event.change {
            Change::MemoryConfigured { settings } => {
                self.memory_settings = Arc::new((**settings).clone());
            }
            Change::Recalled { uses } => {
                let is_here = |id: &Id| {
                    self.entities.contains_key(id)
                        || self.attic.has(*id)
                        || self.facts.contains_key(id)
                };
                for (id, count) in uses.iter().filter(|(id, _)| is_here(id)) {
                    let usage = self.usages.entry(*id).or_default();
                    (usage.count, usage.last) =
                        (usage.count.saturating_add(*count), event.valid_at);
                }
            }
            Change::FileChanged { path, digest, .. } => {
                self.files = self.files.alter(|_| digest.clone(), path.clone());
            }
            _ => {}
        }
    }
}

impl Draft<'_> {
    /// `changes` has those of the settings that are to change.
    pub(super) fn configure_memory(&mut self, changes: Object) -> Result<(), Refusal> {
        let mut all: Object = Json::of(self.graph.memory_settings()).parse().unwrap_or_default();
        all.extend(changes);
        let settings: MemorySettings =
            serde_path_to_error::deserialize(serde_json::Value::from(all))
                .map_err(|error| Refusal::Invalid(error.to_string()))?;
        settings.check().map_err(Refusal::Invalid)?;
        if settings != *self.graph.memory_settings() {
            self.emit(Change::MemoryConfigured { settings: settings.into() });
        }
        Ok(())
    }

    pub(super) fn note_files(&mut self, files: Vec<FileState>, by_hand: bool) {
        for (path, digest) in files {
            if self.graph.files.get(&path) != digest.as_ref() {
                self.emit(Change::FileChanged { path, digest, by_hand });
            }
        }
    }
}

pub type Object = serde_json::Map<String, serde_json::Value>;
