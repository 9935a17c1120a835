use anyhow::Result;
use reqwest::Method;
use serde_json::{Map, Value};

use super::client::Client;
use super::output::table;
use super::source;

#[derive(clap::Args)]
pub struct Args {
    /// Such as retrieval_mode=explicit or max_memories=5
    #[arg(value_name = "NAME=VALUE")]
    changes: Vec<String>,
}

pub async fn run(args: Args, client: &Client) -> Result<()> {
    let change =
        |text: &String| source::pair(text).map(|(name, it)| (name.into(), source::typed(it)));
    let changes: Map<String, Value> = args.changes.iter().map(change).collect::<Result<_>>()?;
    let all: Map<String, Value> = match changes.is_empty() {
        true => client.get(&["memory", "settings"], &[]).await?,
        false => client.write(Method::PATCH, &["memory", "settings"], &changes).await?,
    };
    let row = |(name, it): (&String, &Value)| {
        [name.clone(), it.as_str().map_or(it.to_string(), String::from)]
    };
    client.print(&all, |all| table(["", ""], all.iter().map(row), ""))
}
