//! Making, editing and acting on helpers.

use chrono_tz::Tz;

use super::command::invalid;
use super::edit::check_name;
use super::helper_rules::Rules;
use super::{Draft, HelperEdit, Refusal, handle};
use crate::model::kind::{DEVICE, HELPER};
use crate::model::{Change, Data, Description, Entity, Flag, Flags, HelperType, Id, State};

impl Draft<'_> {
    pub(super) fn create_helper(
        &mut self,
        name: &str,
        edit: HelperEdit,
        zone: Tz,
    ) -> Result<Id, Refusal> {
        let name = check_name(name).map_err(invalid("name"))?;
        let id = self.create(HELPER, name, self.recorded_at);
        self.configure_helper(id, edit, zone)
    }

    pub(super) fn edit_helper(
        &mut self,
        id: Id,
        edit: HelperEdit,
        zone: Tz,
    ) -> Result<Id, Refusal> {
        let entity = self.find(id)?;
        if entity.kind() != HELPER || entity.binding().is_some() {
            return Err(Refusal::NotFound(format!("{:?} is not a helper", entity.name())));
        }
        self.configure_helper(id, edit, zone)
    }

    fn configure_helper(&mut self, id: Id, edit: HelperEdit, zone: Tz) -> Result<Id, Refusal> {
        let entity = self.known(id).clone();
        let helper = (edit.rules)(entity.helper.as_deref()).map_err(Refusal::Invalid)?;
        let rules = Rules::check(&helper, zone).map_err(Refusal::Invalid)?;
        let state = match entity.helper {
            Some(_) => rules.carry_over(&entity.live.state),
            None => rules.initial().map_err(Refusal::Invalid)?,
        };
        if entity.helper.as_deref() != Some(&helper) {
            self.emit(Change::HelperConfigured { entity: id, helper: Box::new(helper) });
        }
        self.set_helper_state(id, state, Flags::default());
        if let Some(unit) = edit.unit {
            let description = Description { unit, ..(*entity.description).clone() };
            self.set_description(id, description, self.recorded_at);
        }
        if let Some(group) = edit.device_group {
            let device = group.map(|name| self.device_group(&name)).transpose()?;
            self.set_place(id, DEVICE, device, self.recorded_at);
        }
        self.edit(id, edit.entity)
    }

    /// The group's device, found by the name that it has now or was made with.
    fn device_group(&mut self, name: &str) -> Result<Id, Refusal> {
        let name = check_name(name).map_err(invalid("device_group"))?;
        let handle = handle::device_group(name);
        let made_as = self.graph.by_handle(&handle).filter(|device| !device.forgotten);
        let found =
            made_as.map(|device| &**device).or_else(|| self.place_named(DEVICE, name, None));
        let found = found.map(|device| device.id);
        let device = found.unwrap_or_else(|| self.create(DEVICE, name, self.recorded_at));
        self.identify(device, handle);
        self.bring_back(device, self.recorded_at);
        Ok(device)
    }

    pub(super) fn act_on_helper(
        &mut self,
        entity: &Entity,
        action: &str,
        data: &Data,
        zone: Tz,
    ) -> Result<(), Refusal> {
        let Some(helper) = &entity.helper else { return Ok(()) };
        let state = Rules::check(helper, zone)
            .and_then(|rules| rules.act(&entity.live.state, action, data, self.recorded_at))
            .map_err(Refusal::Invalid)?;
        let flags = Flags::default().with_if(Flag::Occurrence, helper.kind == HelperType::Button);
        self.set_helper_state(entity.id, state, flags);
        Ok(())
    }

    fn set_helper_state(&mut self, entity: Id, state: State, flags: Flags) {
        if self.known(entity).live.state != state {
            self.emit(Change::State { entity, state, flags });
        }
    }
}
