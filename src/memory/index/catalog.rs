//! What the index holds, in memory and in an order that puts each turn beside its neighbours.

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use tantivy::{DocAddress, Searcher};

use crate::model::{Id, ItemType, Origin};

/// The index's columns, in the order of [`Entry::columns`].
pub const COLUMNS: [&str; 9] =
    ["run", "id", "digest", "sort", "origin", "length", "speaker", "meaning", "asks"];

/// The run of whatever is part of none.
pub const NO_RUN: Id = Id::MIN;

#[derive(Clone, Copy)]
pub struct Entry {
    pub run: Id,
    pub id: Id,
    /// Of its wording. Its vector is kept under this.
    pub digest: u64,
    pub sort: ItemType,
    pub origin: Origin,
    /// In terms.
    pub length: u32,
    /// A digest of the first word of the speaker's name, or 0.
    pub speaker: u32,
    pub is_found_by_meaning: bool,
    /// It is a turn that ends with a question.
    pub asks: bool,
    pub address: DocAddress,
}

impl Entry {
    pub fn columns(&self) -> [u64; COLUMNS.len()] {
        let Entry { run, id, digest, sort, origin, length, speaker, is_found_by_meaning, .. } =
            *self;
        let (sort, origin, meaning) = (sort as u64, origin as u64, is_found_by_meaning.into());
        [
            run.0,
            id.0,
            digest,
            sort,
            origin,
            length.into(),
            speaker.into(),
            meaning,
            self.asks.into(),
        ]
    }

    fn of(columns: [u64; COLUMNS.len()], address: DocAddress) -> Option<Entry> {
        let [run, id, digest, sort, origin, length, speaker, meaning, asks] = columns;
        Some(Entry {
            run: Id(run),
            id: Id(id),
            digest,
            sort: *ItemType::ALL.get(sort as usize)?,
            origin: *Origin::ALL.get(origin as usize)?,
            length: length as u32,
            speaker: speaker as u32,
            is_found_by_meaning: meaning != 0,
            asks: asks != 0,
            address,
        })
    }
}

/// An entry's position is its slot.
pub struct Catalog {
    pub searcher: Searcher,
    pub entries: Vec<Entry>,
    /// The slot of each document of each segment. A deleted one has none that exists.
    pub slots: Vec<Vec<u32>>,
    pub shapes: Vec<Shape>,
    /// The runs in which each speaker speaks, by their [`Shape::run`].
    pub speakers: HashMap<u32, HashSet<u32>>,
}

/// What scoring reads of an entry for every match, kept close together.
#[derive(Clone, Copy)]
pub struct Shape {
    /// Against the mean of its sort.
    pub length: f32,
    /// Counted from 1. It is 0 for what is part of none.
    pub run: u32,
    pub speaker: u32,
    pub sort: ItemType,
    pub origin: Origin,
}

impl Catalog {
    pub fn of(searcher: Searcher) -> Result<Catalog> {
        let (mut entries, mut slots) =
            (Vec::with_capacity(searcher.num_docs() as usize), Vec::new());
        for (number, segment) in (0..).zip(searcher.segment_readers()) {
            let columns = COLUMNS.iter().map(|name| segment.fast_fields().u64(name));
            let columns: Vec<_> = columns.collect::<Result<_, _>>()?;
            entries.extend(segment.doc_ids_alive().filter_map(|doc| {
                let values = std::array::from_fn(|at| columns[at].first(doc).unwrap_or_default());
                Entry::of(values, DocAddress::new(number, doc))
            }));
            slots.push(vec![u32::MAX; segment.max_doc() as usize]);
        }
        entries.sort_by_key(|entry| (entry.run, entry.id));
        for (slot, Entry { address, .. }) in (0..).zip(&entries) {
            slots[address.segment_ord as usize][address.doc_id as usize] = slot;
        }
        let (shapes, mut speakers) = (shapes(&entries), HashMap::<_, HashSet<_>>::default());
        for shape in shapes.iter().filter(|shape| shape.speaker != 0) {
            speakers.entry(shape.speaker).or_default().insert(shape.run);
        }
        Ok(Catalog { searcher, entries, slots, shapes, speakers })
    }

    pub fn slot(&self, run: Id, id: Id) -> Option<usize> {
        self.entries.binary_search_by_key(&(run, id), |entry| (entry.run, entry.id)).ok()
    }
}

fn shapes(entries: &[Entry]) -> Vec<Shape> {
    let mut totals = [(1.0, 0.0_f64); ItemType::ALL.len()];
    for entry in entries {
        let (terms, count) = &mut totals[entry.sort as usize];
        (*terms, *count) = (*terms + f64::from(entry.length), *count + 1.0);
    }
    let (mut run, mut last) = (0, NO_RUN);
    let shape = |&Entry { sort, origin, speaker, length, run: id, .. }: &Entry| {
        let (terms, count) = totals[sort as usize];
        run += u32::from(std::mem::replace(&mut last, id) != id);
        Shape { length: (f64::from(length) * count / terms) as f32, run, speaker, sort, origin }
    };
    entries.iter().map(shape).collect()
}
