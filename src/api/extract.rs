//! Reading requests, so that all that can be wrong with one is answered as a problem.

use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Path, Query, Request};
use axum::http::header::CONTENT_LENGTH;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use futures_util::StreamExt;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use utoipa::IntoParams;

use super::Problem;
use crate::model::Id;
use crate::space::{Page, Setting};

const BODY_BYTES_MAX: usize = 1 << 20;
pub const BODY_TIMEOUT: Duration = Duration::from_secs(60);

const LIMIT_DEFAULT: usize = 1_000;
const LIMIT_MAX: usize = 10_000;

/// A JSON body. An empty one is `{}`.
pub struct Body<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Body<T>, Problem> {
        check_length(request.headers(), BODY_BYTES_MAX)?;
        let bytes = read_body(request.into_body(), BODY_BYTES_MAX, |_| Ok(())).await?;
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let json = if json.is_empty() { b"{}" } else { json };
        // Values that are kept as text are not checked for depth as they are read, so it is done here.
        let whole: serde_json::Value = serde_json::from_slice(json)
            .map_err(|error| Problem::bad_request(format!("the body is not JSON: {error}")))?;
        if !whole.is_object() {
            return Err(Problem::invalid("the body must be a JSON object"));
        }
        let parsed =
            serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(json));
        parsed.map(Body).map_err(|error| Problem::invalid(error.to_string()))
    }
}

/// Refuses a body that is announced as too large, without reading any of it.
pub fn check_length(headers: &HeaderMap, bytes_max: usize) -> Result<(), Problem> {
    let length =
        headers.get(CONTENT_LENGTH).and_then(|value| value.to_str().ok()?.parse::<u64>().ok());
    if length.is_some_and(|length| length > bytes_max as u64) {
        Err(too_large(bytes_max))
    } else {
        Ok(())
    }
}

/// `admit` is asked about the size of each piece.
pub async fn read_body(
    body: axum::body::Body,
    bytes_max: usize,
    mut admit: impl FnMut(usize) -> Result<(), Problem>,
) -> Result<Bytes, Problem> {
    let read = async {
        let (mut chunks, mut bytes) = (body.into_data_stream(), Vec::new());
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(|_| Problem::bad_request("the body was cut short"))?;
            if bytes.len() + chunk.len() > bytes_max {
                return Err(too_large(bytes_max));
            }
            admit(chunk.len())?;
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes.into())
    };
    let too_slow =
        |_| Problem::new(StatusCode::REQUEST_TIMEOUT, "the body took over a minute to arrive");
    tokio::time::timeout(BODY_TIMEOUT, read).await.map_err(too_slow)?
}

fn too_large(bytes_max: usize) -> Problem {
    Problem::new(
        StatusCode::PAYLOAD_TOO_LARGE,
        format!("the body is over the limit of {bytes_max} bytes"),
    )
}

/// For a field that can be left out, null or given.
pub fn setting<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Setting<T>, D::Error> {
    Option::deserialize(deserializer).map(Some)
}

/// Parameters from the query string.
pub struct Params<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Params<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Params<T>, Problem> {
        let Query(params) = Query::try_from_uri(&parts.uri).map_err(|error| {
            let text = error.body_text();
            Problem::bad_request(text.split_once(": ").map_or(&*text, |(_, cause)| cause))
        })?;
        Ok(Params(params))
    }
}

/// What a route's path names. Text that cannot name anything is as absent as what does not.
pub struct Named<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Named<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Named<T>, Problem> {
        let path = Path::from_request_parts(parts, state).await;
        path.map(|Path(named)| Named(named))
            .map_err(|_| Problem::not_found("there is nothing with that id"))
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// The most items to give. The default is 1,000.
    #[param(minimum = 1, maximum = 10_000)]
    limit: Option<usize>,
    /// The `next` of the page before.
    cursor: Option<String>,
}

impl Paging {
    pub fn limit(&self) -> Result<usize, Problem> {
        let limit = Some(self.limit.unwrap_or(LIMIT_DEFAULT))
            .filter(|limit| (1..=LIMIT_MAX).contains(limit));
        limit.ok_or_else(|| Problem::bad_request(format!("limit: must be from 1 to {LIMIT_MAX}")))
    }

    pub fn cursor<T>(&self, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>, Problem> {
        let parse = |cursor| {
            parse(cursor)
                .ok_or_else(|| Problem::bad_request("cursor: is not one that this route gave"))
        };
        self.cursor.as_deref().map(parse).transpose()
    }

    pub fn first_id(&self) -> Result<Id, Problem> {
        Ok(self.cursor(|cursor| cursor.parse().ok())?.unwrap_or(Id::MIN))
    }

    /// A page of a short list that is held whole.
    pub fn of<T>(&self, all: Vec<T>) -> Result<Page<T>, Problem> {
        let (start, limit): (usize, _) =
            (self.cursor(|cursor| cursor.parse().ok())?.unwrap_or(0), self.limit()?);
        Ok(Page::of(all.into_iter().skip(start).collect(), limit, |_| (start + limit).to_string()))
    }
}
