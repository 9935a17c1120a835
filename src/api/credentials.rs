//! What a request shows to say who it is from: a token, or a browser's session.

use std::sync::Arc;

use axum::http::header::{AUTHORIZATION, COOKIE};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};

use super::Problem;
use crate::hub::{Hub, Pass, Spaces};

pub const CHANNEL_HEADER: &str = "cairn-channel";

pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).and_then(|value| str::from_utf8(value.as_bytes()).ok())
}

pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, secret) = header(headers, AUTHORIZATION.as_str())?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(secret.trim())
}

/// Cookies are shared by a host's ports, so each hub on it has a name of its own.
pub fn cookie_name(headers: &HeaderMap) -> String {
    let port =
        header(headers, "host").and_then(|host| host.rsplit_once(':')?.1.parse::<u16>().ok());
    port.map_or("cairn".into(), |port| format!("cairn{port}"))
}

pub fn session_secret(headers: &HeaderMap) -> Option<&str> {
    let (name, lines) = (cookie_name(headers), headers.get_all(COOKIE).iter());
    let mut cookies = lines.flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
    cookies.find_map(|it| str::from_utf8(it).ok()?.trim().strip_prefix(&name)?.strip_prefix('='))
}

/// Another site's page can make a browser send its cookie, but cannot add a header to that.
pub fn check_same_site(headers: &HeaderMap) -> Result<(), Problem> {
    let is_own = header(headers, "sec-fetch-site").is_none_or(|site| site == "same-origin");
    match is_own && headers.contains_key(CHANNEL_HEADER) {
        true => Ok(()),
        false => Err(Problem::forbidden("a browser may write only from the hub's own page")),
    }
}

pub fn holder(spaces: &Spaces, parts: &Parts) -> Result<(Arc<Hub>, Arc<Pass>), Problem> {
    let unknown = |why| Problem::new(StatusCode::UNAUTHORIZED, why);
    let (hub, pass) = match (bearer(&parts.headers), session_secret(&parts.headers)) {
        (Some(secret), _) => (spaces.holder_of(secret))
            .ok_or_else(|| unknown("the token is not this hub's, or has been revoked"))?,
        (None, Some(secret)) => {
            if !parts.method.is_safe() {
                check_same_site(&parts.headers)?;
            }
            spaces.holder_of_session(secret).ok_or_else(|| unknown("you have been signed out"))?
        }
        (None, None) => return Err(unknown("send the header `Authorization: Bearer <token>`")),
    };
    match (hub.stopping.is_cancelled(), pass.ended.is_cancelled()) {
        (true, _) => Err(Problem::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "the space is stopping or starting again",
        )),
        (false, true) => Err(unknown("the token has been revoked")),
        (false, false) => Ok((hub, pass)),
    }
}
