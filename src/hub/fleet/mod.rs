//! This node's part in a cluster. Each space has a `Member`, whose task follows the space or leads it,
//! and starts the space's `Hub` anew whenever that changes.

mod following;
mod leading;
mod member;
mod requests;
mod rounds;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use futures_util::future::join_all;
use parking_lot::RwLock;

pub use member::{ClusterStatus, Member};
pub use requests::{HttpMessage, Passed};

use super::{Hub, Owner, Spaces};
use crate::cluster::{Cluster, ClusterSettings, Registry};
use crate::space::{WriteError, clock};

pub struct Fleet {
    cluster: Arc<Cluster>,
    members: RwLock<BTreeMap<String, Arc<Member>>>,
    /// As last read.
    registry: RwLock<Registry>,
}

impl Fleet {
    pub(super) async fn connect(settings: &ClusterSettings) -> Result<Fleet> {
        let (members, registry) = Default::default();
        Ok(Fleet { cluster: Cluster::connect(settings).await?, members, registry })
    }

    pub fn member(&self, space: &str) -> Option<Arc<Member>> {
        self.members.read().get(space).cloned()
    }

    pub fn members(&self) -> Vec<Arc<Member>> {
        self.members.read().values().cloned().collect()
    }

    /// Reads the registry, and sees that it has this node's owner.
    async fn enter(&self, owner: &Owner) -> Result<Registry> {
        let enter =
            |it: &mut Registry| it.enter_owner(&self.cluster.node.name, owner.hash(), clock::now());
        let registry = self.cluster.register(enter).await?;
        self.registry.write().clone_from(&registry);
        Ok(registry)
    }

    /// The owner of any node is the owner of all.
    pub(super) fn has_owner(&self, hash: &str) -> bool {
        self.registry.read().has_owner(hash, clock::now())
    }

    /// Opens this node's copy of a space, as a follower's. One that `is_new` may become the cluster's
    /// though it is empty.
    pub(super) async fn enlist(
        &self,
        spaces: &Arc<Spaces>,
        name: &str,
        is_new: bool,
    ) -> Result<Arc<Hub>> {
        let member = Arc::new(Member::new(name, self.cluster.clone(), is_new));
        let opened = member.open_as_follower(spaces).await;
        self.members.write().insert(name.into(), member.clone());
        tokio::spawn(member.run(spaces.clone()));
        opened
    }

    /// Gives the space once it can be written to.
    pub(super) async fn create(
        &self,
        spaces: &Arc<Spaces>,
        name: &str,
    ) -> Result<Arc<Hub>, WriteError> {
        self.enlist(spaces, name, true).await?;
        let member = self.member(name).ok_or_else(member::not_open)?;
        member.leader().await?;
        spaces.get(name).and_then(Result::ok).ok_or_else(member::not_open)
    }

    /// The other nodes delete their copies when they hear of it.
    pub(super) async fn delete(&self, name: &str) -> Result<()> {
        self.cluster.delete_space(name).await?;
        let member = self.members.write().remove(name);
        if let Some(member) = member {
            member.end().await;
        }
        Ok(())
    }

    pub(super) async fn stop(&self) {
        join_all(self.members().iter().map(|member| member.end())).await;
    }
}
