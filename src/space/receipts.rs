//! Receipts tell a repeated delivery from a new one. They are committed with its events.

use std::collections::VecDeque;

use anyhow::{Context, Result};
use foldhash::HashSet;

use super::feed::connector_prefix;
use crate::model::{Arrival, Observation, Report};
use crate::store::{Log, StateChanges};

/// Half of MQTT's packet ids, so that a receipt is gone before a broker counts round to its id.
const RECEIPTS_MAX: usize = 32_768;

#[derive(Clone, Copy, Debug)]
pub enum Receipt {
    /// An MQTT message is a repeat only if it is flagged as one, and the last message with its
    /// packet id had the same topic and payload.
    Packet { id: u64, digest: u32, flagged: bool },
    /// A hash of a webhook's delivery id.
    Webhook(u64),
    /// A hash of one occurrence's id. A delivery can hold many.
    Event(u64),
}

/// Each connector has one book of each.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub(super) enum Book {
    Packets,
    Webhooks,
    Events,
}

impl Receipt {
    pub(super) fn book(self) -> Book {
        match self {
            Receipt::Packet { .. } => Book::Packets,
            Receipt::Webhook(_) => Book::Webhooks,
            Receipt::Event(_) => Book::Events,
        }
    }

    fn entry(self) -> (u64, u32) {
        match self {
            Receipt::Packet { id, digest, .. } => (id, digest),
            Receipt::Webhook(id) | Receipt::Event(id) => (id, 0),
        }
    }
}

/// Receipts with consecutive ids, as a first id and each one's digest.
type Run = (u64, Vec<[u8; 4]>);

pub(super) struct Receipts {
    prefix: String,
    /// Ids and digests, oldest first.
    entries: VecDeque<(u64, u32)>,
    unsaved: usize,
    /// The number of each stored row, and how many entries it holds.
    rows: VecDeque<(u64, usize)>,
    stored: usize,
}

impl Receipts {
    pub fn load(log: &Log, connector: &str, book: Book) -> Result<Receipts> {
        let book = match book {
            Book::Packets => "packets",
            Book::Webhooks => "webhooks",
            Book::Events => "events",
        };
        let prefix = format!("{}receipts/{book}/", connector_prefix(connector));
        let (mut entries, mut rows) = (VecDeque::new(), VecDeque::new());
        for (key, value) in log.state(&prefix)? {
            let runs: Vec<Run> = postcard::from_bytes(&value).context("a receipt is damaged")?;
            let before = entries.len();
            for (first, digests) in runs {
                entries.extend((first..=u64::MAX).zip(digests.into_iter().map(u32::from_le_bytes)));
            }
            rows.push_back((key[prefix.len()..].parse()?, entries.len() - before));
        }
        let stored = entries.len();
        entries.drain(..stored.saturating_sub(RECEIPTS_MAX));
        Ok(Receipts { prefix, entries, unsaved: 0, rows, stored })
    }

    pub fn is_repeat(&self, receipt: Receipt) -> bool {
        let (id, digest) = receipt.entry();
        let last_with_id = || self.entries.iter().rev().find(|entry| entry.0 == id);
        !matches!(receipt, Receipt::Packet { flagged: false, .. })
            && last_with_id() == Some(&(id, digest))
    }

    /// Whether this topic and payload have come before, under any packet id.
    pub fn has_same_message(&self, receipt: Receipt) -> bool {
        self.entries.iter().rev().any(|(_, digest)| *digest == receipt.entry().1)
    }

    pub fn digests(&self) -> Box<[u32]> {
        let mut digests: Box<[u32]> = self.entries.iter().map(|(_, digest)| *digest).collect();
        digests.sort_unstable();
        digests
    }

    /// Takes out the occurrences that have come before, and gives receipts for the rest. Within
    /// one observation, the same id may be about several entities.
    pub fn drop_copies(&self, observation: &mut Observation) -> Vec<Receipt> {
        let Observation { reports, arrival, .. } = observation;
        let mut new: HashSet<u64> = reports.iter().filter_map(|it| it.event_id).collect();
        for (id, _) in &self.entries {
            new.remove(id);
        }
        let mut taken = HashSet::default();
        let is_copy = |it: &mut Report| {
            it.event_id.is_some_and(|id| !new.contains(&id) || !taken.insert((id, it.key.clone())))
        };
        let copies: Vec<_> = reports.extract_if(.., is_copy).map(|it| it.key).collect();
        // A listing has still named them.
        if let Arrival::Polled(listing) = arrival {
            listing.unchanged.extend(copies);
        }
        let ids = reports.iter().filter_map(|it| it.event_id);
        ids.filter(|id| new.remove(id)).map(Receipt::Event).collect()
    }

    pub fn add(&mut self, receipt: Receipt) {
        if self.entries.len() == RECEIPTS_MAX {
            self.entries.pop_front();
        }
        self.entries.push_back(receipt.entry());
        self.unsaved = self.entries.len().min(self.unsaved + 1);
    }

    pub fn clear(&mut self, changes: &mut StateChanges) {
        changes.extend(self.rows.iter().map(|(row, _)| (self.key(*row), None)));
        self.entries.clear();
        self.rows.clear();
        (self.unsaved, self.stored) = (0, 0);
    }

    /// Adds a row for the new receipts, and removes the rows that no longer count.
    pub fn save(&mut self, changes: &mut StateChanges) -> Result<()> {
        if self.unsaved == 0 {
            return Ok(());
        }
        let mut runs: Vec<Run> = Vec::new();
        for (id, digest) in self.entries.range(self.entries.len() - self.unsaved..) {
            match runs.last_mut() {
                Some((first, run)) if id.checked_sub(*first) == Some(run.len() as u64) => {
                    run.push(digest.to_le_bytes());
                }
                _ => runs.push((*id, vec![digest.to_le_bytes()])),
            }
        }
        let row = self.rows.back().map_or(0, |(row, _)| row + 1);
        changes.insert(self.key(row), Some(postcard::to_stdvec(&runs)?));
        self.rows.push_back((row, self.unsaved));
        self.stored += std::mem::take(&mut self.unsaved);
        // Old rows go many at a time, which rewrites fewer pages than one with each commit.
        if self.stored > RECEIPTS_MAX + RECEIPTS_MAX / 8 {
            while let Some((row, count)) =
                self.rows.pop_front_if(|(_, count)| self.stored - *count >= RECEIPTS_MAX)
            {
                changes.insert(self.key(row), None);
                self.stored -= count;
            }
        }
        Ok(())
    }

    fn key(&self, row: u64) -> String {
        format!("{}{row:016}", self.prefix)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::{Commit, DiskPath};

    fn packet(number: u32) -> Receipt {
        Receipt::Packet { id: u64::from(number % 65_535 + 1), digest: number, flagged: true }
    }

    #[test]
    fn only_the_latest_receipts_survive_and_their_rows_stay_bounded() {
        let folder = tempfile::tempdir().unwrap();
        let log = Log::open(&DiskPath::real(folder.path())).unwrap();
        let mut receipts = Receipts::load(&log, "hall", Book::Packets).unwrap();
        for thousand in 0..100 {
            (0..1_000).for_each(|n| receipts.add(packet(thousand * 1_000 + n)));
            let mut state = StateChanges::new();
            receipts.save(&mut state).unwrap();
            log.append(&Commit { events: &[], state: &state }).unwrap();
        }
        let receipts = Receipts::load(&log, "hall", Book::Packets).unwrap();
        assert!(receipts.is_repeat(packet(99_999)) && receipts.is_repeat(packet(100_000 - 32_768)));
        assert!(!receipts.is_repeat(packet(100_000 - 32_769)));
        assert!(log.state("").unwrap().len() <= 37);
    }

    #[test]
    fn a_repeat_needs_the_flag_and_the_last_use_of_its_id() {
        let folder = tempfile::tempdir().unwrap();
        let mut receipts = Receipts::load(
            &Log::open(&DiskPath::real(folder.path())).unwrap(),
            "hall",
            Book::Packets,
        )
        .unwrap();
        let [on, off] = [1, 2].map(|digest| Receipt::Packet { id: 1, digest, flagged: true });
        receipts.add(on);
        receipts.add(off);
        assert!(receipts.is_repeat(off) && !receipts.is_repeat(on));
        assert!(!receipts.is_repeat(Receipt::Packet { id: 1, digest: 2, flagged: false }));
    }
}
