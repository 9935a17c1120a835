//! Who leads a space. A lease lapses when its revision has stood still for long enough by the
//! watcher's own steady clock, so no two clocks have to agree.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::sync::CancellationToken;

use super::{Cluster, Node};

pub const LEASE: Duration = Duration::from_secs(5);
const RENEWAL: Duration = Duration::from_secs(1);

#[derive(Default, Deserialize, Serialize)]
struct Lease {
    holder: Option<Node>,
    /// The node that it has been given up for.
    heir: Option<Node>,
}

fn key(space: &str) -> String {
    format!("lease.{space}")
}

/// A follower's view of one lease.
pub struct LeaseWatch {
    pub holder: Option<Node>,
    revision: u64,
    since: Instant,
}

impl LeaseWatch {
    pub fn new() -> LeaseWatch {
        LeaseWatch { holder: None, revision: u64::MAX, since: Instant::now() }
    }

    /// Takes the lease if it has been free for `hesitation`.
    pub async fn look(
        &mut self,
        cluster: &Arc<Cluster>,
        space: &str,
        hesitation: Duration,
    ) -> Result<Option<Arc<Tenure>>> {
        let (Lease { holder, heir }, revision) = cluster.get(&key(space)).await?;
        if std::mem::replace(&mut self.revision, revision) != revision {
            self.since = Instant::now();
        }
        self.holder = holder.filter(|holder| *holder != cluster.node);
        let is_anothers = self.holder.is_some() || heir.is_some_and(|heir| heir != cluster.node);
        let began = Instant::now();
        if began < self.since + hesitation + if is_anothers { LEASE } else { Duration::ZERO } {
            return Ok(None);
        }
        let tenure = Tenure {
            cluster: cluster.clone(),
            key: key(space),
            until: Mutex::new(began + LEASE),
            over: CancellationToken::new(),
        };
        self.holder = None;
        Ok(cluster.set(&tenure.key, &tenure.lease(), revision).await?.then(|| tenure.into()))
    }
}

/// A lease that this node holds.
pub struct Tenure {
    cluster: Arc<Cluster>,
    key: String,
    until: Mutex<Instant>,
    /// Once this is cancelled, nothing more is appended.
    pub over: CancellationToken,
}

impl Tenure {
    /// A node that was paused learns here that it is too late, before any task has run.
    pub fn holds(&self) -> bool {
        !self.over.is_cancelled() && Instant::now() < *self.until.lock()
    }

    /// Renews it until it is over, and tells how each attempt went.
    pub async fn keep(&self, tell: impl Fn(Result<()>)) {
        let renew = async {
            loop {
                sleep(RENEWAL).await;
                let (began, until) = (Instant::now(), *self.until.lock());
                match timeout_at(until, self.replace(self.lease())).await {
                    Ok(Ok(true)) if self.holds() => {
                        *self.until.lock() = began + LEASE;
                        tell(Ok(()));
                    }
                    Ok(Err(error)) if self.holds() => tell(Err(error)),
                    _ => return self.over.cancel(),
                }
            }
        };
        self.over.run_until_cancelled(renew).await;
    }

    /// Spares the others the wait. If it fails, the lease lapses all the same.
    pub async fn give_up(&self, heir: Option<Node>) {
        self.over.cancel();
        self.replace(Lease { holder: None, heir }).await.ok();
    }

    /// A renewal that timed out may have been stored, so the revision is read each time.
    async fn replace(&self, new: Lease) -> Result<bool> {
        let (old, revision) = self.cluster.get::<Lease>(&self.key).await?;
        Ok(old.holder.as_ref() == Some(&self.cluster.node)
            && self.cluster.set(&self.key, &new, revision).await?)
    }

    fn lease(&self) -> Lease {
        Lease { holder: Some(self.cluster.node.clone()), heir: None }
    }
}
