//! Wires the parts together: settings, the data folder, and each space with its tokens,
//! connectors, rules and memory.

mod actions;
mod backup;
mod door;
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
use crate::space::{DEFAULT_SPACE, Retention, Space, clock};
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
        stopping: CancellationToken,
    ) -> Result<Arc<Hub>> {
        let space = tokio::task::block_in_place(|| Space::open(folder, settings.commit_interval))?;
        let (passes, markdown) = (Passes::load(&space, &stopping)?, settings.markdown.clone());
        let sessions = Sessions::load(&space)?;
        let folders = (folder, markdown.unwrap_or_else(|| folder.join("memory")));
        let hub = Arc::new(Hub {
            name: name.into(),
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
        // Watching starts first, so that a file saved during the first reading is not missed.
        let connector_changes = Changes::new(&settings.connectors);
        let rule_changes = settings.rules.as_deref().map(Changes::new);
        // Rules look out from before the first message, and act once there is a way to.
        hub.rules.reload(hub.last_ran()).await;
        hub.connectors.reload().await;
        tokio::spawn(hub.clone().run_rules());
        tokio::spawn(hub.clone().reload_connectors(connector_changes));
        if let Some(changes) = rule_changes {
            tokio::spawn(hub.clone().reload_rules(changes));
        }
        tokio::spawn(hub.clone().curate());
        tokio::spawn(hub.stopping.clone().run_until_cancelled_owned(hub.clone().keep_thinning()));
        hub.remind().await;
        let reminding = hub.clone();
        tokio::spawn(async move { reminding.keep_reminding().await });
        Ok(hub)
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
