//! `add`, `rename`, `move`, `merge`, `remove` and the like, which work on any entity.

use anyhow::Result;
use reqwest::Method;
use serde_json::{Map, Value, json};

use super::client::Client;
use super::names::{Names, Purpose};
use crate::model::Json;
use crate::model::kind::{AREA, DEVICE, FLOOR};
use crate::space::EntityView;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make an entity that no connector feeds, such as a contact
    Add(New),
    /// Give an entity or a place a name of your own
    Rename {
        /// Its name, key or id
        entity: String,
        /// The new name [default: go back to the name that its source gives]
        name: Option<String>,
    },
    /// Put an entity or a place somewhere, whatever its source suggests
    Move {
        /// Its name, key or id
        entity: String,
        #[command(flatten)]
        to: Destination,
    },
    /// Join a new device or entity to the history of the one that it replaces, for good
    Replace(super::replace::Args),
    /// Have one entity stand for two that are the same, with all that is known of both
    Merge {
        /// The one that gives way: its name or id
        entity: String,
        /// The one that goes on
        into: String,
    },
    /// Undo a merge
    Unmerge {
        /// The one that gave way: its name or id
        entity: String,
    },
    /// Verify something, which makes it as reliable as what you entered yourself
    Vouch {
        /// An entity's name or id, or the id of a fact or a memory
        item: String,
    },
    /// Hide an entity, a place or a whole device, and stop recording it; also `forget`
    #[command(alias = "forget")]
    Remove {
        /// Its name, key or id
        entity: String,
    },
    /// Bring back what was removed
    Unforget {
        /// Its name, key or id
        entity: String,
    },
}

#[derive(clap::Args)]
pub struct New {
    /// One word, such as floor, area, device or contact
    pub kind: String,
    #[command(flatten)]
    pub placed: Placed,
    /// A contact's address, by which connectors know the same person
    #[arg(long)]
    pub email: Option<String>,
}

#[derive(clap::Args)]
pub struct Placed {
    /// What to call it
    name: String,
    /// The area that it is in
    #[arg(long)]
    area: Option<String>,
    /// The floor that it is on
    #[arg(long)]
    floor: Option<String>,
}

#[derive(clap::Args)]
#[group(required = true)]
pub struct Destination {
    /// Into this area; "" for none
    #[arg(long)]
    area: Option<String>,
    /// On to this floor; "" for none
    #[arg(long)]
    floor: Option<String>,
    /// Under this device; "" for none
    #[arg(long)]
    device: Option<String>,
}

pub async fn run(command: Command, client: &Client) -> Result<()> {
    match command {
        Command::Add(new) => add(new, client).await,
        Command::Rename { entity, name } => {
            let entity = patch(client, &entity, json!({ "name": name })).await?;
            client.print(&entity, |entity| format!("It is now called {}.", entity.name))
        }
        Command::Move { entity, to } => move_to(client, &entity, to).await,
        Command::Replace(args) => super::replace::run(args, client).await,
        Command::Merge { entity, into } => {
            let (id, into) = (client.id_of(&entity, None).await?, client.id_of(&into, None).await?);
            let one: EntityView = client
                .write(Method::POST, &["entities", &id, "merge"], &json!({ "into": into }))
                .await?;
            client.print(&one, |it| {
                format!("{} stands for both. `cairn unmerge {id}` undoes that.", it.name)
            })
        }
        Command::Unmerge { entity } => {
            let entity = post(client, &entity, "unmerge", Purpose::Restore).await?;
            client.print(&entity, |it| format!("{} ({}) stands alone again.", it.name, it.id))
        }
        Command::Vouch { item } => {
            let (sort, id) = client.item(&item, Purpose::Read).await?;
            anyhow::ensure!(
                sort != "suggestions",
                "that is a suggestion; `cairn suggestions keep` accepts it"
            );
            let verified: Json =
                client.write(Method::POST, &[sort, &id, "verify"], &json!({})).await?;
            client.print(&verified, |_| format!("Verified {id}."))
        }
        Command::Remove { entity } => {
            let entity = post(client, &entity, "forget", Purpose::Whole).await?;
            client.print(&entity, |it| {
                format!("Removed {}. `cairn unforget {}` undoes that.", with_parts(it), it.id)
            })
        }
        Command::Unforget { entity } => {
            let entity = post(client, &entity, "restore", Purpose::Restore).await?;
            client.print(&entity, |it| format!("Restored {}.", with_parts(it)))
        }
    }
}

pub async fn add(New { kind, placed, email }: New, client: &Client) -> Result<()> {
    let Placed { name, area, floor } = placed;
    let area = client.optional_id(area.as_deref(), Some(AREA)).await?;
    let floor = client.optional_id(floor.as_deref(), Some(FLOOR)).await?;
    let body = json!({ "kind": kind, "name": name, "area": area, "floor": floor, "email": email });
    let entity: EntityView = client.write(Method::POST, &["entities"], &body).await?;
    client.print(&entity, |entity| format!("The {kind} {} has the id {}.", entity.name, entity.id))
}

async fn move_to(client: &Client, entity: &str, to: Destination) -> Result<()> {
    let mut changes = Map::new();
    for (kind, place) in [(AREA, to.area), (FLOOR, to.floor), (DEVICE, to.device)] {
        let Some(place) = place else { continue };
        let place = Some(place.as_str()).filter(|place| !place.is_empty());
        changes.insert(kind.into(), client.optional_id(place, Some(kind)).await?.into());
    }
    let purpose = if changes.contains_key(DEVICE) { Purpose::Read } else { Purpose::Whole };
    let id = client.resolve_for(entity, None, purpose).await?.id.to_string();
    let entity = patch(client, &id, changes.into()).await?;
    let places: Vec<_> = [entity.floor, entity.area, entity.device].into_iter().flatten().collect();
    let names = Names::of_ids(client, places.clone()).await?;
    let path: Vec<String> = places.into_iter().map(|place| names.of(Some(place))).collect();
    client.print(&entity, |it| {
        format!(
            "{}: {}",
            it.name,
            if path.is_empty() { "no place".into() } else { path.join(" > ") }
        )
    })
}

async fn patch(client: &Client, entity: &str, changes: Value) -> Result<EntityView> {
    client.write(Method::PATCH, &["entities", &client.id_of(entity, None).await?], &changes).await
}

async fn post(
    client: &Client,
    entity: &str,
    verb: &str,
    purpose: Purpose<'_>,
) -> Result<EntityView> {
    let id = client.resolve_for(entity, None, purpose).await?.id.to_string();
    client.write(Method::POST, &["entities", &id, verb], &json!({})).await
}

/// A device goes, and comes back, with its entities.
fn with_parts(entity: &EntityView) -> String {
    let parts = if entity.kind == DEVICE { " and its entities" } else { "" };
    format!("{}{parts}", entity.name)
}
