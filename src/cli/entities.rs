use anyhow::Result;

use super::client::Client;
use super::names::Names;
use super::output::{no_match, state, table};
use super::time::Typed;
use crate::model::kind;
use crate::space::{EntityView, KindView};

#[derive(clap::Args)]
pub struct Args {
    /// Words that are all in its name or key
    words: Vec<String>,
    /// Only this kind. Floors, areas and devices are listed only when asked for this way
    #[arg(long)]
    kind: Option<String>,
    /// Only physical or only virtual kinds
    #[arg(long, value_parser = ["physical", "virtual"])]
    nature: Option<String>,
    /// Only what this connector feeds
    #[arg(long)]
    connector: Option<String>,
    /// Only what is in this area
    #[arg(long)]
    area: Option<String>,
    /// Only what is on this floor
    #[arg(long)]
    floor: Option<String>,
    /// Only the parts of this device
    #[arg(long)]
    device: Option<String>,
    /// Only what has this state
    #[arg(long, allow_hyphen_values = true)]
    state: Option<String>,
    /// Only what has this relationship, such as installed_by:Alice
    #[arg(long, value_name = "PREDICATE:ENTITY")]
    fact: Option<String>,
    /// What to list in place of the active ones
    #[arg(long, value_parser = ["active", "archived", "forgotten"])]
    status: Option<String>,
    #[command(flatten)]
    when: When,
}

#[derive(clap::Args)]
pub struct When {
    /// As it was at this time: 2027-03-14, "2027-03-14 09:30", or 2h for two hours ago
    #[arg(long, value_name = "TIME")]
    at: Option<Typed>,
    /// Going only by what had been recorded by this time
    #[arg(long, value_name = "TIME")]
    known_at: Option<Typed>,
}

impl When {
    pub fn query(&self) -> [(&'static str, Option<String>); 2] {
        [("valid_at", &self.at), ("known_at", &self.known_at)]
            .map(|(name, time)| (name, time.as_ref().map(Typed::to_string)))
    }
}

pub async fn run(args: Args, client: &Client) -> Result<()> {
    let shows_places = args.kind.is_some() || args.status.is_some();
    let fact = match args.fact.as_ref().and_then(|fact| fact.split_once(':')) {
        Some((predicate, object)) => {
            Some(format!("{predicate}:{}", client.id_of(object, None).await?))
        }
        None => args.fact,
    };
    let filters = [
        ("fact", fact),
        ("q", Some(args.words.join(" "))),
        ("kind", args.kind.clone()),
        ("nature", args.nature),
        ("connector", args.connector),
        ("area", client.optional_id(args.area.as_deref(), Some(kind::AREA)).await?),
        ("floor", client.optional_id(args.floor.as_deref(), Some(kind::FLOOR)).await?),
        ("device", client.optional_id(args.device.as_deref(), Some(kind::DEVICE)).await?),
        ("state", args.state),
        ("status", args.status),
    ];
    let mut entities: Vec<EntityView> =
        client.all(&["entities"], &[&filters[..], &args.when.query()].concat()).await?;
    entities
        .retain(|entity| shows_places || entity.live.is_some() || !super::places::is_place(entity));
    let hint = match args.kind.filter(|_| entities.is_empty()) {
        Some(kind) => kind_hint(client, &kind).await?,
        None => String::new(),
    };
    print(client, entities, &(no_match("entity", &args.words) + &hint)).await
}

/// For a slip such as `lights`.
async fn kind_hint(client: &Client, kind: &str) -> Result<String> {
    let kinds: Vec<KindView> = client.all(&["kinds"], &[]).await?;
    let in_use = Vec::from_iter(kinds.iter().filter(|it| it.entities > 0).map(|it| &*it.name));
    let is_slip = !in_use.is_empty() && kinds.iter().all(|it| it.name != kind);
    Ok(if is_slip {
        format!(" The kinds in use are {}.", in_use.join(", "))
    } else {
        String::new()
    })
}

pub async fn print(client: &Client, mut entities: Vec<EntityView>, if_none: &str) -> Result<()> {
    entities.sort_by_cached_key(|entity| entity.name.to_lowercase());
    let names = Names::of_ids(client, entities.iter().filter_map(|entity| entity.area)).await?;
    let row = |entity: &EntityView| {
        let kind =
            entity.helper.as_ref().and_then(|helper| helper.parse::<crate::model::Helper>().ok());
        let kind = kind.map_or_else(
            || entity.kind.clone(),
            |helper| format!("{} helper", super::output::word(&helper.kind)),
        );
        let connector = entity.live.as_ref().and_then(|live| live.connector.clone());
        let connector = connector.or(entity.joined_from.clone()).unwrap_or_default();
        let joined = if entity.joined_from.is_some() { "(joined)" } else { "" };
        [
            entity.name.clone(),
            entity.live.as_ref().map_or(joined.into(), state),
            kind,
            names.of(entity.area),
            connector,
            entity.id.to_string(),
        ]
    };
    client.print(&entities, |entities| {
        table(
            ["NAME", "STATE", "KIND", "AREA", "CONNECTOR", "ID"],
            entities.iter().map(row),
            if_none,
        )
    })
}
