//! The Knowledge page. It is rendered here from a [`Reader`](crate::space::Reader), so through the
//! API's own access filter, and it writes only by calling the API from the browser.

mod access;
mod assets;
mod connectors;
mod contacts;
mod controls;
mod entity;
mod erasure;
mod forms;
mod frame;
mod graph;
mod helpers;
mod home;
mod icons;
mod list;
mod memory;
mod parts;
mod settings;
mod sign_in;
mod suggestions;
mod visit;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::HeaderValue;
use axum::http::header::{self, CACHE_CONTROL};
use axum::middleware::map_response;
use axum::response::sse::{Event, Sse};
use axum::response::{Redirect, Response};
use axum::routing::{get, post};
use futures_util::stream::{self, Stream, StreamExt};

use crate::hub::Spaces;
use visit::Visit;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// A page is told of changes no more often than the first, and is told something as often as the
/// second, since a connector's health changes without an event.
const TICKS: std::ops::Range<Duration> = Duration::from_millis(250)..Duration::from_secs(10);

pub fn router(spaces: Arc<Spaces>) -> Router {
    let to_page = || get(async || Redirect::to("/knowledge"));
    let router = Router::new()
        .route("/", to_page())
        .route("/memory", to_page())
        .route("/entities", to_page())
        .route("/knowledge/", to_page())
        .route("/knowledge", get(list::page))
        .route("/knowledge/assets/{name}", get(assets::serve))
        .route("/knowledge/sign-in", get(sign_in::page).post(sign_in::with_token))
        .route("/knowledge/sign-out", post(sign_in::sign_out))
        .route("/knowledge/changes", get(changes))
        .route("/knowledge/entities/{id}", get(entity::page))
        .route("/knowledge/events/{seq}", get(entity::cause_page))
        .route("/knowledge/erase/{sort}/{id}", get(erasure::page))
        .route("/knowledge/home", get(home::page))
        .route("/knowledge/home/{id}", get(home::room))
        .route("/knowledge/contacts", get(contacts::page))
        .route("/knowledge/memory", get(memory::memories))
        .route("/knowledge/memory/records", get(memory::records))
        .route("/knowledge/memory/conversations", get(memory::conversations))
        .route("/knowledge/memory/files", get(memory::files))
        .route("/knowledge/memory/context", get(memory::context))
        .route("/knowledge/connectors", get(connectors::page))
        .route("/knowledge/settings", get(settings::page))
        .layer(map_response(guard))
        .with_state(spaces.clone());
    crate::api::across_cluster(router, &spaces)
}

async fn guard(mut response: Response) -> Response {
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.insert(header::REFERRER_POLICY, HeaderValue::from_static("no-referrer"));
    headers.entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    response
}

/// It says only that something may have changed, and the page then asks for itself again.
async fn changes(visit: Visit) -> Sse<impl Stream<Item = Result<Event, Infallible>>> {
    let ticks = stream::unfold(visit.caller.hub.follow(), |mut commits| async move {
        tokio::time::sleep(TICKS.start).await;
        tokio::time::timeout(TICKS.end, commits.changed()).await.ok();
        Some(((), commits))
    });
    let tick = |()| Ok(Event::default().retry(Duration::from_secs(1)).data("changed"));
    let ended = visit.caller.pass.ended.clone().cancelled_owned();
    Sse::new(stream::iter([()]).chain(ticks).map(tick).take_until(ended))
}
