use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Page, Reader};
use crate::model::{Access, ConversationSettings, Text, Timestamp};

#[derive(Debug, Deserialize, Serialize, ToSchema)]
#[schema(as = Conversation)]
pub struct ConversationView {
    pub id: String,
    #[serde(flatten)]
    pub settings: ConversationSettings,
    /// How many it has stored.
    pub turns: usize,
    pub last_turn_at: Option<Timestamp>,
}

impl Reader {
    /// What bounds a request that is made in it, whoever makes that.
    pub fn conversation_settings(&self, id: &str) -> ConversationSettings {
        self.graph().conversation(id).map(|it| it.settings.clone()).unwrap_or_default()
    }

    /// One that has never been set up is `full`.
    pub fn conversation(&self, id: &str, agent: Option<&Text>) -> Option<ConversationView> {
        let known = self.graph().conversation(id);
        let shows = known.map_or(self.scope.is_whole(), |it| it.shows_to(&self.scope, agent));
        shows.then(|| self.written_conversation(id))
    }

    /// For the one who has just set it up.
    pub fn written_conversation(&self, id: &str) -> ConversationView {
        let turns = self.graph().conversation(id).map_or(&[][..], |it| &it.turns);
        ConversationView {
            id: id.into(),
            settings: self.conversation_settings(id),
            turns: turns.len(),
            last_turn_at: turns.last().map(|turn| turn.at),
        }
    }

    /// Those that have been set up, in the order of their ids.
    pub fn conversations(
        &self,
        agent: Option<&Text>,
        from: Text,
        limit: usize,
    ) -> Page<ConversationView> {
        let shown =
            self.graph().conversations(from).filter(|(_, it)| it.shows_to(&self.scope, agent));
        let views = shown.map(|(id, _)| self.written_conversation(id));
        Page::of(views.take(limit + 1).collect(), limit, |conversation| conversation.id.clone())
    }

    pub fn check_access(&self, access: &Access) -> Result<(), String> {
        let sight = self.sight();
        self.graph().check_access(access, |area| sight.id(area))
    }
}
