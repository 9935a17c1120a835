//! The log: a row of redb files, each named after the first `seq` that it holds. Only the last
//! is written. It also holds the operational state, so that one commit covers both.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::{Context, Result, bail, ensure};
use parking_lot::{Mutex, RwLock};
use redb::{
    DatabaseError, ReadTransaction, ReadableDatabase, ReadableTable, TableDefinition,
    WriteTransaction,
};

use super::file::{self, RedbFile, unless_damaged};
use super::folder::{remove_if_present, rename_durably, sync_parent};
use super::{block, rewrite};
use crate::model::Event;

/// Blocks of events, by the last `seq` that each covers.
pub(super) const BLOCKS: TableDefinition<u64, &[u8]> = TableDefinition::new("blocks");
const STATE: TableDefinition<&[u8], &[u8]> = TableDefinition::new("state");

const NEXT: &str = "next.new";
const FILE_BYTES_TO_SEAL: u64 = 64 << 20;

/// redb's pages can be half empty, and its file twice their size.
const STATE_OVERHEAD: u64 = 4;

/// These bound what a reader holds at once, as [`crate::model::Change::bytes`] counts it.
const BLOCK_BYTES: usize = 256 << 10;
const READ_BYTES: usize = 1 << 20;

/// Operational values by key; None deletes one.
pub type StateChanges = BTreeMap<String, Option<Vec<u8>>>;

/// All that one commit makes durable, together.
pub struct Commit<'a> {
    pub events: &'a [Event],
    pub state: &'a StateChanges,
}

pub struct Log {
    pub(super) folder: PathBuf,
    bytes_to_seal: u64,
    /// What the operational state takes of a file, as last counted.
    state_bytes: AtomicU64,
    pub(super) files: RwLock<Files>,
    /// Is held throughout an append.
    pub(super) encoder: Mutex<block::Encoder>,
}

pub(super) struct Files {
    /// The first `seq` of each file, in order. The last is the open one's.
    pub starts: Vec<u64>,
    pub open: RedbFile,
}

impl Log {
    pub fn open(folder: &Path) -> Result<Log> {
        if !folder.exists() {
            fs::create_dir_all(folder).with_context(|| file::cannot_open(folder))?;
            folder.ancestors().take(3).try_for_each(sync_parent)?;
        }
        remove_if_present(&folder.join(rewrite::DRAFT))?;
        remove_if_present(&folder.join(NEXT))?;
        if starts_in(folder)?.is_empty() {
            start_file(folder, 1, &[])?;
        }
        Ok(Log {
            folder: folder.into(),
            bytes_to_seal: FILE_BYTES_TO_SEAL,
            state_bytes: AtomicU64::new(0),
            files: RwLock::new(Files::open(folder)?),
            encoder: Mutex::new(block::Encoder::new()?),
        })
    }

    /// Needed after a failed append, which may or may not have been stored.
    pub fn reopen(&self) -> Result<()> {
        let mut files = self.files.write();
        files.open.close();
        *files = Files::open(&self.folder)?;
        Ok(())
    }

    pub fn close(&self) {
        self.files.write().open.close();
    }

    pub fn append(&self, commit: &Commit) -> Result<()> {
        let mut encoder = self.encoder.lock();
        self.seal_if_full()?;
        let mut first = self.last_seq()? + 1;
        self.files.read().open.write(|transaction| {
            if !commit.events.is_empty() {
                let mut blocks = transaction.open_table(BLOCKS)?;
                for events in in_blocks(commit.events) {
                    let last = events[events.len() - 1].seq;
                    blocks.insert(last, encoder.encode(first, events)?.as_slice())?;
                    first = last + 1;
                }
            }
            let mut state = transaction.open_table(STATE)?;
            for (key, value) in commit.state {
                match value {
                    Some(value) => state.insert(key.as_bytes(), value.as_slice())?,
                    None => state.remove(key.as_bytes())?,
                };
            }
            Ok(())
        })
    }

    fn seal_if_full(&self) -> Result<()> {
        let bytes = fs::metadata(self.files.read().open.path())?.len();
        let has_room = || bytes < self.bytes_to_seal + self.state_bytes.load(Relaxed);
        if has_room() {
            return Ok(());
        }
        // The state is copied to each new file, which it could otherwise fill by itself.
        let state = self.state("")?;
        let state_bytes = state.iter().map(|(key, value)| (key.len() + value.len()) as u64);
        self.state_bytes.store(STATE_OVERHEAD * state_bytes.sum::<u64>(), Relaxed);
        if has_room() {
            return Ok(());
        }
        let start = self.last_seq()? + 1;
        if self.files.read().starts.last() == Some(&start) {
            return Ok(());
        }
        start_file(&self.folder, start, &state)?;
        let mut files = self.files.write();
        let sealed = std::mem::replace(&mut *files, Files::open(&self.folder)?).open;
        // The state has moved on, and a stale copy could only keep what is later deleted.
        sealed.write(|transaction| Ok(transaction.delete_table(STATE).map(drop)?))
    }

    pub fn last_seq(&self) -> Result<u64> {
        let files = self.files.read();
        let blocks = files.open.read()?.open_table(BLOCKS)?;
        let last = blocks.last()?.map(|(seq, _)| seq.value());
        Ok(last.unwrap_or(files.starts[files.starts.len() - 1] - 1))
    }

    /// The events that follow `after`, in whole blocks until there are `enough`, they are large, or a file ends.
    /// None are given only at the end of the log.
    pub fn read(&self, after: u64, enough: usize) -> Result<Vec<Event>> {
        let files = self.files.read();
        let mut next = after.saturating_add(1);
        loop {
            let Some(&start) = files.starts.iter().rfind(|start| **start <= next) else {
                bail!(missing(next, files.starts[0] - 1));
            };
            let (events, unread) =
                files.in_file(&self.folder, start, |it| read_blocks(it, next, enough))?;
            // An erasure can leave the rest of a file without events.
            let Some(end) = files.end_of(start).filter(|_| events.is_empty()) else {
                return Ok(events);
            };
            ensure!(unread > end, missing(unread, end));
            next = end + 1;
        }
    }

    /// The operational values whose keys begin with `prefix`, in the order of their keys.
    pub fn state(&self, prefix: &str) -> Result<Vec<(String, Vec<u8>)>> {
        self.files.read().state(prefix)
    }

    pub fn value(&self, key: &str) -> Result<Option<Vec<u8>>> {
        let files = self.files.read();
        let table = files.open.read()?.open_table(STATE)?;
        Ok(table.get(key.as_bytes())?.map(|value| value.value().into()))
    }

    /// Checks every page of every file against redb's own checksums. The log must not be open.
    pub fn check_files(folder: &Path) -> Result<()> {
        let mut paths = starts_in(folder)?.into_iter().map(|start| file_path(folder, start));
        paths.try_for_each(|path| unless_damaged(&path, || open_sealed(&path, true).map(drop)))
    }
}

impl Files {
    fn open(folder: &Path) -> Result<Files> {
        let starts = starts_in(folder)?;
        let last = starts.last().with_context(|| format!("{} holds no log", folder.display()))?;
        Ok(Files { open: RedbFile::open(&file_path(folder, *last))?, starts })
    }

    /// The last `seq` that a file covers, unless it is the open one.
    pub fn end_of(&self, start: u64) -> Option<u64> {
        self.starts.iter().find(|next| **next > start).map(|next| next - 1)
    }

    pub fn in_file<T>(
        &self,
        folder: &Path,
        start: u64,
        read: impl FnOnce(&ReadTransaction) -> Result<T>,
    ) -> Result<T> {
        match self.end_of(start) {
            Some(_) => read(&open_sealed(&file_path(folder, start), false)?.begin_read()?),
            None => read(&self.open.read()?),
        }
    }

    pub fn state(&self, prefix: &str) -> Result<Vec<(String, Vec<u8>)>> {
        let table = self.open.read()?.open_table(STATE)?;
        let mut found = Vec::new();
        for entry in table.range(prefix.as_bytes()..)? {
            let (key, value) = entry?;
            if !key.value().starts_with(prefix.as_bytes()) {
                break;
            }
            found.push((String::from_utf8(key.value().into())?, value.value().into()));
        }
        Ok(found)
    }
}

pub(super) fn file_path(folder: &Path, start: u64) -> PathBuf {
    folder.join(format!("{start:016}.redb"))
}

fn starts_in(folder: &Path) -> Result<Vec<u64>> {
    let mut starts = Vec::new();
    for entry in fs::read_dir(folder).with_context(|| file::cannot_open(folder))? {
        let name = entry?.file_name();
        let start = name.to_str().and_then(|name| name.strip_suffix(".redb")?.parse::<u64>().ok());
        starts.extend(start.filter(|start| *start > 0));
    }
    starts.sort_unstable();
    Ok(starts)
}

/// The file gets its name only once it is whole, so a crash leaves the old one in charge.
fn start_file(folder: &Path, start: u64, state: &[(String, Vec<u8>)]) -> Result<()> {
    let draft = folder.join(NEXT);
    remove_if_present(&draft)?;
    RedbFile::create(&draft)?.write(|transaction| {
        transaction.open_table(BLOCKS)?;
        put_state(transaction, state)
    })?;
    Ok(rename_durably(&draft, &file_path(folder, start))?)
}

pub(super) fn put_state(transaction: &WriteTransaction, state: &[(String, Vec<u8>)]) -> Result<()> {
    let mut table = transaction.open_table(STATE)?;
    for (key, value) in state {
        table.insert(key.as_bytes(), value.as_slice())?;
    }
    Ok(())
}

fn open_sealed(path: &Path, check: bool) -> Result<redb::ReadOnlyDatabase> {
    let open = |check| file::builder().set_check_integrity_on_open(check).open_read_only(path);
    // A crash leaves a file in need of the repair that only opening it for writing does.
    if matches!(open(false), Err(DatabaseError::RepairAborted)) {
        RedbFile::open(path)?;
    }
    open(check).with_context(|| file::cannot_open(path))
}

fn in_blocks(events: &[Event]) -> impl Iterator<Item = &[Event]> {
    let mut bytes = 0;
    events.split_inclusive(move |event| {
        bytes += event.change.bytes();
        let is_full = bytes >= BLOCK_BYTES;
        if is_full {
            bytes = 0;
        }
        is_full
    })
}

/// Gives the first `seq` that was not read, too.
fn read_blocks(
    transaction: &ReadTransaction,
    mut next: u64,
    enough: usize,
) -> Result<(Vec<Event>, u64)> {
    let blocks = transaction.open_table(BLOCKS)?;
    let (mut found, mut bytes) = (Vec::new(), 0);
    for entry in blocks.range(next..)? {
        let (last, block) = entry?;
        let last = last.value();
        let (first, events) = block::decode(block.value())
            .with_context(|| format!("the log is damaged at events {next} to {last}"))?;
        ensure!(first <= next, missing(next, first - 1));
        bytes += events.iter().map(|event| event.change.bytes()).sum::<usize>();
        found.extend(events.into_iter().filter(|event| event.seq >= next));
        next = last + 1;
        if found.len() >= enough.max(1) || (bytes >= READ_BYTES && !found.is_empty()) {
            break;
        }
    }
    Ok((found, next))
}

fn missing(first: u64, last: u64) -> String {
    format!("the log lacks events {first} to {last}; a file of it may have been removed")
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::model::{Cause, Change, Flags, Id, Source, State, Timestamp};

    fn event(seq: u64) -> Event {
        let state = State::Text(format!("reading {seq}").into());
        Event {
            seq,
            recorded_at: Timestamp(1_800_000_000_000_000 + seq.cast_signed()),
            valid_at: Timestamp(seq.cast_signed() % 3),
            source: Arc::new(Source::connector(if seq % 4 < 2 { "shed" } else { "loft" })),
            cause: Cause::Message(format!("topic/{}", seq / 2).into()),
            change: Change::State { entity: Id(7), state, flags: Flags::default() },
        }
    }

    /// Three files of ten events each, and a value that was stored with the first.
    fn three_files(folder: &Path) -> (Log, Vec<Event>) {
        let log = Log { bytes_to_seal: 1, ..Log::open(folder).unwrap() };
        let events: Vec<Event> = (1..=30).map(event).collect();
        let mut state = StateChanges::from([("position".into(), Some(vec![42]))]);
        for events in events.chunks(10) {
            log.append(&Commit { events, state: &std::mem::take(&mut state) }).unwrap();
        }
        (log, events)
    }

    #[test]
    fn events_and_state_carry_across_sealed_files() {
        let folder = tempfile::tempdir().unwrap();
        let (_, events) = three_files(folder.path());
        assert_eq!(starts_in(folder.path()).unwrap(), [1, 11, 21]);
        let log = Log::open(folder.path()).unwrap();
        let read = [0, 10, 20, 30].map(|after| log.read(after, 100).unwrap()).concat();
        assert_eq!(read, events);
        assert_eq!(log.read(14, 1).unwrap(), events[14..20]);
        assert_eq!(log.value("position").unwrap(), Some(vec![42]));
        assert_eq!(log.last_seq().unwrap(), 30);
    }

    #[test]
    fn an_erasure_may_empty_any_of_the_files() {
        for erased in [1..11, 11..21, 5..26, 1..31] {
            let folder = tempfile::tempdir().unwrap();
            let log = Log { bytes_to_seal: 1, ..Log::open(folder.path()).unwrap() };
            let about = |seq| Id(if erased.contains(&seq) { 8 } else { 7 });
            let forgotten = |seq| Change::Forgotten { entity: about(seq) };
            let mut events =
                Vec::from_iter((1..=31).map(|seq| Event { change: forgotten(seq), ..event(seq) }));
            let mut state = ["erasing", "kept"].map(|key| (key.into(), Some(vec![1]))).into();
            for events in events.chunks(10) {
                log.append(&Commit { events, state: &std::mem::take(&mut state) }).unwrap();
            }
            let (items, parts, words) = ([Id(8)].into(), [].into(), [].into());
            let scrub = crate::graph::Scrub { seq: 31, items, parts, words, conversation: None };
            log.scrub(&scrub, "erasing", &false.into()).unwrap();
            drop(log);

            let (log, mut read) = (Log::open(folder.path()).unwrap(), Vec::<Event>::new());
            while read.last().is_none_or(|last| last.seq < 31) {
                let more = log.read(read.last().map_or(0, |last| last.seq), 100).unwrap();
                assert!(!more.is_empty());
                read.extend(more);
            }
            events.retain(|event| !erased.contains(&event.seq));
            assert_eq!((read, log.state("").unwrap()), (events, vec![("kept".into(), vec![1])]));
        }
    }

    #[test]
    fn a_large_state_does_not_seal_a_file_at_every_commit() {
        let folder = tempfile::tempdir().unwrap();
        let log = Log { bytes_to_seal: 4 << 20, ..Log::open(folder.path()).unwrap() };
        let mut state = (0..5_000).map(|key| (format!("{key}"), Some(vec![7; 1_000]))).collect();
        for seq in 1..5 {
            log.append(&Commit { events: &[event(seq)], state: &std::mem::take(&mut state) })
                .unwrap();
        }
        assert_eq!(starts_in(folder.path()).unwrap(), [1]);
    }

    #[test]
    fn a_missing_file_is_reported_with_its_range() {
        let folder = tempfile::tempdir().unwrap();
        three_files(folder.path());
        fs::remove_file(file_path(folder.path(), 11)).unwrap();
        let error = Log::open(folder.path()).unwrap().read(10, 100).unwrap_err();
        assert!(error.to_string().contains("lacks events 11 to 20"), "{error}");
    }

    #[test]
    fn a_block_keeps_gaps_and_notices_any_flipped_bit_in_its_events() {
        let events = [event(5), event(6), event(19)];
        let block = block::Encoder::new().unwrap().encode(5, &events).unwrap();
        assert_eq!(block::decode(&block).unwrap(), (5, events.to_vec()));
        for position in 9..block.len() {
            let mut damaged = block.clone();
            damaged[position] ^= 4;
            let read = block::decode(&damaged).map(|(_, events)| events);
            assert!(read.is_err() || read.unwrap() == events, "byte {position}");
        }
    }
}
