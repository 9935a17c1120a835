//! Which entities an action is for: the one named, or all that fit in a place.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::reach::{control_needed, kind_to_ask, without_grouped};
use super::{Graph, Refusal, Scope, Sight};
use crate::model::kind::{AREA, DEVICE, FLOOR};
use crate::model::{AsOf, Control, Data, Entity, Id, Text};

pub struct Wish {
    pub entity: Id,
    pub action: Text,
    pub data: Data,
    /// In a place, only entities of this kind are meant. Some are reached in no other way.
    pub kind: Option<Text>,
}

/// Each entity, with the arguments in the types that it takes.
pub type Targets = Vec<(Arc<Entity>, Data)>;

impl Graph {
    /// In a place, what the caller may not see or control is passed over.
    pub fn targets(
        &self,
        wish: &Wish,
        as_of: AsOf,
        (scope, control): (&Scope, Control),
    ) -> Result<Targets, Refusal> {
        let sight = self.sight(scope, as_of);
        let named = self.entity(wish.entity).filter(|named| sight.all_of(named));
        let named = named
            .ok_or_else(|| Refusal::NotFound(format!("there is no entity {}", wish.entity)))?;
        let name = named.name();
        if named.forgotten {
            return Err(Refusal::NotFound(format!("{name:?} has been removed")));
        }
        if named.archived.is_some() {
            return Err(Refusal::Conflict(format!("{name:?} is archived: its source dropped it")));
        }
        let in_place = is_place(named) && named.abilities().is_empty();
        let entities = match (in_place, &wish.kind) {
            (true, _) => self.targets_in(named, wish, as_of, sight),
            (false, None) => fit(named, wish).map(|data| vec![(named.clone(), data)]),
            (false, Some(_)) => Err("kind: is only for an area, a floor or a device".into()),
        };
        let mut entities = entities.map_err(Refusal::Invalid)?;
        entities.retain(|(entity, _)| control >= control_needed(entity));
        match entities.is_empty() {
            true => Err(Refusal::Forbidden(format!(
                "acting on {name:?} needs a token with control `all`"
            ))),
            false => Ok(entities),
        }
    }

    fn targets_in(
        &self,
        place: &Entity,
        wish: &Wish,
        as_of: AsOf,
        sight: Sight,
    ) -> Result<Targets, String> {
        let takes_it = |entity: &&Arc<Entity>| {
            entity.abilities().iter().any(|ability| ability.name == wish.action)
                && sight.all_of(entity)
        };
        let takers = Vec::from_iter(self.controls_in(place.id, as_of).filter(takes_it));
        let (mut found, mut complaint) = (Vec::new(), None);
        for entity in takers.iter().copied().filter(|entity| wish.is_for(entity)) {
            match fit(entity, wish) {
                Ok(data) => found.push((entity.clone(), data)),
                Err(why) => complaint = Some(format!("{why}, for {:?}", entity.name())),
            }
        }
        if found.is_empty() {
            return Err(complaint.unwrap_or_else(|| why_none(place, wish, &takers)));
        }
        Ok(without_grouped(found))
    }
}

/// `takers` are all in the place that take the action.
fn why_none(place: &Entity, wish: &Wish, takers: &[&Arc<Entity>]) -> String {
    let (place, action) = (place.name(), &wish.action);
    let kinds = BTreeSet::from_iter(takers.iter().map(|entity| kind_to_ask(entity)));
    let kinds = Vec::from_iter(kinds).join(" or ");
    match &wish.kind {
        _ if takers.is_empty() => format!("action: nothing in {place:?} takes {action:?}"),
        Some(kind) => format!("kind: no {kind:?} in {place:?} takes {action}; give {kinds}"),
        None => {
            format!("kind: is needed for {action} to reach anything in {place:?}; give {kinds}")
        }
    }
}

fn is_place(entity: &Entity) -> bool {
    matches!(entity.kind(), AREA | FLOOR | DEVICE)
}

fn fit(entity: &Entity, wish: &Wish) -> Result<Data, String> {
    let abilities = entity.abilities();
    if let Some(ability) = abilities.iter().find(|ability| ability.name == wish.action) {
        return ability.check(&wish.data);
    }
    let names: Vec<&str> = abilities.iter().map(|ability| ability.name.as_str()).collect();
    Err(match (&names[..], &entity.description.read_only) {
        ([], Some(why)) => format!("{:?} takes no actions: {why}", entity.name()),
        ([], None) => format!("{:?} takes no actions", entity.name()),
        _ => format!("action: {:?} is not one of {}", wish.action, names.join(", ")),
    })
}
