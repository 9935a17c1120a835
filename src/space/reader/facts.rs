use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{Page, Reader, When};
use crate::graph::Graph;
use crate::model::{Cardinality, Fact, Id, Json, Origin, Predicate, Source, Timestamp};

#[derive(Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct FactFilter {
    pub subject: Option<String>,
    pub predicate: Option<String>,
    pub object: Option<String>,
    /// It is at either end.
    pub entity: Option<String>,
    #[param(inline)]
    pub origin: Option<Origin>,
    /// Those of every period: past, future and displaced ones too.
    #[serde(default)]
    pub all_periods: bool,
}

#[derive(Debug, Deserialize, Serialize, ToSchema)]
#[schema(as = Fact)]
pub struct FactView {
    pub id: Id,
    pub subject: Id,
    pub predicate: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub object: Option<Id>,
    pub valid_from: Timestamp,
    pub valid_to: Option<Timestamp>,
    pub recorded_at: Timestamp,
    /// `origin` and its references, with the `user`, the `channel` and any `agent`.
    pub source: Json,
    /// From 0 to 1: its origin's, or 1 once it is verified.
    pub reliability: f64,
    pub verified_at: Option<Timestamp>,
    /// The fact that it corrected.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub supersedes: Option<Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retracted_at: Option<Timestamp>,
}

#[derive(Debug, Deserialize, Serialize, ToSchema)]
#[schema(as = Predicate)]
pub struct PredicateView {
    pub name: String,
    pub cardinality: Cardinality,
    /// An agent can only suggest its facts.
    pub privileged: bool,
}

/// Text that is no id matches nothing, as an unknown id does.
pub(super) fn id_in(text: &Option<String>) -> Option<Id> {
    text.as_ref().map(|text| text.parse().unwrap_or(Id::MIN))
}

/// The source, the reliability and when it was verified, as far as was known then.
pub(super) fn provenance(
    source: &Source,
    verified_at: Option<Timestamp>,
    known_at: Timestamp,
) -> (Json, f64, Option<Timestamp>) {
    let verified_at = verified_at.filter(|at| *at <= known_at);
    (Json::of(source), source.origin.reliability(verified_at.is_some()), verified_at)
}

impl Reader {
    /// Whether or not its period covers the present, and though it has been retracted.
    pub fn fact(&self, id: Id) -> Option<FactView> {
        let fact = self.graph().fact(id).filter(|fact| self.may_show(fact))?;
        Some(self.fact_view(fact, Timestamp::MAX))
    }

    /// For the one who has just written it, which may lie outside what they can read.
    pub fn written_fact(&self, id: Id) -> Option<FactView> {
        self.graph().fact(id).map(|fact| self.fact_view(fact, Timestamp::MAX))
    }

    pub fn facts(&self, filter: &FactFilter, when: When, from: Id, limit: usize) -> Page<FactView> {
        let (graph, sight, as_of) = (self.graph(), self.sight(), self.as_of(when));
        let [subject, object, entity] =
            [&filter.subject, &filter.object, &filter.entity].map(id_in);
        let (known_at, mut judge) = (as_of.known_at, graph.judge(as_of));
        let is = |end, wanted| graph.canonical(end, known_at) == graph.canonical(wanted, known_at);
        let wanted = |fact: &&Arc<Fact>| {
            fact.id >= from
                && filter.predicate.as_ref().is_none_or(|it| fact.claim.predicate == it)
                && filter.origin.is_none_or(|origin| fact.source.origin == origin)
                && object.is_none_or(|object| graph.points_at(fact, object, known_at))
                && entity.is_none_or(|entity| fact.claim.ends().any(|end| is(end, entity)))
                && match filter.all_periods {
                    true => fact.is_believed(known_at) && graph.is_in_mind(&fact.claim, known_at),
                    false => judge.shows(fact),
                }
                && sight.fact(fact)
        };
        let mut found: Vec<_> = match (subject, &filter.predicate, object.or(entity)) {
            (Some(id), Some(predicate), _) => {
                graph.said_on(id, predicate, known_at).filter(wanted).collect()
            }
            (Some(id), None, _) => graph.said_of(id, known_at).filter(wanted).collect(),
            (None, _, Some(id)) => graph.said_around(id, known_at).filter(wanted).collect(),
            (None, _, None) => graph.facts(from).filter(wanted).take(limit + 1).collect(),
        };
        found.sort_by_key(|fact| fact.id);
        let views = found.iter().take(limit + 1).map(|fact| self.fact_view(fact, known_at));
        Page::of(views.collect(), limit, |fact| fact.id.to_string())
    }

    /// Declarations have no place, so a narrow scope is given only what is built in.
    pub fn predicates(&self) -> Vec<PredicateView> {
        let built_in = Graph::default();
        let graph = if self.scope.is_whole() { self.graph() } else { &built_in };
        let view = |name: &str| {
            let Predicate { cardinality, privileged } = graph.predicate(name, Timestamp::MAX);
            PredicateView { name: name.into(), cardinality, privileged }
        };
        graph.predicate_names().into_iter().map(view).collect()
    }

    pub(super) fn may_show(&self, fact: &Fact) -> bool {
        self.graph().is_in_mind(&fact.claim, Timestamp::MAX) && self.sight().fact(fact)
    }

    pub(super) fn fact_view(&self, fact: &Fact, known_at: Timestamp) -> FactView {
        let (marks, canonical) = (fact.marks(), |id| self.graph().canonical(id, known_at));
        let (source, reliability, verified_at) =
            provenance(&fact.source, marks.verified_at, known_at);
        FactView {
            id: fact.id,
            subject: canonical(fact.claim.subject),
            predicate: fact.claim.predicate.to_string(),
            value: fact.claim.value.clone(),
            object: fact.claim.object.map(canonical),
            valid_from: fact.valid_from,
            valid_to: fact.valid_to(known_at),
            recorded_at: fact.recorded_at,
            source,
            reliability,
            verified_at,
            supersedes: marks.supersedes,
            retracted_at: marks.retracted.map(|mark| mark.recorded_at).filter(|at| *at <= known_at),
        }
    }
}
