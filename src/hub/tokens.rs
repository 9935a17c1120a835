//! A space's tokens. Only their hashes are kept.

use std::sync::Arc;

use anyhow::Result;
use foldhash::HashMap;
use parking_lot::RwLock;
use ring::digest::{SHA256, digest};
use tokio_util::sync::CancellationToken;

use super::Hub;
use crate::connector::random_hex;
use crate::model::{Access, Control, Role};
use crate::space::{Refusal, Space, Token, WriteError, clock};

const TOKENS_MAX: usize = 1_000;

/// A token that is in force.
pub struct Pass {
    pub token: Token,
    /// Of its secret.
    pub(super) hash: String,
    /// It is the one that the hub was started with, which also makes and deletes spaces.
    pub is_hub_owner: bool,
    /// Cancelled when it is revoked or its space stops, which ends its streams.
    pub ended: CancellationToken,
}

/// By the hash of each secret.
pub(super) struct Passes(RwLock<HashMap<String, Arc<Pass>>>);

pub(super) fn hash(secret: &str) -> String {
    hex::encode(digest(&SHA256, secret.as_bytes()))
}

pub(super) fn new_secret() -> Result<String> {
    Ok(format!("cairn_{}", random_hex(24)?))
}

pub(super) fn new_id() -> Result<String> {
    Ok(format!("t{}", random_hex(6)?))
}

/// An owner's token with nothing held back. It has no id until it is issued.
pub(super) fn owners(name: &str) -> Token {
    Token {
        id: String::new(),
        name: name.into(),
        role: Role::Owner,
        memory: Access::default(),
        control: Control::All,
        user: name.into(),
        created_at: clock::now(),
    }
}

impl Passes {
    pub fn load(space: &Space, stopping: &CancellationToken) -> Result<Passes> {
        let passes = Passes(RwLock::default());
        passes.reload(space, stopping).map(|()| passes)
    }

    /// Those that are gone end, and the rest stay as they are.
    pub fn reload(&self, space: &Space, stopping: &CancellationToken) -> Result<()> {
        let mut passes = self.0.write();
        let (stored, mut old) = (space.tokens()?, std::mem::take(&mut *passes));
        for (hash, token) in stored {
            passes.insert(
                hash.clone(),
                old.remove(&hash).unwrap_or_else(|| pass(token, hash, stopping)),
            );
        }
        old.values().for_each(|pass| pass.ended.cancel());
        Ok(())
    }

    pub fn find(&self, hash: &str) -> Option<Arc<Pass>> {
        self.0.read().get(hash).cloned()
    }
}

fn pass(token: Token, hash: String, stopping: &CancellationToken) -> Arc<Pass> {
    Arc::new(Pass { token, hash, is_hub_owner: false, ended: stopping.child_token() })
}

impl Hub {
    /// Oldest first.
    pub fn tokens(&self) -> Vec<Token> {
        let mut tokens = Vec::from_iter(self.passes.0.read().values().map(|it| it.token.clone()));
        tokens.sort_by_key(|token| token.created_at);
        tokens
    }

    /// Gives it an id, and gives its secret. Nobody has that unless this returns.
    pub async fn issue(&self, mut token: Token) -> Result<(Token, String), WriteError> {
        if self.passes.0.read().len() >= TOKENS_MAX {
            return Err(
                Refusal::Conflict(format!("there are {TOKENS_MAX} tokens; revoke some")).into()
            );
        }
        let secret = new_secret()?;
        token.id = new_id()?;
        self.space.keep_token(&hash(&secret), Some(&token)).await?;
        self.passes
            .0
            .write()
            .insert(hash(&secret), pass(token.clone(), hash(&secret), &self.stopping));
        Ok((token, secret))
    }

    /// It stops working at once, but stays listed until that is durable.
    pub async fn revoke(&self, id: &str) -> Result<Token, WriteError> {
        let found = self
            .passes
            .0
            .read()
            .iter()
            .find(|(_, it)| it.token.id == id)
            .map(|(hash, it)| (hash.clone(), it.clone()));
        let (hash, pass) =
            found.ok_or_else(|| Refusal::NotFound(format!("there is no token {id:?}")))?;
        pass.ended.cancel();
        self.space.keep_token(&hash, None).await?;
        self.passes.0.write().remove(&hash);
        Ok(pass.token.clone())
    }
}
