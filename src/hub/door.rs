//! How a request reaches a space. Each way in takes the caller's scope.

use std::time::Duration;

use tokio::sync::watch;

use super::Hub;
use crate::model::{Access, Cause, Id, Role, Source, Text, Timestamp};
use crate::space::{
    Actor, Command, Export, Feed, Reader, Refusal, Scope, Target, Token, WriteError,
};

const REMINDER_INTERVAL: Duration = Duration::from_secs(60);

impl Hub {
    /// The narrower of a token's access and that of each conversation, as they are now.
    pub fn scope(&self, token: &Token, conversations: &[Text]) -> Scope {
        let reader = self.space.read();
        let limits = conversations.iter().map(|id| reader.conversation_settings(id).memory);
        let by_id = |access: Access| {
            let ids =
                |names: Vec<Text>| names.iter().map(|name| self.connectors.id_of(name)).collect();
            Access { connectors: access.connectors.map(ids), ..access }
        };
        Scope::new(limits.chain([token.memory.clone()]).map(by_id), token.role == Role::Owner)
    }

    pub fn read(&self, scope: &Scope) -> Reader {
        self.space.read_within(scope)
    }

    pub async fn execute(
        &self,
        scope: Scope,
        command: Command,
        source: Source,
        cause: Cause,
    ) -> Result<Vec<Id>, WriteError> {
        let actor = Actor { scope, read_by_rules: self.rules.predicates_read() };
        self.space.execute_for(actor, command, source, cause).await
    }

    pub fn export(&self, scope: &Scope) -> Result<Export, Refusal> {
        needs_everything(scope).map(|()| self.space.export())
    }

    /// Answers once it has left the disk.
    pub async fn erase(
        &self,
        scope: &Scope,
        target: Target,
        source: Source,
        cause: Cause,
    ) -> Result<(), WriteError> {
        needs_everything(scope)?;
        let connectors = self.space.erase(target, source, cause).await?;
        self.connectors.restart_discovery(&connectors).await;
        self.space.until_erased().await?;
        self.until_off_stream().await?;
        self.memory.until_erased().await
    }

    pub(super) async fn until_off_stream(&self) -> Result<(), WriteError> {
        match &self.member {
            Some(member) => member.until_clean().await,
            None => Ok(()),
        }
    }

    /// For readings that come from no input, as the demo's past does.
    pub fn feed(&self, connector: &str) -> Feed {
        Feed::new(&self.space, connector, usize::MAX)
    }

    /// Holds the last durable `seq`, and wakes its reader when that moves.
    pub fn follow(&self) -> watch::Receiver<u64> {
        self.space.follow()
    }

    pub fn now(&self) -> Timestamp {
        self.space.now()
    }

    /// Gives the reminders that are due. One that cannot be stored is due again next time.
    pub async fn remind(&self) {
        let (reader, zone) = (self.space.read(), self.zone);
        if tokio::task::block_in_place(|| reader.has_due_reminders(zone)) {
            let cause = Cause::Timer(Text::default());
            self.space.execute(Command::Remind(zone), Source::hub(), cause).await.ok();
        }
    }

    pub(super) async fn keep_reminding(&self) {
        while self
            .stopping
            .run_until_cancelled(tokio::time::sleep(REMINDER_INTERVAL))
            .await
            .is_some()
        {
            self.remind().await;
        }
    }
}

pub(super) fn needs_everything(scope: &Scope) -> Result<(), Refusal> {
    let refusal = || Refusal::Forbidden("this needs an owner's token with full access".into());
    scope.is_everything().then_some(()).ok_or_else(refusal)
}
