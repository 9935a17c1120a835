use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use reqwest::Method;
use serde_json::json;

use super::Global;
use super::client::Client;
use super::output::{cell, count, table, time};
use super::time::Typed;
use super::try_payload::file_meant;
use crate::connector::file::Document;
use crate::hub::RuleStatus;
use crate::model::{Json, Timestamp};
use crate::rules::Trial;
use crate::space::clock;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show a rule's latest firings
    Show {
        /// The stem of its file
        name: String,
    },
    /// Show when a rule would have fired on the recorded past, and do nothing
    Try {
        /// A rule's name, or the path of its file
        rule: PathBuf,
        /// From when: 2027-03-14, "2027-03-14 09:30", or 7d for seven days ago
        #[arg(long, value_name = "TIME", default_value = "7d")]
        since: Typed,
    },
}

pub async fn run(args: Args, client: &Client, global: &Global) -> Result<()> {
    let all = async || client.all::<RuleStatus>(&["rules"], &[]).await;
    match args.command {
        None => client.print(&all().await?, |rules| summary(rules)),
        Some(Command::Show { name }) => {
            let rule = all().await?.into_iter().find(|rule| rule.name == name);
            client.print(&rule.with_context(|| format!("there is no rule {name:?}"))?, detail)
        }
        Some(Command::Try { rule, since }) => {
            let file = file_meant(&rule, &global.settings()?.rules.unwrap_or_default());
            rehearse(&file, since.at(clock::now()), client).await
        }
    }
}

fn summary(rules: &[RuleStatus]) -> String {
    let row = |rule: &RuleStatus| {
        let last = rule.firings.first();
        let (at, because) = last.map(|it| (time(it.at), it.because.to_string())).unzip();
        let at = at.unwrap_or_else(|| "never".into());
        [rule.name.clone(), health(rule).into(), at, because.unwrap_or_default()]
    };
    let none = "There are no rules. `cairn init` writes examples to copy into rules/.";
    let table = table(["RULE", "HEALTH", "LAST FIRED", "BECAUSE"], rules.iter().map(row), none);
    let notes = rules.iter().flat_map(|rule| {
        let failures = rule.firings.iter().take(1).flat_map(|it| &it.failures);
        let warnings =
            rule.warnings.iter().map(String::as_str).chain(failures.map(|it| it.as_str()));
        rule.error.clone().into_iter().chain(warnings.map(|it| format!("{}: {it}", rule.name)))
    });
    [table].into_iter().chain(notes).collect::<Vec<_>>().join("\n\n")
}

fn health(rule: &RuleStatus) -> &'static str {
    let has_failed = rule.firings.first().is_some_and(|last| !last.failures.is_empty());
    match (rule.enabled, rule.error.is_some()) {
        (true, true) => "old version",
        (false, true) => "broken",
        (false, false) => "off",
        _ if has_failed || !rule.warnings.is_empty() => "see below",
        _ => "ok",
    }
}

fn detail(rule: &RuleStatus) -> String {
    let rows = rule.firings.iter().map(|it| {
        [it.seq.to_string(), time(it.at), it.because.to_string(), it.failures.join("; ")]
    });
    let table = table(["SEQ", "FIRED", "BECAUSE", "FAILED"], rows, "It has never fired.");
    let hint = "`cairn why --seq SEQ` shows what came of a firing.".to_owned();
    let notes = rule.description.iter().chain(&rule.error).chain(&rule.warnings).cloned();
    let parts = notes.chain([table]).chain(rule.firings.first().map(|_| hint));
    parts.collect::<Vec<_>>().join("\n\n")
}

async fn rehearse(file: &Path, since: Timestamp, client: &Client) -> Result<()> {
    let document = Document::read(file)?;
    let body = json!({ "name": file.to_string_lossy(), "text": document.text(), "since": since });
    let trial: Trial = client.write(Method::POST, &["rules", "try"], &body).await?;
    client.print(&trial, |Trial { firings, cut_short, warnings }| {
        let mut lines = Vec::new();
        for firing in firings {
            lines.push(format!("{}  {}", time(firing.at), cell(&firing.because)));
            lines.extend(firing.effects.iter().map(|it| format!("  {}", cell(&effect(it)))));
        }
        lines.extend(firings.first().map(|_| String::new()));
        lines.extend(warnings.iter().map(|warning| format!("Mind that {warning}.")));
        let (times, more) =
            (count(firings.len(), "time", "times"), if *cut_short { " and more" } else { "" });
        lines.push(format!(
            "It would have fired {times}{more} since {}. Nothing was done.",
            time(since)
        ));
        lines.join("\n")
    })
}

/// Its verb and what that is done to, and then whatever else is set.
fn effect(effect: &Json) -> String {
    let mut fields: BTreeMap<String, Json> = effect.parse().unwrap_or_default();
    fields.retain(|_, value| !["null", "{}", "[]"].contains(&value.text()));
    let mut words = Vec::new();
    for key in ["action", "fact", "notify", "entity"] {
        let label = if key == "fact" || key == "notify" { key } else { "" };
        words.extend(fields.remove(key).map(|value| format!("{label} {value}").trim().to_owned()));
    }
    words.extend(fields.iter().map(|(key, value)| format!("{key}={value}")));
    words.join("  ")
}
