use axum::Json;
use axum::http::StatusCode;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::caller::{Admin, Caller, Cleared, Owner, Write};
use super::extract::{Body, Named, Paging, Params, setting};
use super::{Answer, Problem, Written};
use crate::model::{Addresses, Id, Source, Text, Timestamp};
use crate::space::{
    Command, Edit, EntityFilter, EntityView, HistoryFilter, HistoryView, Page, Reader,
    ReplacementView, Setting, SuggestionView, When, WriteError,
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewEntity {
    /// One word, such as `area`, `floor`, `device` or `contact`.
    kind: String,
    name: String,
    /// For a contact. A known address, in any letter case, gives the contact that has it.
    #[schema(value_type = Option<String>)]
    email: Option<Text>,
    /// The same, for a phone number.
    #[schema(value_type = Option<String>)]
    phone: Option<Text>,
    /// The same, for a service and an account there, such as `github:ana`.
    #[schema(value_type = Option<String>)]
    handle: Option<Text>,
    area: Option<Id>,
    floor: Option<Id>,
    device: Option<Id>,
    #[schema(value_type = Option<Object>)]
    source: Option<Source>,
}

/// A field that is left out stays as it is. A null place is "nowhere", whatever a source suggests.
#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct EntityChanges {
    /// Null goes back to the name that its source gives.
    #[serde(deserialize_with = "setting")]
    #[schema(value_type = Option<String>)]
    name: Setting<Text>,
    #[serde(deserialize_with = "setting")]
    #[schema(value_type = Option<Id>)]
    area: Setting<Id>,
    #[serde(deserialize_with = "setting")]
    #[schema(value_type = Option<Id>)]
    floor: Setting<Id>,
    #[serde(deserialize_with = "setting")]
    #[schema(value_type = Option<Id>)]
    device: Setting<Id>,
}

#[derive(Deserialize, IntoParams, ToSchema)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Replacement {
    /// The entity or device that has turned up under a new id.
    with: Id,
}

/// List entities.
#[utoipa::path(
    get, path = "/entities", tag = "entities",
    params(EntityFilter, When, Paging),
    responses((status = OK, body = Page<EntityView>)),
)]
pub async fn list(
    caller: Caller,
    Params(filter): Params<EntityFilter>,
    Params(when): Params<When>,
    Params(paging): Params<Paging>,
) -> Answer<Page<EntityView>> {
    let is_pair =
        |fact: &String| fact.rsplit_once(':').is_some_and(|(predicate, _)| !predicate.is_empty());
    if !filter.fact.as_ref().is_none_or(is_pair) {
        return Err(Problem::bad_request("fact: must be <predicate>:<entity id>"));
    }
    let (from, limit) = (paging.first_id()?, paging.limit()?);
    caller.read(move |reader| reader.entities(&filter, when, from, limit)).await.map(Json)
}

/// One entity, now or as it was.
#[utoipa::path(
    get, path = "/entities/{id}", tag = "entities",
    params(("id" = Id, Path), When),
    responses((status = OK, body = EntityView)),
)]
pub async fn show(
    caller: Caller,
    Named(id): Named<Id>,
    Params(when): Params<When>,
) -> Answer<EntityView> {
    find(&caller, id, when).await
}

/// Make an entity, such as an area or a contact.
///
/// An area or a floor that already has the name is given in place of a second one.
#[utoipa::path(
    post, path = "/entities", tag = "entities",
    request_body = NewEntity,
    responses((status = CREATED, body = EntityView)),
)]
pub async fn create(write: Write, Body(new): Body<NewEntity>) -> Written {
    let edit = Edit {
        name: None,
        area: new.area.map(Some),
        floor: new.floor.map(Some),
        device: new.device.map(Some),
    };
    let command = Command::Create {
        kind: new.kind.into(),
        name: new.name.into(),
        addresses: Addresses { email: new.email, phone: new.phone, handle: new.handle },
        edit,
    };
    write.answer(write.execute_from(new.source, command).await?, StatusCode::CREATED, present)
}

/// Rename or move an entity. These choices outlast every sync.
#[utoipa::path(
    patch, path = "/entities/{id}", tag = "entities",
    params(("id" = Id, Path)),
    request_body = EntityChanges,
    responses((status = OK, body = EntityView)),
)]
pub async fn edit(
    write: Write,
    Named(id): Named<Id>,
    Body(changes): Body<EntityChanges>,
) -> Written {
    let EntityChanges { name, area, floor, device } = changes;
    write.entity(Command::Edit(id, Edit { name, area, floor, device })).await
}

/// Remove an entity. This is the same as forgetting it.
#[utoipa::path(
    delete, path = "/entities/{id}", tag = "entities",
    params(("id" = Id, Path)),
    responses((status = OK, body = EntityView), (status = ACCEPTED, body = SuggestionView)),
)]
pub async fn remove(write: Write, id: Named<Id>) -> Written {
    forget(write, id).await
}

/// Hide an entity and the facts about it, and record nothing more of it until it is restored.
#[utoipa::path(
    post, path = "/entities/{id}/forget", tag = "entities",
    params(("id" = Id, Path)),
    responses((status = OK, body = EntityView), (status = ACCEPTED, body = SuggestionView)),
)]
pub async fn forget(write: Write, Named(id): Named<Id>) -> Written {
    write.entity(Command::Forget(id)).await
}

/// Bring back a forgotten entity.
#[utoipa::path(
    post, path = "/entities/{id}/restore", tag = "entities",
    params(("id" = Id, Path)),
    responses((status = OK, body = EntityView)),
)]
pub async fn restore(owner: Owner, Named(id): Named<Id>) -> Written {
    owner.entity(Command::Restore(id)).await
}

/// Vouch for an entity, which makes it as reliable as one that you entered.
#[utoipa::path(
    post, path = "/entities/{id}/verify", tag = "entities",
    params(("id" = Id, Path)),
    responses((status = OK, body = EntityView)),
)]
pub async fn verify(owner: Owner, Named(id): Named<Id>) -> Written {
    owner.entity(Command::VerifyEntity(id)).await
}

/// An entity's states, facts and other changes, by `valid_at` and then `seq`.
#[utoipa::path(
    get, path = "/entities/{id}/history", tag = "entities",
    params(("id" = Id, Path), HistoryFilter, Paging),
    responses((status = OK, body = Page<HistoryView>)),
)]
pub async fn history(
    caller: Caller,
    Named(id): Named<Id>,
    Params(filter): Params<HistoryFilter>,
    Params(paging): Params<Paging>,
) -> Answer<Page<HistoryView>> {
    let position = |cursor: &str| {
        let (valid_at, seq) = cursor.split_once('.')?;
        Some((Timestamp::from_micros(valid_at.parse().ok()?), seq.parse().ok()?))
    };
    let (from, limit) = (paging.cursor(position)?, paging.limit()?);
    let id = find(&caller, id, When::default()).await?.id;
    caller.read(move |reader| reader.history(id, &filter, from, limit)).await.map(Json)
}

/// What a replacement would join, or why it would be refused. This changes nothing.
#[utoipa::path(
    get, path = "/entities/{id}/replace", tag = "entities",
    params(("id" = Id, Path), Replacement),
    responses((status = OK, body = ReplacementView)),
)]
pub async fn plan_replacement(
    caller: Caller,
    Named(old): Named<Id>,
    Params(Replacement { with }): Params<Replacement>,
) -> Answer<ReplacementView> {
    let plan = caller.read(move |reader| Ok(reader.replacement(old, with))).await?;
    Ok(Json(plan.map_err(WriteError::Refused)?))
}

/// Have an entity go on as another, which is the same thing under a new id.
///
/// It keeps its id, place, facts and history. If both are part of devices, so do the other entities
/// of its device. This cannot be undone.
#[utoipa::path(
    post, path = "/entities/{id}/replace", tag = "entities",
    params(("id" = Id, Path)),
    request_body = Replacement,
    responses((status = OK, body = EntityView)),
)]
pub async fn replace(
    admin: Admin,
    Named(old): Named<Id>,
    Body(Replacement { with }): Body<Replacement>,
) -> Written {
    admin.entity(Command::Replace { old, new: with }).await
}

pub async fn find(caller: &Caller, id: Id, when: When) -> Answer<EntityView> {
    let entity = caller.read(move |reader| reader.entity(id, when)).await?;
    let then = if when.known_at.is_some() { " that was known then" } else { "" };
    entity.map(Json).ok_or_else(|| Problem::not_found(format!("there is no entity {id}{then}")))
}

/// The present needs no history, so it cannot fail.
pub fn present(reader: &Reader, id: Id) -> Option<EntityView> {
    reader.entity(id, When::default()).ok()?
}

impl<const RANK: u8> Cleared<RANK> {
    /// Executes a command, and gives the entity that it wrote.
    pub(super) async fn entity(&self, command: Command) -> Written {
        self.answer(self.execute(command).await?, StatusCode::OK, present)
    }
}
