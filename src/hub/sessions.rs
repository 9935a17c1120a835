//! A browser's session stands for the token that it signed in with, and ends with that token. Its
//! cookie is no token: a cookie goes to every port of a host.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use foldhash::HashMap;
use parking_lot::Mutex;

use super::tokens::{Pass, hash};
use super::{Hub, Spaces};
use crate::connector::random_hex;
use crate::space::{Session, Space, WriteError, clock};

pub const SESSION_LIFE: Duration = Duration::from_secs(30 * 86_400);
const CODE_LIFE: Duration = Duration::from_secs(600);

/// For each token. One more ends its oldest.
const SESSIONS_MAX: usize = 20;

/// A space's, by the hash of each one's secret.
pub(super) struct Sessions(Mutex<HashMap<String, Session>>);

/// The sign-in codes that have not been used, by their hashes, each with its token's hash.
#[derive(Default)]
pub(super) struct Codes(Mutex<HashMap<String, (String, Instant)>>);

impl Sessions {
    pub fn load(space: &Space) -> Result<Sessions> {
        Ok(Sessions(Mutex::new(space.sessions()?.into_iter().collect())))
    }

    pub fn reload(&self, space: &Space) -> Result<()> {
        let mut sessions = self.0.lock();
        *sessions = space.sessions()?.into_iter().collect();
        Ok(())
    }
}

fn new_secret() -> Result<String, WriteError> {
    Ok(random_hex(24)?)
}

fn has_expired(session: &Session) -> bool {
    session.began.plus(SESSION_LIFE) < clock::now()
}

impl Hub {
    /// Gives its secret.
    pub async fn begin_session(&self, pass: &Pass) -> Result<String, WriteError> {
        let mut all = Vec::from_iter(self.sessions.0.lock().clone());
        all.sort_by_key(|(_, session)| std::cmp::Reverse(session.began));
        let surplus = all.iter().filter(|(_, it)| it.token == pass.hash).skip(SESSIONS_MAX - 1);
        for (old, _) in surplus.chain(all.iter().filter(|(_, session)| has_expired(session))) {
            self.drop_session(old).await?;
        }
        let (secret, session) =
            (new_secret()?, Session { token: pass.hash.clone(), began: clock::now() });
        self.space.keep_session(&hash(&secret), Some(&session)).await?;
        self.sessions.0.lock().insert(hash(&secret), session);
        Ok(secret)
    }

    pub async fn end_session(&self, secret: &str) -> Result<(), WriteError> {
        self.drop_session(&hash(secret)).await
    }

    async fn drop_session(&self, hash: &str) -> Result<(), WriteError> {
        let outcome = self.space.keep_session(hash, None).await;
        self.sessions.0.lock().remove(hash);
        outcome
    }
}

impl Spaces {
    pub fn holder_of_session(&self, secret: &str) -> Option<(Arc<Hub>, Arc<Pass>)> {
        let (hash, slots) = (hash(secret), self.slots());
        let session =
            slots.values().flatten().find_map(|hub| hub.sessions.0.lock().get(&hash).cloned());
        self.holder_of_hash(&session.filter(|session| !has_expired(session))?.token)
    }

    /// It signs a browser in with that token, once and within ten minutes. None is the hub's owner.
    pub fn sign_in_code(&self, pass: Option<&Pass>) -> Result<String, WriteError> {
        let token = pass.map_or_else(|| self.owner.hash(), |pass| pass.hash.clone());
        let (code, mut codes) = (new_secret()?, self.codes.0.lock());
        codes.retain(|_, (_, made)| made.elapsed() < CODE_LIFE);
        if codes.values().filter(|(own, _)| *own == token).count() >= SESSIONS_MAX {
            codes.retain(|_, (own, _)| *own != token);
        }
        codes.insert(hash(&code), (token, Instant::now()));
        Ok(code)
    }

    pub fn redeem(&self, code: &str) -> Option<(Arc<Hub>, Arc<Pass>)> {
        let (token, made) = self.codes.0.lock().remove(&hash(code))?;
        self.holder_of_hash(&token).filter(|_| made.elapsed() < CODE_LIFE)
    }
}
