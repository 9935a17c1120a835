//! Finding facts, and telling which of them hold at a point on both time axes.

use std::sync::Arc;

use foldhash::HashMap;

use super::{Graph, place};
use crate::model::kind::PLACES;
use crate::model::{AsOf, Cardinality, Claim, Fact, Id, Text, Timestamp};

/// Tells which facts show at one point in time, and remembers the contests that it has settled.
pub struct Judge<'a> {
    graph: &'a Graph,
    as_of: AsOf,
    winners: HashMap<(Id, Text), Option<Id>>,
}

impl Judge<'_> {
    /// A fact that is hidden still wins, so that what it displaced is not passed off as true.
    pub fn shows(&mut self, fact: &Fact) -> bool {
        fact.holds(self.as_of)
            && self.graph.is_in_mind(&fact.claim, self.as_of.known_at)
            && self.prevails(fact)
    }

    fn prevails(&mut self, fact: &Fact) -> bool {
        let (graph, as_of, Claim { subject, predicate, .. }) =
            (self.graph, self.as_of, &fact.claim);
        let subject = graph.canonical(*subject, as_of.known_at);
        if graph.cardinality(subject, predicate, as_of.known_at) == Cardinality::Many {
            return true;
        }
        let winner = || graph.winner(subject, predicate, as_of).map(|winner| winner.id);
        *self.winners.entry((subject, predicate.clone())).or_insert_with(winner) == Some(fact.id)
    }
}

impl Graph {
    pub fn fact(&self, id: Id) -> Option<&Arc<Fact>> {
        self.facts.get(&id)
    }

    /// Facts in the order of their recording, starting at `from`, whether or not they hold.
    pub fn facts(&self, from: Id) -> impl Iterator<Item = &Arc<Fact>> {
        self.facts.range(from..).map(|(_, fact)| fact)
    }

    pub(super) fn facts_about(&self, subject: Id) -> impl Iterator<Item = &Arc<Fact>> {
        let from = self.index.by_subject.range((subject, Text::default(), Id::MIN)..);
        from.take_while(move |entry| entry.0 == subject).filter_map(|entry| self.fact(entry.2))
    }

    pub(super) fn facts_on(
        &self,
        subject: Id,
        predicate: &str,
    ) -> impl Iterator<Item = &Arc<Fact>> {
        let range =
            (subject, Text::from(predicate), Id::MIN)..=(subject, predicate.into(), Id::MAX);
        self.index.by_subject.range(range).filter_map(|entry| self.fact(entry.2))
    }

    pub(super) fn facts_pointing_at(&self, object: Id) -> impl Iterator<Item = &Arc<Fact>> {
        let range = (object, Id::MIN)..=(object, Id::MAX);
        self.index.by_object.range(range).filter_map(|entry| self.fact(entry.1))
    }

    /// All that has been said on a predicate of an entity, and of those that are merged with it.
    pub fn said_on(
        &self,
        subject: Id,
        predicate: &str,
        known_at: Timestamp,
    ) -> impl Iterator<Item = &Arc<Fact>> {
        let mut family = self.family(subject, known_at);
        // A merge moves nothing: the entity that goes on stays where it is.
        family.truncate(if PLACES.contains(&predicate) { 1 } else { usize::MAX });
        family.into_iter().flat_map(move |member| self.facts_on(member, predicate))
    }

    pub fn said_of(&self, subject: Id, known_at: Timestamp) -> impl Iterator<Item = &Arc<Fact>> {
        self.family(subject, known_at).into_iter().flat_map(|member| self.facts_about(member))
    }

    pub fn said_to(&self, object: Id, known_at: Timestamp) -> impl Iterator<Item = &Arc<Fact>> {
        self.family(object, known_at).into_iter().flat_map(|member| self.facts_pointing_at(member))
    }

    /// The facts at either end of which it is, each once.
    pub fn said_around(&self, id: Id, known_at: Timestamp) -> impl Iterator<Item = &Arc<Fact>> {
        let own = self.canonical(id, known_at);
        let is_anothers = move |it: &&Arc<Fact>| self.canonical(it.claim.subject, known_at) != own;
        self.said_of(id, known_at).chain(self.said_to(id, known_at).filter(is_anothers))
    }

    pub fn judge(&self, as_of: AsOf) -> Judge<'_> {
        Judge { graph: self, as_of, winners: HashMap::default() }
    }

    /// The fact that gives the value of a `one` predicate.
    pub fn winner(&self, subject: Id, predicate: &str, as_of: AsOf) -> Option<&Arc<Fact>> {
        let covering =
            self.said_on(subject, predicate, as_of.known_at).filter(|it| it.holds(as_of));
        covering.max_by_key(|fact| (place::precedence(fact), fact.valid_from, fact.id))
    }

    /// Those that show, and have these ends.
    pub fn facts_between(
        &self,
        subject: Option<Id>,
        object: Option<Id>,
        as_of: AsOf,
    ) -> impl Iterator<Item = &Arc<Fact>> {
        let candidates: Box<dyn Iterator<Item = _>> = match (subject, object) {
            (Some(subject), _) => Box::new(self.said_of(subject, as_of.known_at)),
            (_, Some(object)) => Box::new(self.said_to(object, as_of.known_at)),
            _ => Box::new(self.facts(Id::MIN)),
        };
        let mut judge = self.judge(as_of);
        candidates.filter(move |fact| {
            object.is_none_or(|object| self.points_at(fact, object, as_of.known_at))
                && judge.shows(fact)
        })
    }

    pub fn points_at(&self, fact: &Fact, object: Id, known_at: Timestamp) -> bool {
        let canonical = |id| self.canonical(id, known_at);
        fact.claim.object.map(canonical) == Some(canonical(object))
    }

    /// Forgetting an entity hides the facts at either end of it, at every time.
    pub fn is_in_mind(&self, claim: &Claim, known_at: Timestamp) -> bool {
        claim.ends().all(|end| {
            let forms = [end, self.canonical(end, known_at), self.canonical(end, Timestamp::MAX)];
            forms.chunk_by(Id::eq).all(|same| self.is_remembered(same[0]))
        })
    }
}
