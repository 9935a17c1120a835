//! What all nodes have to agree on, as one value in the bucket.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Cluster, Stream};

const KEY: &str = "registry";

#[derive(Clone, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Registry {
    /// Where a node that has nothing of a space begins.
    pub spaces: BTreeMap<String, Stream>,
    /// The logs of deleted spaces, by which a node that was away knows to delete its copy.
    pub deleted: BTreeSet<String>,
    /// A digest of the connector files that each space is meant to have.
    pub files: BTreeMap<String, u64>,
    /// The hash of each node's owner's token.
    pub owners: BTreeMap<String, String>,
}

impl Cluster {
    pub async fn registry(&self) -> Result<Registry> {
        Ok(self.get(KEY).await?.0)
    }

    /// `change` is run again if another node came between. Gives the registry as it then is.
    pub async fn register(&self, change: impl Fn(&mut Registry)) -> Result<Registry> {
        loop {
            let (old, revision) = self.get::<Registry>(KEY).await?;
            let mut new = old.clone();
            change(&mut new);
            if new == old || self.set(KEY, &new, revision).await? {
                return Ok(new);
            }
        }
    }

    pub async fn delete_space(&self, space: &str) -> Result<()> {
        let Some(stream) = self.registry().await?.spaces.remove(space) else { return Ok(()) };
        let delete = |registry: &mut Registry| {
            registry.spaces.retain(|_, other| other.log != stream.log);
            registry.files.remove(space);
            registry.deleted.insert(stream.log.clone());
        };
        self.register(delete).await?;
        self.delete_streams(&stream.log, |_| true).await
    }
}
