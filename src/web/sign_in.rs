use std::sync::Arc;

use axum::extract::State;
use axum::http::header::SET_COOKIE;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use maud::html;
use serde::Deserialize;
use serde_json::json;

use super::{forms, frame, icons};
use crate::api::credentials::{check_same_site, cookie_name, header, session_secret};
use crate::api::{Body, Params, Problem};
use crate::hub::{SESSION_LIFE, Spaces};

#[derive(Deserialize)]
pub struct Link {
    code: Option<String>,
}

#[derive(Deserialize)]
pub struct Token {
    token: String,
}

/// An empty secret takes the cookie away.
fn cookie(headers: &HeaderMap, secret: &str) -> [(axum::http::HeaderName, String); 1] {
    let life = if secret.is_empty() { 0 } else { SESSION_LIFE.as_secs() };
    let secure =
        if header(headers, "x-forwarded-proto") == Some("https") { "; Secure" } else { "" };
    let name = cookie_name(headers);
    [(
        SET_COOKIE,
        format!("{name}={secret}; Path=/; Max-Age={life}; HttpOnly; SameSite=Lax{secure}"),
    )]
}

pub async fn page(
    State(spaces): State<Arc<Spaces>>,
    Params(link): Params<Link>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let home = Redirect::to("/knowledge");
    if let Some((hub, pass)) = link.code.as_ref().and_then(|code| spaces.redeem(code)) {
        return Ok((cookie(&headers, &hub.begin_session(&pass).await?), home).into_response());
    }
    if session_secret(&headers).and_then(|secret| spaces.holder_of_session(secret)).is_some() {
        return Ok(home.into_response());
    }
    let content = html! {
        main.gate {
            (icons::logo())
            h1 { "Sign in to Cairn" }
            @if link.code.is_some() {
                p.notice.warn role="alert" { "That link has been used, or is over ten minutes old." }
            }
            p.muted { "Run " code { "cairn open" } " where the hub runs, for a link that signs you in. Or give a token." }
            form.stack method="post" data-call="POST /knowledge/sign-in" data-then="/knowledge" {
                (forms::field("Token", html! {
                    input type="password" name="token" required autocomplete="current-password" autofocus;
                }))
                button.primary { "Sign in" }
            }
        }
    };
    Ok(frame::document("Sign in", content).into_response())
}

pub async fn with_token(
    State(spaces): State<Arc<Spaces>>,
    headers: HeaderMap,
    Body(given): Body<Token>,
) -> Result<Response, Problem> {
    check_same_site(&headers)?;
    let holder =
        spaces.holder_of(given.token.trim()).filter(|(_, pass)| !pass.ended.is_cancelled());
    let (hub, pass) = holder
        .ok_or_else(|| Problem::new(StatusCode::FORBIDDEN, "that token is not this hub's"))?;
    Ok((cookie(&headers, &hub.begin_session(&pass).await?), axum::Json(json!({}))).into_response())
}

pub async fn sign_out(
    State(spaces): State<Arc<Spaces>>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    check_same_site(&headers)?;
    if let Some(secret) = session_secret(&headers)
        && let Some((hub, _)) = spaces.holder_of_session(secret)
    {
        hub.end_session(secret).await?;
    }
    Ok((cookie(&headers, ""), axum::Json(json!({}))).into_response())
}
