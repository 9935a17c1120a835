//! Choosing candidates from the index, within the caller's scope.

use std::collections::BinaryHeap;

use anyhow::Result;

use super::scores::Scores;
use super::{Explanation, Query};
use crate::memory::index::{Entry, NO_RUN, Packed, Shape, Shelf};
use crate::model::{Id, ItemType, Origin};
use crate::space::{Known, Reader};

/// The share that a turn or a passage gets of the best match in its conversation or document.
const RUN_WEIGHT: f32 = 0.2;

/// Below this, two texts have nothing to do with each other.
const MEANING_MIN: f32 = 0.25;

/// A share of [`Scores::par`], and a cosine.
const CONVINCING_WORDS: f32 = 0.15;
const CONVINCING_MEANING: f32 = 0.35;

const SPEAKER_BONUS: f32 = 0.35;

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
    /// The slots that match only by meaning.
    alike: Vec<u32>,
    best_words: f32,
    factors: [f32; Origin::ALL.len()],
}

fn is_in_sight(reader: &Reader, entry: &Entry) -> bool {
    match entry.run {
        NO_RUN => reader.known(entry.id).is_some(),
        run => reader.may_recall(run, entry.id),
    }
}

/// A turn or a passage counts for less than a memory, the more so if it is short or only asks.
fn substance(entry: &Entry, shape: Shape) -> f32 {
    let asking = if entry.asks { 0.08 } else { 0.0 };
    if entry.run == NO_RUN { 0.0 } else { 0.06 * shape.length.min(1.5) - asking - 0.25 }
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
        let scores = Scores::of(shelf, query, vector, counts)?;
        let mut best_words = f32::MIN_POSITIVE;
        for slot in scores.matched.iter().map(|slot| *slot as usize) {
            if scores.words[slot] > best_words && is_in_sight(reader, &shelf.catalog.entries[slot])
            {
                best_words = scores.words[slot];
            }
        }
        let factors = Origin::ALL.map(|origin| query.strategy.factor(origin));
        let all = 0..if scores.has_meanings() { shelf.rows.len() } else { 0 };
        let alike =
            all.filter(|it| scores.meaning(shelf, *it) >= MEANING_MIN && scores.words[*it] == 0.0);
        let alike = alike.map(|slot| slot as u32).collect();
        Ok(Search { shelf, reader, query, scores, alike, best_words, factors })
    }

    /// The most relevant of some sorts. The scope is applied before the count.
    pub fn best(&self, count: usize, is_wanted: impl Fn(ItemType) -> bool) -> Vec<Candidate> {
        let (shapes, wanted) = (&self.shelf.catalog.shapes, ItemType::ALL.map(is_wanted));
        if !wanted.contains(&true) {
            return Vec::new();
        }
        let slots = self.scores.matched.iter().chain(&self.alike).map(|slot| *slot as usize);
        // The bits of a positive float sort as it does.
        let ranked = slots.filter(|slot| wanted[shapes[*slot].sort as usize]).map(|slot| {
            let why = self.explain(slot);
            u64::from((why.relevance() * why.origin).to_bits()) << 32 | slot as u64
        });
        let mut ranked = BinaryHeap::from_iter(ranked.filter(|key| key >> 32 > 0));
        let in_order = std::iter::from_fn(|| ranked.pop());
        in_order.filter_map(|key| self.candidate(key as u32 as usize)).take(count).collect()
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
        let why = Explanation {
            substance: substance(&entry, self.shelf.catalog.shapes[slot]),
            ..self.explain(slot)
        };
        let has_words = |slot: usize| {
            self.scores.own.get(&(slot as u32)) > Some(&(CONVINCING_WORDS * self.scores.par))
        };
        let answers =
            || slot > 0 && has_words(slot - 1) && self.reader.is_reply(entry.run, entry.id);
        let is_convincing = has_words(slot)
            || answers()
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
        let (scores, shape) = (&self.scores, self.shelf.catalog.shapes[slot]);
        let of_run = if shape.run == 0 { 0.0 } else { scores.runs[shape.run as usize] };
        Explanation {
            words: scores.words[slot] / self.best_words,
            meaning: scores.meaning(self.shelf, slot),
            speaker: if scores.speakers.contains(&shape.speaker) { SPEAKER_BONUS } else { 0.0 },
            related: RUN_WEIGHT * of_run / self.best_words,
            origin: self.factors[shape.origin as usize],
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
