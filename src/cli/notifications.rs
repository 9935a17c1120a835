use anyhow::Result;
use reqwest::Method;
use serde_json::json;

use super::client::Client;
use super::output::{count, time, word};
use crate::model::{Id, Priority};
use crate::space::{NotificationView, Page};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// Those that have been dismissed too
    #[arg(long)]
    all: bool,
    /// Show only the latest so many
    #[arg(long, short = 'n', default_value_t = 20)]
    limit: usize,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Mark notifications as dealt with
    Dismiss {
        /// From `cairn notifications`
        #[arg(value_name = "ID", required_unless_present = "all")]
        ids: Vec<Id>,
        /// Every one
        #[arg(long, conflicts_with = "ids")]
        all: bool,
    },
}

pub async fn run(args: Args, client: &Client) -> Result<()> {
    match args.command {
        None => list(args.all, args.limit, client).await,
        Some(Command::Dismiss { ids, all: false }) => dismiss(ids, client).await,
        Some(Command::Dismiss { all: true, .. }) => {
            let query = [("dismissed", Some("false".into()))];
            let open = client.all::<NotificationView>(&["notifications"], &query).await?;
            dismiss(open.iter().map(|it| it.id).collect(), client).await
        }
    }
}

async fn list(all: bool, limit: usize, client: &Client) -> Result<()> {
    let query = [("dismissed", (!all).then(|| "false".into())), ("limit", Some(limit.to_string()))];
    let page: Page<NotificationView> = client.get(&["notifications"], &query).await?;
    client.print(&page.items, |items| match items.is_empty() {
        true => "There are no notifications.".into(),
        false => items.iter().rev().map(describe).collect::<Vec<_>>().join("\n\n"),
    })
}

fn describe(it: &NotificationView) -> String {
    let marks = [
        Some(time(it.at)),
        Some(it.id.to_string()),
        it.rule.as_ref().map(|rule| format!("from {rule}")),
        (it.priority != Priority::default()).then(|| word(&it.priority)),
        it.dismissed_at.map(|_| "dismissed".into()),
    ];
    let marks = marks.into_iter().flatten().collect::<Vec<_>>().join("  ");
    let text = it.title.iter().chain([&it.message]).flat_map(|text| text.lines());
    [marks.as_str()].into_iter().chain(text).collect::<Vec<_>>().join("\n  ")
}

async fn dismiss(ids: Vec<Id>, client: &Client) -> Result<()> {
    let mut dismissed: Vec<NotificationView> = Vec::new();
    for id in ids {
        let path = ["notifications", &id.to_string(), "dismiss"];
        dismissed.push(client.write(Method::POST, &path, &json!({})).await?);
    }
    client.print(&dismissed, |all| {
        format!("Dismissed {}.", count(all.len(), "notification", "notifications"))
    })
}
