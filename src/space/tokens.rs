//! Tokens are operational state: no part of history, and in no export.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::writer::Job;
use super::{Space, WriteError};
use crate::model::{Access, Control, Json, Role, Timestamp};

pub(super) const PREFIX: &str = "token/";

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

impl Space {
    /// Each under the hash of its secret.
    pub fn tokens(&self) -> Result<Vec<(String, Token)>> {
        let stored = self.shared.log.state(PREFIX)?.into_iter();
        stored
            .map(|(key, json)| Ok((key[PREFIX.len()..].into(), serde_json::from_slice(&json)?)))
            .collect()
    }

    /// None revokes it.
    pub async fn keep_token(&self, hash: &str, token: Option<&Token>) -> Result<(), WriteError> {
        let (key, value) = (format!("{PREFIX}{hash}"), token.map(|it| Json::of(it).text().into()));
        self.submit(|reply| Job::Keep { key, value, reply }).await.await.map(drop)
    }
}
