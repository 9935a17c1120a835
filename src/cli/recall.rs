//! `recall` and `context`.

use anyhow::Result;
use reqwest::Method;
use serde_json::{Map, Value, json};

use super::client::Client;
use super::output::{cell, table, time, word};
use super::source::{self, ORIGINS};
use crate::api::Recalled;
use crate::memory::{Context, Hit};
use crate::model::{ItemType, Json};

#[derive(clap::Args)]
pub struct Question {
    /// What you want to know, in plain words
    #[arg(required = true)]
    words: Vec<String>,
    /// Only this sort. Give it again for more
    #[arg(long = "type", value_parser = ["memory", "fact", "entity", "turn", "document", "record"])]
    types: Vec<String>,
    /// Only what has this origin
    #[arg(long = "origin", value_parser = ORIGINS)]
    origins: Vec<String>,
    /// Nothing that has this origin
    #[arg(long = "exclude-origin", value_name = "ORIGIN", value_parser = ORIGINS)]
    excluded: Vec<String>,
    /// Multiply an origin's scores, such as document=2
    #[arg(long, value_name = "ORIGIN=FACTOR")]
    boost: Vec<String>,
    /// A named set of those three: balanced, stated, trusted, research or one of your own
    #[arg(long)]
    strategy: Option<String>,
    /// Ask as this conversation, with its access and its project
    #[arg(long, value_name = "ID")]
    conversation: Option<String>,
}

#[derive(clap::Args)]
pub struct RecallArgs {
    #[command(flatten)]
    question: Question,
    /// The most results to show
    #[arg(long, short = 'n', default_value_t = 10)]
    limit: usize,
    /// Quote each turn with so many on either side
    #[arg(long, default_value_t = 0, value_name = "TURNS")]
    around: usize,
    /// Show what each score is made of
    #[arg(long)]
    explain: bool,
}

#[derive(clap::Args)]
pub struct ContextArgs {
    #[command(flatten)]
    question: Question,
    /// The most that it may take [default: as the space's settings have it]
    #[arg(long)]
    max_tokens: Option<usize>,
}

impl Question {
    fn json(self) -> Result<Value> {
        let given = |list: Vec<String>| (!list.is_empty()).then_some(list);
        let factor = |text: &String| {
            source::pair(text).map(|(origin, it)| (origin.into(), source::typed(it)))
        };
        let boost: Map<String, Value> = self.boost.iter().map(factor).collect::<Result<_>>()?;
        Ok(json!({
            "query": self.words.join(" "), "types": given(self.types), "origins": given(self.origins),
            "exclude_origins": given(self.excluded), "boost": (!boost.is_empty()).then_some(boost),
            "strategy": self.strategy, "conversation": self.conversation,
        }))
    }
}

pub async fn recall(args: RecallArgs, client: &Client) -> Result<()> {
    let mut body = args.question.json()?;
    (body["limit"], body["around"], body["explain"]) =
        (args.limit.into(), args.around.into(), args.explain.into());
    let Recalled { items, .. } = client.write(Method::POST, &["recall"], &body).await?;
    let header = ["SCORE", "TYPE", "TEXT", "FROM", "ID"];
    client.print(&items, |items| table(header, items.iter().flat_map(rows), "Nothing matches."))
}

fn rows(hit: &Hit) -> Vec<[String; 5]> {
    let from = hit.source.as_ref().map(|it| match hit.sort {
        ItemType::Turn => format!("{}, {}", it.conversation().unwrap_or_default(), time(hit.at)),
        ItemType::Document => {
            format!("{}, page {}", it.document().unwrap_or_default(), hit.page.unwrap_or(1))
        }
        _ => source::summary(&Json::of(it), None),
    });
    let first = [
        format!("{:.2}", hit.score),
        word(&hit.sort),
        hit.text.clone(),
        from.unwrap_or_default(),
        hit.id.clone(),
    ];
    let turns = hit.exchange.iter().map(|turn| {
        format!("  {}: {}", turn.speaker.clone().unwrap_or(word(&turn.role)), cell(&turn.text))
    });
    let parts = hit.explanation.iter().map(|why| {
        let parts: Map<String, Value> = Json::of(why).parse().unwrap_or_default();
        let numbers = parts.iter().filter_map(|(name, it)| Some((name, it.as_f64()?)));
        let shown =
            numbers.filter(|(name, it)| it.abs() >= 0.005 && !(*name == "origin" && *it == 1.0));
        format!(
            "  {}",
            Vec::from_iter(shown.map(|(name, it)| format!("{name} {it:.2}"))).join(", ")
        )
    });
    let more = turns
        .chain(parts)
        .map(|text| [String::new(), String::new(), text, String::new(), String::new()]);
    [first].into_iter().chain(more).collect()
}

pub async fn context(args: ContextArgs, client: &Client) -> Result<()> {
    let mut body = args.question.json()?;
    body["max_tokens"] = args.max_tokens.into();
    let context: Context = client.write(Method::POST, &["context"], &body).await?;
    for diagnostic in context.diagnostics.iter().filter(|_| !client.wants_json()) {
        eprintln!("{}: {}", diagnostic.level, cell(&diagnostic.message));
    }
    client.print(&context, |context| context.system_context.clone())
}
