//! A space as JSON Lines: a first line that names the format, every event of its log, and a last
//! line that counts them.

use std::borrow::Cow;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::Space;
use crate::model::{Cause, Change, Event, Source, Timestamp};

pub(super) const FORMAT: &str = "cairn-export";
pub(super) const VERSION: u32 = 1;

#[derive(Deserialize, Serialize)]
pub(super) struct FirstLine {
    pub format: String,
    pub version: u32,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct EventLine<'a> {
    pub seq: u64,
    /// The event before, where an erasure has left a gap. Any other gap is a lost line.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub follows: Option<u64>,
    pub recorded_at: Timestamp,
    pub valid_at: Timestamp,
    pub source: Cow<'a, Source>,
    pub cause: Cow<'a, Cause>,
    pub change: Cow<'a, Change>,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct LastLine {
    pub events: u64,
}

/// Gives the lines a megabyte or so at a time, up to the event that was last when it began.
pub struct Export {
    space: Space,
    last_seq: u64,
    erasures: u64,
    read_to: u64,
    /// The last event given, and how many have been.
    given: (u64, u64),
    is_done: bool,
}

impl Space {
    pub fn export(&self) -> Export {
        let reader = self.read();
        let (last_seq, erasures) = (reader.seq(), reader.committed.erasures);
        Export {
            space: self.clone(),
            last_seq,
            erasures,
            read_to: 0,
            given: (0, 0),
            is_done: false,
        }
    }
}

impl Export {
    pub fn next_lines(&mut self) -> Result<Option<Vec<u8>>> {
        if self.is_done {
            return Ok(None);
        }
        let mut lines = Vec::new();
        if self.read_to == 0 {
            write_line(&mut lines, &FirstLine { format: FORMAT.into(), version: VERSION })?;
        }
        let events = self.space.read().changes(self.read_to)?;
        // The earlier lines would speak of something that the later ones know nothing of.
        let erasures = self.space.read().committed.erasures;
        ensure!(erasures == self.erasures, "something was erased or thinned during the export");
        self.read_to = events.last().map_or(self.last_seq, |last| last.seq);
        for event in events.iter().filter(|event| event.seq <= self.last_seq) {
            write_line(&mut lines, &EventLine::of(event, self.given.0))?;
            self.given = (event.seq, self.given.1 + 1);
        }
        self.is_done = self.read_to >= self.last_seq;
        if self.is_done {
            write_line(&mut lines, &LastLine { events: self.given.1 })?;
        }
        Ok(Some(lines))
    }
}

impl EventLine<'_> {
    fn of(event: &Event, previous: u64) -> EventLine<'_> {
        EventLine {
            seq: event.seq,
            follows: (event.seq != previous + 1).then_some(previous),
            recorded_at: event.recorded_at,
            valid_at: event.valid_at,
            source: Cow::Borrowed(&event.source),
            cause: Cow::Borrowed(&event.cause),
            change: Cow::Borrowed(&event.change),
        }
    }
}

fn write_line(lines: &mut Vec<u8>, line: &impl Serialize) -> Result<()> {
    serde_json::to_writer(&mut *lines, line)?;
    lines.push(b'\n');
    Ok(())
}
