use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::client::Client;
use super::names::Names;
use super::output::{count, table, time};
use crate::memory::documents::FILE_BYTES_MAX;
use crate::space::DocumentView;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Add text, Markdown or PDF files. `cairn erase` removes one
    Add {
        /// The files to read
        #[arg(value_name = "FILE", required = true)]
        files: Vec<PathBuf>,
        /// The entity that they are about
        #[arg(long)]
        about: Option<String>,
    },
}

pub async fn run(args: Args, client: &Client) -> Result<()> {
    let Some(Command::Add { files, about }) = args.command else { return list(client).await };
    let about = client.optional_id(about.as_deref(), None).await?;
    for file in files {
        let cannot = || format!("cannot read {}", file.display());
        let is_small =
            std::fs::metadata(&file).with_context(cannot)?.len() <= FILE_BYTES_MAX as u64;
        ensure!(is_small, "{} is over {} MiB", file.display(), FILE_BYTES_MAX >> 20);
        let name = file.file_name().map(|name| name.to_string_lossy().into_owned());
        let (query, body) = (
            [("name", name), ("about", about.clone())],
            std::fs::read(&file).with_context(cannot)?,
        );
        let added: DocumentView =
            client.upload(&["documents"], &query, "application/octet-stream", body.into()).await?;
        client.print(&added, |it| {
            format!("Added {}, of {}, as {}.", it.name, count(it.pages, "page", "pages"), it.id)
        })?;
    }
    Ok(())
}

async fn list(client: &Client) -> Result<()> {
    let all: Vec<DocumentView> = client.all(&["documents"], &[]).await?;
    let names = Names::of_ids(client, all.iter().filter_map(|it| it.about)).await?;
    let row = |it: &DocumentView| {
        [
            it.name.clone(),
            it.pages.to_string(),
            names.of(it.about),
            time(it.recorded_at),
            it.id.to_string(),
        ]
    };
    let header = ["DOCUMENT", "PAGES", "ABOUT", "ADDED", "ID"];
    client.print(&all, |all| table(header, all.iter().map(row), "No document has been added."))
}
