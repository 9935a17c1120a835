//! Each entity's past. Recent rows wait in memory, and move to the views file at a checkpoint.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::Arc;

use anyhow::Result;
use foldhash::HashMap;
use parking_lot::RwLock;

use super::chunk::{self, Chunk, Row, Span};
use super::views::{Timeline, Views};
use crate::graph::Graph;
use crate::model::{AsOf, Event, Id, Timestamp};

/// A row's place on its timeline: by `valid_at`, then by `seq`.
pub type Position = (Timestamp, u64);

/// The rows wanted from a timeline.
pub struct Window {
    /// Both ends are included.
    pub first: Position,
    pub last: Position,
    pub known_at: Timestamp,
    pub newest_first: bool,
    pub limit: usize,
}

impl Window {
    /// Every row up to a time.
    pub fn until(as_of: AsOf) -> Window {
        let (first, last) = ((Timestamp::MIN, 0), (as_of.valid_at, u64::MAX));
        Window { first, last, known_at: as_of.known_at, newest_first: false, limit: usize::MAX }
    }

    fn overlaps(&self, span: &Span) -> bool {
        span.latest >= self.first.0
            && span.earliest <= self.last.0
            && span.first_recorded <= self.known_at
    }

    pub fn holds<Value>(&self, row: &Row<Value>) -> bool {
        (self.first..=self.last).contains(&(row.valid_at, row.seq))
            && row.recorded_at <= self.known_at
    }

    /// Puts rows in the window's order, and drops those past its limit.
    pub fn arrange<Item>(&self, items: &mut Vec<Item>, position: impl Fn(&Item) -> Position) {
        match self.newest_first {
            true => items.sort_by_key(|item| Reverse(position(item))),
            false => items.sort_by_key(position),
        }
        items.truncate(self.limit);
    }
}

type Chunks = HashMap<Timeline, Vec<Chunk>>;

#[derive(Default)]
struct Recent {
    open: Chunks,
    open_bytes: usize,
    /// Handed to a checkpoint that has not been stored yet.
    frozen: Vec<Arc<Chunks>>,
}

pub struct History {
    /// Has what has been checkpointed.
    pub views: Views,
    recent: RwLock<Recent>,
}

impl History {
    pub fn new(views: Views) -> History {
        History { views, recent: RwLock::default() }
    }

    pub fn append(&self, events: &[Event]) {
        let recent = &mut *self.recent.write();
        for event in events {
            let Some(timeline) = event.change.track() else { continue };
            let chunks = recent.open.entry(timeline).or_default();
            if chunks.last().is_none_or(Chunk::is_full) {
                chunks.reserve_exact(1);
                chunks.push(Chunk::starting_with(event));
            }
            let (value, last) = (event.change.value(), chunks.len() - 1);
            chunks[last].push(event, value.text());
            recent.open_bytes += value.text().len();
        }
    }

    /// The size of the values that no checkpoint has taken yet.
    pub fn open_bytes(&self) -> usize {
        self.recent.read().open_bytes
    }

    /// Sets aside all that has been appended, for the next [`History::checkpoint`].
    pub fn freeze(&self) {
        let recent = &mut *self.recent.write();
        recent.frozen.push(Arc::new(std::mem::take(&mut recent.open)));
        recent.open_bytes = 0;
    }

    /// Stores what is frozen, with the graph as it was then. Appends and reads go on meanwhile.
    pub fn checkpoint(&self, graph: &Graph) -> Result<()> {
        let frozen = self.recent.read().frozen.clone();
        let mut chunks: Vec<(Timeline, &Chunk)> = (frozen.iter().flat_map(|chunks| chunks.iter()))
            .flat_map(|(timeline, chunks)| chunks.iter().map(|chunk| (*timeline, chunk)))
            .collect();
        chunks.sort_unstable_by_key(|(timeline, chunk)| (*timeline, chunk.span.first_seq));
        self.views.save(graph, chunks)?;
        self.recent.write().frozen.drain(..frozen.len());
        Ok(())
    }

    /// Takes the place of the file with one that `fill` has written, up to all that is frozen.
    pub fn mend(&self, fill: impl FnOnce(&History) -> Result<()>) -> Result<()> {
        let (frozen, mut swapped) = (self.recent.read().frozen.len(), false);
        let outcome = self.views.replace(|draft| fill(&History::new(draft)), &mut swapped);
        // The new file has those rows in other chunks, so they would be there twice.
        if swapped {
            self.recent.write().frozen.drain(..frozen);
        }
        outcome
    }

    /// The row in force at a time.
    pub fn at(&self, timeline: Timeline, as_of: AsOf) -> Result<Option<Row>> {
        let window = Window { newest_first: true, limit: 1, ..Window::until(as_of) };
        Ok(self.rows(timeline, &window)?.pop())
    }

    pub fn rows(&self, timeline: Timeline, window: &Window) -> Result<Vec<Row>> {
        let mut found: Vec<Row> = Vec::new();
        for (span, in_memory) in self.chunks(timeline, window)? {
            // Late data makes chunks overlap, so a full page does not end the search by itself.
            let is_past_page = |last: &Row| match window.newest_first {
                true => span.latest < last.valid_at,
                false => span.earliest > last.valid_at,
            };
            if found.len() == window.limit && found.last().is_some_and(is_past_page) {
                break;
            }
            let bytes = in_memory.map_or_else(|| self.views.chunk(timeline, &span), Ok)?;
            let mut rows = chunk::rows(&span, &bytes)?;
            rows.retain(|row| window.holds(row));
            window.arrange(&mut rows, |row| (row.valid_at, row.seq));
            for row in rows {
                found.push(row.own()?);
            }
            window.arrange(&mut found, |row| (row.valid_at, row.seq));
        }
        Ok(found)
    }

    /// The chunks that a window touches, nearest its start first, with the bytes of recent ones.
    fn chunks(&self, timeline: Timeline, window: &Window) -> Result<Vec<(Span, Option<Vec<u8>>)>> {
        // Memory is read before the file, so a checkpoint in between repeats a chunk and hides none.
        let mut chunks = BTreeMap::new();
        let recent = self.recent.read();
        let tables = recent.frozen.iter().map(|frozen| &**frozen).chain([&recent.open]);
        for chunk in tables.filter_map(|table| table.get(&timeline)).flatten() {
            if window.overlaps(&chunk.span) {
                chunks.insert(chunk.span.first_seq, (chunk.span, Some(chunk.bytes.clone())));
            }
        }
        drop(recent);
        for span in self.views.spans(timeline)?.into_iter().filter(|span| window.overlaps(span)) {
            chunks.entry(span.first_seq).or_insert((span, None));
        }
        let mut chunks: Vec<_> = chunks.into_values().collect();
        chunks.sort_by_key(
            |(span, _)| if window.newest_first { -span.latest.0 } else { span.earliest.0 },
        );
        Ok(chunks)
    }

    /// How many rows each entity has, and their size before compression.
    pub fn sizes(&self) -> Result<HashMap<Id, (u64, u64)>> {
        let mut sizes = HashMap::<Id, (u64, u64)>::default();
        let mut add = |(entity, _): Timeline, span: &Span, bytes: &[u8]| {
            let (rows, size) = sizes.entry(entity).or_default();
            *rows += chunk::rows(span, bytes)?.len() as u64;
            *size += bytes.len() as u64;
            Ok(())
        };
        self.views.each_chunk(&mut add)?;
        let recent = self.recent.read();
        for (timeline, chunks) in recent.frozen.iter().flat_map(|it| it.iter()).chain(&recent.open)
        {
            chunks.iter().try_for_each(|chunk| add(*timeline, &chunk.span, &chunk.bytes))?;
        }
        Ok(sizes)
    }

    /// The first event that has a row on a timeline, or an earlier one.
    pub fn first_seq(&self, timeline: Timeline) -> Result<Option<u64>> {
        let chunks = self.chunks(timeline, &Window::until(AsOf::OPEN_ENDED))?;
        Ok(chunks.iter().map(|(span, _)| span.first_seq).min())
    }

    /// Digests of the rows in the views file.
    pub fn stored_digests(&self) -> Result<Digests> {
        let mut digests = Digests::default();
        self.views.each_chunk(|timeline, span, bytes| {
            chunk::rows(span, bytes)?.iter().for_each(|row| digests.add_row(timeline, row));
            Ok(())
        })?;
        Ok(digests)
    }
}

/// A fingerprint of each timeline, to compare two histories without holding either.
#[derive(Default)]
pub struct Digests(BTreeMap<Timeline, u64>);

impl Digests {
    pub fn add(&mut self, event: &Event) {
        let Event { seq, valid_at, recorded_at, .. } = *event;
        if let Some(timeline) = event.change.track() {
            let (flags, value) = (event.change.flags(), event.change.value());
            self.add_row(timeline, &Row { seq, valid_at, recorded_at, flags, value: value.text() });
        }
    }

    fn add_row(&mut self, timeline: Timeline, row: &Row<&str>) {
        let digest = self.0.entry(timeline).or_default();
        *digest = foldhash::quality::FixedState::default().hash_one((*digest, row));
    }

    /// The first timeline on which the two disagree.
    pub fn difference(&self, other: &Digests) -> Option<Timeline> {
        self.0.keys().chain(other.0.keys()).find(|it| self.0.get(it) != other.0.get(it)).copied()
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::model::{Cause, Change, Flags, Source, State, Track};
    use crate::store::DiskPath;

    fn event(seq: u64, valid_at: i64) -> Event {
        Event {
            seq,
            recorded_at: Timestamp(seq.cast_signed()),
            valid_at: Timestamp(valid_at),
            source: Source::hub().into(),
            cause: Cause::Webhook(None),
            change: Change::State { entity: Id(1), state: State::Unknown, flags: Flags::default() },
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(64))]

        /// Each run of rows is left open, frozen or checkpointed.
        #[test]
        fn a_window_gives_what_sorting_all_the_rows_would(
            runs in vec((vec(0..40_i64, 1..12), 0..3), 1..7),
            (first, last, known_at) in (0..20_i64, 20..40_i64, 0..80_i64),
            (newest_first, limit) in (any::<bool>(), 1..15_usize),
        ) {
            let folder = tempfile::tempdir().unwrap();
            let history = History::new(Views::open(&DiskPath::real(folder.path()).join("views")).unwrap().0);
            let mut all: Vec<Position> = Vec::new();
            for (times, fate) in runs {
                for time in times {
                    all.push((Timestamp(time), all.len() as u64 + 1));
                    history.append(&[event(all.len() as u64, time)]);
                }
                if fate > 0 {
                    history.freeze();
                }
                if fate > 1 {
                    history.checkpoint(&Graph::default()).unwrap();
                }
            }
            all.retain(|(time, seq)| (first..=last).contains(&time.0) && seq.cast_signed() <= known_at);
            all.sort();
            if newest_first {
                all.reverse();
            }
            all.truncate(limit);
            let (first, last) = ((Timestamp(first), 0), (Timestamp(last), u64::MAX));
            let window = Window { first, last, known_at: Timestamp(known_at), newest_first, limit };
            let rows = history.rows((Id(1), Track::State), &window).unwrap();
            prop_assert_eq!(rows.iter().map(|row| (row.valid_at, row.seq)).collect::<Vec<_>>(), all);
        }
    }
}
