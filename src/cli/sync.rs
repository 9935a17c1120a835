use anyhow::{Result, ensure};
use reqwest::Method;
use serde_json::json;

use super::client::Client;
use super::output::count;
use crate::api::SyncResult;
use crate::space::Page;

#[derive(clap::Args)]
pub struct Args {
    /// Only this one [default: every connector that polls]
    connector: Option<String>,
}

pub async fn run(args: Args, client: &Client) -> Result<()> {
    let results: Vec<SyncResult> = match &args.connector {
        Some(name) => {
            vec![client.write(Method::POST, &["connectors", name, "sync"], &json!({})).await?]
        }
        None => {
            client.write::<Page<_>>(Method::POST, &["connectors", "sync"], &json!({})).await?.items
        }
    };
    let line = |result: &SyncResult| {
        format!("{}: {}", result.name, result.error.as_deref().unwrap_or("synced"))
    };
    let lines: Vec<String> = results.iter().map(line).collect();
    client.print(&results, |_| {
        if lines.is_empty() { "No connector polls.".into() } else { lines.join("\n") }
    })?;
    let failed = results.iter().filter(|result| result.error.is_some()).count();
    ensure!(failed == 0, "{} failed", count(failed, "poll", "polls"));
    Ok(())
}
