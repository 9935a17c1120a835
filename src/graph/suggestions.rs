//! Proposals, which are carried out at once or wait for an owner to keep or reject them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Draft, Graph, Refusal, gist};
use crate::model::{Change, Doubt, Event, Id, Proposal, Source, Speaker, Timestamp, Verdict};

/// Nobody goes through more than this, so an agent in a loop is stopped.
const WAITING_MAX: usize = 1_000;

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Suggestion {
    pub id: Id,
    pub proposal: Proposal,
    pub reason: Doubt,
    pub source: Arc<Source>,
    pub recorded_at: Timestamp,
    pub verdict: Verdict,
    pub resolved_at: Option<Timestamp>,
    /// The fact or entity that came of it.
    pub outcome: Option<Id>,
    digest: u64,
}

fn digest(proposal: &Proposal) -> u64 {
    match proposal {
        Proposal::Fact(assertion) => gist::digest(&assertion.claim),
        _ => 0,
    }
}

impl Graph {
    pub fn suggestion(&self, id: Id) -> Option<&Arc<Suggestion>> {
        self.suggestions.get(&id)
    }

    /// Oldest first, starting at `from`.
    pub fn suggestions(&self, from: Id) -> impl Iterator<Item = &Arc<Suggestion>> {
        self.suggestions.range(from..).map(|(_, suggestion)| suggestion)
    }

    /// It has no verdict, and nothing has happened since that leaves it without a point.
    pub fn is_waiting(&self, suggestion: &Suggestion) -> bool {
        let stands = |id| self.fact(id).map_or(self.is_remembered(id), |it| !it.is_retracted());
        suggestion.verdict == Verdict::Waiting
            && suggestion.proposal.ids().all(stands)
            && match suggestion.proposal {
                Proposal::Merge { entity, into } => self.check_merge(entity, into).is_ok(),
                _ => true,
            }
    }

    fn proposes_the_same(&self, one: &Proposal, other: &Proposal) -> bool {
        match (one, other) {
            (Proposal::Fact(one), Proposal::Fact(other)) => {
                one.claim.valid_to == other.claim.valid_to
                    && self.says_the_same(&one.claim, &other.claim)
            }
            (&Proposal::Merge { entity, into }, Proposal::Merge { .. }) => {
                one == other || *other == Proposal::Merge { entity: into, into: entity }
            }
            _ => one == other,
        }
    }

    pub(super) fn apply_to_suggestions(&mut self, event: &Event) {
        match &event.change {
            Change::Suggested { suggestion: id, proposal, reason } => {
                let suggestion = Suggestion {
                    id: *id,
                    proposal: (**proposal).clone(),
                    reason: *reason,
                    source: event.source.clone(),
                    recorded_at: event.recorded_at,
                    verdict: Verdict::Waiting,
                    resolved_at: None,
                    outcome: None,
                    digest: digest(proposal),
                };
                self.suggestions.insert(*id, suggestion.into());
            }
            Change::Resolved { suggestion, verdict, outcome } => {
                if let Some(it) = self.suggestions.get_mut(suggestion).map(Arc::make_mut) {
                    (it.verdict, it.outcome) = (*verdict, *outcome);
                    it.resolved_at = Some(event.recorded_at);
                }
            }
            _ => {}
        }
    }
}

impl Draft<'_> {
    /// Gives the id of what was written, or else of the suggestion that stands for it.
    pub(super) fn propose(
        &mut self,
        proposal: Proposal,
        doubt: Option<Doubt>,
    ) -> Result<Id, Refusal> {
        let reason = doubt.or_else(|| self.objection(&proposal));
        let is_the_user = !self.is_agent() || self.stamp.source.speaker() == Speaker::User;
        let earlier = self.open_or_rejected(&proposal);
        let stands_for_it = |it: &&Arc<Suggestion>| {
            reason.is_some() || (it.verdict == Verdict::Rejected && !is_the_user)
        };
        if let Some(earlier) = earlier.iter().find(stands_for_it) {
            return Ok(earlier.id);
        }
        if let Some(reason) = reason {
            return self.suggest(proposal, reason);
        }
        let outcome = self.carry_out(proposal)?;
        earlier.iter().for_each(|it| self.conclude(it.id, Verdict::Overtaken, Some(outcome)));
        Ok(outcome)
    }

    /// For what the hub has noticed by itself, in the course of something that goes on regardless.
    pub(super) fn point_out(&mut self, proposal: Proposal, reason: Doubt, source: Source) {
        if self.open_or_rejected(&proposal).is_empty() {
            self.on_behalf_of(source.into(), |draft| draft.suggest(proposal, reason)).ok();
        }
    }

    pub(super) fn keep(&mut self, id: Id) -> Result<Id, Refusal> {
        let suggestion = self.find_suggestion(id)?;
        match suggestion.verdict {
            Verdict::Kept | Verdict::Overtaken => return Ok(id),
            Verdict::Waiting | Verdict::Rejected => {}
        }
        let Suggestion { proposal, source, .. } = (*suggestion).clone();
        let outcome = match proposal {
            Proposal::Fact(ref assertion) => {
                self.check_claim(&assertion.claim, assertion.valid_from)?;
                let fact = self.on_behalf_of(source, |draft| draft.carry_out(proposal))?;
                self.verify_fact(fact)?
            }
            _ => self.carry_out(proposal)?,
        };
        self.conclude(id, Verdict::Kept, Some(outcome));
        Ok(id)
    }

    pub(super) fn reject(&mut self, id: Id) -> Result<Id, Refusal> {
        match self.find_suggestion(id)?.verdict {
            Verdict::Waiting => self.conclude(id, Verdict::Rejected, None),
            Verdict::Rejected => {}
            Verdict::Kept | Verdict::Overtaken => {
                return Err(Refusal::Conflict("it has been carried out; undo that instead".into()));
            }
        }
        Ok(id)
    }

    fn carry_out(&mut self, proposal: Proposal) -> Result<Id, Refusal> {
        let is_gone = |id: &Id| self.graph.fact(*id).is_some_and(|fact| fact.is_retracted());
        if let Some(fact) = proposal.ids().find(is_gone) {
            return Err(Refusal::Conflict(format!("the fact {fact} has changed meanwhile")));
        }
        match proposal {
            Proposal::Fact(assertion) => Ok(self.commit_assertion(assertion)),
            Proposal::Retraction { fact } => {
                self.emit(Change::FactRetracted { fact });
                Ok(fact)
            }
            Proposal::Merge { entity, into } => self.merge(entity, into),
            Proposal::Forgetting { entity } => self.set_forgotten(entity, true),
        }
    }

    fn suggest(&mut self, proposal: Proposal, reason: Doubt) -> Result<Id, Refusal> {
        let waiting = self.graph.suggestions(Id::MIN).filter(|it| self.graph.is_waiting(it));
        if waiting.count() >= WAITING_MAX {
            return Err(Refusal::Conflict(format!(
                "{WAITING_MAX} suggestions are waiting; an owner has to keep or reject some first"
            )));
        }
        let suggestion = self.next_id();
        self.emit(Change::Suggested { suggestion, proposal: proposal.into(), reason });
        Ok(suggestion)
    }

    fn conclude(&mut self, suggestion: Id, verdict: Verdict, outcome: Option<Id>) {
        self.emit(Change::Resolved { suggestion, verdict, outcome });
    }

    /// One that the caller cannot see is passed over, as an answer would show it.
    fn open_or_rejected(&self, proposal: &Proposal) -> Vec<Arc<Suggestion>> {
        let digest = digest(proposal);
        let same = self.graph.suggestions(Id::MIN).filter(|it| {
            it.digest == digest
                && self.graph.proposes_the_same(&it.proposal, proposal)
                && (it.verdict == Verdict::Rejected || self.graph.is_waiting(it))
                && (self.sight().suggestion(it) || self.is_author(&it.source))
        });
        same.cloned().collect()
    }

    fn find_suggestion(&self, id: Id) -> Result<Arc<Suggestion>, Refusal> {
        let found = self.graph.suggestion(id).filter(|it| self.sight().suggestion(it));
        found.cloned().ok_or_else(|| Refusal::NotFound(format!("there is no suggestion {id}")))
    }
}
