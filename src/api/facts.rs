use axum::Json;
use axum::http::StatusCode;
use serde::Deserialize;
use utoipa::ToSchema;

use super::caller::{Admin, Caller, Owner, Write};
use super::extract::{Body, Named, Paging, Params, setting};
use super::{Answer, Problem, Written};
use crate::model::{self, Cardinality, Claim, Doubt, Id, Source, Timestamp};
use crate::space::{
    Command, Correction, FactFilter, FactView, Page, PredicateView, Reader, Setting, Statement,
    SuggestionView, When,
};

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
    /// `origin` and any references. The default origin is `user_input`, or for an agent `chat`.
    #[schema(value_type = Option<Object>)]
    source: Option<Source>,
    /// Nobody said or saw it, so it waits as a suggestion.
    #[serde(default)]
    inferred: bool,
    /// It comes from content that anybody could have written, so it waits as a suggestion.
    #[serde(default)]
    untrusted: bool,
}

/// What is left out stays as it is.
#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FactChanges {
    value: Option<model::Json>,
    object: Option<Id>,
    valid_from: Option<Timestamp>,
    /// Null leaves the period open.
    #[serde(deserialize_with = "setting")]
    #[schema(value_type = Option<Timestamp>)]
    valid_to: Setting<Timestamp>,
    /// That of the correction.
    #[schema(value_type = Option<Object>)]
    source: Option<Source>,
    inferred: bool,
    untrusted: bool,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Declaration {
    cardinality: Cardinality,
    /// An agent can only suggest its facts. Left out, it stays as it is.
    privileged: Option<bool>,
}

pub fn doubt(inferred: bool, untrusted: bool) -> Option<Doubt> {
    untrusted.then_some(Doubt::Untrusted).or(inferred.then_some(Doubt::Inferred))
}

/// List the facts that hold, now or at a time.
#[utoipa::path(
    get, path = "/facts", tag = "facts",
    params(FactFilter, When, Paging),
    responses((status = OK, body = Page<FactView>)),
)]
pub async fn list(
    caller: Caller,
    Params(filter): Params<FactFilter>,
    Params(when): Params<When>,
    Params(paging): Params<Paging>,
) -> Answer<Page<FactView>> {
    let (from, limit) = (paging.first_id()?, paging.limit()?);
    caller.read(move |reader| Ok(reader.facts(&filter, when, from, limit))).await.map(Json)
}

/// One fact, whether or not it holds now.
#[utoipa::path(
    get, path = "/facts/{id}", tag = "facts",
    params(("id" = Id, Path)),
    responses((status = OK, body = FactView)),
)]
pub async fn show(caller: Caller, Named(id): Named<Id>) -> Answer<FactView> {
    caller
        .reader()
        .fact(id)
        .map(Json)
        .ok_or_else(|| Problem::not_found(format!("there is no fact {id}")))
}

/// State a fact.
#[utoipa::path(
    post, path = "/facts", tag = "facts",
    request_body = NewFact,
    responses((status = CREATED, body = FactView), (status = ACCEPTED, body = SuggestionView)),
)]
pub async fn create(write: Write, Body(new): Body<NewFact>) -> Written {
    let NewFact { subject, predicate, value, object, valid_from, valid_to, .. } = new;
    let claim = Claim { subject, predicate: predicate.into(), value, object, valid_to };
    let statement = Statement { claim, valid_from, doubt: doubt(new.inferred, new.untrusted) };
    let id = write.execute_from(new.source, Command::State(statement)).await?;
    write.answer(id, StatusCode::CREATED, Reader::written_fact)
}

/// Correct a fact. A new one supersedes it, and an earlier `known_at` still shows the old.
#[utoipa::path(
    patch, path = "/facts/{id}", tag = "facts",
    params(("id" = Id, Path)),
    request_body = FactChanges,
    responses((status = OK, body = FactView), (status = ACCEPTED, body = SuggestionView)),
)]
pub async fn correct(
    write: Write,
    Named(id): Named<Id>,
    Body(changes): Body<FactChanges>,
) -> Written {
    let FactChanges { value, object, valid_from, valid_to, source, inferred, untrusted } = changes;
    if value.is_none() && object.is_none() && valid_from.is_none() && valid_to.is_none() {
        return Err(Problem::invalid("give a `value`, an `object`, `valid_from` or `valid_to`"));
    }
    let correction =
        Correction { value, object, valid_from, valid_to, doubt: doubt(inferred, untrusted) };
    let id = write.execute_from(source, Command::Correct(id, correction)).await?;
    write.answer(id, StatusCode::OK, Reader::written_fact)
}

/// Retract a fact. An earlier `known_at` still shows it.
#[utoipa::path(
    delete, path = "/facts/{id}", tag = "facts",
    params(("id" = Id, Path)),
    responses((status = OK, body = FactView), (status = ACCEPTED, body = SuggestionView)),
)]
pub async fn retract(write: Write, Named(id): Named<Id>) -> Written {
    write.answer(write.execute(Command::Retract(id)).await?, StatusCode::OK, Reader::written_fact)
}

/// Vouch for a fact, which makes it as reliable as one that you entered.
#[utoipa::path(
    post, path = "/facts/{id}/verify", tag = "facts",
    params(("id" = Id, Path)),
    responses((status = OK, body = FactView)),
)]
pub async fn verify(owner: Owner, Named(id): Named<Id>) -> Written {
    owner.answer(
        owner.execute(Command::VerifyFact(id)).await?,
        StatusCode::OK,
        Reader::written_fact,
    )
}

/// List the predicates that are built in or declared. Any other is `many`.
#[utoipa::path(
    get, path = "/predicates", tag = "facts",
    params(Paging),
    responses((status = OK, body = Page<PredicateView>)),
)]
pub async fn predicates(
    caller: Caller,
    Params(paging): Params<Paging>,
) -> Answer<Page<PredicateView>> {
    paging.of(caller.reader().predicates()).map(Json)
}

/// Declare how many of a predicate's facts hold at once.
#[utoipa::path(
    put, path = "/predicates/{name}", tag = "facts",
    params(("name" = String, Path)),
    request_body = Declaration,
    responses((status = OK, body = PredicateView)),
)]
pub async fn declare(
    admin: Admin,
    Named(name): Named<String>,
    Body(Declaration { cardinality, privileged }): Body<Declaration>,
) -> Written {
    let command = Command::Declare { predicate: name.as_str().into(), cardinality, privileged };
    let declared = |reader: &Reader, _| reader.predicates().into_iter().find(|it| it.name == name);
    admin.answer(admin.execute(command).await?, StatusCode::OK, declared)
}
