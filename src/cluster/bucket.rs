//! The cluster's key-value bucket, whose values are JSON and change only from a known revision.

use std::fmt::Display;

use anyhow::{Context, Result, anyhow};
use async_nats::jetstream::kv::{Store, UpdateErrorKind};
use async_nats::jetstream::stream::{Config, DiscardPolicy};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Cluster;

/// The client's errors spell out their causes, so a chain would say each twice.
pub(super) fn no_quorum(error: impl Display) -> anyhow::Error {
    anyhow!("JetStream does not answer, and may have no quorum: {error}")
}

impl Cluster {
    /// The default, at revision 0, for a key that has never been set.
    pub(super) async fn get<T: DeserializeOwned + Default>(&self, key: &str) -> Result<(T, u64)> {
        match self.bucket().await?.entry(key).await.map_err(no_quorum)? {
            Some(entry) => Ok((serde_json::from_slice(&entry.value)?, entry.revision)),
            None => Ok((T::default(), 0)),
        }
    }

    /// Tells whether the key was still at that revision.
    pub(super) async fn set(
        &self,
        key: &str,
        value: &impl Serialize,
        revision: u64,
    ) -> Result<bool> {
        match self.bucket().await?.update(key, serde_json::to_vec(value)?.into(), revision).await {
            Err(error) if error.kind() == UpdateErrorKind::WrongLastRevision => Ok(false),
            outcome => outcome.map(|_| true).map_err(no_quorum),
        }
    }

    /// The client's own way to make a bucket needs a newer server than some systems have. Nor are
    /// direct reads wanted, as a server that has fallen behind would answer them.
    async fn bucket(&self) -> Result<&Store> {
        self.check_connection()?;
        let open = async || {
            let config = Config {
                name: format!("KV_{}", self.name),
                subjects: vec![format!("$KV.{}.>", self.name)],
                max_messages_per_subject: 1,
                discard: DiscardPolicy::New,
                allow_rollup: true,
                num_replicas: self.replicas,
                ..Config::default()
            };
            self.jetstream.get_or_create_stream(config).await?;
            anyhow::Ok(self.jetstream.get_key_value(&self.name).await?)
        };
        self.bucket
            .get_or_try_init(open)
            .await
            .context("JetStream cannot give the cluster's bucket")
    }
}
