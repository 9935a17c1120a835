//! A follower's side of a stream. It asks for messages by number, so no consumer has to outlive a server.

use std::collections::VecDeque;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use async_nats::jetstream::ErrorCode;
use async_nats::jetstream::stream::RawMessageErrorKind;
use bytes::Bytes;
use futures_util::future::join_all;
use tokio::task::block_in_place;

use super::bucket::no_quorum;
use super::stream::{Entry, VERSION};
use super::{Cluster, Parts, Position, Stream};
use crate::space::{Record, Restoration, Space, Staged};

/// It asks for one message, and for twice as many each time that all were there.
const WINDOW_MAX: u64 = 16;

/// Commits are stored together up to about this size.
const RECORD_BYTES: usize = 1 << 20;

#[derive(Debug, thiserror::Error)]
#[error("JetStream has lost commits that this node has")]
pub struct Astray;

#[derive(Debug, thiserror::Error)]
#[error("JetStream no longer has the stream that this node follows")]
pub struct Gone;

struct Tail<'a> {
    cluster: &'a Cluster,
    position: Position,
    /// The last message that was taken. It is past the position while an entry is incomplete.
    seen: u64,
    fetched: VecDeque<Bytes>,
    window: u64,
}

impl Cluster {
    /// Applies all that the stream has to this node's copy.
    pub async fn pull(&self, space: &Space, position: Position) -> Result<Position> {
        let mut tail = Tail::new(self, position);
        while let Some(record) = tail.next_record().await? {
            space.apply(record).await?;
        }
        // The next entry comes after any parts that a leader left without their last.
        Ok(Position { seq: tail.seen, ..tail.position })
    }

    /// Fails if the stream ends before the position.
    pub async fn check_reach(&self, position: &Position) -> Result<()> {
        let mut tail = Tail { seen: position.seq - 1, ..Tail::new(self, position.clone()) };
        tail.next_message().await?.map(drop).ok_or(Astray.into())
    }

    /// An empty commit, after which no earlier leader can append. `end` is from [`Cluster::pull`].
    pub async fn claim(&self, space: &Space, mut end: Position) -> Result<Position> {
        space.apply(self.commit(&mut end, Record::default()).await?).await?;
        Ok(end)
    }

    /// Makes a new copy of a space from the snapshot that a stream begins with.
    pub async fn download(&self, stream: Stream, space: &Path) -> Result<Staged> {
        let (staged, mut tail) =
            (Staged::beside(space)?, Tail::new(self, Position::start_of(stream)));
        let mut log = Restoration::begin(&staged.folder())?;
        loop {
            match tail.next_entry().await? {
                Some((Entry::Piece(piece), _)) => block_in_place(|| log.add(piece))?,
                Some((Entry::Begun { .. }, _)) if log.is_whole => break,
                _ => bail!("the stream does not begin with a whole snapshot"),
            }
        }
        block_in_place(|| {
            log.finish(&tail.position.as_record()?.state)?;
            crate::space::rebuild(&staged.folder(), &mut |_, _| {})
        })?;
        Ok(staged)
    }
}

impl Tail<'_> {
    fn new(cluster: &Cluster, position: Position) -> Tail<'_> {
        Tail { cluster, seen: position.seq, position, fetched: VecDeque::new(), window: 1 }
    }

    /// The next commits as one, with the position after them.
    async fn next_record(&mut self) -> Result<Option<Record>> {
        let (mut all, mut bytes) = (Record::default(), 0);
        while bytes < RECORD_BYTES {
            let mark = self.position.mark;
            let Some((entry, size)) = self.next_entry().await? else { break };
            bytes += size;
            match entry {
                Entry::Commit { previous, mut record } if previous == mark => {
                    all.blocks.append(&mut record.blocks);
                    all.state.append(&mut record.state);
                }
                Entry::Moved { previous, .. } if previous == mark => {
                    *self = Tail::new(self.cluster, self.position.clone())
                }
                _ => bail!(Astray),
            }
        }
        self.position.is_astray &= bytes == 0;
        self.position.put_in(&mut all)?;
        Ok((bytes > 0).then_some(all))
    }

    /// With its size.
    async fn next_entry(&mut self) -> Result<Option<(Entry, usize)>> {
        let mut parts = Parts::default();
        // What was seen of an incomplete entry is read again, as the rest may have come since.
        if self.seen != self.position.seq {
            *self = Tail::new(self.cluster, self.position.clone());
        }
        while let Some(message) = self.next_message().await? {
            let Some(bytes) = parts.add(&message).context(Astray)? else { continue };
            ensure!(
                bytes.first() == Some(&VERSION),
                "another node has a newer Cairn, so upgrade this one"
            );
            let entry =
                postcard::from_bytes(&bytes[1..]).context("an entry of the stream is damaged")?;
            self.position.pass(&entry, &bytes, self.seen);
            return Ok(Some((entry, bytes.len())));
        }
        Ok(None)
    }

    async fn next_message(&mut self) -> Result<Option<Bytes>> {
        if self.fetched.is_empty() {
            self.fetch().await?;
        }
        Ok(self.fetched.pop_front().inspect(|_| self.seen += 1))
    }

    async fn fetch(&mut self) -> Result<()> {
        self.cluster.check_connection()?;
        let name = self.cluster.name_of(&self.position.stream);
        let stream = self.cluster.jetstream.get_stream_no_info(name).await?;
        let wanted =
            (self.seen + 1..=self.seen + self.window).map(|seq| stream.get_raw_message(seq));
        let (window, answers) = (std::mem::replace(&mut self.window, 1), join_all(wanted).await);
        for answer in answers {
            match answer.map_err(|error| (error.kind(), error)) {
                Ok(message) => self.fetched.push_back(message.payload),
                Err((RawMessageErrorKind::NoMessageFound, _)) => return Ok(()),
                Err((RawMessageErrorKind::JetStream(it), _))
                    if it.error_code() == ErrorCode::STREAM_NOT_FOUND =>
                {
                    bail!(Gone)
                }
                Err((_, error)) => return Err(no_quorum(error)),
            }
        }
        self.window = WINDOW_MAX.min(window * 2);
        Ok(())
    }
}
