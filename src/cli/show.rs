use anyhow::Result;
use serde::Serialize;

use super::client::Client;
use super::entities::When;
use super::names::Names;
use super::output::{state, table, time, word};
use super::{facts, source};
use crate::model::{Argument, kind};
use crate::space::{EntityView, FactView, KeyView, LiveView};

#[derive(clap::Args)]
pub struct Args {
    /// Its name, key or id
    entity: String,
    #[command(flatten)]
    when: When,
}

#[derive(Serialize)]
struct Shown<'a> {
    #[serde(flatten)]
    entity: &'a EntityView,
    facts: &'a [FactView],
}

pub async fn run(args: Args, client: &Client) -> Result<()> {
    let (id, when) = (client.id_of(&args.entity, None).await?, args.when.query());
    let entity: EntityView = client.get(&["entities", &id], &when).await?;
    let mut facts: Vec<FactView> =
        client.all(&["facts"], &[&when[..], &[("entity", Some(id))]].concat()).await?;
    facts.sort_by_key(|fact| fact.subject != entity.id);
    // Its places are shown above, as they work out.
    facts.retain(|fact| {
        fact.subject != entity.id || !kind::PLACES.contains(&fact.predicate.as_str())
    });
    let others =
        [entity.device, entity.area, entity.floor, entity.merged_into].into_iter().flatten();
    let others = others.chain(entity.merged.iter().copied());
    let names = Names::of_ids(client, others.chain(facts.iter().flat_map(facts::ends))).await?;
    client.print(&Shown { entity: &entity, facts: &facts }, |_| {
        let facts = if facts.is_empty() {
            String::new()
        } else {
            format!("\n\n{}", facts::summary(&facts, &names))
        };
        describe(&entity, &names) + &facts
    })
}

fn describe(entity: &EntityView, names: &Names) -> String {
    let reason =
        entity.archived_because.map(|reason| format!(" ({})", word(&reason))).unwrap_or_default();
    let named = |id| format!("{} ({id})", names.of(Some(id)));
    let origin = entity.source.as_ref().filter(|_| entity.live.is_none());
    let mut fields = vec![
        ("name".into(), entity.name.clone()),
        ("id".into(), entity.id.to_string()),
        ("kind".into(), format!("{} ({})", entity.kind, word(&entity.nature))),
        ("status".into(), word(&entity.status) + &reason),
        ("keys".into(), keys(&entity.keys)),
        ("email".into(), entity.emails.join(", ")),
        ("phone".into(), entity.phones.join(", ")),
        ("handles".into(), entity.handles.join(", ")),
        ("merged into".into(), entity.merged_into.map(named).unwrap_or_default()),
        ("merged".into(), Vec::from_iter(entity.merged.iter().copied().map(named)).join(", ")),
        (
            "origin".into(),
            origin.map(|it| source::summary(it, entity.verified_at)).unwrap_or_default(),
        ),
        ("device".into(), names.of(entity.device)),
        ("area".into(), names.of(entity.area)),
        ("floor".into(), names.of(entity.floor)),
        ("helper".into(), entity.helper.as_ref().map(ToString::to_string).unwrap_or_default()),
        ("class".into(), entity.class.clone().unwrap_or_default()),
        ("category".into(), entity.category.as_ref().map(word).unwrap_or_default()),
        ("read only".into(), entity.read_only_because.clone().unwrap_or_default()),
        ("actions".into(), entity.actions.join(", ")),
    ];
    for (action, arguments) in &entity.arguments {
        let mut label = format!("  {action}");
        fields.extend(arguments.iter().map(|it| (std::mem::take(&mut label), argument(it))));
    }
    fields.extend(entity.live.iter().flat_map(live_fields));
    table(["", ""], fields.into_iter().filter(|(_, value)| !value.is_empty()).map(Into::into), "")
}

/// Such as `brightness: integer from 0 to 255, optional`.
fn argument(argument: &Argument) -> String {
    let Argument { name, kind, min, max, options, .. } = argument;
    let mut text = match argument.length {
        _ if !options.is_empty() => format!("{name}: {}", options.join(" | ")),
        Some(length) => format!("{name}: {length} numbers"),
        None => format!("{name}: {}", word(kind)),
    };
    text.extend(min.iter().map(|min| format!(" from {min}")));
    text.extend(max.iter().map(|max| format!(" to {max}")));
    text + if argument.required { "" } else { ", optional" }
}

fn keys(keys: &[KeyView]) -> String {
    Vec::from_iter(keys.iter().map(|it| format!("{}/{}", it.connector, it.key))).join(", ")
}

fn live_fields(live: &LiveView) -> Vec<(String, String)> {
    let words = |words: Vec<String>| words.join(", ");
    let fields = [
        (
            "source",
            live.connector
                .as_ref()
                .map(|connector| format!("{connector}/{}", live.key))
                .unwrap_or_default(),
        ),
        ("standby", keys(&live.standby)),
        ("state", state(live)),
        ("since", live.since.map(time).unwrap_or_default()),
        ("flags", words(live.flags.iter().map(word).collect())),
        ("unavailable", words(live.unavailable_because.iter().map(word).collect())),
        ("last heard", live.last_heard.map(time).unwrap_or_default()),
    ];
    let attributes = live
        .attributes
        .parse::<std::collections::BTreeMap<String, crate::model::Json>>()
        .unwrap_or_default();
    let attributes =
        attributes.into_iter().map(|(name, value)| (format!("  {name}"), value.to_string()));
    fields.into_iter().map(|(name, value)| (name.into(), value)).chain(attributes).collect()
}
