use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Deserialize;
use utoipa::ToSchema;

use super::extract::{Body, Named, Paging, Params, Write};
use super::{Answer, Created, HubState, Problem, read};
use crate::model::{self, Claim, Id, Source, Timestamp};
use crate::space::{Command, FactFilter, FactView, Page, When};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewFact {
    subject: Id,
    /// One word, such as `installed_by`.
    predicate: String,
    /// Any JSON value. Give this or `object`.
    value: Option<model::Json>,
    /// Another entity, for a relationship.
    object: Option<Id>,
    /// The default is now.
    valid_from: Option<Timestamp>,
    /// Its period stops just before this.
    valid_to: Option<Timestamp>,
    /// `origin` and any references. The default origin is `user_input`.
    #[schema(value_type = Option<Object>)]
    source: Option<Source>,
    /// Must be false: the hub keeps what is stated, and has no way to hold a guess for approval.
    #[serde(default)]
    inferred: bool,
}

/// List the facts that hold, now or at a time.
#[utoipa::path(
    get, path = "/facts", tag = "facts",
    params(FactFilter, When, Paging),
    responses((status = OK, body = Page<FactView>)),
)]
pub async fn list(
    State(hub): HubState,
    Params(filter): Params<FactFilter>,
    Params(when): Params<When>,
    Params(paging): Params<Paging>,
) -> Answer<Page<FactView>> {
    let (from, limit) = (paging.first_id()?, paging.limit()?);
    read(&hub, move |reader| Ok(reader.facts(&filter, when, from, limit))).await.map(Json)
}

/// State a fact.
#[utoipa::path(
    post, path = "/facts", tag = "facts",
    request_body = NewFact,
    responses((status = CREATED, body = FactView)),
)]
pub async fn create(write: Write, Body(new): Body<NewFact>) -> Created<FactView> {
    let NewFact { subject, predicate, value, object, valid_from, valid_to, source, inferred } = new;
    if inferred {
        return Err(Problem::invalid("inferred: only what is stated can be recorded"));
    }
    let source = source.unwrap_or_else(Source::user);
    if source.connector.is_some() {
        return Err(Problem::invalid("source.connector: only a connector can speak for itself"));
    }
    let claim = Claim { subject, predicate: predicate.into(), value, object, valid_to };
    Ok((StatusCode::CREATED, written(&write, source, Command::Assert { claim, valid_from }).await?))
}

/// Retract a fact. An earlier `known_at` still shows it.
#[utoipa::path(
    delete, path = "/facts/{id}", tag = "facts",
    params(("id" = Id, Path)),
    responses((status = OK, body = FactView)),
)]
pub async fn retract(write: Write, Named(id): Named<Id>) -> Answer<FactView> {
    written(&write, Source::user(), Command::Retract(id)).await
}

async fn written(write: &Write, source: Source, command: Command) -> Answer<FactView> {
    let fact =
        write.execute_as(source, command).await?.and_then(|id| write.hub.space.read().fact(id));
    fact.map(Json).ok_or_else(|| Problem::not_found("there is no such fact"))
}
