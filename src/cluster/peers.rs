//! What nodes tell each other every second. It only guides who leads what, so it may be lost or late.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::Result;
use async_nats::Subscriber;
use futures_util::{FutureExt, StreamExt};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::{Cluster, Node};

const SILENCE_MAX: Duration = Duration::from_millis(2_500);

#[derive(Clone, Deserialize, Serialize)]
pub struct Peer {
    pub node: Node,
    /// How many spaces it leads.
    pub leads: usize,
    /// Those that it could take over.
    pub ready: BTreeSet<String>,
    /// A digest of its connector files, for each space.
    pub files: BTreeMap<String, u64>,
}

pub struct Peers {
    messages: Subscriber,
    heard: BTreeMap<String, (Instant, Peer)>,
}

impl Cluster {
    pub async fn peers(&self) -> Result<Peers> {
        Ok(Peers {
            messages: self.client.subscribe(self.peers_subject()).await?,
            heard: BTreeMap::new(),
        })
    }

    /// Gives the other nodes that have been heard of late.
    pub async fn exchange(&self, own: &Peer, peers: &mut Peers) -> Result<Vec<Peer>> {
        self.check_connection()?;
        self.client.publish(self.peers_subject(), serde_json::to_vec(own)?.into()).await?;
        while let Some(message) = peers.messages.next().now_or_never().flatten() {
            let peer = serde_json::from_slice::<Peer>(&message.payload)
                .ok()
                .filter(|it| it.node != self.node);
            peers.heard.extend(peer.map(|peer| (peer.node.name.clone(), (Instant::now(), peer))));
        }
        peers.heard.retain(|_, (at, _)| at.elapsed() < SILENCE_MAX);
        Ok(peers.heard.values().map(|(_, peer)| peer.clone()).collect())
    }

    fn peers_subject(&self) -> String {
        format!("{}.peers", self.name)
    }
}
