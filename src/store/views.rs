//! The file of views: a checkpoint of the graph, and history's chunks up to that same event.
//! It can be thrown away at any time, so its layout needs no migrations, only a new number.

use std::ops::Bound;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Context, Result};
use parking_lot::RwLock;
use redb::{ReadTransaction, ReadableTable, TableDefinition, WriteTransaction};

use super::chunk::{self, Chunk, Span};
use super::file::{Damage, RedbFile, is_damage, unless_damaged};
use super::{DiskPath, Pause};
use crate::graph::{Graph, Thinning};
use crate::model::{Id, Timestamp, Track};

const LAYOUT: u32 = 7;

/// Below this a chunk's entropy tables take longer to build than the few bytes that they save are worth.
const SMALL_CHUNK_BYTES: usize = 512;

/// How many chunks are copied or thinned with each commit.
const CHUNKS_PER_STEP: usize = 1_000;

/// The packed graph, under the number of its layout.
const CHECKPOINT: TableDefinition<u32, &[u8]> = TableDefinition::new("checkpoint");

/// (entity, track, first seq, first recorded, earliest, latest)
type ChunkKey = (u64, u8, u64, i64, i64, i64);
const CHUNKS: TableDefinition<ChunkKey, &[u8]> = TableDefinition::new("chunks");

pub type Timeline = (Id, Track);

pub struct Views {
    file: RwLock<RedbFile>,
    is_damaged: AtomicBool,
}

impl Views {
    /// Opens the file, or starts one, and gives the graph at its checkpoint.
    pub fn open(path: &DiskPath) -> Result<(Views, Graph)> {
        draft_of(path).remove_if_present()?;
        let views =
            if path.exists()? { Views::of(RedbFile::open(path)?) } else { Views::create(path)? };
        let graph = views.read(|file| unpack_graph(&checkpoint_in(file)?))?;
        Ok((views, graph))
    }

    fn create(path: &DiskPath) -> Result<Views> {
        let views = Views::of(RedbFile::create(path)?);
        views.save(&Graph::default(), []).map(|()| views)
    }

    fn of(file: RedbFile) -> Views {
        Views { file: RwLock::new(file), is_damaged: AtomicBool::new(false) }
    }

    pub fn discard(path: &DiskPath) -> Result<()> {
        Ok(path.remove_if_present()?)
    }

    pub fn close(&self) {
        self.file.write().close();
    }

    /// Something in the file could not be read, so it has to be derived again.
    pub fn is_damaged(&self) -> bool {
        self.is_damaged.load(Relaxed)
    }

    pub fn length(&self) -> Result<u64> {
        Ok(self.file.read().path.length()?)
    }

    fn read<T>(&self, work: impl FnOnce(&ReadTransaction) -> Result<T>) -> Result<T> {
        let file = self.file.read();
        unless_damaged(&file.path, || work(&file.read()?)).inspect_err(|error| self.note(error))
    }

    fn write(&self, work: impl FnOnce(&WriteTransaction) -> Result<()>) -> Result<()> {
        // An earlier failure may have left it closed.
        if !self.file.read().is_open() {
            self.file.write().reopen().inspect_err(|error| self.note(error))?;
        }
        let written = self.file.read().write(|transaction| {
            // Without this, a start after a crash would go through the whole file.
            transaction.set_quick_repair(true);
            work(transaction)
        });
        if let Err(error) = &written {
            self.note(error);
            self.file.write().reopen().inspect_err(|error| self.note(error)).ok();
        }
        written
    }

    fn note(&self, error: &anyhow::Error) {
        self.is_damaged.fetch_or(is_damage(error), Relaxed);
    }

    /// Stores the graph and the chunks since the last checkpoint, all or nothing.
    pub(super) fn save<'a>(
        &self,
        graph: &Graph,
        chunks: impl IntoIterator<Item = (Timeline, &'a Chunk)>,
    ) -> Result<()> {
        self.write(|transaction| {
            let (mut thorough, mut quick) = (super::compressor(1)?, super::compressor(-1)?);
            let mut table = transaction.open_table(CHUNKS)?;
            for (timeline, chunk) in chunks {
                let compressor =
                    if chunk.bytes.len() < SMALL_CHUNK_BYTES { &mut quick } else { &mut thorough };
                let frame = compressor.compress(&chunk.bytes)?;
                table.insert(key(timeline, &chunk.span), frame.as_slice())?;
            }
            transaction.open_table(CHECKPOINT)?.insert(LAYOUT, pack_graph(graph)?.as_slice())?;
            Ok(())
        })
    }

    /// Swaps in a new file, once `fill` has written it. Nothing may be saved meanwhile. It can fail
    /// after the swap, so `swapped` is told of that.
    pub(super) fn replace(
        &self,
        fill: impl FnOnce(Views) -> Result<()>,
        swapped: &mut bool,
    ) -> Result<()> {
        let path = self.file.read().path.clone();
        let draft = draft_of(&path);
        Views::create(&draft).and_then(fill).inspect_err(|_| drop(draft.remove_if_present()))?;
        let mut file = self.file.write();
        file.close();
        let renamed = draft.rename_durably(&path);
        *swapped = renamed.is_ok() || !draft.exists()?;
        file.reopen()?;
        Ok(renamed.map(|()| self.is_damaged.store(false, Relaxed))?)
    }

    /// Replaces the file with a copy that lacks some entities' history, and all that has ever been
    /// deleted from it.
    pub fn purge(&self, is_erased: &dyn Fn(Id) -> bool, pause: Pause) -> Result<()> {
        let fill = |copy: Views| {
            let packed = self.read(checkpoint_in)?;
            copy.write(|it| Ok(it.open_table(CHECKPOINT)?.insert(LAYOUT, &*packed).map(drop)?))?;
            self.each_step(|chunks| {
                pause()?;
                copy.write(|transaction| {
                    let mut table = transaction.open_table(CHUNKS)?;
                    for (key, frame) in chunks.iter().filter(|(key, _)| !is_erased(Id(key.0))) {
                        table.insert(key, frame.as_slice())?;
                    }
                    Ok(())
                })
            })
        };
        self.replace(fill, &mut false)
    }

    /// Drops rows where they are, so that it needs no room. Gives how many bytes that has freed.
    pub fn thin(&self, thinning: &Thinning, pause: Pause) -> Result<u64> {
        // A power cut must not bring back a file that this one has replaced, with the rows in it.
        self.file.read().path.sync_name()?;
        let (mut freed, mut keys) = (0, Vec::new());
        for (entity, cut) in thinning.each() {
            let spans = self.spans((entity, cut.track))?.into_iter();
            let spans = spans.filter(|span| span.earliest <= cut.before.0);
            keys.extend(spans.map(|span| ((entity, cut.track), span)));
            if keys.len() >= CHUNKS_PER_STEP {
                freed += self.thin_chunks(&std::mem::take(&mut keys), thinning, pause)?;
            }
        }
        Ok(freed + self.thin_chunks(&keys, thinning, pause)?)
    }

    /// What is left of a chunk keeps its key, so that a reader who has only that yet still finds it.
    fn thin_chunks(
        &self,
        all: &[(Timeline, Span)],
        thinning: &Thinning,
        pause: Pause,
    ) -> Result<u64> {
        let (mut freed, mut compressor) = (0, super::compressor(1)?);
        for some in all.chunks(CHUNKS_PER_STEP) {
            pause()?;
            self.write(|transaction| {
                let mut table = transaction.open_table(CHUNKS)?;
                for (timeline, span) in some {
                    let Some(frame) =
                        table.remove(key(*timeline, span))?.map(|it| it.value().to_vec())
                    else {
                        continue;
                    };
                    let bytes = decode(&frame)?;
                    let mut rows = chunk::rows(span, &bytes)?;
                    rows.retain(|it| !thinning.takes(*timeline, (it.valid_at, it.seq), it.flags));
                    let rest = compressor.compress(&chunk::pack(span, &rows))?;
                    if !rows.is_empty() {
                        table.insert(key(*timeline, span), rest.as_slice())?;
                    }
                    freed += frame.len().saturating_sub(rest.len()) as u64;
                }
                Ok(())
            })?;
        }
        Ok(freed)
    }

    pub(super) fn spans(&self, (entity, track): Timeline) -> Result<Vec<Span>> {
        self.read(|file| {
            let bound = |seq| (entity.0, track as u8, seq, 0, 0, 0);
            let table = file.open_table(CHUNKS)?;
            table.range(bound(0)..bound(u64::MAX))?.map(|it| Ok(span(it?.0.value()))).collect()
        })
    }

    pub(super) fn chunk(&self, timeline: Timeline, span: &Span) -> Result<Vec<u8>> {
        self.read(|file| {
            let table = file.open_table(CHUNKS)?;
            let frame = table.get(key(timeline, span))?;
            frame.map_or(Ok(Vec::new()), |frame| decode(frame.value()))
        })
    }

    pub(super) fn each_chunk(
        &self,
        mut visit: impl FnMut(Timeline, &Span, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut visit = |(key, frame): &(ChunkKey, Vec<u8>)| {
            let track = Track::STORED.get(usize::from(key.1)).with_context(damage)?;
            visit((Id(key.0), *track), &span(*key), &decode(frame)?)
        };
        self.each_step(|chunks| chunks.iter().try_for_each(&mut visit))
            .inspect_err(|it| self.note(it))
    }

    /// Hands over every chunk as it is stored, some at a time, and holds no lock while it does.
    fn each_step(&self, mut visit: impl FnMut(&[(ChunkKey, Vec<u8>)]) -> Result<()>) -> Result<()> {
        let mut from = Bound::Unbounded;
        loop {
            let chunks: Vec<_> = self.read(|file| {
                let table = file.open_table(CHUNKS)?;
                let entries =
                    table.range((from, Bound::<ChunkKey>::Unbounded))?.take(CHUNKS_PER_STEP);
                entries
                    .map(|it| Ok(it.map(|(key, frame)| (key.value(), frame.value().into()))?))
                    .collect()
            })?;
            let Some((last, _)) = chunks.last() else { return Ok(()) };
            from = Bound::Excluded(*last);
            visit(&chunks)?;
        }
    }
}

/// Two checksummed frames: the graph, and its attic.
fn pack_graph(graph: &Graph) -> Result<Vec<u8>> {
    let (rest, attic) = graph.stowed()?;
    let attic = super::compressor(-1)?.compress(&postcard::to_stdvec(&attic)?)?;
    Ok(postcard::to_stdvec(&(super::pack(&rest)?, attic))?)
}

fn unpack_graph(bytes: &[u8]) -> Result<Graph> {
    let (rest, attic): (&[u8], &[u8]) = postcard::from_bytes(bytes)?;
    let mut graph: Graph = super::unpack(rest)?;
    graph.reindex();
    Ok(graph.with_attic(postcard::from_bytes(&decode(attic)?)?))
}

fn checkpoint_in(file: &ReadTransaction) -> Result<Vec<u8>> {
    let table = file.open_table(CHECKPOINT)?;
    let packed = table.get(LAYOUT)?;
    Ok(packed.context("they were made by another version of Cairn")?.value().into())
}

fn decode(frame: &[u8]) -> Result<Vec<u8>> {
    zstd::decode_all(frame).with_context(damage)
}

fn damage() -> Damage {
    Damage::File("the stored history, which is being derived again,".into())
}

fn draft_of(path: &DiskPath) -> DiskPath {
    path.with_extension("new")
}

fn key((entity, track): Timeline, span: &Span) -> ChunkKey {
    (entity.0, track as u8, span.first_seq, span.first_recorded.0, span.earliest.0, span.latest.0)
}

fn span((_, _, first_seq, first_recorded, earliest, latest): ChunkKey) -> Span {
    let [first_recorded, earliest, latest] = [first_recorded, earliest, latest].map(Timestamp);
    Span { first_seq, first_recorded, earliest, latest }
}
