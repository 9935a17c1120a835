//! The latest payloads that a connector could not use, kept so that the user can see why.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::feed::{CONNECTORS, connector_prefix};
use crate::model::{Cause, Json, Timestamp};
use crate::space::clock;
use crate::store::{Log, StateChanges};

const REJECTS_MAX: u64 = 100;

#[derive(Clone, Debug, Default, Deserialize, Serialize, ToSchema)]
pub struct Reject {
    /// Counts this connector's rejects from 1.
    pub number: u64,
    pub at: Timestamp,
    pub reason: String,
    /// The message, poll or webhook, as an event's `cause` would give it.
    pub cause: Option<Json>,
    /// The start of the payload, if it is UTF-8.
    pub payload: Option<String>,
    /// The start of the payload in hexadecimal, if it is not UTF-8.
    pub payload_hex: Option<String>,
    /// The size of the whole payload.
    pub payload_bytes: Option<usize>,
}

impl Reject {
    pub fn because(reason: String) -> Reject {
        Reject { reason, ..Reject::default() }
    }

    /// Takes the place of the oldest, once there are as many as are kept.
    pub(super) fn save(
        mut self,
        connector: &str,
        number: u64,
        cause: &Cause,
        changes: &mut StateChanges,
    ) {
        (self.number, self.at, self.cause) = (number, clock::now(), Some(Json::of(cause)));
        let key = format!("{}{:03}", prefix(connector), number % REJECTS_MAX);
        changes.insert(key, Some(Json::of(&self).text().into()));
    }
}

fn prefix(connector: &str) -> String {
    format!("{}rejects/", connector_prefix(connector))
}

/// Whose reject is stored under a key, if one is.
pub(super) fn connector_of(key: &str) -> Option<&str> {
    let (connector, rest) = key.strip_prefix(CONNECTORS)?.split_once('/')?;
    rest.starts_with("rejects/").then_some(connector)
}

/// Newest first.
pub(super) fn load(log: &Log, connector: &str) -> Result<Vec<Reject>> {
    let stored = log.state(&prefix(connector))?;
    let rejects = stored.iter().map(|(_, json)| serde_json::from_slice(json));
    let mut rejects: Vec<Reject> = rejects.collect::<Result<_, _>>()?;
    rejects.sort_by_key(|reject| std::cmp::Reverse(reject.number));
    Ok(rejects)
}
