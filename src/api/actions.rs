use axum::Json;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::caller::Caller;
use super::entities::find;
use super::extract::{Body, Named};
use super::{Answer, Problem};
use crate::model::{Control, Data, Id, Outcome, Text};
use crate::space::{ActionView, EntityView, When, Wish};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewAction {
    /// One of the entity's `actions`.
    action: String,
    /// Its arguments, such as `value`.
    #[schema(value_type = Option<Object>)]
    data: Option<Data>,
    /// On an area, a floor or a device: reach only entities of this kind.
    kind: Option<String>,
    /// Answer only once each action has its outcome.
    #[serde(default)]
    wait: bool,
}

#[derive(Serialize, ToSchema)]
pub struct Acted {
    #[serde(flatten)]
    entity: EntityView,
    /// One action for each entity that was reached.
    taken: Vec<ActionView>,
}

/// Act on an entity, or on all that fit in an area, a floor or a device.
///
/// It answers once the commands are sent. If every one of them fails, that is a 502.
#[utoipa::path(
    post, path = "/entities/{id}/actions", tag = "actions",
    params(("id" = Id, Path)),
    request_body = NewAction,
    responses((status = OK, body = Acted)),
)]
pub async fn take(
    caller: Caller,
    Named(entity): Named<Id>,
    Body(NewAction { action, data, kind, wait }): Body<NewAction>,
) -> Answer<Acted> {
    let (hub, control) = (&caller.hub, caller.token().control);
    if control == Control::None {
        return Err(Problem::forbidden("acting needs a token that has been granted `control`"));
    }
    let (data, kind) = (data.unwrap_or_default(), kind.map(Text::from));
    let wish = Wish { entity, action: action.into(), data, kind };
    let actions = hub
        .clone()
        .act(wish, (caller.scope(), control), caller.source(None)?, caller.cause.clone())
        .await?;
    if wait {
        hub.until_ended(&actions).await;
    }
    let taken: Vec<ActionView> = caller
        .read(move |reader| {
            actions.iter().filter_map(|action| reader.action(*action).transpose()).collect()
        })
        .await?;
    if taken.iter().all(|action| action.outcome == Some(Outcome::Failed)) {
        let reason = taken.into_iter().find_map(|action| action.reason).unwrap_or_default();
        return Err(Problem::new(StatusCode::BAD_GATEWAY, format!("the action failed: {reason}")));
    }
    Ok(Json(Acted { entity: find(&caller, entity, When::default()).await?.0, taken }))
}

/// One action, and how it ended.
#[utoipa::path(
    get, path = "/actions/{id}", tag = "actions",
    params(("id" = Id, Path)),
    responses((status = OK, body = ActionView)),
)]
pub async fn show(caller: Caller, Named(id): Named<Id>) -> Answer<ActionView> {
    let action = caller.read(move |reader| reader.action(id)).await?;
    action.map(Json).ok_or_else(|| Problem::not_found(format!("there is no action {id}")))
}
