//! A run of one entity's history on one timeline, in the order that it was recorded.

use anyhow::Result;

use crate::model::{Event, Flags, Json, Timestamp};

const ROWS_MAX: u32 = 1_024;
const BYTES_MAX: usize = 32 << 10;

/// One change in an entity's history.
#[derive(Clone, Debug, Hash)]
pub struct Row<Value = Json> {
    pub seq: u64,
    pub valid_at: Timestamp,
    pub recorded_at: Timestamp,
    pub flags: Flags,
    pub value: Value,
}

impl Row<&str> {
    pub fn own(&self) -> Result<Row> {
        let Row { seq, valid_at, recorded_at, flags, value } = *self;
        Ok(Row { seq, valid_at, recorded_at, flags, value: serde_json::from_str(value)? })
    }
}

/// What can be known of a chunk without reading it.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub first_seq: u64,
    pub first_recorded: Timestamp,
    pub earliest: Timestamp,
    pub latest: Timestamp,
}

/// A row as stored: `seq` and `recorded_at` as steps from the row before, its age, flags and value.
type Stored<'a> = (u64, i64, i64, u8, &'a str);

#[derive(Clone)]
pub struct Chunk {
    pub span: Span,
    pub bytes: Vec<u8>,
    rows: u32,
    last: (u64, Timestamp),
}

impl Chunk {
    pub fn starting_with(event: &Event) -> Chunk {
        let Event { seq, recorded_at, valid_at, .. } = *event;
        let span = Span {
            first_seq: seq,
            first_recorded: recorded_at,
            earliest: valid_at,
            latest: valid_at,
        };
        Chunk { span, bytes: Vec::new(), rows: 0, last: (seq, recorded_at) }
    }

    pub fn is_full(&self) -> bool {
        self.rows >= ROWS_MAX || self.bytes.len() >= BYTES_MAX
    }

    pub fn push(&mut self, event: &Event, value: &str) {
        let Event { seq, recorded_at, valid_at, .. } = *event;
        let row = Row { seq, valid_at, recorded_at, flags: event.change.flags(), value };
        put(&mut self.bytes, &mut self.last, &row);
        self.span.earliest = self.span.earliest.min(valid_at);
        self.span.latest = self.span.latest.max(valid_at);
        self.rows += 1;
    }
}

/// Some of a chunk's rows, as a chunk with the same span.
pub fn pack(span: &Span, rows: &[Row<&str>]) -> Vec<u8> {
    let (mut bytes, mut last) = (Vec::new(), (span.first_seq, span.first_recorded));
    rows.iter().for_each(|row| put(&mut bytes, &mut last, row));
    bytes
}

fn put(bytes: &mut Vec<u8>, last: &mut (u64, Timestamp), row: &Row<&str>) {
    let Row { seq, valid_at, recorded_at, flags, value } = *row;
    let age = recorded_at.0 - valid_at.0;
    let stored: Stored = (seq - last.0, recorded_at.0 - last.1.0, age, flags.0, value);
    postcard::to_io(&stored, bytes).expect("a Vec takes any bytes");
    *last = (seq, recorded_at);
}

pub fn rows<'a>(span: &Span, mut bytes: &'a [u8]) -> Result<Vec<Row<&'a str>>> {
    let (mut seq, mut recorded_at) = (span.first_seq, span.first_recorded);
    let mut rows = Vec::new();
    while !bytes.is_empty() {
        let ((seq_step, time_step, age, flags, value), rest) =
            postcard::take_from_bytes::<Stored>(bytes)?;
        (seq, recorded_at, bytes) = (seq + seq_step, Timestamp(recorded_at.0 + time_step), rest);
        let valid_at = Timestamp(recorded_at.0 - age);
        rows.push(Row { seq, valid_at, recorded_at, flags: Flags(flags), value });
    }
    Ok(rows)
}
