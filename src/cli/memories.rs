use anyhow::Result;
use reqwest::Method;
use serde_json::{Value, json};

use super::client::Client;
use super::entities::When;
use super::names::Names;
use super::output::{confirm, count, no_match, table, word};
use super::source;
use crate::api::Deleted;
use crate::model::Id;
use crate::space::MemoryView;

const CATEGORIES: [&str; 9] =
    ["preference", "fact", "person", "place", "date", "work", "health", "finance", "general"];

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// Words that are all in its text
    words: Vec<String>,
    /// Only those about this entity
    #[arg(long)]
    about: Option<String>,
    /// Only this category
    #[arg(long, value_parser = CATEGORIES)]
    category: Option<String>,
    /// Only those that are pinned
    #[arg(long)]
    pinned: bool,
    /// Only what one of them said
    #[arg(long, value_parser = ["user", "assistant"])]
    said_by: Option<String>,
    #[command(flatten)]
    when: When,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Remember something
    Add {
        /// What to remember
        text: String,
        /// The entity that it is about [default: you]
        #[arg(long)]
        about: Option<String>,
        #[command(flatten)]
        filing: Filing,
        /// Pin it too
        #[arg(long)]
        pin: bool,
        #[command(flatten)]
        source: source::Args,
    },
    /// Change a memory's text, category or importance
    Edit {
        /// From `cairn memories`
        id: Id,
        /// Its new text
        text: Option<String>,
        #[command(flatten)]
        filing: Filing,
    },
    /// Have memories rank higher, and never be retired
    Pin(Chosen),
    /// Have pinned memories rank as any other
    Unpin(Chosen),
    /// Delete memories. `cairn erase` takes them from the past and the disk too
    Delete {
        #[command(flatten)]
        chosen: Chosen,
        /// With --all: do not ask first
        #[arg(long, short)]
        yes: bool,
    },
}

#[derive(clap::Args)]
struct Filing {
    /// What sort of memory it is
    #[arg(long, value_parser = CATEGORIES)]
    category: Option<String>,
    /// From 0 to 10 [default: 5, for a new one]
    #[arg(long)]
    importance: Option<f64>,
}

#[derive(clap::Args)]
struct Chosen {
    /// From `cairn memories`
    #[arg(value_name = "ID", required_unless_present = "all")]
    ids: Vec<Id>,
    /// Every one
    #[arg(long, conflicts_with = "ids")]
    all: bool,
}

pub async fn run(args: Args, client: &Client) -> Result<()> {
    let only = |ids| Chosen { ids, all: false };
    match args.command {
        None => list(args, client).await,
        Some(Command::Add {
            text,
            about,
            filing: Filing { category, importance },
            pin,
            source,
        }) => {
            let body = json!({
                "text": text, "about": client.optional_id(about.as_deref(), None).await?,
                "category": category, "importance": importance, "pinned": pin.then_some(true),
                "source": source.json()?,
            });
            let memory: MemoryView = client.write(Method::POST, &["memories"], &body).await?;
            client.print(&memory, |it| format!("Remembered as {}.", it.id))
        }
        Some(Command::Edit { id, text, filing: Filing { category, importance } }) => {
            let body = json!({ "text": text, "category": category, "importance": importance });
            let edited = each(only(vec![id]), Method::PATCH, body, client).await?;
            client.print(&edited[0], |it| format!("It is now {}: {}", it.id, it.text))
        }
        Some(Command::Pin(chosen)) => {
            change(chosen, Method::PATCH, json!({ "pinned": true }), "Pinned", client).await
        }
        Some(Command::Unpin(chosen)) => {
            change(chosen, Method::PATCH, json!({ "pinned": false }), "Unpinned", client).await
        }
        Some(Command::Delete { chosen: Chosen { all: true, .. }, yes }) => {
            confirm(yes, "Delete every memory?")?;
            let deleted: Deleted = client.write(Method::DELETE, &["memories"], &json!({})).await?;
            client.print(&deleted, |it| {
                format!("Deleted {}.", count(it.deleted, "memory", "memories"))
            })
        }
        Some(Command::Delete { chosen, .. }) => {
            change(chosen, Method::DELETE, json!({}), "Deleted", client).await
        }
    }
}

async fn change(
    chosen: Chosen,
    method: Method,
    body: Value,
    done: &str,
    client: &Client,
) -> Result<()> {
    let changed = each(chosen, method, body, client).await?;
    client.print(&changed, |all| format!("{done} {}.", count(all.len(), "memory", "memories")))
}

async fn each(
    mut chosen: Chosen,
    method: Method,
    body: Value,
    client: &Client,
) -> Result<Vec<MemoryView>> {
    if chosen.all {
        chosen.ids =
            client.all::<MemoryView>(&["memories"], &[]).await?.iter().map(|it| it.id).collect();
    }
    let mut changed = Vec::new();
    for id in chosen.ids {
        changed.push(client.write(method.clone(), &["memories", &id.to_string()], &body).await?);
    }
    Ok(changed)
}

async fn list(args: Args, client: &Client) -> Result<()> {
    let filters = [
        ("q", Some(args.words.join(" "))),
        ("about", client.optional_id(args.about.as_deref(), None).await?),
        ("category", args.category),
        ("pinned", args.pinned.then(|| "true".into())),
        ("said_by", args.said_by),
    ];
    let all: Vec<MemoryView> =
        client.all(&["memories"], &[&filters[..], &args.when.query()].concat()).await?;
    let names = Names::of_ids(client, all.iter().filter_map(|it| it.about)).await?;
    let row = |it: &MemoryView| {
        let importance = format!("{}{}", it.importance, if it.pinned { ", pinned" } else { "" });
        [
            it.text.clone(),
            names.of(it.about),
            word(&it.category),
            importance,
            word(&it.said_by),
            it.id.to_string(),
        ]
    };
    let header = ["MEMORY", "ABOUT", "CATEGORY", "IMPORTANCE", "SAID BY", "ID"];
    client.print(&all, |all| table(header, all.iter().map(row), &no_match("memory", &args.words)))
}
