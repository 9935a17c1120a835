//! Memory's part in an erasure: what stays and still speaks of it, and its leaving the index.

use std::sync::Arc;

use super::{Hit, Memory, Query};
use crate::model::{ItemType, Json};
use crate::space::{ErasureView, Outline, Reader, WriteError};

impl Memory {
    /// Adds the turns, passages and files that stay, and still name what an erasure takes. An index
    /// that cannot be read does not stand in its way.
    pub async fn complete_plan(self: &Arc<Memory>, reader: Reader, plan: &mut ErasureView) {
        let names = plan.entities.iter().map(|it| it.name.clone()).filter(|name| name.len() > 2);
        let texts =
            plan.facts.iter().filter_map(|fact| fact.value.as_ref()?.parse::<String>().ok());
        let phrases = Vec::from_iter(
            names.chain(texts.filter(|text| text.len() > 3)).map(|it| it.to_lowercase()),
        );
        let has_phrase = |text: &str| phrases.iter().any(|it| text.to_lowercase().contains(it));
        plan.files = tokio::task::block_in_place(|| self.markdown.files_where(has_phrase));
        let mut query = Query::new(&phrases.join(" "), 200);
        query.types = Some(vec![ItemType::Turn, ItemType::Document]);
        query.passed_over = plan.turns.iter().map(|turn| turn.item).collect();
        let hits = if reader.has_text() {
            self.recall(reader, query).await.unwrap_or_default()
        } else {
            Vec::new()
        };
        let goes = |hit: &Hit| plan.documents.iter().any(|it| it.id.to_string() == hit.id);
        let staying = hits.into_iter().filter(|hit| has_phrase(&hit.text) && !goes(hit));
        let outlines = Vec::from_iter(staying.map(|hit| Outline {
            id: hit.item,
            kind: Json::of(&hit.sort).to_string(),
            name: hit.text,
        }));
        plan.still_named_in.extend(outlines);
    }

    pub async fn until_erased(&self) -> Result<(), WriteError> {
        let outcome = self.index.until_erased(&self.space.read()).await;
        outcome.map_err(|error| WriteError::Unfinished(error.into()))
    }
}
