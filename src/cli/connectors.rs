use anyhow::Result;
use reqwest::Method;
use serde_json::{Value, json};

use super::client::Client;
use super::output::{count, table};
use crate::hub::ConnectorStatus;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Archive all that a connector fed, once its file has been deleted
    Remove { name: String },
}

pub async fn run(args: Args, client: &Client) -> Result<()> {
    let Some(Command::Remove { name }) = args.command else {
        return client.print(&client.all(&["connectors"], &[]).await?, |all| summary(all));
    };
    let removal: Value = client.write(Method::DELETE, &["connectors", &name], &json!({})).await?;
    let archived = count(removal["archived"].as_u64().unwrap_or(0), "entity", "entities");
    client.print(&removal, |_| {
        format!("Archived {archived} of {name}. Their history and facts are kept.")
    })
}

/// Errors come under the table, where they have room.
pub fn summary(connectors: &[ConnectorStatus]) -> String {
    let row = |it: &ConnectorStatus| {
        let inputs: Vec<_> = it.inputs.iter().map(|input| input.kind.name()).collect();
        let health = match (it.connected, &it.error) {
            (true, None) => "ok",
            (true, Some(_)) => "old version",
            (false, None) => "connecting",
            (false, Some(_)) => "down",
        };
        [
            it.name.clone(),
            inputs.join(", "),
            health.into(),
            it.entities.to_string(),
            it.received.to_string(),
            it.rejected.to_string(),
        ]
    };
    let header = ["CONNECTOR", "INPUTS", "HEALTH", "ENTITIES", "RECEIVED", "REJECTED"];
    let table = table(
        header,
        connectors.iter().map(row),
        "There are no connectors. `cairn init` writes a starter folder.",
    );
    let notes = connectors.iter().flat_map(|it| {
        it.error.iter().chain(&it.warning).map(|note| format!("\n\n{}: {note}", it.name))
    });
    table + &notes.collect::<String>()
}
