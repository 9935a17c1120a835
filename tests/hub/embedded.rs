#![cfg(feature = "broker")]

use std::net::{TcpListener, TcpStream};

use rumqttc::{ConnectReturnCode, LastWill, Login, Packet, Publish, QoS, Subscribe};
use serde_json::json;

use crate::rig::process::free_port;
use crate::rig::{Hub, Publisher, WEBHOOK, assert_has, by_id, by_topic, until};

fn embedded(topic: &str) -> String {
    format!("[mqtt]\nurl = \"embedded\"\ntopics = [\"{topic}\"]\n") + &by_topic("")
}

fn hub_with(settings: &str, connectors: &[(&str, String)]) -> (Hub, u16) {
    let port = free_port();
    let mut hub = Hub::prepare(
        &format!("commit_interval = \"1m\"\n[broker]\nlisten = \"127.0.0.1:{port}\"\n{settings}"),
        connectors,
    );
    hub.start();
    (hub, port)
}

#[test]
fn a_publisher_is_acknowledged_only_once_its_message_is_durable() {
    let (mut hub, port) = hub_with("", &[("shed", embedded("shed/+"))]);
    Publisher::connect(port).publish_all((1..=20).map(|number| ("shed/n", number.to_string())));
    hub.crash_and_restart();
    assert_eq!(hub.states(&hub.entity("n")), json!((1..=20).collect::<Vec<_>>()));
}

#[test]
fn a_resent_message_counts_once_in_a_lasting_session_and_anew_in_a_clean_one() {
    let (hub, port) = hub_with("", &[("hall", embedded("hall/+") + "event = true")]);
    for (bell, clean_session, presses) in [("lasting", false, 1), ("clean", true, 2)] {
        for dup in [false, true] {
            let mut client = Publisher::connect_as(port, |it| {
                (it.client_id, it.clean_session) = (bell.into(), clean_session)
            })
            .unwrap();
            client.write([Packet::Publish(Publish {
                pkid: 1,
                dup,
                ..Publish::new(format!("hall/{bell}"), QoS::AtLeastOnce, "ring")
            })]);
            assert!(matches!(client.read(), Packet::PubAck(_)));
        }
        assert_eq!(hub.history(&hub.entity(bell), "state").len(), presses, "{bell}");
    }
}

#[test]
fn it_runs_only_while_a_file_names_it_and_a_new_file_gets_what_is_retained() {
    let (hub, port) = hub_with("", &[]);
    assert!(TcpStream::connect(("127.0.0.1", port)).is_err());
    hub.save("shed", &embedded("shed/+"));
    hub.until_connected("shed", true);
    let mut client = Publisher::connect(port);
    (0..300).for_each(|number| client.retain(&format!("loft/{number}"), "5", QoS::AtMostOnce));
    hub.save("loft", &embedded("loft/+"));
    hub.until_connected("loft", true);
    client.publish("shed/n", "1");
    assert_eq!(hub.connector("loft")["entities"], 300);
    assert_eq!(hub.entity("7")["live"]["flags"], json!(["retained"]));

    ["shed", "loft"].into_iter().for_each(|name| {
        std::fs::remove_file(hub.path(&format!("connectors/{name}.toml"))).unwrap()
    });
    until("the broker to stop", || TcpStream::connect(("127.0.0.1", port)).is_err());
}

#[test]
fn other_clients_get_messages_and_the_hub_gets_last_wills() {
    let (hub, port) = hub_with("", &[("shed", embedded("shed/+"))]);
    let mut listener = Publisher::connect(port);
    listener.write([Packet::Subscribe(Subscribe {
        pkid: 1,
        ..Subscribe::new("shed/#", QoS::AtMostOnce)
    })]);
    assert!(matches!(listener.read(), Packet::SubAck(_)));
    let will = LastWill::new("shed/status", "gone", QoS::AtLeastOnce, false);
    drop(Publisher::connect_as(port, |connect| connect.last_will = Some(will)).unwrap());
    assert!(matches!(listener.read(), Packet::Publish(publish) if publish.payload == "gone"));
    Publisher::connect(port).publish("shed/n", "1");
    assert_eq!(hub.entity("status")["live"]["state"], "gone");
}

#[test]
fn with_a_password_nobody_else_gets_in() {
    let (_hub, port) =
        hub_with("username = \"devices\"\npassword = \"plover\"", &[("shed", embedded("shed/+"))]);
    let login = |user: &str, password: &str| {
        Publisher::connect_as(port, |connect| connect.login = Some(Login::new(user, password)))
            .err()
    };
    assert_eq!(login("devices", "plover"), None);
    for refusal in [
        login("devices", "egret"),
        login("other", "plover"),
        Publisher::connect_as(port, |_| {}).err(),
    ] {
        assert_eq!(refusal, Some(ConnectReturnCode::BadUserNamePassword));
    }
}

#[test]
fn listening_beyond_loopback_demands_a_password() {
    let hub = Hub::prepare("[broker]\nlisten = \"0.0.0.0:1883\"", &[]);
    assert_has(
        hub.run(&["check"]).unwrap_err(),
        "cairn.toml:3: broker.password: a broker that listens beyond loopback",
    );
}

#[test]
fn a_port_in_use_shows_in_the_status_and_stops_no_other_connector() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let settings = format!("[broker]\nlisten = \"{}\"", taken.local_addr().unwrap());
    let mut hub = Hub::prepare(
        &settings,
        &[("shed", embedded("shed/+")), ("door", WEBHOOK.to_owned() + &by_id(""))],
    );
    hub.launch();
    assert_has(hub.error_of("shed"), "the embedded broker cannot listen on");
    hub.hook("door", json!({ "id": "a", "v": 1 })).ok();
}
