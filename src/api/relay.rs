//! In a cluster, any node takes any request. A follower reads from its own copy once that is level,
//! and passes the rest on to the space's leader.

use std::sync::Arc;

use anyhow::Context;
use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use futures_util::future::join_all;
use tokio::sync::Semaphore;
use tower::ServiceExt;

use super::credentials::{bearer, session_secret};
use super::extract::{check_length, read_body};
use super::{Problem, Shared, SpacesState, hooks};
use crate::hub::{HttpMessage, Member, Passed};
use crate::space::{DEFAULT_SPACE, WriteError};

const BODY_BYTES_MAX: usize = 32 << 20;

/// For all the bodies that are being passed on. A webhook's sender is not known until it is there.
static ROOM: Semaphore = Semaphore::const_new(2 * BODY_BYTES_MAX);

/// Marks a request that another node has passed on.
#[derive(Clone)]
struct Relayed;

#[derive(PartialEq)]
enum Need {
    /// It says how this node is doing, so it waits for nothing.
    Node,
    Copy,
    /// Only the leader runs connectors and rules and has the Markdown files, but a copy is better than nothing.
    LeaderIfAny,
    Leader,
}

/// Leaves a single machine's routes as they are.
pub fn across_cluster(router: Router, spaces: &Shared) -> Router {
    match spaces.fleet {
        Some(_) => router.route_layer(from_fn_with_state(spaces.clone(), route)),
        None => router,
    }
}

/// Answers what other nodes pass on.
pub async fn take_calls(router: Router, spaces: Shared) {
    let serve = move |message| {
        let router = router.clone();
        async move {
            let Ok(response) = router.oneshot(request_from(message)?).await;
            let (parts, body) = response.into_parts();
            let body = to_bytes(body, BODY_BYTES_MAX)
                .await
                .context("the answer is too large to pass back")?;
            Ok(message_of(parts.status.as_str().into(), &parts.headers, body.into()))
        }
    };
    spaces.take_calls(serve).await;
}

async fn route(
    State(spaces): SpacesState,
    request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let (parts, body) = request.into_parts();
    let (member, need) = (member_for(&spaces, &parts).await, need_of(&parts));
    let request = Request::from_parts(parts, body);
    let is_relayed = request.extensions().get::<Relayed>().is_some();
    let Some(member) = member.filter(|_| !is_relayed) else { return Ok(next.run(request).await) };
    let leads = match need {
        Need::Leader | Need::LeaderIfAny => Some(member.is_leader().await),
        Need::Node | Need::Copy => None,
    };
    match leads {
        Some(Ok(true)) => {}
        Some(Ok(false)) => return pass_on(&member, request, next).await,
        Some(Err(error)) if need == Need::Leader => {
            return Err(refusal(request.uri().path(), error));
        }
        _ if need == Need::Node => member.until_open().await,
        _ if member.catch_up().await => {}
        _ => {
            return Err(Problem::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "this node is still catching up",
            ));
        }
    }
    Ok(next.run(request).await)
}

fn need_of(Parts { method, uri, .. }: &Parts) -> Need {
    let path = uri.path().strip_prefix("/api/v1").unwrap_or(uri.path());
    let is_api = path.len() < uri.path().len();
    match path.split('/').nth(1).unwrap_or_default() {
        "status" | "metrics" | "healthz" => Need::Node,
        "hooks" => Need::Leader,
        // The page and MCP write only by calling the API.
        _ if !is_api => Need::Copy,
        "recall" | "sign-in-links" => Need::Copy,
        "context" => Need::LeaderIfAny,
        _ if !method.is_safe() => Need::Leader,
        "connectors" | "rules" | "files" => Need::LeaderIfAny,
        _ => Need::Copy,
    }
}

/// None if the request is not for any space, which its route will see to.
async fn member_for(spaces: &Shared, parts: &Parts) -> Option<Arc<Member>> {
    let (fleet, secret) = (spaces.fleet.as_ref()?, bearer(&parts.headers));
    let hook = parts.uri.path().strip_prefix("/hooks/");
    let find = || match (hook, secret) {
        (Some(hook), _) => fleet.member(hook.split_once('/').map_or(DEFAULT_SPACE, |it| it.0)),
        (_, Some(secret)) => fleet.member(&spaces.holder_of(secret)?.0.name),
        _ => fleet.member(&spaces.holder_of_session(session_secret(&parts.headers)?)?.0.name),
    };
    let member = find();
    let names_nothing =
        parts.method.is_safe() && secret.or(session_secret(&parts.headers)).is_none();
    if member.is_some() || names_nothing {
        return member;
    }
    // The token or the space may have been made a moment ago, on another node.
    spaces.read_registry().await.ok()?;
    join_all(fleet.members().iter().map(|member| member.catch_up())).await;
    find()
}

async fn pass_on(member: &Member, request: Request, next: Next) -> Result<Response, Problem> {
    let ((parts, body), mut room) = (request.into_parts(), Vec::new());
    check_length(&parts.headers, BODY_BYTES_MAX)?;
    let admit = |bytes: usize| {
        let permit = ROOM.try_acquire_many(bytes as u32).map_err(|_| hooks::try_later());
        permit.map(|permit| room.push(permit))
    };
    let body = read_body(body, BODY_BYTES_MAX, admit).await?;
    let target = parts.uri.path_and_query().map_or("/", |it| it.as_str());
    let message = message_of(format!("{} {target}", parts.method), &parts.headers, body.into());
    match member.pass_on(message).await.map_err(|error| refusal(parts.uri.path(), error))? {
        Passed::Returned(it) => Ok(next.run(Request::from_parts(parts, it.body.into())).await),
        Passed::Answered(it) => {
            let mut response = Response::new(Body::empty());
            *response.status_mut() =
                it.line.parse().context("the leader's status is unreadable")?;
            (*response.headers_mut(), *response.body_mut()) = (headers_of(&it)?, it.body.into());
            Ok(response)
        }
    }
}

fn refusal(path: &str, error: WriteError) -> Problem {
    if path.starts_with("/hooks/") { hooks::try_later() } else { error.into() }
}

fn message_of(line: String, headers: &HeaderMap, body: Vec<u8>) -> HttpMessage {
    let headers = headers.iter().map(|(name, value)| (name.to_string(), value.as_bytes().into()));
    HttpMessage { line, headers: headers.collect(), body }
}

fn request_from(message: HttpMessage) -> anyhow::Result<Request> {
    let (method, target) = message.line.split_once(' ').context("a request has no target")?;
    let request =
        Request::builder().method(method.parse::<Method>()?).uri(target).extension(Relayed);
    let headers = headers_of(&message)?;
    let mut request = request.body(Body::from(message.body))?;
    *request.headers_mut() = headers;
    Ok(request)
}

fn headers_of(message: &HttpMessage) -> anyhow::Result<HeaderMap> {
    let header = |(name, value): &(String, Vec<u8>)| {
        Ok((name.parse::<HeaderName>()?, HeaderValue::from_bytes(value)?))
    };
    message.headers.iter().map(header).collect()
}
