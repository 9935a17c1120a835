//! Clients that take what they can, and the others who must still be served. `benches/strain.rs`
//! measures what that costs.

use std::io::{BufRead, BufReader, ErrorKind, Read};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde_json::{Value, json};

use crate::rig::strain::{idle_connections, stalled_stream};
use crate::rig::{Hub, Mosquitto, WEBHOOK, by_id, by_item, by_topic};

#[test]
fn idle_connections_are_closed_to_let_others_in() {
    let mut hub = Hub::prepare("", &[("in", WEBHOOK.to_owned() + &by_id(""))]);
    hub.server.command = Command::new("sh");
    let script =
        ["-c", "ulimit -n 300; exec \"$0\" serve --config cairn.toml", env!("CARGO_BIN_EXE_cairn")];
    hub.server.command.args(script).env_clear().current_dir(hub.home.path());
    hub.start();
    let mut stream = BufReader::new(stalled_stream(&hub)).lines().map(Result::unwrap);
    stream.find(|line| line.contains("following"));
    for (value, greeting) in
        ["", "GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n", "GET /heal"].into_iter().enumerate()
    {
        let mut idle = idle_connections(hub.server.port, 1_000, greeting);
        hub.hook("in", json!({ "id": "a", "v": value })).ok();
        let has_ended = idle[0].read_to_end(&mut Vec::new()).map_err(|error| error.kind());
        assert!(matches!(has_ended, Ok(_) | Err(ErrorKind::ConnectionReset)));
    }
    assert!(stream.any(|line| line.contains("\"state\":2")));
}

#[cfg(feature = "broker")]
#[test]
fn idle_connections_keep_no_device_from_the_embedded_broker() {
    let port = crate::rig::process::free_port();
    let file = "[mqtt]\nurl = 'embedded'\ntopics = ['shed/+']\n".to_owned() + &by_topic("");
    let mut hub =
        Hub::prepare(&format!("[broker]\nlisten = '127.0.0.1:{port}'"), &[("shed", file)]);
    hub.start();
    let _idle = idle_connections(port, 1_100, "");
    crate::rig::Publisher::connect(port).publish("shed/temp", "4");
    hub.expect("temp", 4);
}

#[test]
fn a_stream_that_is_not_read_holds_nothing_up_and_misses_nothing() {
    let hub = Hub::one("in", WEBHOOK.to_owned() + &by_item("value_json", ""));
    let stream = stalled_stream(&hub);
    // Far more than the sockets' buffers hold.
    for batch in 0..20 {
        let reading = |it: u32| json!({ "id": "a", "v": format!("{:01000}.", batch * 1_000 + it) });
        hub.hook("in", Value::from_iter((0..1_000).map(reading))).ok();
    }
    let lines = BufReader::new(stream).lines().map(Result::unwrap);
    let seqs = lines.filter_map(|line| line.strip_prefix("id: ")?.parse::<u64>().ok());
    assert!(seqs.take(hub.seq() as usize).eq(1..=hub.seq()));
}

#[test]
fn a_flood_on_one_connector_starves_no_other() {
    let (loud, quiet) = (Mosquitto::start(), Mosquitto::start());
    let [flood, door] = [&loud, &quiet].map(|broker| broker.input(&["a/+"]) + &by_topic(""));
    let hub =
        Hub::with(&[("flood", flood), ("door", door), ("in", WEBHOOK.to_owned() + &by_id(""))]);
    let received = || hub.connector("flood")["received"].as_u64().unwrap();
    let (mut client, mut sent, is_done) = (loud.client(), 0_u64, AtomicBool::new(false));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for number in 0..3 {
                hub.until_received("flood", 10_000 * number + 1);
                quiet.client().publish("a/door", number.to_string());
                hub.hook("in", json!({ "id": "bell", "v": number })).ok();
                hub.expect("door", number);
            }
            is_done.store(true, Relaxed);
        });
        // The flood never lets up before the others are through.
        while !is_done.load(Relaxed) {
            assert!(sent < 1_000_000, "the others are starved");
            client.publish_all((sent..sent + 10_000).map(|it| ("a/n", it.to_string())));
            sent += 10_000;
            hub.until_received("flood", sent.saturating_sub(30_000));
        }
    });
    hub.until_received("flood", sent);
    assert_eq!(received(), sent);
}
