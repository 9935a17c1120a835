//! Reading a damaged log. A block has its own position and checksum, so it can be picked out of a
//! file's bytes, whatever has become of redb's pages around it. Nothing here changes the log.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::path::Path;

use anyhow::Result;
use redb::{ReadableDatabase, ReadableTable};
use xxhash_rust::xxh3::xxh3_64;

use super::block::{self, Block};
use super::files::{path_of, starts_in, state_in, whole_copies};
use super::{BLOCKS, State};
use crate::model::Event;
use crate::store::DiskPath;
use crate::store::file::{RedbFile, open_unrepaired, unless_damaged};

pub enum Found {
    Events(Vec<Event>),
    /// Both ends are included.
    Lost(u64, u64),
}

/// The files of a log, by their starts.
pub struct Remains(BTreeMap<u64, DiskPath>);

impl Remains {
    pub fn of(folder: &DiskPath) -> Result<Remains> {
        let starts = starts_in(folder)?.into_iter();
        let mut files = BTreeMap::from_iter(starts.map(|start| (start, path_of(folder, start))));
        for (name, first, last) in whole_copies(folder)? {
            files.retain(|start, _| !(first..=last).contains(start));
            files.insert(first, folder.join(&name));
        }
        Ok(Remains(files))
    }

    /// Goes through all that is there and all that is not, up to `reached` at least.
    pub fn each(&self, reached: u64, mut visit: impl FnMut(Found) -> Result<()>) -> Result<()> {
        let mut next = 1;
        for (&start, file) in &self.0 {
            let end = self.0.range(start + 1..).next().map(|(next, _)| next - 1);
            for (first, block) in blocks_in(file, start, end) {
                if first > next {
                    visit(Found::Lost(next, first - 1))?;
                }
                if first >= next {
                    visit(Found::Events(block.events()?))?;
                    next = block.last + 1;
                }
            }
        }
        let reached = reached.max(self.0.keys().last().map_or(0, |start| start - 1));
        if reached >= next { visit(Found::Lost(next, reached)) } else { Ok(()) }
    }

    /// Opening a file can mean repairing it, so that is done to a copy.
    pub fn state(&self, scratch: &Path) -> Result<State> {
        let Some(last) = self.0.values().last() else { return Ok(State::new()) };
        io::copy(&mut last.disk.read(&last.path)?, &mut std::fs::File::create(scratch)?)?;
        let copy = DiskPath::real(scratch);
        let state = unless_damaged(&copy, || state_in(&RedbFile::open(&copy)?.read()?, ""));
        copy.remove_if_present()?;
        state
    }
}

/// By the first `seq` of each.
fn blocks_in(file: &DiskPath, start: u64, end: Option<u64>) -> BTreeMap<u64, Block> {
    let mut bytes = Vec::new();
    // What was read before a bad sector is still worth having.
    file.disk.read(&file.path).and_then(|mut it| it.read_to_end(&mut bytes)).ok();
    let read = |bytes: &[u8]| {
        let block = Block { last: u64::MAX, bytes: bytes.into() };
        let events = block.events().ok()?;
        let last = events.last().map(|event| event.seq).or(end)?;
        let is_within = block.first() >= start && end.is_none_or(|end| last <= end);
        is_within.then(|| (events.first().map(|event| event.recorded_at), Block { last, ..block }))
    };
    let mut all = Vec::from_iter(block::candidates(&bytes).filter_map(read));
    let firsts = BTreeSet::from_iter(all.iter().map(|(_, block)| block.first()));
    let mut listed = BTreeSet::new();
    list_blocks(file, &mut listed).ok();
    // Free pages can hold a block of a commit that failed. Its time says the least, as a clock can
    // be behind after a power cut.
    all.sort_by_cached_key(|(recorded_at, block)| {
        (listed.contains(&xxh3_64(&block.bytes)), firsts.contains(&(block.last + 1)), *recorded_at)
    });
    all.into_iter().map(|(_, block)| (block.first(), block)).collect()
}

/// Adds the digests of the blocks that redb has, for as long as its pages can be read.
fn list_blocks(file: &DiskPath, digests: &mut BTreeSet<u64>) -> Result<()> {
    unless_damaged(file, || {
        let database = open_unrepaired(file, false)?;
        for entry in database.begin_read()?.open_table(BLOCKS)?.iter()? {
            digests.insert(xxh3_64(entry?.1.value()));
        }
        Ok(())
    })
}
