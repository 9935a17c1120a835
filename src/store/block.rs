//! A run of events as stored: a version byte, the first `seq` that the block covers, and a
//! checksummed zstd frame of JSON lines. A block decodes without any other.

use std::borrow::Cow;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::model::{Cause, Change, Event, Source, Timestamp};

const VERSION: u8 = 1;

/// One event. What it shares with the one before is left out, and times are differences.
#[derive(Deserialize, Serialize)]
struct Line<'a> {
    /// How many numbers are unused before this event's `seq`.
    #[serde(default, skip_serializing_if = "is_zero")]
    gap: i64,
    /// Microseconds from the previous `recorded_at`, or from 1970 on the first line.
    #[serde(default, skip_serializing_if = "is_zero")]
    after: i64,
    /// Microseconds from `valid_at` to `recorded_at`.
    #[serde(default, skip_serializing_if = "is_zero")]
    age: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<Cow<'a, Arc<Source>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<Cow<'a, Cause>>,
    change: Cow<'a, Change>,
}

fn is_zero(number: &i64) -> bool {
    *number == 0
}

pub struct Encoder {
    compressor: zstd::bulk::Compressor<'static>,
}

impl Encoder {
    pub fn new() -> Result<Encoder> {
        Ok(Encoder { compressor: super::compressor(1)? })
    }

    /// The block covers all from `first_seq` on, which may be before its first event.
    pub fn encode(&mut self, first_seq: u64, events: &[Event]) -> Result<Vec<u8>> {
        let mut lines = Vec::with_capacity(events.len() * 128);
        let mut previous: Option<&Event> = None;
        for event in events {
            let same_source = previous.is_some_and(|it| it.source == event.source);
            let same_cause = previous.is_some_and(|it| it.cause == event.cause);
            let line = Line {
                gap: (event.seq - previous.map_or(first_seq, |it| it.seq + 1)).cast_signed(),
                after: event.recorded_at.0 - previous.map_or(0, |it| it.recorded_at.0),
                age: event.recorded_at.0 - event.valid_at.0,
                source: (!same_source).then_some(Cow::Borrowed(&event.source)),
                cause: (!same_cause).then_some(Cow::Borrowed(&event.cause)),
                change: Cow::Borrowed(&event.change),
            };
            serde_json::to_writer(&mut lines, &line)?;
            lines.push(b'\n');
            previous = Some(event);
        }
        Ok([&[VERSION][..], &first_seq.to_le_bytes(), &self.compressor.compress(&lines)?].concat())
    }
}

/// Gives the first `seq` that the block covers, and its events.
pub fn decode(block: &[u8]) -> Result<(u64, Vec<Event>)> {
    let ([version, first_seq @ ..], frame) =
        block.split_first_chunk::<9>().context("it is cut short")?;
    ensure!(*version == VERSION, "it has the unknown version {version}");
    let first_seq = u64::from_le_bytes(*first_seq);
    let lines = zstd::decode_all(frame)?;
    let mut events: Vec<Event> = Vec::new();
    for line in serde_json::Deserializer::from_slice(&lines).into_iter::<Line>() {
        let (line, previous) = (line?, events.last());
        let recorded_at = previous.map_or(0, |it| it.recorded_at.0) + line.after;
        let source = line.source.map(Cow::into_owned).or_else(|| Some(previous?.source.clone()));
        let cause = line.cause.map(Cow::into_owned).or_else(|| Some(previous?.cause.clone()));
        events.push(Event {
            seq: previous.map_or(first_seq, |it| it.seq + 1) + line.gap.unsigned_abs(),
            recorded_at: Timestamp(recorded_at),
            valid_at: Timestamp(recorded_at - line.age),
            source: source.context("its first event has no source")?,
            cause: cause.context("its first event has no cause")?,
            change: line.change.into_owned(),
        });
    }
    Ok((first_seq, events))
}
