//! Passwords and certificates, against a Mosquitto that demands them.

use serde_json::json;

use crate::rig::process::{free_port, program};
use crate::rig::{Certificates, Hub, Mosquitto, assert_has, by_topic};

fn listener(port: u16, certificates: &Certificates, name: &str, more: &str) -> String {
    let [cert, key] = ["pem", "key"].map(|end| certificates.path(&format!("{name}.{end}")));
    format!("listener {port} 127.0.0.1\ncertfile {cert}\nkeyfile {key}\n{more}\n")
}

fn connector(host: &str, port: u16, more: &str) -> String {
    format!("[mqtt]\nurl = \"mqtts://{host}:{port}\"\ntopics = [\"shed/+\"]\n{more}\n")
        + &by_topic("")
}

#[test]
fn a_private_authority_and_a_password_connect_and_no_password_is_shown() {
    let (certificates, port) = (Certificates::make(), free_port());
    let passwords = certificates.path("passwords");
    assert!(
        program("mosquitto_passwd")
            .args(["-b", "-c", &passwords, "hub", "right-heron"])
            .status()
            .unwrap()
            .success()
    );
    let broker = Mosquitto::with(&listener(
        port,
        &certificates,
        "server",
        &format!("password_file {passwords}"),
    ));
    let file = |host, password, ca| {
        connector(
            host,
            port,
            &format!(
                "username = \"hub\"\npassword = \"{password}\"\ntls.ca = \"{}\"",
                certificates.path(ca)
            ),
        )
    };
    let mut hub = Hub::prepare(
        "",
        &[
            ("right", file("127.0.0.1", "${PASSWORD}", "ca.pem")),
            ("guess", file("127.0.0.1", "wrong-egret", "ca.pem")),
            ("stranger", file("127.0.0.1", "${PASSWORD}", "self.pem")),
            ("misnamed", file("localhost", "${PASSWORD}", "ca.pem")),
        ],
    );
    hub.server.command.env("PASSWORD", "right-heron");
    hub.launch();
    hub.until_connected("right", true);
    broker.client().publish("shed/temp", "4");
    assert_eq!(hub.expect("temp", 4)["live"]["connector"], "right");
    assert_has(hub.error_of("guess"), "check `username` and `password`");
    assert_has(hub.error_of("stranger"), "no trusted authority signed it");
    assert_has(hub.error_of("misnamed"), "does not list localhost");
    let shown = json!([hub.get("/status"), hub.items("/events"), hub.server.log()]).to_string();
    assert!(!shown.contains("heron") && !shown.contains("egret"), "{shown}");
}

#[test]
fn a_home_made_certificate_is_explained_and_the_offered_pin_works() {
    let certificates = Certificates::make();
    for (name, ca, why) in [
        ("self", "self.pem", "marked as an authority's own"),
        ("nameless", "ca.pem", "subjectAltName"),
    ] {
        let port = free_port();
        let _broker = Mosquitto::with(&listener(port, &certificates, name, "allow_anonymous true"));
        let pinned = |name| {
            connector(
                "127.0.0.1",
                port,
                &format!("tls.fingerprint = \"{}\"", certificates.fingerprint(name)),
            )
        };
        let trusting =
            connector("127.0.0.1", port, &format!("tls.ca = \"{}\"", certificates.path(ca)));
        let mut hub = Hub::prepare(
            "",
            &[("shed", trusting), ("pasted", pinned(name)), ("mispinned", pinned("server"))],
        );
        hub.launch();
        let error = hub.error_of("shed");
        assert_has(&error, why);
        hub.save(
            "shed",
            &connector("127.0.0.1", port, error.split_once("pin it with ").unwrap().1),
        );
        hub.until_connected("shed", true);
        hub.until_connected("pasted", true);
        assert_has(hub.error_of("mispinned"), "not the pinned one");
    }
}

#[test]
fn a_client_certificate_is_presented() {
    let (certificates, port) = (Certificates::make(), free_port());
    let ca = certificates.path("ca.pem");
    let _broker = Mosquitto::with(&listener(
        port,
        &certificates,
        "server",
        &format!("cafile {ca}\nrequire_certificate true\nuse_identity_as_username true"),
    ));
    let identity = |name: &str| {
        let [cert, key] = ["pem", "key"].map(|end| certificates.path(&format!("{name}.{end}")));
        connector(
            "127.0.0.1",
            port,
            &format!("tls = {{ ca = \"{ca}\", cert = \"{cert}\", key = \"{key}\" }}"),
        )
    };
    let without = connector("127.0.0.1", port, &format!("tls.ca = \"{ca}\""));
    let mut hub = Hub::prepare(
        "",
        &[("new", identity("client")), ("old", identity("nameless")), ("without", without)],
    );
    hub.launch();
    hub.until_connected("new", true);
    hub.until_connected("old", true);
    hub.error_of("without");
    assert_eq!(hub.connector("without")["connected"], false);
}
