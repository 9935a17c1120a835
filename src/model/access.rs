//! What a token or a conversation is allowed.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Id, Origin, Text, is_default};

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Reader,
    Agent,
    Owner,
}

/// Which entities may be acted on. Each takes in the one before.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, PartialOrd, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Control {
    #[default]
    None,
    Devices,
    /// Locks, alarms and garage doors too.
    All,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    #[default]
    Full,
    None,
    Restricted,
}

/// What may be read. A list that is left out does not restrict, and an empty one admits nothing.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Access {
    pub mode: Mode,
    #[serde(default, skip_serializing_if = "is_default")]
    pub areas: Option<Vec<Id>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub origins: Option<Vec<Origin>>,
    /// By name.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schema(value_type = Option<Vec<String>>)]
    pub connectors: Option<Vec<Text>>,
}

impl Access {
    pub fn has_lists(&self) -> bool {
        self.areas.is_some() || self.origins.is_some() || self.connectors.is_some()
    }

    pub fn is_full(&self) -> bool {
        self.mode != Mode::None && !self.has_lists()
    }

    /// Whether `other` admits all that this does.
    pub fn is_within(&self, other: &Access) -> bool {
        self.mode == Mode::None
            || (other.mode != Mode::None
                && is_among(&self.areas, &other.areas)
                && is_among(&self.origins, &other.origins)
                && is_among(&self.connectors, &other.connectors))
    }
}

fn is_among<T: PartialEq>(list: &Option<Vec<T>>, other: &Option<Vec<T>>) -> bool {
    let Some(other) = other else { return true };
    list.as_ref().is_some_and(|list| list.iter().all(|item| other.contains(item)))
}

/// How a conversation is set up.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize, ToSchema)]
#[serde(default)]
pub struct ConversationSettings {
    pub memory: Access,
    #[schema(value_type = Option<String>)]
    pub channel: Option<Text>,
    #[schema(value_type = Option<String>)]
    pub user: Option<Text>,
    #[schema(value_type = Option<String>)]
    pub project: Option<Text>,
}
