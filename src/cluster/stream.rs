//! A space's log on JetStream. A stream begins with a snapshot, and goes on with commits. Its
//! messages cannot be changed, so an erasure moves the log to a new stream and deletes the old.

use anyhow::{Context, Result, anyhow};
use async_nats::jetstream::message::PublishMessage;
use async_nats::jetstream::stream::Config;
use futures_util::TryStreamExt;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::bucket::no_quorum;
use super::{Cluster, into_parts};
use crate::connector::random_hex;
use crate::space::{POSITION, Piece, Record, Space};

/// Begins every entry.
pub(super) const VERSION: u8 = 1;

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Stream {
    /// Names the log for good, and tells it from another space's of the same name.
    pub log: String,
    /// Counts the log's streams.
    pub generation: u64,
    /// Tells it from one that was begun and abandoned.
    attempt: String,
}

/// How far a node has got. It is stored with each commit.
#[derive(Clone, Deserialize, Serialize)]
pub struct Position {
    pub stream: Stream,
    pub(super) seq: u64,
    /// A hash of the entry there, which has that of the one before.
    pub(super) mark: u64,
    /// The stream has something that has since been erased or thinned.
    pub is_stale: bool,
    /// The stream was last seen to lack commits that this copy has.
    pub is_astray: bool,
}

/// One or more messages.
#[derive(Deserialize, Serialize)]
pub(super) enum Entry {
    Piece(Piece),
    /// Follows the snapshot's last piece.
    Begun {
        is_stale: bool,
    },
    Commit {
        previous: u64,
        record: Record,
    },
    /// The stream's last.
    Moved {
        previous: u64,
        to: Position,
    },
}

impl Stream {
    pub(super) fn first(space: &str) -> Result<Stream> {
        Stream { log: format!("{space}_{}", random_hex(6)?), generation: 0, attempt: String::new() }
            .next()
    }

    pub(super) fn next(&self) -> Result<Stream> {
        Ok(Stream {
            log: self.log.clone(),
            generation: self.generation + 1,
            attempt: random_hex(3)?,
        })
    }
}

impl Position {
    /// None for a space that is in no cluster.
    pub fn of(space: &Space) -> Result<Option<Position>> {
        Ok(space.kept_value(POSITION)?.map(|json| serde_json::from_slice(&json)).transpose()?)
    }

    pub(super) fn start_of(stream: Stream) -> Position {
        Position { stream, seq: 0, mark: 0, is_stale: false, is_astray: false }
    }

    pub(super) fn put_in(&self, record: &mut Record) -> Result<()> {
        record.state.insert(POSITION.into(), Some(serde_json::to_vec(self)?));
        Ok(())
    }

    pub fn as_record(&self) -> Result<Record> {
        let mut record = Record::default();
        self.put_in(&mut record).map(|()| record)
    }

    /// Moves past an entry, whose last message has this `seq`.
    pub(super) fn pass(&mut self, entry: &Entry, bytes: &[u8], seq: u64) {
        (self.seq, self.mark) = (seq, xxh3_64(bytes));
        match entry {
            Entry::Piece(_) => {}
            Entry::Begun { is_stale } => self.is_stale = *is_stale,
            Entry::Commit { record, .. } => self.is_stale |= crate::space::begins_scrub(record),
            Entry::Moved { to, .. } => self.clone_from(to),
        }
    }
}

impl Cluster {
    pub(super) fn name_of(&self, Stream { log, generation, attempt }: &Stream) -> String {
        format!("{}_{log}_{generation}_{attempt}", self.name)
    }

    fn subject_of(&self, stream: &Stream) -> String {
        format!("{}.log.{}", self.name, self.name_of(stream))
    }

    pub(super) async fn create_stream(&self, stream: &Stream) -> Result<()> {
        let (name, subjects) = (self.name_of(stream), vec![self.subject_of(stream)]);
        let config = Config { name, subjects, num_replicas: self.replicas, ..Config::default() };
        self.jetstream
            .create_stream(config)
            .await
            .map(drop)
            .context("JetStream cannot make a stream")
    }

    /// It fails unless the stream ends at the position. After any failure, it may be there all the same.
    pub(super) async fn append(&self, position: &mut Position, entry: &Entry) -> Result<()> {
        self.check_connection()?;
        let (bytes, mut seq) = (postcard::to_extend(entry, vec![VERSION])?, position.seq);
        for part in into_parts(&bytes, self.part_bytes()) {
            let message = PublishMessage::build().payload(part.into()).expected_last_sequence(seq);
            let publish = async {
                self.jetstream.send_publish(self.subject_of(&position.stream), message).await?.await
            };
            seq = publish.await.map_err(explain)?.sequence;
        }
        position.pass(entry, &bytes, seq);
        Ok(())
    }

    /// Deletes the streams of deleted spaces, and of attempts to begin a space that came to nothing.
    pub async fn sweep(&self) -> Result<()> {
        // The names are read first, so none is of a space that is newer than the registry.
        let (names, registry) = (self.stream_names().await?, self.registry().await?);
        for name in names {
            let [cluster, space, id, _, _] = Vec::from_iter(name.split('_'))[..] else { continue };
            let log = format!("{space}_{id}");
            let is_outdone = registry.spaces.get(space).is_some_and(|stream| stream.log != log);
            if cluster == self.name && (is_outdone || registry.deleted.contains(&log)) {
                self.delete_stream(&name).await?;
            }
        }
        Ok(())
    }

    async fn stream_names(&self) -> Result<Vec<String>> {
        self.jetstream.stream_names().try_collect().await.map_err(no_quorum)
    }

    /// Another node may have been quicker.
    async fn delete_stream(&self, name: &str) -> Result<()> {
        match self.jetstream.delete_stream(name).await {
            Err(error) if self.stream_names().await?.iter().any(|it| it == name) => {
                Err(no_quorum(error))
            }
            _ => Ok(()),
        }
    }

    /// Deletes those of a log's streams whose generations are picked.
    pub(super) async fn delete_streams(
        &self,
        log: &str,
        goes: impl Fn((u64, &str)) -> bool,
    ) -> Result<()> {
        let prefix = format!("{}_{log}_", self.name);
        for name in self.stream_names().await? {
            let generation =
                name.strip_prefix(&prefix).and_then(|it| it.split('_').next()?.parse().ok());
            if generation.is_some_and(|generation| goes((generation, &name))) {
                self.delete_stream(&name).await?;
            }
        }
        Ok(())
    }
}

fn explain(error: async_nats::jetstream::context::PublishError) -> anyhow::Error {
    use async_nats::jetstream::context::PublishErrorKind::{
        StreamNotFound, TimedOut, WrongLastSequence,
    };
    match error.kind() {
        WrongLastSequence => anyhow!("the stream does not end where this node's copy does"),
        TimedOut | StreamNotFound => no_quorum(error),
        _ => anyhow!("JetStream has refused a commit: {error}"),
    }
}
