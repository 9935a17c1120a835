//! From what a person types to an entity, and from an id back to a name.

use std::collections::BTreeMap;

use anyhow::{Result, bail};

use super::client::Client;
use crate::model::kind::DEVICE;
use crate::model::{Id, Status};
use crate::space::{EntityView, KeyView, fold};

const SUGGESTIONS_MAX: usize = 5;

/// What a name is wanted for, which tells apart a device and those of its entities that share it.
#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    Read,
    Act(&'a str),
    /// To move or remove it: the device, with all that is in it.
    Whole,
    /// The same, among what has been removed.
    Restore,
}

/// The names of the entities that have been asked about.
#[derive(Default)]
pub struct Names(BTreeMap<Id, String>);

impl Names {
    pub async fn of_ids(client: &Client, ids: impl IntoIterator<Item = Id>) -> Result<Names> {
        let mut names = Names::default();
        for id in ids {
            names.learn(client, id).await?;
        }
        Ok(names)
    }

    pub async fn learn(&mut self, client: &Client, id: Id) -> Result<()> {
        if let std::collections::btree_map::Entry::Vacant(slot) = self.0.entry(id) {
            // It may have been erased, or be out of the token's sight.
            let entity: Option<EntityView> =
                client.get_if_there(&["entities", &id.to_string()]).await?;
            slot.insert(entity.map_or(id.to_string(), |entity| entity.name));
        }
        Ok(())
    }

    pub fn of(&self, id: Option<Id>) -> String {
        id.and_then(|id| self.0.get(&id).cloned()).unwrap_or_default()
    }
}

impl Client {
    pub async fn entity(&self, id: Id) -> Result<EntityView> {
        self.get(&["entities", &id.to_string()], &[]).await
    }

    /// The list that has a fact's or a suggestion's id, or an entity's name, and the id there.
    pub async fn item(&self, text: &str, purpose: Purpose<'_>) -> Result<(&'static str, String)> {
        for sort in
            ["facts", "suggestions", "documents"].into_iter().filter(|_| Id::parse(text).is_some())
        {
            if self.get_if_there::<serde::de::IgnoredAny>(&[sort, text]).await?.is_some() {
                return Ok((sort, text.into()));
            }
        }
        Ok(("entities", self.resolve_for(text, None, purpose).await?.id.to_string()))
    }

    /// Takes an id, a name, `kind:name`, a key or `connector/key`. Only a whole match counts, since
    /// a guess could switch the wrong thing.
    pub async fn resolve(&self, text: &str, kind: Option<&str>) -> Result<EntityView> {
        self.resolve_for(text, kind, Purpose::Read).await
    }

    pub async fn resolve_for(
        &self,
        text: &str,
        kind: Option<&str>,
        purpose: Purpose<'_>,
    ) -> Result<EntityView> {
        if let Ok(id) = text.parse()
            && let Ok(entity) = self.entity(id).await
        {
            return Ok(entity);
        }
        let mut statuses = [Status::Active, Status::Archived, Status::Forgotten];
        if matches!(purpose, Purpose::Restore) {
            statuses.reverse();
        }
        let qualified = text.split_once(':').filter(|_| kind.is_none());
        let readings = [Some((kind, text)), qualified.map(|(kind, name)| (Some(kind), name))];
        let mut similar = Vec::new();
        for status in statuses {
            for (kind, name) in readings.into_iter().flatten() {
                let (matches, others) = self.called(name, kind, status).await?;
                let mut matches = likeliest(matches, purpose);
                match matches.len() {
                    0 => similar.extend(others),
                    1 => return Ok(matches.remove(0)),
                    _ => bail!(
                        "{text:?} could be any of these, so give its id, or KIND:NAME:{}",
                        list(&matches)
                    ),
                }
            }
        }
        if kind.is_none_or(|kind| kind == DEVICE)
            && let Some(device) = self.device_with_key(text).await?
        {
            return Ok(device);
        }
        let hint = if similar.is_empty() {
            String::new()
        } else {
            format!(". Perhaps one of these:{}", list(&similar))
        };
        bail!("there is no {} called {text:?}{hint}", kind.unwrap_or("entity"))
    }

    /// An entity with the same key comes first, so this is asked last.
    async fn device_with_key(&self, text: &str) -> Result<Option<EntityView>> {
        let is_it = |it: &KeyView| it.key == text || format!("{}/{}", it.connector, it.key) == text;
        for status in [Status::Active, Status::Archived, Status::Forgotten] {
            let status = super::output::word(&status);
            let filters = [("kind", Some(DEVICE.into())), ("status", Some(status))];
            let mut devices: Vec<EntityView> = self.all(&["entities"], &filters).await?;
            devices.retain(|device| device.keys.iter().any(is_it));
            match devices.len() {
                0 => {}
                1 => return Ok(devices.pop()),
                _ => bail!("{text:?} could be any of these, so give its id:{}", list(&devices)),
            }
        }
        Ok(None)
    }

    /// Those with this name, or else with this key, and those that are only like it.
    async fn called(
        &self,
        text: &str,
        kind: Option<&str>,
        status: Status,
    ) -> Result<(Vec<EntityView>, Vec<EntityView>)> {
        let filters = [
            ("q", Some(text.split_once('/').map_or(text, |(_, key)| key).into())),
            ("kind", kind.map(String::from)),
            ("status", Some(super::output::word(&status))),
        ];
        let found: Vec<EntityView> = self.all(&["entities"], &filters).await?;
        let (named, others): (Vec<_>, Vec<_>) =
            found.into_iter().partition(|entity| fold(&entity.name) == fold(text));
        let (keyed, others) = others.into_iter().partition(|entity| has_key(entity, text));
        Ok((if named.is_empty() { keyed } else { named }, others))
    }

    pub async fn id_of(&self, text: &str, kind: Option<&str>) -> Result<String> {
        Ok(self.resolve(text, kind).await?.id.to_string())
    }

    pub async fn optional_id(
        &self,
        text: Option<&str>,
        kind: Option<&str>,
    ) -> Result<Option<String>> {
        let Some(text) = text else { return Ok(None) };
        self.id_of(text, kind).await.map(Some)
    }
}

/// Chooses only within one device. Two things with one name are for the user to tell apart.
fn likeliest(mut matches: Vec<EntityView>, purpose: Purpose) -> Vec<EntityView> {
    let devices = Vec::from_iter(matches.iter().filter(|it| it.kind == DEVICE).map(|it| it.id));
    // What was removed with its device is in none.
    let removed_with = devices.first().filter(|_| matches!(purpose, Purpose::Restore));
    let whole = |it: &EntityView| match it.device.or(removed_with.copied()) {
        Some(device) if it.kind != DEVICE => device,
        _ => it.id,
    };
    if matches.windows(2).any(|pair| whole(&pair[0]) != whole(&pair[1])) {
        return matches;
    }
    let rank = |it: &EntityView| {
        let is_unfit = match purpose {
            Purpose::Read => false,
            Purpose::Act(action) => !it.actions.iter().any(|own| own == action),
            Purpose::Whole | Purpose::Restore => it.kind != DEVICE,
        };
        // A battery's level says more than that it is low.
        (is_unfit, it.kind == DEVICE, it.category.is_some(), it.kind == "binary_sensor")
    };
    let best = matches.iter().map(rank).min();
    matches.retain(|entity| Some(rank(entity)) == best);
    matches
}

fn has_key(entity: &EntityView, text: &str) -> bool {
    let Some(live) = &entity.live else { return false };
    live.key == text
        || live
            .connector
            .as_ref()
            .is_some_and(|connector| format!("{connector}/{}", live.key) == text)
}

fn list(entities: &[EntityView]) -> String {
    let line = |entity: &EntityView| {
        let key = entity.live.as_ref().map(|it| &it.key).or(entity.keys.first().map(|it| &it.key));
        let key = key.map(|key| format!("  {key}")).unwrap_or_default();
        format!("\n  {}  {} ({}){key}", entity.id, entity.name, entity.kind)
    };
    entities.iter().take(SUGGESTIONS_MAX).map(line).collect()
}
