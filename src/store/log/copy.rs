//! A file of the log in the making, from the blocks of others. Small blocks are gathered into large
//! ones, which compress far better.

use anyhow::Result;

use super::block::{BLOCK_BYTES, Block, Encoder};
use super::put_blocks;
use crate::graph::Scrubber;
use crate::model::Event;
use crate::store::DiskPath;
use crate::store::file::RedbFile;

pub const SMALL_BLOCK_BYTES: usize = 4 << 10;

pub struct Copy<'a> {
    pub file: RedbFile,
    scrubber: Option<Scrubber<'a>>,
    encoder: Encoder,
    /// The first `seq` that has not been read.
    pub next: u64,
    /// The first that no block of the copy covers.
    uncovered: u64,
    gathered: Vec<Event>,
    gathered_bytes: usize,
    unwritten: Vec<Block>,
}

impl<'a> Copy<'a> {
    pub fn new(path: &DiskPath, start: u64, scrubber: Option<Scrubber<'a>>) -> Result<Copy<'a>> {
        let (file, encoder) = (RedbFile::create(path)?, Encoder::thorough()?);
        let (gathered, gathered_bytes, unwritten) = Default::default();
        let (next, uncovered) = (start, start);
        Ok(Copy { file, scrubber, encoder, next, uncovered, gathered, gathered_bytes, unwritten })
    }

    pub fn take(&mut self, blocks: Vec<Block>) -> Result<()> {
        blocks.into_iter().try_for_each(|block| self.add(block))?;
        if self.unwritten.is_empty() { Ok(()) } else { self.write() }
    }

    fn add(&mut self, block: Block) -> Result<()> {
        let first = std::mem::replace(&mut self.next, block.last + 1);
        let mut cleaned = None;
        if let Some(scrubber) = self.scrubber.as_mut().filter(|it| it.reaches(first, block.last)) {
            let mut events = block.events()?;
            cleaned = scrubber.clean(&mut events).then_some(events);
        }
        if cleaned.is_none() && block.bytes.len() >= SMALL_BLOCK_BYTES {
            self.encode_gathered()?;
            if self.uncovered == first {
                self.uncovered = self.next;
                self.unwritten.push(block);
                return Ok(());
            }
        }
        let events = cleaned.map_or_else(|| block.events(), Ok)?;
        self.gathered_bytes += events.iter().map(|event| event.change.bytes()).sum::<usize>();
        self.gathered.extend(events);
        if self.gathered_bytes >= BLOCK_BYTES { self.encode_gathered() } else { Ok(()) }
    }

    fn encode_gathered(&mut self) -> Result<()> {
        if let Some(last) = self.gathered.last().map(|event| event.seq) {
            self.unwritten.push(self.encoder.encode(self.uncovered, last, &self.gathered)?);
            (self.uncovered, self.gathered_bytes) = (last + 1, 0);
            self.gathered.clear();
        }
        Ok(())
    }

    /// An empty block at the end tells a gap from a loss.
    pub fn finish(&mut self) -> Result<()> {
        self.encode_gathered()?;
        if self.uncovered < self.next {
            self.unwritten.push(self.encoder.encode(self.uncovered, self.next - 1, &[])?);
            self.uncovered = self.next;
        }
        self.write()
    }

    fn write(&mut self) -> Result<()> {
        let blocks = std::mem::take(&mut self.unwritten);
        self.file.write(|transaction| put_blocks(transaction, &blocks))
    }
}
