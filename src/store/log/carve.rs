//! Reading a damaged log. A block has its own position and checksum, so it can be picked out of a
//! file's bytes, whatever has become of redb's pages around it. Nothing here changes the log.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::Path;

use anyhow::Result;

use super::State;
use super::block::{self, Block};
use super::files::{path_of, starts_in, state_in, whole_copies};
use crate::model::Event;
use crate::store::DiskPath;
use crate::store::file::{RedbFile, unless_damaged};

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

/// By the first `seq` of each. Free pages can hold a block of a commit that failed, so of two in one
/// place the later is taken.
fn blocks_in(file: &DiskPath, start: u64, end: Option<u64>) -> BTreeMap<u64, Block> {
    let mut bytes = Vec::new();
    // What was read before a bad sector is still worth having.
    file.disk.read(&file.path).and_then(|mut it| it.read_to_end(&mut bytes)).ok();
    let mut found = BTreeMap::new();
    for bytes in block::candidates(&bytes) {
        let block = Block { last: u64::MAX, bytes: bytes.into() };
        let Ok(events) = block.events() else { continue };
        let (first, last) = (block.first(), events.last().map(|event| event.seq).or(end));
        let Some(last) = last.filter(|it| first >= start && end.is_none_or(|end| *it <= end))
        else {
            continue;
        };
        let recorded_at = events.first().map(|event| event.recorded_at);
        if found.get(&first).is_none_or(|(other, _)| *other < recorded_at) {
            found.insert(first, (recorded_at, Block { last, ..block }));
        }
    }
    found.into_iter().map(|(first, (_, block))| (first, block)).collect()
}
