//! Signatures: nothing but the signed body is ever let in, whatever is done to the headers.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use reqwest::header::{HeaderMap, HeaderValue};
use ring::hmac;

use super::standard;
use crate::connector::fuzz::connector;
use crate::fuzz;
use crate::space::clock;

const SECRET: &str = "whsec_c2VjcmV0";
const BODY: &str = r#"{"id": "door", "v": [1, "open"]}"#;

fn proof(scheme: &str) -> Vec<(&'static str, String)> {
    let at = clock::now().utc().timestamp().to_string();
    let sign = |hash, text: &str| {
        hex::encode(hmac::sign(&hmac::Key::new(hash, SECRET.as_bytes()), text.as_bytes()))
    };
    let sha256 = |text: &str| sign(hmac::HMAC_SHA256, text);
    match scheme {
        "hmac" => vec![("x-signature", sha256(BODY))],
        "github" => vec![("x-hub-signature-256", format!("sha256={}", sha256(BODY)))],
        "openproject" => vec![(
            "x-op-signature",
            format!("sha1={}", sign(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, BODY)),
        )],
        "stripe" => {
            vec![("stripe-signature", format!("t={at},v1={}", sha256(&format!("{at}.{BODY}"))))]
        }
        "standard" => {
            let signature = format!(
                "v1,{}",
                STANDARD.encode(standard::sign(b"secret", "m1", &at, BODY.as_bytes()))
            );
            vec![
                ("webhook-id", "m1".into()),
                ("webhook-timestamp", at),
                ("webhook-signature", signature),
            ]
        }
        "basic" => {
            vec![("authorization", format!("Basic {}", STANDARD.encode(format!("hub:{SECRET}"))))]
        }
        "gitlab" => vec![("x-gitlab-token", SECRET.into())],
        _ => vec![("authorization", format!("Bearer {SECRET}"))],
    }
}

#[test]
fn only_a_true_proof_of_the_same_body_is_taken() {
    let schemes =
        ["hmac", "github", "openproject", "stripe", "standard", "basic", "gitlab", "bearer"];
    let file = |scheme, secret| {
        connector(&format!(
            "[webhook]\nverify = '{scheme}'\nsecret = '{secret}'\n[[entity]]\nkey = 'a'\nkind = 'b'"
        ))
    };
    let files =
        schemes.map(|scheme| (scheme, file(scheme, SECRET), file(scheme, "whsec_b3RoZXIgb25l")));
    fuzz::run(3_000, |fuzzer| {
        let ((scheme, own, other), mut headers) = (fuzzer.pick(&files), HeaderMap::new());
        let is_changed = fuzzer.dice.u8(..4) > 0;
        for (name, value) in proof(scheme) {
            let value = if is_changed { fuzzer.mutate(&value) } else { value };
            if let Ok(value) = HeaderValue::from_bytes(value.as_bytes()) {
                headers.insert(name, value);
            }
        }
        let takes = |to: &crate::connector::Connector, body: &str| {
            to.file.webhook.as_ref().unwrap().verify(&headers, body.as_bytes(), to).is_ok()
        };
        let (body, signs_body) = (fuzzer.mutate(BODY), schemes[..5].contains(scheme));
        assert!(!takes(other, BODY) && (is_changed || takes(own, BODY)));
        assert!(body == BODY || !signs_body || !takes(own, &body));
        takes(own, BODY)
    });
}
