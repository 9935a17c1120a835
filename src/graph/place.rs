//! Where an entity is. Places are facts in two layers: the user's choice, and under it the
//! suggestions of connectors.

use super::command::invalid;
use super::{Draft, Graph, Refusal, handle};
use crate::model::kind::{AREA, DEVICE, FLOOR, PLACES};
use crate::model::{AsOf, Claim, Entity, Id, Profile, Timestamp};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Placement {
    pub device: Option<Id>,
    pub area: Option<Id>,
    pub floor: Option<Id>,
}

impl Graph {
    /// `exists` tells whether a place had not been removed at that time.
    pub fn placement(&self, id: Id, as_of: AsOf, exists: &dyn Fn(Id) -> bool) -> Placement {
        // The user's choice for a device outranks a suggestion for one of its entities.
        let place = |subjects: &[Option<Id>], predicate| {
            let layer = |chosen| {
                let mut subjects = subjects.iter().flatten();
                subjects.find_map(|subject| self.place_in_layer(*subject, predicate, chosen, as_of))
            };
            layer(true).or_else(|| layer(false)).flatten().filter(|place| exists(*place))
        };
        let device = place(&[Some(id)], DEVICE);
        let area = place(&[Some(id), device], AREA);
        let floor = place(&[area], FLOOR).or_else(|| place(&[Some(id), device], FLOOR));
        Placement { device, area, floor }
    }

    /// Some(None) is a layer that says "nowhere".
    fn place_in_layer(
        &self,
        subject: Id,
        predicate: &str,
        chosen: bool,
        as_of: AsOf,
    ) -> Option<Option<Id>> {
        self.facts_on(subject, predicate)
            .filter(|fact| fact.source.connector.is_none() == chosen)
            .filter(|fact| fact.holds(as_of))
            .max_by_key(|fact| (fact.valid_from, fact.id))
            .map(|fact| fact.claim.object)
    }

    pub fn is_remembered(&self, id: Id) -> bool {
        self.entity(id).is_some_and(|entity| !entity.forgotten)
    }
}

impl Draft<'_> {
    pub(super) fn placement(&self, id: Id) -> Placement {
        self.graph.placement(id, self.present(), &|place| self.graph.is_remembered(place))
    }

    pub(super) fn check_place(
        &self,
        subject: Id,
        predicate: &str,
        place: Id,
    ) -> Result<(), Refusal> {
        let refuse = |problem| Err(invalid(predicate)(problem));
        let Some(place) = self.graph.entity(place).filter(|place| !place.forgotten) else {
            return refuse(format!("there is no {predicate} {place}"));
        };
        if place.kind() != predicate {
            return refuse(format!("{:?} is of kind {}", place.name(), place.kind()));
        }
        let level = |kind| PLACES.iter().position(|place| *place == kind);
        let subject = self.known(subject);
        if level(subject.kind()) >= level(predicate) {
            return refuse(format!("an entity of kind {} cannot have one", subject.kind()));
        }
        Ok(())
    }

    pub(super) fn set_place(
        &mut self,
        subject: Id,
        predicate: &str,
        to: Option<Id>,
        at: Timestamp,
    ) {
        self.replace_facts(subject, predicate, vec![Claim::link(subject, predicate, to)], at);
    }

    /// The place of this name that the user would see, on this floor if it is an area.
    pub(super) fn place_named(&self, kind: &str, name: &str, floor: Option<Id>) -> Option<&Entity> {
        let name = handle::fold(name);
        let on_floor = |place: &Entity| {
            floor.is_none() || self.placement(place.id).floor.is_none_or(|own| Some(own) == floor)
        };
        let places = self.graph.entities.values().map(|place| &**place);
        let mut places = places.filter(|place| place.kind() == kind && !place.forgotten);
        places.find(|place| handle::fold(place.name()) == name && on_floor(place))
    }

    /// Files a connector's suggestions of area and floor. What it leaves out stays as it is.
    pub(super) fn suggest_place(&mut self, id: Id, profile: &Profile, at: Timestamp) {
        let floor = profile
            .floor
            .as_ref()
            .map(|name| self.find_or_create(FLOOR, name, handle::place(FLOOR, name), at));
        let Some(name) = &profile.area else {
            if floor.is_some() {
                self.set_place(id, FLOOR, floor, at);
            }
            return;
        };
        let area = self.suggested_area(name, profile.floor.as_deref(), floor, at);
        if floor.is_some() && self.suggested(area, FLOOR).is_none() {
            self.set_place(area, FLOOR, floor, at);
        }
        // A device goes with the first entity that names an area, and follows it when it moves.
        if let Some(device) = self.suggested(id, DEVICE) {
            let device_area = self.suggested(device, AREA);
            if device_area.is_none() || device_area == self.suggested(id, AREA) {
                self.set_place(device, AREA, Some(area), at);
            }
        }
        self.set_place(id, AREA, Some(area), at);
    }

    /// A bathroom on each floor is two areas.
    fn suggested_area(
        &mut self,
        name: &str,
        floor_name: Option<&str>,
        floor: Option<Id>,
        at: Timestamp,
    ) -> Id {
        let area = self.find_or_create(AREA, name, handle::place(AREA, name), at);
        match (floor_name, self.suggested(area, FLOOR)) {
            (Some(floor_name), Some(other)) if Some(other) != floor => {
                self.find_or_create(AREA, name, handle::area_on_floor(name, floor_name), at)
            }
            _ => area,
        }
    }
}
