use anyhow::Result;
use reqwest::Method;
use serde_json::json;

use super::client::Client;
use super::names::{Names, Purpose};
use super::output::{cell, confirm, count};
use super::{facts, suggestions};
use crate::space::ErasureView;

/// Each list in the preview is cut off here. `--json` has more.
const SHOWN_MAX: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// With --conversation: only this turn of it
    #[arg(long, value_name = "ID", requires = "conversation")]
    turn: Option<String>,
    /// Do not ask first. An erasure cannot be undone
    #[arg(long, short)]
    yes: bool,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Target {
    /// An entity's name, key or id, or the id of a fact, a memory, a suggestion or a document
    item: Option<String>,
    /// A conversation, with all that came of it
    #[arg(long, value_name = "ID")]
    conversation: Option<String>,
    /// Every memory, deleted ones too
    #[arg(long)]
    all_memories: bool,
}

pub async fn run(Args { target, turn, yes }: Args, client: &Client) -> Result<()> {
    let (sort, id) = match (target.item, target.conversation) {
        (Some(item), _) => {
            client.item(&item, Purpose::Whole).await.map(|(sort, id)| (sort, Some(id)))?
        }
        (_, Some(conversation)) => ("conversations", Some(conversation)),
        (None, None) => ("memories", None),
    };
    let turn = turn.iter().flat_map(|turn| ["turns", turn]);
    let path = Vec::from_iter([sort].into_iter().chain(id.as_deref()).chain(turn).chain(["erase"]));
    let plan: ErasureView = client.get(&path, &[]).await?;
    if !(yes && client.wants_json()) {
        let facts = plan.facts.iter().take(SHOWN_MAX).flat_map(facts::ends);
        let suggested = plan.suggestions.iter().take(SHOWN_MAX).flat_map(suggestions::ends);
        let names = Names::of_ids(client, facts.chain(suggested)).await?;
        client.print(&plan, |plan| describe(plan, &names))?;
    }
    confirm(yes, "Erase all this for good?")?;
    let erased: ErasureView = client.write(Method::POST, &path, &json!({})).await?;
    client.print(&erased, |_| "It has been erased from the log, the views and the disk.".into())
}

fn describe(plan: &ErasureView, names: &Names) -> String {
    let entities = plan.entities.iter().map(|it| format!("{} ({})", it.name, it.kind));
    let facts = plan.facts.iter().map(|fact| facts::sentence(fact, names));
    let suggested = plan.suggestions.iter().map(|it| suggestions::sentence(it, names));
    let staying =
        plan.still_named_in.iter().map(|it| format!("{}  {} ({})", it.id, it.name, it.kind));
    let parts = [
        part(
            plan.entities.len(),
            ["entity goes, with its history", "entities go, with their history"],
            entities,
        ),
        part(plan.fact_count, ["fact or memory goes", "facts and memories go"], facts),
        part(plan.suggestions.len(), ["suggestion goes", "suggestions go"], suggested),
        part(
            plan.turn_count,
            ["turn goes", "turns go"],
            plan.turns.iter().map(|it| it.text.clone()),
        ),
        part(
            plan.documents.len(),
            ["document goes", "documents go"],
            plan.documents.iter().map(|it| it.name.clone()),
        ),
        part(plan.notification_count, ["notification goes", "notifications go"], [].into_iter()),
        part(
            plan.connectors.len(),
            ["connector may report it again", "connectors may report it again"],
            plan.connectors.iter().cloned(),
        ),
        part(
            plan.still_named_in.len(),
            ["thing stays, and speaks of it", "things stay, and speak of it"],
            staying,
        ),
        part(
            plan.files.len(),
            ["Markdown file stays, and holds it", "Markdown files stay, and hold it"],
            plan.files.iter().cloned(),
        ),
    ];
    let parts = Vec::from_iter(parts.into_iter().flatten());
    if parts.is_empty() { "Nothing else goes with it.".into() } else { parts.join("\n") }
}

fn part(
    number: usize,
    [one, many]: [&str; 2],
    lines: impl Iterator<Item = String>,
) -> Option<String> {
    let mut lines =
        Vec::from_iter(lines.take(SHOWN_MAX).map(|line| format!("\n  {}", cell(&line))));
    if lines.len() == SHOWN_MAX && number > SHOWN_MAX {
        lines.push(format!("\n  and {} more", number - SHOWN_MAX));
    }
    (number > 0).then(|| {
        format!(
            "{}{}{}",
            count(number, one, many),
            if lines.is_empty() { "." } else { ":" },
            lines.concat()
        )
    })
}
