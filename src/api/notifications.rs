use axum::Json;
use serde::Deserialize;
use utoipa::IntoParams;

use super::caller::{Caller, Owner};
use super::extract::{Named, Paging, Params};
use super::{Answer, Problem};
use crate::model::Id;
use crate::space::{Command, NotificationView, Page};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Filter {
    /// Only those that have been dismissed, or only those that have not.
    dismissed: Option<bool>,
}

/// The latest thousand notifications, newest first.
#[utoipa::path(
    get, path = "/notifications", tag = "notifications",
    params(Filter, Paging),
    responses((status = OK, body = Page<NotificationView>)),
)]
pub async fn list(
    caller: Caller,
    Params(filter): Params<Filter>,
    Params(paging): Params<Paging>,
) -> Answer<Page<NotificationView>> {
    let from = paging.cursor(Id::parse)?.unwrap_or(Id::MAX);
    Ok(Json(caller.reader().notifications(filter.dismissed, from, paging.limit()?)))
}

/// Mark a notification as dealt with.
#[utoipa::path(
    post, path = "/notifications/{id}/dismiss", tag = "notifications",
    params(("id" = Id, Path)),
    responses((status = OK, body = NotificationView)),
)]
pub async fn dismiss(owner: Owner, Named(id): Named<Id>) -> Answer<NotificationView> {
    owner.execute(Command::Dismiss(id)).await?;
    let dismissed = owner.reader().notification(id);
    dismissed.map(Json).ok_or_else(|| Problem::not_found(format!("there is no notification {id}")))
}
