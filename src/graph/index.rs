//! Look-ups that follow from the rest of the graph.

use foldhash::fast::RandomState;
use imbl::shared_ptr::DefaultSharedPtr;
use imbl::{OrdMap, OrdSet};

use super::{gist, likeness};
use crate::model::{Binding, Description, Entity, Fact, Id, Text};

type HashMap<K, V> = imbl::GenericHashMap<K, V, RandomState, DefaultSharedPtr>;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Index {
    pub handles: HashMap<Text, Id>,
    /// Entities by connector and key.
    pub keys: HashMap<Text, HashMap<Text, Id>>,
    /// How many entities each connector has made, archived ones included.
    pub made: OrdMap<Text, usize>,
    /// How many active entities each connector feeds.
    pub active: OrdMap<Text, usize>,
    /// The entities of each kind, whatever their status.
    pub kinds: OrdMap<Text, OrdSet<Id>>,
    /// The active entities whose silence counts.
    pub timed: OrdSet<Id>,
    /// (a mark of its name, entity)
    pub names: OrdSet<(u64, Id)>,
    /// (into, entity), for each merge there has ever been
    pub merged: OrdSet<(Id, Id)>,
    /// (subject, predicate, fact)
    pub by_subject: OrdSet<(Id, Text, Id)>,
    /// (object, fact)
    pub by_object: OrdSet<(Id, Id)>,
    /// (the digest of its gist, memory)
    pub memories: OrdSet<(u64, Id)>,
    /// (what it was derived from or repeated in, fact)
    pub derived: OrdSet<(Id, Id)>,
    /// Each conversation's own id, by its entry.
    pub entries: OrdMap<Id, Text>,
}

impl Index {
    pub fn add_entity(&mut self, entity: &Entity) {
        if let Some(connector) = &entity.made_by {
            *self.made.entry(connector.clone()).or_default() += 1;
        }
        for Binding { connector, key, .. } in entity.bindings.iter() {
            self.bind(connector, key, entity.id);
        }
        self.handles.extend(entity.handles.iter().map(|handle| (handle.clone(), entity.id)));
        self.count(entity);
    }

    pub fn remove_entity(&mut self, entity: &Entity) {
        entity.made_by.iter().for_each(|connector| take_one(&mut self.made, connector));
        entity.bindings.iter().for_each(|binding| self.unbind(&binding.connector, &binding.key));
        entity.handles.iter().for_each(|handle| _ = self.handles.remove(handle));
        self.discount(entity);
    }

    /// Adds all that a change to the entity itself can alter.
    pub fn count(&mut self, entity: &Entity) {
        let Description { stale_after_ms, archive_after_ms, .. } = *entity.description;
        for binding in entity.bindings.iter().filter(|_| entity.is_active()) {
            *self.active.entry(binding.connector.clone()).or_default() += 1;
            if stale_after_ms.or(archive_after_ms).is_some() {
                self.timed.insert(entity.id);
            }
        }
        self.names.extend(likeness::marks(entity).into_iter().map(|mark| (mark, entity.id)));
        self.merged.extend(merges(entity));
        self.kinds.entry(entity.kind().into()).or_default().insert(entity.id);
    }

    pub fn discount(&mut self, entity: &Entity) {
        self.timed.remove(&entity.id);
        if let Some(of_kind) = self.kinds.get_mut(entity.kind()) {
            of_kind.remove(&entity.id);
            if of_kind.is_empty() {
                self.kinds.remove(entity.kind());
            }
        }
        for binding in entity.bindings.iter().filter(|_| entity.is_active()) {
            take_one(&mut self.active, &binding.connector);
        }
        likeness::marks(entity).into_iter().for_each(|it| _ = self.names.remove(&(it, entity.id)));
        merges(entity).for_each(|merge| _ = self.merged.remove(&merge));
    }

    pub fn bind(&mut self, connector: &Text, key: &Text, entity: Id) {
        self.keys.entry(connector.clone()).or_default().insert(key.clone(), entity);
    }

    pub fn unbind(&mut self, connector: &Text, key: &Text) {
        if let Some(keys) = self.keys.get_mut(connector) {
            keys.remove(key);
            if keys.is_empty() {
                self.keys.remove(connector);
            }
        }
    }

    pub fn add_fact(&mut self, fact @ Fact { id, claim, .. }: &Fact) {
        self.derived.extend(fact.turns().map(|ground| (ground, *id)));
        self.by_subject.insert((claim.subject, claim.predicate.clone(), *id));
        self.by_object.extend(claim.object.map(|object| (object, *id)));
        self.memories.extend(claim.memory().map(|_| (gist::digest(claim), *id)));
    }

    pub fn remove_fact(&mut self, fact @ Fact { id, claim, .. }: &Fact) {
        fact.turns().for_each(|ground| _ = self.derived.remove(&(ground, *id)));
        self.by_subject.remove(&(claim.subject, claim.predicate.clone(), *id));
        claim.object.and_then(|object| self.by_object.remove(&(object, *id)));
        claim.memory().and_then(|_| self.memories.remove(&(gist::digest(claim), *id)));
    }
}

fn merges(entity: &Entity) -> impl Iterator<Item = (Id, Id)> {
    entity.merges.iter().filter_map(|(_, into)| Some(((*into)?, entity.id)))
}

fn take_one(counts: &mut OrdMap<Text, usize>, connector: &Text) {
    if let Some(count @ 2..) = counts.remove(connector) {
        counts.insert(connector.clone(), count - 1);
    }
}
