//! What a node sees to every second: which spaces there are, whose files differ, and who leads too much.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use anyhow::Result;
use tokio::time::{Instant, sleep};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{Fleet, Member};
use crate::cluster::{LEASE, Peer, Peers, Registry};
use crate::connector::file::{files_in, name_of};
use crate::hub::Spaces;

const ROUND: Duration = Duration::from_secs(1);
const ROUNDS_PER_SWEEP: u64 = 60;

struct Rounds<'a> {
    spaces: &'a Arc<Spaces>,
    fleet: &'a Fleet,
    peers: Peers,
    /// The digests of this node's files in the round before.
    files: BTreeMap<String, u64>,
    /// One space is handed over at a time.
    next_handover: Instant,
}

impl Spaces {
    /// A round that fails is made up for by the next. The members tell of the cause.
    pub(in crate::hub) async fn make_rounds(self: Arc<Spaces>) -> Option<()> {
        let fleet = self.fleet.as_ref()?;
        let (peers, files) = (fleet.cluster.peers().await.ok()?, BTreeMap::new());
        let mut rounds =
            Rounds { spaces: &self, fleet, peers, files, next_handover: Instant::now() };
        for number in 0_u64.. {
            rounds.make_one().await.ok();
            if number % ROUNDS_PER_SWEEP == 0 {
                fleet.cluster.sweep().await.ok();
            }
            self.stopping.run_until_cancelled(sleep(ROUND)).await?;
        }
        None
    }

    /// Learns of new spaces and owners.
    pub async fn read_registry(self: &Arc<Spaces>) -> Result<Registry> {
        let Some(fleet) = &self.fleet else { return Ok(Registry::default()) };
        let registry = fleet.enter(&self.owner).await?;
        if registry.spaces.keys().any(|name| fleet.member(name).is_none()) {
            // A space may be in the midst of being made or deleted here.
            let _changing = self.changing.lock().await;
            for name in fleet.cluster.registry().await?.spaces.keys() {
                if fleet.member(name).is_none() && !self.stopping.is_cancelled() {
                    fleet.enlist(self, name, false).await.ok();
                }
            }
        }
        Ok(registry)
    }

    pub(super) fn compare_files(&self, member: &Member, registry: &Registry) {
        let differ = registry
            .files
            .get(&member.name)
            .is_some_and(|it| *it != self.digest_of_files(&member.name));
        if !member.files_differ.swap(differ, SeqCst) && differ {
            tracing::warn!(
                "the connector files of the space {} differ from the cluster's",
                member.name
            );
        }
    }

    /// Of names and texts, whatever their line endings. Secrets may differ.
    fn digest_of_files(&self, space: &str) -> u64 {
        let folder = self.settings.for_space(space, &self.folder.space(space)).connectors;
        files_in(&folder).unwrap_or_default().iter().fold(0, |digest, path| {
            let text = std::fs::read_to_string(path).unwrap_or_default().replace("\r\n", "\n");
            xxh3_64_with_seed(text.as_bytes(), digest ^ xxh3_64(name_of(path).as_bytes()))
        })
    }
}

impl Rounds<'_> {
    async fn make_one(&mut self) -> Result<()> {
        let mut registry = self.spaces.read_registry().await?;
        let members = self.fleet.members();
        let (led, followed): (Vec<_>, Vec<_>) = members.iter().partition(|member| member.leads());
        let own = Peer {
            node: self.fleet.cluster.node.clone(),
            leads: led.len(),
            ready: followed.iter().filter(|it| it.is_ready()).map(|it| it.name.clone()).collect(),
            files: members
                .iter()
                .map(|it| (it.name.clone(), self.spaces.digest_of_files(&it.name)))
                .collect(),
        };
        let peers = self.fleet.cluster.exchange(&own, &mut self.peers).await?;
        for Member { name, standing, .. } in led.iter().map(|member| &***member) {
            if standing.borrow().log.as_ref().is_some_and(|log| registry.deleted.contains(log)) {
                standing.send_modify(|it| it.heir = Some(own.node.clone()));
            } else if self.sets_files(name, &own, &peers, &registry) {
                registry = self
                    .fleet
                    .cluster
                    .register(|it| _ = it.files.insert(name.clone(), own.files[name]))
                    .await?;
            }
        }
        let has_namesake = peers.iter().any(|peer| peer.node.name == own.node.name);
        for member in &members {
            self.spaces.compare_files(member, &registry);
            member.has_namesake.store(has_namesake, SeqCst);
        }
        self.files = own.files;
        self.share_out(&led, &peers);
        Ok(())
    }

    /// A leader's files become the cluster's if there are none yet, if they have just been edited, or if
    /// every other node has the same.
    fn sets_files(&self, space: &str, own: &Peer, peers: &[Peer], registry: &Registry) -> bool {
        let digest = own.files.get(space);
        let are_edited = self.files.get(space).is_some_and(|before| Some(before) != digest);
        let are_shared =
            !peers.is_empty() && peers.iter().all(|peer| peer.files.get(space) == digest);
        registry
            .files
            .get(space)
            .is_none_or(|set| Some(set) != digest && (are_edited || are_shared))
    }

    /// Hands a space to a node that leads at least two fewer. The default space is the last to go.
    fn share_out(&mut self, led: &[&Arc<Member>], peers: &[Peer]) -> Option<()> {
        let is_idler =
            |peer: &&Peer| peer.leads + 2 <= led.len() && self.next_handover <= Instant::now();
        let offers = peers.iter().filter(is_idler).flat_map(|peer| {
            led.iter()
                .filter(|member| peer.ready.contains(&member.name))
                .map(move |member| (peer, member))
        });
        let (peer, member) = offers.min_by_key(|(peer, member)| {
            (peer.leads, member.name == crate::space::DEFAULT_SPACE)
        })?;
        member.standing.send_modify(|it| it.heir = Some(peer.node.clone()));
        self.next_handover = Instant::now() + LEASE;
        Some(())
    }
}

impl Member {
    fn is_ready(&self) -> bool {
        let standing = self.standing.borrow();
        standing.leader.is_some() && standing.trouble.is_none() && !self.files_differ.load(SeqCst)
    }
}
