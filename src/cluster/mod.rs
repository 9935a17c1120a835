//! Several machines, by way of NATS: a space's log on a replicated stream, a lease that says who
//! writes it, and calls between nodes. NATS does all the agreeing.
//!
//! Invariant: a lease only keeps leaders out of each other's way. What keeps the log whole is that
//! every append names the position that it expects.

mod bucket;
mod calls;
mod journal;
mod lease;
mod peers;
mod registry;
mod settings;
mod stream;
mod tail;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use async_nats::Client;
use async_nats::connection::State;
use async_nats::jetstream::{self, kv};
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;

pub use calls::{CallError, Incoming};
pub use journal::Journal;
pub use lease::{LEASE, LeaseWatch, Tenure};
pub use peers::{Peer, Peers};
pub use registry::Registry;
pub use settings::ClusterSettings;
pub use stream::{Position, Stream};
pub use tail::{Astray, Gone};

use crate::connector::random_hex;

/// JetStream answers within milliseconds, or else is choosing a leader, which takes seconds.
const TIMEOUT: Duration = Duration::from_secs(2);

/// One run of one node.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Node {
    pub name: String,
    run: String,
}

pub struct Cluster {
    pub node: Node,
    /// Begins the name of every subject, stream and bucket.
    name: String,
    replicas: usize,
    client: Client,
    jetstream: jetstream::Context,
    bucket: OnceCell<kv::Store>,
}

impl Cluster {
    /// It goes on connecting after this returns, and again whenever it has to.
    pub async fn connect(settings: &ClusterSettings) -> Result<Arc<Cluster>> {
        let (options, servers) = settings.server().client(&settings.folder)?;
        let options = options.name(format!("cairn {}", settings.node)).retry_on_initial_connect();
        let options = options.ping_interval(TIMEOUT).connection_timeout(TIMEOUT);
        let delay = |attempts: usize| Duration::from_millis(50) * attempts.min(10) as u32;
        let client = options.reconnect_delay_callback(delay).connect(servers).await?;
        // It is flushed once it has connected, which is worth a moment's wait.
        tokio::time::timeout(TIMEOUT, client.flush()).await.ok();
        let mut jetstream = jetstream::new(client.clone());
        jetstream.set_timeout(TIMEOUT);
        let node = Node { name: settings.node.clone(), run: random_hex(8)? };
        let (name, replicas) = (settings.name.clone(), settings.replicas);
        Ok(Cluster { node, name, replicas, client, jetstream, bucket: OnceCell::new() }.into())
    }

    /// The client would otherwise keep what it is given until it can send it.
    pub fn check_connection(&self) -> Result<()> {
        ensure!(
            self.client.connection_state() == State::Connected,
            "no NATS server can be reached, or none lets this node in"
        );
        Ok(())
    }

    /// The most of a long value that goes into one message.
    fn part_bytes(&self) -> usize {
        self.client.max_payload().saturating_sub(1 << 10).clamp(1 << 10, 512 << 10)
    }
}

/// Each part begins with its number and the count of all, so that one that is lost shows.
fn into_parts(bytes: &[u8], part_bytes: usize) -> impl Iterator<Item = Vec<u8>> {
    let count = bytes.len().div_ceil(part_bytes) as u32;
    let parts = (0_u32..).zip(bytes.chunks(part_bytes));
    parts
        .map(move |(number, part)| [&number.to_le_bytes()[..], &count.to_le_bytes(), part].concat())
}

/// Puts parts together again. A first part begins anew, whatever came before it.
#[derive(Default)]
struct Parts {
    bytes: Vec<u8>,
    next: u32,
}

impl Parts {
    /// Gives the whole, with its last part.
    fn add(&mut self, part: &[u8]) -> Result<Option<Vec<u8>>> {
        let ([number, count, ..], _) = part.as_chunks::<4>() else {
            anyhow::bail!("a message is not Cairn's")
        };
        let [number, count] = [*number, *count].map(u32::from_le_bytes);
        if number == 0 {
            *self = Parts::default();
        }
        ensure!(number == self.next, "a part of a message is missing");
        self.bytes.extend_from_slice(&part[8..]);
        self.next += 1;
        Ok((self.next == count).then(|| std::mem::take(self).bytes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_counts_only_with_its_last_part_and_with_none_missing() {
        let [cut_short, whole] =
            [b"abandoned", b"delivered"].map(|it| Vec::from_iter(into_parts(it, 4)));
        let mut parts = Parts::default();
        let all = cut_short[..2].iter().chain(&whole).filter_map(|part| parts.add(part).unwrap());
        assert_eq!(Vec::from_iter(all), [b"delivered"]);
        assert!(
            parts.add(&whole[0]).is_ok()
                && parts.add(&whole[2]).is_err()
                && parts.add(b"x").is_err()
        );
    }
}
