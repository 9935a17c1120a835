//! The made-up home of a rule's test, built from the events that a real one would have.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::model::kind::{AREA, DEVICE, FLOOR};
use crate::model::{
    Absence, Cause, Change, Claim, Description, Event, Flag, Flags, Id, Json, Source, State,
    Timestamp,
};
use crate::space::{Occurrence, Scene};
use crate::template::Value;

/// An entity that exists when the test begins.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Given {
    name: String,
    /// The default is "sensor".
    kind: Option<String>,
    class: Option<String>,
    unit: Option<String>,
    connector: Option<String>,
    key: Option<String>,
    area: Option<String>,
    floor: Option<String>,
    device: Option<String>,
    #[schemars(with = "Option<serde_json::Value>")]
    state: Option<Value>,
    #[schemars(with = "Option<BTreeMap<String, serde_json::Value>>")]
    attributes: Option<BTreeMap<String, Value>>,
    available: Option<bool>,
    /// By predicate. The name of another given entity stands for that entity.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, serde_json::Value>")]
    facts: BTreeMap<String, Value>,
}

/// What an entity reports.
pub struct Reading<'a> {
    pub state: Option<&'a Value>,
    pub attributes: Option<&'a BTreeMap<String, Value>>,
    pub available: Option<bool>,
    pub flags: Flags,
}

pub struct Stage {
    pub now: Timestamp,
    pub events: Vec<Event>,
    pub occurrences: Vec<Occurrence>,
    ids: BTreeMap<String, Id>,
}

impl Stage {
    /// What is given counts as retained: it begins holds, and fires nothing.
    pub fn new(now: Timestamp, given: &[Given]) -> Stage {
        let mut stage =
            Stage { now, events: Vec::new(), occurrences: Vec::new(), ids: BTreeMap::new() };
        let ids: Vec<Id> = given.iter().map(|given| stage.describe(given)).collect();
        for (id, given) in ids.into_iter().zip(given) {
            for (kind, name) in
                [(AREA, &given.area), (FLOOR, &given.floor), (DEVICE, &given.device)]
            {
                if let Some(name) = name {
                    let place = stage.make(kind, name);
                    stage.assert(Claim::link(id, kind, Some(place)));
                }
            }
            for (predicate, value) in &given.facts {
                let object = value.as_str().and_then(|name| stage.id_of(name));
                let value = object.is_none().then(|| Json::of(value));
                stage.assert(Claim { value, ..Claim::link(id, predicate, object) });
            }
            let (state, attributes) = (given.state.as_ref(), given.attributes.as_ref());
            let flags = Flags::default().with(Flag::Retained);
            stage.report(id, &Reading { state, attributes, available: given.available, flags });
        }
        stage
    }

    pub fn scene(&self) -> Scene {
        Scene::staged(&self.events, &self.occurrences)
    }

    pub fn id_of(&self, name: &str) -> Option<Id> {
        self.ids.get(name).copied()
    }

    /// Finds or makes an entity.
    pub fn make(&mut self, kind: &str, name: &str) -> Id {
        self.id_of(name).unwrap_or_else(|| {
            let entity = self.next_id();
            self.emit(Change::Created { entity, kind: kind.into(), name: name.into() });
            *self.ids.entry(name.into()).or_insert(entity)
        })
    }

    pub fn report(
        &mut self,
        entity: Id,
        &Reading { state, attributes, available, flags }: &Reading,
    ) {
        if let Some(attributes) = attributes {
            self.emit(Change::Attributes { entity, attributes: Json::of(attributes), flags });
        }
        if let Some(value) = state {
            let state = match value.as_str() {
                Some("unknown") => State::Unknown,
                _ => Json::of(value)
                    .parse()
                    .unwrap_or_else(|_| State::Text(value.to_string().into())),
            };
            self.emit(Change::State { entity, state, flags });
        }
        if let Some(available) = available {
            let absences = (!available).then_some(Absence::Reported).into_iter().collect();
            self.emit(Change::Availability { entity, absences, flags });
        }
    }

    fn describe(&mut self, given: &Given) -> Id {
        let (kind, name) = (given.kind.as_deref().unwrap_or("sensor"), given.name.as_str());
        let (entity, [class, unit]) = (
            self.make(kind, name),
            [&given.class, &given.unit].map(|it| it.as_deref().map(Into::into)),
        );
        let description = Description {
            kind: kind.into(),
            name: name.into(),
            class,
            unit,
            ..Description::default()
        };
        self.emit(Change::Described { entity, description: description.into() });
        let (connector, key) =
            (given.connector.as_deref().unwrap_or("test"), given.key.as_deref().unwrap_or(name));
        self.emit(Change::Bound {
            entity,
            connector: connector.into(),
            key: key.into(),
            mirrored: false,
        });
        entity
    }

    fn assert(&mut self, claim: Claim) {
        self.emit(Change::FactAsserted {
            fact: self.next_id(),
            claim: claim.into(),
            supersedes: None,
        });
    }

    fn next_id(&self) -> Id {
        Id::mint(self.events.len() as u64 + 1, self.now)
    }

    fn emit(&mut self, change: Change) {
        self.events.push(Event {
            seq: self.events.len() as u64 + 1,
            recorded_at: self.now,
            valid_at: self.now,
            source: Source::hub().into(),
            cause: Cause::Webhook(None),
            change,
        });
    }
}
