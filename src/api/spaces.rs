use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::caller::Admin;
use super::extract::{Body, Named, Paging, Params};
use super::{Answer, Created, Problem, SpacesState, carry_through};
use crate::space::Page;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSpace {
    /// Up to 40 lower-case letters, digits and hyphens.
    name: String,
}

#[derive(Deserialize, Serialize, ToSchema)]
#[schema(as = Space)]
pub struct SpaceView {
    pub name: String,
    /// Its owner's. It is shown only when the space is made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
    /// Why it could not be opened.
    pub error: Option<String>,
}

/// List the spaces: all for the hub's owner, and otherwise the token's own.
#[utoipa::path(
    get, path = "/spaces", tag = "spaces",
    params(Paging),
    responses((status = OK, body = Page<SpaceView>)),
)]
pub async fn list(
    State(spaces): SpacesState,
    admin: Admin,
    Params(paging): Params<Paging>,
) -> Answer<Page<SpaceView>> {
    let seen = spaces.slots().into_iter().filter(|(name, _)| may_manage(&admin, name));
    paging
        .of(seen.map(|(name, slot)| SpaceView { name, token: None, error: slot.err() }).collect())
        .map(Json)
}

/// Make a space, with the hub owner's token.
#[utoipa::path(
    post, path = "/spaces", tag = "spaces",
    request_body = NewSpace,
    responses((status = CREATED, body = SpaceView)),
)]
pub async fn create(
    State(spaces): SpacesState,
    admin: Admin,
    Body(NewSpace { name }): Body<NewSpace>,
) -> Created<SpaceView> {
    if !admin.pass.is_hub_owner {
        return Err(Problem::forbidden("only the hub's owner can make a space"));
    }
    let made = carry_through(async move { (spaces.create(&name).await, name) });
    let (token, name) = made.await?;
    Ok((StatusCode::CREATED, Json(SpaceView { name, token: Some(token?), error: None })))
}

/// Delete a space and all that is in it, for good.
#[utoipa::path(
    delete, path = "/spaces/{name}", tag = "spaces",
    params(("name" = String, Path)),
    responses((status = OK, body = SpaceView)),
)]
pub async fn delete(
    State(spaces): SpacesState,
    admin: Admin,
    Named(name): Named<String>,
) -> Answer<SpaceView> {
    // The answer is the same whether or not there is such a space.
    if !may_manage(&admin, &name) {
        return Err(Problem::forbidden("only the hub's owner, or the space's own, can delete it"));
    }
    let (deleted, name) = carry_through(async move { (spaces.delete(&name).await, name) }).await?;
    Ok(Json(deleted.map(|()| SpaceView { name, token: None, error: None })?))
}

fn may_manage(admin: &Admin, name: &str) -> bool {
    admin.pass.is_hub_owner || admin.hub.name == name
}
