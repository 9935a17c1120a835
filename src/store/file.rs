use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use redb::{Builder, Database, ReadTransaction, ReadableDatabase, WriteTransaction};

/// redb's own default is a gibibyte. The operating system caches these files anyway.
const CACHE_BYTES: usize = 1 << 20;

/// A redb file that can be opened again, which redb requires after any I/O error.
pub(super) struct RedbFile {
    path: PathBuf,
    database: Option<Database>,
}

pub(super) fn builder() -> Builder {
    let mut builder = Builder::new();
    builder.set_cache_size(CACHE_BYTES);
    builder
}

impl RedbFile {
    pub fn create(path: &Path) -> Result<RedbFile> {
        let database = builder().create(path).with_context(|| cannot_open(path))?;
        Ok(RedbFile { path: path.into(), database: Some(database) })
    }

    /// Unlike `create`, this does not take an emptied file for a new one.
    pub fn open(path: &Path) -> Result<RedbFile> {
        let mut file = RedbFile { path: path.into(), database: None };
        file.reopen()?;
        Ok(file)
    }

    pub fn reopen(&mut self) -> Result<()> {
        self.close();
        let database = builder().open(&self.path).with_context(|| cannot_open(&self.path))?;
        self.database = Some(database);
        Ok(())
    }

    pub fn close(&mut self) {
        self.database = None;
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn read(&self) -> Result<ReadTransaction> {
        Ok(self.database()?.begin_read()?)
    }

    /// Commits what `fill` writes, durably.
    pub fn write(&self, fill: impl FnOnce(&WriteTransaction) -> Result<()>) -> Result<()> {
        let transaction = self.database()?.begin_write()?;
        fill(&transaction)?;
        Ok(transaction.commit()?)
    }

    fn database(&self) -> Result<&Database> {
        self.database.as_ref().with_context(|| format!("{} is not open", self.path.display()))
    }
}

/// redb trusts its pages, and panics on one that is damaged.
pub fn unless_damaged<T>(path: &Path, read: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|_| bail!("{} is damaged", path.display()))
}

pub(super) fn cannot_open(path: &Path) -> String {
    format!("cannot open {}", path.display())
}
