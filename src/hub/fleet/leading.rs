//! One spell of leading a space.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::time::{sleep, timeout};

use super::Member;
use super::member::not_open;
use crate::cluster::{Journal, Tenure};
use crate::hub::{Hub, Spaces};
use crate::space::Duty;

const TIDYING: Duration = Duration::from_secs(1);
const AFTER_FAILURE: Duration = Duration::from_secs(5);

impl Member {
    /// Ends with the lease given up, and the hub closed unless it never stopped following.
    pub(super) async fn lead(self: &Arc<Member>, spaces: &Spaces, tenure: Arc<Tenure>) {
        let (member, kept) = (self.clone(), tenure.clone());
        let renewing = tokio::spawn(async move { kept.keep(|outcome| member.tell(outcome)).await });
        match self.take_over(spaces, &tenure).await {
            Ok((hub, journal)) => {
                tracing::info!("this node leads the space {}", self.name);
                self.hold(&hub, &journal, &tenure).await;
                tracing::info!("this node no longer leads the space {}", self.name);
                // Writes should not wait for a successor while JetStream is the reason.
                if let Some(why) = hub.space.read().storage_error() {
                    self.tell(Err(anyhow::anyhow!(why)));
                }
            }
            Err(error) => self.tell(Err(error)),
        }
        if !self.standing.borrow().follows() {
            self.close(spaces).await;
        }
        tenure.over.cancel();
        renewing.await.ok();
        let heir = self.standing.borrow().heir.clone();
        // Without a quorum this takes seconds, and reads are waiting.
        let giving_up = tokio::spawn(async move { tenure.give_up(heir).await });
        if self.stop.is_cancelled() || self.standing.borrow().trouble.is_none() {
            giving_up.await.ok();
        }
    }

    async fn take_over(
        self: &Arc<Member>,
        spaces: &Spaces,
        tenure: &Arc<Tenure>,
    ) -> Result<(Arc<Hub>, Arc<Journal>)> {
        let follower = spaces.get(&self.name).and_then(Result::ok).ok_or_else(not_open)?;
        let position = self.cluster.claim(&follower.space, self.pull(&follower).await?).await?;
        let journal = Arc::new(Journal::new(&self.cluster, tenure, position));
        self.close(spaces).await;
        let duty = Duty::Lead { replica: journal.clone(), spares: self.files_differ.clone() };
        let hub = spaces.open(&self.name, duty, Some(self.clone())).await?;
        self.standing.send_modify(|it| {
            (it.leading, it.is_switching) = (Some((tenure.clone(), journal.clone())), false)
        });
        Ok((hub, journal))
    }

    /// Until the lease is lost, a commit fails, another node is to take over, or this one stops.
    async fn hold(&self, hub: &Hub, journal: &Journal, tenure: &Tenure) {
        let mut standing = self.standing.subscribe();
        tokio::select! {
            () = self.keep_tidy(hub, journal) => {}
            () = tenure.over.cancelled() => {}
            () = self.stop.cancelled() => {}
            _ = standing.wait_for(|it| it.heir.is_some()) => {}
        }
    }

    async fn keep_tidy(&self, hub: &Hub, journal: &Journal) {
        loop {
            if let Err(error) = journal.tidy(&hub.space, &self.name).await {
                tracing::warn!(
                    "the stream of the space {} could not be tidied: {error:#}",
                    self.name
                );
                self.untidy.notify_waiters();
                sleep(AFTER_FAILURE).await;
            }
            timeout(TIDYING, self.wake.notified()).await.ok();
        }
    }
}
