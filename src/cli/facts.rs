use anyhow::{Context, Result};
use reqwest::Method;
use serde_json::{Map, json};

use super::client::Client;
use super::entities::When;
use super::names::Names;
use super::output::{table, time};
use super::source;
use super::time::Typed;
use crate::model::{Id, Json, MEMORY, kind};
use crate::space::FactView;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// Only facts about this entity
    #[arg(long)]
    subject: Option<String>,
    /// Only this predicate. Places and memories are listed only when asked for this way
    #[arg(long)]
    predicate: Option<String>,
    /// Only facts that point at this entity
    #[arg(long)]
    object: Option<String>,
    /// Only this origin
    #[arg(long, value_parser = source::ORIGINS)]
    origin: Option<String>,
    /// Those of every period: past, future and displaced ones too
    #[arg(long, conflicts_with = "at")]
    all_periods: bool,
    #[command(flatten)]
    when: When,
}

#[derive(clap::Subcommand)]
enum Command {
    /// State a fact
    Add {
        /// The entity that it is about
        subject: String,
        /// One word, such as installed_by
        predicate: String,
        #[command(flatten)]
        content: Content,
    },
    /// Correct a fact, or end it with --to. A new one supersedes it
    Edit {
        /// The fact's id
        id: Id,
        #[command(flatten)]
        content: Content,
    },
    /// Take back a fact that was never true
    Retract {
        /// The fact's id
        id: Id,
    },
}

#[derive(clap::Args)]
struct Content {
    /// Its value, as text
    #[arg(allow_negative_numbers = true)]
    value: Option<String>,
    /// Read the value as JSON, for a number, a list or the like
    #[arg(long, requires = "value")]
    typed: bool,
    /// Another entity, in place of a value
    #[arg(long, conflicts_with = "value")]
    object: Option<String>,
    /// When it became true [default: now, for a new one]
    #[arg(long, value_name = "TIME")]
    from: Option<Typed>,
    /// When it stopped being true
    #[arg(long, value_name = "TIME")]
    to: Option<Typed>,
    /// It is only a guess, so it waits as a suggestion
    #[arg(long)]
    inferred: bool,
    #[command(flatten)]
    source: source::Args,
}

impl Content {
    async fn body(self, client: &Client) -> Result<Vec<(&'static str, Json)>> {
        let read = |text: String| match self.typed {
            true => serde_json::from_str(&text).context("the value is not JSON"),
            false => Ok(Json::of(&text)),
        };
        let object = client.optional_id(self.object.as_deref(), None).await?;
        let [from, to] = [self.from, self.to].map(|time| time.map(|it| Json::of(&it.to_string())));
        let fields = [
            ("value", self.value.map(read).transpose()?),
            ("object", object.map(|id| Json::of(&id))),
            ("valid_from", from),
            ("valid_to", to),
            ("inferred", Some(Json::of(&self.inferred))),
            ("source", self.source.json()?.map(|source: Map<_, _>| Json::of(&source))),
        ];
        Ok(fields.into_iter().filter_map(|(name, value)| Some((name, value?))).collect())
    }
}

pub async fn run(args: Args, client: &Client) -> Result<()> {
    let send = async |method, path: &[&str], body: Vec<(&str, Json)>| -> Result<FactView> {
        client.write(method, path, &std::collections::BTreeMap::from_iter(body)).await
    };
    match args.command {
        None => list(args, client).await,
        Some(Command::Add { subject, predicate, content }) => {
            let mut body = content.body(client).await?;
            let subject = client.id_of(&subject, None).await?;
            body.extend([("subject", Json::of(&subject)), ("predicate", Json::of(&predicate))]);
            let fact = send(Method::POST, &["facts"], body).await?;
            client.print(&fact, |fact| format!("Recorded as {}.", fact.id))
        }
        Some(Command::Edit { id, content }) => {
            let fact =
                send(Method::PATCH, &["facts", &id.to_string()], content.body(client).await?)
                    .await?;
            client.print(&fact, |fact| format!("It is now {}.", fact.id))
        }
        Some(Command::Retract { id }) => {
            let fact: FactView =
                client.write(Method::DELETE, &["facts", &id.to_string()], &json!({})).await?;
            client.print(&fact, |fact| format!("Retracted {}.", fact.id))
        }
    }
}

async fn list(args: Args, client: &Client) -> Result<()> {
    let filters = [
        ("subject", client.optional_id(args.subject.as_deref(), None).await?),
        ("object", client.optional_id(args.object.as_deref(), None).await?),
        ("predicate", args.predicate.clone()),
        ("origin", args.origin),
        ("all_periods", Some(args.all_periods.to_string())),
    ];
    let mut facts: Vec<FactView> =
        client.all(&["facts"], &[&filters[..], &args.when.query()].concat()).await?;
    facts.retain(|fact| {
        let predicate = fact.predicate.as_str();
        args.predicate.is_some() || !(predicate == MEMORY || kind::PLACES.contains(&predicate))
    });
    let names = Names::of_ids(client, facts.iter().flat_map(ends)).await?;
    client.print(&facts, |facts| summary(facts, &names))
}

pub fn ends(fact: &FactView) -> impl Iterator<Item = Id> + use<> {
    [fact.subject].into_iter().chain(fact.object)
}

fn value(fact: &FactView, names: &Names) -> String {
    fact.value.as_ref().map_or_else(|| names.of(fact.object), Json::to_string)
}

pub fn sentence(fact: &FactView, names: &Names) -> String {
    let (subject, value) = (names.of(Some(fact.subject)), value(fact, names));
    match fact.predicate.as_str() {
        crate::model::MEMORY => format!("{subject}: {value}"),
        predicate => format!("{subject} {predicate} {value}"),
    }
}

pub fn summary(facts: &[FactView], names: &Names) -> String {
    let row = |fact: &FactView| {
        let period = time(fact.valid_from)
            + &fact.valid_to.map(|end| format!(" to {}", time(end))).unwrap_or_default();
        [
            names.of(Some(fact.subject)),
            fact.predicate.clone(),
            value(fact, names),
            period,
            source::summary(&fact.source, fact.verified_at),
            fact.id.to_string(),
        ]
    };
    table(
        ["SUBJECT", "PREDICATE", "VALUE", "SINCE", "SOURCE", "ID"],
        facts.iter().map(row),
        "No fact matches.",
    )
}
