//! A run of events as stored: a version byte, the first `seq` that the block covers, and a
//! checksummed zstd frame of JSON lines. A block decodes without any other.

use std::borrow::Cow;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::model::{Cause, Change, Event, Id, Source, Timestamp};
use crate::store::compressor;
use crate::store::file::Damage;

const VERSION: u8 = 1;
const HEAD_BYTES: usize = 9;
const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];

/// A block ends once it has this much, as [`Change::bytes`] counts it.
pub const BLOCK_BYTES: usize = 256 << 10;

#[derive(Deserialize, Serialize)]
pub struct Block {
    /// The last `seq` that it covers.
    pub last: u64,
    pub(super) bytes: Vec<u8>,
}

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
    pub fn quick() -> Result<Encoder> {
        Ok(Encoder { compressor: compressor(1)? })
    }

    pub fn thorough() -> Result<Encoder> {
        Ok(Encoder { compressor: compressor(9)? })
    }

    /// The blocks cover all from `first_seq` on, which may be before the first event.
    pub fn encode_all(&mut self, mut first_seq: u64, events: &[Event]) -> Result<Vec<Block>> {
        let mut bytes = 0;
        let runs = events.split_inclusive(|event| {
            bytes = if bytes >= BLOCK_BYTES { 0 } else { bytes } + event.change.bytes();
            bytes >= BLOCK_BYTES
        });
        let encode = |events: &[Event]| {
            let last = events[events.len() - 1].seq;
            self.encode(std::mem::replace(&mut first_seq, last + 1), last, events)
        };
        runs.map(encode).collect()
    }

    pub fn encode(&mut self, first_seq: u64, last: u64, events: &[Event]) -> Result<Block> {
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
        let frame = self.compressor.compress(&lines)?;
        Ok(Block { last, bytes: [&[VERSION][..], &first_seq.to_le_bytes(), &frame].concat() })
    }
}

impl Block {
    /// The first `seq` that it covers.
    pub fn first(&self) -> u64 {
        let first = self.bytes.get(1..).and_then(<[u8]>::first_chunk);
        first.map_or(0, |first| u64::from_le_bytes(*first))
    }

    pub fn events(&self) -> Result<Vec<Event>> {
        let is_within = |events: &Vec<Event>| events.last().is_none_or(|it| it.seq <= self.last);
        let events = decode(&self.bytes).with_context(|| self.damage())?;
        Some(events).filter(is_within).with_context(|| self.damage())
    }

    /// Is much quicker than reading its events.
    pub fn check(&self) -> Result<()> {
        let frame = self.bytes.get(HEAD_BYTES..).unwrap_or_default();
        zstd::stream::copy_decode(frame, std::io::sink()).with_context(|| self.damage())
    }

    fn damage(&self) -> Damage {
        Damage::Events(self.first(), self.last)
    }
}

/// Whatever has the outline of a block, among any bytes.
pub fn candidates(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let starts = bytes.windows(HEAD_BYTES + ZSTD_MAGIC.len()).enumerate();
    starts.filter(|(_, it)| it[0] == VERSION && it.ends_with(&ZSTD_MAGIC)).filter_map(|(at, _)| {
        let frame = zstd::zstd_safe::find_frame_compressed_size(&bytes[at + HEAD_BYTES..]).ok()?;
        bytes.get(at..at + HEAD_BYTES + frame)
    })
}

fn decode(block: &[u8]) -> Result<Vec<Event>> {
    let ([version, first_seq @ ..], frame) =
        block.split_first_chunk::<HEAD_BYTES>().context("it is cut short")?;
    ensure!(*version == VERSION, "it has the unknown version {version}");
    let first_seq = u64::from_le_bytes(*first_seq);
    ensure!(first_seq <= Id::SEQ_MAX, "it begins past the end of any log");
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
    Ok(events)
}
