use anyhow::Result;
use reqwest::Method;
use serde_json::json;

use super::client::Client;
use super::output::{confirm, table};
use crate::api::SpaceView;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Make a space, and print its owner's token, which is shown only this once
    Add {
        /// Up to 40 lower-case letters, digits and hyphens
        name: String,
    },
    /// Delete a space and all that is in it, for good
    Delete {
        /// From `cairn spaces`
        name: String,
        /// Do not ask first
        #[arg(long, short)]
        yes: bool,
    },
}

pub async fn run(args: Args, client: &Client) -> Result<()> {
    match args.command {
        None => {
            let spaces: Vec<SpaceView> = client.all(&["spaces"], &[]).await?;
            let row = |it: &SpaceView| [it.name.clone(), it.error.clone().unwrap_or("ok".into())];
            client.print(&spaces, |all| table(["SPACE", "HEALTH"], all.iter().map(row), ""))
        }
        Some(Command::Add { name }) => {
            let made: SpaceView =
                client.write(Method::POST, &["spaces"], &json!({ "name": name })).await?;
            client.print(&made, |it| it.token.clone().unwrap_or_default())
        }
        Some(Command::Delete { name, yes }) => {
            confirm(
                yes,
                &format!("Delete the space {name}, with its connector and rule files, for good?"),
            )?;
            let gone: SpaceView =
                client.write(Method::DELETE, &["spaces", &name], &json!({})).await?;
            client.print(&gone, |it| format!("Deleted the space {}.", it.name))
        }
    }
}
