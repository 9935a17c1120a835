use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use super::client::Client;
use super::output::{cell, time};
use crate::hub::ConnectorStatus;
use crate::model::Json;
use crate::space::Reject;

#[derive(clap::Args)]
pub struct Args {
    /// Only this one's [default: every connector's]
    connector: Option<String>,
    /// Show only the latest so many
    #[arg(long, short = 'n', default_value_t = 20)]
    limit: usize,
}

#[derive(Serialize)]
struct Listed {
    connector: String,
    #[serde(flatten)]
    reject: Reject,
}

pub async fn run(args: Args, client: &Client) -> Result<()> {
    let connectors = match args.connector {
        Some(name) => vec![name],
        None => client
            .all(&["connectors"], &[])
            .await?
            .into_iter()
            .map(|it: ConnectorStatus| it.name)
            .collect(),
    };
    let mut listed = Vec::new();
    for connector in connectors {
        let rejects = client.all(&["connectors", &connector, "rejects"], &[]).await?;
        listed.extend(
            rejects.into_iter().map(|reject| Listed { connector: connector.clone(), reject }),
        );
    }
    listed.sort_by_key(|it| it.reject.at);
    listed.drain(..listed.len().saturating_sub(args.limit));
    let described: Vec<String> = listed.iter().map(describe).collect();
    client.print(&listed, |_| {
        if described.is_empty() {
            "Nothing has been rejected.".into()
        } else {
            described.join("\n\n")
        }
    })
}

fn describe(Listed { connector, reject }: &Listed) -> String {
    let cause: BTreeMap<String, Option<Json>> =
        reject.cause.as_ref().and_then(|cause| cause.parse().ok()).unwrap_or_default();
    let cause = cause
        .into_iter()
        .map(|(kind, detail)| detail.map_or(kind.clone(), |detail| format!("{kind} {detail}")));
    let payload = reject
        .payload
        .clone()
        .or_else(|| reject.payload_hex.as_ref().map(|hex| format!("(hex) {hex}")));
    let payload =
        payload.map(|payload| format!("\n  payload: {}", cell(&payload))).unwrap_or_default();
    format!(
        "{}  {connector}  {}\n  {}{payload}",
        time(reject.at),
        cell(&cause.collect::<String>()),
        reject.reason
    )
}
