use axum::Json;
use axum::http::StatusCode;
use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::caller::{Admin, Caller, Write};
use super::extract::{Named, Paging, Params};
use super::{Answer, Problem, carry_through};
use crate::hub::{ConnectorStatus, Status};
use crate::space::{Command, Page, Reject};

#[derive(Deserialize, Serialize, ToSchema)]
pub struct SyncResult {
    pub name: String,
    /// Why its poll failed, if it did.
    pub error: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Removal {
    name: String,
    /// How many entities were archived.
    archived: usize,
}

/// How the hub and its connectors are doing.
#[utoipa::path(get, path = "/status", tag = "hub", responses((status = OK, body = Status)))]
pub async fn status(caller: Caller) -> Json<Status> {
    Json(caller.hub.status(&caller.scope()))
}

/// List the connectors.
#[utoipa::path(
    get, path = "/connectors", tag = "connectors",
    params(Paging),
    responses((status = OK, body = Page<ConnectorStatus>)),
)]
pub async fn list(caller: Caller, Params(paging): Params<Paging>) -> Answer<Page<ConnectorStatus>> {
    paging.of(caller.hub.status(&caller.scope()).connectors).map(Json)
}

/// Poll every connector that polls, and answer when all have ended.
#[utoipa::path(
    post, path = "/connectors/sync", tag = "connectors",
    responses((status = OK, body = Page<SyncResult>)),
)]
pub async fn sync_all(write: Write) -> Json<Page<SyncResult>> {
    let seen =
        write.hub.connectors.slots().into_iter().filter(|(name, _)| find(&write, name).is_ok());
    let polls = seen.map(|(name, slot)| async move {
        let outcome = slot.running?.sync.as_ref()?.now().await;
        Some(SyncResult { name, error: outcome.err() })
    });
    Json(Page { items: join_all(polls).await.into_iter().flatten().collect(), next: None })
}

/// Poll now, and answer when that poll has ended. One that fails is a 502.
#[utoipa::path(
    post, path = "/connectors/{name}/sync", tag = "connectors",
    params(("name" = String, Path)),
    responses((status = OK, body = SyncResult)),
)]
pub async fn sync(write: Write, Named(name): Named<String>) -> Answer<SyncResult> {
    let known = find(&write, &name)?;
    let running = write.hub.connectors.slot(&name).and_then(|slot| slot.running);
    let running = running
        .ok_or_else(|| Problem::new(StatusCode::CONFLICT, known.error.unwrap_or_default()))?;
    let handle = running.sync.as_ref().ok_or_else(|| {
        Problem::invalid(format!("{name} has no [poll], so there is nothing to sync"))
    })?;
    handle.now().await.map_err(|error| {
        Problem::new(StatusCode::BAD_GATEWAY, format!("the poll failed: {error}"))
    })?;
    Ok(Json(SyncResult { name, error: None }))
}

/// A connector's latest hundred rejects, newest first.
#[utoipa::path(
    get, path = "/connectors/{name}/rejects", tag = "connectors",
    params(("name" = String, Path), Paging),
    responses((status = OK, body = Page<Reject>)),
)]
pub async fn rejects(
    caller: Caller,
    Named(name): Named<String>,
    Params(paging): Params<Paging>,
) -> Answer<Page<Reject>> {
    let id = caller.hub.connectors.id_of(&find(&caller, &name)?.name);
    paging.of(caller.read(move |reader| reader.rejects(&id)).await?).map(Json)
}

/// Archive all that a connector fed. Its file must have been deleted first.
#[utoipa::path(
    delete, path = "/connectors/{name}", tag = "connectors",
    params(("name" = String, Path)),
    responses((status = OK, body = Removal)),
)]
pub async fn remove(admin: Admin, Named(name): Named<String>) -> Answer<Removal> {
    let connectors = &admin.hub.connectors;
    // The file may have been deleted only a moment ago.
    let hub = admin.hub.clone();
    carry_through(async move { hub.connectors.reload().await }).await?;
    if let Some(file) =
        connectors.slots().into_keys().find(|file| *file == name || connectors.id_of(file) == name)
    {
        let detail = format!(
            "delete {file}.toml first, or the connector would bring its entities straight back"
        );
        return Err(Problem::new(StatusCode::CONFLICT, detail));
    }
    let archived = find(&admin, &name).map_or(0, |connector| connector.entities);
    admin.execute(Command::RemoveConnector(name.as_str().into())).await?;
    Ok(Json(Removal { name, archived }))
}

fn find(caller: &Caller, name: &str) -> Result<ConnectorStatus, Problem> {
    let found = caller
        .hub
        .status(&caller.scope())
        .connectors
        .into_iter()
        .find(|connector| connector.name == name);
    found.ok_or_else(|| Problem::not_found(format!("there is no connector {name:?}")))
}
