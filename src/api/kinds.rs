use axum::Json;
use serde::Deserialize;
use utoipa::ToSchema;

use super::caller::{Admin, Caller};
use super::extract::{Body, Named, Paging, Params};
use super::{Answer, Problem};
use crate::model::Nature;
use crate::space::{Command, KindView, Page};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Tag {
    nature: Nature,
}

/// List the kinds that are built in, tagged or in use.
#[utoipa::path(
    get, path = "/kinds", tag = "kinds",
    params(Paging),
    responses((status = OK, body = Page<KindView>)),
)]
pub async fn list(caller: Caller, Params(paging): Params<Paging>) -> Answer<Page<KindView>> {
    paging.of(caller.read(|reader| Ok(reader.kinds())).await?).map(Json)
}

/// Tag a kind as physical or virtual.
#[utoipa::path(
    put, path = "/kinds/{name}", tag = "kinds",
    params(("name" = String, Path)),
    request_body = Tag,
    responses((status = OK, body = KindView)),
)]
pub async fn tag(
    admin: Admin,
    Named(name): Named<String>,
    Body(Tag { nature }): Body<Tag>,
) -> Answer<KindView> {
    admin.execute(Command::TagKind(name.as_str().into(), nature)).await?;
    let kind = admin
        .read(move |reader| Ok(reader.kinds().into_iter().find(|kind| kind.name == name)))
        .await?;
    kind.map(Json).ok_or_else(|| Problem::not_found("there is no such kind"))
}
