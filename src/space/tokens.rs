//! Tokens and sessions are operational state: no part of history, and in no export.

use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;

use anyhow::{Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::replay::LOG;
use super::{POSITION, Space, WriteError};
use crate::model::{Access, Control, Json, Role, Timestamp};
use crate::store::{Commit, DiskPath, Log};

pub(super) const PREFIX: &str = "token/";
const SESSIONS: &str = "session/";

/// All about a token but its secret.
#[derive(Clone, Debug, Deserialize, Serialize, ToSchema)]
pub struct Token {
    pub id: String,
    pub name: String,
    pub role: Role,
    pub memory: Access,
    pub control: Control,
    /// Whom it speaks for: an owner's token by its own name, and another for the owner who made it.
    pub user: String,
    pub created_at: Timestamp,
}

/// A browser that has signed in.
#[derive(Clone, Deserialize, Serialize)]
pub struct Session {
    /// The hash of the token that it stands for.
    pub token: String,
    pub began: Timestamp,
}

/// For a space whose hub is stopped.
pub fn keep_token_in(space: &Path, hash: &str, token: &Token) -> Result<()> {
    let state = [(format!("{PREFIX}{hash}"), Some(bytes_of(token)))].into();
    let log = Log::open(&DiskPath::real(space).join(LOG))?;
    ensure!(
        log.value(POSITION)?.is_none(),
        "the space is in a cluster, and only its leader can write to it"
    );
    log.append(&Commit { events: &[], state: &state })
}

impl Space {
    /// Each under the hash of its secret.
    pub fn tokens(&self) -> Result<Vec<(String, Token)>> {
        self.kept(PREFIX)
    }

    /// Whether a leader has changed any token or session since this was last asked.
    pub fn has_new_access(&self) -> bool {
        self.shared.has_new_access.swap(false, SeqCst)
    }

    pub fn sessions(&self) -> Result<Vec<(String, Session)>> {
        self.kept(SESSIONS)
    }

    /// None revokes it.
    pub async fn keep_token(&self, hash: &str, token: Option<&Token>) -> Result<(), WriteError> {
        self.keep(format!("{PREFIX}{hash}"), token.map(bytes_of)).await
    }

    /// None ends it.
    pub async fn keep_session(&self, hash: &str, it: Option<&Session>) -> Result<(), WriteError> {
        self.keep(format!("{SESSIONS}{hash}"), it.map(bytes_of)).await
    }

    fn kept<T: DeserializeOwned>(&self, prefix: &str) -> Result<Vec<(String, T)>> {
        let stored = self.shared.log.state(prefix)?.into_iter();
        stored
            .map(|(key, json)| Ok((key[prefix.len()..].into(), serde_json::from_slice(&json)?)))
            .collect()
    }
}

fn bytes_of(value: &impl Serialize) -> Vec<u8> {
    Json::of(value).text().into()
}

pub(super) fn is_about_access(key: &str) -> bool {
    key.starts_with(PREFIX) || key.starts_with(SESSIONS)
}
