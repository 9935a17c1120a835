//! Recall: the index finds candidates by words and by meaning, the graph says which are true and in
//! sight, and relationships lead one step further.

mod follow;
mod hit;
mod scores;
mod search;

use std::sync::Arc;

use anyhow::{Result, anyhow};

pub use hit::Hit;

use super::index::{Packed, Shelf, speaker_mark};
use super::prose::head;
use super::terms::terms;
use super::{Memory, intent};
use crate::model::{Id, ItemType, Strategy, Text};
use crate::space::{Reader, clock};
use hit::Explanation;
use scores::Terms;
use search::{Candidate, Search};

/// Adjusting can lift a candidate some way, so more are looked at than are asked for.
const SPARE_CANDIDATES: usize = 30;

const QUERY_TOKENS_MAX: usize = 300;
const BACKGROUND_WEIGHT: f32 = 0.3;

#[derive(Default)]
pub struct Query {
    pub text: String,
    pub limit: usize,
    /// The default is all.
    pub types: Option<Vec<ItemType>>,
    pub strategy: Strategy,
    /// That of the conversation which asks.
    pub project: Option<Text>,
    /// How many turns to give on either side of one that is found.
    pub around: usize,
    pub explain: bool,
    /// Leaves out what only just matches.
    pub is_choosy: bool,
    /// Turns that are not to be given.
    pub passed_over: Vec<Id>,
    terms: Terms,
}

impl Query {
    pub fn new(text: &str, limit: usize) -> Query {
        let mut query = Query { text: text.into(), limit, ..Query::default() };
        query.terms.add(text, 1.0, true);
        query
    }

    /// An earlier turn. Its words only reorder the hits, unless the query refers back to it.
    pub fn add_background(&mut self, text: &str) {
        self.terms.add(text, BACKGROUND_WEIGHT, intent::refers_back(&self.text));
    }

    fn wants(&self, sort: ItemType) -> bool {
        self.types.as_ref().is_none_or(|types| types.contains(&sort))
    }
}

impl Memory {
    /// The best first.
    pub async fn recall(self: &Arc<Memory>, reader: Reader, query: Query) -> Result<Vec<Hit>> {
        if reader.scope().is_none() {
            return Ok(Vec::new());
        }
        self.index.catch_up(&reader).await;
        let (memory, is_quick) = (self.clone(), self.embedder.fingerprint().is_none());
        let search = move || {
            let embedded = memory.embed(&query.text, &reader);
            let found = memory.index.read(|shelf| {
                let vector = embedded.as_ref().filter(|it| it.0 == shelf.vectors.fingerprint());
                rank(shelf, &reader, &query, vector.map(|it| &it.1))
            });
            let why = || memory.index.progress().error.unwrap_or("it is being made".into());
            found.ok_or_else(|| anyhow!("the search index cannot be read: {}", why()))?
        };
        // Waking another thread, and being woken by it, would add a good part to a search by words.
        match is_quick {
            true => tokio::task::block_in_place(search),
            false => tokio::task::spawn_blocking(search).await?,
        }
    }

    /// With the model's fingerprint. A space that has no vectors loads no model.
    fn embed(&self, text: &str, reader: &Reader) -> Option<(u64, Packed)> {
        let text = self.index.read(|shelf| {
            let is_speaker = |word: &str| {
                reader.scope().is_whole()
                    && terms(word)
                        .iter()
                        .any(|it| shelf.catalog.speakers.contains_key(&speaker_mark(it)))
            };
            (shelf.vectors.count() > 0)
                .then(|| in_first_person(head(text, QUERY_TOKENS_MAX), is_speaker))
        })??;
        let model = (!text.is_empty()).then(|| self.embedder.model())??;
        let vector = model.embed(&text).inspect_err(|error| self.embedder.fail(error)).ok()?;
        Some((model.fingerprint, Packed::of(&vector)))
    }
}

/// People speak of themselves as "I", so a question about a speaker is nearer to their words in that form.
fn in_first_person(text: &str, is_speaker: impl Fn(&str) -> bool) -> String {
    let words = text.split_whitespace().map(|word| match is_speaker(word) {
        true if word.contains(['\'', '’']) => "my",
        true => "I",
        false => word,
    });
    Vec::from_iter(words).join(" ")
}

fn rank(
    shelf: &Shelf,
    reader: &Reader,
    query: &Query,
    vector: Option<&Packed>,
) -> Result<Vec<Hit>> {
    let mut found = match intent::asks_for_everything(&query.text) {
        true => by_importance(reader, query),
        false => by_relevance(&Search::new(shelf, reader, query, vector)?),
    };
    found.retain(|it| query.wants(it.sort()) && (it.is_convincing || !query.is_choosy));
    let now = clock::now();
    found.iter_mut().for_each(|candidate| candidate.adjust(reader, query, now));
    found.sort_by(|a, b| b.why.score().total_cmp(&a.why.score()).then(b.id.cmp(&a.id)));
    let hits = found.iter().filter_map(|it| it.hit(reader, &shelf.catalog, query).transpose());
    hits.take(query.limit).collect()
}

fn by_relevance(search: &Search) -> Vec<Candidate> {
    let (query, count) = (search.query, search.query.limit + SPARE_CANDIDATES);
    let is_wanted =
        |sort| query.wants(sort) || (sort == ItemType::Entity && query.wants(ItemType::Record));
    let mut found = search.best(count, |sort| !sort.is_running_text() && is_wanted(sort));
    if ItemType::ALL.into_iter().any(|sort| !sort.is_running_text() && query.wants(sort)) {
        // What is not asked for can still lead to what is.
        found.extend(
            search.best(SPARE_CANDIDATES, |sort| !sort.is_running_text() && !is_wanted(sort)),
        );
        found = follow::follow(search, found);
    }
    found.extend(search.best(count, |sort| sort.is_running_text() && is_wanted(sort)));
    found
}

/// Each step of importance outweighs all that could adjust it.
fn by_importance(reader: &Reader, query: &Query) -> Vec<Candidate> {
    let all = reader.all_remembered().into_iter().map(|known| {
        let related = 2_f32.powf(known.rating.importance as f32 - 10.0);
        let candidate = Candidate::of(known, query);
        Candidate {
            why: Explanation { related, ..candidate.why },
            is_convincing: true,
            ..candidate
        }
    });
    all.filter(|candidate| candidate.why.origin > 0.0).collect()
}
