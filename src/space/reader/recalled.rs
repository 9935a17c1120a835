//! What recall asks of the graph. An index only finds candidates; this says what is true now, and
//! what the caller may see.

use std::sync::Arc;

use super::wording::attribute_text;
use super::{Reader, When};
use crate::graph::Usage;
use crate::model::kind::{DEVICE, PLACES};
use crate::model::{
    Claim, Entity, Fact, Id, ItemType, Json, MemorySettings, Origin, Rating, Source, State, Text,
    Timestamp,
};

/// Only so many of the facts around an entity, or of the things in a place, are followed.
const FOLLOWED_MAX: usize = 300;

/// A memory, a fact, an entity or a record, as it stands.
pub struct Known {
    pub id: Id,
    pub sort: ItemType,
    pub origin: Origin,
    pub source: Option<Arc<Source>>,
    pub reliability: f64,
    pub at: Timestamp,
    pub recorded_at: Timestamp,
    pub rating: Rating,
    pub usage: Usage,
    /// The entities that a memory or a fact is about, but for the user.
    pub ends: Vec<Id>,
    /// An agent wrote it, and no owner has made it their own.
    pub is_agents: bool,
}

impl Reader {
    pub fn memory_settings(&self) -> &MemorySettings {
        self.graph().memory_settings()
    }

    /// The Markdown files as they were last logged: each path, with its digest.
    pub fn logged_files(&self) -> impl Iterator<Item = (&Text, &Text)> {
        self.graph().files().filter(|_| self.scope.is_whole())
    }

    /// None unless it holds now and is in sight.
    pub fn known(&self, id: Id) -> Option<Known> {
        match self.graph().fact(id) {
            Some(fact) => self.holds_in_sight(fact).then(|| self.known_fact(fact)),
            None => self.known_entity(self.graph().entity(id)?),
        }
    }

    /// Whether a turn of a conversation, or a passage of a document, may be recalled.
    pub fn may_recall(&self, run: Id, part: Id) -> bool {
        match self.graph().conversation_at(run) {
            Some((_, conversation)) => {
                conversation.is_recalled()
                    && self.sight().turns(conversation)
                    && conversation.position(part).is_some()
                    && !self.graph().is_withdrawn(part)
            }
            None => self.document_in_sight(run).is_some(),
        }
    }

    /// When a turn was said, or a passage added.
    pub fn time_of_part(&self, run: Id, id: Id) -> Option<Timestamp> {
        match self.graph().conversation_at(run) {
            Some((_, conversation)) => Some(conversation.turns[conversation.position(id)?].at),
            None => self.graph().document(run).map(|document| document.recorded_at),
        }
    }

    pub fn project_of_run(&self, run: Id) -> Option<&Text> {
        self.graph().conversation_at(run)?.1.settings.project.as_ref()
    }

    /// The memories and facts at either end of which an entity is, but for its placement.
    pub fn said_around(&self, entity: Id) -> Vec<Id> {
        let facts = self.graph().said_around(entity, Timestamp::MAX).filter(|fact| {
            !fact.is_retracted() && !PLACES.contains(&fact.claim.predicate.as_str())
        });
        facts.take(FOLLOWED_MAX).map(|fact| fact.id).collect()
    }

    /// What is in a place, less the devices' own settings and diagnostics.
    pub fn contents(&self, place: Id) -> Vec<Id> {
        let (graph, now) = (self.graph(), self.as_of(When::default()));
        let (mut open, mut found) = (vec![place], Vec::new());
        while let Some(id) = open.pop().filter(|_| found.len() < FOLLOWED_MAX) {
            let Some(entity) = graph.entity(id) else { continue };
            if PLACES.contains(&entity.kind()) {
                let placing = graph.facts_between(None, Some(id), now);
                let placing = placing.filter(|fact| fact.claim.predicate == entity.kind());
                open.extend(placing.map(|fact| fact.claim.subject));
            } else if id != place && entity.description.category.is_none() {
                let at = graph.placement(id, now, &|_| true);
                found.extend([at.device, at.area, at.floor].contains(&Some(place)).then_some(id));
            }
        }
        found
    }

    /// Every memory, and the facts about the user.
    pub fn all_remembered(&self) -> Vec<Known> {
        let graph = self.graph();
        let own =
            graph.own_contact().into_iter().flat_map(|me| graph.said_around(me, Timestamp::MAX));
        let all = graph.memories().chain(own.filter(|fact| fact.claim.memory().is_none()));
        all.filter(|fact| self.holds_in_sight(fact)).map(|fact| self.known_fact(fact)).collect()
    }

    /// The one contact that has just this name or address.
    pub fn contact_called(&self, name: &str) -> Option<Id> {
        let id = self.graph().contact_at(name).or_else(|| self.graph().contact_named(name))?;
        self.sight().id(id).then_some(id)
    }

    /// One line, or for an entity that is marked `index` a line and then its text.
    pub fn describe(&self, known: &Known) -> String {
        let graph = self.graph();
        match (graph.fact(known.id), graph.entity(known.id)) {
            (Some(fact), _) => fact.claim.memory().unwrap_or_else(|| self.sentence(&fact.claim)),
            (_, Some(entity)) => self.describe_entity(entity),
            _ => String::new(),
        }
    }

    /// None for the user, while they have no name.
    pub fn called(&self, id: Id) -> Option<&str> {
        let graph = self.graph();
        let entity = graph.entity(graph.canonical(id, Timestamp::MAX))?;
        let is_nameless = graph.is_own_contact(entity.id) && entity.own_name.is_none();
        (!is_nameless && self.sight().entity(entity)).then(|| entity.name().as_str())
    }

    pub fn sentence(&self, claim: &Claim) -> String {
        let name = |id| self.called(id).unwrap_or("The user").to_owned();
        let end = claim.object.map(name).or(claim.value.as_ref().map(Json::to_string));
        let predicate = claim.predicate.replace(['_', '-'], " ");
        format!("{} {predicate} {}", name(claim.subject), end.unwrap_or_default())
    }

    fn holds_in_sight(&self, fact: &Fact) -> bool {
        self.graph().judge(self.as_of(When::default())).shows(fact) && self.sight().fact(fact)
    }

    fn known_fact(&self, fact: &Fact) -> Known {
        let (graph, origin) = (self.graph(), fact.source.origin);
        let ends = fact.claim.ends().map(|end| graph.canonical(end, Timestamp::MAX));
        let is_memory = fact.claim.predicate == crate::model::MEMORY;
        Known {
            id: fact.id,
            sort: if is_memory { ItemType::Memory } else { ItemType::Fact },
            origin,
            source: Some(fact.source.clone()),
            reliability: origin.reliability(fact.marks().verified_at.is_some()),
            at: fact.valid_from,
            recorded_at: fact.recorded_at,
            rating: fact.rating(Timestamp::MAX),
            usage: graph.usage(fact.id),
            ends: ends.filter(|end| !graph.is_own_contact(*end)).collect(),
            is_agents: fact.is_agents(),
        }
    }

    fn known_entity(&self, entity: &Entity) -> Option<Known> {
        let is_record = self.graph().record_type(entity.kind()).is_some();
        (entity.is_active() && self.sight().all_of(entity)).then(|| Known {
            id: entity.id,
            sort: if is_record { ItemType::Record } else { ItemType::Entity },
            origin: entity.origin(),
            source: match entity.binding() {
                Some(binding) => Some(Source::connector(&binding.connector).into()),
                None => entity.source.clone(),
            },
            reliability: entity
                .origin()
                .reliability(entity.verified_at.is_some() || entity.is_live()),
            at: entity.live.state_since.unwrap_or(entity.created_at),
            recorded_at: entity.created_at,
            rating: Rating::default(),
            usage: self.graph().usage(entity.id),
            ends: Vec::new(),
            is_agents: entity.is_agents(),
        })
    }

    fn describe_entity(&self, entity: &Entity) -> String {
        let (graph, now) = (self.graph(), self.as_of(When::default()));
        let at = graph.placement(entity.id, now, &|place| graph.is_remembered(place));
        let device = at.device.filter(|_| entity.kind() != DEVICE).and_then(|id| self.called(id));
        let device = device.filter(|device| !entity.name().contains(device));
        let places = device.into_iter().chain(at.area.and_then(|id| self.called(id)));
        let setting = Vec::from_iter([entity.kind()].into_iter().chain(places)).join(", ");
        let fields = graph.record_type(entity.kind()).into_iter().flat_map(|it| it.fields.keys());
        let fields = fields.filter_map(|name| graph.winner(entity.id, name, now));
        let fields = fields.filter(|fact| self.may_show(fact)).filter_map(|fact| {
            let sentence = self.sentence(&fact.claim);
            Some(sentence.strip_prefix(entity.name().as_str())?.trim().to_owned())
        });
        let details = Vec::from_iter(state(entity).into_iter().chain(fields)).join(", ");
        let colon = if details.is_empty() { "" } else { ": " };
        let line =
            format!("{} ({setting}){colon}{details}", entity.name()).replace(['\n', '\r'], " ");
        [line, attribute_text(entity)].join("\n").trim_end().into()
    }
}

fn state(entity: &Entity) -> Option<String> {
    let live = entity.is_live().then_some(&entity.live)?;
    let unit = entity.description.unit.as_ref().filter(|_| live.state != State::Unknown);
    let state = format!("{}{}", live.state, unit.map(|it| format!(" {it}")).unwrap_or_default());
    Some(if live.absences.is_empty() { state } else { format!("unavailable, last {state}") })
}
