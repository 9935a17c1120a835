//! A whole space, out and in, as JSON Lines. Neither is held in memory.

use std::io::{self, BufReader, ErrorKind, Read};

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use tokio_util::io::{StreamReader, SyncIoBridge};
use utoipa::ToSchema;

use super::caller::Admin;
use super::extract::BODY_TIMEOUT;
use super::{Answer, Problem, SpacesState, carry_through};
use crate::space::{ImportError, WriteError};

pub const JSON_LINES: &str = "application/x-ndjson";

/// Most clients read an answer only once they have sent all, so this much is read past a fault.
const DRAINED_BYTES_MAX: u64 = 256 << 20;

#[derive(Deserialize, Serialize, ToSchema)]
pub struct Imported {
    pub events: u64,
}

/// The whole space. An export that fails midway lacks its last line, and cannot be imported.
#[utoipa::path(
    get, path = "/export", tag = "spaces",
    responses((status = OK, body = String, content_type = "application/x-ndjson")),
)]
pub async fn export(admin: Admin) -> Result<Response, Problem> {
    let export = admin.hub.export(&admin.scope()).map_err(WriteError::Refused)?;
    let pieces = stream::try_unfold((export, admin.pass.clone()), async |(mut export, pass)| {
        anyhow::ensure!(!pass.ended.is_cancelled(), "the token is no longer in force");
        let next = tokio::task::spawn_blocking(move || (export.next_lines(), export));
        let (lines, export) = next.await?;
        Ok(lines?.map(|lines| (lines, (export, pass))))
    });
    Ok(([(CONTENT_TYPE, JSON_LINES)], Body::from_stream(pieces)).into_response())
}

/// Restore an export into an empty space, whole or not at all.
#[utoipa::path(
    post, path = "/import", tag = "spaces",
    request_body(content = String, content_type = "application/x-ndjson"),
    responses((status = OK, body = Imported)),
)]
pub async fn import(State(spaces): SpacesState, admin: Admin, body: Body) -> Answer<Imported> {
    let pieces = stream::unfold(body.into_data_stream(), async |mut body| {
        let piece = match tokio::time::timeout(BODY_TIMEOUT, body.next()).await {
            Ok(piece) => piece?.map_err(io::Error::other),
            Err(_) => Err(ErrorKind::TimedOut.into()),
        };
        Some((piece, body))
    });
    let pieces = pieces.take_until(admin.pass.ended.clone().cancelled_owned()).fuse().boxed();
    let mut text = BufReader::new(SyncIoBridge::new(StreamReader::new(pieces)));
    let imported = carry_through(async move {
        let outcome = spaces.import(&admin.hub, &mut text).await;
        tokio::task::block_in_place(|| {
            io::copy(&mut text.take(DRAINED_BYTES_MAX), &mut io::sink())
        })
        .ok();
        outcome
    });
    match imported.await? {
        Ok(events) => Ok(Json(Imported { events })),
        Err(error @ ImportError::Damaged(..)) => Err(Problem::invalid(error.to_string())),
        Err(ImportError::Conflict(why)) => Err(Problem::new(StatusCode::CONFLICT, why)),
        Err(ImportError::Storage(error)) => Err(WriteError::from(error).into()),
    }
}
