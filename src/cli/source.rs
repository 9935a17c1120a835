//! Where something came from, as it is typed and as it is shown.

use anyhow::{Context, Result};
use serde_json::{Map, Value};

use super::output::word;
use crate::model::{Json, Source, Timestamp};

pub const ORIGINS: [&str; 6] = ["user_input", "chat", "document", "tool", "event", "system"];

#[derive(clap::Args)]
pub struct Args {
    /// Where it was learned [default: user_input]
    #[arg(long, value_parser = ORIGINS)]
    origin: Option<String>,
    /// A pointer to the evidence, such as document=lease.pdf or page=2
    #[arg(long = "ref", value_name = "NAME=VALUE", requires = "origin")]
    references: Vec<String>,
}

impl Args {
    pub fn json(&self) -> Result<Option<Map<String, Value>>> {
        let Some(origin) = &self.origin else { return Ok(None) };
        let mut source = Map::from_iter([("origin".into(), origin.as_str().into())]);
        for reference in &self.references {
            let (name, text) = pair(reference)?;
            let list = || text.split(',').map(str::trim).collect();
            let value = match name {
                "page" | "position" => text.parse::<u64>().map_or(text.into(), Value::from),
                "participants" | "derived_from" => list(),
                _ => text.into(),
            };
            source.insert(name.into(), value);
        }
        Ok(Some(source))
    }
}

pub fn pair(text: &str) -> Result<(&str, &str)> {
    text.split_once('=').with_context(|| format!("{text:?} must be NAME=VALUE"))
}

/// JSON where it is that, and otherwise text.
pub fn typed(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or(text.into())
}

/// Its connector or its origin, with any agent that wrote it.
pub fn summary(source: &Json, verified_at: Option<Timestamp>) -> String {
    let Ok(Source { origin, connector, agent, .. }) = source.parse() else { return String::new() };
    let mut text = connector.map_or_else(|| word(&origin), String::from);
    text.extend(agent.map(|agent| format!(" by {agent}")));
    text + if verified_at.is_some() { ", verified" } else { "" }
}
