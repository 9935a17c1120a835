//! Keeps what is running in step with the connector files.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use chrono_tz::Tz;
use futures_util::future::join_all;
use parking_lot::RwLock;
use tokio::sync::Mutex;

use super::Settings;
use super::watch::{files_or_none, tell_of_fault};
use crate::connector::file::name_of;
use crate::connector::mqtt::{self, Broker};
use crate::connector::{Connector, Running};
use crate::model::Text;
use crate::space::{Link, Space};

/// One connector file. After a broken edit it has both a fault and its last good version running.
#[derive(Clone, Default)]
pub struct Slot {
    pub running: Option<Arc<Running>>,
    pub fault: Option<String>,
}

type Slots = BTreeMap<String, Slot>;

pub struct Supervisor {
    folder: PathBuf,
    zone: Tz,
    space: Space,
    slots: RwLock<Slots>,
    /// Held throughout a reload. None once the hub has stopped.
    broker: Mutex<Option<Broker>>,
    may_embed: bool,
    broker_address: RwLock<Option<SocketAddr>>,
    mqtt: Arc<mqtt::Shared>,
}

impl Supervisor {
    pub(super) async fn new(settings: &Settings, space: Space) -> Supervisor {
        Supervisor {
            folder: settings.connectors.clone(),
            zone: settings.zone,
            mqtt: mqtt::Shared::load(&space).await.into(),
            space,
            slots: RwLock::default(),
            broker: Mutex::new(Some(Broker::new(settings.broker.clone().unwrap_or_default()))),
            may_embed: settings.broker.is_some(),
            broker_address: RwLock::default(),
        }
    }

    pub fn slot(&self, name: &str) -> Option<Slot> {
        self.slots.read().get(name).cloned()
    }

    pub fn slots(&self) -> Slots {
        self.slots.read().clone()
    }

    /// What the log calls a connector: the `id` in its file, or else its name.
    pub fn id_of(&self, name: &str) -> Text {
        self.space.connector_id(name).unwrap_or_else(|| name.into())
    }

    pub(super) fn running(&self, id: &str) -> Option<Arc<Running>> {
        let slots = self.slots.read();
        let mut running = slots.values().filter_map(|slot| slot.running.as_ref());
        running.find(|running| running.connector().id == id).cloned()
    }

    /// Where the embedded broker listens, if it is running.
    pub fn broker_address(&self) -> Option<SocketAddr> {
        *self.broker_address.read()
    }

    /// Starts what is new or changed, and stops what is gone. Nothing here archives anything.
    pub async fn reload(&self) {
        self.reload_and_restart(&[]).await;
    }

    async fn reload_and_restart(&self, stale: &[String]) {
        let mut broker = self.broker.lock().await;
        let Some(broker) = broker.as_mut() else { return };
        let (old, Some(files)) = (self.slots(), self.read_files()) else { return };
        if self.space.follows() {
            let connectors = files.into_values().flatten();
            return self.space.name_connectors(connectors.map(|it| (it.id, it.name)).collect());
        }
        // What is gone stops first, so that a renamed file does not meet itself at its broker.
        for (name, slot) in old.iter().filter(|(name, _)| !files.contains_key(*name)) {
            tracing::info!("{name}: its file is gone, so it has been stopped");
            slot.stop().await;
        }
        // A new forward misses nothing of the inputs that are started before it.
        let (mut new, seq) = (Slots::new(), self.space.read().seq());
        for (name, loaded) in files {
            let slot = old.get(&name).cloned().unwrap_or_default();
            let slot = self.update(&name, (slot, stale.contains(&name)), loaded, seq).await;
            new.insert(name, slot);
        }
        let running: Vec<Arc<Running>> =
            new.values().filter_map(|slot| slot.running.clone()).collect();
        let connectors = running.iter().map(|running| running.connector());
        self.space.name_connectors(connectors.map(|it| (it.id.clone(), it.name.clone())).collect());
        *self.slots.write() = new;

        let embedded = running
            .iter()
            .filter(|it| it.connector().file.mqtt.as_ref().is_some_and(|it| it.is_embedded()));
        let readers = embedded.map(|running| running.input.clone()).collect();
        broker.serve(readers, running.iter().any(|it| it.sends_to_embedded()), &self.mqtt).await;
        running.iter().for_each(|running| running.forwards.release());
        *self.broker_address.write() = broker.address();
        self.mark_orphans(&running).await;
    }

    /// None if the folder cannot be read, in which case all stays as it is.
    fn read_files(&self) -> Option<BTreeMap<String, Result<Connector, String>>> {
        let paths = files_or_none(&self.folder)?;
        let mut files = BTreeMap::from_iter(paths.iter().map(|it| (name_of(it), self.load(it))));
        // An id stays with the file that is running under it, so a copy cannot take it over.
        let running = self.slots().into_iter().filter(|(name, _)| files.contains_key(name));
        let mut owners: BTreeMap<Text, String> = running
            .filter_map(|(name, slot)| Some((slot.running?.connector().id.clone(), name)))
            .collect();
        for (name, loaded) in &mut files {
            let Ok(connector) = loaded else { continue };
            let owner = owners.entry(connector.id.clone()).or_insert_with(|| name.clone());
            if owner != name {
                *loaded = Err(format!(
                    "{name}.toml: id: {:?} is already that of {owner}.toml",
                    connector.id
                ));
            }
        }
        Some(files)
    }

    fn load(&self, path: &Path) -> Result<Connector, String> {
        let connector = Connector::load(path, self.zone).map_err(|fault| fault.to_string())?;
        let embeds = connector.file.mqtt.as_ref().is_some_and(|mqtt| mqtt.is_embedded())
            || connector.file.forward.iter().any(|forward| forward.is_embedded(&connector));
        match embeds && !self.may_embed {
            true => Err(format!(
                "{}: url: only the default space has the embedded broker",
                path.display()
            )),
            false => Ok(connector),
        }
    }

    /// Discovery holds in memory what an erasure has just deleted, so it has to load afresh. A
    /// connector whose file is broken could not start again, and is left until that is mended.
    pub(super) async fn restart_discovery(&self, ids: &[Text]) {
        let discovers = |running: &Arc<Running>| {
            let Connector { id, file, .. } = running.connector();
            ids.contains(id) && file.mqtt.as_ref().is_some_and(|mqtt| mqtt.discovers())
        };
        let mut stale = self.slots();
        stale
            .retain(|_, slot| slot.fault.is_none() && slot.running.as_ref().is_some_and(discovers));
        if !stale.is_empty() {
            self.reload_and_restart(&Vec::from_iter(stale.into_keys())).await;
        }
    }

    async fn update(
        &self,
        name: &str,
        (old, is_stale): (Slot, bool),
        loaded: Result<Connector, String>,
        seq: u64,
    ) -> Slot {
        let connector = match loaded {
            Ok(connector) => connector,
            Err(fault) => return old.with_fault(fault),
        };
        if old
            .running
            .as_ref()
            .is_some_and(|running| running.connector().digest == connector.digest && !is_stale)
        {
            return Slot { fault: None, ..old };
        }
        old.stop().await;
        if connector.file.availability.is_empty() {
            self.space.forget_availability(&connector.id).await.ok();
        }
        match Running::start(connector, &self.space, &self.mqtt, seq).await {
            Ok(running) => {
                tracing::info!(
                    "{name}: {}",
                    if old.running.is_some() { "reloaded" } else { "loaded" }
                );
                Slot { running: Some(running.into()), fault: None }
            }
            Err(error) => Slot { running: None, ..old }
                .with_fault(format!("{name} cannot be started: {error:#}")),
        }
    }

    /// Entities whose connector has no working file are unavailable.
    async fn mark_orphans(&self, running: &[Arc<Running>]) {
        let fed: Vec<Text> = self.space.read().fed().map(|(id, _)| id.clone()).collect();
        for id in
            fed.iter().filter(|id| running.iter().all(|running| running.connector().id != *id))
        {
            self.space.set_link(id, Link::Down).await;
        }
    }

    pub(super) async fn stop(&self) {
        let broker = self.broker.lock().await.take();
        // A forward must not go on sending to a broker that has stopped.
        let (senders, others): (Vec<_>, Vec<_>) = (self.slots().into_values())
            .partition(|slot| slot.running.as_ref().is_some_and(|it| it.sends_to_embedded()));
        join_all(senders.iter().map(Slot::stop)).await;
        if let Some(mut broker) = broker {
            broker.serve(Vec::new(), false, &self.mqtt).await;
        }
        join_all(others.iter().map(Slot::stop)).await;
        self.mqtt.echoes.save(&self.space).await;
    }
}

impl Slot {
    async fn stop(&self) {
        if let Some(running) = &self.running {
            running.stop().await;
        }
    }

    fn with_fault(self, fault: String) -> Slot {
        tell_of_fault(&fault, self.fault.as_deref(), self.running.is_some());
        Slot { fault: Some(fault), ..self }
    }
}
