use anyhow::Result;
use reqwest::Method;
use serde_json::json;

use super::client::Client;
use super::output::{table, word};
use crate::space::KindView;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Say whether a kind is a thing in the world or only information
    Tag {
        /// One of those that `cairn kinds` lists, or a new one
        kind: String,
        /// Which of the two it is
        #[arg(value_parser = ["physical", "virtual"])]
        nature: String,
    },
}

pub async fn run(args: Args, client: &Client) -> Result<()> {
    let Some(Command::Tag { kind, nature }) = args.command else {
        let kinds: Vec<KindView> = client.all(&["kinds"], &[]).await?;
        let row =
            |kind: &KindView| [kind.name.clone(), word(&kind.nature), kind.entities.to_string()];
        return client.print(&kinds, |kinds| {
            table(["KIND", "NATURE", "ENTITIES"], kinds.iter().map(row), "")
        });
    };
    let tagged: KindView =
        client.write(Method::PUT, &["kinds", &kind], &json!({ "nature": nature })).await?;
    client.print(&tagged, |_| format!("The kind {kind} is {nature}."))
}
