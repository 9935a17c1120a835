use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::client::Client;
use super::entities::When;
use super::names::Names;
use super::output::{count, table, time, word};
use super::source::pair;
use crate::connector::file::Document;
use crate::model::{Field, FieldType, Json, Number};
use crate::space::{RecordTypeView, RecordView, ReminderView, SuggestionView};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// Only this type
    #[arg(long = "type", value_name = "TYPE")]
    kind: Option<String>,
    #[command(flatten)]
    when: When,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Make a record
    Add {
        /// One of those that `cairn records types` lists
        #[arg(value_name = "TYPE")]
        kind: String,
        /// What to call it
        name: String,
        /// Its fields, as `cairn records types` lists them
        #[arg(value_name = "FIELD=VALUE")]
        fields: Vec<String>,
    },
    /// Change a record's fields from now on. An empty value clears one
    Set {
        /// Its name or id
        record: String,
        /// The fields to change
        #[arg(value_name = "FIELD=VALUE", required = true)]
        fields: Vec<String>,
    },
    /// List the dates that are coming, and when each gives its reminder
    Reminders,
    /// List the types of record, with their fields
    Types,
    /// Define a type of record, from a JSON file with its `fields`
    Define {
        /// One word for it, such as boat
        #[arg(value_name = "TYPE")]
        kind: String,
        /// The JSON file
        file: PathBuf,
    },
    /// Remove your definition of a type. Its records stay, as entities with facts
    Undefine {
        /// One that you have defined
        #[arg(value_name = "TYPE")]
        kind: String,
    },
}

#[derive(Deserialize)]
struct Waiting {
    suggestions: Vec<SuggestionView>,
}

/// JSON keeps the digits of a number only if it never becomes a `serde_json::Value`.
#[derive(Serialize)]
struct Changes<'a> {
    #[serde(rename = "type")]
    kind: Option<&'a str>,
    name: Option<&'a str>,
    fields: BTreeMap<&'a str, Option<Json>>,
}

pub async fn run(args: Args, client: &Client) -> Result<()> {
    match &args.command {
        None => list(&args, client).await,
        Some(Command::Add { kind, name, fields }) => {
            let fields = values(kind, fields, client).await?;
            write(
                Method::POST,
                &["records"],
                Changes { kind: Some(kind), name: Some(name), fields },
                client,
            )
            .await
        }
        Some(Command::Set { record, fields }) => {
            let record = client.resolve(record, None).await?;
            let changes = Changes {
                kind: None,
                name: None,
                fields: values(&record.kind, fields, client).await?,
            };
            write(Method::PATCH, &["records", &record.id.to_string()], changes, client).await
        }
        Some(Command::Reminders) => reminders(client).await,
        Some(Command::Types) => {
            let types: Vec<RecordTypeView> = client.all(&["record-types"], &[]).await?;
            client.print(&types, |types| describe(types))
        }
        Some(Command::Define { kind, file }) => {
            let definition: Json = serde_json::from_str(Document::read(file)?.text())
                .with_context(|| format!("{} is not JSON", file.display()))?;
            let defined: RecordTypeView =
                client.write(Method::PUT, &["record-types", kind], &definition).await?;
            client.print(&defined, |it| describe(std::slice::from_ref(it)))
        }
        Some(Command::Undefine { kind }) => {
            let old: RecordTypeView =
                client.write(Method::DELETE, &["record-types", kind], &json!({})).await?;
            client.print(&old, |it| format!("Removed your definition of {}.", it.name))
        }
    }
}

/// Each is read by its field's type. What does not fit goes as text, for the hub to refuse.
async fn values<'a>(
    kind: &str,
    typed: &'a [String],
    client: &Client,
) -> Result<BTreeMap<&'a str, Option<Json>>> {
    let types: Vec<RecordTypeView> = client.all(&["record-types"], &[]).await?;
    let (fields, mut values) =
        (types.iter().find(|it| it.name == kind).map(|it| &it.fields), BTreeMap::new());
    for text in typed {
        let (name, text) = pair(text)?;
        let read = match fields
            .and_then(|fields| fields.get(name))
            .filter(|_| !text.is_empty())
            .map(|it| it.kind)
        {
            Some(FieldType::Number | FieldType::Integer) => {
                Number::parse(text).map(|it| Json::of(&it))
            }
            Some(FieldType::Boolean) => text.parse::<bool>().ok().map(|it| Json::of(&it)),
            Some(FieldType::Entity) => Some(Json::of(&client.id_of(text, None).await?)),
            _ => None,
        };
        values.insert(name, (!text.is_empty()).then(|| read.unwrap_or_else(|| Json::of(&text))));
    }
    Ok(values)
}

async fn write(method: Method, path: &[&str], changes: Changes<'_>, client: &Client) -> Result<()> {
    let answer: Json = client.write(method, path, &changes).await?;
    let (record, Waiting { suggestions }): (RecordView, _) = (answer.parse()?, answer.parse()?);
    let mut lines = vec![format!("The {} {} has the id {}.", record.kind, record.name, record.id)];
    lines.extend(
        record.reminders.iter().map(|it| format!("{} {}: {}", it.field, it.due, reminder(it))),
    );
    if !suggestions.is_empty() {
        lines.push(format!(
            "{} for an owner.",
            count(suggestions.len(), "value waits", "values wait")
        ));
    }
    client.print(&answer, |_| lines.join("\n"))
}

async fn list(args: &Args, client: &Client) -> Result<()> {
    let query = [&[("type", args.kind.clone())][..], &args.when.query()].concat();
    let records: Vec<RecordView> = client.all(&["records"], &query).await?;
    let types: Vec<RecordTypeView> = client.all(&["record-types"], &[]).await?;
    let link = |record: &RecordView, name: &str| {
        let field = types.iter().find(|it| it.name == record.kind)?.fields.get(name)?;
        record.fields[name].parse().ok().filter(|_| field.kind == FieldType::Entity)
    };
    let links = records.iter().flat_map(|it| it.fields.keys().filter_map(|name| link(it, name)));
    let names = Names::of_ids(client, links).await?;
    let describe = |it: &RecordView| {
        let value =
            |name, value: &Json| link(it, name).map_or(value.to_string(), |id| names.of(Some(id)));
        let rows = it.fields.iter().map(|(name, json)| [format!("  {name}"), value(name, json)]);
        format!("{} ({}, {})\n{}", it.name, it.kind, it.id, table(["", ""], rows, "  no values"))
    };
    client.print(&records, |all| match all.is_empty() {
        true => "No record matches. `cairn records types` lists what can be kept.".into(),
        false => Vec::from_iter(all.iter().map(describe)).join("\n\n"),
    })
}

async fn reminders(client: &Client) -> Result<()> {
    let all: Vec<ReminderView> = client.all(&["reminders"], &[]).await?;
    let names = Names::of_ids(client, all.iter().map(|it| it.record)).await?;
    let row = |it: &ReminderView| {
        [it.due.clone(), names.of(Some(it.record)), it.field.clone(), reminder(it)]
    };
    client.print(&all, |all| {
        table(["DUE", "RECORD", "FIELD", "REMINDER"], all.iter().map(row), "No date is coming.")
    })
}

fn reminder(it: &ReminderView) -> String {
    if it.sent { "reminded".into() } else { format!("reminds at {}", time(it.remind_at)) }
}

fn describe(types: &[RecordTypeView]) -> String {
    let rows = types.iter().flat_map(|of| {
        let mut label = of.name.clone();
        of.fields.iter().map(move |(name, field)| {
            [std::mem::take(&mut label), name.to_string(), word(&field.kind), rules(field)]
        })
    });
    table(["TYPE", "FIELD", "HOLDS", "RULES"], rows, "")
}

fn rules(field: &Field) -> String {
    let rules = [
        field.required.then(|| "required".into()),
        (!field.options.is_empty()).then(|| field.options.join(" | ")),
        field.min.as_ref().map(|min| format!("from {min}")),
        field.max.as_ref().map(|max| format!("to {max}")),
        field.days_of_notice().map(|days| format!("reminds {} ahead", count(days, "day", "days"))),
        field.repeats.as_ref().map(|every| format!("repeats: {every}")),
    ];
    Vec::from_iter(rules.into_iter().flatten()).join(", ")
}
