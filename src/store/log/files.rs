//! The files of a log, and finding blocks in them.

use anyhow::{Context, Result, bail, ensure};
use redb::{ReadTransaction, ReadableDatabase, ReadableTable};

use super::{BLOCKS, Block, STATE, State};
use crate::store::DiskPath;
use crate::store::file::{
    Damage, RedbFile, cannot_open, is_damage, open_read_only, unless_damaged,
};

/// Files in the making: one that is to follow the last, and a copy that is to replace some.
pub const NEXT: &str = "next.new";
pub const COPY: &str = "copy.new";

/// Ends the name of a finished copy. The rest is the starts of the first and last that it replaces.
const WHOLE: &str = ".whole";

/// How much is copied at once. In a test, a few events take several steps.
const STEP_BYTES: usize = if cfg!(test) { 1 << 10 } else { 1 << 20 };

pub struct Files {
    folder: DiskPath,
    /// The first `seq` of each file, in order. The last is the open one's.
    pub starts: Vec<u64>,
    pub open: RedbFile,
}

impl Files {
    pub fn open(folder: &DiskPath) -> Result<Files> {
        finish_swap(folder)?;
        let starts = starts_in(folder)?;
        let last = starts.last().with_context(|| format!("{folder} holds no log"))?;
        let open =
            RedbFile::open(&path_of(folder, *last)).map_err(|it| with_range(it, *last, None))?;
        Ok(Files { folder: folder.clone(), starts, open })
    }

    pub fn reopen(&mut self) -> Result<()> {
        self.open.close();
        *self = Files::open(&self.folder)?;
        Ok(())
    }

    /// Puts the closed copy in the place of the files from `first` to `last`, all or nothing.
    pub fn swap(&mut self, first: u64, last: u64) -> Result<()> {
        self.open.close();
        let whole = self.folder.join(&format!("{first}-{last}{WHOLE}"));
        let renamed = self.folder.join(COPY).rename_durably(&whole);
        self.reopen().and(Ok(renamed?))
    }

    pub fn open_start(&self) -> u64 {
        self.starts[self.starts.len() - 1]
    }

    /// The last `seq` of the file that has this one, unless that is the open file.
    pub fn end_of(&self, seq: u64) -> Option<u64> {
        self.starts.iter().find(|next| **next > seq).map(|next| next - 1)
    }

    pub fn in_file<T>(
        &self,
        start: u64,
        read: impl FnOnce(&ReadTransaction) -> Result<T>,
    ) -> Result<T> {
        let path = path_of(&self.folder, start);
        unless_damaged(&path, || match self.end_of(start) {
            Some(_) => read(&open_read_only(&path, false)?.begin_read()?),
            None => read(&self.open.read()?),
        })
    }

    /// Goes through one file from the block that covers `next`, while `visit` wants more. Gives the
    /// first `seq` that was not reached, or none at the end of the log.
    pub fn each_block(
        &self,
        mut next: u64,
        mut visit: impl FnMut(Block) -> Result<bool>,
    ) -> Result<Option<u64>> {
        let Some(&start) = self.starts.iter().rfind(|start| **start <= next) else {
            bail!(Damage::Missing(next, self.starts[0] - 1));
        };
        let end = self.end_of(start);
        let has_ended = self.in_file(start, |transaction| {
            for entry in transaction.open_table(BLOCKS)?.range(next..)? {
                let (last, bytes) = entry?;
                let block = Block { last: last.value(), bytes: bytes.value().into() };
                ensure!(block.first() <= next, Damage::Missing(next, block.first() - 1));
                next = block.last.saturating_add(1);
                if !visit(block)? {
                    return Ok(false);
                }
            }
            Ok(true)
        });
        match (has_ended.map_err(|error| with_range(error, next, end))?, end) {
            (true, None) => Ok(None),
            (true, Some(end)) if next <= end => bail!(Damage::Missing(next, end)),
            _ => Ok(Some(next)),
        }
    }

    /// Some blocks from `next` on, and what [`Files::each_block`] gives.
    pub fn step(&self, next: u64) -> Result<(Vec<Block>, Option<u64>)> {
        let (mut blocks, mut bytes) = (Vec::new(), 0);
        let unread = self.each_block(next, |block| {
            bytes += block.bytes.len();
            blocks.push(block);
            Ok(bytes < STEP_BYTES)
        })?;
        Ok((blocks, unread))
    }

    pub fn state(&self, prefix: &str) -> Result<State> {
        self.in_file(self.open_start(), |transaction| state_in(transaction, prefix))
    }
}

pub fn state_in(transaction: &ReadTransaction, prefix: &str) -> Result<State> {
    let (table, mut found) = (transaction.open_table(STATE)?, Vec::new());
    for entry in table.range(prefix.as_bytes()..)? {
        let (key, value) = entry?;
        if !key.value().starts_with(prefix.as_bytes()) {
            break;
        }
        found.push((String::from_utf8(key.value().into())?, value.value().into()));
    }
    Ok(found)
}

pub fn path_of(folder: &DiskPath, start: u64) -> DiskPath {
    folder.join(&format!("{start:016}.redb"))
}

pub fn starts_in(folder: &DiskPath) -> Result<Vec<u64>> {
    let names = folder.names().with_context(|| cannot_open(folder))?;
    let starts = names.iter().filter_map(|name| name.strip_suffix(".redb")?.parse().ok());
    let mut starts = Vec::from_iter(starts.filter(|start| *start > 0));
    starts.sort_unstable();
    Ok(starts)
}

/// Clears away what a crash has left.
pub fn tidy(folder: &DiskPath) -> Result<()> {
    [NEXT, COPY].iter().try_for_each(|draft| folder.join(draft).remove_if_present())?;
    finish_swap(folder)
}

/// It also makes sure of the names, as nothing may be appended to a file that could yet lose its own.
fn finish_swap(folder: &DiskPath) -> Result<()> {
    folder.sync().with_context(|| cannot_open(folder))?;
    for (name, first, last) in whole_copies(folder)? {
        for start in starts_in(folder)?.into_iter().filter(|it| (first + 1..=last).contains(it)) {
            path_of(folder, start).remove_if_present()?;
            folder.sync()?;
        }
        folder.join(&name).rename_durably(&path_of(folder, first))?;
    }
    Ok(())
}

/// Each one's name, and the starts of the first and last file that it replaces.
pub fn whole_copies(folder: &DiskPath) -> Result<Vec<(String, u64, u64)>> {
    let parse = |name: String| {
        let (first, last) = name.strip_suffix(WHOLE)?.split_once('-')?;
        let (first, last) = (first.parse().ok()?, last.parse().ok()?);
        Some((name, first, last))
    };
    Ok(folder.names()?.into_iter().filter_map(parse).collect())
}

pub fn check(folder: &DiskPath, start: u64) -> Result<()> {
    let path = path_of(folder, start);
    unless_damaged(&path, || open_read_only(&path, true).map(drop))
}

/// Adds the events that may be affected, unless the error names them itself.
fn with_range(error: anyhow::Error, first: u64, last: Option<u64>) -> anyhow::Error {
    match error.downcast_ref() {
        Some(Damage::File(_)) | None if is_damage(&error) => {
            error.context(last.map_or(Damage::Tail(first), |last| Damage::Events(first, last)))
        }
        _ => error,
    }
}
