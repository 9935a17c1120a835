use std::io::{Read, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ring::hmac::{
    self, HMAC_SHA1_FOR_LEGACY_USE_ONLY as SHA1, HMAC_SHA256 as SHA256, HMAC_SHA512 as SHA512,
};
use serde_json::json;

use crate::rig::hub::request;
use crate::rig::process::free_port;
use crate::rig::{Hub, SECRET, WEBHOOK, assert_has, by_id, mapping};

const BODY: &str = r#"{"id":"evt_1","v":"paid"}"#;

fn sign(algorithm: hmac::Algorithm, key: &str, text: &str) -> hmac::Tag {
    hmac::sign(&hmac::Key::new(algorithm, key.as_bytes()), text.as_bytes())
}

/// The headers that each scheme's sender would give `BODY`, with this key and at this time.
fn proof(scheme: &str, key: &str, at: i64) -> Vec<(&'static str, String)> {
    let hex = |algorithm, text: &str| hex::encode(sign(algorithm, key, text));
    match scheme {
        "bearer" => vec![("Authorization", format!("bearer {key}"))],
        "basic" => {
            vec![("Authorization", format!("Basic {}", STANDARD.encode(format!("ana:{key}"))))]
        }
        "gitlab" => vec![("X-Gitlab-Token", key.into())],
        "github" => vec![("X-Hub-Signature-256", format!("sha256={}", hex(SHA256, BODY)))],
        "openproject" => vec![("X-OP-Signature", format!("sha1={}", hex(SHA1, BODY)))],
        "hmac" => vec![("X-Signature", hex(SHA256, BODY))],
        "stripe" => vec![(
            "Stripe-Signature",
            format!("t={at},v1=00,v1={}", hex(SHA256, &format!("{at}.{BODY}"))),
        )],
        "standard" => {
            let signature = STANDARD.encode(sign(SHA256, key, &format!("m1.{at}.{BODY}")));
            vec![
                ("webhook-id", "m1".into()),
                ("webhook-timestamp", at.to_string()),
                ("webhook-signature", format!("v1,AA== v1,{signature}")),
            ]
        }
        _ => vec![
            ("X-At", at.to_string()),
            (
                "X-Sig",
                format!("v0={}", STANDARD.encode(sign(SHA512, key, &format!("v0:{at}:{BODY}")))),
            ),
        ],
    }
}

#[test]
fn each_scheme_takes_its_own_proof_and_stores_nothing_without_it() {
    let custom = r#"verify = "hmac"
        hmac = { header = "X-Sig", hash = "sha512", encoding = "base64", prefix = "v0=", signed = "v0:{{ headers['X-At'] }}:{{ value }}", timestamp = "{{ headers['x-at'] }}" }"#;
    let schemes = [
        "bearer",
        "basic",
        "gitlab",
        "github",
        "openproject",
        "hmac",
        "stripe",
        "standard",
        "custom",
    ];
    let hub = Hub::with(&schemes.map(|scheme| {
        let secret = if scheme == "standard" {
            format!("whsec_{}", STANDARD.encode("plover"))
        } else {
            "plover".into()
        };
        let verify =
            if scheme == "custom" { custom.into() } else { format!("verify = \"{scheme}\"") };
        (scheme, format!("[webhook]\n{verify}\nsecret = \"{secret}\"\n") + &by_id(""))
    }));
    let now = chrono::Utc::now().timestamp();
    for scheme in schemes {
        let send = |headers: Vec<(&str, String)>, body: &str| {
            let headers: Vec<_> =
                headers.iter().map(|(name, value)| (*name, value.as_str())).collect();
            hub.raw("POST", &format!("/hooks/{scheme}"), &headers, body).status
        };
        let seq = hub.seq();
        let mut refused = vec![send(Vec::new(), BODY), send(proof(scheme, "egret", now), BODY)];
        if !["bearer", "basic", "gitlab"].contains(&scheme) {
            refused.push(send(proof(scheme, "plover", now), &BODY.replace("paid", "void")));
        }
        if ["stripe", "standard", "custom"].contains(&scheme) {
            refused
                .extend([now - 900, now + 900].map(|at| send(proof(scheme, "plover", at), BODY)));
        }
        assert!(refused.iter().all(|status| *status == 401), "{scheme}: {refused:?}");
        assert_eq!(hub.connector(scheme)["received"], 0, "{scheme}");
        let rejects = hub.items(&format!("/connectors/{scheme}/rejects"));
        assert_eq!((hub.seq(), rejects.len()), (seq, 0), "{scheme}");
        assert_eq!(send(proof(scheme, "plover", now), BODY), 200, "{scheme}");
        assert_eq!(hub.connector(scheme)["entities"], 1, "{scheme}");
    }
}

#[test]
fn a_signature_can_be_sha384_in_base64url() {
    let file = "[webhook]\nverify = 'hmac'\nsecret = 'plover'\nhmac = { hash = 'sha384', encoding = 'base64url' }\n";
    let hub = Hub::with(&[
        ("long", file.to_owned() + &by_id("")),
        ("padded", file.replace("sha384", "sha256") + &by_id("")),
    ]);
    let send = |connector: &str, signature: &str| {
        hub.raw("POST", &format!("/hooks/{connector}"), &[("X-Signature", signature)], BODY).status
    };
    // From `openssl dgst -sha384 -hmac plover -binary | basenc --base64url`, and with -sha256.
    let long = "xNHyRWIJnAAbIleCwWN23oz9VvfihHpVMNjBY-DJ34tflFnEUIs-iTCnGExLu2w8";
    let padded = "KcQEMZPNnLepLhUE1wJn6lheUZ-A1jr0ze1GVjD48yo=";
    assert_eq!(send("long", &STANDARD.encode(sign(hmac::HMAC_SHA384, "plover", BODY))), 401);
    assert_eq!([send("long", padded), send("padded", long)], [401, 401]);
    assert_eq!([send("long", long), send("long", &format!("sha384={long}"))], [200, 200]);
    assert_eq!([send("padded", padded), send("padded", padded.trim_end_matches('='))], [200, 200]);
}

#[test]
fn a_repeated_delivery_is_a_no_op_even_after_a_crash() {
    let own =
        WEBHOOK.to_owned() + "delivery_id = \"{{ value_json.n }}\"\n" + &by_id("event = true");
    let github =
        "[webhook]\nverify = \"github\"\nsecret = \"plover\"\n".to_owned() + &by_id("event = true");
    let mut hub = Hub::with(&[("door", own), ("github", github)]);
    let (bearer, signature) = (format!("Bearer {SECRET}"), proof("github", "plover", 0).remove(0));
    for delivery in ["one", "one", "two", "one"] {
        hub.hook("door", json!({ "id": "own", "v": "knock", "n": delivery })).ok();
        hub.raw(
            "POST",
            "/hooks/door",
            &[("Authorization", &bearer), ("Idempotency-Key", &format!("k-{delivery}"))],
            r#"{"id":"keyed","v":1}"#,
        )
        .ok();
        hub.raw(
            "POST",
            "/hooks/github",
            &[(signature.0, &signature.1), ("X-GitHub-Delivery", delivery)],
            BODY,
        )
        .ok();
        hub.crash_and_restart();
    }
    assert_eq!(
        ["own", "keyed", "evt_1"].map(|key| hub.history(&hub.entity(key), "state").len()),
        [2, 2, 2]
    );
}

#[test]
fn json_forms_and_text_are_all_read() {
    let hub = Hub::with(&[
        ("json", WEBHOOK.to_owned() + &by_id("")),
        ("text", WEBHOOK.to_owned() + &mapping("headers['X-Id']", "value", "")),
    ]);
    let bearer = format!("Bearer {SECRET}");
    let form = [
        ("Authorization", &*bearer),
        ("Content-Type", "application/x-www-form-urlencoded; charset=UTF-8"),
    ];
    for body in [
        "id=a&v=Ba%C3%B1o+2",
        r#"{"id": "b", "v": "Baño 2"}"#,
        "payload=%7B%22id%22%3A%22c%22%2C%22v%22%3A%22Ba%C3%B1o+2%22%7D",
    ] {
        hub.raw("POST", "/hooks/json", &form, body).ok();
    }
    hub.hook("json", "\u{feff}{\"id\": \"d\", \"v\": \"Baño 2\"}\r\n").ok();
    hub.raw("POST", "/hooks/default/text", &[("Authorization", &bearer), ("x-id", "e")], "Baño 2")
        .ok();
    assert_eq!(hub.items("/entities?state=Ba%C3%B1o+2").len(), 5);
}

#[test]
fn the_reply_is_configurable_and_credentials_are_not_in_the_headers_that_templates_see() {
    let reply = "reply = { status = 202, body = \"{{ value_json.challenge }}\" }\n";
    let hub =
        Hub::one("door", WEBHOOK.to_owned() + reply + &by_id("attributes = \"{{ headers }}\""));
    let reply = hub.hook("door", json!({ "id": "a", "v": 1, "challenge": "<b>x" }));
    assert_eq!((reply.status, &*reply.text), (202, "<b>x"));
    assert_eq!(reply.headers["content-type"], "text/plain; charset=utf-8");
    let attributes = hub.entity("a")["live"]["attributes"].to_string();
    assert!(attributes.contains("user-agent") && !attributes.contains(SECRET), "{attributes}");
}

#[test]
fn what_is_unreadable_too_deep_or_too_big_is_refused() {
    let hub = Hub::one("door", WEBHOOK.to_owned() + &by_id(""));
    for (body, reason) in [
        ("{\"id\":", "not JSON"),
        ("{\"id\":\"a\"}", "state: `value_json.v`"),
        (&"[".repeat(100_000), "recursion limit"),
    ] {
        let reply = hub.hook("door", body);
        assert_eq!(reply.status, 422);
        assert_has(reply.text, reason);
    }
    for path in ["/hooks/door", "/api/v1/entities"] {
        let mut stream = std::net::TcpStream::connect(("127.0.0.1", hub.server.port)).unwrap();
        write!(stream, "POST {path} HTTP/1.1\r\nHost: hub\r\nAuthorization: {}\r\nContent-Length: 4294967296\r\n\r\n", hub.authorization()).unwrap();
        let mut start = [0; 12];
        stream.read_exact(&mut start).unwrap();
        assert_eq!(&start, b"HTTP/1.1 413");
    }
    assert_eq!((hub.seq(), &hub.connector("door")["rejected"]), (Hub::FIRST_EVENTS, &json!(3)));
}

#[test]
fn the_second_listener_serves_only_hooks() {
    let port = free_port();
    let mut hub = Hub::prepare(
        &format!("hooks_listen = \"127.0.0.1:{port}\""),
        &[("door", WEBHOOK.to_owned() + &by_id(""))],
    );
    hub.start();
    let status = |method, path, token: &str| {
        request(
            method,
            &format!("http://127.0.0.1:{port}{path}"),
            &[("Authorization", token)],
            BODY.as_bytes(),
        )
        .unwrap()
        .status
    };
    assert_eq!(status("POST", "/hooks/door", &format!("Bearer {SECRET}")), 200);
    for path in ["/api/v1/status", "/api/v1/openapi.json", "/healthz"] {
        assert_eq!(status("GET", path, &hub.authorization()), 404, "{path}");
    }
    assert_eq!(status("POST", "/hooks/elsewhere/door", &format!("Bearer {SECRET}")), 404);
}
