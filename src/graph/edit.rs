//! The user makes, renames, moves and removes entities.

use std::collections::BTreeSet;

use super::command::invalid;
use super::{Draft, Edit, Refusal, Values, handle, references};
use crate::model::kind::{AREA, CONTACT, DEVICE, FLOOR, HELPER};
use crate::model::{Addresses, Change, Id, Proposal, Text, check_kind};

const NAME_CHARS_MAX: usize = 1_000;

pub(super) fn check_name(name: &str) -> Result<&str, String> {
    match name.trim() {
        "" => Err("must not be empty".into()),
        name if name.chars().count() > NAME_CHARS_MAX => {
            Err(format!("must not be longer than {NAME_CHARS_MAX} characters"))
        }
        name => Ok(name),
    }
}

impl Draft<'_> {
    /// Asking again for a contact's address, or for a place's name, gives the one that exists.
    pub(super) fn create_entity(
        &mut self,
        kind: &str,
        name: &str,
        addresses: &Addresses,
        edit: Edit,
    ) -> Result<Id, Refusal> {
        let handles = addresses.handles()?;
        if !handles.is_empty() && kind != CONTACT {
            let field = handle::Sort::of(&handles[0]).map_or("email", handle::Sort::field);
            return Err(invalid(field)("only a contact has one".into()));
        }
        if let Some(definition) = self.graph.record_type(kind) {
            definition.check_required(&Values::new())?;
        }
        match kind {
            HELPER => Err(invalid("kind")("make a helper at /helpers".into())),
            AREA | FLOOR | DEVICE if self.is_agent() || !self.scope().is_whole() => {
                Err(Refusal::Forbidden("kind: only an owner with full access makes places".into()))
            }
            AREA | FLOOR => {
                let name = self.check_new(kind, name)?;
                let place = self.place(kind, name, edit.floor.flatten());
                self.edit(place, edit)
            }
            _ if handles.is_empty() => self.create_learned(kind, name, edit),
            _ => {
                let name = self.check_new(kind, name)?;
                let contact = self.contact(name, handles)?;
                self.furnish(contact, edit)
            }
        }
    }

    /// An agent that names a thing again means the same one, unless it is a person.
    pub(super) fn create_learned(
        &mut self,
        kind: &str,
        name: &str,
        edit: Edit,
    ) -> Result<Id, Refusal> {
        let name = self.check_new(kind, name)?;
        if let Some(known) = self.called(kind, name).filter(|_| self.is_agent() && kind != CONTACT)
        {
            return Ok(known);
        }
        let entity = self.create(kind, name, self.recorded_at);
        self.furnish(entity, edit)?;
        self.notice_duplicate(entity);
        self.in_sight(entity)
    }

    fn check_new<'a>(&self, kind: &str, name: &'a str) -> Result<&'a str, Refusal> {
        references::check(&self.stamp.source).map_err(Refusal::Invalid)?;
        check_kind(kind).map_err(invalid("kind"))?;
        check_name(name).map_err(invalid("name"))
    }

    /// An agent places only what it has just made.
    fn furnish(&mut self, id: Id, edit: Edit) -> Result<Id, Refusal> {
        let is_new = self.known(id).created_at == self.recorded_at;
        if is_new || !self.is_agent() { self.edit(id, edit) } else { Ok(id) }
    }

    /// Nobody makes what they could not then see.
    pub(super) fn in_sight(&self, id: Id) -> Result<Id, Refusal> {
        let refusal = "it would be outside the areas, origins and connectors that you can see";
        self.find(id).map(|_| id).map_err(|_| Refusal::Forbidden(refusal.into()))
    }

    pub(super) fn change(&mut self, id: Id, edit: Edit) -> Result<Id, Refusal> {
        let entity = self.find(id)?;
        let moves = edit.area.or(edit.floor).or(edit.device).is_some();
        if self.is_agent() && (moves || (edit.name.is_some() && !entity.is_agents())) {
            let refusal =
                "an agent can rename only what agents made, and suggests a place as a fact";
            return Err(Refusal::Forbidden(refusal.into()));
        }
        self.edit(id, edit)?;
        self.in_sight(id)
    }

    pub(super) fn forget(&mut self, entity: Id) -> Result<Id, Refusal> {
        if self.graph.is_own_contact(self.find(entity)?.id) {
            let refusal = "the space's own user cannot be forgotten; delete memories, or erase it";
            return Err(Refusal::Conflict(refusal.into()));
        }
        self.propose(Proposal::Forgetting { entity }, None)
    }

    fn place(&mut self, kind: &str, name: &str, floor: Option<Id>) -> Id {
        if let Some(place) = self.place_named(kind, name, floor) {
            return place.id;
        }
        let place = self.create(kind, name, self.recorded_at);
        self.claim_place_name(place);
        place
    }

    /// Lets connectors find a place by its present name, unless another place that shows has it.
    fn claim_place_name(&mut self, id: Id) {
        let place = self.known(id);
        let handle = handle::place(place.kind(), place.name());
        let taken = self.graph.by_handle(&handle).is_some_and(|holder| {
            !holder.forgotten && handle::fold(holder.name()) == handle::fold(place.name())
        });
        if !taken {
            self.identify(id, handle);
        }
    }

    pub(super) fn edit(&mut self, id: Id, edit: Edit) -> Result<Id, Refusal> {
        for (predicate, choice) in [(DEVICE, edit.device), (AREA, edit.area), (FLOOR, edit.floor)] {
            let Some(place) = choice else { continue };
            place.map(|place| self.check_place(id, predicate, place)).transpose()?;
            self.set_place(id, predicate, place, self.recorded_at);
        }
        if edit.floor.flatten().is_some_and(|floor| self.placement(id).floor != Some(floor)) {
            let problem = "its area is on another floor; move the area, or choose another area";
            return Err(invalid(FLOOR)(problem.into()));
        }
        if let Some(name) = edit.name {
            let name = name.as_deref().map(check_name).transpose().map_err(invalid("name"))?;
            self.rename(id, name.map(Text::from))?;
        }
        Ok(id)
    }

    fn rename(&mut self, id: Id, name: Option<Text>) -> Result<(), Refusal> {
        let entity = self.known(id).clone();
        if entity.own_name == name {
            return Ok(());
        }
        let is_place = matches!(entity.kind(), AREA | FLOOR);
        if let Some(name) = name.as_ref().filter(|_| is_place) {
            let other = self.place_named(entity.kind(), name, self.placement(id).floor);
            if other.is_some_and(|other| other.id != id) {
                let kind = entity.kind();
                return Err(Refusal::Conflict(format!("name: another {kind} is called {name:?}")));
            }
        }
        self.emit(Change::Renamed { entity: id, name });
        if is_place {
            self.claim_place_name(id);
        }
        Ok(())
    }

    /// A device takes its entities along, and brings back those that it took.
    pub(super) fn set_forgotten(&mut self, id: Id, forgotten: bool) -> Result<Id, Refusal> {
        let named = self.find(id)?;
        if named.forgotten == forgotten {
            return Ok(id);
        }
        let facts = self.graph.facts_pointing_at(id).filter(|_| named.kind() == DEVICE);
        let mut parts = BTreeSet::from_iter(facts.map(|fact| fact.claim.subject));
        parts.retain(|part| {
            self.graph.placement(*part, self.present(), &|_| true).device == Some(id)
                && self.known(*part).forgotten_at == named.forgotten_at
        });
        if forgotten && parts.iter().any(|part| self.find(*part).is_err()) {
            return Err(Refusal::Forbidden("a part of it is outside what you can see".into()));
        }
        for entity in [id].into_iter().chain(parts) {
            if forgotten {
                self.emit(Change::Forgotten { entity });
            } else {
                self.emit(Change::Restored { entity });
                self.follow_source(entity);
            }
        }
        Ok(id)
    }
}
