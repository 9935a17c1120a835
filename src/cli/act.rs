use std::collections::BTreeMap;

use anyhow::Result;
use reqwest::Method;
use serde_json::json;

use super::client::Client;
use super::output::state;
use crate::space::EntityView;

#[derive(clap::Args)]
pub struct Args {
    /// Its name, key or id
    entity: String,
    /// One of the actions that `cairn show` lists, such as toggle or set_value
    action: String,
    /// Its arguments, as NAME=VALUE. The value of set_value or select_option can stand alone
    #[arg(allow_negative_numbers = true, value_name = "DATA")]
    arguments: Vec<String>,
}

pub async fn run(args: Args, client: &Client) -> Result<()> {
    let own = if args.action == "select_option" { "option" } else { "value" };
    let takes_one = matches!(args.action.as_str(), "set_value" | "select_option");
    // A text to be set may itself hold an equals sign.
    let argument = |text| match str::split_once(text, '=') {
        Some((name, value)) if name == own || !takes_one => (name, value),
        _ => (own, text),
    };
    let data: BTreeMap<&str, &str> = args.arguments.iter().map(|text| argument(text)).collect();
    let path = ["entities", &client.id_of(&args.entity, None).await?, "actions"];
    let entity: EntityView =
        client.write(Method::POST, &path, &json!({ "action": args.action, "data": data })).await?;
    client.print(&entity, |entity| {
        format!("{}: {}", entity.name, entity.live.as_ref().map(state).unwrap_or_default())
    })
}
