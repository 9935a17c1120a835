//! Archived entities as a checkpoint holds them: packed, so that they cost a start neither time nor
//! memory. All are unpacked when one is first read, and go back among the rest when one changes.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use imbl::OrdMap;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::Graph;
use crate::model::{Binding, Change, Entity, Id, Text};

/// The packed bytes are stored under a checksum, and with the number of their layout.
const SOUND: &str = "the attic holds what was packed into it";

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Attic {
    /// Lists of entities, as JSON in zstd frames.
    crates: Vec<Vec<u8>>,
    /// These two are in order. With them, asking for anything else unpacks nothing.
    ids: Vec<u64>,
    key_digests: Vec<u64>,
    /// How many of them each connector has made.
    pub(super) made: OrdMap<Text, usize>,
    pub(super) kinds: BTreeSet<Text>,
    #[serde(skip)]
    unpacked: OnceLock<Unpacked>,
}

#[derive(Clone, Debug, Default)]
struct Unpacked {
    entities: OrdMap<Id, Arc<Entity>>,
    keys: HashMap<(Text, Text), Id>,
}

impl PartialEq for Attic {
    fn eq(&self, other: &Attic) -> bool {
        self.crates == other.crates
    }
}

/// The one source of an entity that can go into the attic: one that no look-up has but by its id, its
/// key and its kind.
pub(super) fn stowable(entity: &Entity) -> Option<&Binding> {
    let [binding] = &entity.bindings[..] else { return None };
    let is_plain = entity.handles.is_empty()
        && entity.merges.is_empty()
        && !entity.description.index
        && entity.made_by.as_ref() == Some(&binding.connector);
    (entity.archived.is_some() && is_plain).then_some(binding)
}

fn digest(connector: &str, key: &str) -> u64 {
    xxh3_64_with_seed(key.as_bytes(), xxh3_64(connector.as_bytes()))
}

impl Attic {
    pub(super) fn len(&self) -> usize {
        self.ids.len()
    }

    pub(super) fn has(&self, id: Id) -> bool {
        self.ids.binary_search(&id.0).is_ok()
    }

    pub(super) fn entity(&self, id: Id) -> Option<&Arc<Entity>> {
        self.has(id).then(|| self.unpacked().entities.get(&id))?
    }

    pub(super) fn by_key(&self, connector: &str, key: &str) -> Option<&Arc<Entity>> {
        self.key_digests.binary_search(&digest(connector, key)).ok()?;
        self.entity(*self.unpacked().keys.get(&(connector.into(), key.into()))?)
    }

    /// It unpacks nothing until it is run.
    pub(super) fn entities(&self, from: Id) -> impl Iterator<Item = &Arc<Entity>> {
        let ids = &self.ids[self.ids.partition_point(|id| *id < from.0)..];
        ids.iter().filter_map(|id| self.unpacked().entities.get(&Id(*id)))
    }

    pub(super) fn is_touched_by(&self, change: &Change) -> bool {
        !self.ids.is_empty()
            && (matches!(change, Change::Erased { .. })
                || change.track().is_some_and(|(id, _)| self.has(id)))
    }

    fn unpacked(&self) -> &Unpacked {
        self.unpacked.get_or_init(|| {
            let mut unpacked = Unpacked::default();
            for packed in &self.crates {
                let json = zstd::decode_all(&packed[..]).expect(SOUND);
                for entity in serde_json::from_slice::<Vec<Arc<Entity>>>(&json).expect(SOUND) {
                    let key = entity.binding().map(|it| (it.connector.clone(), it.key.clone()));
                    unpacked.keys.extend(key.zip(Some(entity.id)));
                    unpacked.entities.insert(entity.id, entity);
                }
            }
            unpacked
        })
    }

    fn add(&mut self, entities: &[(&Arc<Entity>, &Binding)]) -> std::io::Result<()> {
        let json = serde_json::to_vec(&Vec::from_iter(entities.iter().map(|(it, _)| it)))?;
        self.crates.push(zstd::encode_all(&json[..], 1)?);
        for (entity, Binding { connector, key, .. }) in entities {
            self.ids.push(entity.id.0);
            self.key_digests.push(digest(connector, key));
            *self.made.entry(connector.clone()).or_default() += 1;
            self.kinds.insert(entity.kind().into());
        }
        Ok(())
    }
}

impl Graph {
    /// The two parts to store. The graph is fit for nothing else, as its look-ups are stale.
    pub fn stowed(&self) -> std::io::Result<(Graph, Attic)> {
        let (mut rest, mut attic) = (self.clone(), Attic::clone(&self.attic));
        let going =
            Vec::from_iter(self.entities.values().filter_map(|it| Some((it, stowable(it)?))));
        // A few at a time, so that little JSON is held at once.
        going.chunks(1_000).try_for_each(|some| attic.add(some))?;
        going.iter().for_each(|(entity, _)| drop(rest.entities.remove(&entity.id)));
        attic.ids.sort_unstable();
        attic.key_digests.sort_unstable();
        Ok((rest, attic))
    }

    pub fn with_attic(self, attic: Attic) -> Graph {
        Graph { attic: attic.into(), ..self }
    }

    pub fn empty_attic(&mut self) {
        for entity in std::mem::take(&mut self.attic).entities(Id::MIN) {
            self.index.add_entity(entity);
            self.entities.insert(entity.id, entity.clone());
        }
    }
}
