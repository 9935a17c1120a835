use axum::http::StatusCode;
use serde::Deserialize;
use utoipa::ToSchema;

use super::caller::Admin;
use super::entities::{find, present};
use super::extract::{Body, Named, setting};
use super::{Problem, Written};
use crate::model::{Helper, HelperType, Id, Json, Number, State, Text};
use crate::space::{Command, Edit, EntityView, HelperEdit, Setting, When};

/// A new helper needs `type` and `name`. In an edit, what is left out stays and null clears.
#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct HelperFields {
    #[serde(rename = "type")]
    kind: Option<HelperType>,
    name: Option<String>,
    /// The lowest value, or for a text the fewest characters.
    #[serde(deserialize_with = "setting")]
    #[schema(value_type = Option<Number>)]
    min: Setting<Number>,
    #[serde(deserialize_with = "setting")]
    #[schema(value_type = Option<Number>)]
    max: Setting<Number>,
    #[serde(deserialize_with = "setting")]
    #[schema(value_type = Option<Number>)]
    step: Setting<Number>,
    #[schema(value_type = Option<Vec<String>>)]
    options: Option<Vec<Text>>,
    /// A regular expression that the whole of a text must match.
    #[serde(deserialize_with = "setting")]
    #[schema(value_type = Option<String>)]
    pattern: Setting<Text>,
    /// Which halves a datetime keeps. With neither, it takes a date, a time or both.
    has_date: Option<bool>,
    has_time: Option<bool>,
    /// The state at creation, and after a counter's reset.
    #[serde(deserialize_with = "setting")]
    #[schema(value_type = Option<Json>)]
    initial: Setting<Json>,
    #[serde(deserialize_with = "setting")]
    #[schema(value_type = Option<String>)]
    unit: Setting<Text>,
    /// The name of its device. Helpers with the same one appear under one device.
    #[serde(deserialize_with = "setting")]
    #[schema(value_type = Option<String>)]
    device_group: Setting<Text>,
    #[serde(deserialize_with = "setting")]
    #[schema(value_type = Option<Id>)]
    area: Setting<Id>,
}

impl HelperFields {
    /// The rules are worked out in the writer, so that two edits at once cannot undo each other.
    fn into_edit(mut self) -> HelperEdit {
        let entity = Edit {
            name: self.name.take().map(|name| Some(name.into())),
            area: self.area,
            ..Edit::default()
        };
        let (unit, device_group) = (self.unit.take(), self.device_group.take());
        HelperEdit { unit, device_group, entity, rules: Box::new(|old| self.rules(old)) }
    }

    fn rules(self, old: Option<&Helper>) -> Result<Helper, String> {
        let kind = self.kind.or(old.map(|old| old.kind)).ok_or("type: a new helper needs one")?;
        let old = old.cloned().unwrap_or_else(|| Helper::new(kind));
        if kind != old.kind {
            return Err("type: cannot be changed; make another helper".into());
        }
        Ok(Helper {
            kind,
            min: self.min.unwrap_or(old.min),
            max: self.max.unwrap_or(old.max),
            step: self.step.unwrap_or(old.step),
            options: self.options.unwrap_or(old.options),
            pattern: self.pattern.unwrap_or(old.pattern),
            has_date: self.has_date.unwrap_or(old.has_date),
            has_time: self.has_time.unwrap_or(old.has_time),
            initial: self.initial.map_or(Ok(old.initial), initial_state)?,
        })
    }
}

fn initial_state(json: Option<Json>) -> Result<State, String> {
    let Some(json) = json else { return Ok(State::Unknown) };
    let switch = json.parse().map(|on| State::Text(if on { "on" } else { "off" }.into()));
    switch.or_else(|_| json.parse()).map_err(|_| "initial: must be a single value".into())
}

/// Make a helper.
#[utoipa::path(
    post, path = "/helpers", tag = "helpers",
    request_body = HelperFields,
    responses((status = CREATED, body = EntityView)),
)]
pub async fn create(admin: Admin, Body(mut fields): Body<HelperFields>) -> Written {
    let name =
        fields.name.take().ok_or_else(|| Problem::invalid("name: a new helper needs one"))?;
    let command =
        Command::CreateHelper { name: name.into(), edit: fields.into_edit(), zone: admin.hub.zone };
    admin.answer(admin.execute(command).await?, StatusCode::CREATED, present)
}

/// Edit a helper. Its state stays as near as the new rules allow.
#[utoipa::path(
    patch, path = "/helpers/{id}", tag = "helpers",
    params(("id" = Id, Path)),
    request_body = HelperFields,
    responses((status = OK, body = EntityView)),
)]
pub async fn edit(
    admin: Admin,
    Named(entity): Named<Id>,
    Body(fields): Body<HelperFields>,
) -> Written {
    admin
        .entity(Command::EditHelper { entity, edit: fields.into_edit(), zone: admin.hub.zone })
        .await
}

/// Remove a helper. It is forgotten, so it can be restored.
#[utoipa::path(
    delete, path = "/helpers/{id}", tag = "helpers",
    params(("id" = Id, Path)),
    responses((status = OK, body = EntityView)),
)]
pub async fn remove(admin: Admin, Named(id): Named<Id>) -> Written {
    match find(&admin, id, When::default()).await?.helper {
        Some(_) => admin.entity(Command::Forget(id)).await,
        None => Err(Problem::not_found(format!("there is no helper {id}"))),
    }
}
