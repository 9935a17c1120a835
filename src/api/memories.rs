use axum::Json;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::caller::{Caller, Owner, Write};
use super::extract::{Body, Named, Paging, Params};
use super::facts::doubt;
use super::{Answer, Problem, Written};
use crate::model::{Id, MemoryCategory, Source};
use crate::space::{
    Command, MemoryEdit, MemoryFilter, MemoryView, Page, Reader, SuggestionView, When,
};

/// A new memory needs `text`. In an edit, what is left out stays as it is.
#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct MemoryFields {
    text: Option<String>,
    /// An entity. The default is the space's own user. It cannot be changed.
    about: Option<Id>,
    category: Option<MemoryCategory>,
    /// From 0 to 10. The default is 5.
    importance: Option<f64>,
    pinned: Option<bool>,
    /// `origin` and any references. A `role` of `user` or `assistant` tells who said it.
    #[schema(value_type = Option<Object>)]
    source: Option<Source>,
    /// Nobody said it, so it waits as a suggestion.
    inferred: bool,
    /// It comes from content that anybody could have written, so it waits as a suggestion.
    untrusted: bool,
}

impl MemoryFields {
    fn split(self) -> (Option<Source>, MemoryEdit) {
        let MemoryFields {
            text, category, importance, pinned, source, inferred, untrusted, ..
        } = self;
        let doubt = doubt(inferred, untrusted);
        (source, MemoryEdit { text, category, importance, pinned, doubt, valid_from: None })
    }
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct Deleted {
    pub deleted: usize,
}

/// List memories, newest first.
#[utoipa::path(
    get, path = "/memories", tag = "memories",
    params(MemoryFilter, When, Paging),
    responses((status = OK, body = Page<MemoryView>)),
)]
pub async fn list(
    caller: Caller,
    Params(filter): Params<MemoryFilter>,
    Params(when): Params<When>,
    Params(paging): Params<Paging>,
) -> Answer<Page<MemoryView>> {
    let (from, limit) = (paging.cursor(Id::parse)?.unwrap_or(Id::MAX), paging.limit()?);
    caller.read(move |reader| Ok(reader.memories(&filter, when, from, limit))).await.map(Json)
}

/// One memory.
#[utoipa::path(
    get, path = "/memories/{id}", tag = "memories",
    params(("id" = Id, Path)),
    responses((status = OK, body = MemoryView)),
)]
pub async fn show(caller: Caller, Named(id): Named<Id>) -> Answer<MemoryView> {
    let memory = caller.reader().memory(id);
    memory.map(Json).ok_or_else(|| Problem::not_found(format!("there is no memory {id}")))
}

/// Remember something. Saying it again gives the memory that is there.
#[utoipa::path(
    post, path = "/memories", tag = "memories",
    request_body = MemoryFields,
    responses((status = CREATED, body = MemoryView), (status = ACCEPTED, body = SuggestionView)),
)]
pub async fn create(write: Write, Body(fields): Body<MemoryFields>) -> Written {
    let (about, (source, edit)) = (fields.about, fields.split());
    let id = write.execute_from(source, Command::Remember(about, edit)).await?;
    write.answer(id, StatusCode::CREATED, Reader::written_memory)
}

/// Edit or pin a memory. New text supersedes it, under a new id.
#[utoipa::path(
    patch, path = "/memories/{id}", tag = "memories",
    params(("id" = Id, Path)),
    request_body = MemoryFields,
    responses((status = OK, body = MemoryView), (status = ACCEPTED, body = SuggestionView)),
)]
pub async fn edit(write: Write, Named(id): Named<Id>, Body(fields): Body<MemoryFields>) -> Written {
    if fields.about.is_some() {
        return Err(Problem::invalid("about: cannot be changed; make another memory"));
    }
    let (source, edit) = fields.split();
    let id = write.execute_from(source, Command::EditMemory(id, edit)).await?;
    write.answer(id, StatusCode::OK, Reader::written_memory)
}

/// Delete a memory. An earlier `known_at` still shows it, until it is erased.
#[utoipa::path(
    delete, path = "/memories/{id}", tag = "memories",
    params(("id" = Id, Path)),
    responses((status = OK, body = MemoryView), (status = ACCEPTED, body = SuggestionView)),
)]
pub async fn delete(write: Write, Named(id): Named<Id>) -> Written {
    write.answer(
        write.execute(Command::DeleteMemory(id)).await?,
        StatusCode::OK,
        Reader::written_memory,
    )
}

/// Delete every memory that the token can see.
#[utoipa::path(delete, path = "/memories", tag = "memories", responses((status = OK, body = Deleted)))]
pub async fn delete_all(owner: Owner, Params(_): Params<NoFilter>) -> Answer<Deleted> {
    Ok(Json(Deleted { deleted: owner.execute_all(None, Command::DeleteMemories).await?.len() }))
}

/// Whoever gives a filter does not mean all of them.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoFilter {
    #[serde(rename = "conversation")]
    _conversation: Option<String>,
}

/// Vouch for a memory, which makes it as reliable as one that you entered.
#[utoipa::path(
    post, path = "/memories/{id}/verify", tag = "memories",
    params(("id" = Id, Path)),
    responses((status = OK, body = MemoryView)),
)]
pub async fn verify(owner: Owner, Named(id): Named<Id>) -> Written {
    let id = show((*owner).clone(), Named(id)).await?.id;
    owner.answer(
        owner.execute(Command::VerifyFact(id)).await?,
        StatusCode::OK,
        Reader::written_memory,
    )
}
