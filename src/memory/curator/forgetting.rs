//! "Forget what I said about…" deletes nothing by itself.

use std::sync::Arc;

use anyhow::Result;

use super::notes::Note;
use crate::memory::{Hit, Memory, Query};
use crate::model::ItemType;
use crate::space::{Lesson, Reader, TurnView};

const CANDIDATES_MAX: usize = 5;

impl Memory {
    /// Each candidate becomes a suggestion, so that the user says which.
    pub(super) async fn unwanted(
        self: &Arc<Memory>,
        reader: &Reader,
        turn: &TurnView,
        topic: &str,
    ) -> Result<Vec<Note>> {
        let conversation = turn.source.conversation();
        let found = match turn.is_narrow {
            true => Vec::new(),
            false => {
                self.candidates_to_forget(reader.clone(), topic, conversation.as_deref()).await?
            }
        };
        let note = |hit: Hit| Note { lesson: Lesson::Unwanted(hit.item), since: None, doubt: None };
        Ok(found.into_iter().map(note).collect())
    }

    /// With no topic, it is the latest that was learned in the conversation.
    pub async fn candidates_to_forget(
        self: &Arc<Memory>,
        reader: Reader,
        topic: &str,
        conversation: Option<&str>,
    ) -> Result<Vec<Hit>> {
        let known = topic.is_empty().then(|| reader.all_remembered()).into_iter().flatten();
        let from_here = known.filter(|it| {
            conversation.is_some()
                && it.source.as_ref().and_then(|it| it.conversation()).as_deref() == conversation
        });
        let latest = from_here.max_by_key(|it| it.id).map(|it| reader.describe(&it));
        let mut query = Query::new(
            latest.as_deref().unwrap_or(topic),
            if latest.is_some() { 1 } else { CANDIDATES_MAX },
        );
        (query.types, query.is_choosy) = (Some(vec![ItemType::Memory, ItemType::Fact]), true);
        let mut found = self.recall(reader, query).await?;
        let least = found.first().map_or(0.0, |best| best.score / 2.0);
        found.retain(|hit| {
            hit.score >= least && hit.source.as_ref().is_none_or(|it| it.connector.is_none())
        });
        Ok(found)
    }
}
