//! What each conversation may read, and whose it is.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::command::invalid;
use super::edit::check_name;
use super::{Draft, Graph, Refusal, Scope, Setting, TurnMark};
use crate::model::kind::AREA;
use crate::model::{Access, Change, ConversationSettings, Event, Id, Mode, Text};

const ID_CHARS_MAX: usize = 200;

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Conversation {
    pub entry: Id,
    pub settings: ConversationSettings,
    /// The agent that first set it up.
    agent: Option<Text>,
    /// In the order of their arrival.
    pub turns: Vec<TurnMark>,
    /// The last turn that each of the curator's two passes has seen.
    pub(super) curated: Option<Id>,
    pub(super) curated_thoroughly: Option<Id>,
}

impl Conversation {
    /// What it stored before it was set to `none` stays out of recall too.
    pub fn is_recalled(&self) -> bool {
        self.settings.memory.mode != Mode::None
    }

    /// A conversation has no place and no origin, so a narrow scope sees only the agent's own.
    pub fn shows_to(&self, scope: &Scope, agent: Option<&Text>) -> bool {
        scope.is_whole() || (agent.is_some() && self.agent.as_ref() == agent)
    }
}

/// What is left out stays as it is.
#[derive(Default)]
pub struct ConversationEdit {
    pub memory: Option<Access>,
    pub channel: Setting<Text>,
    pub user: Setting<Text>,
    pub project: Setting<Text>,
}

impl Graph {
    pub fn conversation(&self, id: &str) -> Option<&Arc<Conversation>> {
        self.conversations.get(id)
    }

    /// In the order of their ids, starting at `from`.
    pub fn conversations(&self, from: Text) -> impl Iterator<Item = (&Text, &Arc<Conversation>)> {
        self.conversations.range(from..)
    }

    /// A slip in a list must not be taken for full access, or for none.
    pub fn check_access(
        &self,
        access: &Access,
        is_seen: impl Fn(Id) -> bool,
    ) -> Result<(), String> {
        if access.has_lists() && access.mode != Mode::Restricted {
            return Err("memory.mode: must be `restricted` to go with a list".into());
        }
        let is_area =
            |id: &&Id| is_seen(**id) && self.entity(**id).is_some_and(|it| it.kind() == AREA);
        match access.areas.iter().flatten().find(|id| !is_area(id)) {
            Some(stranger) => Err(format!("memory.areas: there is no area {stranger}")),
            None => Ok(()),
        }
    }

    pub(super) fn apply_to_conversations(&mut self, event: &Event) {
        if let Change::ConversationSet { entry, conversation: id, settings } = &event.change {
            let new = || Conversation {
                entry: *entry,
                settings: ConversationSettings::default(),
                agent: event.source.agent.clone(),
                turns: Vec::new(),
                curated: None,
                curated_thoroughly: None,
            };
            let conversation = self.conversations.entry(id.clone()).or_insert_with(|| new().into());
            Arc::make_mut(conversation).settings = (**settings).clone();
            self.index.entries.insert(conversation.entry, id.clone());
        }
    }
}

impl Draft<'_> {
    pub(super) fn set_conversation(
        &mut self,
        id: Text,
        edit: ConversationEdit,
    ) -> Result<(), Refusal> {
        if id.trim().is_empty() || id.chars().count() > ID_CHARS_MAX {
            return Err(invalid("id")(format!("must have from 1 to {ID_CHARS_MAX} characters")));
        }
        let known = self.graph.conversation(&id).cloned();
        let agent = self.stamp.source.agent.as_ref();
        if known.as_ref().is_some_and(|known| !known.shows_to(self.scope(), agent)) {
            return Err(Refusal::NotFound(format!("there is no conversation {id:?}")));
        }
        let old = known.as_ref().map(|known| known.settings.clone());
        let settings = self.settled(old.clone().unwrap_or_default(), edit)?;
        if old.as_ref() != Some(&settings) {
            let entry = known.map_or(self.next_id(), |known| known.entry);
            self.emit(Change::ConversationSet {
                entry,
                conversation: id,
                settings: settings.into(),
            });
        }
        Ok(())
    }

    fn settled(
        &self,
        old: ConversationSettings,
        edit: ConversationEdit,
    ) -> Result<ConversationSettings, Refusal> {
        if let Some(access) = &edit.memory {
            self.graph
                .check_access(access, |area| self.sight().id(area))
                .map_err(Refusal::Invalid)?;
            if self.is_agent() && !access.is_within(&old.memory) {
                return Err(Refusal::Forbidden("memory: only an owner can widen access".into()));
            }
        }
        let memory = edit.memory.unwrap_or(old.memory);
        if memory.mode == Mode::None {
            return Ok(ConversationSettings { memory, ..ConversationSettings::default() });
        }
        let label = |field, new: Setting<Text>, old| {
            let label: Option<Text> = new.unwrap_or(old);
            label.map(|it| check_name(&it).map(Text::from)).transpose().map_err(invalid(field))
        };
        Ok(ConversationSettings {
            memory,
            channel: label("channel", edit.channel, old.channel)?,
            user: label("user", edit.user, old.user)?,
            project: label("project", edit.project, old.project)?,
        })
    }
}
