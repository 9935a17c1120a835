//! Whether a space writes its own log, and what a cluster asks of one.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::Result;
use futures_util::future::BoxFuture;

use super::job::Job;
use super::{Space, WriteError, erasure};
use crate::store::{Record, Replica};

/// The operational value that says how far a copy has followed a cluster's log.
pub const POSITION: &str = "cluster/position";

#[derive(Clone)]
pub enum Duty {
    Alone,
    Lead {
        replica: Arc<dyn Replica>,
        /// While this is set, nothing is archived.
        spares: Arc<AtomicBool>,
    },
    /// It decides nothing, and only applies what it is given.
    Follow(Arc<dyn Upstream>),
}

/// A follower's way to its leader.
pub trait Upstream: Send + Sync {
    fn keep(&self, key: String, value: Option<Vec<u8>>) -> BoxFuture<'_, Result<(), WriteError>>;
}

/// For a follower that has no leader, such as a stopped hub's space that is only to be read.
impl Upstream for () {
    fn keep(&self, _: String, _: Option<Vec<u8>>) -> BoxFuture<'_, Result<(), WriteError>> {
        Box::pin(async { Err(not_leading()) })
    }
}

impl Duty {
    pub fn follows(&self) -> bool {
        matches!(self, Duty::Follow(_))
    }
}

pub(super) fn not_leading() -> WriteError {
    WriteError::Unavailable("this node does not lead the space".into())
}

/// Whether it logs an erasure or a thinning.
pub fn begins_scrub(record: &Record) -> bool {
    record.state.keys().any(|key| key.starts_with(erasure::PREFIX))
}

impl Space {
    /// For a follower. Answers once it is durable and visible.
    pub async fn apply(&self, record: Record) -> Result<(), WriteError> {
        self.submit(|reply| Job::Apply { record, reply }).await.await.map(drop)
    }

    /// Sets an operational value, or deletes it.
    pub async fn keep(&self, key: String, value: Option<Vec<u8>>) -> Result<(), WriteError> {
        match &self.shared.duty {
            Duty::Follow(upstream) => upstream.keep(key, value).await,
            _ => self.submit(|reply| Job::Keep { key, value, reply }).await.await.map(drop),
        }
    }

    pub fn kept_value(&self, key: &str) -> Result<Option<Vec<u8>>> {
        self.shared.log.value(key)
    }

    /// Makes a commit, though it may have nothing in it.
    pub async fn commit_now(&self) -> Result<(), WriteError> {
        self.keep(POSITION.into(), None).await
    }

    pub fn follows(&self) -> bool {
        self.shared.duty.follows()
    }
}
