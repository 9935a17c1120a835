//! Tokens and sessions are operational state: no part of history, and in no export.

use std::path::Path;

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::job::Job;
use super::replay::LOG;
use super::{Space, WriteError};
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
    let state = [(format!("{PREFIX}{hash}"), Some(Json::of(token).text().into()))].into();
    Log::open(&DiskPath::real(space).join(LOG))?.append(&Commit { events: &[], state: &state })
}

impl Space {
    /// Each under the hash of its secret.
    pub fn tokens(&self) -> Result<Vec<(String, Token)>> {
        self.kept(PREFIX)
    }

    pub fn sessions(&self) -> Result<Vec<(String, Session)>> {
        self.kept(SESSIONS)
    }

    /// None revokes it.
    pub async fn keep_token(&self, hash: &str, token: Option<&Token>) -> Result<(), WriteError> {
        self.keep(format!("{PREFIX}{hash}"), token.map(Json::of)).await
    }

    /// None ends it.
    pub async fn keep_session(&self, hash: &str, it: Option<&Session>) -> Result<(), WriteError> {
        self.keep(format!("{SESSIONS}{hash}"), it.map(Json::of)).await
    }

    fn kept<T: DeserializeOwned>(&self, prefix: &str) -> Result<Vec<(String, T)>> {
        let stored = self.shared.log.state(prefix)?.into_iter();
        stored
            .map(|(key, json)| Ok((key[prefix.len()..].into(), serde_json::from_slice(&json)?)))
            .collect()
    }

    async fn keep(&self, key: String, json: Option<Json>) -> Result<(), WriteError> {
        let value = json.map(|json| json.text().into());
        self.submit(|reply| Job::Keep { key, value, reply }).await.await.map(drop)
    }
}
