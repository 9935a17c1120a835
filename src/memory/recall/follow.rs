//! Following relationships one step from the best hits. "The electrician" matches a fact about Bob;
//! the step is the fact that Bob installed a lamp; and the lamp is its other end.

use std::collections::BTreeMap;

use super::search::{Candidate, Search};
use crate::model::{Id, ItemType};

/// The share of its relevance that a hit passes on.
const LENT: f32 = 0.5;
const FOLLOWED: usize = 8;

struct Pool<'a> {
    search: &'a Search<'a>,
    /// None for what may not be given.
    candidates: BTreeMap<Id, Option<Candidate>>,
}

/// An entity's reason to be followed: its own match, or that of a fact about it.
struct Support {
    entity: Id,
    from: Id,
    relevance: f32,
    is_convincing: bool,
}

pub fn follow(search: &Search, found: Vec<Candidate>) -> Vec<Candidate> {
    let mut pool =
        Pool { search, candidates: found.into_iter().map(|it| (it.id, Some(it))).collect() };
    let mut supports = pool.best_ends();
    let entities = pool.best(|it| matches!(it.sort(), ItemType::Entity | ItemType::Record));
    supports.extend(entities.map(|it| Support {
        entity: it.id,
        from: it.id,
        relevance: it.why.relevance(),
        is_convincing: it.is_convincing,
    }));
    supports.sort_by(|a, b| b.relevance.total_cmp(&a.relevance));
    let mut seeds = Vec::new();
    for Support { entity, .. } in &supports {
        if seeds.len() < FOLLOWED && !seeds.contains(entity) {
            seeds.push(*entity);
            pool.step(*entity, &supports);
        }
    }
    for end in pool.best_ends() {
        pool.lend(end.entity, &end, |old, new| old.max(new));
    }
    pool.candidates.into_values().flatten().collect()
}

impl Pool<'_> {
    fn best(&self, is_wanted: impl Fn(&Candidate) -> bool) -> impl Iterator<Item = &Candidate> {
        let mut all = Vec::from_iter(self.candidates.values().flatten().filter(|it| is_wanted(it)));
        all.sort_by(|a, b| b.why.relevance().total_cmp(&a.why.relevance()));
        all.into_iter().take(FOLLOWED)
    }

    /// The entities that the best facts and memories are about.
    fn best_ends(&self) -> Vec<Support> {
        let ends = |it: &Candidate| it.known.as_ref().map(|it| it.ends.clone()).unwrap_or_default();
        let supports = self.best(|it| !ends(it).is_empty()).flat_map(|fact| {
            let (from, relevance, is_convincing) =
                (fact.id, fact.why.relevance(), fact.is_convincing);
            ends(fact).into_iter().map(move |entity| Support {
                entity,
                from,
                relevance,
                is_convincing,
            })
        });
        supports.collect()
    }

    /// No fact is given back what it has passed on itself.
    fn step(&mut self, entity: Id, supports: &[Support]) {
        let reader = self.search.reader;
        for next in reader.said_around(entity).into_iter().chain(reader.contents(entity)) {
            if let Some(best) = supports.iter().find(|it| it.entity == entity && it.from != next) {
                let share = if best.from == entity { 1.0 } else { LENT };
                self.lend(next, best, |old, new| old + share * new);
            }
        }
    }

    fn lend(&mut self, to: Id, from: &Support, join: impl Fn(f32, f32) -> f32) {
        let slot = self.candidates.entry(to).or_insert_with(|| self.search.candidate_for(to));
        if let Some(candidate) = slot {
            candidate.why.related = join(candidate.why.related, LENT * from.relevance);
            candidate.why.via.get_or_insert(from.from);
            candidate.is_convincing |= from.is_convincing;
        }
    }
}
