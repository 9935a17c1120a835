//! The log: a row of redb files, each named after the first `seq` that it holds. Only the last
//! is written. It also holds the operational state, so that one commit covers both.

mod block;
mod carve;
mod copy;
mod files;
mod rewrite;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use anyhow::{Context, Result, ensure};
use parking_lot::{Mutex, RwLock};
use redb::{ReadableTable, TableDefinition, WriteTransaction};
use serde::{Deserialize, Serialize};

pub use block::Block;
pub use carve::{Found, Remains};

use super::DiskPath;
use super::file::{RedbFile, cannot_open, is_damage};
use crate::model::Event;
use files::Files;

/// Blocks of events, by the last `seq` that each covers.
const BLOCKS: TableDefinition<u64, &[u8]> = TableDefinition::new("blocks");
const STATE: TableDefinition<&[u8], &[u8]> = TableDefinition::new("state");

pub const FILE_BYTES_TO_SEAL: u64 = 64 << 20;

/// redb's pages can be half empty, and its file twice their size.
const STATE_OVERHEAD: u64 = 4;

/// This bounds what a reader holds at once, as [`crate::model::Change::bytes`] counts it.
const READ_BYTES: usize = 1 << 20;

/// Operational values by key; None deletes one.
pub type StateChanges = BTreeMap<String, Option<Vec<u8>>>;

/// Operational values, in the order of their keys.
pub type State = Vec<(String, Vec<u8>)>;

/// All that one commit makes durable, together.
pub struct Commit<'a> {
    pub events: &'a [Event],
    pub state: &'a StateChanges,
}

/// A commit as it is stored, or several in a row.
#[derive(Default, Deserialize, Serialize)]
pub struct Record {
    pub blocks: Vec<Block>,
    pub state: StateChanges,
}

/// Where commits have to be before they count, if this log is only a copy.
pub trait Replica: Send + Sync {
    /// It may add to the record's state, and then has `store` put it in this log.
    fn commit(&self, record: Record, store: &dyn Fn(&Record) -> Result<()>) -> Result<()>;
}

pub struct Log {
    pub replica: Option<Arc<dyn Replica>>,
    folder: DiskPath,
    pub bytes_to_seal: AtomicU64,
    /// What the operational state takes of a file, as last counted.
    state_bytes: AtomicU64,
    files: RwLock<Files>,
    encoder: Mutex<block::Encoder>,
    /// Is held while a commit is stored.
    appending: Mutex<()>,
    /// A sealed file may be worth repacking.
    is_untidy: AtomicBool,
    /// No file is sealed meanwhile, or a scrub might never catch up with the last.
    is_scrubbing: AtomicBool,
    /// The latest that a read has come upon.
    damage: Mutex<Option<String>>,
}

impl Log {
    pub fn open(folder: &DiskPath) -> Result<Log> {
        folder.disk.make_folder(&folder.path).with_context(|| cannot_open(folder))?;
        files::tidy(folder)?;
        if files::starts_in(folder)?.is_empty() {
            start_file(folder, 1, &Vec::new())?;
        }
        let files = Files::open(folder)?;
        Ok(Log {
            replica: None,
            folder: folder.clone(),
            bytes_to_seal: FILE_BYTES_TO_SEAL.into(),
            state_bytes: AtomicU64::new(0),
            is_untidy: (files.starts.len() > 1).into(),
            files: RwLock::new(files),
            encoder: Mutex::new(block::Encoder::quick()?),
            appending: Mutex::default(),
            is_scrubbing: false.into(),
            damage: Mutex::default(),
        })
    }

    /// Needed after a failed append, which may or may not have been stored.
    pub fn reopen(&self) -> Result<()> {
        self.files.write().reopen()
    }

    pub fn close(&self) {
        self.files.write().open.close();
    }

    pub fn append(&self, commit: &Commit) -> Result<()> {
        let blocks = self.encoder.lock().encode_all(self.last_seq()? + 1, commit.events)?;
        let Some(replica) = &self.replica else { return self.store(&blocks, commit.state) };
        let record = Record { blocks, state: commit.state.clone() };
        replica.commit(record, &|record| self.store(&record.blocks, &record.state))
    }

    /// Appends blocks that follow this log's last.
    pub fn store(&self, blocks: &[Block], changes: &StateChanges) -> Result<()> {
        let _appending = self.appending.lock();
        self.seal_if_full()?;
        let next = self.last_seq()? + 1;
        ensure!(
            blocks.first().is_none_or(|it| it.first() == next),
            "a commit does not begin at event {next}"
        );
        self.files.read().open.write(|transaction| {
            if !blocks.is_empty() {
                put_blocks(transaction, blocks)?;
            }
            let mut state = transaction.open_table(STATE)?;
            for (key, value) in changes {
                match value {
                    Some(value) => state.insert(key.as_bytes(), value.as_slice())?,
                    None => state.remove(key.as_bytes())?,
                };
            }
            Ok(())
        })
    }

    fn seal_if_full(&self) -> Result<()> {
        let bytes = self.files.read().open.path.length()?;
        let has_room = || bytes < self.bytes_to_seal.load(Relaxed) + self.state_bytes.load(Relaxed);
        if has_room() || self.is_scrubbing.load(Relaxed) {
            return Ok(());
        }
        // The state is copied to each new file, which it could otherwise fill by itself.
        let state = self.state("")?;
        let state_bytes = state.iter().map(|(key, value)| (key.len() + value.len()) as u64);
        self.state_bytes.store(STATE_OVERHEAD * state_bytes.sum::<u64>(), Relaxed);
        let start = self.last_seq()? + 1;
        if has_room() || self.files.read().starts.last() == Some(&start) {
            return Ok(());
        }
        let mut files = self.files.write();
        let started =
            start_file(&self.folder, start, &state).and_then(|()| Files::open(&self.folder));
        // Which file is in charge is now unknown, so nothing may be done with the old one.
        let started = started.inspect_err(|_| files.open.close())?;
        let sealed = std::mem::replace(&mut *files, started).open;
        self.is_untidy.store(true, Relaxed);
        // The state has moved on, and a stale copy could only keep what is later deleted.
        sealed.write(|transaction| Ok(transaction.delete_table(STATE).map(drop)?))
    }

    pub fn last_seq(&self) -> Result<u64> {
        let files = self.files.read();
        files.in_file(files.open_start(), |transaction| {
            let blocks = transaction.open_table(BLOCKS)?;
            Ok(blocks.last()?.map_or(files.open_start() - 1, |(seq, _)| seq.value()))
        })
    }

    /// The events that follow `after`, in whole blocks until there are `enough`, they are large, or
    /// a file ends. None are given only at the end of the log.
    pub fn read(&self, after: u64, enough: usize) -> Result<Vec<Event>> {
        let (files, mut next) = (self.files.read(), after.saturating_add(1));
        let (mut found, mut bytes) = (Vec::new(), 0);
        loop {
            let unread = files.each_block(next, |block| {
                let events = block.events()?;
                bytes += events.iter().map(|event| event.change.bytes()).sum::<usize>();
                found.extend(events.into_iter().filter(|event| event.seq >= next));
                Ok(found.is_empty() || (found.len() < enough && bytes < READ_BYTES))
            });
            match unread.inspect_err(|error| self.note(error))? {
                // An erasure can leave the rest of a file without events.
                Some(unread) if found.is_empty() => next = unread,
                _ => return Ok(found),
            }
        }
    }

    /// The next blocks as they are stored, of which the first may begin before `next`. The last of
    /// all come with the operational state as it was after them.
    pub fn blocks(&self, next: u64) -> Result<(Vec<Block>, Option<State>)> {
        let _no_appends = self.appending.lock();
        let files = self.files.read();
        let (blocks, unread) = files.step(next).inspect_err(|error| self.note(error))?;
        Ok((blocks, unread.is_none().then(|| files.state("")).transpose()?))
    }

    /// Those whose keys begin with `prefix`.
    pub fn state(&self, prefix: &str) -> Result<State> {
        self.files.read().state(prefix)
    }

    pub fn value(&self, key: &str) -> Result<Option<Vec<u8>>> {
        let files = self.files.read();
        files.in_file(files.open_start(), |transaction| {
            Ok(transaction.open_table(STATE)?.get(key.as_bytes())?.map(|it| it.value().into()))
        })
    }

    pub fn damage(&self) -> Option<String> {
        self.damage.lock().clone()
    }

    fn note(&self, error: &anyhow::Error) {
        if is_damage(error) && self.damage.lock().replace(format!("{error:#}")).is_none() {
            tracing::error!("{error:#}");
        }
    }

    /// Checks every page of every file against redb's own checksums. The log must not be open.
    pub fn check_files(folder: &DiskPath) -> Result<()> {
        files::tidy(folder)?;
        files::starts_in(folder)?.into_iter().try_for_each(|start| files::check(folder, start))
    }
}

/// The file gets its name only once it is whole, so a crash leaves the old one in charge.
fn start_file(folder: &DiskPath, start: u64, state: &State) -> Result<()> {
    let draft = folder.join(files::NEXT);
    RedbFile::create(&draft)?.write(|transaction| {
        put_blocks(transaction, &[])?;
        put_state(transaction, state)
    })?;
    Ok(draft.rename_durably(&files::path_of(folder, start))?)
}

fn put_blocks(transaction: &WriteTransaction, blocks: &[Block]) -> Result<()> {
    let mut table = transaction.open_table(BLOCKS)?;
    blocks.iter().try_for_each(|it| Ok(table.insert(it.last, it.bytes.as_slice()).map(drop)?))
}

fn put_state(transaction: &WriteTransaction, state: &State) -> Result<()> {
    let mut table = transaction.open_table(STATE)?;
    state.iter().try_for_each(|(key, it)| Ok(table.insert(key.as_bytes(), &**it).map(drop)?))
}
