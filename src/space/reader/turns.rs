use anyhow::Result;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Page, Reader};
use crate::graph::{Conversation, TurnMark};
use crate::model::{Change, Event, Id, Source, Text, Timestamp, TurnRole};

#[derive(Clone, Debug, Deserialize, Serialize, ToSchema)]
#[schema(as = Turn)]
pub struct TurnView {
    /// The id that it was given.
    pub id: String,
    /// The space's own id for it, which `derived_from` names.
    pub item: Id,
    pub role: TurnRole,
    pub speaker: Option<String>,
    pub text: String,
    pub at: Timestamp,
    /// Has its `conversation`, `channel` and `user`.
    #[schema(value_type = Object)]
    pub source: Source,
    #[serde(skip)]
    pub is_narrow: bool,
}

impl TurnView {
    pub(super) fn of(event: Event) -> Option<TurnView> {
        let Change::TurnSaid { turn, said, .. } = event.change else { return None };
        Some(TurnView {
            id: said.key.into(),
            item: turn,
            role: said.role,
            speaker: said.speaker.map(String::from),
            text: said.text,
            at: event.valid_at,
            source: (*event.source).clone(),
            is_narrow: said.narrow,
        })
    }
}

/// Some turns of one conversation that the curator has yet to see.
pub struct Uncurated {
    pub entry: Id,
    pub turns: Vec<Id>,
    pub has_several_users: bool,
    /// Nothing may be drawn from it.
    pub is_private: bool,
}

impl Reader {
    /// Oldest first, starting at `from`.
    pub fn turns(&self, conversation: &str, from: Id, limit: usize) -> Result<Page<TurnView>> {
        let marks = self.readable(conversation).map_or(&[][..], |it| &it.turns);
        let first = marks.partition_point(|mark| mark.id < from);
        let next = marks.get(first + limit).map(|mark| mark.id.to_string());
        Ok(Page { items: self.read_turns(marks[first..].iter().take(limit))?, next })
    }

    /// A turn, with up to `radius` on either side of it. It is empty if there is no such turn.
    pub fn exchange(&self, conversation: &str, key: &str, radius: usize) -> Result<Vec<TurnView>> {
        let found = self.readable(conversation).and_then(|it| Some((it, it.position_of_key(key)?)));
        let Some((conversation, at)) = found else { return Ok(Vec::new()) };
        let until = conversation.turns.iter().take(at + radius + 1);
        self.read_turns(until.skip(at.saturating_sub(radius)))
    }

    /// Oldest first.
    pub fn last_turns(&self, conversation: &str, count: usize) -> &[TurnMark] {
        let marks = self.readable(conversation).map_or(&[][..], |it| &it.turns);
        &marks[marks.len().saturating_sub(count)..]
    }

    pub fn read_turns<'a>(
        &self,
        marks: impl Iterator<Item = &'a TurnMark>,
    ) -> Result<Vec<TurnView>> {
        self.turns_with_ids(&Vec::from_iter(marks.map(|mark| mark.id)))
    }

    /// The ids are in order.
    pub fn turns_with_ids(&self, ids: &[Id]) -> Result<Vec<TurnView>> {
        let events = self.events_making(ids)?.into_iter();
        Ok(events.filter(|event| self.sight().event(event)).filter_map(TurnView::of).collect())
    }

    /// Whether a turn is the assistant's, and not its conversation's first.
    pub fn is_reply(&self, entry: Id, turn: Id) -> bool {
        self.graph().conversation_at(entry).is_some_and(|(_, it)| {
            it.position(turn).is_some_and(|at| at > 0 && it.turns[at].role == TurnRole::Assistant)
        })
    }

    /// The turns that [`Reader::is_withdrawn`] holds for, among other ids.
    pub fn withdrawn(&self) -> impl Iterator<Item = Id> {
        self.graph().withdrawn(Id::MIN..=Id::MAX)
    }

    pub fn is_withdrawn(&self, turn: Id) -> bool {
        self.graph().is_withdrawn(turn)
    }

    pub fn conversations_with(&self, names: &[&str]) -> Vec<Text> {
        let all = self.graph().conversations(Text::default());
        all.filter(|(_, it)| self.sight().turns(it) && it.is_with(names))
            .map(|(id, _)| id.clone())
            .collect()
    }

    /// Up to `limit` turns of each conversation that has any.
    pub fn uncurated(&self, thoroughly: bool, limit: usize) -> impl Iterator<Item = Uncurated> {
        self.graph().conversations(Text::default()).filter_map(move |(_, it)| {
            let turns = Vec::from_iter(it.uncurated(thoroughly).take(limit).map(|mark| mark.id));
            (!turns.is_empty()).then(|| Uncurated {
                entry: it.entry,
                turns,
                has_several_users: it.has_several_users(),
                is_private: !it.is_recalled(),
            })
        })
    }

    fn readable(&self, conversation: &str) -> Option<&Conversation> {
        self.graph().conversation(conversation).map(|it| &**it).filter(|it| self.sight().turns(it))
    }
}
