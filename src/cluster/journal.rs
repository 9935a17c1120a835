//! The leader's side of a stream: each commit goes there before it goes into the local log.

use std::sync::Arc;

use anyhow::{Result, ensure};
use async_nats::Subscriber;
use tokio::runtime::Handle;
use tokio::sync::{Mutex, watch};
use tokio::task::block_in_place;

use super::stream::Entry;
use super::{Cluster, Position, Registry, Stream, Tenure};
use crate::space::{Record, Replica, Snapshot, Space};

/// A stream of so many small commits is worth replacing with a snapshot, which is repacked.
const MESSAGES_MAX: u64 = 500_000;

pub struct Journal {
    cluster: Arc<Cluster>,
    tenure: Arc<Tenure>,
    /// Is held from before a commit is sent until it is in the local log too.
    position: Mutex<Position>,
    /// Whether no stream that is left has anything that was erased.
    pub is_clean: watch::Sender<bool>,
    runtime: Handle,
}

impl Replica for Journal {
    fn commit(&self, record: Record, store: &dyn Fn(&Record) -> Result<()>) -> Result<()> {
        let position = &mut *self.position.blocking_lock();
        ensure!(self.tenure.holds(), "this node no longer leads the space");
        let outcome =
            self.runtime.block_on(self.cluster.commit(position, record)).and_then(|it| store(&it));
        if position.is_stale {
            self.is_clean.send_replace(false);
        }
        // Only by following the stream can this node learn how that ended.
        outcome.inspect_err(|_| self.tenure.over.cancel())
    }
}

impl Journal {
    pub fn new(cluster: &Arc<Cluster>, tenure: &Arc<Tenure>, position: Position) -> Journal {
        let (cluster, tenure, position) = (cluster.clone(), tenure.clone(), Mutex::new(position));
        // The last leader may have left an old stream behind.
        Journal {
            cluster,
            tenure,
            position,
            is_clean: watch::Sender::new(false),
            runtime: Handle::current(),
        }
    }

    /// Moves the log if that is due, and deletes the streams that it has left.
    pub async fn tidy(&self, space: &Space, name: &str) -> Result<()> {
        let Position { stream, seq, is_stale, .. } = self.position.lock().await.clone();
        if is_stale || seq > MESSAGES_MAX {
            space.until_erased().await?;
            self.move_to(stream.next()?, space).await?;
        } else if *self.is_clean.borrow() {
            return Ok(());
        }
        let stream = self.position.lock().await.stream.clone();
        let point = |registry: &mut Registry| {
            let is_behind =
                |old: &&mut Stream| old.log == stream.log && old.generation < stream.generation;
            if let Some(old) = registry.spaces.get_mut(name).filter(is_behind) {
                old.clone_from(&stream);
            }
        };
        self.cluster.register(point).await?;
        // A later generation may be the work of a later leader.
        let own = self.cluster.name_of(&stream);
        self.cluster
            .delete_streams(&stream.log, |(generation, name)| {
                generation <= stream.generation && name != own
            })
            .await?;
        self.cluster.sweep().await?;
        let position = self.position.lock().await;
        self.is_clean.send_replace(!position.is_stale);
        Ok(())
    }

    /// Commits go on to the old stream meanwhile, but for the last piece.
    async fn move_to(&self, stream: Stream, space: &Space) -> Result<()> {
        self.cluster
            .delete_streams(&stream.log, |(generation, _)| {
                generation == stream.generation && self.tenure.holds()
            })
            .await?;
        let (mut snapshot, mut new) = (space.snapshot().await?, Position::start_of(stream));
        self.cluster.create_stream(&new.stream).await?;
        while let Some(piece) = block_in_place(|| snapshot.next_piece_but_last())? {
            self.cluster.append(&mut new, &Entry::Piece(piece)).await?;
        }
        let mut position = self.position.lock().await;
        self.cluster.finish_snapshot(snapshot, &mut new).await?;
        let moved = Entry::Moved { previous: position.mark, to: new };
        let outcome = self.cluster.append(&mut position, &moved).await;
        outcome.inspect_err(|_| self.tenure.over.cancel())?;
        drop(position);
        // This stores the new position here, and has the followers read on before the old stream goes.
        space.commit_now().await?;
        tokio::time::sleep(std::time::Duration::from_millis(500)).await;
        Ok(())
    }
}

impl Cluster {
    /// Gives the record with its new position in it.
    pub(super) async fn commit(&self, position: &mut Position, record: Record) -> Result<Record> {
        let entry = Entry::Commit { previous: position.mark, record };
        self.append(position, &entry).await?;
        self.client.publish(self.head_subject(&position.stream), "".into()).await.ok();
        let Entry::Commit { mut record, .. } = entry else {
            unreachable!("it was made just above")
        };
        position.put_in(&mut record).map(|()| record)
    }

    /// Has a message after each commit. Some may be lost, so a follower also looks by itself.
    pub async fn follow_commits(&self, stream: &Stream) -> Result<Subscriber> {
        Ok(self.client.subscribe(self.head_subject(stream)).await?)
    }

    fn head_subject(&self, stream: &Stream) -> String {
        format!("{}.head.{}", self.name, stream.log)
    }

    /// Makes this node's copy of a space the cluster's, unless another node's has come first.
    pub async fn seed(&self, space: &Space, name: &str) -> Result<()> {
        let mut position = Position::start_of(Stream::first(name)?);
        let stream = position.stream.clone();
        let seed = async {
            self.create_stream(&stream).await?;
            self.finish_snapshot(space.snapshot().await?, &mut position).await?;
            anyhow::Ok(space.apply(position.as_record()?).await?)
        };
        let seeded = seed.await;
        let claim = |registry: &mut Registry| {
            _ = registry.spaces.entry(name.into()).or_insert(stream.clone())
        };
        match seeded {
            Ok(()) => self.register(claim).await.map(drop),
            Err(error) => self.delete_streams(&stream.log, |_| true).await.and(Err(error)),
        }
    }

    async fn finish_snapshot(&self, mut snapshot: Snapshot, position: &mut Position) -> Result<()> {
        let mut is_stale = false;
        while let Some(piece) = block_in_place(|| snapshot.next_piece())? {
            is_stale |= piece.has_scrubs();
            self.append(position, &Entry::Piece(piece)).await?;
        }
        self.append(position, &Entry::Begun { is_stale }).await
    }
}
