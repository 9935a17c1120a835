//! The log, less what has been erased and is still on its way off the disk.

use anyhow::Result;

use super::Reader;
use crate::model::{Event, Id, Json, Timestamp};
use crate::space::EventView;

const EVENTS_PER_READ: usize = 1_024;

/// A narrow scope can find nothing for a long way, so a page stops after looking at this many.
const LOOKED_AT_MAX: u64 = 100_000;

impl Reader {
    /// Up to `limit` of the events that follow `after`, and the `seq` that has been read up to.
    pub fn events(&self, after: u64, limit: usize) -> Result<(Vec<EventView>, u64)> {
        let (sight, mut found, mut read_to) = (self.sight(), Vec::new(), after);
        while found.len() < limit && read_to < self.seq() && read_to - after < LOOKED_AT_MAX {
            let events = self.stretch(read_to, EVENTS_PER_READ)?;
            read_to = events.last().map_or(self.seq(), |last| last.seq);
            for event in events.iter().filter(|event| sight.event(event)) {
                found.push(self.event_view(event)?);
                if found.len() == limit {
                    return Ok((found, event.seq));
                }
            }
        }
        Ok((found, read_to))
    }

    /// A topic or a request's path can name something out of sight.
    pub(super) fn event_view(&self, event: &Event) -> serde_json::Result<EventView> {
        let view = EventView::of(event)?;
        Ok(if self.scope.is_whole() { view } else { EventView { cause: Json::of(&()), ..view } })
    }

    /// The next of the events that follow `after`, a megabyte or so at most. For the hub's own
    /// followers, which have no scope.
    pub fn changes(&self, after: u64) -> Result<Vec<Event>> {
        anyhow::ensure!(self.scope.is_everything(), "the whole log is not within this scope");
        self.stretch(after, EVENTS_PER_READ)
    }

    /// The events that made these, which are in order. Each block of the log is read once.
    pub(super) fn events_making(&self, ids: &[Id]) -> Result<Vec<Event>> {
        let (mut found, mut rest) = (Vec::new(), ids);
        while let Some(next) = rest.first() {
            let events = self.stretch(next.seq() - 1, 1)?;
            let read_to = events.last().map_or(u64::MAX, |last| last.seq);
            let is_wanted = |it: &Event| rest.binary_search_by_key(&it.seq, |id| id.seq()).is_ok();
            found.extend(events.into_iter().filter(is_wanted));
            rest = &rest[rest.partition_point(|id| id.seq() <= read_to)..];
        }
        Ok(found)
    }

    /// The last event that was recorded before a time.
    pub(super) fn last_before(&self, time: Timestamp) -> Result<Option<Event>> {
        let (mut found, mut after, mut beyond) = (None, 0, self.seq());
        while after < beyond {
            let middle = after.midpoint(beyond);
            match self.events_after(middle, 1)?.pop() {
                Some(event) if event.recorded_at < time => {
                    (after, found) = (event.seq, Some(event))
                }
                _ => beyond = middle,
            }
        }
        Ok(found)
    }

    /// Both ends are included.
    pub(super) fn events_between(&self, first: u64, last: u64) -> Result<Vec<Event>> {
        let after = first.saturating_sub(1);
        let mut events = self.events_after(after, (last - after).try_into()?)?;
        events.retain(|event| event.seq <= last);
        Ok(events)
    }

    pub(super) fn events_after(&self, mut after: u64, limit: usize) -> Result<Vec<Event>> {
        let mut found = Vec::new();
        while found.len() < limit && after < self.seq() {
            let wanted = limit - found.len();
            let events = self.stretch(after, wanted)?;
            after = events.last().map_or(u64::MAX, |event| event.seq);
            found.extend(events.into_iter().take(wanted));
        }
        Ok(found)
    }

    /// Is empty only at the end of what this reader sees.
    fn stretch(&self, mut after: u64, enough: usize) -> Result<Vec<Event>> {
        loop {
            let mut events = self.shared.log.read(after, enough)?;
            events.retain(|event| event.seq <= self.seq());
            let Some(last) = events.last() else { return Ok(events) };
            after = last.seq;
            for scrub in &self.committed.scrubs {
                scrub.scrubber().clean(&mut events);
            }
            if !events.is_empty() {
                return Ok(events);
            }
        }
    }
}
