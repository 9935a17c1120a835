//! How well each entry of the index matches a query, by its words and by its meaning.

use std::collections::BTreeMap;

use anyhow::Result;
use fixedbitset::FixedBitSet;
use foldhash::HashMap;

use super::Query;
use crate::memory::index::{Catalog, Entry, Packed, Shape, Shelf, speaker_mark};
use crate::memory::terms::terms;

/// BM25's constants.
const SATURATION: f32 = 1.2;
const LENGTH_WEIGHT: f32 = 0.4;

/// An answer seldom repeats its question, so a turn or a passage lends its terms to those that
/// follow it and, less, to those before. Its own share is in the middle.
const LENT: [f32; 5] = [0.15, 0.3, 1.0, 0.5, 0.25];
const REACH: u32 = LENT.len() as u32 / 2;

/// An entry does not match by only borrowing a term that so many have themselves.
const COMMON: usize = 300;

/// Below this, two texts have nothing to do with each other.
const MEANING_MIN: f32 = 0.25;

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

#[derive(Clone, Copy)]
pub struct Match {
    pub slot: u32,
    /// BM25. It is zero for a match by meaning alone.
    pub words: f32,
}

/// One of the query's terms, in one entry. There are thousands to sort, so it is kept small.
#[derive(Clone, Copy)]
struct Posting {
    slot: u32,
    count: u16,
    term: u8,
    is_common: bool,
}

#[derive(Default)]
pub struct Scores {
    /// In the order of their slots.
    pub matches: Vec<Match>,
    /// The best match by words in each run.
    pub runs: Vec<f32>,
    pub best_run: f32,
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
        let (mut scores, mut all, mut weights) = (Scores::default(), Vec::new(), Vec::new());
        let mut rarities = Vec::new();
        for (term, (word, &(weight, convinces))) in (0..).zip(&query.terms.0) {
            let mut postings = catalog.postings(word)?;
            if !shelf.muted.is_empty() {
                postings.retain(|(slot, _)| !shelf.muted.contains(slot));
            }
            if let Some(counts) = &mut counts {
                postings.retain(|(slot, _)| counts(&catalog.entries[*slot as usize]));
            }
            let found = postings.len() as f32;
            let rarity = (1.0 + (total as f32 - found + 0.5) / (found + 0.5)).ln();
            weights.push(weight * rarity);
            rarities.extend((weight == 1.0).then_some(rarity));
            if query.is_choosy && convinces {
                postings
                    .iter()
                    .for_each(|(slot, _)| *scores.own.entry(*slot).or_default() += rarity);
            }
            // Somebody's name is hardly ever in what they say, so it asks for their turns instead.
            let runs = catalog.speakers.get(&speaker_mark(word)).filter(|_| counts.is_none());
            if let Some(runs) = runs.filter(|_| query.terms.0.len() > 1) {
                scores.speakers.push(speaker_mark(word));
                postings.retain(|(slot, _)| !runs.contains(&catalog.shapes[*slot as usize].run));
            }
            let is_common = postings.len() > COMMON;
            all.extend(postings.into_iter().map(|(slot, count)| Posting {
                slot,
                count: count.try_into().unwrap_or(u16::MAX),
                term,
                is_common,
            }));
        }
        scores.par = rarities.iter().sum::<f32>() * 3.0 / rarities.len().max(3) as f32;
        scores.match_words(catalog, all, &weights);
        if let Some(vector) = vector {
            scores.match_meaning(shelf, vector);
        }
        Ok(scores)
    }

    /// One walk along the postings, so that the cost follows their number and not the index's size.
    fn match_words(&mut self, catalog: &Catalog, mut postings: Vec<Posting>, weights: &[f32]) {
        postings.sort_by_key(|posting| posting.slot);
        self.runs = vec![0.0; catalog.shapes.last().map_or(0, |last| last.run as usize) + 1];
        self.matches.reserve(postings.len() * 2);
        let (mut first, mut end, mut counts) = (0, 0, [0.0; TERMS_MAX]);
        for (slot, shape) in reached(&postings, &catalog.shapes) {
            while postings[first].slot + REACH < slot {
                first += 1;
            }
            while end < postings.len() && postings[end].slot <= slot + REACH {
                end += 1;
            }
            let words = bm25(slot, &catalog.shapes, &postings[first..end], weights, &mut counts);
            if words > 0.0 {
                self.matches.push(Match { slot, words });
                self.runs[shape.run as usize] = self.runs[shape.run as usize].max(words);
            }
        }
        self.best_run = self.runs.iter().copied().fold(0.0, f32::max);
    }

    fn match_meaning(&mut self, shelf: &Shelf, vector: &Packed) {
        self.likenesses = shelf.vectors.likenesses(vector);
        let slots = shelf.catalog.shapes.len();
        let by_words = std::mem::replace(&mut self.matches, Vec::with_capacity(slots));
        let mut rest = &by_words[..];
        for slot in 0..slots as u32 {
            if let Some((own, later)) = rest.split_first().filter(|(it, _)| it.slot == slot) {
                self.matches.push(*own);
                rest = later;
            } else if self.meaning(shelf, slot as usize) >= MEANING_MIN {
                self.matches.push(Match { slot, words: 0.0 });
            }
        }
    }

    pub fn of_slot(&self, slot: u32) -> Match {
        let found = self.matches.binary_search_by_key(&slot, |it| it.slot);
        found.map_or(Match { slot, words: 0.0 }, |at| self.matches[at])
    }

    /// Zero for an entry without a vector.
    #[inline(always)]
    pub fn meaning(&self, shelf: &Shelf, slot: usize) -> f32 {
        if self.likenesses.is_empty() {
            return 0.0;
        }
        let row = shelf.rows.get(slot).and_then(|row| self.likenesses.get(*row as usize));
        row.map_or(0.0, |cosine| cosine.max(0.0))
    }
}

/// The slots that have a term, or borrow one. Their shapes lie far apart in memory, and a loop that only
/// fetches them waits for many at once.
fn reached(postings: &[Posting], shapes: &[Shape]) -> Vec<(u32, Shape)> {
    let mut reached = FixedBitSet::with_capacity(shapes.len() + REACH as usize);
    for &Posting { slot, is_common, .. } in postings {
        let reach = if is_common { 0 } else { REACH };
        for near in slot.saturating_sub(reach)..slot + reach + 1 {
            reached.insert(near as usize);
        }
    }
    let slots = Vec::from_iter(reached.ones().take_while(|slot| *slot < shapes.len()));
    slots.iter().map(|slot| (*slot as u32, shapes[*slot])).collect()
}

/// `counts` is room for each term's count, and is all zeros before and after.
fn bm25(slot: u32, shapes: &[Shape], near: &[Posting], weights: &[f32], counts: &mut [f32]) -> f32 {
    let Shape { run, length, .. } = shapes[slot as usize];
    for it in near {
        if it.slot == slot || (run != 0 && shapes[it.slot as usize].run == run) {
            let share = LENT[(slot + REACH - it.slot) as usize];
            counts[usize::from(it.term)] += share * f32::from(it.count);
        }
    }
    let (damping, mut score) = (SATURATION * (1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * length), 0.0);
    for it in near {
        let count = std::mem::take(&mut counts[usize::from(it.term)]);
        score += weights[usize::from(it.term)] * count * (SATURATION + 1.0) / (count + damping);
    }
    score
}
