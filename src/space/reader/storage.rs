//! What takes the room on the disk.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Reader;
use crate::model::{Id, Status};
use crate::space::replay::{LOG, SEARCH, VIEWS};
use crate::store::{FILE_BYTES_TO_SEAL, bytes_taken};

/// A space's files, in bytes on the disk.
#[derive(Deserialize, Serialize, ToSchema)]
pub struct Room {
    pub log: u64,
    pub views: u64,
    pub search: u64,
    /// What is left of the disk.
    pub free: u64,
    /// The most that an erasure or a thinning can need for its copies.
    pub needed: u64,
}

#[derive(Deserialize, Serialize, ToSchema)]
#[schema(as = Storage)]
pub struct StorageView {
    pub bytes: Room,
    pub entities: usize,
    pub archived: usize,
    /// Each list has those with the most changes first.
    pub by_connector: Vec<Share>,
    pub by_kind: Vec<Share>,
    pub noisiest: Vec<Share>,
}

#[derive(Default, Deserialize, Serialize, ToSchema)]
pub struct Share {
    /// Is empty for all that no connector feeds.
    pub name: String,
    /// For one entity.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<Id>,
    /// How many changes its history has.
    pub changes: u64,
    /// An estimate of its part of the log and the views.
    pub bytes: u64,
}

impl Room {
    pub fn warning(&self) -> Option<String> {
        let [free, needed] = [self.free >> 20, self.needed.div_ceil(1 << 20)];
        (self.free < self.needed).then(|| {
            format!(
                "only {free} MiB of the disk are free, and erasing or thinning can need {needed}"
            )
        })
    }
}

impl Reader {
    pub fn room(&self) -> Result<Room> {
        let folder = &self.shared.folder;
        let [log, views, search] =
            [LOG, VIEWS, SEARCH].map(|it| bytes_taken(&folder.path.join(it)));
        Ok(Room { log, views, search, free: folder.free_bytes()?, needed: self.bytes_needed() })
    }

    /// Looks at no file but the views.
    pub fn storage_warning(&self) -> Option<String> {
        let (free, needed) = (self.shared.folder.free_bytes().ok()?, self.bytes_needed());
        Room { log: 0, views: 0, search: 0, free, needed }.warning()
    }

    /// One file is copied at a time.
    fn bytes_needed(&self) -> u64 {
        bytes_taken(&self.shared.folder.path.join(VIEWS)).max(FILE_BYTES_TO_SEAL)
    }

    /// It reads all of history.
    pub fn storage(&self, limit: usize) -> Result<StorageView> {
        ensure!(self.scope.is_everything(), "the whole space is not within this scope");
        let (graph, bytes, sizes) = (self.graph(), self.room()?, self.shared.history.sizes()?);
        let total = sizes.values().map(|(_, size)| size).sum::<u64>().max(1);
        let scale = (bytes.log + bytes.views) as f64 / total as f64;
        let (mut noisiest, mut by_connector, mut by_kind) =
            <(Vec<_>, BTreeMap<_, _>, BTreeMap<_, _>)>::default();
        for (id, &(changes, size)) in &sizes {
            let Some(entity) = graph.entity(*id) else { continue };
            let bytes = (size as f64 * scale) as u64;
            let connector = entity.binding().map(|it| &it.connector).or(entity.made_by.as_ref());
            let connector = connector.map(|id| self.connector_name(id)).unwrap_or_default();
            for (groups, name) in
                [(&mut by_connector, connector), (&mut by_kind, entity.kind().into())]
            {
                let group =
                    groups.entry(name.clone()).or_insert(Share { name, ..Share::default() });
                (group.changes, group.bytes) = (group.changes + changes, group.bytes + bytes);
            }
            noisiest.push(Share { name: entity.name().to_string(), id: Some(*id), changes, bytes });
        }
        Ok(StorageView {
            bytes,
            entities: graph.entity_count(),
            archived: graph.entities(Id::MIN).filter(|it| it.status() == Status::Archived).count(),
            by_connector: greatest(by_connector.into_values().collect(), limit),
            by_kind: greatest(by_kind.into_values().collect(), limit),
            noisiest: greatest(noisiest, limit),
        })
    }
}

fn greatest(mut shares: Vec<Share>, limit: usize) -> Vec<Share> {
    shares.sort_by_key(|share| (Reverse(share.changes), share.id));
    shares.truncate(limit);
    shares
}
