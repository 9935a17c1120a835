//! A result, and the making of its score.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Query;
use super::search::Candidate;
use crate::memory::index::{Catalog, Entry};
use crate::memory::prose::excerpt;
use crate::model::{Id, ItemType, Source, Timestamp, TurnRole};
use crate::space::{Known, PassageView, Reader, TurnView};

/// The bonus for being recent halves in this time.
const HALF_LIFE_DAYS: f32 = 90.0;

/// A longer text is given as an excerpt.
const TEXT_TOKENS_MAX: usize = 600;

/// The score is (`words` + `meaning` + `speaker` + `related`) × `origin` × (1 + all the rest).
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize, ToSchema)]
pub struct Explanation {
    /// Its match by words, against the best.
    pub words: f32,
    /// Its cosine with the query.
    pub meaning: f32,
    /// The query names who said it.
    pub speaker: f32,
    /// What its conversation or document, or better hits, passed on to it. The first hit was `via`.
    pub related: f32,
    pub via: Option<Id>,
    /// Its origin's boost.
    pub origin: f32,
    /// What a turn or a passage loses against a memory.
    pub substance: f32,
    pub recency: f32,
    #[serde(rename = "use")]
    pub usage: f32,
    pub importance: f32,
    pub reliability: f32,
    pub pinned: f32,
    pub project: f32,
}

impl Explanation {
    pub fn relevance(&self) -> f32 {
        self.words + self.meaning + self.speaker + self.related
    }

    pub fn score(&self) -> f32 {
        let Explanation { recency, usage, importance, reliability, pinned, project, .. } = self;
        self.relevance()
            * self.origin
            * (1.0 + self.substance + recency + usage + importance + reliability + pinned + project)
    }
}

#[derive(Debug, Deserialize, Serialize, ToSchema)]
pub struct Hit {
    #[serde(rename = "type")]
    pub sort: ItemType,
    /// A turn's is the one that it was given, and a passage has its document's.
    pub id: String,
    /// The space's own id for it. Only a turn's and a passage's differ from `id`.
    pub item: Id,
    pub text: String,
    pub score: f32,
    /// A turn's has its `conversation`, and a passage's its `document` and `page`.
    #[schema(value_type = Option<Object>)]
    pub source: Option<Source>,
    /// When it was said, became true or last changed state.
    pub at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<TurnRole>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub speaker: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub page: Option<u32>,
    /// With `around`, a turn among those before and after it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exchange: Vec<TurnView>,
    /// With `explain`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub explanation: Option<Explanation>,
}

impl Candidate {
    /// Relevance leads: all of this together moves a score by about half at most.
    pub(super) fn adjust(&mut self, reader: &Reader, query: &Query, now: Timestamp) {
        let fading = |at| 0.5_f32.powf(now.since(at).as_secs_f32() / 86_400.0 / HALF_LIFE_DAYS);
        let (why, known) = (&mut self.why, self.known.as_ref());
        let said_at = self.entry.and_then(|entry| reader.time_of_part(entry.run, entry.id));
        why.recency = 0.08 * known.map(|it| it.at).or(said_at).map_or(0.0, fading);
        why.reliability = -0.2 * (1.0 - known.map_or(0.7, |it| it.reliability as f32));
        if let Some(Known { usage, rating, .. }) = known {
            why.usage =
                0.08 * fading(usage.last) * (usage.count as f32 / (usage.count as f32 + 3.0));
            why.importance = 0.03 * (rating.importance as f32 - 5.0);
            why.pinned = if rating.pinned { 0.15 } else { 0.0 };
        }
        let Some(project) = &query.project else { return };
        let conversation = known.and_then(|it| it.source.as_ref()?.conversation());
        let own = match conversation {
            Some(id) => reader.conversation_settings(&id).project,
            None => self.entry.and_then(|entry| reader.project_of_run(entry.run).cloned()),
        };
        why.project = if own.as_ref() == Some(project) { 0.15 } else { 0.0 };
    }

    pub(super) fn hit(
        &self,
        reader: &Reader,
        catalog: &Catalog,
        query: &Query,
    ) -> Result<Option<Hit>> {
        let mut hit = match (&self.known, &self.entry) {
            (Some(known), _) => {
                let source = known.source.as_deref().cloned();
                self.plain(known.id.to_string(), reader.describe(known), source, known.at)
            }
            (None, Some(entry)) if entry.sort == ItemType::Turn => {
                self.turn(catalog.view(entry)?, reader, query.around)?
            }
            (None, Some(entry)) => match self.passage(catalog.view(entry)?, entry, reader) {
                Some(hit) => hit,
                None => return Ok(None),
            },
            (None, None) => return Ok(None),
        };
        if self.known.is_none() {
            let wanted = BTreeSet::from_iter(query.terms.0.keys().cloned());
            hit.text = excerpt(&hit.text, &wanted, TEXT_TOKENS_MAX);
        }
        Ok(Some(Hit { explanation: query.explain.then_some(self.why), ..hit }))
    }

    fn plain(&self, id: String, text: String, source: Option<Source>, at: Timestamp) -> Hit {
        let (sort, score) = (self.sort(), self.why.score());
        let (role, speaker, page, exchange, explanation) = Default::default();
        Hit {
            sort,
            id,
            item: self.id,
            text,
            score,
            source,
            at,
            role,
            speaker,
            page,
            exchange,
            explanation,
        }
    }

    fn turn(&self, turn: TurnView, reader: &Reader, around: usize) -> Result<Hit> {
        let conversation = turn.source.conversation().filter(|_| around > 0);
        let mut exchange =
            conversation.map_or(Ok(Vec::new()), |it| reader.exchange(&it, &turn.id, around))?;
        exchange.retain(|other| !reader.is_withdrawn(other.item));
        let hit = self.plain(turn.id, turn.text, Some(turn.source), turn.at);
        Ok(Hit { role: Some(turn.role), speaker: turn.speaker, exchange, ..hit })
    }

    fn passage(&self, passage: PassageView, entry: &Entry, reader: &Reader) -> Option<Hit> {
        let document = reader.document(entry.run)?;
        let source = document.source.parse::<Source>().ok()?.with("document", &document.name);
        let source = Some(source.with("page", &passage.page));
        let hit = self.plain(document.id.to_string(), passage.text, source, document.recorded_at);
        Some(Hit { page: Some(passage.page), ..hit })
    }
}
