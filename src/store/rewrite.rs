//! Erasing from the log. redb keeps deleted bytes, so each file that is affected is copied without
//! them and swapped in. Appends go on meanwhile, but for the moment of a swap.

use std::fs::File;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use aho_corasick::AhoCorasick;
use anyhow::{Context, Result, ensure};
use redb::ReadableTable;

use super::block;
use super::file::RedbFile;
use super::folder::{remove_if_present, rename_durably};
use super::log::{BLOCKS, Files, Log, file_path, put_state};
use crate::graph::{Scrub, Scrubber};

pub(super) const DRAFT: &str = "erased.new";

/// How much of a file is copied at once.
const STEP_BYTES: usize = 1 << 20;

/// Blocks, each under the last `seq` that it covers.
type Blocks = Vec<(u64, Vec<u8>)>;

impl Log {
    /// The operational value under `key` goes with the last file, so it is there for as long as
    /// anything is left to do. Doing any of it twice is harmless.
    pub fn scrub(&self, scrub: &Scrub, key: &str, stop: &AtomicBool) -> Result<()> {
        let words = AhoCorasick::builder().ascii_case_insensitive(true).build(&scrub.words)?;
        let mut start = self.files.read().starts[0];
        loop {
            let end = self.files.read().end_of(start);
            // A sealed file can keep the bytes of rejects and announcements that it once had.
            let is_affected = end.is_none_or(|end| end >= scrub.seq)
                || (end >= Some(scrub.first_seq()) && self.has_events(start, scrub, stop)?)
                || has_bytes(&file_path(&self.folder, start), &words)?;
            if is_affected && self.replace(start, scrub, key, stop)? {
                return Ok(());
            }
            start = self.files.read().end_of(start).context("the log has lost a file")? + 1;
        }
    }

    fn has_events(&self, start: u64, scrub: &Scrub, stop: &AtomicBool) -> Result<bool> {
        let (mut scrubber, mut next) = (scrub.scrubber(), scrub.first_seq());
        loop {
            ensure!(!stop.load(Relaxed), "the hub is stopping");
            let blocks = self.step(&self.files.read(), start, next)?;
            let Some((last, _)) = blocks.last() else { return Ok(false) };
            next = last + 1;
            for (_, block) in &blocks {
                if scrubber.clean(&mut block::decode(block)?.1) {
                    return Ok(true);
                }
            }
        }
    }

    /// Tells whether it was the last file.
    fn replace(&self, start: u64, scrub: &Scrub, key: &str, stop: &AtomicBool) -> Result<bool> {
        let draft = self.folder.join(DRAFT);
        let outcome = Copy::new(&draft, start, scrub).and_then(|mut copy| {
            loop {
                ensure!(!stop.load(Relaxed), "the hub is stopping");
                let blocks = self.step(&self.files.read(), start, copy.next)?;
                if copy.take(blocks)? < STEP_BYTES {
                    return self.swap_in(copy, start, key);
                }
            }
        });
        remove_if_present(&draft)?;
        outcome
    }

    fn swap_in(&self, mut copy: Copy, start: u64, key: &str) -> Result<bool> {
        let _no_appends = self.encoder.lock();
        let mut files = self.files.write();
        while copy.take(self.step(&files, start, copy.next)?)? > 0 {}
        let is_last = files.end_of(start).is_none();
        if is_last {
            let mut state = files.state("")?;
            state.retain(|(other, _)| other != key);
            copy.file.write(|transaction| put_state(transaction, &state))?;
        }
        let draft = copy.finish()?;
        let path = file_path(&self.folder, start);
        if !is_last {
            return Ok(rename_durably(&draft, &path).map(|()| false)?);
        }
        files.open.close();
        let renamed = rename_durably(&draft, &path);
        files.open.reopen()?;
        Ok(renamed.map(|()| true)?)
    }

    /// The next blocks of a file, as they are stored.
    fn step(&self, files: &Files, start: u64, next: u64) -> Result<Blocks> {
        files.in_file(&self.folder, start, |transaction| {
            let (mut blocks, mut bytes) = (Vec::new(), 0);
            for entry in transaction.open_table(BLOCKS)?.range(next..)? {
                let (last, block) = entry?;
                bytes += block.value().len();
                blocks.push((last.value(), block.value().to_vec()));
                if bytes >= STEP_BYTES {
                    break;
                }
            }
            Ok(blocks)
        })
    }
}

fn has_bytes(path: &Path, words: &AhoCorasick) -> Result<bool> {
    if words.patterns_len() == 0 {
        return Ok(false);
    }
    Ok(words.stream_find_iter(File::open(path)?).next().transpose()?.is_some())
}

/// A file of the log in the making.
struct Copy<'a> {
    file: RedbFile,
    scrub: &'a Scrub,
    scrubber: Scrubber<'a>,
    encoder: block::Encoder,
    /// The first `seq` that has not been read.
    next: u64,
    /// The first that no block of the copy covers. An emptied block is left to the one after it.
    uncovered: u64,
}

impl<'a> Copy<'a> {
    fn new(path: &Path, start: u64, scrub: &'a Scrub) -> Result<Copy<'a>> {
        remove_if_present(path)?;
        let (file, encoder) = (RedbFile::create(path)?, block::Encoder::new()?);
        Ok(Copy { file, scrub, scrubber: scrub.scrubber(), encoder, next: start, uncovered: start })
    }

    /// Gives how many bytes it was given.
    fn take(&mut self, blocks: Blocks) -> Result<usize> {
        let bytes = blocks.iter().map(|(_, block)| block.len()).sum();
        let cleaned =
            blocks.into_iter().filter_map(|(last, block)| self.clean(last, block).transpose());
        let cleaned: Blocks = cleaned.collect::<Result<_>>()?;
        if !cleaned.is_empty() {
            self.put(&cleaned)?;
        }
        Ok(bytes)
    }

    fn clean(&mut self, last: u64, mut block: Vec<u8>) -> Result<Option<(u64, Vec<u8>)>> {
        let first = std::mem::replace(&mut self.next, last + 1);
        if last >= self.scrub.first_seq() && (first < self.scrub.seq || first != self.uncovered) {
            let damaged = || format!("the log is damaged at events {first} to {last}");
            let (covered_from, mut events) = block::decode(&block).with_context(damaged)?;
            // A copy must not pass a loss off as a gap.
            ensure!(covered_from <= first, damaged());
            let is_changed = self.scrubber.clean(&mut events);
            if events.is_empty() {
                return Ok(None);
            }
            if is_changed || first != self.uncovered {
                block = self.encoder.encode(self.uncovered, &events)?;
            }
        }
        self.uncovered = self.next;
        Ok(Some((last, block)))
    }

    fn put(&self, blocks: &Blocks) -> Result<()> {
        self.file.write(|transaction| {
            let mut table = transaction.open_table(BLOCKS)?;
            blocks
                .iter()
                .try_for_each(|(last, block)| Ok(table.insert(last, &**block).map(drop)?))
        })
    }

    /// An empty block at the end tells a gap from a loss.
    fn finish(mut self) -> Result<std::path::PathBuf> {
        let mut rest = Vec::new();
        if self.uncovered < self.next {
            rest.push((self.next - 1, self.encoder.encode(self.uncovered, &[])?));
        }
        self.put(&rest)?;
        Ok(self.file.path().into())
    }
}
