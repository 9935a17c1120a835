use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Ability, Flags, Helper, Id, Json, Origin, Source, State, Text, Timestamp, is_default};

/// The kinds that the hub itself gives a meaning to.
pub mod kind {
    pub const AREA: &str = "area";
    pub const FLOOR: &str = "floor";
    pub const DEVICE: &str = "device";
    pub const CONTACT: &str = "contact";
    pub const HELPER: &str = "helper";

    /// From the smallest up. Each is also the predicate of the facts that place things in it.
    pub const PLACES: [&str; 3] = [DEVICE, AREA, FLOOR];
}

const WORD_BYTES_MAX: usize = 64;

/// Checks a kind or a predicate: these appear in filters and paths, so they are single words.
pub fn check_word(word: &str) -> Result<(), String> {
    let plain = word.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '-'));
    if plain && (1..=WORD_BYTES_MAX).contains(&word.len()) {
        return Ok(());
    }
    Err(format!("{word:?} must be one word of up to {WORD_BYTES_MAX} letters, digits, _ or -"))
}

/// "Sensor" would otherwise be a kind of its own, and virtual.
pub fn check_kind(kind: &str) -> Result<(), String> {
    if kind.contains(char::is_uppercase) {
        return Err(format!("{kind:?} must be in lower case"));
    }
    check_word(kind)
}

/// A node of the graph.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Entity {
    pub id: Id,
    pub live: Live,
    /// Each commit copies the entities that it changes, so what seldom changes is shared.
    record: Arc<Record>,
}

/// All of an entity but its present. Its fields are read and set as the entity's own.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Record {
    pub created_at: Timestamp,
    /// The connector that brought it into the graph.
    pub made_by: Option<Text>,
    pub source: Option<Arc<Source>>,
    pub verified_at: Option<Timestamp>,
    /// What it was merged into, or that it stood alone again, by when that was recorded.
    pub merges: Vec<(Timestamp, Option<Id>)>,
    pub description: Arc<Description>,
    /// The user's name for it, which outlasts the source's.
    pub own_name: Option<Text>,
    pub handles: Vec<Text>,
    pub helper: Option<Arc<Helper>>,
    /// The primary one, which gives its state, is first.
    pub bindings: Arc<[Binding]>,
    /// The entities that it was replaced with, and when. Their history is part of its own.
    pub joined: Vec<(Id, Timestamp)>,
    pub archived: Option<Archival>,
    pub forgotten: bool,
    /// When that was recorded, by which what went with a device is known.
    pub forgotten_at: Option<Timestamp>,
}

impl Deref for Entity {
    type Target = Record;

    fn deref(&self) -> &Record {
        &self.record
    }
}

impl DerefMut for Entity {
    fn deref_mut(&mut self) -> &mut Record {
        Arc::make_mut(&mut self.record)
    }
}

impl Entity {
    pub fn new(id: Id, kind: &Text, name: &Text, created_at: Timestamp) -> Entity {
        let description =
            Description { kind: kind.clone(), name: name.clone(), ..Description::default() };
        let record = Record { created_at, description: description.into(), ..Record::default() };
        Entity { id, live: Live::default(), record: record.into() }
    }

    pub fn name(&self) -> &Text {
        self.own_name.as_ref().unwrap_or(&self.description.name)
    }

    pub fn kind(&self) -> &str {
        &self.description.kind
    }

    pub fn binding(&self) -> Option<&Binding> {
        self.bindings.first()
    }

    pub fn status(&self) -> Status {
        match (self.forgotten, self.archived.is_some() || self.is_merged()) {
            (true, _) => Status::Forgotten,
            (false, true) => Status::Archived,
            (false, false) => Status::Active,
        }
    }

    pub fn merged_into(&self, known_at: Timestamp) -> Option<Id> {
        self.merges.iter().rfind(|(at, _)| *at <= known_at)?.1
    }

    pub fn is_merged(&self) -> bool {
        self.merged_into(Timestamp::MAX).is_some()
    }

    /// A connector feeds it, or it is a helper.
    pub fn is_live(&self) -> bool {
        !self.bindings.is_empty() || self.helper.is_some()
    }

    /// What a connector feeds is the hub's own observation, whoever first spoke of it.
    pub fn origin(&self) -> Origin {
        let source = self.source.as_ref().filter(|_| self.binding().is_none());
        source.map_or(Origin::System, |source| source.origin)
    }

    /// An agent made it, and no owner has verified it.
    pub fn is_agents(&self) -> bool {
        self.source.as_ref().is_some_and(|it| it.agent.is_some()) && self.verified_at.is_none()
    }

    /// It lives on as the entity that it replaced.
    pub fn is_joined(&self) -> bool {
        self.archived.is_some_and(|archival| archival.reason == ArchiveReason::Joined)
    }

    pub fn is_active(&self) -> bool {
        self.status() == Status::Active
    }
}

/// What an entity's source says about it, apart from its state and its facts.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Description {
    pub kind: Text,
    pub name: Text,
    #[serde(skip_serializing_if = "is_default")]
    pub unit: Option<Text>,
    /// The source's key for its device, which availability messages name.
    #[serde(skip_serializing_if = "is_default")]
    pub device_key: Option<Text>,
    /// Its text is meant to be found by meaning.
    #[serde(skip_serializing_if = "is_default")]
    pub index: bool,
    /// It comes from a polled listing, so its absence from one counts.
    #[serde(skip_serializing_if = "is_default")]
    pub listed: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub stale_after_ms: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub archive_after_ms: Option<u64>,
    /// What sort of its kind it is, such as a `garage` among covers.
    #[serde(skip_serializing_if = "is_default")]
    pub class: Option<Text>,
    #[serde(skip_serializing_if = "is_default")]
    pub category: Option<Category>,
    /// It is one of its device's options, though its source gives it no category.
    #[serde(skip_serializing_if = "is_default")]
    pub minor: bool,
    /// A mirrored hub hides it, as it does a switch that it shows as a light.
    #[serde(skip_serializing_if = "is_default")]
    pub hidden: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub actions: Vec<Ability>,
    /// Which of a file's mappings gave it its actions.
    #[serde(skip_serializing_if = "is_default")]
    pub mapping: Option<Text>,
    /// Why it has no actions, where its source offers some.
    #[serde(skip_serializing_if = "is_default")]
    pub read_only: Option<Text>,
}

/// An entity that is about its device, and is not what the device is for.
#[derive(Clone, Copy, Debug, Deserialize, Hash, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Category {
    Config,
    Diagnostic,
}

/// The connector and key that feed an entity.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Binding {
    pub connector: Text,
    pub key: Text,
    /// The connector has it from another hub.
    pub mirrored: bool,
}

/// The present of an entity that a connector feeds, or of a helper.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Live {
    pub state: State,
    pub state_since: Option<Timestamp>,
    pub flags: Flags,
    pub attributes: Option<Json>,
    pub attributes_since: Option<Timestamp>,
    /// The time of the last report that changed the present.
    pub reported: Option<Reported>,
    pub absences: Vec<Absence>,
}

/// When a report was true, as later ones are compared with it.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub struct Reported {
    pub at: Timestamp,
    pub dated_by: DatedBy,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub enum DatedBy {
    Device,
    /// The hub, because the device's clock was a little ahead.
    HubForDrift,
    Hub,
}

/// A reason that an entity is unavailable.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Absence {
    /// Its connector cannot reach the source, or has no working file.
    Outage,
    /// An availability message says that it, its device or its bridge is offline.
    Offline,
    /// Its own report, or the availability topics that it announced, say so.
    Reported,
    /// Nothing was heard for `stale_after`.
    Silent,
}

/// What can go offline behind a connector.
#[derive(Clone, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    /// The hub's own link to the source.
    Link,
    /// Whatever speaks for all of the connector's entities.
    Bridge,
    Device(Text),
    Key(Text),
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub struct Archival {
    pub reason: ArchiveReason,
    pub valid_at: Timestamp,
    pub recorded_at: Timestamp,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ArchiveReason {
    /// The source said that it is gone.
    Removed,
    /// Two complete listings in a row lacked it.
    Unlisted,
    /// Nothing was heard for `archive_after`.
    Silent,
    ConnectorRemoved,
    /// It lives on as the entity that it replaced.
    Joined,
    /// It is part of another entity, until that is undone.
    Merged,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Active,
    Archived,
    Forgotten,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Nature {
    Physical,
    Virtual,
}
