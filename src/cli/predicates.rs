use anyhow::Result;
use reqwest::Method;
use serde_json::json;

use super::client::Client;
use super::output::{table, word};
use crate::space::PredicateView;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Say how many of a predicate's facts hold at once
    Declare {
        /// Its name, such as parks_at
        predicate: String,
        /// With `one`, a newer fact takes the place of an older
        #[arg(value_parser = ["one", "many"])]
        cardinality: String,
        /// Whether its facts grant or steer something, so that an agent can only suggest them
        #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
        privileged: Option<bool>,
    },
}

pub async fn run(args: Args, client: &Client) -> Result<()> {
    let Some(Command::Declare { predicate, cardinality, privileged }) = args.command else {
        let predicates: Vec<PredicateView> = client.all(&["predicates"], &[]).await?;
        return client.print(&predicates, |all| summary(all));
    };
    let body = json!({ "cardinality": cardinality, "privileged": privileged });
    let declared: PredicateView =
        client.write(Method::PUT, &["predicates", &predicate], &body).await?;
    client.print(&declared, |it| summary(std::slice::from_ref(it)))
}

fn summary(predicates: &[PredicateView]) -> String {
    let row = |it: &PredicateView| {
        [it.name.clone(), word(&it.cardinality), if it.privileged { "yes" } else { "" }.into()]
    };
    table(["PREDICATE", "CARDINALITY", "PRIVILEGED"], predicates.iter().map(row), "")
}
