use anyhow::Result;

use super::client::Client;
use super::facts;
use super::names::Names;
use super::output::{table, time, word};
use super::time::Typed;
use crate::model::Json;
use crate::space::{HistoryView, Page};

#[derive(clap::Args)]
pub struct Args {
    /// Its name, key or id
    entity: String,
    /// Which changes to show [default: state; for what has none, all]
    #[arg(long = "type", value_parser = ["state", "fact", "attributes", "availability", "entity", "action", "rule", "all"])]
    track: Option<String>,
    /// From this time: 2027-03-14, "2027-03-14 09:30", or 2h for two hours ago
    #[arg(long, value_name = "TIME")]
    since: Option<Typed>,
    /// Up to this time
    #[arg(long, value_name = "TIME")]
    until: Option<Typed>,
    /// Show only the latest so many [default: 20, or all with --since]
    #[arg(long, short = 'n')]
    limit: Option<usize>,
}

pub async fn run(args: Args, client: &Client) -> Result<()> {
    let entity = client.resolve(&args.entity, None).await?;
    let path = ["entities", &entity.id.to_string(), "history"];
    let track = args.track.or(entity.live.map(|_| "state".into()));
    let mut query = vec![
        ("type", track.filter(|track| track != "all")),
        ("from", args.since.as_ref().map(Typed::to_string)),
        ("to", args.until.as_ref().map(Typed::to_string)),
    ];
    let items: Vec<HistoryView> = match args.limit.or(args.since.is_none().then_some(20)) {
        Some(limit) => {
            query.extend([
                ("limit", Some(limit.to_string())),
                ("newest_first", Some("true".into())),
            ]);
            client.get::<Page<_>>(&path, &query).await?.items.into_iter().rev().collect()
        }
        None => client.all(&path, &query).await?,
    };
    let ends = items.iter().flat_map(|item| &item.fact).flat_map(facts::ends);
    let names = Names::of_ids(client, ends).await?;
    client.print(&items, |items| {
        table(
            ["TIME", "TYPE", "VALUE", "FLAGS", "SEQ"],
            items.iter().map(|item| row(item, &names)),
            "Nothing was recorded.",
        )
    })
}

fn row(item: &HistoryView, names: &Names) -> [String; 5] {
    let value = match (item.available, &item.unavailable_because) {
        (Some(true), _) => "available".into(),
        (_, Some(because)) => format!("unavailable {because}"),
        _ => [&item.state, &item.attributes, &item.summary, &item.change]
            .into_iter()
            .flatten()
            .next()
            .map_or("unknown".into(), Json::to_string),
    };
    let value = item.fact.as_ref().map_or(value, |fact| {
        let step = ["ended", "retracted"]
            .into_iter()
            .find(|step| item.change.as_ref().is_some_and(|change| change.text().contains(step)));
        facts::sentence(fact, names) + &step.map(|step| format!(" ({step})")).unwrap_or_default()
    });
    let flags: Vec<String> = item.flags.iter().map(word).collect();
    [time(item.valid_at), word(&item.track), value, flags.join(", "), item.seq.to_string()]
}
