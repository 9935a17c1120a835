//! What an action on a place reaches: what a person who says "turn the room off" has in mind.

use std::sync::Arc;

use foldhash::HashSet;
use serde::Deserialize;

use super::{Graph, Targets, Wish};
use crate::model::{AsOf, Control, Entity, Id, Text};

/// Many kinds take these, so they do not tell which is meant.
const SWITCHING: [&str; 3] = ["turn_on", "turn_off", "toggle"];

/// To switch one of these is to make a noise, to run a routine, to change a mode of the home, to
/// move something or to leave a house unheated.
const NOT_SWITCHED: &str = "siren scene script automation helper input_boolean cover valve \
    climate water_heater";

/// These let people in, or would do something different to each entity that takes them.
const NOT_IN_BULK: &str = "unlock open alarm_disarm alarm_trigger press trigger install \
    set_value select_option send_command reset";

/// Classes of cover that are ways in.
const ENTRANCES: [&str; 3] = ["garage", "gate", "door"];

const GUARDED: [&str; 3] = ["lock", "alarm_control_panel", "siren"];

impl Graph {
    /// Settings, such as a child lock, are left out whatever is asked for.
    pub(super) fn controls_in(&self, place: Id, as_of: AsOf) -> impl Iterator<Item = &Arc<Entity>> {
        self.entities.values().filter(move |entity| {
            let is_inside = || {
                let at = self.placement(entity.id, as_of, &|place| self.is_remembered(place));
                [at.device, at.area, at.floor].contains(&Some(place))
            };
            let description = &entity.description;
            let is_hidden = description.hidden && entity.bindings.iter().any(|it| it.mirrored);
            entity.is_active()
                && (description.category.is_none() && !description.minor && !is_hidden)
                && (entity.helper.is_some() || !description.actions.is_empty())
                && is_inside()
        })
    }
}

impl Wish {
    pub(super) fn is_for(&self, entity: &Entity) -> bool {
        let (kind, is_in) =
            (kind_to_ask(entity), |list: &str, word| list.split(' ').any(|it| it == word));
        match &self.kind {
            Some(wanted) => wanted == kind,
            None if SWITCHING.contains(&self.action.as_str()) && is_in(NOT_SWITCHED, kind) => false,
            None => !ENTRANCES.contains(&kind) && !is_in(NOT_IN_BULK, self.action.as_str()),
        }
    }
}

/// The word by which a wish asks for it. Whoever opens the blinds does not mean the garage.
pub(super) fn kind_to_ask(entity: &Entity) -> &str {
    // Many sirens are announced as a switch, with nothing but the name to tell.
    let sounds = || {
        let last = entity.description.name.rsplit([' ', '_']).next().unwrap_or_default();
        ["siren", "alarm"].iter().any(|word| last.eq_ignore_ascii_case(word))
    };
    match (entity.kind(), entity.description.class.as_deref()) {
        ("cover", Some(class)) if ENTRANCES.contains(&class) => class,
        ("switch", _) if sounds() => "siren",
        (kind, _) => kind,
    }
}

/// What lets people in, or sounds or silences an alarm, takes a grant of its own.
pub(super) fn control_needed(entity: &Entity) -> Control {
    let kind = kind_to_ask(entity);
    let is_guarded = ENTRANCES.contains(&kind) || GUARDED.contains(&kind);
    if is_guarded { Control::All } else { Control::Devices }
}

/// What a mirrored entity's attributes say of groups.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Grouping {
    entity_id: Text,
    members: Vec<Text>,
}

/// A group passes an action on to its members, and a second `toggle` would undo the first.
pub(super) fn without_grouped(targets: Targets) -> Targets {
    let grouping = |entity: &Entity| {
        let is_mirrored = entity.binding().is_some_and(|binding| binding.mirrored);
        let attributes = entity.live.attributes.as_ref().filter(|_| is_mirrored);
        attributes.and_then(|it| it.parse::<Grouping>().ok()).unwrap_or_default()
    };
    let groupings = Vec::from_iter(targets.iter().map(|(entity, _)| grouping(entity)));
    let members = groupings
        .iter()
        .flat_map(|group| group.members.iter().filter(move |member| **member != group.entity_id));
    let grouped = HashSet::from_iter(members);
    let free = targets.into_iter().zip(&groupings).filter(|it| !grouped.contains(&it.1.entity_id));
    free.map(|(target, _)| target).collect()
}
