//! MCP. Each tool is a request or two to the HTTP API with the client's token, whether the server is
//! the hub itself or `cairn mcp`. So no tool can see or do more than that token.

mod arguments;
mod tools;

use std::sync::Arc;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::header::AUTHORIZATION;
use axum::http::{HeaderValue, Method};
use axum::response::{IntoResponse, Response};
use futures_util::future::BoxFuture;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::Value;
use tower::ServiceExt;

pub use tools::Tools;

/// A request to the API.
pub struct Call {
    pub method: Method,
    /// From `/api/v1` on, with its query.
    pub target: String,
    pub body: Value,
}

/// Makes a call. An error is the hub's own account of what is wrong.
pub type Api = Arc<dyn Fn(Call) -> BoxFuture<'static, Result<Value, String>> + Send + Sync>;

impl Call {
    /// `fields` is an object. It is the query of a `GET`, and otherwise the body.
    fn new(method: Method, path: &[&str], mut fields: Value) -> Call {
        let encoded = |text: &str| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string();
        let mut target =
            String::from_iter(path.iter().map(|segment| format!("/{}", encoded(segment))));
        if let Some(fields) = fields.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        if method == Method::GET {
            let pairs = fields.as_object().into_iter().flatten().map(|(name, value)| {
                format!(
                    "{name}={}",
                    encoded(&value.as_str().map_or(value.to_string(), String::from))
                )
            });
            target = format!("{target}?{}", Vec::from_iter(pairs).join("&"));
        }
        Call { method, target: format!("/api/v1{target}"), body: fields }
    }
}

/// It keeps no session, so each request stands on its own token. That is also why any `Host` will do:
/// a page that rebinds a name to the hub has no token.
pub(super) async fn serve(State(api): State<Router>, request: Request) -> Response {
    let token =
        request.headers().get(AUTHORIZATION).cloned().unwrap_or(HeaderValue::from_static(""));
    let api: Api = Arc::new(move |call| Box::pin(call_within(api.clone(), token.clone(), call)));
    let config = StreamableHttpServerConfig::default().with_legacy_session_mode(false);
    let config = config.with_json_response(true).disable_allowed_hosts();
    let tools = move || Ok(Tools::new(api.clone()));
    let service =
        StreamableHttpService::new(tools, Arc::new(NeverSessionManager::default()), config);
    service.handle(request).await.into_response()
}

async fn call_within(api: Router, token: HeaderValue, call: Call) -> Result<Value, String> {
    let request = Request::builder().method(call.method).uri(call.target);
    let request = request.header(AUTHORIZATION, token).header("Cairn-Channel", "mcp");
    let request = request.body(Body::from(call.body.to_string())).map_err(|it| it.to_string())?;
    let Ok(response) = api.oneshot(request).await;
    let is_success = response.status().is_success();
    let body = to_bytes(response.into_body(), usize::MAX).await.map_err(|it| it.to_string())?;
    let answer: Value = serde_json::from_slice(&body).map_err(|it| it.to_string())?;
    if is_success { Ok(answer) } else { Err(answer["detail"].as_str().unwrap_or_default().into()) }
}
