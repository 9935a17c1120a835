use anyhow::Result;
use reqwest::Method;
use serde_json::json;

use super::client::Client;
use super::output::table;
use crate::hub::Status;
use crate::memory::{Completion, FileText, FileView};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print a file
    Show {
        /// Its path among the Markdown files, such as topics/garden.md
        path: String,
    },
    /// Add a project's summary, and a link to it, to the related topics
    Complete {
        /// The name of its folder in projects/
        project: String,
        /// What to add [default: the project's summary.md, or else a summary of its files]
        #[arg(long)]
        summary: Option<String>,
        /// A topic's slug. Give it again for more [default: those that are related]
        #[arg(long = "topic", value_name = "SLUG")]
        topics: Vec<String>,
    },
}

pub async fn run(args: Args, client: &Client) -> Result<()> {
    match args.command {
        None => list(client).await,
        Some(Command::Show { path }) => {
            let file: FileText =
                client.get(&["files", &path], &[("whole", Some("true".into()))]).await?;
            client.print(&file, |file| file.text.trim_end().into())
        }
        Some(Command::Complete { project, summary, topics }) => {
            let body =
                json!({ "summary": summary, "topics": (!topics.is_empty()).then_some(topics) });
            let done: Completion =
                client.write(Method::POST, &["projects", &project, "complete"], &body).await?;
            client.print(&done, |it| {
                format!("{}\n\nThat is now in {}.", it.summary, it.topics.join(" and "))
            })
        }
    }
}

async fn list(client: &Client) -> Result<()> {
    let all: Vec<FileView> = client.all(&["files"], &[]).await?;
    let status: Status = client.get(&["status"], &[]).await?;
    let row = |it: &FileView| {
        let title = it.error.as_ref().map(|why| format!("Not used: {why}")).or(it.title.clone());
        [it.path.clone(), it.tokens.to_string(), title.unwrap_or_default(), it.projects.join(", ")]
    };
    let place = status
        .markdown_folder
        .map(|folder| format!("\n\nThe folder is {folder}"))
        .unwrap_or_default();
    let header = ["FILE", "TOKENS", "TITLE", "PROJECTS"];
    client.print(&all, |all| table(header, all.iter().map(row), "There are no files yet.") + &place)
}
