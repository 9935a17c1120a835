//! How a connector's input hands over what it receives.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::task::{Context, Poll};

use tokio::sync::oneshot;

use super::writer::Job;
use super::{Outcome, Receipt, Reject, Space, WriteError};
use crate::model::{Cause, Observation, Source, Text};

/// One message, webhook or poll.
pub struct Delivery {
    pub cause: Cause,
    pub receipt: Option<Receipt>,
    pub content: Result<Observation, Box<Reject>>,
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

/// What a feed asks of the writer, in this order.
#[derive(Default)]
pub(super) struct Handover {
    pub drop_receipts: bool,
    pub deliveries: Vec<Delivery>,
    /// A value for the connector to keep, by name. Unless it is `durable`, it waits for a commit.
    pub note: Option<(&'static str, Vec<u8>)>,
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

    /// Queues deliveries for the next commit, with a position that is stored along with them.
    /// A refusal on the ticket is about one of them, and has already been kept as a reject.
    pub async fn deliver(
        &self,
        deliveries: Vec<Delivery>,
        position: Option<(&'static str, Vec<u8>)>,
    ) -> Ticket {
        self.hand_over(Handover { deliveries, note: position, ..Handover::default() }).await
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
        self.store(Handover { note: Some((name, value)), ..Handover::default() }).await
    }

    /// A value that the connector kept, read after all that is pending has been committed.
    pub async fn note(&self, name: &'static str) -> anyhow::Result<Option<Vec<u8>>> {
        self.hurry().await.await?;
        self.space.shared.log.value(&note_key(&self.state.connector, name))
    }

    async fn store(&self, handover: Handover) -> Result<(), WriteError> {
        self.hand_over(Handover { durable: true, urgent: true, ..handover }).await.await.map(drop)
    }

    async fn hand_over(&self, handover: Handover) -> Ticket {
        self.space.submit(|reply| Job::Feed { feed: self.state.clone(), handover, reply }).await
    }
}

/// Everything operational about a connector is stored under this prefix.
pub(super) fn connector_prefix(connector: &str) -> String {
    format!("connector/{connector}/")
}

pub(super) fn note_key(connector: &str, name: &str) -> String {
    format!("{}note/{name}", connector_prefix(connector))
}
