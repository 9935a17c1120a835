//! `storage` and `purge`.

use anyhow::Result;
use indicatif::HumanBytes;
use reqwest::Method;
use serde_json::json;

use super::client::Client;
use super::output::{confirm, count, say, table, time};
use crate::api::Thinned;
use crate::space::{ErasureView, Room, Share, StorageView, clock};

/// The preview of a purge names so many. `--json` has all.
const SHOWN_MAX: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    /// How many of the noisiest to list
    #[arg(long, default_value_t = 10)]
    limit: usize,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Apply the retention rules now, and not only once a day
    Thin,
}

#[derive(clap::Args)]
pub struct Purge {
    /// How long they have been archived, at least
    #[arg(long, default_value = "90d", value_name = "TIME")]
    archived_for: humantime::Duration,
    /// Only this connector's
    #[arg(long, value_name = "NAME")]
    connector: Option<String>,
    /// Do not ask first. A purge cannot be undone
    #[arg(long, short)]
    yes: bool,
}

pub async fn run(Args { limit, command }: Args, client: &Client) -> Result<()> {
    if let Some(Command::Thin) = command {
        let thinned: Thinned = client.write(Method::POST, &["storage", "thin"], &json!({})).await?;
        return client.print(&thinned, |it| match it.entities {
            0 => "No reading is older than its rule allows.".into(),
            entities => {
                format!("Thinned the old readings of {}.", count(entities, "entity", "entities"))
            }
        });
    }
    let view: StorageView = client.get(&["storage"], &[("limit", Some(limit.to_string()))]).await?;
    client.print(&view, describe)
}

fn describe(view: &StorageView) -> String {
    let Room { log, views, search, free, .. } = view.bytes;
    let [log, views, search, free] = [log, views, search, free].map(HumanBytes);
    let mut parts = vec![format!(
        "The log takes {log}, the views {views} and the search index {search}; {free} are free.\n\
         There are {}, of which {} archived.",
        count(view.entities, "entity", "entities"),
        count(view.archived, "is", "are"),
    )];
    parts.extend(view.bytes.warning().map(|warning| format!("Warning: {warning}.")));
    let row = |it: &Share| {
        let name = if it.name.is_empty() { "(none)" } else { &it.name };
        [name.into(), it.changes.to_string(), HumanBytes(it.bytes).to_string()]
    };
    let lists =
        [("CONNECTOR", &view.by_connector), ("KIND", &view.by_kind), ("ENTITY", &view.noisiest)];
    parts.extend(
        lists.map(|(title, all)| table([title, "CHANGES", "ABOUT"], all.iter().map(row), "")),
    );
    parts.join("\n\n")
}

pub async fn purge(Purge { archived_for, connector, yes }: Purge, client: &Client) -> Result<()> {
    let before = clock::now().minus(*archived_for);
    let (path, query) =
        (["storage", "purge"], [("before", Some(before.to_string())), ("connector", connector)]);
    let plan: ErasureView = client.get(&path, &query).await?;
    if plan.entities.is_empty() {
        return client.print(&plan, |_| {
            format!("Nothing that was archived before {} can go. A purge spares what you have said anything about.", time(before))
        });
    }
    if !client.wants_json() {
        let names =
            plan.entities.iter().take(SHOWN_MAX).map(|it| [it.name.clone(), it.kind.clone()]);
        let all = count(
            plan.entities.len(),
            "entity goes, with its history",
            "entities go, with their history",
        );
        let more = if plan.entities.len() > SHOWN_MAX { ". The first are" } else { "" };
        say(&format!("{all}{more}:\n{}", table(["", ""], names, "")))?;
    } else if !yes {
        client.print(&plan, |_| String::new())?;
    }
    confirm(yes, "Erase them for good?")?;
    let purged: ErasureView = client.upload(&path, &query, "application/json", "{}".into()).await?;
    client
        .print(&purged, |it| format!("Purged {}.", count(it.entities.len(), "entity", "entities")))
}
