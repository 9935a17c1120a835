//! A memory is a fact whose value is a sentence.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The predicate of every memory.
pub const MEMORY: &str = "memory";

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum MemoryCategory {
    Preference,
    Fact,
    Person,
    Place,
    Date,
    Work,
    Health,
    Finance,
    #[default]
    General,
}

/// How a memory is filed. This can change without its being another memory.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Rating {
    pub category: MemoryCategory,
    /// From 0 to 10.
    pub importance: f64,
    pub pinned: bool,
}

impl Default for Rating {
    fn default() -> Rating {
        Rating { category: MemoryCategory::General, importance: 5.0, pinned: false }
    }
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Speaker {
    User,
    Assistant,
}
