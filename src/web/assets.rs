//! The style sheet, the scripts and the icon, which are compiled in.

use axum::extract::Path;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, ETAG, IF_NONE_MATCH};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use xxhash_rust::xxh3::xxh3_64;

const SCRIPT: &str = "text/javascript; charset=utf-8";

const ASSETS: [(&str, &str, &str); 8] = [
    ("page.css", "text/css; charset=utf-8", include_str!("assets/page.css")),
    ("icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
    ("page.js", SCRIPT, include_str!("assets/page.js")),
    ("forms.js", SCRIPT, include_str!("assets/forms.js")),
    ("fields.js", SCRIPT, include_str!("assets/fields.js")),
    ("live.js", SCRIPT, include_str!("assets/live.js")),
    ("morph.js", SCRIPT, include_str!("assets/morph.js")),
    ("graph.js", SCRIPT, include_str!("assets/graph.js")),
];

/// A browser keeps each, and asks whether it has changed.
pub async fn serve(Path(name): Path<String>, headers: HeaderMap) -> Response {
    let Some((_, sort, text)) = ASSETS.into_iter().find(|asset| asset.0 == name) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let tag = format!("\"{:x}\"", xxh3_64(text.as_bytes()));
    let is_known = headers.get(IF_NONE_MATCH).is_some_and(|known| *known == *tag);
    let headers = [(CONTENT_TYPE, sort), (CACHE_CONTROL, "no-cache"), (ETAG, &tag)];
    if is_known {
        (StatusCode::NOT_MODIFIED, headers).into_response()
    } else {
        (headers, text).into_response()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn scripts_and_styles_are_under_150_kb_even_uncompressed() {
        assert!(super::ASSETS.iter().map(|asset| asset.2.len()).sum::<usize>() < 150_000);
    }
}
