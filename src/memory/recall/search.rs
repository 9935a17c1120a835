//! Choosing candidates from the index, within the caller's scope.

use std::collections::BinaryHeap;

use anyhow::Result;

use super::scores::Scores;
use super::{Explanation, Query};
use crate::memory::index::{Entry, NO_RUN, Packed, Shelf};
use crate::model::{Id, ItemType, Origin};
use crate::space::{Known, Reader};

/// What a cosine counts for, beside words that run from 0 to 1.
const MEANING_WEIGHT: f32 = 1.0;

/// Below this, two texts have nothing to do with each other.
const MEANING_MIN: f32 = 0.25;

/// A share of [`Scores::par`], and a cosine.
const CONVINCING_WORDS: f32 = 0.15;
const CONVINCING_MEANING: f32 = 0.35;

const SPEAKER_BONUS: f32 = 0.25;

pub struct Candidate {
    pub id: Id,
    /// None for what the index lacks, and only a relationship led to.
    pub entry: Option<Entry>,
    /// None for a turn or a passage.
    pub known: Option<Known>,
    pub why: Explanation,
    /// It has enough of the query's words or meaning to be put before a model unasked.
    pub is_convincing: bool,
}

impl Candidate {
    pub fn sort(&self) -> ItemType {
        let indexed = self.entry.map_or(ItemType::Entity, |entry| entry.sort);
        self.known.as_ref().map_or(indexed, |known| known.sort)
    }
}

pub struct Search<'a> {
    pub shelf: &'a Shelf,
    pub reader: &'a Reader,
    pub query: &'a Query,
    scores: Scores,
    best_words: f32,
    factors: [f32; Origin::ALL.len()],
}

fn is_in_sight(reader: &Reader, entry: &Entry) -> bool {
    match entry.run {
        NO_RUN => reader.known(entry.id).is_some(),
        run => reader.may_recall(run, entry.id),
    }
}

impl<'a> Search<'a> {
    pub fn new(
        shelf: &'a Shelf,
        reader: &'a Reader,
        query: &'a Query,
        vector: Option<&Packed>,
    ) -> Result<Search<'a>> {
        let mut in_sight = |entry: &Entry| is_in_sight(reader, entry);
        let counts = (!reader.scope().is_whole()).then_some(&mut in_sight as _);
        let scores = Scores::of(shelf, &query.terms, vector, counts)?;
        let best_words = scores
            .matched
            .iter()
            .map(|slot| scores.words[*slot as usize])
            .fold(f32::MIN_POSITIVE, f32::max);
        let factors = Origin::ALL.map(|origin| query.strategy.factor(origin));
        Ok(Search { shelf, reader, query, scores, best_words, factors })
    }

    /// The most relevant of some sorts. The scope is applied before the count.
    pub fn best(&self, count: usize, is_wanted: impl Fn(ItemType) -> bool) -> Vec<Candidate> {
        let (entries, wanted) = (&self.shelf.catalog.entries, ItemType::ALL.map(is_wanted));
        if !wanted.contains(&true) {
            return Vec::new();
        }
        let by_meaning =
            (0..if self.scores.has_meanings() { entries.len() } else { 0 }).filter(|slot| {
                self.scores.meaning(self.shelf, *slot) >= MEANING_MIN
                    && self.scores.words[*slot] == 0.0
            });
        let slots = self.scores.matched.iter().map(|slot| *slot as usize).chain(by_meaning);
        // The bits of a positive float sort as it does.
        let ranked = slots.filter(|slot| wanted[entries[*slot].sort as usize]).map(|slot| {
            let Entry { origin, .. } = entries[slot];
            (
                (self.explain(slot).relevance() * self.factors[origin as usize]).to_bits(),
                slot as u32,
            )
        });
        let mut ranked = BinaryHeap::from_iter(ranked.filter(|(score, _)| *score > 0));
        let in_order = std::iter::from_fn(|| ranked.pop());
        in_order.filter_map(|(_, slot)| self.candidate(slot as usize)).take(count).collect()
    }

    fn candidate(&self, slot: usize) -> Option<Candidate> {
        let entry = self.shelf.catalog.entries[slot];
        let known = match entry.run {
            NO_RUN => Some(self.reader.known(entry.id)?),
            _ if is_in_sight(self.reader, &entry)
                && !self.query.passed_over.contains(&entry.id) =>
            {
                None
            }
            _ => return None,
        };
        let why = Explanation { origin: self.factors[entry.origin as usize], ..self.explain(slot) };
        let is_convincing = self.scores.words[slot]
            >= CONVINCING_WORDS * self.scores.par.max(f32::MIN_POSITIVE)
            || self.scores.meaning(self.shelf, slot) >= CONVINCING_MEANING;
        Some(Candidate { id: entry.id, entry: Some(entry), known, why, is_convincing })
    }

    /// An entity or a fact, however little it matches. None if it may not be given.
    pub fn candidate_for(&self, id: Id) -> Option<Candidate> {
        let found = match self.shelf.catalog.slot(NO_RUN, id) {
            Some(slot) => self.candidate(slot)?,
            None => Candidate::of(self.reader.known(id)?, self.query),
        };
        Some(found).filter(|candidate| candidate.why.origin > 0.0)
    }

    fn explain(&self, slot: usize) -> Explanation {
        let speakers = &self.scores.speakers;
        let is_named =
            !speakers.is_empty() && speakers.contains(&self.shelf.catalog.entries[slot].speaker);
        Explanation {
            words: self.scores.words[slot] / self.best_words,
            meaning: MEANING_WEIGHT * self.scores.meaning(self.shelf, slot),
            speaker: if is_named { SPEAKER_BONUS } else { 0.0 },
            ..Explanation::default()
        }
    }
}

impl Candidate {
    /// With no relevance yet.
    pub fn of(known: Known, query: &Query) -> Candidate {
        let why =
            Explanation { origin: query.strategy.factor(known.origin), ..Explanation::default() };
        Candidate { id: known.id, entry: None, known: Some(known), why, is_convincing: false }
    }
}
