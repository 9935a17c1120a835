use anyhow::Result;
use reqwest::Method;
use serde::Serialize;
use serde_json::{Value, json};

use super::client::{Client, NoHub};
use super::output::{self, count, table};
use super::{Global, add_connector, say};
use crate::connector::file::Bundle;
use crate::hub::ConnectorStatus;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Write a file that uses a bundled connector, with no hub
    Add(add_connector::Args),
    /// Archive all that a connector fed, once its file has been deleted
    Remove {
        /// The stem of the file that it had
        name: String,
    },
}

#[derive(Serialize)]
struct Listing {
    bundled: Vec<Bundle>,
    /// None if there is no hub to ask.
    running: Option<Vec<ConnectorStatus>>,
}

pub async fn run(args: Args, global: &Global) -> Result<()> {
    match args.command {
        None => list(global).await,
        Some(Command::Add(args)) => add_connector::run(args, global),
        Some(Command::Remove { name }) => remove(&name, &Client::find(global)?).await,
    }
}

async fn list(global: &Global) -> Result<()> {
    let asked = async { Client::find(global)?.all(&["connectors"], &[]).await };
    let running = match asked.await {
        Ok(running) => Ok(running),
        Err(error) => Err(error.downcast::<NoHub>()?),
    };
    if global.json {
        return output::json(&Listing { bundled: Bundle::all().collect(), running: running.ok() });
    }
    let rows = Bundle::all().map(|it| [it.name.into(), it.summary.into()]);
    say(&format!(
        "{}\n\n`cairn connectors add NAME` writes a file that uses one of these.\n\n{}",
        table(["BUNDLED", "FOR"], rows, ""),
        running.map_or_else(
            |why| format!("Running connectors are not listed: {why}"),
            |all| summary(&all)
        )
    ))
}

async fn remove(name: &str, client: &Client) -> Result<()> {
    let removal: Value = client.write(Method::DELETE, &["connectors", name], &json!({})).await?;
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
