//! How well each entry of the index matches a query, by its words and by its meaning.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::memory::index::{Catalog, Entry, Packed, Shelf, speaker_mark};
use crate::memory::terms::terms;

/// BM25's constants.
const SATURATION: f32 = 1.2;
const LENGTH_WEIGHT: f32 = 0.4;

/// An answer seldom repeats its question, so a turn or a passage lends its terms to those that
/// follow it and, less, to those before.
const LENT_FORWARD: [f32; 2] = [0.5, 0.25];
const LENT_BACK: [f32; 2] = [0.3, 0.15];

/// A term that names a speaker asks what they said, more than where their name was said.
const NAME_WEIGHT: f32 = 0.3;

/// A pasted page is searched by its start.
const TERMS_MAX: usize = 64;

/// The terms of a query, each with its weight.
#[derive(Default)]
pub struct Terms(pub BTreeMap<String, f32>);

impl Terms {
    pub fn add(&mut self, text: &str, weight: f32) {
        for term in terms(text) {
            if self.0.len() < TERMS_MAX {
                self.0.entry(term).or_insert(weight);
            }
        }
    }
}

pub struct Scores {
    /// BM25, by slot.
    pub words: Vec<f32>,
    /// The slots that have any.
    pub matched: Vec<u32>,
    /// What an ordinary entry with three of the query's terms would score, or with all if it has fewer.
    pub par: f32,
    /// The speakers whom the query names.
    pub speakers: Vec<u32>,
    /// The query's cosine with each row of vectors.
    likenesses: Vec<f32>,
}

impl Scores {
    /// Only what `counts` is matched or counted, so that no score tells of anything else.
    pub fn of(
        shelf: &Shelf,
        query: &Terms,
        vector: Option<&Packed>,
        mut counts: Option<&mut dyn FnMut(&Entry) -> bool>,
    ) -> Result<Scores> {
        let (catalog, total) = (&shelf.catalog, shelf.catalog.entries.len());
        let likenesses = vector.map(|it| shelf.vectors.likenesses(it)).unwrap_or_default();
        let (words, matched, speakers) = (vec![0.0; total], Vec::new(), Vec::new());
        let mut scores = Scores { words, matched, par: 0.0, speakers, likenesses };
        let (mut tally, mut weights) =
            (Tally { shares: vec![0.0; total], slots: Vec::new() }, Vec::new());
        for (term, weight) in &query.0 {
            let mut postings = catalog.postings(term)?;
            if let Some(counts) = &mut counts {
                postings.retain(|(slot, _)| counts(&catalog.entries[*slot as usize]));
            }
            let found = postings.len() as f32;
            let mut weight = weight * (1.0 + (total as f32 - found + 0.5) / (found + 0.5)).ln();
            weights.push(weight);
            if counts.is_none() && catalog.speakers.contains(&speaker_mark(term)) {
                scores.speakers.push(speaker_mark(term));
                weight *= NAME_WEIGHT;
            }
            postings.into_iter().for_each(|(slot, count)| tally.spread(catalog, slot, count));
            scores.add(catalog, &mut tally, weight);
        }
        scores.par = weights.iter().sum::<f32>() * 3.0 / weights.len().max(3) as f32;
        Ok(scores)
    }

    fn add(&mut self, catalog: &Catalog, tally: &mut Tally, weight: f32) {
        for slot in tally.slots.drain(..) {
            let (count, (length, _)) =
                (std::mem::take(&mut tally.shares[slot as usize]), catalog.shapes[slot as usize]);
            let damping = SATURATION * (1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * length);
            let score = &mut self.words[slot as usize];
            if *score == 0.0 {
                self.matched.push(slot);
            }
            *score += weight * count * (SATURATION + 1.0) / (count + damping);
        }
    }

    pub fn has_meanings(&self) -> bool {
        !self.likenesses.is_empty()
    }

    /// Zero for an entry without a vector.
    pub fn meaning(&self, shelf: &Shelf, slot: usize) -> f32 {
        let row = shelf.rows.get(slot).and_then(|row| self.likenesses.get(*row as usize));
        row.map_or(0.0, |cosine| cosine.max(0.0))
    }
}

/// How often each slot has one term, with what it has borrowed.
struct Tally {
    shares: Vec<f32>,
    slots: Vec<u32>,
}

impl Tally {
    fn spread(&mut self, catalog: &Catalog, slot: u32, count: u32) {
        let goes_on = |slot: u32| catalog.shapes[slot as usize].1;
        self.add(slot, count as f32);
        for (at, share) in (slot..).zip(LENT_FORWARD).take_while(|(at, _)| goes_on(*at)) {
            self.add(at + 1, share * count as f32);
        }
        for (at, share) in (0..slot).rev().zip(LENT_BACK).take_while(|(at, _)| goes_on(*at)) {
            self.add(at, share * count as f32);
        }
    }

    fn add(&mut self, slot: u32, share: f32) {
        let total = &mut self.shares[slot as usize];
        if *total == 0.0 {
            self.slots.push(slot);
        }
        *total += share;
    }
}
