//! Wires the parts together: settings, the data folder, and each space with its tokens,
//! connectors, rules and memory.

mod actions;
mod backup;
mod door;
mod fleet;
mod owner;
mod restore;
mod retention;
mod rules;
mod runner;
mod sessions;
mod settings;
mod spaces;
mod status;
mod supervisor;
mod tokens;
mod watch;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use chrono_tz::Tz;
use tokio_util::sync::CancellationToken;

pub use backup::{Manifest, back_up_stopped, read_backup};
pub use fleet::{ClusterStatus, HttpMessage, Member, Passed};
pub use owner::{Owner, RunningHub, reset_token};
pub use restore::{restore, salvage};
pub use rules::{RuleStatus, Rules};
pub use sessions::SESSION_LIFE;
pub use settings::{Overrides, Settings};
pub use spaces::Spaces;
pub use status::{ConnectorStatus, Status};
pub use supervisor::Supervisor;
pub use tokens::Pass;

use crate::memory::{Memory, Models};
use crate::model::Timestamp;
use crate::space::{DEFAULT_SPACE, Duty, Retention, Space, clock};
use sessions::Sessions;
use tokens::Passes;
use watch::Changes;

/// A firing that was about to be logged when the hub stopped is at most this much older than the
/// log's end.
const UNLOGGED_MAX: Duration = Duration::from_secs(30);

/// One space at work.
pub struct Hub {
    pub name: String,
    /// Requests reach it only through the methods that take a scope.
    space: Space,
    pub connectors: Supervisor,
    pub rules: Rules,
    pub memory: Arc<Memory>,
    passes: Passes,
    sessions: Sessions,
    pub zone: Tz,
    /// Cancelled when the space begins to stop.
    pub stopping: CancellationToken,
    started_at: Timestamp,
    importing: tokio::sync::Mutex<()>,
    /// None on a single machine.
    member: Option<Arc<Member>>,
    retention: Vec<Retention>,
    /// Why the last thinning failed, if it did.
    retention_error: parking_lot::Mutex<Option<String>>,
}

impl Hub {
    /// Opens the data and starts the connectors, which go on connecting after this returns.
    async fn start(
        name: &str,
        folder: &Path,
        settings: &Settings,
        models: Models,
        (duty, member): (Duty, Option<Arc<Member>>),
        stopping: CancellationToken,
    ) -> Result<Arc<Hub>> {
        let space =
            tokio::task::block_in_place(|| Space::open(folder, settings.commit_interval, duty))?;
        let (passes, markdown) = (Passes::load(&space, &stopping)?, settings.markdown.clone());
        let sessions = Sessions::load(&space)?;
        let folders = (folder, markdown.unwrap_or_else(|| folder.join("memory")));
        let hub = Arc::new(Hub {
            name: name.into(),
            member,
            passes,
            sessions,
            memory: Memory::start(
                space.clone(),
                folders,
                models,
                (settings.zone, stopping.clone()),
            ),
            connectors: Supervisor::new(settings, space.clone()).await,
            rules: Rules::new(settings, space.clone()),
            space,
            zone: settings.zone,
            stopping,
            started_at: clock::now(),
            importing: Default::default(),
            retention: settings.retention.iter().filter_map(|it| it.for_space(name)).collect(),
            retention_error: Default::default(),
        });
        hub.set_to_work(settings).await;
        Ok(hub)
    }

    /// A follower runs nothing, and only keeps up with its connectors' names.
    async fn set_to_work(self: &Arc<Hub>, settings: &Settings) {
        // Watching starts first, so that a file saved during the first reading is not missed.
        let connector_changes = Changes::new(&settings.connectors);
        let rule_changes = settings.rules.as_deref().map(Changes::new);
        // Rules look out from before the first message, and act once there is a way to.
        if !self.space.follows() {
            self.rules.reload(self.last_ran()).await;
        }
        self.connectors.reload().await;
        tokio::spawn(self.clone().reload_connectors(connector_changes));
        if self.space.follows() {
            return;
        }
        tokio::spawn(self.clone().run_rules());
        if let Some(changes) = rule_changes {
            tokio::spawn(self.clone().reload_rules(changes));
        }
        tokio::spawn(self.clone().curate());
        tokio::spawn(self.stopping.clone().run_until_cancelled_owned(self.clone().keep_thinning()));
        self.remind().await;
        let reminding = self.clone();
        tokio::spawn(async move { reminding.keep_reminding().await });
    }

    /// Takes in the tokens and sessions that another node has made or ended.
    fn reload_access(&self) -> Result<()> {
        self.passes.reload(&self.space, &self.stopping)?;
        self.sessions.reload(&self.space)
    }

    pub fn is_default(&self) -> bool {
        self.name == DEFAULT_SPACE
    }

    /// Until when the last run is sure to have seen to its rules.
    fn last_ran(&self) -> Timestamp {
        self.space.last_ran.map_or(self.started_at, |last| last.minus(UNLOGGED_MAX))
    }

    async fn curate(self: Arc<Hub>) {
        self.memory.curate(&|| self.rules.predicates_read()).await;
    }

    async fn reload_connectors(self: Arc<Hub>, mut changes: Changes) {
        while changes.is_due(&self.stopping).await {
            self.connectors.reload().await;
        }
    }

    async fn reload_rules(self: Arc<Hub>, mut changes: Changes) {
        while changes.is_due(&self.stopping).await {
            self.rules.reload(clock::now()).await;
        }
    }

    /// Stops the inputs, and then stores all that they had handed over.
    async fn stop(&self) -> Result<()> {
        self.stopping.cancel();
        self.connectors.stop().await;
        self.memory.stop().await;
        Ok(self.space.close().await?)
    }
}
