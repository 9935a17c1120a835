use anyhow::Result;

use super::client::Client;
use super::connectors;
use super::output::{count, table, time};
use crate::connector::ForwardStatus;
use crate::hub::{ClusterStatus, ConnectorStatus, Status};
use crate::space::DEFAULT_SPACE;

pub async fn run(client: &Client) -> Result<()> {
    let status: Status = client.get(&["status"], &[]).await?;
    client.print(&status, |status| {
        let events = count(status.seq, "event", "events");
        let mut lines = vec![format!(
            "Cairn {} at {}, up since {}, with {events}",
            status.version,
            client.url(),
            time(status.started_at)
        )];
        lines
            .extend(status.broker.iter().map(|address| format!("Its MQTT broker is at {address}")));
        lines.extend(
            status.storage_error.iter().map(|error| format!("Changes cannot be stored: {error}")),
        );
        lines.extend(status.storage_warning.iter().map(|warning| format!("Warning: {warning}")));
        lines.extend(status.log_damage.iter().map(|it| format!("Run `cairn verify`, as {it}")));
        lines.extend(status.retention_error.iter().map(|it| format!("Thinning has failed: {it}")));
        lines.extend(
            (status.space != DEFAULT_SPACE).then(|| format!("This is the space {}", status.space)),
        );
        lines.extend(
            (status.erasing > 0).then(|| "An erasure has not yet reached all of the disk".into()),
        );
        lines.extend(status.cluster.iter().flat_map(cluster));
        lines.extend(memory(status));
        lines.extend(status.rule_errors.iter().map(|error| format!("A rule is broken: {error}")));
        let is_follower =
            status.cluster.as_ref().is_some_and(|it| it.leader.as_ref() != Some(&it.node));
        lines.extend((!is_follower).then(|| {
            format!("\n{}{}", connectors::summary(&status.connectors), forwards(&status.connectors))
        }));
        lines.join("\n")
    })
}

fn cluster(
    ClusterStatus { node, leader, error, warning }: &ClusterStatus,
) -> impl Iterator<Item = String> {
    let role = match leader {
        Some(leader) if leader == node => "which leads the space".into(),
        Some(leader) => format!("and {leader} leads the space and runs its connectors"),
        None => "and no node leads the space".into(),
    };
    let error = error.as_ref().map(|error| format!("It takes no writes: {error}"));
    let warning = warning.as_ref().map(|warning| format!("Warning: {warning}"));
    [format!("This is the node {node}, {role}")].into_iter().chain(error).chain(warning)
}

fn memory(Status { index, curator, .. }: &Status) -> impl Iterator<Item = String> {
    let lines = [
        index.semantic.then(|| "Recall goes by words and by meaning".into()),
        (index.pending > 0)
            .then(|| format!("{} to be indexed", count(index.pending, "item is", "items are"))),
        index.error.as_ref().map(|error| format!("Recall has a fault: {error}")),
        (curator.pending > 0).then(|| {
            format!("{} for the curator", count(curator.pending, "turn waits", "turns wait"))
        }),
        curator.error.as_ref().map(|error| format!("The language model failed: {error}")),
    ];
    lines.into_iter().flatten()
}

/// A table of them with their last errors under it, or nothing if there are none.
fn forwards(connectors: &[ConnectorStatus]) -> String {
    let all: Vec<(String, &ForwardStatus)> = connectors
        .iter()
        .flat_map(|of| of.forwards.iter().map(|it| (format!("{}/{}", of.name, it.name), it)))
        .collect();
    let row = |(name, it): &(String, &ForwardStatus)| {
        let health = match (it.connected, &it.error) {
            (true, _) => "ok",
            (false, None) => "connecting",
            (false, Some(_)) => "retrying",
        };
        let [lag, sent, rejected] = [it.lag, it.sent, it.rejected].map(|it| it.to_string());
        [name.clone(), it.to.clone(), health.into(), lag, sent, rejected]
    };
    let header = ["FORWARD", "TO", "HEALTH", "LAG", "SENT", "REJECTED"];
    let table = (!all.is_empty()).then(|| table(header, all.iter().map(row), ""));
    let errors = all.iter().filter_map(|(name, it)| {
        Some(format!("{name}, at {}: {}", time(it.last_error_at?), it.last_error.as_ref()?))
    });
    table.into_iter().chain(errors).map(|part| format!("\n\n{part}")).collect()
}
