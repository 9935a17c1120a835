//! On each of these paths, `GET` shows what would go and `POST` erases it.

use axum::Json;
use axum::extract::{FromRequestParts, MatchedPath};
use axum::http::request::Parts;
use utoipa::openapi::path::{
    HttpMethod, OperationBuilder, ParameterBuilder, ParameterIn, PathItem,
};
use utoipa::openapi::{Content, Paths, Ref, Required, ResponseBuilder};
use utoipa::{PartialSchema, ToSchema};
use utoipa_axum::router::{OpenApiRouter, UtoipaMethodRouter};

use super::caller::Admin;
use super::extract::Named;
use super::{Answer, Problem, Shared, carry_through};
use crate::model::Cause;
use crate::space::{ErasureView, Target, WriteError};

/// Each path, its tag, and what it erases.
const PATHS: [(&str, &str, &str); 8] = [
    ("/entities/{id}/erase", "entities", "an entity, with its history and all that is about it"),
    ("/facts/{id}/erase", "facts", "a fact, with its earlier versions"),
    ("/memories/{id}/erase", "memories", "a memory, with its earlier versions"),
    ("/memories/erase", "memories", "every memory, deleted ones too"),
    ("/suggestions/{id}/erase", "suggestions", "a suggestion, with the fact that it became"),
    ("/conversations/{id}/erase", "conversations", "a conversation, with all that came of it"),
    ("/conversations/{id}/turns/{turn}/erase", "turns", "a turn, with all that came of it"),
    ("/documents/{id}/erase", "documents", "a document, with the facts that cite it"),
];

pub fn routes() -> OpenApiRouter<Shared> {
    PATHS.into_iter().fold(OpenApiRouter::new(), |router, path| router.routes(described(path)))
}

fn described((path, tag, what): (&str, &str, &str)) -> UtoipaMethodRouter<Shared> {
    let (is_one, mut schemas) = (path.contains("{id}"), Vec::new());
    ErasureView::schemas(&mut schemas);
    schemas.push((ErasureView::name().into(), ErasureView::schema()));
    let operation = |verb: &str, summary: String| {
        let names = ["id", "turn"].into_iter().filter(|name| path.contains(&format!("{{{name}}}")));
        let parameters = names.map(|name| {
            let parameter = ParameterBuilder::new().name(name).parameter_in(ParameterIn::Path);
            parameter.required(Required::True).schema(Some(String::schema())).build()
        });
        let body = Content::new(Some(Ref::from_schema_name(ErasureView::name())));
        OperationBuilder::new()
            .tag(tag)
            .operation_id(Some(format!("{verb}{}", if is_one { "" } else { "_all" })))
            .summary(Some(summary))
            .parameters(is_one.then_some(parameters))
            .response("200", ResponseBuilder::new().content("application/json", body))
            .build()
    };
    let shown = operation("plan_erasure", format!("What would go if you erased {what}."));
    let mut item = PathItem::new(HttpMethod::Get, shown);
    item.post =
        Some(operation("erase", format!("Erase {what}. It answers once that has left the disk.")));
    (schemas, Paths::builder().path(path, item).build(), axum::routing::get(plan).post(erase))
}

/// What the path names, and the path without that.
struct Aim(Target, String);

impl<S: Send + Sync> FromRequestParts<S> for Aim {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Aim, Problem> {
        let route =
            parts.extensions.get::<MatchedPath>().map_or("", MatchedPath::as_str).to_owned();
        let sort = route.strip_suffix("/{id}/erase").and_then(|rest| rest.rsplit('/').next());
        let by_id = match sort {
            Some("entities") => Target::Entity,
            Some("facts") => Target::Fact,
            Some("memories") => Target::Memory,
            Some("suggestions") => Target::Suggestion,
            Some("documents") => Target::Document,
            None if route.ends_with("/{turn}/erase") => {
                let Named((id, turn)) = Named::from_request_parts(parts, state).await?;
                return Ok(Aim(Target::Turn(id, turn), route));
            }
            Some("conversations") => {
                let Named(id) = Named::from_request_parts(parts, state).await?;
                return Ok(Aim(Target::Conversation(id), route));
            }
            None if route.ends_with("/memories/erase") => {
                return Ok(Aim(Target::AllMemories, route));
            }
            _ => return Err(Problem::not_found("there is no such route")),
        };
        Ok(Aim(by_id(Named::from_request_parts(parts, state).await?.0), route))
    }
}

async fn plan(admin: Admin, Aim(target, _): Aim) -> Answer<ErasureView> {
    preview(&admin, target).await
}

async fn erase(admin: Admin, Aim(target, route): Aim) -> Answer<ErasureView> {
    let going = preview(&admin, target.clone()).await?;
    // The erasure's own event must not name what it erases.
    let (mut source, cause) = (admin.source(None)?, Cause::Request(format!("POST {route}").into()));
    source.references.clear();
    carry_through(async move { admin.hub.erase(&admin.scope(), target, source, cause).await })
        .await??;
    Ok(going)
}

async fn preview(admin: &Admin, target: Target) -> Answer<ErasureView> {
    let plan = admin.read(move |reader| Ok(reader.erasure(&target))).await?;
    let mut plan = plan.map_err(WriteError::Refused)?;
    admin.hub.memory.complete_plan(admin.reader(), &mut plan).await;
    Ok(Json(plan))
}
