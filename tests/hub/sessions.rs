//! What a browser's cookie is good for, and the headers of pages.

use serde_json::json;

use crate::rig::{Hub, assert_has};

#[test]
fn a_cookie_writes_only_from_the_hubs_own_page() {
    let hub = Hub::with(&[]);
    let cookie = hub.token("owner", json!({})).cookie();
    let write = |more: &[(&str, &str)]| {
        let headers = [&[("Cookie", cookie.as_str())], more].concat();
        hub.raw("POST", "/api/v1/memories", &headers, r#"{"text": "I keep bees"}"#).status
    };
    let own = ("Cairn-Channel", "web");
    assert_eq!(write(&[]), 403);
    assert_eq!(write(&[own, ("Sec-Fetch-Site", "cross-site")]), 403);
    assert_eq!(write(&[own, ("Sec-Fetch-Site", "same-site")]), 403);
    assert_eq!(hub.raw("POST", "/knowledge/sign-out", &[("Cookie", &cookie)], "").status, 403);
    assert_eq!(hub.memories(), json!([]));
    assert_eq!(write(&[own, ("Sec-Fetch-Site", "same-origin")]), 201);
}

#[test]
fn a_session_outlasts_a_restart_but_not_signing_out_and_is_not_stored_as_it_is() {
    let mut hub = Hub::with(&[]);
    let cookie = hub.agent().cookie();
    hub.crash_and_restart();
    let headers = [("Cookie", cookie.as_str()), ("Cairn-Channel", "web")];
    assert_eq!(hub.raw("GET", "/api/v1/entities", &headers, "").status, 200);
    assert_eq!(hub.raw("GET", "/api/v1/tokens", &headers, "").status, 404);
    assert_eq!(hub.raw("POST", "/api/v1/sign-in-links", &headers, "").status, 403);
    assert!(hub.files_with(cookie.split_once('=').unwrap().1).is_empty());
    hub.raw("POST", "/knowledge/sign-out", &headers, "").ok();
    assert_eq!(hub.raw("GET", "/api/v1/entities", &headers, "").status, 401);
}

#[test]
fn cookies_and_pages_carry_their_guards() {
    let hub = Hub::with(&[]);
    let set = hub.agent().sign_in().headers["set-cookie"].to_str().unwrap().to_string();
    assert!(set.contains("; HttpOnly") && set.contains("; SameSite=Lax"), "{set}");
    let cookie = hub.agent().cookie();
    for path in ["/", "/memory", "/entities"] {
        let page = hub.raw("GET", path, &[], "");
        assert_has(&page.text, "Sign in to Cairn");
    }
    let page = hub.raw("GET", "/knowledge", &[("Cookie", &cookie)], "");
    let policy = page.headers["content-security-policy"].to_str().unwrap();
    assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"), "{policy}");
    assert_eq!(page.headers["cache-control"], "no-store");
}

#[test]
fn a_bad_address_gets_its_reason() {
    let hub = Hub::with(&[]);
    let (cookie, me) = (hub.agent().cookie(), hub.items("/entities").remove(0));
    let me = format!("/entities/{}", me["id"].as_str().unwrap());
    let cases = [
        ("/entities/nobody".into(), 404, "no such entity"),
        ("/events/999999".into(), 404, "This cannot be shown"),
        ("?nature=gaseous".into(), 400, "gaseous"),
        (format!("{me}?valid_at=teatime"), 400, "teatime"),
    ];
    for (path, status, reason) in cases {
        let page = hub.raw("GET", &format!("/knowledge{path}"), &[("Cookie", &cookie)], "");
        assert_eq!(page.status, status, "{path}");
        assert_has(page.text, reason);
    }
}
