use anyhow::Result;
use reqwest::Method;
use serde_json::json;

use super::client::Client;
use super::names::Names;
use super::output::{cell, count, word};
use super::{facts, source};
use crate::model::{Id, Json, MEMORY};
use crate::space::{SuggestionType, SuggestionView};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// What to list in place of those that wait
    #[arg(long, value_parser = ["waiting", "kept", "rejected", "overtaken"])]
    status: Option<String>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Carry suggestions out
    Keep {
        /// From `cairn suggestions`
        #[arg(value_name = "ID", required = true)]
        ids: Vec<Id>,
    },
    /// Look for repeated and stale memories now, as the hub does once a day
    Tidy,
    /// Turn suggestions down, so that they do not come back
    Reject {
        /// From `cairn suggestions`
        #[arg(value_name = "ID", required = true)]
        ids: Vec<Id>,
    },
}

pub async fn run(args: Args, client: &Client) -> Result<()> {
    let (ids, verb, done) = match args.command {
        None => return list(args.status, client).await,
        Some(Command::Tidy) => {
            client.write::<Json>(Method::POST, &["memory", "tidy"], &json!({})).await?;
            return list(None, client).await;
        }
        Some(Command::Keep { ids }) => (ids, "keep", "Kept"),
        Some(Command::Reject { ids }) => (ids, "reject", "Rejected"),
    };
    let mut settled: Vec<SuggestionView> = Vec::new();
    for id in ids {
        settled.push(
            client.write(Method::POST, &["suggestions", &id.to_string(), verb], &json!({})).await?,
        );
    }
    client
        .print(&settled, |all| format!("{done} {}.", count(all.len(), "suggestion", "suggestions")))
}

async fn list(status: Option<String>, client: &Client) -> Result<()> {
    let all: Vec<SuggestionView> = client.all(&["suggestions"], &[("status", status)]).await?;
    let names = Names::of_ids(client, all.iter().flat_map(ends)).await?;
    let describe = |it: &SuggestionView| {
        let from = source::summary(&it.source, None);
        let mut lines = vec![
            format!("{}  {}, from {from}", it.id, word(&it.reason)),
            cell(&sentence(it, &names)),
        ];
        let rivals = it.conflicts_with.iter().filter(|_| it.kind != SuggestionType::Retraction);
        lines.extend(
            rivals.map(|fact| format!("in place of: {}", cell(&facts::sentence(fact, &names)))),
        );
        lines.join("\n  ")
    };
    client.print(&all, |all| match all.is_empty() {
        true => "There are no such suggestions.".into(),
        false => Vec::from_iter(all.iter().map(describe)).join("\n\n"),
    })
}

pub fn ends(suggestion: &SuggestionView) -> impl Iterator<Item = Id> {
    let others = suggestion.conflicts_with.iter().flat_map(facts::ends);
    [suggestion.subject].into_iter().chain(suggestion.object).chain(others)
}

pub fn sentence(it: &SuggestionView, names: &Names) -> String {
    let (subject, object) = (names.of(Some(it.subject)), names.of(it.object));
    let value = it.value.as_ref().map_or(object.clone(), Json::to_string);
    let said = match it.predicate.as_deref().unwrap_or_default() {
        MEMORY => format!("about {subject}: {value}"),
        predicate => format!("{subject} {predicate} {value}"),
    };
    match (it.kind, it.object) {
        (SuggestionType::Merge, Some(into)) => {
            format!("merge {subject} ({}) into {object} ({into})", it.subject)
        }
        (SuggestionType::Forgetting, _) => format!("forget {subject}"),
        (SuggestionType::Retraction, _) => format!("retract: {said}"),
        _ => said,
    }
}
