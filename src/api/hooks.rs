//! Webhooks. They need no token: each connector checks its own secret.

use axum::extract::{Request, State};
use axum::http::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::extract::{Named, check_length, read_body};
use super::{Problem, Shared, SpacesState};
use crate::connector::webhook::{Hook, HookError};
use crate::space::{DEFAULT_SPACE, WriteError};

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new().routes(routes!(receive)).routes(routes!(receive_in_space))
}

/// Deliver a webhook. It is answered with 2xx only once it is durable and visible.
#[utoipa::path(
    post, path = "/hooks/{connector}", tag = "hooks",
    security(()),
    params(("connector" = String, Path)),
    request_body(content = Value),
    responses((status = OK)),
)]
async fn receive(
    spaces: SpacesState,
    Named(name): Named<String>,
    request: Request,
) -> Result<Response, Problem> {
    receive_in_space(spaces, Named((DEFAULT_SPACE.into(), name)), request).await
}

/// Deliver a webhook to a named space. The first is called `default`.
#[utoipa::path(
    post, path = "/hooks/{space}/{connector}", tag = "hooks",
    security(()),
    params(("space" = String, Path), ("connector" = String, Path)),
    request_body(content = Value),
    responses((status = OK)),
)]
async fn receive_in_space(
    State(spaces): SpacesState,
    Named((space, name)): Named<(String, String)>,
    request: Request,
) -> Result<Response, Problem> {
    let hub = spaces.get(&space).ok_or_else(no_such_hook)?.map_err(|_| try_later())?;
    let slot = hub.connectors.slot(&name).ok_or_else(no_such_hook)?;
    let running = slot.running.ok_or_else(try_later)?;
    let hook = Hook::of(&running.input).ok_or_else(no_such_hook)?;
    let mut response = deliver(&hook, request).await.into_response();
    // Some senders give their password only when they are asked for it.
    if response.status() == StatusCode::UNAUTHORIZED && hook.takes_basic() {
        response
            .headers_mut()
            .insert(WWW_AUTHENTICATE, HeaderValue::from_static("Basic realm=\"cairn\""));
    }
    Ok(response)
}

async fn deliver(hook: &Hook, request: Request) -> Result<Response, Problem> {
    let (parts, body) = request.into_parts();
    check_length(&parts.headers, hook.body_bytes_max())?;
    hook.screen(&parts.headers)?;
    let mut room = Vec::new();
    let admit = |bytes| hook.make_room(bytes).map(|permit| room.push(permit)).ok_or_else(try_later);
    let body = read_body(body, hook.body_bytes_max(), admit).await?;
    let query = parts.uri.query().unwrap_or_default().into();
    let reply = hook.receive(parts.headers, query, body).await?;
    Ok((reply.status, [(CONTENT_TYPE, reply.content_type)], reply.body).into_response())
}

fn no_such_hook() -> Problem {
    Problem::not_found("there is no such webhook")
}

/// The sender may be a stranger, so the cause is left to the status and the log.
pub(super) fn try_later() -> Problem {
    Problem::new(
        StatusCode::SERVICE_UNAVAILABLE,
        "this webhook cannot be taken now; send it again later",
    )
}

impl From<HookError> for Problem {
    fn from(error: HookError) -> Problem {
        match error {
            HookError::Unauthorized(why) => Problem::new(StatusCode::UNAUTHORIZED, why),
            HookError::Unreadable(reason) => Problem::invalid(reason),
            HookError::Write(WriteError::Unavailable(_)) => try_later(),
            HookError::Write(refused) => refused.into(),
        }
    }
}
