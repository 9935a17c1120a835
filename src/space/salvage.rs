//! Making a sound log of what can still be read of a damaged one.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::Result;
use serde::Serialize;

use super::replay::{LOG, Progress, VIEWS};
use super::{POSITION, clock, upkeep};
use crate::graph::Graph;
use crate::model::{Binding, Cause, Change, Entity, Event, Id, Source, Timestamp};
use crate::store::{Commit, DiskPath, Found, Log, Remains, StateChanges, Views};

const EVENTS_PER_COMMIT: usize = 20_000;

#[derive(Default, Serialize)]
pub struct Salvaged {
    pub kept: u64,
    /// Ranges of `seq`, with both ends.
    pub lost: Vec<(u64, u64)>,
    /// Events that could be read, and were about something that was lost.
    pub orphaned: u64,
    /// Entities whose making was lost, and that the views still knew.
    pub remade: usize,
    /// Tokens, receipts and positions.
    pub has_state: bool,
}

struct Salvage {
    log: Log,
    /// As the damaged space's views had it, if they can be read.
    checkpoint: Graph,
    graph: Graph,
    events: Vec<Event>,
    remade: BTreeSet<Id>,
    report: Salvaged,
}

/// Changes nothing in `damaged`.
pub fn salvage(damaged: &Path, new: &Path, progress: Progress) -> Result<Salvaged> {
    let log = Log::open(&DiskPath::real(new).join(LOG))?;
    let remains = Remains::of(&DiskPath::real(damaged).join(LOG))?;
    let (checkpoint, (graph, events, remade, report)) =
        (checkpoint_of(damaged, new), Default::default());
    let mut salvage = Salvage { log, checkpoint, graph, events, remade, report };
    remains.each(salvage.checkpoint.seq, |found| salvage.take(found))?;
    let state = remains.state(&new.join("state.redb")).ok();
    salvage.report.has_state = state.is_some();
    // It is no longer the log that a cluster has.
    let state = state.into_iter().flatten().filter(|(key, _)| key != POSITION);
    let report = salvage.finish(state.map(|(key, value)| (key, Some(value))).collect())?;
    upkeep::rebuild(new, progress).map(|_| report)
}

/// The ranges of a log that cannot be read, in words.
pub(super) fn losses(space: &DiskPath) -> Result<String> {
    let (mut ranges, mut last_found) = (String::new(), 0);
    Remains::of(&space.join(LOG))?.each(0, |found| {
        match found {
            Found::Lost(first, last) => ranges += &format!("events {first} to {last}, and "),
            Found::Events(events) => last_found = events.last().map_or(last_found, |it| it.seq),
        }
        Ok(())
    })?;
    Ok(format!("{ranges}anything after event {last_found}"))
}

/// Opening the views can mean repairing them, so that is done to a copy.
fn checkpoint_of(damaged: &Path, new: &Path) -> Graph {
    let copied = fs::copy(damaged.join(VIEWS), new.join(VIEWS));
    let opened = copied.ok().and_then(|_| Views::open(&DiskPath::real(new).join(VIEWS)).ok());
    opened.map(|(_, graph)| graph).unwrap_or_default()
}

impl Salvage {
    fn take(&mut self, found: Found) -> Result<()> {
        match found {
            Found::Events(events) => {
                for event in events {
                    let is_kept = self.admit(event);
                    self.report.kept += u64::from(is_kept);
                    self.report.orphaned += u64::from(!is_kept);
                }
            }
            Found::Lost(first, last) => {
                self.report.lost.push((first, last));
                self.remake(first, last);
            }
        }
        match self.events.len() >= EVENTS_PER_COMMIT {
            true => self.commit(&StateChanges::new()),
            false => Ok(()),
        }
    }

    /// All of an entity's history would otherwise go with the one event that made it.
    fn remake(&mut self, first: u64, last: u64) {
        let checkpoint = self.checkpoint.clone();
        for entity in
            checkpoint.entities(Id::MIN).filter(|it| (first..=last).contains(&it.id.seq()))
        {
            let (kind, name) = (entity.kind().into(), entity.description.name.clone());
            let change = Change::Created { entity: entity.id, kind, name };
            let mut event = own_event(entity.id.seq(), entity.created_at, change);
            event.source = entity.source.clone().unwrap_or(event.source);
            if self.admit(event) {
                self.remade.insert(entity.id);
            }
        }
    }

    /// What its sources know a remade entity by, unless another has come to have that.
    fn ties_of(&self, was: &Entity) -> Vec<Change> {
        let (graph, entity) = (&self.graph, was.id);
        let bindings =
            was.bindings.iter().rev().filter(|it| graph.by_key(&it.connector, &it.key).is_none());
        let bound = bindings.cloned().map(|Binding { connector, key, mirrored }| Change::Bound {
            entity,
            connector,
            key,
            mirrored,
        });
        let handles = was.handles.iter().filter(|handle| graph.by_handle(handle).is_none());
        let identified =
            handles.map(|handle| Change::Identified { entity, handle: handle.clone() });
        let described =
            Change::Described { entity, description: (*was.description).clone().into() };
        bound.chain(identified).chain([described]).collect()
    }

    /// No lost `seq` is used again, as a forward or a client may have seen it.
    fn finish(mut self, state: StateChanges) -> Result<Salvaged> {
        let (lost, now) = (self.report.lost.clone(), clock::now().max(self.graph.recorded_at));
        let seq = lost.last().map_or(0, |(_, last)| *last).max(self.graph.seq);
        let remade = self.remade.iter().filter_map(|id| self.checkpoint.entity(*id));
        let ties = Vec::from_iter(remade.flat_map(|entity| self.ties_of(entity)));
        for (seq, change) in (seq + 1..).zip([Change::Salvaged { lost }].into_iter().chain(ties)) {
            self.admit(own_event(seq, now, change));
        }
        self.commit(&state)?;
        Ok(Salvaged { remade: self.remade.len(), ..self.report })
    }

    fn admit(&mut self, event: Event) -> bool {
        // Until an unfinished erasure has been seen to, what it names is still in the log.
        let is_erasure =
            matches!(event.change, Change::Erased { .. }) && event.seq > self.graph.seq;
        if is_erasure {
            self.graph.apply(&event);
        }
        let is_admitted = is_erasure || self.graph.admit(&event).is_ok();
        self.events.extend(is_admitted.then_some(event));
        is_admitted
    }

    fn commit(&mut self, state: &StateChanges) -> Result<()> {
        self.log.append(&Commit { events: &std::mem::take(&mut self.events), state })
    }
}

fn own_event(seq: u64, at: Timestamp, change: Change) -> Event {
    let (source, cause) =
        (Source::process("salvage").into(), Cause::Request("cairn salvage".into()));
    Event { seq, recorded_at: at, valid_at: at, source, cause, change }
}
