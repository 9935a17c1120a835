//! The demo's lamps, sensors and doorbell, as one MQTT client.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result};
use rumqttc::{AsyncClient, Event, MqttOptions, Packet, QoS};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::model::Timestamp;
use crate::space::clock;

/// Each room's floor, name and usual temperature.
const ROOMS: [(&str, &str, f64); 6] = [
    ("Ground floor", "Kitchen", 21.0),
    ("Ground floor", "Living room", 21.5),
    ("Ground floor", "Hall", 18.5),
    ("Upstairs", "Bedroom", 18.0),
    ("Upstairs", "Bathroom", 22.5),
    ("Upstairs", "Study", 20.0),
];

const TURN: Duration = Duration::from_secs(2);

type Message = (String, Value);

/// Returns once the hub has acknowledged a first report from everything.
pub async fn start(broker: SocketAddr, stopping: CancellationToken) -> Result<()> {
    let options = MqttOptions::new("demo-home", broker.ip().to_string(), broker.port());
    let (client, mut connection) = AsyncClient::new(options, 64);
    let first: Vec<Message> = (0..ROOMS.len())
        .flat_map(|room| [climate(room), lamp(room)])
        .chain([power(), doorbell()])
        .collect();
    let mut unacknowledged = first.len();
    first.into_iter().try_for_each(|message| publish(&client, message))?;
    while unacknowledged > 0 {
        let event =
            connection.poll().await.context("the simulated home cannot reach the broker")?;
        unacknowledged -= usize::from(matches!(event, Event::Incoming(Packet::PubAck(_))));
    }
    let keep_connected = async move {
        loop {
            if connection.poll().await.is_err() {
                tokio::time::sleep(TURN).await;
            }
        }
    };
    tokio::spawn(stopping.clone().run_until_cancelled_owned(keep_connected));
    tokio::spawn(stopping.run_until_cancelled_owned(live(client)));
    Ok(())
}

async fn live(client: AsyncClient) {
    for turn in 1_usize.. {
        tokio::time::sleep(TURN).await;
        let room = turn % ROOMS.len();
        let messages =
            [climate(room), lamp(room), power()].into_iter().chain((turn % 25 == 0).then(doorbell));
        // While the broker is away the client's queue fills, and a device would lose these too.
        messages.for_each(|message| drop(publish(&client, message)));
    }
}

fn publish(client: &AsyncClient, (topic, payload): Message) -> Result<()> {
    Ok(client.try_publish(topic, QoS::AtLeastOnce, false, payload.to_string())?)
}

/// From -1 to 1 and back over `seconds`. It follows the clock, so history is smooth across runs.
fn wave(seconds: f64, shift: usize) -> f64 {
    let now = clock::now().since(Timestamp(0)).as_secs_f64();
    (now / seconds * std::f64::consts::TAU + shift as f64 * 1.9).sin()
}

fn topic(room: usize, thing: &str) -> String {
    format!("home/{}/{}/{thing}", ROOMS[room].0, ROOMS[room].1)
}

fn is_lit(room: usize) -> bool {
    wave(100.0 + 17.0 * room as f64, room) > 0.0
}

fn climate(room: usize) -> Message {
    let temperature = ((ROOMS[room].2 + 1.5 * wave(420.0, room)) * 10.0).round() / 10.0;
    let humidity = (48.0 + 6.0 * wave(900.0, room + 2)).round();
    (
        topic(room, "climate"),
        json!({ "temperature": temperature, "humidity": humidity, "battery": 95 - 7 * room }),
    )
}

fn lamp(room: usize) -> Message {
    let (state, brightness) = if is_lit(room) { ("ON", 180) } else { ("OFF", 0) };
    (topic(room, "lamp"), json!({ "state": state, "brightness": brightness }))
}

fn power() -> Message {
    let lamps = (0..ROOMS.len()).filter(|room| is_lit(*room)).count();
    (
        topic(2, "meter"),
        json!({ "watts": (140.0 + 9.0 * lamps as f64 + 25.0 * wave(45.0, 0)).round() }),
    )
}

fn doorbell() -> Message {
    (topic(2, "doorbell"), json!({ "action": "ring" }))
}
