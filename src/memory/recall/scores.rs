//! How well each entry of the index matches a query, by its words and by its meaning.

use std::collections::BTreeMap;

use anyhow::Result;
use foldhash::HashMap;

use super::Query;
use crate::memory::index::{Catalog, Entry, Packed, Shape, Shelf, speaker_mark};
use crate::memory::terms::terms;

/// BM25's constants.
const SATURATION: f32 = 1.2;
const LENGTH_WEIGHT: f32 = 0.4;

/// An answer seldom repeats its question, so a turn or a passage lends its terms to those that
/// follow it and, less, to those before.
const LENT: [(i32, f32); 4] = [(-2, 0.15), (-1, 0.3), (1, 0.5), (2, 0.25)];

/// A pasted page is searched by its start.
const TERMS_MAX: usize = 64;

/// The terms of a query, each with its weight and whether having it makes a hit convincing.
#[derive(Default)]
pub struct Terms(pub BTreeMap<String, (f32, bool)>);

impl Terms {
    pub fn add(&mut self, text: &str, weight: f32, convinces: bool) {
        for term in terms(text) {
            if self.0.len() < TERMS_MAX {
                self.0.entry(term).or_insert((weight, convinces));
            }
        }
    }
}

pub struct Scores {
    /// BM25, by slot.
    pub words: Vec<f32>,
    /// The best of those in each run.
    pub runs: Vec<f32>,
    /// The slots that have any.
    pub matched: Vec<u32>,
    /// For a choosy query, the rarity of the convincing terms that each slot has itself.
    pub own: HashMap<u32, f32>,
    /// The rarity of three of the query's own terms, or of all if it has fewer.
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
        query: &Query,
        vector: Option<&Packed>,
        mut counts: Option<&mut dyn FnMut(&Entry) -> bool>,
    ) -> Result<Scores> {
        let (catalog, total) = (&shelf.catalog, shelf.catalog.entries.len());
        let likenesses = vector.map(|it| shelf.vectors.likenesses(it)).unwrap_or_default();
        let runs = vec![0.0; catalog.shapes.last().map_or(0, |last| last.run as usize) + 1];
        let (words, matched, speakers) = (vec![0.0; total], Vec::new(), Vec::new());
        let mut scores = Scores {
            words,
            runs,
            matched,
            own: HashMap::default(),
            par: 0.0,
            speakers,
            likenesses,
        };
        let (mut tally, mut weights) =
            (Tally { shares: vec![0.0; total], slots: Vec::new() }, Vec::new());
        for (term, &(weight, convinces)) in &query.terms.0 {
            let mut postings = catalog.postings(term)?;
            if !shelf.muted.is_empty() {
                postings.retain(|(slot, _)| !shelf.muted.contains(slot));
            }
            if let Some(counts) = &mut counts {
                postings.retain(|(slot, _)| counts(&catalog.entries[*slot as usize]));
            }
            let found = postings.len() as f32;
            let rarity = (1.0 + (total as f32 - found + 0.5) / (found + 0.5)).ln();
            weights.extend((weight == 1.0).then_some(rarity));
            if query.is_choosy && convinces {
                postings
                    .iter()
                    .for_each(|(slot, _)| *scores.own.entry(*slot).or_default() += rarity);
            }
            // Somebody's name is hardly ever in what they say, so it asks for their turns instead.
            let runs = catalog.speakers.get(&speaker_mark(term)).filter(|_| counts.is_none());
            if let Some(runs) = runs.filter(|_| query.terms.0.len() > 1) {
                scores.speakers.push(speaker_mark(term));
                postings.retain(|(slot, _)| !runs.contains(&catalog.shapes[*slot as usize].run));
            }
            postings.into_iter().for_each(|(slot, count)| tally.spread(catalog, slot, count));
            scores.add(catalog, &mut tally, weight * rarity);
        }
        scores.par = weights.iter().sum::<f32>() * 3.0 / weights.len().max(3) as f32;
        Ok(scores)
    }

    fn add(&mut self, catalog: &Catalog, tally: &mut Tally, weight: f32) {
        for slot in tally.slots.drain(..) {
            let (count, Shape { length, run, .. }) =
                (std::mem::take(&mut tally.shares[slot as usize]), catalog.shapes[slot as usize]);
            let damping = SATURATION * (1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * length);
            let score = &mut self.words[slot as usize];
            if *score == 0.0 {
                self.matched.push(slot);
            }
            *score += weight * count * (SATURATION + 1.0) / (count + damping);
            self.runs[run as usize] = self.runs[run as usize].max(*score);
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
        self.add(slot, count as f32);
        let run = catalog.shapes[slot as usize].run;
        for (step, share) in LENT.into_iter().filter(|_| run != 0) {
            let at = slot.wrapping_add_signed(step);
            if catalog.shapes.get(at as usize).is_some_and(|neighbour| neighbour.run == run) {
                self.add(at, share * count as f32);
            }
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
