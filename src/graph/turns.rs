//! The turns of conversations. The graph has only their outlines; their text stays in the log.

use std::ops::RangeInclusive;
use std::sync::Arc;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::command::invalid;
use super::edit::check_name;
use super::{Conversation, ConversationEdit, Draft, Graph, Refusal};
use crate::model::{Change, Event, Fact, Id, Origin, Source, Text, Timestamp, Turn, TurnRole};

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub struct TurnMark {
    pub id: Id,
    pub role: TurnRole,
    pub at: Timestamp,
    /// Digests of the id that it was given, and of any speaker's name.
    key: u64,
    speaker: Option<u32>,
}

pub struct NewTurn {
    /// One with no key is given its own id.
    pub turn: Turn,
    /// The default is now.
    pub at: Option<Timestamp>,
}

impl Conversation {
    pub fn position(&self, turn: Id) -> Option<usize> {
        self.turns.binary_search_by_key(&turn, |mark| mark.id).ok()
    }

    pub fn position_of_key(&self, key: &str) -> Option<usize> {
        let key = xxh3_64(key.as_bytes());
        self.turns.iter().position(|mark| mark.key == key)
    }

    /// The user's turns that the curator's first pass has not come to, or else its thorough one.
    pub fn uncurated(&self, thoroughly: bool) -> impl Iterator<Item = &TurnMark> {
        let done = if thoroughly { self.curated_thoroughly } else { self.curated };
        let first = self.turns.partition_point(|mark| Some(mark.id) <= done);
        self.turns[first..].iter().filter(|mark| mark.role == TurnRole::User)
    }

    /// Whether it is somebody's, or they have spoken in it, under one of these names.
    pub fn is_with(&self, names: &[&str]) -> bool {
        let marks = Vec::from_iter(names.iter().map(|name| Some(xxh3_64(name.as_bytes()) as u32)));
        self.settings
            .user
            .as_ref()
            .is_some_and(|user| names.iter().any(|it| user.eq_ignore_ascii_case(it)))
            || self.turns.iter().any(|turn| marks.contains(&turn.speaker))
    }

    /// Whether "I" means more than one person in it.
    pub fn has_several_users(&self) -> bool {
        let users = self.turns.iter().filter(|mark| mark.role == TurnRole::User);
        let mut speakers = users.filter_map(|mark| mark.speaker);
        speakers.next().is_some_and(|first| speakers.any(|other| other != first))
    }
}

impl Graph {
    pub fn conversation_at(&self, entry: Id) -> Option<(&Text, &Arc<Conversation>)> {
        self.conversations.get_key_value(self.index.entries.get(&entry)?)
    }

    /// Its conversation, and where in that it is. This goes through every conversation.
    pub(super) fn turn(&self, id: Id) -> Option<(&Conversation, usize)> {
        self.conversations.values().find_map(|it| Some((&**it, it.position(id)?)))
    }

    /// What came of it has been deleted, corrected or forgotten, so it must not bring that back.
    pub fn is_withdrawn(&self, turn: Id) -> bool {
        self.withdrawn(turn..=turn).next().is_some()
    }

    pub fn withdrawn(&self, among: RangeInclusive<Id>) -> impl Iterator<Item = Id> {
        let derived = self.index.derived.range((*among.start(), Id::MIN)..=(*among.end(), Id::MAX));
        let is_gone =
            |fact: &Arc<Fact>| fact.is_retracted() || !self.is_in_mind(&fact.claim, Timestamp::MAX);
        derived
            .filter(move |(_, fact)| self.fact(*fact).is_some_and(is_gone))
            .map(|(turn, _)| *turn)
    }

    pub(super) fn apply_to_turns(&mut self, entry: Id, event: &Event) {
        let name = self.index.entries.get(&entry);
        let Some(conversation) = name.and_then(|name| self.conversations.get_mut(name)) else {
            return;
        };
        let conversation = Arc::make_mut(conversation);
        match &event.change {
            Change::TurnSaid { turn, said, .. } => conversation.turns.push(TurnMark {
                id: *turn,
                role: said.role,
                at: event.valid_at,
                key: xxh3_64(said.key.as_bytes()),
                speaker: said.speaker.as_ref().map(|name| xxh3_64(name.as_bytes()) as u32),
            }),
            Change::Curated { through, thoroughly, .. } => {
                conversation.curated = conversation.curated.max(Some(*through));
                if *thoroughly {
                    conversation.curated_thoroughly = Some(*through);
                }
            }
            _ => {}
        }
    }
}

impl Draft<'_> {
    /// Gives those that were new.
    pub(super) fn add_turns(&mut self, id: &Text, turns: Vec<NewTurn>) -> Result<Vec<Id>, Refusal> {
        if !self.graph.memory_settings().enabled {
            return Ok(Vec::new());
        }
        self.set_conversation(id.clone(), ConversationEdit::default())?;
        let conversation = &self.graph.conversations[id];
        let (entry, mut added) = (conversation.entry, Vec::new());
        let mut keys = HashSet::from_iter(conversation.turns.iter().map(|mark| mark.key));
        self.stamp.source = Source { origin: Origin::Chat, ..(*self.stamp.source).clone() }.into();
        for (number, NewTurn { turn: mut said, at }) in turns.into_iter().enumerate() {
            let turn = self.next_id();
            if said.key.is_empty() {
                said.key = turn.to_string().into();
            }
            for (field, text) in [("id", Some(&said.key)), ("speaker", said.speaker.as_ref())] {
                let checked = text.map(|text| check_name(text)).transpose();
                checked.map_err(invalid(&format!("turns[{number}].{field}")))?;
            }
            if keys.insert(xxh3_64(said.key.as_bytes())) {
                let said = Turn { narrow: !self.scope().is_whole(), ..said }.into();
                let at = at.unwrap_or(self.recorded_at);
                self.emit_at(at, Change::TurnSaid { turn, entry, said });
                added.push(turn);
            }
        }
        Ok(added)
    }
}
