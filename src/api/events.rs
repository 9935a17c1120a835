//! The log itself, by the page or as it grows.

use std::io;

use axum::Json;
use axum::http::HeaderMap;
use axum::response::sse::{Event, KeepAlive, Sse};
use futures_util::stream::{self, Stream, StreamExt, TryStreamExt};
use serde::Deserialize;
use utoipa::IntoParams;

use super::caller::Caller;
use super::extract::{Named, Paging, Params};
use super::{Answer, Problem};
use crate::space::{Chain, EventView, Page};

/// All that a stream holds in memory, however slow its reader.
const EVENTS_PER_READ: usize = 1_024;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Start {
    /// The `seq` to start after.
    after: Option<u64>,
}

/// List events, from the first unless `after` is given.
#[utoipa::path(
    get, path = "/events", tag = "events",
    params(Start, Paging),
    responses((status = OK, body = Page<EventView>)),
)]
pub async fn list(
    caller: Caller,
    Params(start): Params<Start>,
    Params(paging): Params<Paging>,
) -> Answer<Page<EventView>> {
    let after = paging.cursor(|cursor| cursor.parse().ok())?.or(start.after).unwrap_or(0);
    let limit = paging.limit()?;
    let page = caller.read(move |reader| {
        let (items, read_to) = reader.events(after, limit)?;
        Ok(Page { items, next: (read_to < reader.seq()).then(|| read_to.to_string()) })
    });
    page.await.map(Json)
}

/// What led to an event, and what it led to.
#[utoipa::path(
    get, path = "/events/{seq}/chain", tag = "events",
    params(("seq" = u64, Path)),
    responses((status = OK, body = Chain)),
)]
pub async fn chain(caller: Caller, Named(seq): Named<u64>) -> Answer<Chain> {
    let chain = caller.read(move |reader| reader.chain(seq)).await?;
    chain.map(Json).ok_or_else(|| Problem::not_found(format!("there is no event {seq}")))
}

/// Follow the log as server-sent events, each with its `seq` as its id.
///
/// It starts after the `Last-Event-ID` header, or else after `after`, or else at the present.
#[utoipa::path(
    get, path = "/events/stream", tag = "events",
    params(Start),
    responses((status = OK, body = EventView, content_type = "text/event-stream")),
)]
pub async fn stream(
    caller: Caller,
    Params(start): Params<Start>,
    headers: HeaderMap,
) -> Result<Sse<impl Stream<Item = io::Result<Event>>>, Problem> {
    let resumed =
        headers.get("last-event-id").map(|id| id.to_str().ok().and_then(|id| id.parse().ok()));
    let resumed = resumed
        .map(|seq| seq.ok_or_else(|| Problem::bad_request("Last-Event-ID: must be a seq")))
        .transpose()?;
    let after = resumed.or(start.after).unwrap_or_else(|| caller.reader().seq());
    let stopping = caller.pass.ended.clone().cancelled_owned();
    let runs = stream::try_unfold((caller, after), |(caller, after)| async move {
        caller.hub.follow().wait_for(|seq| *seq > after).await.map_err(io::Error::other)?;
        // As text they take a fraction of the room, and writing that would hold up other requests.
        let read = caller.read(move |reader| {
            let (events, last) = reader.events(after, EVENTS_PER_READ)?;
            let write =
                |event: EventView| Event::default().id(event.seq.to_string()).json_data(event);
            Ok((Vec::from_iter(events.into_iter().map(write)), last))
        });
        let (events, last) =
            read.await.map_err(|problem| io::Error::other(format!("{problem:?}")))?;
        let sent = events.into_iter().map(|event| event.map_err(io::Error::other));
        io::Result::Ok(Some((stream::iter(sent), (caller, last))))
    });
    // A first line lets the client see at once that it is connected.
    let greeting = stream::iter([Ok(Event::default().comment("following"))]);
    Ok(Sse::new(greeting.chain(runs.try_flatten()).take_until(stopping))
        .keep_alive(KeepAlive::default()))
}
