use anyhow::Result;
use reqwest::Method;
use serde_json::json;

use super::client::Client;
use super::output::{confirm, count, state, table};
use crate::model::ArchiveReason;
use crate::model::kind::DEVICE;
use crate::space::{EntityView, PairView, ReplacementView, fold};

#[derive(clap::Args)]
pub struct Args {
    /// The device or entity with the history: its name, key or id
    old: String,
    /// The one that has taken its place. If they share a name, give that twice
    new: String,
    /// Do not ask first. A replacement cannot be undone
    #[arg(long, short)]
    yes: bool,
}

pub async fn run(args: Args, client: &Client) -> Result<()> {
    let (old, new) = find_both(&args, client).await?;
    let path = ["entities", &old.id.to_string(), "replace"];
    let plan: ReplacementView = client.get(&path, &[("with", Some(new.id.to_string()))]).await?;
    if !(args.yes && client.wants_json()) {
        client.print(&plan, describe)?;
    }
    confirm(args.yes, "Go ahead?")?;
    let entity: EntityView = client.write(Method::POST, &path, &json!({ "with": new.id })).await?;
    client.print(&entity, |it| {
        let pairs = count(plan.pairs.len(), "pair", "pairs");
        format!("Joined {pairs}. {} keeps the id {}, and has both histories.", it.name, it.id)
    })
}

/// A device that is paired again often has its old name. Of two such, the earlier is the old one.
async fn find_both(args: &Args, client: &Client) -> Result<(EntityView, EntityView)> {
    let (olds, news) = (namesakes(&args.old, client).await?, namesakes(&args.new, client).await?);
    let other = async |known: &EntityView, [a, b]: [EntityView; 2], text: &str| match known.id {
        id if id == a.id => Ok(b),
        id if id == b.id => Ok(a),
        _ => client.resolve(text, None).await,
    };
    match (olds, news) {
        (Some([old, new]), Some([same, _])) if old.id == same.id => Ok((old, new)),
        (Some(olds), None) => {
            let new = client.resolve(&args.new, None).await?;
            Ok((other(&new, olds, &args.old).await?, new))
        }
        (_, news) => {
            let old = client.resolve(&args.old, None).await?;
            let new = match news {
                Some(news) => other(&old, news, &args.new).await?,
                None => client.resolve(&args.new, None).await?,
            };
            Ok((old, new))
        }
    }
}

/// The two devices of this name, or else the two entities, if there are just two.
async fn namesakes(name: &str, client: &Client) -> Result<Option<[EntityView; 2]>> {
    let mut all: Vec<EntityView> = Vec::new();
    for status in ["archived", "active"] {
        let filters = [("q", Some(name.into())), ("status", Some(status.into()))];
        all.extend(client.all(&["entities"], &filters).await?);
    }
    all.retain(|it| {
        fold(&it.name) == fold(name) && it.archived_because != Some(ArchiveReason::Joined)
    });
    if all.iter().any(|it| it.kind == DEVICE) {
        all.retain(|it| it.kind == DEVICE);
    }
    all.sort_by_key(|it| (it.archived_because.is_none(), it.id));
    Ok(all.try_into().ok())
}

fn describe(plan: &ReplacementView) -> String {
    let cells = |entity: Option<&EntityView>| {
        let Some(entity) = entity else {
            return ["(no match)".into(), String::new(), String::new()];
        };
        let live = entity.live.as_ref();
        let key = live.map(|it| &it.key).or(entity.keys.first().map(|it| &it.key));
        let key = key.cloned().unwrap_or_else(|| entity.id.to_string());
        [entity.name.clone(), key, live.map_or_else(|| entity.kind.clone(), state)]
    };
    let pairs = plan.pairs.iter().map(|PairView { old, new }| (Some(old), Some(new)));
    let kept = plan.kept.iter().map(|old| (Some(old), None));
    let rows = pairs.chain(kept).chain(plan.added.iter().map(|new| (None, Some(new))));
    let rows = rows.map(|(old, new)| {
        let ([a, b, c], [d, e, f]) = (cells(old), cells(new));
        [a, b, c, d, e, f]
    });
    let mut text = table(["OLD", "KEY", "STATE", "NEW", "KEY", "STATE"], rows, "");
    text += "\n\nEach pair becomes one, with the old one's id and place, and both histories.\n";
    if !(plan.kept.is_empty() && plan.added.is_empty()) {
        text += "Those with no match stay as they are, under the joined device.\n";
    }
    text + "This cannot be undone."
}
