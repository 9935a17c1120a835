//! What can be recalled, and a space's settings for that.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Origin, is_default};

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ItemType {
    Memory,
    Fact,
    Entity,
    Turn,
    Document,
    Record,
}

impl ItemType {
    pub const ALL: [ItemType; 6] = {
        use ItemType::{Document, Entity, Fact, Memory, Record, Turn};
        [Memory, Fact, Entity, Turn, Document, Record]
    };

    /// It is one of a run, and its text is in the log and not in the graph.
    pub fn is_running_text(self) -> bool {
        matches!(self, ItemType::Turn | ItemType::Document)
    }
}

/// Which origins count, and how much.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Strategy {
    /// Only these. Left out, all.
    #[serde(skip_serializing_if = "is_default")]
    pub origins: Option<Vec<Origin>>,
    #[serde(skip_serializing_if = "is_default")]
    pub exclude_origins: Vec<Origin>,
    /// What each origin's scores are multiplied by, from 0.01 to 100.
    #[serde(skip_serializing_if = "is_default")]
    pub boost: BTreeMap<Origin, f32>,
}

impl Strategy {
    pub fn check(&self) -> Result<(), String> {
        match self.boost.values().all(|factor| (0.01..=100.0).contains(factor)) {
            true => Ok(()),
            false => Err("boost: each must be from 0.01 to 100".into()),
        }
    }

    /// Zero for an origin that is ruled out.
    pub fn factor(&self, origin: Origin) -> f32 {
        let is_admitted = self.origins.as_ref().is_none_or(|only| only.contains(&origin))
            && !self.exclude_origins.contains(&origin);
        if is_admitted { self.boost.get(&origin).copied().unwrap_or(1.0) } else { 0.0 }
    }
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum RetrievalMode {
    /// For every message but those that need nothing, such as a greeting.
    Auto,
    /// Only for a message that asks what is remembered.
    Explicit,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct MemorySettings {
    /// While it is off, no turn is stored and the context is empty.
    pub enabled: bool,
    /// Whether memories are drawn from turns.
    pub curate: bool,
    pub retrieval_mode: RetrievalMode,
    /// How many memories, facts, turns and passages a context holds at most, from 0 to 10.
    pub max_memories: usize,
    /// For all that is recalled into a context.
    pub max_recalled_tokens: usize,
    pub max_identity_tokens: usize,
    pub max_topic_tokens: usize,
    /// How much of a file one reading gives, and how much a model is given at once.
    pub max_stage_input_tokens: usize,
    /// A longer topic is summarised for the context.
    pub topic_summarize_threshold: usize,
    /// Your own, by name.
    pub strategies: BTreeMap<String, Strategy>,
}

impl Default for MemorySettings {
    fn default() -> MemorySettings {
        MemorySettings {
            enabled: true,
            curate: true,
            retrieval_mode: RetrievalMode::Auto,
            max_memories: 10,
            max_recalled_tokens: 1_500,
            max_identity_tokens: 2_000,
            max_topic_tokens: 3_000,
            max_stage_input_tokens: 6_000,
            topic_summarize_threshold: 5_000,
            strategies: BTreeMap::new(),
        }
    }
}

impl MemorySettings {
    pub const TOKENS_MAX: usize = 1_000_000;

    pub fn check(&self) -> Result<(), String> {
        let tokens = || 0..=MemorySettings::TOKENS_MAX;
        let limits = [
            ("max_memories", self.max_memories, 0..=10),
            ("max_recalled_tokens", self.max_recalled_tokens, tokens()),
            ("max_identity_tokens", self.max_identity_tokens, tokens()),
            ("max_topic_tokens", self.max_topic_tokens, tokens()),
            ("max_stage_input_tokens", self.max_stage_input_tokens, 100..=*tokens().end()),
            ("topic_summarize_threshold", self.topic_summarize_threshold, tokens()),
        ];
        if let Some((name, _, range)) = limits.iter().find(|it| !it.2.contains(&it.1)) {
            return Err(format!("{name}: must be from {} to {}", range.start(), range.end()));
        }
        let check = |(name, it): (&String, &Strategy)| {
            it.check().map_err(|why| format!("strategies.{name}.{why}"))
        };
        self.strategies.iter().try_for_each(check)
    }

    /// Those that are built in, and the user's own in place of any of the same name.
    pub fn all_strategies(&self) -> BTreeMap<String, Strategy> {
        use Origin::{Chat, Document, Event, Tool, UserInput};
        let boosting = |boost: &[(Origin, f32)]| Strategy {
            boost: boost.iter().copied().collect(),
            ..Strategy::default()
        };
        let built_in = [
            ("balanced", Strategy::default()),
            ("stated", Strategy { origins: Some(vec![UserInput, Chat]), ..Strategy::default() }),
            ("trusted", boosting(&[(UserInput, 2.0), (Event, 1.5), (Tool, 1.3)])),
            ("research", boosting(&[(Document, 2.0), (Tool, 1.5)])),
        ];
        let built_in = built_in.map(|(name, strategy)| (name.to_owned(), strategy));
        built_in.into_iter().chain(self.strategies.clone()).collect()
    }
}
