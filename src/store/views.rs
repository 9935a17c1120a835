//! The file of views: a checkpoint of the graph, and history's chunks up to that same event.
//! It can be thrown away at any time, so its layout needs no migrations, only a new number.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Context, Result, ensure};
use parking_lot::RwLock;
use redb::{ReadableTable, TableDefinition};

use super::chunk::{Chunk, Span};
use super::file::{RedbFile, unless_damaged};
use super::folder::{remove_if_present, rename_durably};
use crate::graph::Graph;
use crate::model::{Id, Timestamp, Track};

const LAYOUT: u32 = 6;

/// Below this a chunk's entropy tables take longer to build than the few bytes that they save are worth.
const SMALL_CHUNK_BYTES: usize = 512;

/// How many chunks go into a copy with each commit.
const CHUNKS_PER_STEP: usize = 2_000;

/// The packed graph, under the number of its layout.
const CHECKPOINT: TableDefinition<u32, &[u8]> = TableDefinition::new("checkpoint");

/// (entity, track, first seq, first recorded, earliest, latest)
type ChunkKey = (u64, u8, u64, i64, i64, i64);
const CHUNKS: TableDefinition<ChunkKey, &[u8]> = TableDefinition::new("chunks");

pub type Timeline = (Id, Track);

pub struct Views {
    file: RwLock<RedbFile>,
}

impl Views {
    /// Opens the file, or starts one, and gives the graph at its checkpoint.
    pub fn open(path: &Path) -> Result<(Views, Graph)> {
        unless_damaged(path, || Views::open_unchecked(path))
    }

    fn open_unchecked(path: &Path) -> Result<(Views, Graph)> {
        remove_if_present(&draft_of(path))?;
        let is_new = !path.exists();
        let views = Views { file: RwLock::new(RedbFile::create(path)?) };
        if is_new {
            views.save(&Graph::default(), [])?;
        }
        let graph = views.checkpoint()?;
        Ok((views, graph))
    }

    pub fn discard(path: &Path) -> Result<()> {
        Ok(remove_if_present(path)?)
    }

    pub fn close(&self) {
        self.file.write().close();
    }

    fn checkpoint(&self) -> Result<Graph> {
        let table = self.file.read().read()?.open_table(CHECKPOINT)?;
        let packed = table.get(LAYOUT)?.context("they were made by another version of Cairn")?;
        let mut graph: Graph = super::unpack(packed.value())?;
        graph.reindex();
        Ok(graph)
    }

    /// Stores the graph and the chunks since the last checkpoint, all or nothing.
    pub(super) fn save<'a>(
        &self,
        graph: &Graph,
        chunks: impl IntoIterator<Item = (Timeline, &'a Chunk)>,
    ) -> Result<()> {
        let saved = self.file.read().write(|transaction| {
            let (mut thorough, mut quick) = (super::compressor(1)?, super::compressor(-1)?);
            let mut table = transaction.open_table(CHUNKS)?;
            for (timeline, chunk) in chunks {
                let compressor =
                    if chunk.bytes.len() < SMALL_CHUNK_BYTES { &mut quick } else { &mut thorough };
                table.insert(
                    key(timeline, &chunk.span),
                    compressor.compress(&chunk.bytes)?.as_slice(),
                )?;
            }
            transaction.open_table(CHECKPOINT)?.insert(LAYOUT, super::pack(graph)?.as_slice())?;
            Ok(())
        });
        if saved.is_err() {
            self.file.write().reopen()?;
        }
        saved
    }

    /// Replaces the file with a copy that lacks some entities' history, and all that has ever been
    /// deleted from it. Nothing may be saved meanwhile.
    pub(super) fn purge(&self, is_erased: &dyn Fn(Id) -> bool, stop: &AtomicBool) -> Result<()> {
        let path = self.file.read().path().to_owned();
        let draft = draft_of(&path);
        remove_if_present(&draft)?;
        if let Err(error) = self.copy_to(&RedbFile::create(&draft)?, is_erased, stop) {
            remove_if_present(&draft)?;
            return Err(error);
        }
        let mut file = self.file.write();
        file.close();
        let renamed = rename_durably(&draft, &path);
        file.reopen()?;
        Ok(renamed?)
    }

    fn copy_to(
        &self,
        copy: &RedbFile,
        is_erased: &dyn Fn(Id) -> bool,
        stop: &AtomicBool,
    ) -> Result<()> {
        let file = self.file.read();
        let (chunks, checkpoint) =
            (file.read()?.open_table(CHUNKS)?, file.read()?.open_table(CHECKPOINT)?);
        let packed = checkpoint.get(LAYOUT)?.context("the views have no checkpoint")?;
        copy.write(|transaction| {
            transaction.open_table(CHUNKS)?;
            Ok(transaction.open_table(CHECKPOINT)?.insert(LAYOUT, packed.value()).map(drop)?)
        })?;
        let mut entries = chunks.iter()?.peekable();
        while entries.peek().is_some() {
            ensure!(!stop.load(Relaxed), "the hub is stopping");
            copy.write(|transaction| {
                let mut table = transaction.open_table(CHUNKS)?;
                for entry in entries.by_ref().take(CHUNKS_PER_STEP) {
                    let (key, frame) = entry?;
                    if !is_erased(Id(key.value().0)) {
                        table.insert(key.value(), frame.value())?;
                    }
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    pub(super) fn spans(&self, (entity, track): Timeline) -> Result<Vec<Span>> {
        let file = self.file.read();
        let table = file.read()?.open_table(CHUNKS)?;
        let bound = |seq| (entity.0, track as u8, seq, 0, 0, 0);
        table.range(bound(0)..bound(u64::MAX))?.map(|entry| Ok(span(entry?.0.value()))).collect()
    }

    pub(super) fn chunk(&self, timeline: Timeline, span: &Span) -> Result<Vec<u8>> {
        let file = self.file.read();
        let table = file.read()?.open_table(CHUNKS)?;
        let frame = table.get(key(timeline, span))?;
        Ok(frame.map(|frame| zstd::decode_all(frame.value())).transpose()?.unwrap_or_default())
    }

    pub(super) fn each_chunk(
        &self,
        mut visit: impl FnMut(Timeline, &Span, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let file = self.file.read();
        for entry in file.read()?.open_table(CHUNKS)?.iter()? {
            let (key, frame) = entry?;
            let (entity, track, ..) = key.value();
            let track =
                Track::STORED.get(usize::from(track)).context("a chunk is on no known track")?;
            visit((Id(entity), *track), &span(key.value()), &zstd::decode_all(frame.value())?)?;
        }
        Ok(())
    }
}

fn draft_of(path: &Path) -> PathBuf {
    path.with_extension("new")
}

fn key((entity, track): Timeline, span: &Span) -> ChunkKey {
    (entity.0, track as u8, span.first_seq, span.first_recorded.0, span.earliest.0, span.latest.0)
}

fn span((_, _, first_seq, first_recorded, earliest, latest): ChunkKey) -> Span {
    let [first_recorded, earliest, latest] = [first_recorded, earliest, latest].map(Timestamp);
    Span { first_seq, first_recorded, earliest, latest }
}
