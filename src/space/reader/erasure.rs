//! What an erasure would take, for the user to see first.

use aho_corasick::AhoCorasick;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{DocumentView, FactView, Reader, SuggestionView, TurnView};
use crate::graph::{Doom, Refusal, Target};
use crate::model::{Entity, Id, Json, State, Text, Timestamp};

/// A list is cut off here. Its count is whole.
const LISTED_MAX: usize = 1_000;

#[derive(Debug, Deserialize, Serialize, ToSchema)]
#[schema(as = Erasure)]
pub struct ErasureView {
    /// Each with all of its history.
    pub entities: Vec<Outline>,
    /// Memories, and facts of every period, retracted ones too. The first thousand are listed.
    pub facts: Vec<FactView>,
    pub fact_count: usize,
    pub suggestions: Vec<SuggestionView>,
    /// The first thousand are listed.
    pub turns: Vec<TurnView>,
    pub turn_count: usize,
    pub documents: Vec<DocumentView>,
    pub notification_count: usize,
    /// The connectors that feed any of it. They make a new entity if they report it again.
    pub connectors: Vec<String>,
    /// What stays, though its text holds the name or an address of something that goes, or corrects it.
    pub still_named_in: Vec<Outline>,
    /// The Markdown files that hold such a name, or the text of a memory that goes. They stay too.
    pub files: Vec<String>,
}

/// An entity by its name, or anything else by its words.
#[derive(Debug, Deserialize, Serialize, ToSchema)]
pub struct Outline {
    pub id: Id,
    /// The entity's kind, or `fact`, `turn` or `document`.
    pub kind: String,
    pub name: String,
}

impl Outline {
    fn of(entity: &Entity) -> Outline {
        Outline { id: entity.id, kind: entity.kind().into(), name: entity.name().to_string() }
    }
}

impl Reader {
    /// An erasure reaches whatever is tied to its target, so only a whole scope may plan one.
    pub fn erasure(&self, target: &Target) -> Result<ErasureView, Refusal> {
        if !self.scope.is_everything() {
            return Err(Refusal::Forbidden("only an owner with full access can erase".into()));
        }
        let (graph, doom) = (self.graph(), self.graph().doom(target)?);
        let facts = || doom.items.iter().filter_map(|id| graph.fact(*id));
        let connectors = self.connectors_of(&doom);
        let all_turns = graph.conversations(Text::default()).flat_map(|(_, it)| &it.turns);
        let mut turns =
            Vec::from_iter(all_turns.map(|it| it.id).filter(|id| doom.items.contains(id)));
        turns.sort();
        let listed = self.turns_with_ids(&turns[..turns.len().min(LISTED_MAX)]);
        let documents = doom.items.iter().filter_map(|id| graph.document(*id));
        Ok(ErasureView {
            entities: doom.entities(graph).map(|entity| Outline::of(entity)).collect(),
            facts: facts().take(LISTED_MAX).map(|it| self.fact_view(it, Timestamp::MAX)).collect(),
            fact_count: facts().count(),
            suggestions: doom.items.iter().filter_map(|id| self.written_suggestion(*id)).collect(),
            turns: listed.map_err(|error| Refusal::Conflict(format!("{error:#}")))?,
            turn_count: turns.len(),
            documents: documents.map(|it| DocumentView::of(it)).collect(),
            files: Vec::new(),
            notification_count: doom.notifications(graph).count(),
            connectors: connectors.iter().map(|id| self.connector_name(id)).collect(),
            still_named_in: self.still_naming(&doom),
        })
    }

    pub(in crate::space) fn connectors_of(&self, doom: &Doom) -> Vec<Text> {
        let fed = doom.entities(self.graph()).flat_map(|entity| {
            entity.bindings.iter().map(|binding| &binding.connector).chain(&entity.made_by)
        });
        std::collections::BTreeSet::from_iter(fed.cloned()).into_iter().collect()
    }

    fn still_naming(&self, doom: &Doom) -> Vec<Outline> {
        let graph = self.graph();
        let words = AhoCorasick::builder().ascii_case_insensitive(true).build(doom.words(graph));
        let words = words.ok().filter(|words| words.patterns_len() > 0);
        let names = |text: &str| {
            let is_edge = |c: Option<char>| !c.is_some_and(char::is_alphanumeric);
            words.iter().flat_map(|words| words.find_overlapping_iter(text)).any(|found| {
                is_edge(text[..found.start()].chars().next_back())
                    && is_edge(text[found.end()..].chars().next())
            })
        };
        let entities = graph.entities(Id::MIN).filter(|entity| {
            names(entity.name())
                || matches!(&entity.live.state, State::Text(state) if names(state))
                || entity.live.attributes.as_ref().is_some_and(|it| names(it.text()))
        });
        let earlier = |id: &Id| graph.fact(*id)?.marks().supersedes;
        let facts = graph.facts(Id::MIN).filter_map(|fact| {
            let is_correction = || doom.has_any(std::iter::successors(earlier(&fact.id), earlier));
            let value =
                fact.claim.value.as_ref().filter(|it| names(it.text()) || is_correction())?;
            let subject = graph.entity(fact.claim.subject)?.name();
            let name = format!("{subject} {} {}", fact.claim.predicate, Json::to_string(value));
            Some(Outline { id: fact.id, kind: "fact".into(), name })
        });
        let all = entities.map(|entity| Outline::of(entity)).chain(facts);
        all.filter(|outline| !doom.items.contains(&outline.id)).take(LISTED_MAX).collect()
    }
}
