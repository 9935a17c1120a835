//! Markdown memory. A file's path is one segment of the route's, with its slashes as `%2F`.

use axum::Json;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::caller::{Admin, Caller, Write};
use super::extract::{Body, Named, Paging, Params};
use super::{Answer, Problem, carry_through};
use crate::memory::{Completion, FileText, FileView};
use crate::space::Page;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Filter {
    /// Only those whose path begins so, such as `projects/shed/`.
    #[serde(default)]
    under: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Part {
    /// The `next` of the part before.
    #[serde(default)]
    from: usize,
    /// All of it, in place of `max_stage_input_tokens` at most.
    #[serde(default)]
    whole: bool,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewText {
    text: String,
    /// The `digest` of the file as you read it. A new file has none.
    base: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Base {
    /// The `digest` of the file as you read it.
    base: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Ending {
    /// The default is the project's `summary.md`, or else a summary of its files.
    summary: Option<String>,
    /// By slug. One that is not there is made. The default is those that are related.
    topics: Option<Vec<String>>,
}

/// List the Markdown files.
#[utoipa::path(
    get, path = "/files", tag = "files",
    params(Filter, Paging),
    responses((status = OK, body = Page<FileView>)),
)]
pub async fn list(
    caller: Caller,
    Params(filter): Params<Filter>,
    Params(paging): Params<Paging>,
) -> Answer<Page<FileView>> {
    let mut all = caller.hub.memory.files(&caller.reader()).await;
    all.retain(|file| file.path.starts_with(&filter.under));
    paging.of(all).map(Json)
}

/// Read a file.
#[utoipa::path(
    get, path = "/files/{path}", tag = "files",
    params(("path" = String, Path), Part),
    responses((status = OK, body = FileText)),
)]
pub async fn read(
    caller: Caller,
    Named(path): Named<String>,
    Params(part): Params<Part>,
) -> Answer<FileText> {
    let reader = caller.reader();
    let budget =
        if part.whole { usize::MAX } else { reader.memory_settings().max_stage_input_tokens };
    Ok(Json(caller.hub.memory.file(&reader, &path, part.from, budget).await?))
}

/// Write a file. One that is not as `base` has it is left alone, and that is a 409.
#[utoipa::path(
    put, path = "/files/{path}", tag = "files",
    params(("path" = String, Path)),
    request_body = NewText,
    responses((status = OK, body = FileView)),
)]
pub async fn write(
    write: Write,
    Named(path): Named<String>,
    Body(new): Body<NewText>,
) -> Answer<FileView> {
    change(write, path, new.base, Some(new.text)).await
}

/// Delete a file, if it is as `base` has it.
#[utoipa::path(
    delete, path = "/files/{path}", tag = "files",
    params(("path" = String, Path), Base),
    responses((status = OK, body = FileView)),
)]
pub async fn delete(
    write: Write,
    Named(path): Named<String>,
    Params(Base { base }): Params<Base>,
) -> Answer<FileView> {
    change(write, path, Some(base), None).await
}

async fn change(
    write: Write,
    path: String,
    base: Option<String>,
    text: Option<String>,
) -> Answer<FileView> {
    if !write.scope().is_whole() {
        return Err(Problem::forbidden("files need full access"));
    }
    let source = write.source(None)?;
    let changed = carry_through(async move {
        let edit = (path.as_str(), base.as_deref(), text.as_deref());
        write.hub.memory.write_file(edit, source, write.cause.clone()).await
    });
    Ok(Json(changed.await??))
}

/// Complete a project: add its summary and a link to it to the related topics.
#[utoipa::path(
    post, path = "/projects/{name}/complete", tag = "files",
    params(("name" = String, Path)),
    request_body = Ending,
    responses((status = OK, body = Completion)),
)]
pub async fn complete(
    admin: Admin,
    Named(name): Named<String>,
    Body(ending): Body<Ending>,
) -> Answer<Completion> {
    let source = admin.source(None)?;
    let completed = carry_through(async move {
        let ending = (name.as_str(), ending.summary, ending.topics);
        admin.hub.memory.complete_project(ending, source, admin.cause.clone()).await
    });
    Ok(Json(completed.await??))
}
