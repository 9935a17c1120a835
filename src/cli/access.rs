//! What a token or a conversation may read, as it is typed and as it is shown.

use anyhow::Result;
use serde_json::{Value, json};

use super::client::Client;
use super::names::Names;
use super::output::word;
use super::source::ORIGINS;
use crate::model::kind::AREA;
use crate::model::{Access, Id};

#[derive(clap::Args)]
pub struct Args {
    /// It reads everything, or nothing
    #[arg(long, value_parser = ["full", "none"], conflicts_with_all = ["areas", "origins", "connectors"])]
    memory: Option<String>,
    /// It reads only what is in this area. Give it again for more
    #[arg(long = "area", value_name = "AREA")]
    areas: Vec<String>,
    /// It reads only what has this origin
    #[arg(long = "origin", value_name = "ORIGIN", value_parser = ORIGINS)]
    origins: Vec<String>,
    /// It reads only what this connector feeds
    #[arg(long = "connector", value_name = "NAME")]
    connectors: Vec<String>,
}

impl Args {
    /// None if nothing was given.
    pub async fn json(&self, client: &Client) -> Result<Option<Value>> {
        let mut areas = Vec::new();
        for area in &self.areas {
            areas.push(client.id_of(area, Some(AREA)).await?);
        }
        let lists =
            [&areas, &self.origins, &self.connectors].map(|it| (!it.is_empty()).then_some(it));
        let mode = self.memory.as_deref().or(lists.iter().flatten().next().map(|_| "restricted"));
        let [areas, origins, connectors] = lists;
        Ok(mode.map(|mode| json!({ "mode": mode, "areas": areas, "origins": origins, "connectors": connectors })))
    }
}

pub fn areas(access: &Access) -> impl Iterator<Item = Id> {
    access.areas.iter().flatten().copied()
}

pub fn summary(access: &Access, names: &Names) -> String {
    let lists = [
        (
            "areas",
            access
                .areas
                .as_ref()
                .map(|all| Vec::from_iter(all.iter().map(|it| names.of(Some(*it))))),
        ),
        ("origins", access.origins.as_ref().map(|all| all.iter().map(word).collect())),
        ("connectors", access.connectors.as_ref().map(|all| all.iter().map(word).collect())),
    ];
    let lists =
        lists.into_iter().filter_map(|(name, list)| Some(format!("{name}: {}", list?.join(", "))));
    if access.has_lists() { Vec::from_iter(lists).join("; ") } else { word(&access.mode) }
}
