//! All that an erasure takes along.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::graph::{Conversation, Graph, Notification, Refusal, Suggestion, gist, handle};
use crate::model::kind::DEVICE;
use crate::model::{
    AsOf, Claim, Entity, Fact, Id, Proposal, Source, Text, Timestamp, TurnRole, Verdict,
};

/// A shorter name turns up inside too many other words to be worth looking for.
const WORD_CHARS_MIN: usize = 3;

#[derive(Clone, Debug)]
pub enum Target {
    Entity(Id),
    Fact(Id),
    Memory(Id),
    /// Deleted ones too.
    AllMemories,
    Suggestion(Id),
    /// Its settings and turns, and all that has it as its source.
    Conversation(Text),
    /// By its conversation, and the id that it was given.
    Turn(Text, Text),
    Document(Id),
    /// Entities that were archived before a time, of one connector or any.
    Archived(Timestamp, Option<Text>),
}

/// The entities, facts, suggestions, conversations, turns and documents that go.
#[derive(Default)]
pub struct Doom {
    pub items: BTreeSet<Id>,
    /// It is for room and not for privacy, so their names may stay in other text.
    is_tidying: bool,
}

impl Doom {
    pub fn entities<'a>(&'a self, graph: &'a Graph) -> impl Iterator<Item = &'a Arc<Entity>> {
        self.items.iter().filter_map(|id| graph.entity(*id))
    }

    pub fn notifications<'a>(
        &self,
        graph: &'a Graph,
    ) -> impl Iterator<Item = &'a Arc<Notification>> {
        graph
            .notifications(Id::MAX)
            .filter(|it| super::is_about(&self.items, &it.notice, &it.source))
    }

    /// The names, keys and addresses by which other text could still speak of its entities.
    pub fn words(&self, graph: &Graph) -> BTreeSet<Text> {
        if self.is_tidying {
            return BTreeSet::new();
        }
        let named = self.entities(graph).filter(|entity| !graph.is_own_contact(entity.id));
        let names = named.flat_map(|it| it.own_name.iter().chain([&it.description.name]));
        let keys =
            self.entities(graph).flat_map(|it| it.bindings.iter().map(|binding| &binding.key));
        let addresses =
            self.entities(graph).flat_map(|it| &it.handles).filter_map(|it| handle::address(it));
        let all = names.chain(keys).map(Text::as_str).chain(addresses);
        all.filter(|word| word.chars().count() >= WORD_CHARS_MIN).map(Text::from).collect()
    }

    pub fn has_any(&self, ids: impl IntoIterator<Item = Id>) -> bool {
        ids.into_iter().any(|id| self.items.contains(&id))
    }
}

impl Graph {
    pub fn doom(&self, target: &Target) -> Result<Doom, Refusal> {
        let mut doom = Doom::default();
        self.spread(&mut doom, self.named_by(target)?);
        if let Target::Conversation(id) = target {
            let orphans = self.known_only_from(id, &doom);
            self.spread(&mut doom, orphans);
        }
        doom.is_tidying = matches!(target, Target::Archived(..));
        let turns = self.turns_behind(&doom);
        doom.items.extend(turns);
        Ok(doom)
    }

    /// The turns that the doomed came from, and the replies that may repeat them. Whatever else
    /// came of those turns stays.
    fn turns_behind(&self, doom: &Doom) -> Vec<Id> {
        let facts = doom.items.iter().filter_map(|id| self.fact(*id)).flat_map(|it| it.turns());
        let suggestions = doom.items.iter().filter_map(|id| self.suggestion(*id));
        let grounds = facts.chain(suggestions.flat_map(|it| it.source.grounds()));
        let turns = BTreeSet::from_iter(grounds).into_iter().filter_map(|id| self.turn(id));
        let with_reply = |(conversation, at): (&Conversation, usize)| {
            let reply = conversation.turns.get(at + 1).filter(|it| it.role == TurnRole::Assistant);
            [conversation.turns[at].id].into_iter().chain(reply.map(|it| it.id))
        };
        turns.flat_map(with_reply).collect()
    }

    /// Adds these, and all that cannot stay without them.
    fn spread(&self, doom: &mut Doom, mut open: Vec<Id>) {
        while !open.is_empty() {
            while let Some(id) = open.pop() {
                if doom.items.insert(id) {
                    open.extend(self.taken_along(id));
                }
            }
            open = self.derived_from(doom);
        }
    }

    fn named_by(&self, target: &Target) -> Result<Vec<Id>, Refusal> {
        let is_memory = |id| self.fact(id).is_some_and(|fact| fact.claim.memory().is_some());
        let (sort, id, exists) = match *target {
            Target::Entity(id) => ("entity", id, self.entity(id).is_some()),
            Target::Fact(id) => ("fact", id, self.fact(id).is_some()),
            Target::Memory(id) => ("memory", id, is_memory(id)),
            Target::Suggestion(id) => ("suggestion", id, self.suggestion(id).is_some()),
            Target::Document(id) => ("document", id, self.document(id).is_some()),
            Target::Turn(ref conversation, ref key) => {
                let found = self.conversation(conversation);
                let turn = found.and_then(|it| Some(vec![it.turns[it.position_of_key(key)?].id]));
                return turn.ok_or_else(|| Refusal::NotFound(format!("there is no turn {key:?}")));
            }
            Target::Archived(before, ref of) => return Ok(self.purgeable(before, of.as_ref())),
            Target::AllMemories => return Ok(self.all_memories()),
            Target::Conversation(ref id) => return self.all_from(id),
        };
        exists
            .then(|| vec![id])
            .ok_or_else(|| Refusal::NotFound(format!("there is no {sort} {id}")))
    }

    fn all_memories(&self) -> Vec<Id> {
        let suggested = self.suggestions(Id::MIN).filter(|suggestion| {
            matches!(&suggestion.proposal, Proposal::Fact(it) if it.claim.memory().is_some())
        });
        self.memories().map(|memory| memory.id).chain(suggested.map(|it| it.id)).collect()
    }

    fn all_from(&self, conversation: &str) -> Result<Vec<Id>, Refusal> {
        let is_its = |source: &Source| source.conversation().is_some_and(|id| id == conversation);
        let facts = self.facts(Id::MIN).filter(|it| is_its(&it.source)).map(|it| it.id);
        let suggestions = self.suggestions(Id::MIN).filter(|it| is_its(&it.source)).map(|it| it.id);
        let documents = self.documents(Id::MIN).filter(|it| is_its(&it.source)).map(|it| it.id);
        let own = self.conversation(conversation).into_iter();
        let own = own.flat_map(|it| it.turns.iter().map(|turn| turn.id).chain([it.entry]));
        let all = Vec::from_iter(facts.chain(suggestions).chain(documents).chain(own));
        match all.is_empty() && self.known_only_from(conversation, &Doom::default()).is_empty() {
            true => Err(Refusal::NotFound(format!("there is no conversation {conversation:?}"))),
            false => Ok(all),
        }
    }

    /// The entities that a conversation made, and of which nothing else has been learned.
    fn known_only_from(&self, conversation: &str, doom: &Doom) -> Vec<Id> {
        let is_its = |entity: &&Arc<Entity>| {
            entity
                .source
                .as_ref()
                .and_then(|it| it.conversation())
                .is_some_and(|id| id == conversation)
                && !entity.is_live()
                && entity.verified_at.is_none()
                && self.family(entity.id, Timestamp::MAX).len() == 1
                && self.said_around(entity.id, Timestamp::MAX).all(|it| doom.items.contains(&it.id))
        };
        self.entities(Id::MIN).filter(is_its).map(|entity| entity.id).collect()
    }

    fn taken_along(&self, id: Id) -> Vec<Id> {
        if let Some(entity) = self.entity(id) {
            let facts = self.facts_about(id).chain(self.facts_pointing_at(id)).map(|fact| fact.id);
            let joined = entity.joined.iter().map(|(other, _)| *other);
            let family = self.family(id, Timestamp::MAX);
            return facts.chain(joined).chain(family).chain(self.parts_of(entity)).collect();
        }
        let earlier = self.fact(id).and_then(|fact| fact.marks().supersedes);
        let kept = self.suggestion(id).filter(|it| it.verdict == Verdict::Kept);
        let made =
            kept.filter(|it| matches!(it.proposal, Proposal::Fact(_))).and_then(|it| it.outcome);
        earlier.into_iter().chain(made).filter(|id| self.fact(*id).is_some()).collect()
    }

    /// A device takes its entities along, as it does when it is forgotten.
    pub(super) fn parts_of(&self, device: &Entity) -> impl Iterator<Item = Id> {
        let facts = self.facts_pointing_at(device.id).filter(|_| device.kind() == DEVICE);
        let is_in = |part: &Id| {
            self.placement(*part, AsOf::OPEN_ENDED, &|_| true).device == Some(device.id)
        };
        facts.map(|fact| fact.claim.subject).filter(is_in)
    }

    /// What points at the doomed, or says again what they do, and is not yet among them.
    fn derived_from(&self, doom: &Doom) -> Vec<Id> {
        let said = Said::by(doom, self);
        let documents = Vec::from_iter(doom.items.iter().filter_map(|id| self.document(*id)));
        let is_cited = |source: &Source| documents.iter().any(|it| it.is_cited_by(source));
        let about = self.documents(Id::MIN).filter(|it| doom.has_any(it.cover.about));
        let heirs = self.entities(Id::MIN).filter(|entity| {
            doom.has_any(entity.joined.iter().map(|(other, _)| *other))
                || (!entity.is_live()
                    && doom.has_any(entity.source.iter().flat_map(|it| it.grounds())))
        });
        let facts = self.facts(Id::MIN).filter(|fact| {
            doom.has_any(fact.source.grounds())
                || is_cited(&fact.source)
                || (fact.is_retracted() && said.includes(fact))
        });
        let suggestions = self.suggestions(Id::MIN).filter(|it| {
            doom.has_any(it.proposal.ids().chain(it.outcome).chain(it.source.grounds()))
                || said.is_proposed_by(it)
                || is_cited(&it.source)
        });
        let all =
            heirs.map(|it| it.id).chain(facts.map(|it| it.id)).chain(suggestions.map(|it| it.id));
        all.chain(about.map(|it| it.id)).filter(|id| !doom.items.contains(id)).collect()
    }
}

/// What the doomed facts say. A retracted copy of it, or a suggestion, would keep the text.
struct Said<'a> {
    graph: &'a Graph,
    /// Subject, digest and object.
    claims: BTreeSet<(Id, u64, Option<Id>)>,
}

impl<'a> Said<'a> {
    fn by(doom: &Doom, graph: &'a Graph) -> Said<'a> {
        let facts = doom.items.iter().filter_map(|id| graph.fact(*id));
        let mut said = Said { graph, claims: BTreeSet::new() };
        said.claims = facts.map(|fact| said.key(&fact.claim)).collect();
        said
    }

    fn key(&self, claim: &Claim) -> (Id, u64, Option<Id>) {
        let canonical = |id| self.graph.canonical(id, Timestamp::MAX);
        (canonical(claim.subject), gist::digest(claim), claim.object.map(canonical))
    }

    fn includes(&self, fact: &Fact) -> bool {
        !self.claims.is_empty() && self.claims.contains(&self.key(&fact.claim))
    }

    fn is_proposed_by(&self, suggestion: &Suggestion) -> bool {
        suggestion.verdict != Verdict::Kept
            && matches!(&suggestion.proposal, Proposal::Fact(it) if self.claims.contains(&self.key(&it.claim)))
    }
}
