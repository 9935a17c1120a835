use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Id, Json, Speaker, Text};

const RULE: &str = "rule";
const CONVERSATION: &str = "conversation";
const DERIVED_FROM: &str = "derived_from";

/// The kind of place that something was learned from.
#[derive(
    Clone,
    Copy,
    Debug,
    Deserialize,
    Eq,
    Hash,
    Ord,
    PartialEq,
    PartialOrd,
    Serialize,
    JsonSchema,
    ToSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Chat,
    Document,
    Tool,
    Event,
    System,
    UserInput,
}

impl Origin {
    pub const ALL: [Origin; 6] = {
        use Origin::{Chat, Document, Event, System, Tool, UserInput};
        [Chat, Document, Tool, Event, System, UserInput]
    };

    /// From 0 to 1. Whatever a person has verified is as reliable as what they entered.
    pub fn reliability(self, is_verified: bool) -> f64 {
        match if is_verified { Origin::UserInput } else { self } {
            Origin::UserInput => 1.0,
            Origin::Event => 0.9,
            Origin::Tool => 0.85,
            Origin::Document => 0.8,
            Origin::Chat => 0.7,
            Origin::System => 0.6,
        }
    }
}

/// Who or what said it.
#[derive(Clone, Debug, Deserialize, Eq, Hash, PartialEq, Serialize)]
#[serde(try_from = "BTreeMap<Text, Json>")]
pub struct Source {
    pub origin: Origin,
    /// The id of the connector that observed it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub connector: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<Text>,
    /// How it reached the hub.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub channel: Option<Text>,
    /// The name of the agent's token that wrote it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<Text>,
    /// Whatever else points at the evidence, such as a conversation or a page.
    #[serde(flatten)]
    pub references: BTreeMap<Text, Json>,
}

impl Source {
    pub fn of(origin: Origin) -> Source {
        let references = BTreeMap::new();
        Source { origin, connector: None, user: None, channel: None, agent: None, references }
    }

    /// The hub's own work, such as noticing a silence.
    pub fn hub() -> Source {
        Source::of(Origin::System)
    }

    pub fn connector(id: &str) -> Source {
        Source { connector: Some(id.into()), ..Source::hub() }
    }

    pub fn rule(name: &str) -> Source {
        Source::hub().with(RULE, &name)
    }

    /// A named part of the hub's own work.
    pub fn process(name: &str) -> Source {
        Source::hub().with("process", &name)
    }

    pub fn derived_from(self, ids: &[Id]) -> Source {
        self.with(DERIVED_FROM, &ids)
    }

    pub fn in_conversation(self, id: &str) -> Source {
        self.with(CONVERSATION, &id)
    }

    pub fn with(mut self, reference: &str, value: &impl Serialize) -> Source {
        self.references.insert(reference.into(), Json::of(value));
        self
    }

    pub fn rule_name(&self) -> Option<&Json> {
        self.references.get(RULE)
    }

    pub fn conversation(&self) -> Option<Text> {
        self.references.get(CONVERSATION)?.parse().ok()
    }

    pub fn document(&self) -> Option<Text> {
        self.references.get("document")?.parse().ok()
    }

    /// For what stays when the conversation that it came from is erased.
    pub fn without_conversation(&self) -> Source {
        let mut source = self.clone();
        source.references.retain(|name, _| name != CONVERSATION && name != "turn");
        source
    }

    /// What it was derived from, less whatever is not one of the space's ids.
    pub fn grounds(&self) -> impl Iterator<Item = Id> + use<> {
        let listed = self.references.get(DERIVED_FROM).map(|given| {
            given.parse::<Vec<Text>>().unwrap_or_else(|_| vec![given.to_string().into()])
        });
        listed.into_iter().flatten().filter_map(|text| Id::parse(&text))
    }

    /// An agent speaks for itself, unless it gives the `role` of the one whose words these are.
    pub fn speaker(&self) -> Speaker {
        let is_machine = self.agent.is_some() || self.origin == Origin::System;
        let named = self.references.get("role").and_then(|role| role.parse().ok());
        named.unwrap_or(if is_machine { Speaker::Assistant } else { Speaker::User })
    }
}

// Serde cannot read exact JSON through `flatten`, so the fields are picked out here.
impl TryFrom<BTreeMap<Text, Json>> for Source {
    type Error = String;

    fn try_from(mut references: BTreeMap<Text, Json>) -> Result<Source, String> {
        let origin = references.remove("origin").and_then(|origin| origin.parse().ok());
        let origin =
            origin.ok_or("`origin` must be chat, document, tool, event, system or user_input")?;
        let mut text = |name: &str| {
            let given = references.remove(name).map_or(Ok(None), |json| json.parse());
            given.map_err(|_| format!("`{name}` must be a string"))
        };
        let (connector, user) = (text("connector")?, text("user")?);
        let (channel, agent) = (text("channel")?, text("agent")?);
        // An emptied map would keep its node, in each of a million facts.
        let references = references.into_iter().collect();
        Ok(Source { origin, connector, user, channel, agent, references })
    }
}

/// What led to an event. Events with one cause share their `recorded_at`.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// An MQTT message, by its topic, or a NATS message, by its subject.
    Message(Text),
    /// A poll, by what started it: `start`, `schedule`, `sync` or `action`.
    Poll(Text),
    /// A webhook, by its delivery id if it had one.
    Webhook(Option<Text>),
    /// An API request, by its method and path.
    Request(Text),
    /// Time passing, by the setting that ran out.
    Timer(Text),
    /// A connector, by its id, losing or regaining its source.
    Connection(Text),
    /// An action, by its id, being sent or given up on.
    Action(Id),
    /// A rule, by the id of its firing.
    Rule(Id),
}
