//! Where an entity is. Places are facts in three layers: the user's choice, under it what a
//! mirrored hub says, and under that the suggestions of other connectors.

use super::command::invalid;
use super::{Draft, Graph, Refusal, Setting, handle};
use crate::model::kind::{AREA, DEVICE, FLOOR, PLACES};
use crate::model::{AsOf, Claim, Entity, Fact, Id, Json, Profile, Source, Timestamp};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Placement {
    pub device: Option<Id>,
    pub area: Option<Id>,
    pub floor: Option<Id>,
}

/// The reference in a fact's source that puts it in the mirrors' layer.
const MIRRORED: &str = "mirrored";

#[derive(Clone, Copy, PartialEq)]
enum Layer {
    Suggested,
    Mirrored,
    Chosen,
}

impl Layer {
    fn of(source: &Source) -> Layer {
        match source.connector {
            None => Layer::Chosen,
            Some(_) if source.references.contains_key(MIRRORED) => Layer::Mirrored,
            Some(_) => Layer::Suggested,
        }
    }
}

/// Among the facts that place an entity, one of a higher layer wins whatever their times.
pub(super) fn precedence(fact: &Fact) -> u8 {
    if PLACES.contains(&fact.claim.predicate.as_str()) { Layer::of(&fact.source) as u8 } else { 0 }
}

impl Graph {
    /// `exists` tells whether a place had not been removed at that time.
    pub fn placement(&self, id: Id, as_of: AsOf, exists: &dyn Fn(Id) -> bool) -> Placement {
        // The user's choice for a device outranks a suggestion for one of its entities.
        let place = |subjects: &[Option<Id>], predicate| {
            let in_layer = |layer| {
                let mut subjects = subjects.iter().flatten();
                subjects.find_map(|subject| self.place_in_layer(*subject, predicate, layer, as_of))
            };
            let layers = [Layer::Chosen, Layer::Mirrored, Layer::Suggested];
            layers.into_iter().find_map(in_layer).flatten().filter(|place| exists(*place))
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
        layer: Layer,
        as_of: AsOf,
    ) -> Option<Option<Id>> {
        self.facts_on(subject, predicate)
            .filter(|fact| Layer::of(&fact.source) == layer)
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
        let Ok(place) = self.find_remembered(place) else {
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
        // An area that a mirrored hub has deleted is in use again.
        let is_archived = |place: &Id| predicate != DEVICE && self.known(*place).archived.is_some();
        if let Some(place) = to.filter(is_archived).filter(|place| self.is_in(subject, *place)) {
            self.bring_back(place, self.recorded_at);
        }
    }

    pub(super) fn is_in(&self, subject: Id, place: Id) -> bool {
        let Placement { device, area, floor } = self.placement(subject);
        [device, area, floor].contains(&Some(place))
    }

    /// Files where a mirrored hub has `subject`, in place of all that it said before.
    pub(super) fn set_mirrored_place(
        &mut self,
        connector: &str,
        subject: Id,
        predicate: &str,
        to: Setting<Id>,
    ) {
        let references = [(MIRRORED.into(), Json::of(&true))].into();
        let source = Source { references, ..Source::connector(connector) };
        self.on_behalf_of(source.into(), |draft| match to {
            Some(to) => draft.set_place(subject, predicate, to, draft.recorded_at),
            None => draft.replace_facts(subject, predicate, Vec::new(), draft.recorded_at),
        });
    }

    /// The place of this name that the user would see, on this floor if it is an area.
    pub(super) fn place_named(&self, kind: &str, name: &str, floor: Option<Id>) -> Option<&Entity> {
        let name = handle::fold(name);
        let on_floor = |place: &Entity| {
            floor.is_none() || self.placement(place.id).floor.is_none_or(|own| Some(own) == floor)
        };
        let places = self.graph.entities.values().map(|place| &**place);
        let mut places = places.filter(|place| place.kind() == kind && place.is_active());
        places.find(|place| handle::fold(place.name()) == name && on_floor(place))
    }

    /// Files a connector's suggestions of area and floor. What it leaves out stays as it is.
    pub(super) fn suggest_place(&mut self, id: Id, profile: &Profile, at: Timestamp) {
        let floor = profile.floor.as_ref().map(|name| self.suggested_place(FLOOR, name, at));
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

    /// The user may have made a place anew after a mirrored hub deleted one of that name.
    pub(super) fn suggested_place(&mut self, kind: &str, name: &str, at: Timestamp) -> Id {
        let place = self.find_or_create(kind, name, handle::place(kind, name), at);
        let anew = self.known(place).archived.and_then(|_| self.place_named(kind, name, None));
        anew.map_or(place, |anew| anew.id)
    }

    /// A bathroom on each floor is two areas.
    fn suggested_area(
        &mut self,
        name: &str,
        floor_name: Option<&str>,
        floor: Option<Id>,
        at: Timestamp,
    ) -> Id {
        let area = self.suggested_place(AREA, name, at);
        match (floor_name, self.suggested(area, FLOOR)) {
            (Some(floor_name), Some(other)) if Some(other) != floor => {
                self.find_or_create(AREA, name, handle::area_on_floor(name, floor_name), at)
            }
            _ => area,
        }
    }
}
