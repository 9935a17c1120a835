//! Each thing in the words by which it is found. The search index is made of these.

use anyhow::Result;
use serde_json::Value;

use super::{PassageView, Reader, TurnView};
use crate::graph::{Sort, addresses_of};
use crate::model::kind::PLACES;
use crate::model::{Change, Entity, Event, Fact, Id, ItemType, Json, Origin, Text, Timestamp};

/// A report can carry a whole map or picture among its attributes.
const ATTRIBUTE_BYTES_MAX: usize = 20_000;

pub struct Wording {
    pub id: Id,
    /// The conversation or document that it is a part of.
    pub run: Option<Id>,
    /// A record is an entity here, as its kind can gain or lose a type.
    pub sort: ItemType,
    pub origin: Origin,
    pub at: Timestamp,
    pub speaker: Option<String>,
    pub text: String,
    /// More words that find it, and are no part of what it says.
    pub labels: String,
    pub is_found_by_meaning: bool,
    /// A [`TurnView`] or a [`PassageView`], so that a hit need not be read from the log.
    pub view: Option<Json>,
}

impl Wording {
    fn new(id: Id, sort: ItemType, origin: Origin, at: Timestamp, text: String) -> Wording {
        let (run, speaker, labels, view) = Default::default();
        Wording {
            id,
            run,
            sort,
            origin,
            at,
            speaker,
            text,
            labels,
            is_found_by_meaning: true,
            view,
        }
    }
}

impl Reader {
    /// How many commits have stirred anything since the space was opened.
    pub fn stirrings(&self) -> u64 {
        self.committed.stirrings
    }

    pub fn has_text(&self) -> bool {
        self.graph().has_text()
    }

    /// The `seq` of the latest erasure, or 0.
    pub fn last_erasure(&self) -> u64 {
        self.graph().last_erasure
    }

    /// Every active entity, fact, conversation and document.
    pub fn stirrable(&self) -> impl Iterator<Item = Id> {
        let graph = self.graph();
        let runs = graph.conversations(Text::default()).map(|(_, it)| it.entry);
        let runs = runs.chain(graph.documents(Id::MIN).map(|it| it.id));
        runs.chain(graph.active(Id::MIN).map(|it| it.id))
            .chain(graph.facts(Id::MIN).map(|it| it.id))
    }

    /// The facts whose wording has an entity's name in it.
    pub fn worded_with(&self, id: Id) -> impl Iterator<Item = Id> {
        let graph = self.graph();
        let former = graph.entity(id).into_iter().flat_map(|it| &it.merges).filter_map(|it| it.1);
        let ends = [id].into_iter().chain(former);
        ends.flat_map(|end| graph.said_around(end, Timestamp::MAX)).map(|fact| fact.id)
    }

    /// A conversation's turns or a document's passages, in order.
    pub fn parts_of(&self, run: Id) -> Option<Vec<Id>> {
        match self.graph().conversation_at(run) {
            Some((_, conversation)) => Some(conversation.turns.iter().map(|it| it.id).collect()),
            None => self.graph().document(run).map(|document| document.passages.clone()),
        }
    }

    /// The ids are those of turns or passages, in order.
    pub fn running_wordings(&self, ids: &[Id]) -> Result<Vec<Wording>> {
        Ok(self.events_making(ids)?.into_iter().filter_map(|it| self.running_wording(it)).collect())
    }

    fn running_wording(&self, event: Event) -> Option<Wording> {
        let (origin, at) = (event.source.origin, event.valid_at);
        match event.change {
            Change::TurnSaid { entry, .. } => {
                let turn = TurnView::of(event)?;
                let (view, TurnView { item, speaker, text, .. }) = (Some(Json::of(&turn)), turn);
                let wording = Wording::new(item, ItemType::Turn, origin, at, text);
                Some(Wording { run: Some(entry), speaker, view, ..wording })
            }
            Change::PassageRead { document, passage: id, read } => {
                let labels = self.graph().document(document)?.cover.name.replace(['.', '_'], " ");
                let passage = PassageView { id, page: read.page, text: read.text };
                let view = Some(Json::of(&passage));
                let wording = Wording::new(id, ItemType::Document, origin, at, passage.text);
                Some(Wording { run: Some(document), labels, view, ..wording })
            }
            _ => None,
        }
    }

    /// An entity's or a fact's. None if it is not to be found.
    pub fn wording(&self, id: Id) -> Option<Wording> {
        match self.graph().fact(id) {
            Some(fact) => self.fact_wording(fact),
            None => self.graph().entity(id).and_then(|entity| self.entity_wording(entity)),
        }
    }

    fn fact_wording(&self, fact: &Fact) -> Option<Wording> {
        let claim = &fact.claim;
        if fact.is_retracted() || fact.is_ended() || PLACES.contains(&claim.predicate.as_str()) {
            return None;
        }
        let new =
            |sort, text| Wording::new(fact.id, sort, fact.source.origin, fact.valid_from, text);
        Some(match claim.memory() {
            Some(text) => {
                let labels = self.called(claim.subject).unwrap_or_default().into();
                Wording { labels, ..new(ItemType::Memory, text) }
            }
            None => Wording {
                is_found_by_meaning: fact.source.connector.is_none(),
                ..new(ItemType::Fact, self.sentence(claim))
            },
        })
    }

    fn entity_wording(&self, entity: &Entity) -> Option<Wording> {
        let name = self.called(entity.id).filter(|_| entity.is_active())?;
        let sorts = [Sort::Email, Sort::Phone, Sort::Account];
        let addresses = sorts.into_iter().flat_map(|sort| addresses_of(entity, sort));
        let labels = [entity.kind()].into_iter().chain(entity.description.class.as_deref());
        let text = [name, &attribute_text(entity)].join("\n");
        Some(Wording {
            labels: Vec::from_iter(labels.chain(addresses)).join(" "),
            is_found_by_meaning: entity.description.index,
            ..Wording::new(entity.id, ItemType::Entity, entity.origin(), entity.created_at, text)
        })
    }
}

/// The strings among the attributes of an entity that is marked `index`, the longest first.
pub(super) fn attribute_text(entity: &Entity) -> String {
    let attributes = entity.live.attributes.as_ref().filter(|_| entity.description.index);
    let mut open: Vec<Value> = Vec::from_iter(attributes.and_then(|it| it.parse().ok()));
    let mut strings = Vec::new();
    while let Some(value) = open.pop() {
        match value {
            Value::String(text)
                if !text.starts_with("http") && text.parse::<Timestamp>().is_err() =>
            {
                strings.push(text);
            }
            Value::Array(items) => open.extend(items),
            Value::Object(fields) => open.extend(fields.into_values()),
            _ => {}
        }
    }
    strings.sort_by_key(|text| std::cmp::Reverse(text.len()));
    let mut text = strings.join("\n");
    text.truncate(text.floor_char_boundary(ATTRIBUTE_BYTES_MAX));
    text
}
