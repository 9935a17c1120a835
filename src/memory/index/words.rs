//! The tantivy index: a document for each wording.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use chrono::Datelike;
use chrono_tz::Tz;
use serde::de::DeserializeOwned;
use tantivy::directory::MmapDirectory;
use tantivy::indexer::IndexWriterOptions;
use tantivy::schema::{
    Field, IndexRecordOption, NumericOptions, STORED, Schema, TextFieldIndexing, TextOptions, Value,
};
use tantivy::{DocAddress, Index, IndexWriter, ReloadPolicy, TantivyDocument, Term};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::catalog::{COLUMNS, Catalog, Entry, NO_RUN};
use crate::memory::terms::terms;
use crate::model::{Id, ItemType};
use crate::space::Wording;

/// Fields are numbered as the schema adds them, the columns first.
const ID: Field = Field::from_field_id(1);
const TERMS: Field = Field::from_field_id(COLUMNS.len() as u32);
const VIEW: Field = Field::from_field_id(COLUMNS.len() as u32 + 1);

fn schema() -> Schema {
    let mut schema = Schema::builder();
    for name in COLUMNS {
        let column = NumericOptions::default().set_fast();
        schema.add_u64_field(name, if name == "id" { column.set_indexed() } else { column });
    }
    let indexing = TextFieldIndexing::default().set_tokenizer("whitespace");
    let indexing = indexing.set_index_option(IndexRecordOption::WithFreqs);
    schema.add_text_field("terms", TextOptions::default().set_indexing_options(indexing));
    schema.add_text_field("view", STORED);
    schema.build()
}

pub fn digest(wording: &Wording) -> u64 {
    let rest = (&wording.labels, wording.is_found_by_meaning, wording.origin);
    xxh3_64_with_seed(wording.text.as_bytes(), xxh3_64(format!("{rest:?}").as_bytes()))
}

/// What [`Entry::speaker`] is, for a name that begins with this term.
pub fn speaker_mark(term: &str) -> u32 {
    xxh3_64(term.as_bytes()) as u32 | 1
}

pub struct Words {
    index: Index,
    /// It has threads and buffers, so there is one only while there are changes.
    writer: Option<IndexWriter>,
    zone: Tz,
}

impl Words {
    pub fn open(folder: &Path, zone: Tz) -> Result<Words> {
        fs::create_dir_all(folder)?;
        let index = Index::open_or_create(MmapDirectory::open(folder)?, schema())?;
        ensure!(index.validate_checksum()?.is_empty(), "a file of the index is damaged");
        Ok(Words { index, writer: None, zone })
    }

    pub fn catalog(&self) -> Result<Catalog> {
        let reader = self.index.reader_builder().reload_policy(ReloadPolicy::Manual);
        Catalog::of(reader.doc_store_cache_num_blocks(8).try_into()?.searcher())
    }

    pub fn add(&mut self, wording: &Wording) -> Result<()> {
        let mut all = terms(&wording.text);
        let speaker = wording.speaker.as_deref().and_then(|name| terms(name).into_iter().next());
        let entry = Entry {
            run: wording.run.unwrap_or(NO_RUN),
            id: wording.id,
            digest: digest(wording),
            sort: wording.sort,
            origin: wording.origin,
            length: all.len() as u32,
            speaker: speaker.map_or(0, |term| speaker_mark(&term)),
            is_found_by_meaning: wording.is_found_by_meaning && !all.is_empty(),
            asks: wording.sort == ItemType::Turn && wording.text.trim_end().ends_with(['?', '？']),
            address: DocAddress::new(0, 0),
        };
        all.extend(terms(&wording.labels));
        if wording.sort == ItemType::Turn {
            let day = wording.at.utc().with_timezone(&self.zone);
            all.extend(terms(&format!("{} {} {}", day.day(), day.format("%B"), day.year())));
        }
        let mut document = TantivyDocument::new();
        for (number, value) in (0..).zip(entry.columns()) {
            document.add_u64(Field::from_field_id(number), value);
        }
        document.add_text(TERMS, all.join(" "));
        wording.view.iter().for_each(|view| document.add_text(VIEW, view.text()));
        Ok(self.writer()?.add_document(document).map(drop)?)
    }

    pub fn remove(&mut self, id: Id) -> Result<()> {
        self.writer()?.delete_term(Term::from_field_u64(ID, id.0));
        Ok(())
    }

    /// Tells whether there was anything to commit.
    pub fn commit(&mut self) -> Result<bool> {
        Ok(self.writer.as_mut().map(IndexWriter::commit).transpose()?.is_some())
    }

    /// Waits until no thread is at work on the files.
    pub fn rest(&mut self) -> Result<()> {
        Ok(self.writer.take().map_or(Ok(()), IndexWriter::wait_merging_threads)?)
    }

    fn writer(&mut self) -> Result<&mut IndexWriter> {
        let options = IndexWriterOptions::builder().num_worker_threads(1).num_merge_threads(1);
        let writer = self
            .writer
            .take()
            .map_or_else(|| self.index.writer_with_options(options.build()), Ok)?;
        Ok(self.writer.insert(writer))
    }
}

impl Catalog {
    /// The slot of each entry that has a term, and how often it has it.
    pub fn postings(&self, term: &str) -> Result<Vec<(u32, u32)>> {
        let (term, mut found) = (Term::from_field_text(TERMS, term), Vec::new());
        for (segment, slots) in self.searcher.segment_readers().iter().zip(&self.slots) {
            let index = segment.inverted_index(TERMS)?;
            let blocks = index.read_block_postings(&term, IndexRecordOption::WithFreqs)?;
            let Some(mut blocks) = blocks else { continue };
            found.reserve(blocks.doc_freq() as usize);
            while !blocks.docs().is_empty() {
                let slots = blocks.docs().iter().map(|doc| slots[*doc as usize]);
                found.extend(
                    slots.zip(blocks.freqs().iter().copied()).filter(|it| it.0 != u32::MAX),
                );
                blocks.advance();
            }
        }
        Ok(found)
    }

    /// A turn's or a passage's.
    pub fn view<View: DeserializeOwned>(&self, entry: &Entry) -> Result<View> {
        let document: TantivyDocument = self.searcher.doc(entry.address)?;
        let json = document.get_first(VIEW).and_then(|value| value.as_str());
        Ok(serde_json::from_str(json.context("the index lacks a text")?)?)
    }
}
