//! What a person or an agent says of facts: stating, correcting, retracting and verifying them.

use std::sync::Arc;

use super::command::invalid;
use super::{Correction, Draft, Refusal, Statement, references};
use crate::model::kind::PLACES;
use crate::model::{
    AsOf, Assertion, Change, Claim, Doubt, Fact, Id, MEMORY, Proposal, Timestamp, check_word,
};

impl Draft<'_> {
    /// Like the others here, this gives a suggestion's id if the change has to wait.
    pub(super) fn state_fact(&mut self, statement: Statement) -> Result<Id, Refusal> {
        let Statement { claim, valid_from, doubt } = statement;
        let valid_from = valid_from.unwrap_or(self.recorded_at);
        self.state(Assertion { claim, valid_from, supersedes: None, rating: None }, doubt)
    }

    pub(super) fn state(
        &mut self,
        assertion: Assertion,
        doubt: Option<Doubt>,
    ) -> Result<Id, Refusal> {
        references::check(&self.stamp.source).map_err(Refusal::Invalid)?;
        self.check_claim(&assertion.claim, assertion.valid_from)?;
        // An owner who says a thing again, perhaps from another source, is adding evidence.
        let adds_nothing = doubt.is_some() || self.is_agent() || assertion.claim.memory().is_some();
        match self.repeated(&assertion).filter(|_| adds_nothing) {
            Some(known) if doubt.is_some() => Ok(known.id),
            Some(known) => Ok(self.repeat(&known, assertion.supersedes)?.unwrap_or(known.id)),
            None => self.propose(Proposal::Fact(assertion), doubt),
        }
    }

    /// An owner vouches for what an agent had said. A correction that makes one memory say what
    /// another does leaves only the other.
    fn repeat(&mut self, known: &Fact, corrected: Option<Id>) -> Result<Option<Id>, Refusal> {
        if known.is_agents() && !self.is_agent() {
            self.verify_fact(known.id)?;
        }
        let retracted = corrected.map(|fact| self.retract(fact)).transpose()?;
        Ok(retracted.filter(|id| self.graph.suggestion(*id).is_some()))
    }

    /// A fact that already says all of this.
    fn repeated(&self, assertion: &Assertion) -> Option<Arc<Fact>> {
        let Assertion { claim, valid_from, supersedes, .. } = assertion;
        let as_of = AsOf { valid_at: *valid_from, known_at: Timestamp::MAX };
        let candidates: Box<dyn Iterator<Item = _>> = match (claim.memory(), supersedes) {
            (Some(_), _) => Box::new(self.graph.memories_like(claim)),
            (None, None) => {
                Box::new(self.graph.said_on(claim.subject, &claim.predicate, as_of.known_at))
            }
            (None, Some(_)) => return None,
        };
        let mut judge = self.graph.judge(as_of);
        let mut same = candidates.filter(|fact| {
            Some(fact.id) != *supersedes
                && self.graph.says_the_same(&fact.claim, claim)
                && fact.valid_to(Timestamp::MAX) == claim.valid_to
                && (self.sight().fact(fact) || self.is_author(&fact.source))
        });
        same.find(|fact| match claim.memory() {
            Some(_) => fact.holds(self.present()),
            None => judge.shows(fact),
        })
        .cloned()
    }

    pub(super) fn check_claim(&self, claim: &Claim, valid_from: Timestamp) -> Result<(), Refusal> {
        check_word(&claim.predicate).map_err(invalid("predicate"))?;
        // Whatever its scope, a caller can speak of the user.
        let is_general = |id: &Id| claim.predicate == MEMORY && self.graph.is_own_contact(*id);
        let ends = ["subject", "object"].into_iter().zip(claim.ends());
        for (field, id) in ends.filter(|(_, id)| !is_general(id)) {
            self.find_remembered(id).map_err(|absent| invalid(field)(absent.to_string()))?;
        }
        if claim.value.is_some() == claim.object.is_some() {
            return Err(Refusal::Invalid("give either `value` or `object`".into()));
        }
        if claim.valid_to.is_some_and(|end| end <= valid_from) {
            return Err(invalid("valid_to")(format!("must be after valid_from, {valid_from}")));
        }
        if PLACES.contains(&claim.predicate.as_str()) {
            let needs_object =
                || invalid("value")(format!("give the {} as an `object`", claim.predicate));
            let place = claim.object.ok_or_else(needs_object)?;
            return self.check_place(claim.subject, &claim.predicate, place);
        }
        if claim.predicate == MEMORY {
            let text = claim.memory().ok_or_else(|| "a memory's must be text".into());
            return text.and_then(|it| super::memories::check_text(&it)).map_err(invalid("value"));
        }
        let field = self.graph.field(claim.subject, &claim.predicate);
        field.map_or(Ok(()), |field| field.admits(claim)).map_err(invalid("value"))
    }

    /// The new fact takes the old one's place, over the same period unless another is given.
    pub(super) fn correct(&mut self, id: Id, correction: Correction) -> Result<Id, Refusal> {
        let Correction { value, object, valid_from, valid_to, doubt } = correction;
        let old = self.find_fact(id)?;
        let mut claim = old.claim.clone();
        if value.is_some() || object.is_some() {
            (claim.value, claim.object) = (value, object);
        }
        let old_end = old.valid_to(Timestamp::MAX);
        claim.valid_to = valid_to.unwrap_or(old_end);
        let valid_from = valid_from.unwrap_or(old.valid_from);
        let is_unchanged = (&claim.value, claim.object, claim.valid_to, valid_from)
            == (&old.claim.value, old.claim.object, old_end, old.valid_from);
        if is_unchanged {
            return Ok(id);
        }
        let rating = claim.memory().map(|_| old.rating(Timestamp::MAX));
        self.state(Assertion { claim, valid_from, supersedes: Some(id), rating }, doubt)
    }

    pub(super) fn retract(&mut self, fact: Id) -> Result<Id, Refusal> {
        self.find_fact(fact)?;
        self.propose(Proposal::Retraction { fact }, None)
    }

    pub(super) fn verify_fact(&mut self, fact: Id) -> Result<Id, Refusal> {
        if self.find_fact(fact)?.marks().verified_at.is_none() {
            self.emit(Change::FactVerified { fact });
        }
        Ok(fact)
    }

    pub(super) fn verify_entity(&mut self, entity: Id) -> Result<Id, Refusal> {
        if self.find_remembered(entity)?.verified_at.is_none() {
            self.emit(Change::Verified { entity });
        }
        Ok(entity)
    }

    /// A fact that a request names, and that still stands.
    pub(super) fn find_fact(&self, id: Id) -> Result<Arc<Fact>, Refusal> {
        let found = self.graph.fact(id).filter(|fact| {
            !fact.is_retracted()
                && self.graph.is_in_mind(&fact.claim, Timestamp::MAX)
                && self.sight().fact(fact)
        });
        found.cloned().ok_or_else(|| Refusal::NotFound(format!("there is no fact {id}")))
    }

    pub(super) fn commit_assertion(&mut self, assertion: Assertion) -> Id {
        let Assertion { claim, valid_from, supersedes, rating } = assertion;
        supersedes.into_iter().for_each(|fact| self.emit(Change::FactRetracted { fact }));
        let fact = self.next_id();
        self.emit_at(valid_from, Change::FactAsserted { fact, claim: claim.into(), supersedes });
        rating.into_iter().for_each(|rating| self.set_rating(fact, rating));
        fact
    }
}
