//! Choosing candidates from the index, within the caller's scope.

use anyhow::Result;

use super::scores::{Match, Scores};
use super::{Explanation, Query};
use crate::memory::index::{Entry, NO_RUN, Packed, Shape, Shelf};
use crate::model::{Id, ItemType, Origin};
use crate::space::{Known, Reader};

/// The share that a turn or a passage gets of the best match in its conversation or document.
const RUN_WEIGHT: f32 = 0.2;

/// A share of [`Scores::par`], and a cosine.
const CONVINCING_WORDS: f32 = 0.15;
const CONVINCING_MEANING: f32 = 0.35;

const SPEAKER_BONUS: f32 = 0.35;

/// More than two ways to add up a relevance can differ by.
const ROUNDING: f32 = 0.001;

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
        for &Match { slot, words } in &scores.matches {
            if words > best_words && is_in_sight(reader, &shelf.catalog.entries[slot as usize]) {
                best_words = words;
            }
        }
        let factors = Origin::ALL.map(|origin| query.strategy.factor(origin));
        Ok(Search { shelf, reader, query, scores, best_words, factors })
    }

    /// The most relevant of some sorts. The scope is applied before the count.
    pub fn best(&self, count: usize, is_wanted: impl Fn(ItemType) -> bool) -> Vec<Candidate> {
        let (shapes, wanted) = (&self.shelf.catalog.shapes, ItemType::ALL.map(is_wanted));
        // What is in no run comes first, and most searches want only that or only the rest.
        let (all, shape) = (&self.scores.matches, |it: &Match| shapes[it.slot as usize]);
        let lone = all.partition_point(|it| shape(it).run == 0);
        let wants = |is_running| {
            let mut sorts = ItemType::ALL.iter();
            sorts.any(|it| wanted[*it as usize] && it.is_running_text() == is_running)
        };
        let start = if wants(false) { 0 } else { lone };
        let matches = &all[start..if wants(true) { all.len() } else { lone }];
        // Few are ever passed over, so they are picked in growing batches.
        let (mut size, mut below) = (count + count / 2, u64::MAX);
        let batch = move || {
            let keys = self.greatest(matches, &wanted, size, below);
            (size, below) = (size * 4, *keys.last()?);
            Some(keys)
        };
        let keys = std::iter::from_fn(batch).flatten();
        keys.filter_map(|key| self.candidate(key as u32)).take(count).collect()
    }

    /// The greatest keys under `below`, in falling order. A key is a relevance and then a slot, as
    /// the bits of a positive float sort as it does.
    fn greatest(&self, matches: &[Match], wanted: &[bool], count: usize, below: u64) -> Vec<u64> {
        let (mut keys, mut least, mut floor) = (Vec::new(), u64::from(u32::MAX), 0.0);
        let per_word = self.best_words.recip();
        for matched in matches {
            if matched.words * per_word + self.scores.meaning(self.shelf, matched.slot as usize)
                < floor
            {
                continue;
            }
            let why = self.explain(*matched);
            let relevance = (why.relevance() * why.origin).max(0.0);
            let key = u64::from(relevance.to_bits()) << 32 | u64::from(matched.slot);
            let sort = self.shelf.catalog.shapes[matched.slot as usize].sort;
            if key > least && key < below && wanted[sort as usize] {
                keys.push(key);
                if keys.len() > 2 * count {
                    least = *keys.select_nth_unstable_by(count, |a, b| b.cmp(a)).1;
                    keys.truncate(count);
                    floor = self.needed_for(f32::from_bits((least >> 32) as u32));
                }
            }
        }
        keys.sort_unstable_by(|a, b| b.cmp(a));
        keys.truncate(count);
        keys
    }

    /// The least that words and meaning must come to for a relevance, with every bonus there is.
    fn needed_for(&self, relevance: f32) -> f32 {
        let factor = self.factors.into_iter().fold(f32::MIN_POSITIVE, f32::max);
        let speaker = if self.scores.speakers.is_empty() { 0.0 } else { SPEAKER_BONUS };
        let related = RUN_WEIGHT * self.scores.best_run / self.best_words;
        relevance / factor - speaker - related - ROUNDING
    }

    fn candidate(&self, slot: u32) -> Option<Candidate> {
        let (matched, slot) = (self.scores.of_slot(slot), slot as usize);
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
            ..self.explain(matched)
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
            Some(slot) => self.candidate(slot as u32)?,
            None => Candidate::of(self.reader.known(id)?, self.query),
        };
        Some(found).filter(|candidate| candidate.why.origin > 0.0)
    }

    #[inline(always)]
    fn explain(&self, Match { slot, words }: Match) -> Explanation {
        let slot = slot as usize;
        let (scores, shape) = (&self.scores, self.shelf.catalog.shapes[slot]);
        let of_run = if shape.run == 0 { 0.0 } else { scores.runs[shape.run as usize] };
        let is_named = !scores.speakers.is_empty() && scores.speakers.contains(&shape.speaker);
        Explanation {
            words: words / self.best_words,
            meaning: scores.meaning(self.shelf, slot),
            speaker: if is_named { SPEAKER_BONUS } else { 0.0 },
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
