use axum::Json;
use serde::Deserialize;
use utoipa::IntoParams;

use super::caller::{Caller, Owner};
use super::extract::{Named, Paging, Params};
use super::{Answer, Problem};
use crate::model::{Id, Verdict};
use crate::space::{Command, Page, SuggestionView};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Filter {
    /// The default is `waiting`.
    #[param(inline)]
    status: Option<Verdict>,
}

/// List the suggestions that wait, oldest first.
#[utoipa::path(
    get, path = "/suggestions", tag = "suggestions",
    params(Filter, Paging),
    responses((status = OK, body = Page<SuggestionView>)),
)]
pub async fn list(
    caller: Caller,
    Params(filter): Params<Filter>,
    Params(paging): Params<Paging>,
) -> Answer<Page<SuggestionView>> {
    let (status, from, limit) =
        (filter.status.unwrap_or_default(), paging.first_id()?, paging.limit()?);
    caller.read(move |reader| Ok(reader.suggestions(status, from, limit))).await.map(Json)
}

/// One suggestion, and what became of it.
#[utoipa::path(
    get, path = "/suggestions/{id}", tag = "suggestions",
    params(("id" = Id, Path)),
    responses((status = OK, body = SuggestionView)),
)]
pub async fn show(caller: Caller, Named(id): Named<Id>) -> Answer<SuggestionView> {
    caller.reader().suggestion(id).map(Json).ok_or_else(|| absent(id))
}

/// Carry a suggestion out. A fact keeps its source, and counts as verified.
#[utoipa::path(
    post, path = "/suggestions/{id}/keep", tag = "suggestions",
    params(("id" = Id, Path)),
    responses((status = OK, body = SuggestionView)),
)]
pub async fn keep(owner: Owner, Named(id): Named<Id>) -> Answer<SuggestionView> {
    settle(&owner, Command::Keep(id)).await
}

/// Turn a suggestion down. The same is not suggested again.
#[utoipa::path(
    post, path = "/suggestions/{id}/reject", tag = "suggestions",
    params(("id" = Id, Path)),
    responses((status = OK, body = SuggestionView)),
)]
pub async fn reject(owner: Owner, Named(id): Named<Id>) -> Answer<SuggestionView> {
    settle(&owner, Command::Reject(id)).await
}

async fn settle(owner: &Owner, command: Command) -> Answer<SuggestionView> {
    let id = owner.execute(command).await?;
    owner.reader().written_suggestion(id).map(Json).ok_or_else(|| absent(id))
}

fn absent(id: Id) -> Problem {
    Problem::not_found(format!("there is no suggestion {id}"))
}
