use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::facts::id_in;
use super::{FactView, Page, Reader, When};
use crate::graph::fold;
use crate::model::{Fact, Id, Json, MemoryCategory, Origin, Rating, Speaker, Timestamp};

#[derive(Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct MemoryFilter {
    /// Words that are all in its text, in any letter case.
    pub q: Option<String>,
    pub about: Option<String>,
    #[param(inline)]
    pub category: Option<MemoryCategory>,
    pub pinned: Option<bool>,
    #[param(inline)]
    pub said_by: Option<Speaker>,
    #[param(inline)]
    pub origin: Option<Origin>,
}

#[derive(Debug, Deserialize, Serialize, ToSchema)]
#[schema(as = Memory)]
pub struct MemoryView {
    pub id: Id,
    pub text: String,
    /// Null if it is about the space's own user.
    pub about: Option<Id>,
    pub category: MemoryCategory,
    /// From 0 to 10.
    pub importance: f64,
    pub pinned: bool,
    pub said_by: Speaker,
    pub source: Json,
    pub reliability: f64,
    pub verified_at: Option<Timestamp>,
    pub recorded_at: Timestamp,
    /// The memory that it was edited from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub supersedes: Option<Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deleted_at: Option<Timestamp>,
}

impl Reader {
    pub fn memory(&self, id: Id) -> Option<MemoryView> {
        let memory = self.graph().fact(id).filter(|it| !it.is_retracted() && self.may_show(it))?;
        self.memory_view(memory, Timestamp::MAX)
    }

    /// For the one who has just written it, which may lie outside what they can read.
    pub fn written_memory(&self, id: Id) -> Option<MemoryView> {
        self.memory_view(self.graph().fact(id)?, Timestamp::MAX)
    }

    /// Newest first, starting at `from`.
    pub fn memories(
        &self,
        filter: &MemoryFilter,
        when: When,
        from: Id,
        limit: usize,
    ) -> Page<MemoryView> {
        let (graph, sight, as_of) = (self.graph(), self.sight(), self.as_of(when));
        let mut judge = graph.judge(as_of);
        let about = id_in(&filter.about).map(|id| graph.canonical(id, as_of.known_at));
        let wanted = |memory: &&Arc<Fact>| {
            memory.id <= from
                && about
                    .is_none_or(|it| graph.canonical(memory.claim.subject, as_of.known_at) == it)
                && filter.admits(memory, as_of.known_at)
                && judge.shows(memory)
                && sight.fact(memory)
        };
        let mut found = Vec::from_iter(graph.memories().filter(wanted));
        found.sort_by_key(|memory| std::cmp::Reverse(memory.id));
        let views =
            found.iter().take(limit + 1).filter_map(|it| self.memory_view(it, as_of.known_at));
        Page::of(views.collect(), limit, |memory| memory.id.to_string())
    }

    fn memory_view(&self, memory: &Fact, known_at: Timestamp) -> Option<MemoryView> {
        let Rating { category, importance, pinned } = memory.rating(known_at);
        let FactView {
            id,
            subject,
            source,
            reliability,
            verified_at,
            recorded_at,
            supersedes,
            retracted_at,
            ..
        } = self.fact_view(memory, known_at);
        Some(MemoryView {
            id,
            text: memory.claim.memory()?,
            about: Some(subject).filter(|subject| !self.graph().is_own_contact(*subject)),
            category,
            importance,
            pinned,
            said_by: memory.source.speaker(),
            source,
            reliability,
            verified_at,
            recorded_at,
            supersedes,
            deleted_at: retracted_at,
        })
    }
}

impl MemoryFilter {
    fn admits(&self, memory: &Fact, known_at: Timestamp) -> bool {
        let rating = memory.rating(known_at);
        let has_words = |words: &String| {
            let text = fold(&memory.claim.memory().unwrap_or_default());
            words.split_whitespace().all(|word| text.contains(fold(word).as_str()))
        };
        self.category.is_none_or(|category| category == rating.category)
            && self.pinned.is_none_or(|pinned| pinned == rating.pinned)
            && self.said_by.is_none_or(|speaker| speaker == memory.source.speaker())
            && self.origin.is_none_or(|origin| origin == memory.source.origin)
            && self.q.as_ref().is_none_or(has_words)
    }
}
