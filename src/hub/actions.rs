//! Taking an action: plan it, log it, send it once, and log how that went.

use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::future::BoxFuture;

use super::Hub;
use crate::connector::{Call, Plan};
use crate::model::{Cause, Control, Data, Entity, Id, Source};
use crate::space::{Command, Dispatch, Refusal, Scope, Step, Targets, Wish, WriteError};

const SENDS_AT_ONCE: usize = 32;

pub(super) type Sending = Option<BoxFuture<'static, Dispatch>>;

impl Hub {
    /// Answers once every command has been sent, or has failed, with the ids of the actions.
    pub async fn act(
        self: Arc<Hub>,
        wish: Wish,
        (scope, control): (Scope, Control),
        source: Source,
        cause: Cause,
    ) -> Result<Vec<Id>, WriteError> {
        // What has been logged is carried through, even if whoever asked for it leaves.
        let carried_through = tokio::spawn(async move {
            let targets = self.read(&scope).targets(&wish, control)?;
            let (steps, sendings) = self.plan(&wish, targets).await?.into_iter().unzip();
            let request = Command::Act(steps, self.zone);
            let actions = self.space.execute(request, source, cause.clone()).await?;
            self.send(&actions, sendings, cause).await?;
            Ok(actions)
        });
        carried_through.await.map_err(|error| WriteError::Unavailable(error.to_string().into()))?
    }

    /// Waits until each of these actions has ended, or the hub stops.
    pub async fn until_ended(&self, actions: &[Id]) {
        let mut commits = self.space.follow();
        let ended = async {
            while actions.iter().any(|action| self.space.read().is_open(*action)) {
                commits.changed().await.ok()?;
            }
            Some(())
        };
        self.stopping.run_until_cancelled(ended).await;
    }

    /// In a place, what turns out not to fit is passed over.
    pub(super) async fn plan(
        &self,
        wish: &Wish,
        targets: Targets,
    ) -> Result<Vec<(Step, Sending)>, Refusal> {
        let (mut planned, mut complaint) = (Vec::new(), None);
        for (entity, data) in targets {
            match self.plan_one(&entity, &wish.action, &data).await {
                Ok(plan) => {
                    let (entity, action) = (entity.id, wish.action.clone());
                    let (signs, patience, send) = plan
                        .map_or_else(Default::default, |it| (it.signs, it.patience, Some(it.send)));
                    planned.push((Step { entity, action, data, signs, patience }, send));
                }
                Err(why) => complaint = Some(why),
            }
        }
        complaint
            .filter(|_| planned.is_empty())
            .map_or(Ok(planned), |why| Err(Refusal::Invalid(why)))
    }

    /// A helper has no plan, as there is nothing to send.
    async fn plan_one(
        &self,
        entity: &Entity,
        action: &str,
        data: &Data,
    ) -> Result<Option<Plan>, String> {
        let Some(binding) = entity.binding() else { return Ok(None) };
        match self.connectors.running(&binding.connector) {
            Some(running) => running.plan(&Call { entity, key: &binding.key, action, data }).await,
            None => Ok(Plan::failing("its connector has no working file".into())),
        }
        .map(Some)
    }

    pub(super) async fn send(
        &self,
        actions: &[Id],
        sendings: Vec<Sending>,
        cause: Cause,
    ) -> Result<(), WriteError> {
        let mut sends: Vec<BoxFuture<(Id, Dispatch)>> = Vec::new();
        for (action, send) in actions.iter().copied().zip(sendings) {
            sends.extend(send.map(|send| Box::pin(async move { (action, send.await) }) as _));
        }
        // Each is logged as it ends, so that a slow device delays no other's outcome.
        let mut done = futures_util::stream::iter(sends)
            .buffer_unordered(SENDS_AT_ONCE)
            .ready_chunks(SENDS_AT_ONCE);
        let mut stored = Ok(());
        while let Some(dispatches) = done.next().await {
            let command = Command::Dispatched(dispatches);
            stored = self.space.execute(command, Source::hub(), cause.clone()).await.and(stored);
        }
        stored
    }
}
