use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::supervisor::Slot;
use super::{ClusterStatus, Hub};
use crate::connector::{ForwardStatus, InputStatus};
use crate::memory::{CuratorStatus, IndexStatus};
use crate::model::Timestamp;
use crate::space::{Scope, Tally};

#[derive(Deserialize, Serialize, ToSchema)]
#[schema(as = HubStatus)]
pub struct Status {
    pub version: String,
    /// The token's.
    pub space: String,
    pub started_at: Timestamp,
    pub timezone: String,
    /// The last durable event.
    pub seq: u64,
    /// `leader`, or `follower` on a node of a cluster that does not write the space's log.
    pub role: String,
    /// Null on a single machine.
    pub cluster: Option<ClusterStatus>,
    /// Why changes cannot be stored, while they cannot.
    pub storage_error: Option<String>,
    /// That the disk is running out.
    pub storage_warning: Option<String>,
    /// The part of the log that a read has found to be damaged.
    pub log_damage: Option<String>,
    /// Why old readings could not be thinned.
    pub retention_error: Option<String>,
    /// How many erasures have not reached all of the disk.
    pub erasing: usize,
    /// Where the embedded broker listens, if it is running.
    pub broker: Option<String>,
    pub connectors: Vec<ConnectorStatus>,
    /// What is wrong with any rule files.
    pub rule_errors: Vec<String>,
    pub index: IndexStatus,
    pub curator: CuratorStatus,
    /// Where its Markdown files are. Only an owner with full access is told.
    pub markdown_folder: Option<String>,
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct ConnectorStatus {
    pub name: String,
    /// All of its inputs are; or if it has none, all of its forwards.
    pub connected: bool,
    /// Messages, webhooks and polls since the start whose changes, if any, are durable.
    pub received: u64,
    /// How many of those were rejected, and how many changes its forwards passed over.
    pub rejected: u64,
    /// How many of its entities are active.
    pub entities: usize,
    /// What is wrong with its file, or else with one of those that `connected` speaks of.
    pub error: Option<String>,
    /// Why the graph last refused it something, such as its limit on entities.
    pub warning: Option<String>,
    pub inputs: Vec<InputStatus>,
    pub forwards: Vec<ForwardStatus>,
}

impl Hub {
    pub fn status(&self, scope: &Scope) -> Status {
        // The slots are read first, so that "connected" is never newer than the graph beside it.
        let slots: Vec<_> = self
            .connectors
            .slots()
            .into_iter()
            .map(|(name, slot)| ConnectorStatus::of(name, &slot))
            .collect();
        let reader = self.space.read();
        let mut fed: BTreeMap<_, _> = reader.fed().collect();
        let (mut connectors, leads) =
            (Vec::new(), self.member.as_ref().is_none_or(|it| it.leads()));
        for status in slots {
            let id = self.connectors.id_of(&status.name);
            connectors.push(status.counting(reader.tally(&id), fed.remove(&id).unwrap_or(0)));
        }
        for (id, entities) in fed.into_iter().filter(|(_, entities)| leads && *entities > 0) {
            let fault = format!(
                "it has no file; put it back, or archive its entities with `cairn connectors remove {id}`"
            );
            let orphan =
                ConnectorStatus::of(id.to_string(), &Slot { running: None, fault: Some(fault) });
            connectors.push(orphan.counting(reader.tally(id), entities));
        }
        connectors.retain(|connector| scope.covers(&self.connectors.id_of(&connector.name)));
        let broker = self.connectors.broker_address().filter(|_| scope.is_whole());
        Status {
            space: self.name.clone(),
            erasing: reader.erasing(),
            version: env!("CARGO_PKG_VERSION").into(),
            started_at: self.started_at,
            timezone: self.zone.to_string(),
            seq: reader.seq(),
            role: if leads { "leader" } else { "follower" }.into(),
            cluster: self.member.as_ref().map(|member| member.status()),
            storage_error: reader.storage_error(),
            storage_warning: reader.storage_warning(),
            log_damage: reader.log_damage(),
            retention_error: self.retention_error.lock().clone(),
            broker: broker.map(|address| address.to_string()),
            connectors,
            rule_errors: if scope.is_whole() { self.rules.faults() } else { Vec::new() },
            index: self.memory.index_status(&reader),
            curator: self.memory.curator_status(&reader),
            markdown_folder: scope.is_everything().then(|| {
                let folder = self.memory.folder();
                std::path::absolute(folder).unwrap_or(folder.into()).display().to_string()
            }),
        }
    }
}

impl ConnectorStatus {
    fn of(name: String, slot: &Slot) -> ConnectorStatus {
        let inputs = slot.running.as_ref().map(|running| running.inputs()).unwrap_or_default();
        let forwards = slot.running.as_ref().map(|it| it.forward_statuses()).unwrap_or_default();
        let links: Vec<_> = match inputs.is_empty() {
            true => forwards.iter().map(|it| (it.connected, it.error.clone())).collect(),
            false => inputs.iter().map(|it| (it.connected, it.error.clone())).collect(),
        };
        ConnectorStatus {
            name,
            connected: !links.is_empty() && links.iter().all(|(connected, _)| *connected),
            received: 0,
            rejected: 0,
            entities: 0,
            error: slot.fault.clone().or_else(|| links.into_iter().find_map(|(_, error)| error)),
            warning: None,
            inputs,
            forwards,
        }
    }

    fn counting(
        self,
        Tally { received, rejected, warning }: Tally,
        entities: usize,
    ) -> ConnectorStatus {
        ConnectorStatus { received, rejected, warning, entities, ..self }
    }
}
