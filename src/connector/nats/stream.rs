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

/// The last message that was applied.
#[derive(Default, Deserialize, Serialize)]
struct Position {
    stream: String,
    created: Timestamp,
    sequence: u64,
    published: Timestamp,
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
    let (position, start) = resume(&feed, &stream).await?;
    let messages = consume(&stream, &input.client_id(&feed).await?, start, wanted).await?;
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

async fn resume(feed: &Feed, stream: &Stream) -> Result<(Position, DeliverPolicy)> {
    let info = stream.cached_info();
    let stored = feed
        .note(POSITION)
        .await?
        .map(|json| serde_json::from_slice::<Position>(&json))
        .transpose()?;
    let stored = stored.filter(|stored| stored.stream == info.config.name).unwrap_or_default();
    let created = micros(info.created.unix_timestamp_nanos());
    // Numbers are given again by a stream that was made anew, or that lost its end in a power cut.
    // A new creation time does not prove that, as some servers change it by themselves, so in
    // doubt the reading starts from a time.
    let start = if stored.sequence == 0 {
        DeliverPolicy::All
    } else if stored.created == created && stored.sequence <= info.state.last_sequence {
        DeliverPolicy::ByStartSequence { start_sequence: stored.sequence + 1 }
    } else {
        let start_time = async_nats::datetime::from_nanos(i128::from(stored.published.0) * 1_000);
        DeliverPolicy::ByStartTime { start_time: start_time.map_err(|error| anyhow!(error))? }
    };
    Ok((Position { stream: info.config.name.clone(), created, ..stored }, start))
}

/// An old consumer would resend its unacknowledged messages late and out of order, so each
/// connection makes its own. The old one goes only afterwards, as it may be all that keeps them.
async fn consume(
    stream: &Stream,
    client_id: &str,
    deliver_policy: DeliverPolicy,
    wanted: &[String],
) -> Result<pull::Stream> {
    let name = format!("{client_id}-{}", random_hex(4)?);
    let filter =
        wanted.iter().cloned().reduce(|a, b| Syntax::NATS.widen(&a, &b)).unwrap_or_default();
    // Older servers refuse a filter that is wider than the stream's own subjects.
    let is_within = |subject: &String| Syntax::NATS.widen(subject, &filter) == *subject;
    let config = pull::Config {
        durable_name: Some(name.clone()),
        deliver_policy,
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
            let (sequence, published) =
                (info.stream_sequence, micros(info.published.unix_timestamp_nanos()));
            if sequence > self.position.sequence || published > self.position.published {
                (self.position.sequence, self.position.published) = (sequence, published);
                add(&mut group, self.input, self.wanted, &message, Arrival::Stored(published));
            }
            group.ack.clone_from(&message.reply);
        }
        // Until a message moves it, the stored position must keep the creation time that it had.
        if group.messages > 0 {
            group.position = Some((POSITION, Json::of(&self.position).text().into()));
        }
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
