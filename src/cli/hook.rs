//! An assistant runs this at each turn, so it never fails and never keeps the user waiting for long.

use std::io::Read;
use std::time::Duration;

use anyhow::{Context as _, Result};
use reqwest::Method;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::client::{Client, NoHub};
use super::{Global, output};
use crate::memory::Context;

/// For the context, and again for storing the turn.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Args {
    /// The most that the context may take [default: as the space's settings have it]
    #[arg(long)]
    max_tokens: Option<usize>,
    /// Where its turns are said to come from
    #[arg(long, default_value = "hook")]
    channel: String,
}

#[derive(Deserialize)]
struct Event {
    session_id: String,
    hook_event_name: String,
    prompt: Option<String>,
    last_assistant_message: Option<String>,
}

pub async fn run(args: Args, global: &Global) -> Result<()> {
    if let Err(error) = attend(args, global).await {
        complain(&error);
    }
    Ok(())
}

fn complain(error: &anyhow::Error) {
    eprintln!("cairn: {}", output::printable(&format!("{error:#}")));
}

async fn attend(args: Args, global: &Global) -> Result<()> {
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes)?;
    let event: Event = serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0)
        .context("standard input must be a JSON object with session_id and hook_event_name")?;
    let (role, text) = match event.hook_event_name.as_str() {
        "UserPromptSubmit" => ("user", event.prompt),
        "Stop" => ("assistant", event.last_assistant_message),
        _ => return Ok(()),
    };
    let Some(text) = text.filter(|text| !text.trim().is_empty()) else { return Ok(()) };
    let client = Client::for_assistant(global, &args.channel)?;
    if role == "user" {
        let question = json!({ "query": text, "conversation": event.session_id, "max_tokens": args.max_tokens });
        match in_time(client.write::<Context>(Method::POST, &["context"], &question)).await {
            Ok(context) if context.system_context.is_empty() => {}
            Ok(context) => output::say(&context.system_context)?,
            Err(error) if error.is::<NoHub>() => return Err(error),
            Err(error) => complain(&error),
        }
    }
    let (path, turns) =
        (["conversations", &event.session_id, "turns"], json!([{ "role": role, "text": text }]));
    let stored =
        in_time(client.write::<IgnoredAny>(Method::POST, &path, &json!({ "turns": turns }))).await;
    stored.map(drop).context("the turn was not stored")
}

async fn in_time<T>(call: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(PATIENCE, call).await.context("the hub did not answer in time")?
}
