//! The writer's uncommitted work: the graph ahead of the log, and what would bring the log level.

use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use anyhow::Result;
use foldhash::HashMap;

use super::feed::{FeedState, Handover, connector_prefix, note_key};
use super::receipts::{Book, Receipts};
use super::stirred::stirred_by;
use super::{Delivery, Extras, Lookout, Reader, Refusal, Reject, Scene, Shared, Tally, rejects};
use crate::graph::{Draft, Graph, Past, Presences, Scope, Scrub, Stamp};
use crate::model::{
    Arrival, AsOf, Cause, Event, Id, Json, Observation, Source, Text, Timestamp, Track,
};
use crate::space::{Duty, clock, erasure, replay};
use crate::store::{Commit, History, StateChanges, pack, unpack};

/// A batch this big, some 8,000 readings, commits without waiting. That bounds its memory.
const BYTES_MAX: usize = 1 << 20;

pub(super) const PRESENCE_KEY: &str = "presence";

/// Dropping a batch, and starting another from the committed graph, undoes all of it.
pub(super) struct Batch {
    shared: Arc<Shared>,
    pub graph: Graph,
    pub events: Vec<Event>,
    /// How many of them the lookout has seen.
    shown: usize,
    pub state: StateChanges,
    /// The erasures among them.
    pub scrubs: Vec<Arc<Scrub>>,
    /// What the events that have just been committed may have reworded.
    pub stirred: Vec<Id>,
    /// The size of `events`, and of the notes in `state`.
    bytes: usize,
    pub tallies: Arc<HashMap<Text, Tally>>,
    /// Something besides events has to be committed. Receipts and positions alone can wait.
    pub has_durable_state: bool,
    receipts: HashMap<(Text, Book), Receipts>,
    last_reject: HashMap<Text, u64>,
}

impl Batch {
    pub fn new(shared: Arc<Shared>) -> Batch {
        let committed = shared.committed.read().clone();
        Batch {
            shared,
            graph: committed.graph,
            events: Vec::new(),
            shown: 0,
            bytes: 0,
            state: StateChanges::new(),
            scrubs: Vec::new(),
            stirred: Vec::new(),
            tallies: committed.tallies,
            has_durable_state: false,
            receipts: HashMap::default(),
            last_reject: HashMap::default(),
        }
    }

    pub fn is_full(&self) -> bool {
        self.bytes >= BYTES_MAX
    }

    pub fn needs_commit(&self) -> bool {
        self.has_durable_state || !self.events.is_empty()
    }

    pub fn decide<T>(
        &mut self,
        source: Arc<Source>,
        cause: Cause,
        decide: impl FnOnce(&mut Draft) -> T,
    ) -> T {
        let stamp = Stamp { now: clock::now(), source, cause };
        let Shared { presences, history, duty, .. } = &*self.shared;
        let (before, presences) = (self.events.len(), &mut presences.lock());
        let mut draft = Draft::new(&mut self.graph, presences, &mut self.events, history, stamp);
        draft.spares = matches!(duty, Duty::Lead { spares, .. } if spares.load(SeqCst));
        let outcome = decide(&mut draft);
        self.bytes += self.events[before..].iter().map(|event| event.change.bytes()).sum::<usize>();
        outcome
    }

    /// Gives the graph's refusal of a delivery, if there was one.
    pub fn take(&mut self, feed: &FeedState, handover: Handover) -> Result<Option<Refusal>> {
        if handover.drop_receipts {
            let mut receipts = Receipts::load(&self.shared.log, &feed.connector, Book::Packets)?;
            receipts.clear(&mut self.state);
            self.receipts.insert((feed.connector.clone(), Book::Packets), receipts);
        }
        let received = handover.deliveries.len() as u64;
        let mut refusal = None;
        for delivery in handover.deliveries {
            refusal = self.take_delivery(feed, delivery)?.or(refusal);
        }
        if received > 0 {
            self.tally(feed).received += received;
        }
        self.take_extras(feed, handover.extras)?;
        self.has_durable_state |= handover.durable;
        Ok(refusal)
    }

    fn take_extras(&mut self, feed: &FeedState, extras: Extras) -> Result<()> {
        let Extras { position, notes, rejects, observations } = extras;
        self.has_durable_state |= !notes.is_empty();
        self.bytes += notes.iter().flat_map(|(_, value)| value).map(Vec::len).sum::<usize>();
        let position = position.map(|(name, value)| (name.into(), Some(value)));
        for (name, value) in notes.into_iter().chain(position) {
            self.state.insert(note_key(&feed.connector, &name), value);
        }
        for (cause, observation) in observations {
            self.take_delivery(feed, Delivery { cause, receipt: None, content: Ok(observation) })?;
        }
        rejects.into_iter().try_for_each(|(cause, reject)| self.reject(feed, reject, &cause))
    }

    fn take_delivery(&mut self, feed: &FeedState, delivery: Delivery) -> Result<Option<Refusal>> {
        let Delivery { cause, receipt, mut content } = delivery;
        if let Some(receipt) = receipt {
            let receipts = self.receipts(feed, receipt.book())?;
            if receipts.is_repeat(receipt) {
                return Ok(None);
            }
            // A broker's queue can overflow, and then its retained message is news after all.
            if let Ok(Observation { arrival: Arrival::Retained { seen: seen @ true }, .. }) =
                &mut content
            {
                *seen = receipts.has_same_message(receipt);
            }
        }
        let events = match &mut content {
            Ok(observation) if observation.reports.iter().any(|it| it.event_id.is_some()) => {
                self.receipts(feed, Book::Events)?.drop_copies(observation)
            }
            _ => Vec::new(),
        };
        let refusal = match content {
            Ok(observation) => self.decide(feed.source_of(&observation), cause.clone(), |draft| {
                draft.observe(&feed.connector, &observation, feed.entities_max).err()
            }),
            Err(reject) => self.reject(feed, *reject, &cause).map(|()| None)?,
        };
        if let Some(refusal) = &refusal {
            self.tally(feed).warning = Some(refusal.to_string());
            self.reject(feed, Reject::because(refusal.to_string()), &cause)?;
        } else {
            for receipt in receipt.into_iter().chain(events) {
                self.receipts(feed, receipt.book())?.add(receipt);
            }
        }
        Ok(refusal)
    }

    fn reject(&mut self, feed: &FeedState, reject: Reject, cause: &Cause) -> Result<()> {
        let connector = &feed.connector;
        let last = match self.last_reject.get(connector) {
            Some(last) => *last,
            None => rejects::load(&self.shared.log, connector)?.first().map_or(0, |it| it.number),
        };
        let tally = self.tally(feed);
        tally.rejected += 1;
        // The first is logged, then the tenth, the hundredth and so on, so that a flood is not.
        if 10_u64.pow(tally.rejected.ilog10()) == tally.rejected {
            let (count, reason) = (tally.rejected, &reject.reason);
            tracing::warn!("{connector}: reject {count} since the start: {reason}");
        }
        reject.save(connector, last + 1, cause, &mut self.state);
        self.last_reject.insert(connector.clone(), last + 1);
        self.has_durable_state = true;
        Ok(())
    }

    /// Deletes all the operational state of a connector that has been removed, if it has any.
    pub fn clear_connector(&mut self, connector: &str) -> Result<bool> {
        let prefix = connector_prefix(connector);
        self.state.retain(|key, _| !key.starts_with(&prefix));
        self.state.extend(self.shared.log.state(&prefix)?.into_iter().map(|(key, _)| (key, None)));
        self.receipts.retain(|(owner, _), _| owner != connector);
        self.last_reject.remove(connector);
        let had_any = self.state.keys().any(|key| key.starts_with(&prefix));
        self.has_durable_state |= had_any;
        Ok(had_any)
    }

    /// Tells whether any last-heard times had been saved.
    pub fn load_presences(&mut self) -> Result<bool> {
        let saved = self.shared.log.value(PRESENCE_KEY)?;
        let readable = saved.as_deref().and_then(|packed| unpack(packed).ok());
        let mut presences: Presences = readable.unwrap_or_default();
        presences.catch_up(&self.graph);
        *self.shared.presences.lock() = presences;
        Ok(saved.is_some())
    }

    pub fn save_presences(&mut self, with_counts: bool) -> Result<()> {
        let presences = self.shared.presences.lock().to_store(&self.graph, with_counts);
        self.state.insert(PRESENCE_KEY.into(), Some(pack(&presences)?));
        Ok(())
    }

    fn tally(&mut self, feed: &FeedState) -> &mut Tally {
        Arc::make_mut(&mut self.tallies).entry(feed.connector.clone()).or_default()
    }

    fn receipts(&mut self, feed: &FeedState, book: Book) -> Result<&mut Receipts> {
        Ok(match self.receipts.entry((feed.connector.clone(), book)) {
            Entry::Occupied(loaded) => loaded.into_mut(),
            Entry::Vacant(slot) => {
                slot.insert(Receipts::load(&self.shared.log, &feed.connector, book)?)
            }
        })
    }

    /// Shows the lookout what has been decided since it last looked.
    pub fn show(&mut self, lookout: &mut Option<Box<dyn Lookout>>) {
        let events = &self.events[std::mem::replace(&mut self.shown, self.events.len())..];
        if let Some(lookout) = lookout.as_mut().filter(|_| !events.is_empty()) {
            lookout.see(
                events,
                &Reader::new(self.shared.clone(), Scope::everything()).scene(None),
                &self.scene(),
            );
        }
    }

    pub fn scene(&self) -> Scene {
        let mut reader = Reader::new(self.shared.clone(), Scope::everything());
        reader.committed.graph = self.graph.clone();
        reader.scene(None)
    }

    /// Makes the batch durable, and then shows it.
    pub fn commit(&mut self) -> Result<()> {
        for receipts in self.receipts.values_mut() {
            receipts.save(&mut self.state)?;
        }
        self.shared.log.append(&Commit { events: &self.events, state: &self.state })?;
        self.shared.history.append(&self.events);
        self.stirred.extend(self.events.iter().filter_map(|it| stirred_by(it, &self.graph)));
        {
            let committed = &mut *self.shared.committed.write();
            (committed.storage_error, committed.commits) = (None, committed.commits + 1);
        }
        self.events.clear();
        (self.shown, self.bytes) = (0, 0);
        self.events.shrink_to(1_024);
        self.state.clear();
        self.has_durable_state = false;
        self.publish();
        Ok(())
    }

    /// Applies and shows what the log has and the graph lacks. Nothing may be pending.
    pub fn catch_up(&mut self) -> Result<()> {
        let shared = self.shared.clone();
        self.scrubs = erasure::pending(&shared.log)?;
        self.scrubs.retain(|scrub| scrub.seq > self.graph.seq);
        replay::each_run(&shared.log, self.graph.seq, &mut |_, _| {}, |events| {
            events.iter().for_each(|event| self.graph.apply(event));
            shared.history.append(events);
            self.stirred.extend(events.iter().filter_map(|it| stirred_by(it, &self.graph)));
            self.publish();
            Ok(())
        })
    }

    /// Shows readers the graph and the counts. No event may be pending.
    pub fn publish(&mut self) {
        assert!(self.events.is_empty(), "only what is durable is shown");
        let mut committed = self.shared.committed.write();
        committed.tallies = self.tallies.clone();
        committed.erasures += self.scrubs.len() as u64;
        committed.scrubs.append(&mut self.scrubs);
        if !self.stirred.is_empty() {
            self.shared.stirred.lock().add(std::mem::take(&mut self.stirred));
            committed.stirrings += 1;
            self.shared.stirrings.send_replace(committed.stirrings);
        }
        if committed.graph.seq != self.graph.seq {
            // Freeing the old graph can take a while, and need not hold readers up.
            let _old = std::mem::replace(&mut committed.graph, self.graph.clone());
            drop(committed);
            self.shared.last_seq.send_replace(self.graph.seq);
        }
    }
}

impl Past for History {
    fn value_at(&self, entity: Id, track: Track, at: Timestamp) -> Option<(Timestamp, Json)> {
        // If history cannot be read, late data is kept whether or not it repeats something.
        let row =
            self.at((entity, track), AsOf { valid_at: at, known_at: Timestamp::MAX }).ok()??;
        Some((row.valid_at, row.value))
    }
}
