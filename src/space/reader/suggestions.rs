use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{FactView, Page, Reader};
use crate::graph::Suggestion;
use crate::model::{Assertion, Doubt, Id, Json, Proposal, Timestamp, Verdict};

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum SuggestionType {
    Fact,
    Memory,
    /// A fact or a memory in place of another.
    Correction,
    Retraction,
    /// `subject` into `object`.
    Merge,
    Forgetting,
}

#[derive(Debug, Deserialize, Serialize, ToSchema)]
#[schema(as = Suggestion)]
pub struct SuggestionView {
    pub id: Id,
    #[serde(rename = "type")]
    pub kind: SuggestionType,
    pub status: Verdict,
    pub reason: Doubt,
    pub subject: Id,
    pub predicate: Option<String>,
    pub value: Option<Json>,
    pub object: Option<Id>,
    pub valid_from: Option<Timestamp>,
    pub valid_to: Option<Timestamp>,
    /// The facts that keeping it would displace, correct or retract, and one that says the same.
    pub conflicts_with: Vec<FactView>,
    pub source: Json,
    pub recorded_at: Timestamp,
    pub resolved_at: Option<Timestamp>,
    /// The fact or entity that came of it.
    pub outcome: Option<Id>,
}

impl Reader {
    pub fn suggestion(&self, id: Id) -> Option<SuggestionView> {
        let found = self.graph().suggestion(id).filter(|it| self.sight().suggestion(it));
        found.map(|suggestion| self.suggestion_view(suggestion))
    }

    /// For the one who has just made or settled it, which may lie outside what they can read.
    pub fn written_suggestion(&self, id: Id) -> Option<SuggestionView> {
        self.graph().suggestion(id).map(|suggestion| self.suggestion_view(suggestion))
    }

    pub fn suggestions(&self, status: Verdict, from: Id, limit: usize) -> Page<SuggestionView> {
        let (graph, sight) = (self.graph(), self.sight());
        let wanted = |it: &&Arc<Suggestion>| {
            it.verdict == status
                && (status != Verdict::Waiting || graph.is_waiting(it))
                && sight.suggestion(it)
        };
        let found = graph.suggestions(from).filter(wanted).take(limit + 1);
        Page::of(found.map(|it| self.suggestion_view(it)).collect(), limit, |it| it.id.to_string())
    }

    /// The facts whose retraction has ever been suggested, and how many of those suggestions wait.
    pub fn proposed_retractions(&self) -> (BTreeSet<Id>, usize) {
        let (graph, mut facts, mut waiting) = (self.graph(), BTreeSet::new(), 0);
        for suggestion in graph.suggestions(Id::MIN).filter(|it| self.sight().suggestion(it)) {
            if let Proposal::Retraction { fact } = suggestion.proposal {
                facts.insert(fact);
                waiting += usize::from(graph.is_waiting(suggestion));
            }
        }
        (facts, waiting)
    }

    fn suggestion_view(&self, suggestion: &Suggestion) -> SuggestionView {
        let (graph, proposal) = (self.graph(), &suggestion.proposal);
        let (kind, claim, valid_from) = match proposal {
            Proposal::Fact(it) => (type_of(it), Some(&it.claim), Some(it.valid_from)),
            Proposal::Retraction { fact } => {
                let fact = graph.fact(*fact);
                (SuggestionType::Retraction, fact.map(|it| &it.claim), fact.map(|it| it.valid_from))
            }
            Proposal::Merge { .. } => (SuggestionType::Merge, None, None),
            Proposal::Forgetting { .. } => (SuggestionType::Forgetting, None, None),
        };
        let ends = claim.map_or_else(
            || Vec::from_iter(proposal.ids()),
            |claim| claim.ends().map(|end| graph.canonical(end, Timestamp::MAX)).collect(),
        );
        SuggestionView {
            id: suggestion.id,
            kind,
            status: suggestion.verdict,
            reason: suggestion.reason,
            subject: ends[0],
            predicate: claim.map(|claim| claim.predicate.to_string()),
            value: claim.and_then(|claim| claim.value.clone()),
            object: ends.get(1).copied(),
            valid_from,
            valid_to: claim.and_then(|claim| claim.valid_to),
            conflicts_with: self.conflicts(suggestion),
            source: Json::of(&suggestion.source),
            recorded_at: suggestion.recorded_at,
            resolved_at: suggestion.resolved_at,
            outcome: suggestion.outcome,
        }
    }

    fn conflicts(
        &self,
        Suggestion { proposal, verdict, source, .. }: &Suggestion,
    ) -> Vec<FactView> {
        let graph = self.graph();
        let mut facts = Vec::from_iter(proposal.ids().filter_map(|id| graph.fact(id)));
        if let Proposal::Retraction { fact } = proposal {
            facts.extend(source.grounds().filter(|id| id != fact).filter_map(|id| graph.fact(id)));
        }
        if let Proposal::Fact(Assertion { claim, valid_from, supersedes, .. }) = proposal {
            let latest = graph
                .rivals(claim, *valid_from)
                .into_iter()
                .max_by_key(|it| (it.valid_from, it.id));
            facts.extend(latest.filter(|rival| Some(rival.id) != *supersedes));
        }
        facts.retain(|fact| *verdict == Verdict::Waiting && self.may_show(fact));
        facts.into_iter().map(|fact| self.fact_view(fact, Timestamp::MAX)).collect()
    }
}

fn type_of(assertion: &Assertion) -> SuggestionType {
    match (assertion.supersedes, assertion.claim.memory()) {
        (Some(_), _) => SuggestionType::Correction,
        (None, Some(_)) => SuggestionType::Memory,
        (None, None) => SuggestionType::Fact,
    }
}
