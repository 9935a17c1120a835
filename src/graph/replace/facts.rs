//! Moving a new entity's facts to the one that it replaces. Each stays its author's.

use std::sync::Arc;

use crate::graph::Draft;
use crate::model::kind::PLACES;
use crate::model::{Change, Claim, Fact, Id, Timestamp};

impl Draft<'_> {
    pub(super) fn carry_facts(&mut self, old: Id, new: Id) {
        self.end_superseded(old, new);
        let pointing = self.graph.facts_pointing_at(new).filter(|it| it.claim.subject != new);
        let facts: Vec<Arc<Fact>> = self.graph.facts_about(new).chain(pointing).cloned().collect();
        let swap = |id| if id == new { old } else { id };
        for fact in facts {
            let Claim { subject, object, .. } = fact.claim;
            // What is said of the two together would be said of one and itself.
            if subject == old || object == Some(old) {
                continue;
            }
            let claim =
                Claim { subject: swap(subject), object: object.map(swap), ..fact.claim.clone() };
            if fact.is_retracted() {
                self.carry_retraction(&fact, claim);
            } else if PLACES.contains(&claim.predicate.as_str()) {
                self.carry_place(&fact, claim);
            } else {
                self.carry_whole(&fact, claim);
            }
        }
    }

    /// What a connector says of the new one, such as its model, ends what it said of the old.
    fn end_superseded(&mut self, old: Id, new: Id) {
        let is_superseded = |fact: &&Arc<Fact>| {
            let claim = Claim { subject: new, ..fact.claim.clone() };
            let said = Vec::from_iter(self.by_same_author(fact, &claim).filter(is_listed));
            !said.is_empty() && said.iter().all(|other| other.claim != claim)
        };
        let listed = self.graph.facts_about(old).filter(is_listed);
        let details = listed.filter(|fact| !PLACES.contains(&fact.claim.predicate.as_str()));
        for fact in Vec::from_iter(details.filter(is_superseded).map(|fact| fact.id)) {
            self.emit(Change::FactEnded { fact });
        }
    }

    /// It keeps its period, less any end of it for which its author says the same of the old one.
    fn carry_whole(&mut self, fact: &Fact, claim: Claim) {
        let repeats = self.by_same_author(fact, &claim).filter(|other| {
            let is_standing = !other.is_retracted() || is_listed(other);
            is_standing && other.claim == claim && end_of(other) >= end_of(fact)
        });
        let end = repeats.map(|other| other.valid_from).fold(end_of(fact), Timestamp::min);
        self.emit(Change::FactRetracted { fact: fact.id });
        if fact.valid_from < end {
            let is_cut = end < claim.valid_to.unwrap_or(Timestamp::MAX);
            let copy = self.copy(fact, claim, fact.valid_from);
            if is_cut {
                self.emit_at(end, Change::FactEnded { fact: copy });
            }
        }
    }

    /// Each was where it was, so the past stays. Where the old one has been put, it stays too.
    fn carry_place(&mut self, fact: &Fact, claim: Claim) {
        let from = fact.valid_from.max(self.recorded_at);
        if end_of(fact) <= from {
            return;
        }
        let is_own = claim.subject != fact.claim.subject && from == self.recorded_at;
        let is_said = self
            .by_same_author(fact, &claim)
            .any(|other| other.holds(self.present()) && (is_own || other.claim == claim));
        self.emit_at(from, Change::FactEnded { fact: fact.id });
        if !is_said {
            self.copy(fact, claim, from);
        }
    }

    /// The connector's next report would otherwise bring back what the user has retracted.
    fn carry_retraction(&mut self, fact: &Arc<Fact>, claim: Claim) {
        let is_said =
            self.by_same_author(fact, &claim).any(|it| is_listed(&it) && it.claim == claim);
        if is_listed(&fact) && !is_said {
            let fact = self.copy(fact, claim, self.recorded_at);
            self.emit(Change::FactRetracted { fact });
        }
    }

    fn copy(&mut self, fact: &Fact, claim: Claim, from: Timestamp) -> Id {
        self.on_behalf_of(fact.source.clone(), |draft| draft.assert(claim, from))
    }

    /// All that `fact`'s author has said on the subject and predicate of `claim`.
    fn by_same_author(&self, fact: &Fact, claim: &Claim) -> impl Iterator<Item = &Arc<Fact>> {
        let facts = self.graph.facts_on(claim.subject, &claim.predicate);
        facts.filter(|other| other.source.connector == fact.source.connector)
    }
}

/// A connector still says it, even if the user has retracted it.
fn is_listed(fact: &&Arc<Fact>) -> bool {
    fact.source.connector.is_some() && !fact.is_ended()
}

fn end_of(fact: &Fact) -> Timestamp {
    fact.valid_to(Timestamp::MAX).unwrap_or(Timestamp::MAX)
}
