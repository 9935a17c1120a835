//! The room that a space takes, ways to take less, and backups.

use std::io;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::caller::Admin;
use super::extract::{BODY_TIMEOUT, Params};
use super::{Answer, Problem, SpacesState, carry_through};
use crate::model::Timestamp;
use crate::space::{ErasureView, StorageView, Target, WriteError};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Longest {
    /// The most items of each list. The default is 10.
    limit: Option<usize>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Archived {
    /// Those that were archived before this time.
    before: Timestamp,
    connector: Option<String>,
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct Thinned {
    /// How many lost readings.
    pub entities: usize,
}

/// What takes the room on the disk. It reads all of history.
#[utoipa::path(
    get, path = "/storage", tag = "storage",
    params(Longest),
    responses((status = OK, body = StorageView)),
)]
pub async fn show(admin: Admin, Params(Longest { limit }): Params<Longest>) -> Answer<StorageView> {
    admin.read(move |reader| reader.storage(limit.unwrap_or(10))).await.map(Json)
}

/// Apply the retention rules now. It answers once the old readings have left the disk.
#[utoipa::path(
    post, path = "/storage/thin", tag = "storage",
    responses((status = OK, body = Thinned)),
)]
pub async fn thin(admin: Admin) -> Answer<Thinned> {
    let entities = carry_through(async move { admin.hub.thin(&admin.scope()).await }).await??;
    Ok(Json(Thinned { entities }))
}

/// What would go if you purged long-archived entities.
#[utoipa::path(
    get, path = "/storage/purge", tag = "storage",
    params(Archived),
    responses((status = OK, body = ErasureView)),
)]
pub async fn plan_purge(admin: Admin, Params(archived): Params<Archived>) -> Answer<ErasureView> {
    plan(&admin, archived.target(&admin)).await
}

/// Erase long-archived entities, with their history. It answers once they have left the disk.
#[utoipa::path(
    post, path = "/storage/purge", tag = "storage",
    params(Archived),
    responses((status = OK, body = ErasureView)),
)]
pub async fn purge(admin: Admin, Params(archived): Params<Archived>) -> Answer<ErasureView> {
    let (target, source) = (archived.target(&admin), admin.source(None)?);
    let going = plan(&admin, target.clone()).await?;
    let erase =
        async move { admin.hub.erase(&admin.scope(), target, source, admin.cause.clone()).await };
    carry_through(erase).await??;
    Ok(going)
}

impl Archived {
    fn target(self, admin: &Admin) -> Target {
        Target::Archived(self.before, self.connector.map(|name| admin.hub.connectors.id_of(&name)))
    }
}

async fn plan(admin: &Admin, target: Target) -> Answer<ErasureView> {
    let plan = admin.read(move |reader| Ok(reader.erasure(&target))).await?;
    Ok(Json(plan.map_err(WriteError::Refused)?))
}

/// A backup of every space, with the hub owner's token. Its manifest says whether it is whole.
#[utoipa::path(
    get, path = "/backup", tag = "storage",
    responses((status = OK, body = String, content_type = "application/zstd")),
)]
pub async fn backup(State(spaces): SpacesState, admin: Admin) -> Result<Response, Problem> {
    if !admin.pass.is_hub_owner {
        return Err(Problem::not_found("this needs the hub owner's token"));
    }
    let (sender, pieces) = flume::bounded(2);
    tokio::task::spawn_blocking(move || {
        if let Err(error) = spaces.back_up(Download(Some(sender))) {
            tracing::warn!("a backup broke off: {error:#}");
        }
    });
    let body = Body::from_stream(pieces.into_stream());
    Ok(([(CONTENT_TYPE, "application/zstd")], body).into_response())
}

/// A backup holds up thinning, so it ends for good once its client has stopped reading.
struct Download(Option<flume::Sender<io::Result<Vec<u8>>>>);

impl io::Write for Download {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.take_if(|sender| sender.send_timeout(Ok(bytes.into()), BODY_TIMEOUT).is_err());
        self.0
            .as_ref()
            .map(|_| bytes.len())
            .ok_or(io::Error::other("the client has stopped reading"))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
