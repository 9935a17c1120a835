//! The shapes that readers are given.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::FactView;
use crate::model::{
    Absence, ArchiveReason, Argument, Category, Event, Flag, Id, Json, Nature, Outcome, Priority,
    State, Status, Timestamp, Track,
};

#[derive(Debug, Deserialize, Serialize, ToSchema)]
#[schema(as = Entity)]
pub struct EntityView {
    pub id: Id,
    pub kind: String,
    pub nature: Nature,
    pub name: String,
    pub status: Status,
    /// Its own area, or else its device's.
    pub area: Option<Id>,
    /// Its area's floor, or else its own.
    pub floor: Option<Id>,
    pub device: Option<Id>,
    /// Null unless a connector feeds it or it is a helper.
    pub live: Option<LiveView>,
    /// What `POST /entities/{id}/actions` takes.
    pub actions: Vec<String>,
    /// The arguments of each action that has any.
    pub arguments: BTreeMap<String, Vec<Argument>>,
    /// Why it takes no actions, where its source offers some.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read_only_because: Option<String>,
    /// What sort of its kind it is, such as `temperature` or `garage`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub class: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub category: Option<Category>,
    /// A helper's type and rules.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub helper: Option<Json>,
    /// A contact's first address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub email: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub emails: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub phones: Vec<String>,
    /// Such as `github:ana`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub handles: Vec<String>,
    /// It is the contact of the space's own user.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_user: bool,
    /// The entity that stands for it, while it is archived as `merged`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub merged_into: Option<Id>,
    /// Those that are merged into it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub merged: Vec<Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub archived_because: Option<ArchiveReason>,
    /// For one that was archived as `joined`, the connector that had brought it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub joined_from: Option<String>,
    /// For a device, the keys that connectors know it by.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub keys: Vec<KeyView>,
    /// Its connector marks its text for search by meaning.
    pub index: bool,
    pub created_at: Timestamp,
    /// Who or what first spoke of it. Null if only facts about it are in the caller's scope.
    pub source: Option<Json>,
    /// From 0 to 1: its origin's, or 1 once it is verified.
    pub reliability: Option<f64>,
    pub verified_at: Option<Timestamp>,
}

#[derive(Debug, Deserialize, Serialize, ToSchema)]
#[schema(as = Live)]
pub struct LiveView {
    /// Null for a helper.
    pub connector: Option<String>,
    /// Its identity within the connector; a helper's is its id.
    pub key: String,
    /// A number, a string, or null when unknown.
    #[schema(value_type = Option<Json>, required)]
    pub state: State,
    pub unit: Option<String>,
    pub available: bool,
    pub unavailable_because: Vec<Absence>,
    pub attributes: Json,
    /// When the state became what it is.
    pub since: Option<Timestamp>,
    /// When the source last spoke of it, not counting retained messages.
    pub last_heard: Option<Timestamp>,
    /// How the state was learned.
    pub flags: Vec<Flag>,
    /// Other connectors that have it, and would take over if this one dropped it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub standby: Vec<KeyView>,
}

#[derive(Debug, Deserialize, Serialize, ToSchema)]
#[schema(as = Key)]
pub struct KeyView {
    pub connector: String,
    pub key: String,
}

#[derive(Debug, Deserialize, Serialize, ToSchema)]
#[schema(as = Action)]
pub struct ActionView {
    pub id: Id,
    /// The event in which it was requested.
    pub seq: u64,
    pub entity: Id,
    pub action: String,
    pub data: Json,
    pub requested_at: Timestamp,
    /// Null while a confirmation may still come.
    pub outcome: Option<Outcome>,
    /// Why it failed, or is unconfirmed.
    pub reason: Option<String>,
    pub ended_at: Option<Timestamp>,
}

#[derive(Debug, Deserialize, Serialize, ToSchema)]
#[schema(as = Notification)]
pub struct NotificationView {
    pub id: Id,
    /// Its event, for `GET /events/{seq}/chain`.
    pub seq: u64,
    pub at: Timestamp,
    pub title: Option<String>,
    pub message: String,
    pub priority: Priority,
    pub tags: Vec<String>,
    /// The entity that set its rule off, or the record that it reminds of.
    pub about: Option<Id>,
    pub rule: Option<String>,
    pub dismissed_at: Option<Timestamp>,
}

/// One change in an entity's past. Its `type` says which of the optional fields it has.
#[derive(Debug, Deserialize, Serialize, ToSchema)]
#[schema(as = HistoryItem)]
pub struct HistoryView {
    pub seq: u64,
    #[serde(rename = "type")]
    pub track: Track,
    pub valid_at: Timestamp,
    pub recorded_at: Timestamp,
    pub flags: Vec<Flag>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attributes: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub available: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unavailable_because: Option<Json>,
    /// The statistics of an hour whose readings a retention rule has dropped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<Json>,
    /// What happened to the entity itself, an action, a rule or a fact, under the name of its event type.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<Json>,
    /// The fact that the `change` asserted, ended or retracted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fact: Option<FactView>,
}

/// An event of the log. Its other fields depend on its `type`.
#[derive(Debug, Serialize, ToSchema)]
#[schema(as = Event)]
pub struct EventView {
    pub seq: u64,
    #[serde(rename = "type")]
    pub kind: String,
    pub recorded_at: Timestamp,
    pub valid_at: Timestamp,
    pub source: Json,
    /// Null for a restricted scope.
    #[schema(value_type = Option<Json>, required)]
    pub cause: Json,
    #[serde(flatten)]
    #[schema(value_type = BTreeMap<String, Value>)]
    pub fields: BTreeMap<String, Json>,
}

impl EventView {
    pub(super) fn of(event: &Event) -> serde_json::Result<EventView> {
        let mut tagged: BTreeMap<String, _> = Json::of(&event.change).parse()?;
        let (kind, fields) = tagged.pop_first().unwrap_or_default();
        let Event { seq, recorded_at, valid_at, .. } = *event;
        let (source, cause) = (Json::of(&event.source), Json::of(&event.cause));
        Ok(EventView { seq, kind, recorded_at, valid_at, source, cause, fields })
    }
}

/// What led to an event, and what it led to. It all began with the `cause` of the first event.
#[derive(Debug, Serialize, ToSchema)]
pub struct Chain {
    /// Earlier events that led to it, oldest first.
    pub causes: Vec<EventView>,
    pub event: EventView,
    pub effects: Vec<EventView>,
    /// What else its own `cause` did, within a hundred events of it.
    pub alongside: Vec<EventView>,
}

#[derive(Debug, Deserialize, Serialize, ToSchema)]
#[schema(as = Kind)]
pub struct KindView {
    pub name: String,
    pub nature: Nature,
    /// How many active entities are of this kind.
    pub entities: usize,
}
