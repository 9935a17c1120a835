//! How a connector's input hands over what it receives.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::task::{Context, Poll};

use serde::de::DeserializeOwned;
use tokio::sync::oneshot;

use super::job::Job;
use super::receipts::{Book, Receipts};
use super::{Outcome, Receipt, Reject, Space, WriteError};
use crate::model::{Cause, Observation, Source, Text};

/// One message, webhook or poll.
pub struct Delivery {
    pub cause: Cause,
    pub receipt: Option<Receipt>,
    pub content: Result<Observation, Box<Reject>>,
}

/// A value that a connector keeps, under a name of its own. None deletes it.
pub type Note = (String, Option<Vec<u8>>);

/// What is committed along with some deliveries, and is not counted as one.
#[derive(Default)]
pub struct Extras {
    /// How far the source has been read. It waits for a commit, and causes none.
    pub position: Option<(&'static str, Vec<u8>)>,
    pub notes: Vec<Note>,
    /// For messages that could be read only in part.
    pub rejects: Vec<(Cause, Reject)>,
    /// What the connector has worked out for itself.
    pub observations: Vec<(Cause, Observation)>,
}

impl Extras {
    pub fn is_empty(&self) -> bool {
        self.position.is_none()
            && self.notes.is_empty()
            && self.rejects.is_empty()
            && self.observations.is_empty()
    }
}

/// One connection's way into the log. After one of its commits fails it takes nothing more, as
/// later messages would otherwise be stored ahead of those that must be sent again.
#[derive(Clone)]
pub struct Feed {
    space: Space,
    state: Arc<FeedState>,
}

pub(super) struct FeedState {
    pub connector: Text,
    pub source: Arc<Source>,
    pub entities_max: usize,
    pub failed: AtomicBool,
}

impl FeedState {
    pub fn source_of(&self, observation: &Observation) -> Arc<Source> {
        match observation.via.is_empty() {
            true => self.source.clone(),
            false => self.source.with_via(&observation.via).into(),
        }
    }
}

/// What a feed asks of the writer, in this order.
#[derive(Default)]
pub(super) struct Handover {
    pub drop_receipts: bool,
    pub deliveries: Vec<Delivery>,
    pub extras: Extras,
    /// It has to be committed even if it changes nothing.
    pub durable: bool,
    /// Someone is waiting, so what is pending commits now.
    pub urgent: bool,
}

/// Resolves when all that its job relied on is durable and visible.
pub struct Ticket(pub(super) oneshot::Receiver<Outcome>);

impl Future for Ticket {
    type Output = Outcome;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Outcome> {
        let stopped = |_| Err(WriteError::Unavailable("the hub is stopping".into()));
        Pin::new(&mut self.0).poll(context).map(|answer| answer.unwrap_or_else(stopped))
    }
}

impl Feed {
    pub fn new(space: &Space, connector: &str, entities_max: usize) -> Feed {
        let source = Arc::new(Source::connector(connector));
        let state =
            FeedState { connector: connector.into(), source, entities_max, failed: false.into() };
        Feed { space: space.clone(), state: Arc::new(state) }
    }

    /// Queues deliveries for the next commit. A refusal on the ticket is about one of them, and has
    /// already been kept as a reject.
    pub async fn deliver(&self, deliveries: Vec<Delivery>, extras: Extras) -> Ticket {
        self.hand_over(Handover { deliveries, extras, ..Handover::default() }).await
    }

    #[cfg(feature = "broker")]
    pub fn has_failed(&self) -> bool {
        self.state.failed.load(std::sync::atomic::Ordering::Relaxed)
    }

    /// Stores a delivery without waiting for the next commit to come round.
    pub async fn deliver_now(&self, delivery: Delivery) -> Result<(), WriteError> {
        let handover = Handover { deliveries: vec![delivery], urgent: true, ..Handover::default() };
        self.hand_over(handover).await.await.map(drop)
    }

    /// Has what is pending committed now.
    pub async fn hurry(&self) -> Ticket {
        self.hand_over(Handover { urgent: true, ..Handover::default() }).await
    }

    /// Durably forgets which MQTT messages were received, for a broker that has lost its session.
    pub async fn drop_receipts(&self) -> Result<(), WriteError> {
        self.store(Handover { drop_receipts: true, ..Handover::default() }).await
    }

    pub async fn keep_note(&self, name: &'static str, value: Vec<u8>) -> Result<(), WriteError> {
        let extras = Extras { notes: vec![(name.into(), Some(value))], ..Extras::default() };
        self.store(Handover { extras, ..Handover::default() }).await
    }

    /// A value that the connector kept, read after all that is pending has been committed.
    pub async fn note(&self, name: &'static str) -> anyhow::Result<Option<Vec<u8>>> {
        self.hurry().await.await?;
        self.space.shared.log.value(&note_key(&self.state.connector, name))
    }

    /// The JSON notes whose names begin with `prefix`, each under the rest of its name.
    pub async fn notes<T: DeserializeOwned>(
        &self,
        prefix: &str,
    ) -> anyhow::Result<Vec<(String, T)>> {
        self.hurry().await.await?;
        let prefix = note_key(&self.state.connector, prefix);
        let stored = self.space.shared.log.state(&prefix)?.into_iter();
        stored
            .map(|(key, json)| Ok((key[prefix.len()..].into(), serde_json::from_slice(&json)?)))
            .collect()
    }

    /// The digests of the MQTT messages that have receipts, sorted.
    pub async fn packet_digests(&self) -> anyhow::Result<Box<[u32]>> {
        self.hurry().await.await?;
        Ok(Receipts::load(&self.space.shared.log, &self.state.connector, Book::Packets)?.digests())
    }

    async fn store(&self, handover: Handover) -> Result<(), WriteError> {
        self.hand_over(Handover { durable: true, urgent: true, ..handover }).await.await.map(drop)
    }

    async fn hand_over(&self, handover: Handover) -> Ticket {
        self.space.submit(|reply| Job::Feed { feed: self.state.clone(), handover, reply }).await
    }
}

pub(super) const CONNECTORS: &str = "connector/";

/// Begins the names of JSON notes about entities, which are erased with them. Such a note holds
/// their keys as strings, or has one as its name after one more slash.
pub(super) const ENTITY_NOTES: &str = "discovery/";

/// Everything operational about a connector is stored under this prefix.
pub(super) fn connector_prefix(connector: &str) -> String {
    format!("{CONNECTORS}{connector}/")
}

pub(super) fn note_key(connector: &str, name: &str) -> String {
    format!("{}note/{name}", connector_prefix(connector))
}
