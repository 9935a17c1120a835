use anyhow::Result;

use super::client::Client;
use super::connectors;
use super::output::{count, time};
use crate::hub::Status;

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
        format!("{}\n\n{}", lines.join("\n"), connectors::summary(&status.connectors))
    })
}
