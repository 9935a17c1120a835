use anyhow::Result;
use reqwest::Method;
use serde_json::{Map, Value};

use super::client::Client;
use super::entities;
use crate::model::kind::{AREA, HELPER};
use crate::space::EntityView;

#[derive(clap::Args)]
#[command(after_help = "`cairn act` changes a helper's state, and `cairn rename` its name.")]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Make a helper
    Add {
        /// What it holds
        #[arg(value_name = "TYPE", value_parser = ["toggle", "number", "counter", "button", "select", "text", "datetime"])]
        kind: String,
        /// What to call it
        name: String,
        #[command(flatten)]
        rules: Rules,
    },
    /// Change a helper's rules. An empty value, "", clears one
    Edit {
        /// Its name or id
        helper: String,
        #[command(flatten)]
        rules: Rules,
    },
    /// Remove a helper; `cairn unforget` brings it back
    Remove {
        /// Its name or id
        helper: String,
    },
}

#[derive(clap::Args)]
struct Rules {
    /// The lowest value, or for a text the fewest characters
    #[arg(long, allow_negative_numbers = true)]
    min: Option<String>,
    /// The highest value, or for a text the most characters
    #[arg(long, allow_negative_numbers = true)]
    max: Option<String>,
    /// How far increment and decrement go [default: 1]
    #[arg(long)]
    step: Option<String>,
    /// One of a select's options; give it once for each
    #[arg(long = "option", value_name = "OPTION")]
    options: Vec<String>,
    /// A regular expression that the whole of a text must match
    #[arg(long)]
    pattern: Option<String>,
    /// Which halves a datetime keeps [default: any]
    #[arg(long, value_parser = ["date", "time", "both", "any"])]
    keeps: Option<String>,
    /// The state at creation, and after a counter's reset
    #[arg(long, allow_negative_numbers = true)]
    initial: Option<String>,
    /// The unit to show after a number
    #[arg(long)]
    unit: Option<String>,
    /// The name of a device to group it under
    #[arg(long, value_name = "NAME")]
    device_group: Option<String>,
    /// The area that it is in
    #[arg(long)]
    area: Option<String>,
}

impl Rules {
    async fn into_body(self, client: &Client) -> Result<Map<String, Value>> {
        let area = match self.area {
            Some(area) if !area.is_empty() => Some(client.id_of(&area, Some(AREA)).await?),
            area => area,
        };
        let texts = [
            ("min", self.min),
            ("max", self.max),
            ("step", self.step),
            ("pattern", self.pattern),
            ("initial", self.initial),
            ("unit", self.unit),
            ("device_group", self.device_group),
            ("area", area),
        ];
        let field = |(name, text): (&str, Option<String>)| {
            Some((name.into(), Some(text?).filter(|it| !it.is_empty()).into()))
        };
        let mut body: Map<String, Value> = texts.into_iter().filter_map(field).collect();
        if !self.options.is_empty() {
            body.insert("options".into(), self.options.into());
        }
        if let Some(keeps) = self.keeps {
            body.extend(
                ["date", "time"]
                    .map(|half| (format!("has_{half}"), (keeps == half || keeps == "both").into())),
            );
        }
        Ok(body)
    }
}

pub async fn run(args: Args, client: &Client) -> Result<()> {
    let helper: EntityView = match args.command {
        None => {
            let helpers = client.all(&["entities"], &[("kind", Some(HELPER.into()))]).await?;
            return entities::print(
                client,
                helpers,
                "There are no helpers. `cairn helpers add toggle \"Guest mode\"` makes one.",
            )
            .await;
        }
        Some(Command::Remove { helper }) => {
            let entity = client.id_of(&helper, Some(HELPER)).await?;
            return super::edit::run(super::edit::Command::Remove { entity }, client).await;
        }
        Some(Command::Add { kind, name, rules }) => {
            let mut body = rules.into_body(client).await?;
            body.extend([("type".into(), kind.into()), ("name".into(), name.into())]);
            client.write(Method::POST, &["helpers"], &body).await?
        }
        Some(Command::Edit { helper, rules }) => {
            let path = ["helpers", &client.id_of(&helper, Some(HELPER)).await?];
            client.write(Method::PATCH, &path, &rules.into_body(client).await?).await?
        }
    };
    client.print(&helper, |it| {
        format!(
            "{} ({}): {}",
            it.name,
            it.id,
            it.live.as_ref().map(super::output::state).unwrap_or_default()
        )
    })
}
