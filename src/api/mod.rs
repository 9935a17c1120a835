//! HTTP: the API under `/api/v1`, MCP at `/mcp`, metrics at `/metrics`, and webhooks under `/hooks`.

mod actions;
mod caller;
mod connectors;
mod contacts;
mod conversations;
pub mod credentials;
mod documents;
mod entities;
mod erasure;
mod events;
mod extract;
mod facts;
mod files;
mod helpers;
mod hooks;
mod kinds;
pub mod mcp;
mod memories;
mod metrics;
mod notifications;
mod occurrences;
mod problem;
mod recall;
mod records;
mod relay;
mod rules;
mod server;
mod spaces;
mod statistics;
mod storage;
mod suggestions;
mod tokens;
mod transfer;
mod turns;

use std::sync::Arc;

use axum::extract::State;
use axum::http::header::{CACHE_CONTROL, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::{from_fn_with_state, map_response};
use axum::response::Response;
use axum::routing::{any, get};
use axum::{Json, Router};
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Content, Ref, RefOr, ResponseBuilder};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub use caller::Caller;
pub use connectors::SyncResult;
pub use extract::{Body, Params};
pub use memories::Deleted;
pub use problem::Problem;
pub use recall::Recalled;
pub use relay::across_cluster;
pub use server::serve;
pub use spaces::SpaceView;
pub use storage::Thinned;
pub use tokens::{Identity, Issued, SignInLink};
pub use transfer::{Imported, JSON_LINES};

use crate::hub::Spaces;

type Shared = Arc<Spaces>;
type SpacesState = State<Shared>;
type Answer<T> = Result<Json<T>, Problem>;
type Created<T> = Result<(StatusCode, Json<T>), Problem>;
/// What was written, or the suggestion that it became.
type Written = Result<Response, Problem>;

#[derive(OpenApi)]
#[openapi(
    info(title = "Cairn", description = "One log and one entity graph for devices, trackers and facts."),
    security(("token" = [])),
    components(schemas(Problem))
)]
struct Description;

/// Everything that the hub serves.
pub fn router(spaces: Shared) -> Router {
    let api = versioned_routes().layer(from_fn_with_state(spaces.clone(), caller::identify));
    // The description takes megabytes, so it is not kept.
    let description =
        get(async || Json(with_errors_and_token(all(versioned_routes()).into_openapi())));
    let api =
        finish(Router::from(all(api)).route("/api/v1/openapi.json", description), spaces.clone());
    let api = across_cluster(api, &spaces);
    tokio::spawn(relay::take_calls(api.clone(), spaces.clone()));
    let others = Router::new()
        .route("/mcp", any(mcp::serve).with_state(api.clone()))
        .route("/metrics", get(metrics::serve).with_state(spaces.clone()))
        .route_layer(from_fn_with_state(spaces.clone(), caller::identify))
        .route_layer(map_response(keep_private));
    api.merge(across_cluster(others, &spaces))
}

/// Only webhooks, for a listener that faces the internet.
pub fn hooks_router(spaces: Shared) -> Router {
    across_cluster(finish(hooks::routes().into(), spaces.clone()), &spaces)
}

fn all(versioned: OpenApiRouter<Shared>) -> OpenApiRouter<Shared> {
    let described = OpenApiRouter::with_openapi(Description::openapi());
    described.nest("/api/v1", versioned).merge(open_routes())
}

fn versioned_routes() -> OpenApiRouter<Shared> {
    let parts = [entity_routes(), knowledge_routes(), access_routes(), assistant_routes()];
    parts.into_iter().fold(hub_routes(), OpenApiRouter::merge).fallback(no_such_route)
}

fn hub_routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new()
        .routes(routes!(connectors::status))
        .routes(routes!(connectors::list))
        .routes(routes!(connectors::sync_all))
        .routes(routes!(connectors::sync))
        .routes(routes!(connectors::rejects))
        .routes(routes!(connectors::remove))
        .routes(routes!(rules::list))
        .routes(routes!(rules::rehearse))
        .routes(routes!(notifications::list))
        .routes(routes!(notifications::dismiss))
        .routes(routes!(events::list))
        .routes(routes!(events::stream))
        .routes(routes!(events::chain))
        .routes(routes!(storage::show))
        .routes(routes!(storage::thin))
        .routes(routes!(storage::plan_purge, storage::purge))
        .routes(routes!(storage::backup))
}

fn entity_routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new()
        .routes(routes!(entities::list, entities::create))
        .routes(routes!(entities::show, entities::edit, entities::remove))
        .routes(routes!(entities::forget))
        .routes(routes!(entities::restore))
        .routes(routes!(entities::verify))
        .routes(routes!(entities::history))
        .routes(routes!(entities::plan_replacement, entities::replace))
        .routes(routes!(contacts::add_addresses))
        .routes(routes!(contacts::remove_address))
        .routes(routes!(contacts::merge))
        .routes(routes!(contacts::unmerge))
        .routes(routes!(actions::take))
        .routes(routes!(actions::show))
        .routes(routes!(statistics::statistics))
        .routes(routes!(occurrences::occurrences))
        .routes(routes!(helpers::create))
        .routes(routes!(helpers::edit, helpers::remove))
        .routes(routes!(kinds::list))
        .routes(routes!(kinds::tag))
}

fn knowledge_routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new()
        .routes(routes!(facts::list, facts::create))
        .routes(routes!(facts::show, facts::correct, facts::retract))
        .routes(routes!(facts::verify))
        .routes(routes!(facts::predicates))
        .routes(routes!(facts::declare))
        .routes(routes!(suggestions::list))
        .routes(routes!(suggestions::show))
        .routes(routes!(suggestions::keep))
        .routes(routes!(suggestions::reject))
        .routes(routes!(memories::list, memories::create, memories::delete_all))
        .routes(routes!(memories::show, memories::edit, memories::delete))
        .routes(routes!(memories::verify))
        .routes(routes!(records::list, records::create))
        .routes(routes!(records::show, records::edit))
        .routes(routes!(records::reminders))
        .routes(routes!(records::types))
        .routes(routes!(records::define, records::undefine))
}

fn access_routes() -> OpenApiRouter<Shared> {
    erasure::routes()
        .routes(routes!(conversations::list))
        .routes(routes!(conversations::show, conversations::set))
        .routes(routes!(tokens::whoami))
        .routes(routes!(tokens::list, tokens::create))
        .routes(routes!(tokens::revoke))
        .routes(routes!(tokens::sign_in_link))
        .routes(routes!(spaces::list, spaces::create))
        .routes(routes!(spaces::delete))
        .routes(routes!(transfer::export))
        .routes(routes!(transfer::import))
}

fn assistant_routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new()
        .routes(routes!(turns::list, turns::add))
        .routes(routes!(turns::quote))
        .routes(routes!(documents::list, documents::add))
        .routes(routes!(documents::show))
        .routes(routes!(documents::passages))
        .routes(routes!(recall::recall))
        .routes(routes!(recall::context))
        .routes(routes!(recall::settings, recall::configure))
        .routes(routes!(recall::tidy))
        .routes(routes!(files::list))
        .routes(routes!(files::read, files::write, files::delete))
        .routes(routes!(files::complete))
}

fn open_routes() -> OpenApiRouter<Shared> {
    hooks::routes().routes(routes!(healthz))
}

fn finish(router: Router<Shared>, spaces: Shared) -> Router {
    let wrong_method = async || {
        Problem::new(StatusCode::METHOD_NOT_ALLOWED, "this route does not take that method")
    };
    router
        .fallback(no_such_route)
        .method_not_allowed_fallback(wrong_method)
        .layer(map_response(keep_private))
        .with_state(spaces)
}

/// Whether the hub is serving.
#[utoipa::path(
    get, path = "/healthz", tag = "hub",
    security(()),
    responses((status = OK, body = String)),
)]
async fn healthz() -> &'static str {
    "ok\n"
}

async fn no_such_route() -> Problem {
    Problem::not_found("there is no such route")
}

async fn keep_private(mut response: Response) -> Response {
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

/// Adds what every operation has in common, so that no route has to repeat it.
fn with_errors_and_token(mut description: utoipa::openapi::OpenApi) -> utoipa::openapi::OpenApi {
    let problem = Content::new(Some(Ref::from_schema_name("Problem")));
    let error = ResponseBuilder::new()
        .description("An error")
        .content(problem::CONTENT_TYPE, problem)
        .build();
    for path in description.paths.paths.values_mut() {
        for operation in
            [&mut path.get, &mut path.post, &mut path.put, &mut path.patch, &mut path.delete]
                .into_iter()
                .flatten()
        {
            for (status, response) in &mut operation.responses.responses {
                if let RefOr::T(response) = response {
                    let waits = status == "202";
                    response.description =
                        if waits { "It waits for an owner" } else { "Success" }.into();
                }
            }
            operation.responses.responses.insert("default".into(), error.clone().into());
            let tag = operation.tags.iter().flatten().next();
            operation.operation_id =
                tag.zip(operation.operation_id.as_ref()).map(|(tag, id)| format!("{tag}_{id}"));
        }
    }
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    description.components.get_or_insert_default().add_security_scheme("token", bearer);
    description
}

/// For work that must not stop half-way if the client leaves.
async fn carry_through<T: Send + 'static>(
    work: impl Future<Output = T> + Send + 'static,
) -> Result<T, Problem> {
    Ok(tokio::spawn(work).await.map_err(anyhow::Error::from)?)
}
