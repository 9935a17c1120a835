use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use serde_json::{Value, json};

use crate::rig::web::Asked;
use crate::rig::{Answer, Hub, Web, assert_has, by_id, by_item};

fn reading() -> Answer {
    Answer::ok(json!({ "id": "a", "v": 1 }))
}

fn oauth2(web: &Web, more: &str) -> String {
    format!("oauth2 = {{ token_url = \"{}/token\", client_id = \"hub\", {more} }}", web.url)
}

#[test]
fn basic_bearer_headers_method_and_body_are_sent_as_written() {
    let web = Web::always(reading());
    let custom = "method = \"put\"\nbody = '{\"q\": {{ vars.q | tojson }}, \"k\": \"${KEY}\"}'\nheaders = { X-Key = \"${KEY}\" }\n[vars]\nq = 'a\"b'";
    let files = [
        ("basic", "username = \"ana\"\npassword = \"plover\""),
        ("bearer", "token = \"${KEY}\""),
        ("custom", custom),
    ];
    let mut hub = Hub::prepare(
        "",
        &files.map(|(name, more)| (name, web.input(&format!("/{name}"), more) + &by_id(""))),
    );
    hub.server.command.env("KEY", "{{ 7 }}{%");
    hub.start();
    let mut asked = web.asked();
    asked.sort_by_key(|asked| asked.path.clone());
    assert_eq!(
        [0, 1].map(|at| asked[at].header("authorization")),
        ["Basic YW5hOnBsb3Zlcg==", "Bearer {{ 7 }}{%"]
    );
    let custom = &asked[2];
    assert_eq!(
        (&*custom.method, custom.header("x-key"), custom.header("content-type")),
        ("PUT", "{{ 7 }}{%", "application/json")
    );
    assert_eq!(
        serde_json::from_str::<Value>(&custom.body).unwrap(),
        json!({ "q": "a\"b", "k": "{{ 7 }}{%" })
    );
}

#[test]
fn graphql_pages_by_its_body_and_a_token_is_used_until_it_draws_a_401() {
    let issued = Arc::new(AtomicU32::new(0));
    let valid = issued.clone();
    let web = Web::serve(move |asked| match &*asked.path {
        "/token" if !asked.body.contains("client_secret=plover") => Answer::status(401),
        "/token" => Answer::ok(
            json!({ "access_token": format!("t{}", valid.fetch_add(1, SeqCst) + 1), "expires_in": "3600" }),
        ),
        _ if asked.header("authorization") != format!("Bearer t{}", valid.load(SeqCst)) => {
            Answer::status(401)
        }
        _ if valid.load(SeqCst) > 10 => Answer::ok(json!({ "items": [], "errors": ["timed out"] })),
        _ if asked.body == r#"{"after": null}"# => {
            Answer::ok(json!({ "items": [{ "id": "a", "v": 1 }], "next": "c\"1" }))
        }
        _ => Answer::ok(json!({ "items": [{ "id": "b", "v": asked.body }] })),
    });
    let graphql = "body = '{\"after\": {{ cursor | tojson }}}'\npaging = { next = \"value_json.next\" }\nfail_when = \"value_json.errors is defined\"\n";
    let hub = Hub::one(
        "tasks",
        web.input("/graphql", &(graphql.to_owned() + &oauth2(&web, "client_secret = \"plover\"")))
            + &by_item("value_json.items", ""),
    );
    hub.expect("b", r#"{"after": "c\"1"}"#);
    hub.sync("tasks").ok();
    assert_eq!(issued.swap(5, SeqCst), 1);
    hub.sync("tasks").ok();
    assert_eq!(issued.swap(20, SeqCst), 6);
    (0..2).for_each(|_| assert_has(hub.sync("tasks").text, "fail_when"));
    assert_eq!(hub.keys("active"), "ab");
}

#[test]
fn a_rotated_refresh_token_survives_a_crash_and_is_not_stored_readably() {
    let mut newest = 0;
    let web = Web::serve(move |asked| {
        if asked.path != "/token" {
            return reading();
        }
        if !asked
            .body
            .contains(&format!("grant_type=refresh_token&refresh_token=sandpiper{newest}&"))
        {
            return Answer::status(400);
        }
        newest += 1;
        Answer::ok(
            json!({ "access_token": "t", "expires_in": 0, "refresh_token": format!("sandpiper{newest}") }),
        )
    });
    let mut hub = Hub::one(
        "meter",
        web.input("/", &oauth2(&web, "refresh_token = \"sandpiper0\"")) + &by_id(""),
    );
    hub.sync("meter").ok();
    hub.crash_and_restart();
    assert_eq!(web.asked().iter().filter(|asked| asked.path == "/token").count(), 3);
    let log = std::fs::read(hub.path("data/spaces/default/log/0000000000000001.redb")).unwrap();
    assert!(!String::from_utf8_lossy(&log).contains("sandpiper"));
}

#[test]
fn credentials_follow_a_redirect_or_a_link_only_within_their_origin() {
    let (home, elsewhere) = (Web::always(reading()), Web::always(reading()));
    let secrets = "paging = \"link\"\ntoken = \"osprey\"\nheaders = { X-Api-Key = \"osprey\" }\nbody = \"osprey\"";
    let hub = Hub::one("meter", home.input("/?key=osprey", secrets) + &by_id(""));
    for (target, carried) in [(&home, 3), (&elsewhere, 0)] {
        let next = format!("{}/next", target.url);
        for answer in [
            Answer::status(307).with("Location", &next),
            reading().with("Link", &format!("<{next}>; rel=next")),
        ] {
            home.now_serve(
                move |asked| if asked.path == "/next" { reading() } else { answer.clone() },
            );
            hub.sync("meter").ok();
            let last: Asked = target.asked().pop().unwrap();
            assert_eq!(
                (&*last.path, format!("{last:?}").matches("osprey").count()),
                ("/next", carried)
            );
        }
    }
}
