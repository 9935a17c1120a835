use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use nkeys::KeyPair;
use serde_json::{Value, json};

use crate::rig::{Certificates, Hub, Nats, assert_has, by_topic, mapping, until};

const ALL: &str = "subjects = [\"fleet.>\"]";

fn make_stream(nats: &Nats) {
    nats.request("$JS.API.STREAM.CREATE.FLEET", r#"{"name": "FLEET", "subjects": ["fleet.>"]}"#);
}

fn store(nats: &Nats, values: impl IntoIterator<Item = u32>) {
    values.into_iter().for_each(|value| drop(nats.request("fleet.van", &value.to_string())));
}

/// Starts a connector with each of two logins, of which only the first may get in.
fn assert_only_first_connects(nats: &Nats, right: &str, wrong: &str) -> String {
    let file = |login| nats.input(&format!("{ALL}\n{login}")) + &by_topic("");
    let mut hub = Hub::prepare("", &[("right", file(right)), ("wrong", file(wrong))]);
    hub.launch();
    hub.until_connected("right", true);
    let error = hub.error_of("wrong");
    assert_eq!(hub.connector("wrong")["connected"], false);
    assert!(!(hub.get("/status").to_string() + &hub.server.log()).contains("egret"));
    error
}

#[test]
fn core_subjects_deliver_once_and_come_back_after_an_outage() {
    let mut nats = Nats::start("");
    let hub = Hub::one(
        "fleet",
        nats.input("subjects = [\"fleet.*.speed\", \"fleet.van.>\"]") + &by_topic("event = true"),
    );
    nats.publish("fleet.car.fuel", "9");
    nats.publish("fleet.van.speed", "52");
    hub.expect("van", 52);
    nats.server.kill();
    hub.until_available("van", false);
    nats.server.start();
    hub.until_connected("fleet", true);
    nats.publish("fleet.van.speed", "53");
    assert_eq!(hub.states(&hub.expect("van", 53)), json!([52, 53]));
    assert_eq!(hub.keys("active"), "van");
}

#[test]
fn a_stream_is_read_once_through_crashes_on_both_sides() {
    let mut nats = Nats::with_jetstream();
    make_stream(&nats);
    store(&nats, 0..50);
    let mut hub = Hub::one("fleet", nats.input("stream = \"FLEET\"") + &by_topic("event = true"));
    for round in 1..4 {
        store(&nats, round * 50..(round + 1) * 50);
        hub.crash_and_restart();
    }
    hub.expect("van", 199);
    nats.server.stop();
    nats.server.start();
    store(&nats, [200]);
    assert_eq!(hub.states(&hub.expect("van", 200)), json!((0..=200).collect::<Vec<_>>()));
    until("one consumer with nothing unacknowledged", || {
        let consumers = nats.request("$JS.API.CONSUMER.LIST.FLEET", "")["consumers"].take();
        consumers.as_array().unwrap().len() == 1 && consumers[0]["num_ack_pending"] == 0
    });
}

#[test]
fn a_backlog_keeps_the_times_at_which_it_was_stored() {
    let nats = Nats::with_jetstream();
    make_stream(&nats);
    store(&nats, [1]);
    let hub = Hub::one("fleet", nats.input(&format!("{ALL}\nstream = \"FLEET\"")) + &by_topic(""));
    let since = hub.expect("van", 1)["live"]["since"].take();
    assert!(since.as_str() < hub.get("/status")["started_at"].as_str());
}

#[test]
fn a_stream_that_is_made_again_is_read_from_its_start() {
    let nats = Nats::with_jetstream();
    let mut hub = Hub::prepare("", &[("fleet", nats.input("stream = \"FLEET\"") + &by_topic(""))]);
    hub.launch();
    assert_has(hub.error_of("fleet"), "cannot read the stream FLEET");
    make_stream(&nats);
    store(&nats, [1, 2]);
    hub.expect("van", 2);
    hub.stop();
    nats.request("$JS.API.STREAM.DELETE.FLEET", "");
    make_stream(&nats);
    store(&nats, [7, 8, 9]);
    hub.start();
    assert_eq!(hub.states(&hub.expect("van", 9)), json!([1, 2, 7, 8, 9]));
}

#[test]
fn a_stream_whose_creation_time_changes_is_not_read_twice() {
    let mut nats = Nats::with_jetstream();
    make_stream(&nats);
    store(&nats, [1, 2]);
    let mut hub = Hub::one("fleet", nats.input("stream = \"FLEET\"") + &by_topic("event = true"));
    hub.expect("van", 2);
    hub.stop();
    // Updating a stream between restarts is what makes Debian's server give it a new one.
    for max_msgs in [100, 200] {
        nats.request(
            "$JS.API.STREAM.UPDATE.FLEET",
            &json!({ "name": "FLEET", "subjects": ["fleet.>"], "max_msgs": max_msgs }).to_string(),
        );
        nats.server.stop();
        nats.server.start();
    }
    store(&nats, [3]);
    hub.start();
    assert_eq!(hub.states(&hub.expect("van", 3)), json!([1, 2, 3]));
}

#[test]
fn order_is_kept_across_related_subjects() {
    let nats = Nats::start("");
    let hub = Hub::one(
        "lamp",
        nats.input("subjects = [\"lamp.on\", \"lamp.off\"]")
            + &mapping("'lamp'", "topic_parts[1]", "event = true"),
    );
    let sent: Vec<&str> =
        (0..400).map(|number| if number % 4 == 3 { "off" } else { "on" }).collect();
    nats.publish_all(sent.iter().chain(&["other"]).map(|state| (format!("lamp.{state}"), "")));
    hub.until_received("lamp", 400);
    assert!(hub.states(&hub.entity("lamp")) == json!(sent));
}

#[test]
fn subjects_that_are_allowed_only_one_by_one_are_subscribed_to_that_way() {
    let nats = Nats::start(
        "authorization { users: [{ user: a, password: plover, permissions: { subscribe: [\"lamp.on\", \"lamp.off\"] } }] }\nno_auth_user: a",
    );
    let hub =
        Hub::one("lamp", nats.input("subjects = [\"lamp.on\", \"lamp.off\"]") + &by_topic(""));
    nats.publish("lamp.off", "1");
    hub.expect("off", 1);
}

#[test]
fn a_token_or_a_password_is_checked() {
    let nats = Nats::start("authorization { token: \"plover\" }");
    assert_has(
        assert_only_first_connects(&nats, "token = \"plover\"", "token = \"egret\""),
        "authorization",
    );
    let nats = Nats::start("authorization { user: \"hub\", password: \"plover\" }");
    assert_only_first_connects(
        &nats,
        "username = \"hub\"\npassword = \"plover\"",
        "username = \"hub\"\npassword = \"egret\"",
    );
}

#[test]
fn a_refused_subject_is_not_shown_as_connected() {
    let users = "{ user: a, password: plover }, { user: b, password: plover, permissions: { subscribe: { deny: \">\" } } }";
    let nats = Nats::start(&format!("authorization {{ users: [{users}] }}"));
    let error = assert_only_first_connects(
        &nats,
        "username = \"a\"\npassword = \"plover\"",
        "username = \"b\"\npassword = \"plover\"",
    );
    assert_has(error.to_lowercase(), "permissions violation");
}

#[test]
fn tls_checks_the_server() {
    let certificates = Certificates::make();
    let [cert, key, ca, other] =
        ["server.pem", "server.key", "ca.pem", "self.pem"].map(|file| certificates.path(file));
    let nats = Nats::start(&format!("tls {{ cert_file: \"{cert}\", key_file: \"{key}\" }}"));
    let error = assert_only_first_connects(
        &nats,
        &format!("tls.ca = \"{ca}\""),
        &format!("tls.ca = \"{other}\""),
    );
    assert_has(error, "pin it with");
}

fn jwt(issuer: &KeyPair, subject: &KeyPair, nats: Value) -> String {
    let claims = json!({ "jti": "test", "iat": 1, "iss": issuer.public_key(), "sub": subject.public_key(), "nats": nats });
    let parts = [json!({ "typ": "JWT", "alg": "ed25519-nkey" }), claims]
        .map(|part| URL_SAFE_NO_PAD.encode(part.to_string()));
    let signed = parts.join(".");
    format!("{signed}.{}", URL_SAFE_NO_PAD.encode(issuer.sign(signed.as_bytes()).unwrap()))
}

#[test]
fn a_credentials_file_is_used() {
    let (operator, account, folder) =
        (KeyPair::new_operator(), KeyPair::new_account(), tempfile::tempdir().unwrap());
    let limits = json!({ "subs": -1, "conn": -1, "data": -1, "payload": -1 });
    let nats = Nats::start(&format!(
        "operator: \"{}\"\nresolver: MEMORY\nresolver_preload {{ {}: \"{}\" }}",
        jwt(&operator, &operator, json!({ "type": "operator", "version": 2 })),
        account.public_key(),
        jwt(&operator, &account, json!({ "type": "account", "version": 2, "limits": limits })),
    ));
    let credentials = |issuer: &KeyPair| {
        let (user, path) = (KeyPair::new_user(), folder.path().join(issuer.public_key()));
        let token = jwt(
            issuer,
            &user,
            json!({ "type": "user", "version": 2, "subs": -1, "data": -1, "payload": -1 }),
        );
        let block =
            |name, text| format!("-----BEGIN {name}-----\n{text}\n------END {name}------\n\n");
        std::fs::write(
            &path,
            block("NATS USER JWT", token) + &block("USER NKEY SEED", user.seed().unwrap()),
        )
        .unwrap();
        format!("credentials = \"{}\"", path.display())
    };
    assert_only_first_connects(
        &nats,
        &credentials(&account),
        &credentials(&KeyPair::new_account()),
    );
}
