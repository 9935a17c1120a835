use axum::Json;
use axum::extract::Request;
use axum::http::StatusCode;
use serde::Deserialize;
use utoipa::IntoParams;

use super::caller::{Caller, Write};
use super::extract::{Named, Paging, Params, check_length, read_body};
use super::{Answer, Problem, Written};
use crate::memory::documents::{self, FILE_BYTES_MAX};
use crate::model::{Id, Origin, Source};
use crate::space::{Command, DocumentView, Page, PassageView, Reader};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Label {
    /// What hits call it, such as `lease.pdf`.
    name: String,
    /// An entity, whose place it shares and with which it is forgotten and erased.
    #[param(value_type = Option<String>)]
    about: Option<Id>,
}

/// Add a text, Markdown or PDF file, which is the body. The same file again gives the one that is there.
#[utoipa::path(
    post, path = "/documents", tag = "documents",
    params(Label),
    request_body(content = String, content_type = "application/octet-stream"),
    responses((status = CREATED, body = DocumentView)),
)]
pub async fn add(
    write: Write,
    Params(Label { name, about }): Params<Label>,
    request: Request,
) -> Written {
    check_length(request.headers(), FILE_BYTES_MAX)?;
    let bytes = read_body(request.into_body(), FILE_BYTES_MAX, |_| Ok(())).await?;
    let read = documents::read(&name, about, &bytes).await;
    let (cover, passages) = read.map_err(|why| Problem::invalid(format!("{name}: {why}")))?;
    let command = Command::AddDocument(cover, passages);
    let id = write.execute_from(Some(Source::of(Origin::Document)), command).await?;
    write.answer(id, StatusCode::CREATED, Reader::document)
}

/// List documents, oldest first.
#[utoipa::path(
    get, path = "/documents", tag = "documents",
    params(Paging),
    responses((status = OK, body = Page<DocumentView>)),
)]
pub async fn list(caller: Caller, Params(paging): Params<Paging>) -> Answer<Page<DocumentView>> {
    let (from, limit) = (paging.first_id()?, paging.limit()?);
    caller.read(move |reader| Ok(reader.documents(from, limit))).await.map(Json)
}

/// One document.
#[utoipa::path(
    get, path = "/documents/{id}", tag = "documents",
    params(("id" = Id, Path)),
    responses((status = OK, body = DocumentView)),
)]
pub async fn show(caller: Caller, Named(id): Named<Id>) -> Answer<DocumentView> {
    let document = caller.reader().document(id);
    document.map(Json).ok_or_else(|| Problem::not_found(format!("there is no document {id}")))
}

/// A document's text, passage by passage.
#[utoipa::path(
    get, path = "/documents/{id}/passages", tag = "documents",
    params(("id" = Id, Path), Paging),
    responses((status = OK, body = Page<PassageView>)),
)]
pub async fn passages(
    caller: Caller,
    id: Named<Id>,
    Params(paging): Params<Paging>,
) -> Answer<Page<PassageView>> {
    let (id, from, limit) =
        (show(caller.clone(), id).await?.id, paging.first_id()?, paging.limit()?);
    caller.read(move |reader| reader.passages(id, from, limit)).await.map(Json)
}
