//! Why what an agent says has to wait, and what to ask when a source goes against an owner.

use std::sync::Arc;

use super::{Draft, Graph};
use crate::model::kind::PLACES;
use crate::model::{
    AsOf, Assertion, Cardinality, Claim, Doubt, Fact, Origin, Proposal, Source, Timestamp,
};

impl Graph {
    /// The facts that say otherwise, and that this would displace for some of their time.
    pub fn rivals(&self, claim: &Claim, valid_from: Timestamp) -> Vec<&Arc<Fact>> {
        let (subject, known_at) = (self.canonical(claim.subject, Timestamp::MAX), Timestamp::MAX);
        if self.cardinality(subject, &claim.predicate, known_at) == Cardinality::Many {
            return Vec::new();
        }
        let then = AsOf { valid_at: valid_from, known_at };
        let covering =
            self.said_on(subject, &claim.predicate, known_at).filter(|it| it.holds(then));
        covering.filter(|fact| !self.says_the_same(&fact.claim, claim)).collect()
    }
}

impl Draft<'_> {
    /// Nothing stands in an owner's way.
    pub(super) fn objection(&self, proposal: &Proposal) -> Option<Doubt> {
        if !self.is_agent() {
            return None;
        }
        match proposal {
            Proposal::Fact(assertion) => self.objection_to_fact(assertion),
            Proposal::Retraction { fact } => self.objection_to_dropping(self.graph.fact(*fact)?),
            Proposal::Merge { .. } => Some(Doubt::Duplicate),
            Proposal::Forgetting { entity } => {
                let mut facts = self.graph.said_around(*entity, Timestamp::MAX);
                let is_own = self.known(*entity).is_agents()
                    && !self.known(*entity).is_live()
                    && facts.all(|fact| self.objection_to_dropping(fact).is_none());
                (!is_own).then_some(Doubt::Privileged)
            }
        }
    }

    fn objection_to_fact(&self, assertion: &Assertion) -> Option<Doubt> {
        let Assertion { claim, valid_from, supersedes, .. } = assertion;
        // A later value follows on from the agent's own. Two from the same moment cannot both be so.
        let is_clash = |rival: &&Arc<Fact>| {
            Some(rival.id) != *supersedes && (!rival.is_agents() || rival.valid_from == *valid_from)
        };
        if self.stamp.source.origin == Origin::Document {
            Some(Doubt::Untrusted)
        } else if self.is_privileged(claim) {
            Some(Doubt::Privileged)
        } else if self.graph.rivals(claim, *valid_from).iter().any(is_clash) {
            Some(Doubt::Contradiction)
        } else {
            self.objection_to_dropping(self.graph.fact((*supersedes)?)?)
        }
    }

    fn objection_to_dropping(&self, fact: &Fact) -> Option<Doubt> {
        match self.is_privileged(&fact.claim) {
            true => Some(Doubt::Privileged),
            false => (!fact.is_agents()).then_some(Doubt::Contradiction),
        }
    }

    fn is_privileged(&self, claim: &Claim) -> bool {
        // `Door_code` is another predicate, but whoever reads it would take it for the same.
        let spellings = [claim.predicate.clone(), claim.predicate.to_lowercase()];
        spellings.iter().any(|name| self.graph.predicate(name, Timestamp::MAX).privileged)
            || self.actor.as_ref().is_some_and(|it| it.read_by_rules.has(&claim.predicate))
    }

    /// What a connector observes is recorded. If it is about to displace what a person said, they
    /// are asked whether theirs should go on. Their choice of a place needs no asking: it wins.
    pub(super) fn query_displacement(&mut self, claim: &Claim, at: Timestamp) {
        if self.stamp.source.connector.is_none() || PLACES.contains(&claim.predicate.as_str()) {
            return;
        }
        let then = AsOf { valid_at: at, known_at: Timestamp::MAX };
        let rivals = self.graph.rivals(claim, at);
        let reigning =
            rivals.first().and_then(|_| self.graph.winner(claim.subject, &claim.predicate, then));
        let owners = reigning.filter(|fact| {
            let is_stated = fact.source.origin != Origin::System && !fact.is_agents();
            rivals.contains(fact) && (is_stated || fact.marks().verified_at.is_some())
        });
        let Some(Fact { id, claim, .. }) = owners.map(|fact| (**fact).clone()) else { return };
        let again = Assertion { claim, valid_from: at, supersedes: None, rating: None };
        let source = Source::process("contradictions").derived_from(&[id]);
        self.point_out(Proposal::Fact(again), Doubt::Contradiction, source);
    }
}
