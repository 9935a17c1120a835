//! Types of record. A record is an entity of that kind, and each of its fields is a fact.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Number, Text, is_default};

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RecordType {
    /// By name, which is also the predicate of its facts.
    #[schema(value_type = BTreeMap<String, Field>)]
    pub fields: BTreeMap<Text, Field>,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Field {
    #[serde(rename = "type")]
    pub kind: FieldType,
    #[serde(default, skip_serializing_if = "is_default")]
    pub required: bool,
    /// What a choice may be.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schema(value_type = Vec<String>)]
    pub options: Vec<Text>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub min: Option<Number>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub max: Option<Number>,
    /// How many days ahead of a date its reminder comes. The default is 14.
    #[serde(default, skip_serializing_if = "is_default")]
    pub remind_days: Option<u16>,
    /// The date gives no reminders.
    #[serde(default, skip_serializing_if = "is_default")]
    pub silent: bool,
    /// How often a date recurs: a period such as `yearly`, or the name of a field that holds one.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schema(value_type = Option<String>)]
    pub repeats: Option<Text>,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum FieldType {
    Text,
    Number,
    Integer,
    Boolean,
    Choice,
    /// Such as `2027-03-14`.
    Date,
    /// Such as `monthly` or `2y`.
    Period,
    /// Another entity's id.
    Entity,
}

impl Field {
    /// None unless it is a date that gives reminders.
    pub fn days_of_notice(&self) -> Option<u16> {
        (self.kind == FieldType::Date && !self.silent).then(|| self.remind_days.unwrap_or(14))
    }
}
