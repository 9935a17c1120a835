//! One node calling another over core NATS, with a request and an answer of any size.

use std::time::Duration;

use anyhow::{Context, Result};
use async_nats::{StatusCode, Subject, Subscriber};
use foldhash::HashMap;
use futures_util::StreamExt;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, timeout};

use super::{Cluster, Node, Parts, into_parts};

/// A node that is at work on a call says so this often, with an empty message. Core NATS can lose a
/// request or an answer, and its caller must not wait for ever.
const BEAT: Duration = Duration::from_secs(2);

/// The parts of a request that has not been finished in this time are dropped.
const ARRIVAL: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
pub enum CallError {
    /// Nothing was done, so it is safe to try again.
    #[error("the node is not there")]
    Absent,
    #[error(transparent)]
    Failed(#[from] anyhow::Error),
}

/// The calls to this node.
pub struct Incoming {
    messages: Subscriber,
    /// By where their answers go.
    arriving: HashMap<String, (Instant, Parts)>,
}

impl Cluster {
    pub async fn call<Answer: DeserializeOwned>(
        &self,
        node: &Node,
        request: &impl Serialize,
    ) -> Result<Answer, CallError> {
        let (inbox, mut parts) = (self.client.new_inbox(), Parts::default());
        let send = async {
            self.check_connection()?;
            let answers = self.client.subscribe(inbox.clone()).await?;
            for part in into_parts(&postcard::to_stdvec(request)?, self.part_bytes()) {
                self.client
                    .publish_with_reply(self.subject_for(node), inbox.clone(), part.into())
                    .await?;
            }
            anyhow::Ok(answers)
        };
        let mut answers = send.await?;
        loop {
            let message = timeout(4 * BEAT, answers.next()).await.ok().flatten();
            let message =
                message.context("the leader stopped answering, and may have stored it")?;
            if message.status == Some(StatusCode::NO_RESPONDERS) {
                return Err(CallError::Absent);
            }
            if !message.payload.is_empty()
                && let Some(bytes) = parts.add(&message.payload)?
            {
                return Ok(
                    postcard::from_bytes(&bytes).context("another node's answer is unreadable")?
                );
            }
        }
    }

    pub async fn incoming(&self) -> Result<Incoming> {
        let messages = self.client.subscribe(self.subject_for(&self.node)).await?;
        Ok(Incoming { messages, arriving: HashMap::default() })
    }

    pub async fn answer(
        &self,
        to: Subject,
        work: impl Future<Output = impl Serialize>,
    ) -> Result<()> {
        let mut work = std::pin::pin!(work);
        let answer = loop {
            match timeout(BEAT, &mut work).await {
                Ok(answer) => break postcard::to_stdvec(&answer)?,
                Err(_) => drop(self.client.publish(to.clone(), "".into()).await),
            }
        };
        for part in into_parts(&answer, self.part_bytes()) {
            self.client.publish(to.clone(), part.into()).await?;
        }
        Ok(())
    }

    fn subject_for(&self, node: &Node) -> String {
        format!("{}.call.{}", self.name, node.run)
    }
}

impl Incoming {
    /// With where its answer goes. What cannot be read is passed over.
    pub async fn next<Request: DeserializeOwned>(&mut self) -> Option<(Request, Subject)> {
        loop {
            let message = self.messages.next().await?;
            let Some(inbox) = message.reply else { continue };
            self.arriving.retain(|_, (began, _)| began.elapsed() < ARRIVAL);
            let (began, mut parts) =
                self.arriving.remove(inbox.as_str()).unwrap_or((Instant::now(), Parts::default()));
            match parts.add(&message.payload).map(|whole| whole.map(|it| postcard::from_bytes(&it)))
            {
                Ok(Some(Ok(request))) => return Some((request, inbox)),
                Ok(None) => drop(self.arriving.insert(inbox.to_string(), (began, parts))),
                _ => {}
            }
        }
    }
}
