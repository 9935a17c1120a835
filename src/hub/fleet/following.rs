//! Keeping this node's copy of a space level with the stream, and watching for the lead to fall free.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use async_nats::Subscriber;
use futures_util::StreamExt;
use tokio::time::{Instant, sleep, sleep_until};

use super::Member;
use crate::cluster::{Astray, Gone, LEASE, LeaseWatch, Position, Tenure};
use crate::hub::backup::KEPT_FOLDERS;
use crate::hub::{Hub, Spaces};
use crate::space::{DEFAULT_SPACE, Staged};

/// How often the lease is looked at, and the stream if nothing says to.
const LOOK: Duration = Duration::from_millis(400);
const REOPEN: Duration = Duration::from_secs(15);

/// What ends a spell of following.
pub(super) enum Turn {
    Lead(Arc<Tenure>),
    /// The stream has gone on without this node, or it has no copy yet.
    Replace(Staged),
    Reopen,
    Delete,
}

struct Follower<'a> {
    member: &'a Member,
    spaces: &'a Spaces,
    hub: Arc<Hub>,
    lease: LeaseWatch,
    next_look: Instant,
    hesitation: Duration,
    /// None until the copy is known to be of the cluster's log.
    commits: Option<Subscriber>,
    is_stream_gone: bool,
}

impl Member {
    pub(super) async fn follow(&self, spaces: &Spaces) -> Turn {
        let hub = match spaces.get(&self.name).unwrap_or(Err(String::new())) {
            Ok(hub) => hub,
            Err(why) => {
                self.tell(Err(anyhow!(why)));
                sleep(REOPEN).await;
                return Turn::Reopen;
            }
        };
        let (lease, next_look) = (LeaseWatch::new(), Instant::now());
        let mut follower = Follower {
            member: self,
            spaces,
            hub,
            lease,
            next_look,
            hesitation: if self.standing.borrow().trouble.is_some() {
                2 * LOOK
            } else {
                Duration::ZERO
            },
            commits: None,
            is_stream_gone: false,
        };
        loop {
            match follower.step().await {
                Ok(Some(turn)) => return turn,
                Ok(None) => follower.wait().await,
                Err(error) => follower.fail(error).await,
            }
        }
    }

    /// Gives the stream's end.
    pub(super) async fn pull(&self, hub: &Hub) -> Result<Position> {
        let position = Position::of(&hub.space)?.ok_or(Gone)?;
        let pulled = self.cluster.pull(&hub.space, position).await;
        if hub.space.has_new_access() {
            hub.reload_access()?;
        }
        pulled
    }
}

impl Follower<'_> {
    async fn step(&mut self) -> Result<Option<Turn>> {
        let (member, asked) = (self.member, self.member.asked.load(SeqCst));
        if self.commits.is_none()
            && let Some(turn) = self.attach().await?
        {
            return Ok(Some(turn));
        }
        member.pull(&self.hub).await?;
        member.standing.send_modify(|it| it.answered = asked);
        if self.next_look > Instant::now() {
            return Ok(None);
        }
        // A node with the right files should come first, and so should one that has not just failed.
        let hesitation = if member.files_differ.load(SeqCst) { LEASE / 2 } else { self.hesitation };
        let tenure = self.lease.look(&member.cluster, &member.name, hesitation).await?;
        self.next_look = Instant::now() + LOOK;
        member.standing.send_modify(|it| it.leader.clone_from(&self.lease.holder));
        member.tell(Ok(()));
        Ok(tenure.map(Turn::Lead))
    }

    async fn wait(&mut self) {
        let Some(commits) = &mut self.commits else { return };
        tokio::select! {
            _ = commits.next() => {}
            () = self.member.wake.notified() => {}
            () = sleep_until(self.next_look) => {}
        }
    }

    async fn fail(&mut self, error: anyhow::Error) {
        if error.is::<Astray>() {
            self.mark_astray().await.ok();
        }
        // A stream that has been replaced is no trouble, unless nothing stands in its place.
        let is_first_sign = error.is::<Gone>() && !self.is_stream_gone;
        (self.is_stream_gone, self.commits, self.next_look) =
            (error.is::<Gone>(), None, Instant::now());
        if !is_first_sign {
            self.member.tell(Err(error));
            sleep(LOOK).await;
        }
    }

    /// The copy must then outlast the stream, as it may be all that is left of some writes.
    async fn mark_astray(&self) -> Result<()> {
        let Some(mut own) = Position::of(&self.hub.space)?.filter(|own| !own.is_astray) else {
            return Ok(());
        };
        own.is_astray = true;
        Ok(self.hub.space.apply(own.as_record()?).await?)
    }

    /// Sees how this node's copy stands to the cluster's. Nothing is discarded that the cluster never had.
    async fn attach(&mut self) -> Result<Option<Turn>> {
        let (Member { name, cluster, is_new, standing, .. }, space) =
            (self.member, &self.hub.space);
        let own_log = |own: &Option<Position>| own.as_ref().map(|own| own.stream.log.clone());
        standing.send_modify(|it| {
            it.log = it.log.take().or(own_log(&Position::of(space).ok().flatten()))
        });
        let fleet = self.spaces.fleet.as_ref().context("this hub is in no cluster")?;
        let mut registry = fleet.enter(&self.spaces.owner).await?;
        if own_log(&Position::of(space)?).is_some_and(|log| registry.deleted.contains(&log)) {
            return Ok(Some(Turn::Delete));
        }
        if !registry.spaces.contains_key(name) {
            if !(*is_new || name == DEFAULT_SPACE || space.read().seq() > 0) {
                let has_files =
                    KEPT_FOLDERS.iter().any(|it| self.spaces.folder.space(name).join(it).exists());
                ensure!(!has_files, "the cluster has no space {name} yet");
                return Ok(Some(Turn::Delete));
            }
            cluster.seed(space, name).await?;
            registry = cluster.registry().await?;
        }
        let Some(stream) = registry.spaces.remove(name) else { bail!(Gone) };
        match Position::of(space)?.filter(|own| own.stream.log == stream.log) {
            Some(own) if !(self.is_stream_gone && own.stream.generation < stream.generation) => {
                cluster.check_reach(&own).await?;
                self.commits = Some(cluster.follow_commits(&stream).await?);
                standing.send_modify(|it| it.log = Some(stream.log));
                self.spaces.compare_files(self.member, &registry);
                return Ok(None);
            }
            Some(own) => ensure!(!own.is_astray, Astray),
            None => ensure!(
                space.read().is_empty(),
                "this node and the cluster each have a space {name}, and they are not the same; \
                 move this node's away to take the cluster's"
            ),
        }
        tracing::info!("fetching the space {name} from the cluster");
        Ok(Some(Turn::Replace(cluster.download(stream, &self.spaces.folder.space(name)).await?)))
    }
}
