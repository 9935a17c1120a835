//! What each event does. Applying cannot fail, and an event about something absent does nothing.

use std::sync::Arc;

use foldhash::HashSet;

use super::{Graph, Index};
use crate::model::{
    Archival, Binding, Change, Claim, DatedBy, Entity, Event, Fact, Flag, Id, Live, Mark, Marks,
    Part, Reported, Source, Text, Timestamp, Track,
};

impl Graph {
    pub fn apply(&mut self, event: &Event) {
        (self.seq, self.recorded_at) = (event.seq, event.recorded_at);
        if self.attic.is_touched_by(&event.change) {
            self.empty_attic();
        }
        match &event.change {
            Change::Created { entity, kind, name } => self.create(*entity, kind, name, event),
            Change::Identified { entity, handle } => self.identify(*entity, handle),
            Change::Unidentified { entity, handle } => {
                if self.index.handles.get(handle) == Some(entity) {
                    self.index.handles.remove(handle);
                }
            }
            Change::Bound { entity, connector, key, .. } => {
                self.index.bind(connector, key, *entity)
            }
            Change::Unbound { connector, key, .. } => self.index.unbind(connector, key),
            Change::Replaced { entity, with } => self.take_present(*entity, *with, event),
            Change::ActionRequested { entity, action, .. } => {
                self.open_actions.insert(*action, *entity);
            }
            Change::ActionEnded { action, .. } => drop(self.open_actions.remove(action)),
            Change::KindTagged { kind, nature } => drop(self.natures.insert(kind.clone(), *nature)),
            Change::Reachability { connector, part, online } => {
                self.set_reachability(connector, part, *online);
            }
            Change::FactAsserted { fact, claim, supersedes } => {
                self.add_fact(*fact, claim, *supersedes, event);
            }
            Change::Suggested { .. } | Change::Resolved { .. } => self.apply_to_suggestions(event),
            Change::PredicateDeclared { predicate, declaration } => {
                let declarations = self.predicates.entry(predicate.clone()).or_default();
                declarations.push((event.recorded_at, *declaration));
            }
            Change::RecordTypeDefined { kind, definition } => {
                let definition = definition.clone().map(Arc::new);
                self.record_types = self.record_types.alter(|_| definition, kind.clone());
            }
            Change::ConversationSet { .. } => self.apply_to_conversations(event),
            Change::TurnSaid { entry, .. } | Change::Curated { entry, .. } => {
                self.apply_to_turns(*entry, event);
            }
            Change::DocumentAdded { .. } | Change::PassageRead { .. } => {
                self.apply_to_documents(event);
            }
            Change::Recalled { .. }
            | Change::MemoryConfigured { .. }
            | Change::FileChanged { .. } => {
                self.apply_to_recall(event);
            }
            Change::Erased { items, oldest_notification, unsourced } => {
                self.apply_erasure(items, *oldest_notification, unsourced);
            }
            other => match other.fact() {
                Some(fact) => self.mark_fact(fact, event),
                None => self.apply_to_firings(event),
            },
        }
        let Some((id, track)) = event.change.track() else { return };
        let Some(entity) = self.entities.get_mut(&id).map(Arc::make_mut) else { return };
        if track == Track::Entity {
            self.index.discount(entity);
        }
        entity.apply(&event.change, event.valid_at, event.recorded_at);
        if track == Track::Entity {
            self.index.count(entity);
        }
    }

    /// Derives the look-ups again, as a stored graph lacks them, and holds equal sources once.
    pub fn reindex(&mut self) {
        let mut sources: HashSet<Arc<Source>> = HashSet::default();
        let mut share = |source: &mut Arc<Source>| match sources.get(source) {
            Some(known) => *source = known.clone(),
            None => drop(sources.insert(source.clone())),
        };
        for id in Vec::from_iter(self.entities.keys().copied()) {
            Arc::make_mut(&mut self.entities[&id]).source.iter_mut().for_each(&mut share);
        }
        for id in Vec::from_iter(self.facts.keys().copied()) {
            share(&mut Arc::make_mut(&mut self.facts[&id]).source);
        }
        self.index = Index::default();
        self.entities.values().for_each(|entity| self.index.add_entity(entity));
        self.facts.values().for_each(|fact| self.index.add_fact(fact));
        self.index.entries.extend(self.conversations.iter().map(|(id, it)| (it.entry, id.clone())));
    }

    fn create(&mut self, id: Id, kind: &Text, name: &Text, event: &Event) {
        let mut entity = Entity::new(id, kind, name, event.recorded_at);
        entity.made_by.clone_from(&event.source.connector);
        entity.source = Some(event.source.clone());
        self.index.add_entity(&entity);
        self.entities.insert(id, Arc::new(entity));
    }

    fn identify(&mut self, id: Id, handle: &Text) {
        let former = self.index.handles.insert(handle.clone(), id);
        if let Some(former) = former.and_then(|former| self.entities.get_mut(&former)) {
            Arc::make_mut(former).handles.retain(|held| held != handle);
        }
    }

    fn take_present(&mut self, id: Id, from: Id, event: &Event) {
        let Some(from) = self.entity(from).cloned() else { return };
        if let Some(entity) = self.entities.get_mut(&id).map(Arc::make_mut) {
            let absences = std::mem::take(&mut entity.live.absences);
            entity.live = Live { absences, ..from.live.clone() };
            let others = from.joined.iter().map(|(other, _)| *other).chain([from.id]);
            entity.joined.extend(others.map(|other| (other, event.recorded_at)));
        }
    }

    fn set_reachability(&mut self, connector: &Text, part: &Part, online: bool) {
        let mut offline = self.offline.remove(connector).unwrap_or_default();
        if online {
            offline.remove(part)
        } else {
            offline.insert(part.clone())
        };
        self.offline.extend((!offline.is_empty()).then(|| (connector.clone(), offline)));
    }

    fn add_fact(&mut self, id: Id, claim: &Claim, supersedes: Option<Id>, event: &Event) {
        // Facts come in runs from one source, which is then held once.
        let last = self.facts.get_max().map(|(_, last)| &last.source);
        let fact = Fact {
            id,
            claim: claim.clone(),
            source: last.filter(|last| **last == event.source).unwrap_or(&event.source).clone(),
            valid_from: event.valid_at,
            recorded_at: event.recorded_at,
            marks: supersedes.map(|_| Marks { supersedes, ..Marks::default() }.into()),
        };
        self.index.add_fact(&fact);
        self.facts.insert(id, Arc::new(fact));
    }

    fn mark_fact(&mut self, id: Id, event: &Event) {
        let Some(fact) = self.facts.get_mut(&id).map(Arc::make_mut) else { return };
        let (marks, Event { seq, valid_at, recorded_at, .. }) =
            (fact.marks.get_or_insert_default(), event);
        let mark = Mark { seq: *seq, valid_at: *valid_at, recorded_at: *recorded_at };
        match event.change {
            Change::FactEnded { .. } => marks.ended = Some(mark),
            Change::FactRetracted { .. } => marks.retracted = Some(mark),
            Change::FactVerified { .. } => marks.verified_at = Some(*recorded_at),
            Change::MemoryRated { rating, .. } => marks.ratings.push((*recorded_at, rating)),
            Change::Reminded { due, .. } => marks.reminded.push(due),
            Change::Echoed { turn, .. } => {
                marks.echoes.push(turn);
                self.index.derived.insert((turn, id));
            }
            _ => {}
        }
    }
}

impl Entity {
    pub fn apply(&mut self, change: &Change, valid_at: Timestamp, recorded_at: Timestamp) {
        let dated_by = if valid_at == recorded_at { DatedBy::Hub } else { DatedBy::Device };
        let reported = Some(Reported { at: valid_at, dated_by });
        let live = &mut self.live;
        match change {
            _ if change.flags().has(Flag::Late) => {}
            Change::State { state, flags, .. } => {
                (live.state, live.flags) = (state.clone(), *flags);
                (live.state_since, live.reported) = (Some(valid_at), reported);
            }
            Change::Attributes { attributes, .. } => {
                live.attributes = Some(attributes.clone());
                (live.attributes_since, live.reported) = (Some(valid_at), reported);
            }
            Change::Availability { absences, .. } => live.absences.clone_from(absences),
            Change::Identified { handle, .. } => self.handles.push(handle.clone()),
            Change::Unidentified { handle, .. } => self.handles.retain(|held| held != handle),
            Change::Merged { into, .. } => self.merges.push((recorded_at, Some(*into))),
            Change::Unmerged { .. } => self.merges.push((recorded_at, None)),
            Change::Verified { .. } => self.verified_at = Some(recorded_at),
            Change::Bound { connector, key, mirrored, .. } => {
                let (connector, key, mirrored) = (connector.clone(), key.clone(), *mirrored);
                let (old, new) = (&self.bindings[..], &[Binding { connector, key, mirrored }][..]);
                self.bindings = if mirrored { [old, new] } else { [new, old] }.concat().into();
            }
            Change::Unbound { connector, key, .. } => {
                let is_other = |held: &&Binding| (&held.connector, &held.key) != (connector, key);
                self.bindings = self.bindings.iter().filter(is_other).cloned().collect();
            }
            Change::Described { description, .. } => self.description = description.clone().into(),
            Change::Renamed { name, .. } => self.own_name.clone_from(name),
            Change::HelperConfigured { helper, .. } => self.helper = Some(helper.clone().into()),
            Change::Archived { reason, .. } => {
                self.archived = Some(Archival { reason: *reason, valid_at, recorded_at });
            }
            Change::Returned { .. } => self.archived = None,
            Change::Forgotten { .. } => {
                (self.forgotten, self.forgotten_at) = (true, Some(recorded_at))
            }
            Change::Restored { .. } => (self.forgotten, self.forgotten_at) = (false, None),
            _ => {}
        }
    }
}
