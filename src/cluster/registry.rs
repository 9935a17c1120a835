//! What all nodes have to agree on, as one value in the bucket.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Cluster, Stream};
use crate::model::Timestamp;

const KEY: &str = "registry";

const OWNER_LIFE: Duration = Duration::from_hours(7 * 24);
const OWNER_RENEWAL: Duration = Duration::from_hours(1);

#[derive(Clone, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Registry {
    /// Where a node that has nothing of a space begins.
    pub spaces: BTreeMap<String, Stream>,
    /// The logs of deleted spaces, by which a node that was away knows to delete its copy.
    pub deleted: BTreeSet<String>,
    /// A digest of the connector files that each space is meant to have.
    pub files: BTreeMap<String, u64>,
    /// The hash of each node's owner's token, and about when that node was last running.
    owners: BTreeMap<String, (String, Timestamp)>,
}

impl Registry {
    /// The token of a node that has long been gone opens nothing.
    pub fn has_owner(&self, hash: &str, now: Timestamp) -> bool {
        self.owners.values().any(|(owner, seen)| owner == hash && now.since(*seen) < OWNER_LIFE)
    }

    pub fn enter_owner(&mut self, node: &str, hash: String, now: Timestamp) {
        let is_fresh = |(own, seen): &(String, Timestamp)| {
            *own == hash && now.since(*seen).max(seen.since(now)) < OWNER_RENEWAL
        };
        if !self.owners.get(node).is_some_and(is_fresh) {
            self.owners.insert(node.into(), (hash, now));
        }
    }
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
        self.sweep().await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_owner_lasts_until_its_node_has_another_or_has_been_gone_for_a_week() {
        let (mut registry, day) =
            (Registry::default(), |days: u64| Timestamp(0).plus(Duration::from_hours(24 * days)));
        registry.enter_owner("attic", "old".into(), day(0));
        assert!(registry.has_owner("old", day(6)) && !registry.has_owner("old", day(8)));
        registry.enter_owner("attic", "old".into(), day(5));
        assert!(registry.has_owner("old", day(8)));
        registry.enter_owner("attic", "new".into(), day(5));
        assert!(!registry.has_owner("old", day(5)));
    }
}
