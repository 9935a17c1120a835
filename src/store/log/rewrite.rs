//! Erasing from the log, and repacking it. redb keeps deleted bytes, so a file is copied and the copy
//! swapped in. Appends go on meanwhile, but for the moment of a swap.

use std::sync::atomic::Ordering::Relaxed;

use aho_corasick::AhoCorasick;
use anyhow::{Context, Result};
use redb::{ReadableTableMetadata, TableDefinition};

use super::copy::{Copy, SMALL_BLOCK_BYTES};
use super::files::{COPY, path_of};
use super::{BLOCKS, FILE_BYTES_TO_SEAL, Log, put_state};
use crate::graph::Scrub;
use crate::store::Pause;

/// Sealed neighbours that are this small together become one file.
const JOINED_BYTES_MAX: u64 = FILE_BYTES_TO_SEAL / 4;

/// Is empty. A sealed file that is a copy has it.
const PACKED: TableDefinition<u64, u64> = TableDefinition::new("packed");

/// A scrub, and the key of the operational value that says that it is unfinished.
type Errand<'a> = (&'a Scrub, &'a str);

impl Log {
    /// The operational value under `key` goes with the last file, so it is there for as long as
    /// anything is left to do. Doing any of it twice is harmless.
    pub fn scrub(&self, scrub: &Scrub, key: &str, pause: Pause) -> Result<()> {
        self.is_scrubbing.store(true, Relaxed);
        let outcome = self.scrub_files(scrub, key, pause);
        self.is_scrubbing.store(false, Relaxed);
        self.is_untidy.store(true, Relaxed);
        outcome
    }

    fn scrub_files(&self, scrub: &Scrub, key: &str, pause: Pause) -> Result<()> {
        let words = AhoCorasick::builder().ascii_case_insensitive(true).build(&scrub.words)?;
        let mut start = self.files.read().starts[0];
        loop {
            let end = self.files.read().end_of(start);
            // A sealed file can keep the bytes of rejects and announcements that it once had.
            let is_affected = end.is_none_or(|end| end >= scrub.seq)
                || (end >= Some(scrub.first_seq()) && self.has_events(start, scrub, pause)?)
                || self.has_bytes(start, &words)?;
            if is_affected && self.replace(start, start, Some((scrub, key)), pause)? {
                return Ok(());
            }
            start = self.files.read().end_of(start).context("the log has lost a file")? + 1;
        }
    }

    fn has_events(&self, start: u64, scrub: &Scrub, pause: Pause) -> Result<bool> {
        let (mut scrubber, end) = (scrub.scrubber(), self.files.read().end_of(start));
        let mut unread = Some(scrub.first_seq().max(start));
        while let Some(next) = unread.filter(|next| Some(*next) <= end) {
            pause()?;
            let blocks;
            (blocks, unread) = self.files.read().step(next)?;
            for block in blocks {
                if scrubber.clean(&mut block.events()?) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    fn has_bytes(&self, start: u64, words: &AhoCorasick) -> Result<bool> {
        if words.patterns_len() == 0 {
            return Ok(false);
        }
        let file = self.folder.disk.read(&path_of(&self.folder, start).path)?;
        Ok(words.stream_find_iter(file).next().transpose()?.is_some())
    }

    pub fn is_untidy(&self) -> bool {
        self.is_untidy.load(Relaxed)
    }

    /// Rewrites the first sealed files that are worth it, if any are.
    pub fn repack(&self, pause: Pause) -> Result<()> {
        self.is_untidy.store(false, Relaxed);
        let Some((first, last)) = self.worth_repacking()? else { return Ok(()) };
        self.replace(first, last, None, pause)?;
        self.is_untidy.store(true, Relaxed);
        Ok(())
    }

    fn worth_repacking(&self) -> Result<Option<(u64, u64)>> {
        let mut sealed = self.files.read().starts.clone();
        sealed.pop();
        let lengths = sealed.iter().map(|start| path_of(&self.folder, *start).length());
        let lengths: Vec<u64> = lengths.collect::<Result<_, _>>()?;
        for (at, &start) in sealed.iter().enumerate() {
            let totals = lengths[at..].iter().scan(0, |total, length| {
                *total += length;
                Some(*total)
            });
            let joined = totals.take_while(|total| *total <= JOINED_BYTES_MAX).count();
            if joined > 1 || self.is_loose(start, lengths[at])? {
                return Ok(Some((start, sealed[at + joined.max(1) - 1])));
            }
        }
        Ok(None)
    }

    /// It was written a few events at a time, and has not been copied since.
    fn is_loose(&self, start: u64, length: u64) -> Result<bool> {
        self.files.read().in_file(start, |file| {
            let blocks = file.open_table(BLOCKS)?.len()?;
            Ok(file.open_table(PACKED).is_err() && length < blocks * 2 * SMALL_BLOCK_BYTES as u64)
        })
    }

    /// Replaces the files that start from `first` to `last`. Tells whether that was the open one.
    fn replace(&self, first: u64, last: u64, errand: Option<Errand>, pause: Pause) -> Result<bool> {
        let (draft, scrubber) = (self.folder.join(COPY), errand.map(|(it, _)| it.scrubber()));
        let outcome = Copy::new(&draft, first, scrubber).and_then(|mut copy| {
            while self.copy_some(&mut copy, last)? {
                pause()?;
            }
            pause()?;
            self.swap_in(copy, (first, last), errand.map(|(_, key)| key))
        });
        draft.remove_if_present()?;
        outcome.inspect_err(|error| self.note(error))
    }

    /// Tells whether there is more, up to the end of the file that starts at `last`.
    fn copy_some(&self, copy: &mut Copy, last: u64) -> Result<bool> {
        let files = self.files.read();
        if files.end_of(last).is_some_and(|end| copy.next > end) {
            return Ok(false);
        }
        let (blocks, unread) = files.step(copy.next)?;
        drop(files);
        copy.take(blocks).map(|()| unread.is_some())
    }

    fn swap_in(
        &self,
        mut copy: Copy,
        (first, last): (u64, u64),
        key: Option<&str>,
    ) -> Result<bool> {
        let no_appends = self.appending.lock();
        let is_open = self.files.read().end_of(last).is_none();
        // Only the open file can grow, so nothing waits for the rest of another.
        let no_appends = is_open.then_some(no_appends);
        while self.copy_some(&mut copy, last)? {}
        copy.finish()?;
        if is_open {
            let mut state = self.state("")?;
            state.retain(|(other, _)| Some(other.as_str()) != key);
            copy.file.write(|transaction| put_state(transaction, &state))?;
        } else {
            copy.file.write(|transaction| Ok(transaction.open_table(PACKED).map(drop)?))?;
            copy.file.compact()?;
        }
        drop(copy);
        let _no_appends = no_appends.unwrap_or_else(|| self.appending.lock());
        self.files.write().swap(first, last).map(|()| is_open)
    }
}
