//! What is said in conversations, and the documents that are added.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Id, Text, is_default};

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum TurnRole {
    User,
    Assistant,
    System,
    Tool,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Turn {
    /// The id that it was given, which is its own within the conversation.
    pub key: Text,
    pub role: TurnRole,
    #[serde(default, skip_serializing_if = "is_default")]
    pub speaker: Option<Text>,
    pub text: String,
    /// It came through a restricted scope, so nothing that it names is looked up.
    #[serde(default, skip_serializing_if = "is_default")]
    pub narrow: bool,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Cover {
    pub name: Text,
    #[serde(default, skip_serializing_if = "is_default")]
    pub about: Option<Id>,
    pub pages: u32,
    /// Of its text, by which the same file is known again.
    pub digest: Text,
}

/// A paragraph or so of a document.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Passage {
    /// The first is 1.
    pub page: u32,
    pub text: String,
}
