//! Bringing the index level with the graph. All of this blocks.

use std::collections::BTreeSet;
use std::fs;
use std::sync::Arc;

use anyhow::{Result, ensure};
use foldhash::HashSet;

use super::catalog::{Catalog, Entry, NO_RUN};
use super::vectors::{Packed, Vectors};
use super::words::{self, Words};
use super::{Setting, Shared, Shelf};
use crate::memory::embedding::Model;
use crate::model::{Id, ItemType};
use crate::space::{
    PassageView, Reader, Stirred, TurnView, release_memory, remove_folder, write_private,
};

/// Raised whenever the same graph would give another index.
const LAYOUT: u32 = 1;

const READ_AT_ONCE: usize = 1_000;

/// A search that is waiting for new words waits for so many embeddings at most.
const EMBEDDED_AT_ONCE: usize = 8;

pub struct Indexer {
    setting: Setting,
    shared: Arc<Shared>,
    words: Option<Words>,
    /// Changes have been passed over, so it has to look at everything.
    has_gap: bool,
    /// The slots that have no vector, the newest last.
    unembedded: Vec<usize>,
}

impl Indexer {
    pub fn new(setting: Setting, shared: Arc<Shared>) -> Indexer {
        Indexer { setting, shared, words: None, has_gap: true, unembedded: Vec::new() }
    }

    pub fn is_open(&self) -> bool {
        self.words.is_some()
    }

    pub fn has_unembedded(&self) -> bool {
        !self.unembedded.is_empty()
    }

    /// A space that holds no text has no index until somebody searches it.
    pub fn follow(&mut self, is_wanted: bool) -> Result<()> {
        let (stirred, reader) = self.setting.space.take_stirred();
        let stirred =
            if std::mem::replace(&mut self.has_gap, true) { Stirred::Everything } else { stirred };
        let is_idle = matches!(&stirred, Stirred::These(ids) if ids.is_empty()) && !is_wanted;
        if is_idle {
            self.has_gap = false;
        } else if is_wanted || self.setting.folder.exists() || reader.has_text() {
            self.update(stirred, &reader)?;
            self.mute(&reader);
            self.has_gap = false;
        }
        self.shared.progress.send_modify(|progress| {
            (progress.stirrings, progress.erasure) =
                (Some(reader.stirrings()), reader.last_erasure());
            (progress.is_open, progress.error) = (self.is_open(), None);
        });
        self.words.as_mut().map_or(Ok(()), Words::rest)
    }

    fn update(&mut self, mut stirred: Stirred, reader: &Reader) -> Result<()> {
        let folder = self.setting.folder.clone();
        let (stamp, stamp_file) =
            (format!("{LAYOUT} {}\n", reader.last_erasure()), folder.join("stamp"));
        // tantivy keeps what is deleted, so an erasure gets a new index.
        let is_outdated = fs::read_to_string(&stamp_file).ok().is_none_or(|found| found != stamp);
        if is_outdated {
            (self.words, stirred) = (None, Stirred::Everything);
            remove_folder(&folder.join("words"))?;
        }
        let is_opening = self.words.is_none();
        let mut words = self
            .words
            .take()
            .map_or_else(|| Words::open(&folder.join("words"), self.setting.zone), Ok)?;
        let opened = is_opening.then(|| words.catalog()).transpose()?;
        {
            let shelf = self.shared.shelf.read();
            let catalog = opened.as_ref().or(shelf.as_ref().map(|shelf| &shelf.catalog));
            catalog.map_or(Ok(()), |it| self.compare(stirred, reader, it, &mut words))?;
        }
        let catalog = if words.commit()? { Some(words.catalog()?) } else { opened };
        self.words = Some(words);
        catalog.map_or(Ok(()), |catalog| self.shelve(catalog, is_outdated))?;
        Ok(if is_outdated { write_private(&stamp_file, &stamp) } else { Ok(()) }?)
    }

    fn compare(
        &self,
        stirred: Stirred,
        reader: &Reader,
        catalog: &Catalog,
        words: &mut Words,
    ) -> Result<()> {
        let ids: BTreeSet<Id> = match stirred {
            Stirred::Everything => {
                let lone = catalog.entries.iter().filter(|entry| entry.run == NO_RUN);
                reader.stirrable().chain(lone.map(|entry| entry.id)).collect()
            }
            Stirred::These(ids) => ids
                .iter()
                .flat_map(|id| reader.worded_with(*id))
                .chain(ids.iter().copied())
                .collect(),
        };
        let mut new_parts = Vec::new();
        for id in ids {
            ensure!(!self.setting.stopping.is_cancelled(), "the hub is stopping");
            if let Some(parts) = reader.parts_of(id) {
                new_parts
                    .extend(parts.into_iter().filter(|part| catalog.slot(id, *part).is_none()));
                continue;
            }
            let old = catalog.slot(NO_RUN, id).map(|slot| catalog.entries[slot].digest);
            let new = reader.wording(id);
            if old != new.as_ref().map(words::digest) {
                old.map_or(Ok(()), |_| words.remove(id))?;
                new.map_or(Ok(()), |wording| words.add(&wording))?;
            }
        }
        new_parts.sort();
        for ids in new_parts.chunks(READ_AT_ONCE) {
            ensure!(!self.setting.stopping.is_cancelled(), "the hub is stopping");
            reader.running_wordings(ids)?.iter().try_for_each(|wording| words.add(wording))?;
        }
        Ok(())
    }

    /// Vectors that no entry has any more go after an erasure, or once they are many.
    fn shelve(&mut self, catalog: Catalog, must_purge: bool) -> Result<()> {
        let mut shelf = self.shared.shelf.write();
        let open = || Vectors::open(&self.setting.folder.join("vectors"));
        let mut vectors = shelf.take().map_or_else(open, |old| Ok(old.vectors))?;
        if must_purge || vectors.count() > 2 * catalog.entries.len() + READ_AT_ONCE {
            let wanted = HashSet::from_iter(catalog.entries.iter().map(|entry| entry.digest));
            vectors.keep(|digest| wanted.contains(&digest))?;
        }
        *shelf = Some(Shelf { catalog, vectors, rows: Vec::new(), muted: HashSet::default() });
        drop(shelf);
        self.find_vectors();
        Ok(())
    }

    fn mute(&self, reader: &Reader) {
        let withdrawn = HashSet::from_iter(reader.withdrawn());
        if let Some(Shelf { catalog, muted, .. }) = self.shared.shelf.write().as_mut() {
            let is_muted = |it: &Entry| it.sort == ItemType::Turn && withdrawn.contains(&it.id);
            *muted =
                (0..).zip(&catalog.entries).filter(|it| is_muted(it.1)).map(|it| it.0).collect();
        }
    }

    /// Until the model is known, the vectors that are there are taken to be its own.
    pub fn find_vectors(&mut self) {
        let mut shelf = self.shared.shelf.write();
        let Some(Shelf { catalog, vectors, rows, .. }) = shelf.as_mut() else { return };
        let fits = self.setting.embedder.fingerprint().is_none_or(|it| it == vectors.fingerprint());
        let row = |entry: &Entry| vectors.row_of(entry.digest).filter(|_| fits).unwrap_or(u32::MAX);
        *rows = catalog.entries.iter().map(row).collect();
        let lacks =
            |slot: &usize| catalog.entries[*slot].is_found_by_meaning && rows[*slot] == u32::MAX;
        self.unembedded = (0..rows.len()).filter(lacks).collect();
        self.unembedded.sort_by_key(|slot| catalog.entries[*slot].id);
        self.shared.progress.send_modify(|progress| progress.unembedded = self.unembedded.len());
    }

    pub fn has_meanings(&self) -> bool {
        let shelf = self.shared.shelf.read();
        shelf.iter().flat_map(|it| &it.catalog.entries).any(|entry| entry.is_found_by_meaning)
    }

    pub fn embed_some(&mut self, model: &Model) -> Result<()> {
        let reader = self.setting.space.read();
        let first = self.unembedded.len().saturating_sub(EMBEDDED_AT_ONCE);
        for slot in self.unembedded.split_off(first) {
            let read = |it: &Shelf| {
                let entry = it.catalog.entries[slot];
                anyhow::Ok(text_of(&entry, &it.catalog, &reader)?.map(|text| (entry.digest, text)))
            };
            let found = self.shared.shelf.read().as_ref().map(read).transpose()?;
            let Some((digest, text)) = found.flatten() else { continue };
            let vector = Packed::of(&model.embed(&text)?);
            if let Some(Shelf { vectors, rows, .. }) = self.shared.shelf.write().as_mut() {
                if vectors.row_of(digest).is_none() || vectors.fingerprint() != model.fingerprint {
                    vectors.add(model.fingerprint, digest, &vector)?;
                }
                rows[slot] = vectors.row_of(digest).unwrap_or(u32::MAX);
            }
        }
        self.shared.progress.send_modify(|progress| progress.unembedded = self.unembedded.len());
        Ok(())
    }

    /// Gives its memory back. The next change or search opens it again.
    pub fn close(&mut self) {
        self.shared.progress.send_modify(|progress| progress.is_open = false);
        self.words.take().map(|mut words| words.rest());
        (*self.shared.shelf.write(), self.unembedded) = (None, Vec::new());
        release_memory();
    }

    /// For an index that has failed. Only its vectors are costly to make again.
    pub fn discard(&mut self) {
        self.close();
        self.has_gap = true;
        fs::remove_file(self.setting.folder.join("stamp")).ok();
    }
}

/// None if it has been reworded since, and will come round again.
fn text_of(entry: &Entry, catalog: &Catalog, reader: &Reader) -> Result<Option<String>> {
    Ok(match entry.sort {
        ItemType::Turn => Some(catalog.view::<TurnView>(entry)?.text),
        ItemType::Document => Some(catalog.view::<PassageView>(entry)?.text),
        _ => reader
            .wording(entry.id)
            .filter(|it| words::digest(it) == entry.digest)
            .map(|it| it.text),
    })
}
