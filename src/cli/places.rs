use std::collections::BTreeMap;

use anyhow::Result;

use super::client::Client;
use super::edit;
use super::output::table;
use crate::model::Id;
use crate::model::kind::{AREA, FLOOR, PLACES};
use crate::space::EntityView;

#[derive(clap::Args)]
#[command(after_help = "`cairn rename`, `cairn move` and `cairn remove` work on places too.")]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Make a floor, an area or a device
    Add {
        /// What sort of place it is. A room is an area
        #[arg(value_parser = PLACES)]
        kind: String,
        #[command(flatten)]
        placed: edit::Placed,
    },
}

pub fn is_place(entity: &EntityView) -> bool {
    PLACES.contains(&entity.kind.as_str())
}

pub async fn run(args: Args, client: &Client) -> Result<()> {
    match args.command {
        Some(Command::Add { kind, placed }) => {
            edit::add(edit::New { kind, placed, email: None }, client).await
        }
        None => list(client).await,
    }
}

async fn list(client: &Client) -> Result<()> {
    let all: Vec<EntityView> = client.all(&["entities"], &[]).await?;
    let (mut places, others): (Vec<_>, Vec<_>) = all.into_iter().partition(is_place);
    places.sort_by_cached_key(|place| {
        (place.kind != FLOOR, place.kind != AREA, place.name.to_lowercase())
    });
    let mut members: BTreeMap<Id, usize> = BTreeMap::new();
    for place in
        others.iter().flat_map(|entity| [entity.device, entity.area, entity.floor]).flatten()
    {
        *members.entry(place).or_default() += 1;
    }
    let row = |(depth, place): (usize, &EntityView)| {
        let members = members.get(&place.id).unwrap_or(&0).to_string();
        [
            format!("{}{}", "  ".repeat(depth), place.name),
            place.kind.clone(),
            members,
            place.id.to_string(),
        ]
    };
    let if_none = "There are no places. `cairn places add area Kitchen` makes one.";
    client.print(&places, |places| {
        table(
            ["PLACE", "KIND", "ENTITIES", "ID"],
            tree(places, None, 0).into_iter().map(row),
            if_none,
        )
    })
}

/// The places within `parent`, each followed by its own, with their depths.
fn tree(places: &[EntityView], parent: Option<Id>, depth: usize) -> Vec<(usize, &EntityView)> {
    let children = places.iter().filter(|place| place.area.or(place.floor) == parent);
    let within = |place: &EntityView| {
        if matches!(&*place.kind, FLOOR | AREA) {
            tree(places, Some(place.id), depth + 1)
        } else {
            Vec::new()
        }
    };
    children.flat_map(|place| [(depth, place)].into_iter().chain(within(place))).collect()
}
