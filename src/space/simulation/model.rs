//! What the senders have sent and been told, which is all that the graph is compared with.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use crate::model::{AsOf, Id, Track};
use crate::space::Reader;
use crate::store::Window;

pub const KEYS: usize = 3;

/// A broker, or a sender of webhooks. Its messages are numbered, and each has its number as its value.
#[derive(Default)]
pub struct Sender {
    pub connector: &'static str,
    /// The key that each message is about.
    pub messages: Vec<usize>,
    /// How many have ever been handed over.
    pub sent: usize,
    /// How many the writer has answered for.
    pub acknowledged: usize,
    /// For each key, the first message that has not been erased, and the first that is not thinned.
    pub erased: [usize; KEYS],
    pub thinned: [usize; KEYS],
}

#[derive(Default)]
pub struct Model {
    pub senders: [Sender; 2],
    /// Writes that are not tried again, by name. Each is an entity, and then a token.
    pub attempted: BTreeSet<String>,
    pub entities: BTreeSet<String>,
    pub tokens: BTreeSet<String>,
    pub erased: Vec<Id>,
}

impl Sender {
    pub fn about(&self, key: usize, from: usize, to: usize) -> impl Iterator<Item = usize> {
        (from.max(self.erased[key])..to).filter(move |number| self.messages[*number] == key)
    }

    fn check(&self, key: usize, reader: &Reader, is_settled: bool) -> Result<()> {
        let graph = &reader.committed.graph;
        let entity = graph.by_key(self.connector, &key.to_string());
        let rows =
            entity.map(|it| reader.rows(it.id, Track::State, &Window::until(AsOf::OPEN_ENDED)));
        let rows = rows.transpose()?.unwrap_or_default();
        let stored: Vec<usize> =
            rows.iter().map(|row| row.value.parse()).collect::<Result<_, _>>()?;
        let due = Vec::from_iter(self.about(key, self.thinned[key], self.acknowledged));
        let seen = || format!("{} {key} has {stored:?}, and {due:?} is due", self.connector);

        ensure!(stored.is_sorted_by(|a, b| a < b), "doubled or out of order: {}", seen());
        ensure!(due.iter().all(|number| stored.contains(number)), "lost: {}", seen());
        let unacknowledged =
            stored.iter().copied().skip_while(|number| *number < self.acknowledged);
        let is_prefix = unacknowledged
            .clone()
            .eq(self.about(key, self.acknowledged, self.sent).take(unacknowledged.count()));
        let is_sent = |number: &usize| self.about(key, 0, self.sent).any(|it| it == *number);
        ensure!(is_prefix && stored.iter().all(is_sent), "out of place: {}", seen());
        ensure!(!is_settled || stored == due, "left over: {}", seen());
        let state = entity.map(|entity| entity.live.state.to_string());
        ensure!(state == stored.last().map(usize::to_string), "the state is {state:?}: {}", seen());
        Ok(())
    }
}

impl Model {
    /// Until all is settled, there may be more: what was not answered, and what is being thinned.
    pub fn check(&self, reader: &Reader, tokens: &[String], is_settled: bool) -> Result<()> {
        for sender in &self.senders {
            (0..KEYS).try_for_each(|key| sender.check(key, reader, is_settled))?;
        }
        let graph = &reader.committed.graph;
        let notes = graph.entities(Id::MIN).filter(|entity| entity.kind() == "note");
        let notes = Vec::from_iter(notes.map(|entity| entity.name().to_string()));
        for (stored, due) in [(&notes[..], &self.entities), (tokens, &self.tokens)] {
            let distinct = BTreeSet::from_iter(stored.iter().cloned());
            ensure!(distinct.len() == stored.len(), "doubled: {stored:?}");
            ensure!(distinct.is_superset(due), "lost: {stored:?} lacks some of {due:?}");
            ensure!(distinct.is_subset(&self.attempted), "out of place: {stored:?}");
        }
        ensure!(self.erased.iter().all(|id| graph.entity(*id).is_none()), "an erasure was undone");
        Ok(())
    }
}
