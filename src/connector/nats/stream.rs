//! Reading a JetStream stream. The position that counts is the one in the hub's own log, which is
//! committed with the events, so each message is applied once whatever the server remembers.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use async_nats::jetstream::consumer::{AckPolicy, DeliverPolicy, pull};
use async_nats::jetstream::{self, stream::Stream};
use async_nats::{Client, Subject};
use futures_util::{StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};

use super::{Connection, add};
use crate::connector::pending::{GROUP_MAX, Group, Pending, WINDOW};
use crate::connector::topics::Syntax;
use crate::connector::{Input, InputKind, random_hex};
use crate::model::{Arrival, Json, Timestamp};
use crate::space::Feed;

const POSITION: &str = "jetstream_position";
const BYTES_PER_PULL: usize = 16 << 20;

#[derive(Deserialize, PartialEq, Serialize)]
struct Position {
    stream: String,
    /// A stream that is made again under the same name counts from 1 again.
    created: Timestamp,
    sequence: u64,
}

pub(super) async fn read(
    input: &Input,
    mut connection: Connection,
    name: &str,
    wanted: &[String],
) -> Result<()> {
    let feed = input.feed();
    let stream = jetstream::new(connection.client.clone()).get_stream(name).await;
    let stream = stream.with_context(|| format!("cannot read the stream {name}"))?;
    let position = position(&feed, &stream).await?;
    let messages =
        consume(&stream, &input.client_id(&feed).await?, position.sequence, wanted).await?;
    input.health.up(InputKind::Nats).await;

    let (mut messages, mut pending) = (messages.ready_chunks(GROUP_MAX), Pending::new(feed));
    let mut reader = Reader { input, wanted, position, delivered: 0 };
    let client = connection.client.clone();
    loop {
        tokio::select! {
            biased;
            () = input.stop.cancelled() => {
                acknowledge(&client, pending.finish().await?).await?;
                return Ok(client.flush().await?);
            }
            durable = pending.durable() => acknowledge(&client, durable?).await?,
            fault = connection.fault() => return Err(fault),
            received = messages.next(), if !pending.is_full() => {
                let received = received.context("the consumer was ended")?;
                pending.push(reader.group(received.into_iter().collect::<Result<_, _>>()?)?).await;
            }
        }
    }
}

async fn position(feed: &Feed, stream: &Stream) -> Result<Position> {
    let info = stream.cached_info();
    let created = micros(info.created.unix_timestamp_nanos());
    let start = Position { stream: info.config.name.clone(), created, sequence: 0 };
    let stored = feed
        .note(POSITION)
        .await?
        .map(|json| serde_json::from_slice::<Position>(&json))
        .transpose()?;
    let is_this_stream = |it: &Position| it.stream == start.stream && it.created == start.created;
    // A server can lose its last messages in a power cut, and then gives their numbers to new ones.
    let sequence =
        stored.filter(is_this_stream).map_or(0, |it| it.sequence.min(info.state.last_sequence));
    Ok(Position { sequence, ..start })
}

/// An old consumer would resend its unacknowledged messages late and out of order, so each
/// connection makes its own. The old one goes only afterwards, as it may be all that keeps them.
async fn consume(
    stream: &Stream,
    client_id: &str,
    after: u64,
    wanted: &[String],
) -> Result<pull::Stream> {
    let name = format!("{client_id}-{}", random_hex(4)?);
    let filter =
        wanted.iter().cloned().reduce(|a, b| Syntax::NATS.widen(&a, &b)).unwrap_or_default();
    // Older servers refuse a filter that is wider than the stream's own subjects.
    let is_within = |subject: &String| Syntax::NATS.widen(subject, &filter) == *subject;
    let config = pull::Config {
        durable_name: Some(name.clone()),
        deliver_policy: DeliverPolicy::ByStartSequence { start_sequence: after + 1 },
        filter_subject: if stream.cached_info().config.subjects.iter().any(is_within) {
            filter.clone()
        } else {
            String::new()
        },
        ack_policy: AckPolicy::All,
        ack_wait: Duration::from_secs(300),
        // So that the server tidies up after a hub that never comes back.
        inactive_threshold: Duration::from_secs(30 * 86_400),
        max_ack_pending: WINDOW.into(),
        ..pull::Config::default()
    };
    let consumer = stream.create_consumer(config).await.context("cannot make a consumer")?;
    let names: Vec<String> = stream.consumer_names().try_collect().await?;
    for old in names.iter().filter(|old| old.starts_with(client_id) && **old != name) {
        stream.delete_consumer(old).await?;
    }
    let pulls =
        consumer.stream().max_messages_per_batch(4 * GROUP_MAX).max_bytes_per_batch(BYTES_PER_PULL);
    Ok(pulls.heartbeat(Duration::from_secs(10)).messages().await?)
}

struct Reader<'a> {
    input: &'a Input,
    wanted: &'a [String],
    position: Position,
    /// How many messages this consumer has delivered.
    delivered: u64,
}

impl Reader<'_> {
    fn group(&mut self, received: Vec<jetstream::Message>) -> Result<Group<Option<Subject>>> {
        let mut group: Group<Option<Subject>> = Group::default();
        for message in received {
            let info = message.info().map_err(|error| anyhow!(error))?;
            self.delivered += 1;
            ensure!(
                info.consumer_sequence == self.delivered,
                "a message was lost on its way from the stream"
            );
            if info.stream_sequence > self.position.sequence {
                self.position.sequence = info.stream_sequence;
                let arrival = Arrival::Stored(micros(info.published.unix_timestamp_nanos()));
                add(&mut group, self.input, self.wanted, &message, arrival);
                group.ack.clone_from(&message.reply);
            }
        }
        group.position = Some((POSITION, Json::of(&self.position).text().into()));
        Ok(group)
    }
}

/// Acknowledging one message acknowledges all before it.
async fn acknowledge(client: &Client, replies: Vec<Option<Subject>>) -> Result<()> {
    if let Some(last) = replies.into_iter().flatten().next_back() {
        client.publish(last, "".into()).await?;
    }
    Ok(())
}

fn micros(nanos: i128) -> Timestamp {
    Timestamp::from_micros((nanos / 1_000).try_into().unwrap_or(i64::MAX))
}
