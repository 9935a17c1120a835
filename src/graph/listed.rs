//! The facts that an author keeps up: each new list of them ends what it leaves out.

use std::sync::Arc;

use super::Draft;
use crate::model::{AsOf, Change, Claim, Fact, Id, Timestamp};

impl Draft<'_> {
    pub(super) fn assert(&mut self, claim: Claim, valid_from: Timestamp) -> Id {
        let (fact, claim) = (self.next_id(), Box::new(claim));
        self.emit_at(valid_from, Change::FactAsserted { fact, claim, supersedes: None });
        fact
    }

    /// Makes `claims` all that this decision's author says on a predicate from `at` on.
    /// Each connector and rule is an author, and the user is one, so none ends another's facts.
    pub(super) fn replace_facts(
        &mut self,
        subject: Id,
        predicate: &str,
        claims: Vec<Claim>,
        mut at: Timestamp,
    ) {
        let (author, rule) = (&self.stamp.source.connector, self.stamp.source.rule_name());
        // A retracted fact stays in a connector's list, so that a sync does not bring it back.
        let standing: Vec<Arc<Fact>> = (self.graph.facts_on(subject, predicate))
            .filter(|fact| fact.source.connector == *author && !fact.is_ended())
            .filter(|fact| fact.source.rule_name() == rule)
            .filter(|fact| author.is_some() || fact.holds(self.present()))
            .cloned()
            .collect();
        for fact in standing.iter().filter(|fact| !claims.contains(&fact.claim)) {
            at = at.max(fact.valid_from);
            self.emit_at(at, Change::FactEnded { fact: fact.id });
        }
        for (position, claim) in claims.iter().enumerate() {
            let stands = standing.iter().any(|fact| fact.claim == *claim);
            if !stands && !claims[..position].contains(claim) {
                self.query_displacement(claim, at);
                self.assert(claim.clone(), at);
            }
        }
    }

    /// What some connector now says that `subject`'s place is.
    pub(super) fn suggested(&self, subject: Id, predicate: &str) -> Option<Id> {
        let facts = self.graph.facts_on(subject, predicate);
        let mut suggestions = facts.filter(|fact| fact.source.connector.is_some());
        suggestions.find(|fact| fact.holds(AsOf::OPEN_ENDED))?.claim.object
    }
}
