//! One redb file, and telling its damage from a fault of the disk.

use std::cell::Cell;
use std::io::ErrorKind::{InvalidData, UnexpectedEof};
use std::panic::{self, AssertUnwindSafe, catch_unwind};
use std::sync::Once;

use anyhow::{Context, Result, bail};
use redb::{
    Builder, CommitError, CompactionMode, Database, DatabaseError, ReadOnlyDatabase,
    ReadTransaction, ReadableDatabase, StorageError, TableError, WriteTransaction,
};

use super::DiskPath;

/// redb's own default is a gibibyte. The operating system caches these files anyway.
const CACHE_BYTES: usize = 1 << 20;

/// A redb file that can be opened again, which redb requires after any I/O error.
pub(super) struct RedbFile {
    pub path: DiskPath,
    database: Option<Database>,
}

fn builder() -> Builder {
    let mut builder = Builder::new();
    builder.set_cache_size(CACHE_BYTES);
    builder
}

impl RedbFile {
    /// Takes the place of any file that is there.
    pub fn create(path: &DiskPath) -> Result<RedbFile> {
        path.remove_if_present()?;
        let database = path.disk.create(&path.path, &builder());
        let database = database.with_context(|| format!("cannot write {path}"))?;
        Ok(RedbFile { path: path.clone(), database: Some(database) })
    }

    pub fn open(path: &DiskPath) -> Result<RedbFile> {
        let mut file = RedbFile { path: path.clone(), database: None };
        file.reopen().map(|()| file)
    }

    pub fn reopen(&mut self) -> Result<()> {
        self.close();
        let path = &self.path;
        let open = || path.disk.open(&path.path, &builder()).with_context(|| cannot_open(path));
        self.database = Some(unless_damaged(path, open)?);
        Ok(())
    }

    pub fn close(&mut self) {
        let database = self.database.take();
        unless_damaged(&self.path, || Ok(database.map(drop))).ok();
    }

    pub fn is_open(&self) -> bool {
        self.database.is_some()
    }

    pub fn read(&self) -> Result<ReadTransaction> {
        Ok(self.database()?.begin_read()?)
    }

    /// Commits what `fill` writes, durably.
    pub fn write(&self, fill: impl FnOnce(&mut WriteTransaction) -> Result<()>) -> Result<()> {
        unless_damaged(&self.path, || {
            let mut transaction = self.database()?.begin_write()?;
            fill(&mut transaction)?;
            Ok(transaction.commit()?)
        })
    }

    /// Gives back the room at its end, for a file that will not grow again.
    pub fn compact(&mut self) -> Result<()> {
        let compacted = self.database.as_mut().map(|it| it.compact(CompactionMode::Balanced));
        Ok(compacted.transpose().map(drop)?)
    }

    fn database(&self) -> Result<&Database> {
        self.database.as_ref().with_context(|| format!("{} is not open", self.path))
    }
}

impl Drop for RedbFile {
    fn drop(&mut self) {
        self.close();
    }
}

/// With `check`, every page is first compared with its checksum.
pub(super) fn open_unrepaired(
    path: &DiskPath,
    check: bool,
) -> Result<ReadOnlyDatabase, DatabaseError> {
    path.disk.view(&path.path, builder().set_check_integrity_on_open(check))
}

pub(super) fn open_read_only(path: &DiskPath, check: bool) -> Result<ReadOnlyDatabase> {
    let open = |check| open_unrepaired(path, check);
    let opened = match open(check) {
        // A crash leaves a file in need of the repair that only opening it for writing does.
        Err(DatabaseError::RepairAborted) => {
            RedbFile::open(path).map(drop).map(|()| open(check))?
        }
        opened => opened,
    };
    opened.with_context(|| cannot_open(path))
}

pub(super) fn cannot_open(path: &DiskPath) -> String {
    format!("cannot open {path}")
}

/// What was read is not what was written.
#[derive(Debug, thiserror::Error)]
pub(super) enum Damage {
    #[error("{0} is damaged")]
    File(String),
    #[error("the log is damaged at events {0} to {1}")]
    Events(u64, u64),
    #[error("the log is damaged at or after event {0}")]
    Tail(u64),
    #[error("the log lacks events {0} to {1}; a file of it may have been removed")]
    Missing(u64, u64),
}

pub(super) fn is_damage(error: &anyhow::Error) -> bool {
    let storage = match (error.downcast_ref(), error.downcast_ref(), error.downcast_ref()) {
        (Some(DatabaseError::Storage(it)), _, _)
        | (_, Some(TableError::Storage(it)), _)
        | (_, _, Some(CommitError::Storage(it))) => Some(it),
        (_, Some(_), _) => return true,
        _ => error.downcast_ref(),
    };
    match storage {
        Some(StorageError::Corrupted(_)) => true,
        Some(StorageError::Io(it)) => [InvalidData, UnexpectedEof].contains(&it.kind()),
        _ => error.is::<Damage>(),
    }
}

/// redb trusts its pages, and panics on one that is damaged. That is no bug to tell the user of.
pub(super) fn unless_damaged<T>(path: &DiskPath, work: impl FnOnce() -> Result<T>) -> Result<T> {
    thread_local!(static IS_EXPECTED: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    // The hook cannot be changed by a thread that is unwinding.
    if !std::thread::panicking() {
        HOOK.call_once(|| {
            let usual = panic::take_hook();
            panic::set_hook(Box::new(move |panic| _ = (!IS_EXPECTED.get()).then(|| usual(panic))));
        });
    }
    let was_expected = IS_EXPECTED.replace(true);
    let outcome = catch_unwind(AssertUnwindSafe(work));
    IS_EXPECTED.set(was_expected);
    outcome.unwrap_or_else(|_| bail!(Damage::File(path.to_string())))
}
