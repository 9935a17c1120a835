//! How this node stands with one space, and what requests wait for.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;
use utoipa::ToSchema;

use super::following::Turn;
use crate::cluster::{Cluster, Journal, Node, Tenure};
use crate::hub::{Hub, Spaces};
use crate::space::{Duty, WriteError};

/// How long a request waits for a space to have a leader, or for this node to catch up.
pub(super) const PATIENCE: Duration = Duration::from_secs(15);

/// Trouble that is younger than this may be a mere election, and requests wait for it to pass.
const GRACE: Duration = Duration::from_millis(1_500);

const FILES_DIFFER: &str =
    "this node's connector files differ from the cluster's, so it archives nothing";
const NAME_TAKEN: &str = "another running node has this name, so their owners' tokens work only at \
                          times on other nodes; give each its own `cluster.node`";

#[derive(Deserialize, Serialize, ToSchema)]
pub struct ClusterStatus {
    pub node: String,
    /// The node that leads the space, if that is known.
    pub leader: Option<String>,
    /// Why this node takes no writes.
    pub error: Option<String>,
    /// That its connector files differ, or that another node has its name.
    pub warning: Option<String>,
}

#[derive(Clone, Default)]
pub(super) struct Standing {
    /// Is there while this node's hub runs as the leader's.
    pub leading: Option<(Arc<Tenure>, Arc<Journal>)>,
    /// Another node.
    pub leader: Option<Node>,
    /// The hub is starting anew.
    pub is_switching: bool,
    /// The log that this node has a copy of.
    pub log: Option<String>,
    pub trouble: Option<String>,
    trouble_since: Option<Instant>,
    /// The latest of `asked` that came before a reading of the stream to its end.
    pub answered: u64,
    /// The node that the lead is to be handed to.
    pub heir: Option<Node>,
}

pub struct Member {
    pub(super) name: String,
    pub(super) cluster: Arc<Cluster>,
    pub(super) is_new: bool,
    pub(super) standing: watch::Sender<Standing>,
    /// How many reads have asked for the latest.
    pub(super) asked: AtomicU64,
    pub(super) wake: Notify,
    /// The stream could not be tidied.
    pub(super) untidy: Notify,
    pub(super) files_differ: Arc<AtomicBool>,
    pub(super) has_namesake: AtomicBool,
    pub(super) stop: CancellationToken,
    ended: CancellationToken,
}

impl Standing {
    pub fn leads(&self) -> bool {
        self.leading.as_ref().is_some_and(|(tenure, _)| tenure.holds())
    }

    pub fn follows(&self) -> bool {
        self.leading.is_none() && !self.is_switching
    }
}

pub(super) fn not_open() -> WriteError {
    WriteError::Unavailable("the space is not open on this node".into())
}

impl Member {
    pub(super) fn new(name: &str, cluster: Arc<Cluster>, is_new: bool) -> Member {
        let (standing, asked, wake, untidy, files_differ, stop, ended) = Default::default();
        Member {
            name: name.into(),
            cluster,
            is_new,
            standing,
            asked,
            wake,
            untidy,
            files_differ,
            has_namesake: AtomicBool::new(false),
            stop,
            ended,
        }
    }

    pub(super) async fn run(self: Arc<Member>, spaces: Arc<Spaces>) {
        let _ended = self.ended.clone().drop_guard();
        while let Some(turn) = self.stop.run_until_cancelled(self.follow(&spaces)).await {
            match turn {
                Turn::Lead(tenure) => self.lead(&spaces, tenure).await,
                Turn::Replace(staged) => {
                    self.close(&spaces).await;
                    self.tell(tokio::task::block_in_place(|| staged.replace()));
                }
                Turn::Reopen => self.close(&spaces).await,
                Turn::Delete => return self.delete_copy(&spaces).await,
            }
            if !self.stop.is_cancelled() && !self.standing.borrow().follows() {
                self.open_as_follower(&spaces).await.ok();
            }
        }
        self.close(&spaces).await;
    }

    pub(super) async fn end(&self) {
        self.stop.cancel();
        self.ended.cancelled().await;
    }

    /// Its last commit may fail, which a later leader makes up for.
    pub(super) async fn close(&self, spaces: &Spaces) {
        self.standing.send_modify(|it| (it.is_switching, it.leading) = (true, None));
        if let Some(Ok(hub)) = spaces.get(&self.name) {
            hub.stop().await.ok();
        }
    }

    pub(super) async fn open_as_follower(self: &Arc<Member>, spaces: &Spaces) -> Result<Arc<Hub>> {
        let opened = spaces.open(&self.name, Duty::Follow(self.clone()), Some(self.clone())).await;
        self.standing.send_modify(|it| (it.is_switching, it.heir) = (false, None));
        opened
    }

    async fn delete_copy(&self, spaces: &Spaces) {
        tracing::info!("the space {} has been deleted from the cluster", self.name);
        self.close(spaces).await;
        self.tell(spaces.remove_folder(&self.name));
        spaces.fleet.iter().for_each(|fleet| drop(fleet.members.write().remove(&self.name)));
    }

    /// Trouble is logged when it begins and when it ends.
    pub(super) fn tell(&self, outcome: Result<()>) {
        let (name, trouble) = (&self.name, outcome.err().map(|error| format!("{error:#}")));
        match (self.standing.borrow().trouble.is_some(), &trouble) {
            (false, Some(trouble)) => {
                tracing::warn!("the space {name} takes no writes here: {trouble}")
            }
            (true, None) => tracing::info!("the space {name} is in step with the cluster"),
            _ => {}
        }
        self.standing.send_modify(|it| {
            it.trouble_since =
                trouble.as_ref().map(|_| it.trouble_since.unwrap_or_else(Instant::now));
            it.trouble = trouble;
        });
    }

    pub fn leads(&self) -> bool {
        self.standing.borrow().leads()
    }

    pub(in crate::hub) fn status(&self) -> ClusterStatus {
        let (standing, node) = (self.standing.borrow(), self.cluster.node.name.clone());
        let other = standing.leader.as_ref().map(|leader| leader.name.clone());
        let warnings = [(&*self.files_differ, FILES_DIFFER), (&self.has_namesake, NAME_TAKEN)];
        ClusterStatus {
            leader: standing.leads().then(|| node.clone()).or(other),
            node,
            error: standing.trouble.clone(),
            warning: warnings
                .iter()
                .find(|(holds, _)| holds.load(SeqCst))
                .map(|(_, it)| (*it).into()),
        }
    }

    /// Waits until there is one, unless JetStream is in trouble. None is this node.
    pub(super) async fn leader(&self) -> Result<Option<Node>, WriteError> {
        let is_known = |it: &Standing| it.leads() || (it.follows() && it.leader.is_some());
        let standing = self.until(|it| is_known(it) && it.trouble.is_none(), true).await;
        self.cluster.check_connection()?;
        match &standing.trouble {
            Some(trouble) => Err(WriteError::Unavailable(trouble.as_str().into())),
            None if !is_known(&standing) => {
                Err(WriteError::Unavailable("no node leads the space".into()))
            }
            None => Ok(standing.leader.filter(|_| standing.leading.is_none())),
        }
    }

    /// Waits until this node has all that was acknowledged before, on any node. Without a quorum, what
    /// it has will do. Tells whether it is fit to be read.
    pub async fn catch_up(&self) -> bool {
        let asked = self.asked.fetch_add(1, SeqCst) + 1;
        self.wake.notify_one();
        let is_level = |it: &Standing| {
            let is_best_there_is = it.trouble.is_some() && it.log.is_some();
            it.leads() || (it.follows() && (it.answered >= asked || is_best_there_is))
        };
        self.until_open().await;
        is_level(&self.until(is_level, true).await)
    }

    /// Waits until the hub is not starting anew.
    pub async fn until_open(&self) {
        self.until(|it| it.leads() || it.follows(), false).await;
    }

    /// Waits until no stream has what has been erased so far.
    pub(in crate::hub) async fn until_clean(&self) -> Result<(), WriteError> {
        let unfinished =
            || WriteError::Unfinished("the cluster's stream has yet to be replaced".into());
        let (tenure, journal) = self.standing.borrow().leading.clone().ok_or_else(unfinished)?;
        let mut is_clean = journal.is_clean.subscribe();
        self.wake.notify_one();
        tokio::select! {
            _ = is_clean.wait_for(|it| *it) => Ok(()),
            () = tenure.over.cancelled() => Err(unfinished()),
            () = self.untidy.notified() => Err(unfinished()),
        }
    }

    /// Gives how things stand when the condition is met, or when it has been waited for long enough.
    async fn until(&self, is_met: impl Fn(&Standing) -> bool, heeds_trouble: bool) -> Standing {
        let (mut changes, latest) = (self.standing.subscribe(), Instant::now() + PATIENCE);
        loop {
            let standing = changes.borrow_and_update().clone();
            let trouble = standing.trouble_since.filter(|_| heeds_trouble);
            let deadline = trouble.map_or(latest, |since| latest.min(since + GRACE));
            if is_met(&standing) || timeout_at(deadline, changes.changed()).await.is_err() {
                return standing;
            }
        }
    }
}
