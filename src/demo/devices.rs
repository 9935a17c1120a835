//! The demo's devices: how each announces itself, what it reports, and how it obeys.

use serde_json::{Value, json};

use crate::model::Timestamp;
use crate::space::clock;

/// Each room's floor, name and usual temperature.
pub const ROOMS: [(&str, &str, f64); 6] = [
    ("Ground floor", "Kitchen", 21.0),
    ("Ground floor", "Living room", 21.5),
    ("Ground floor", "Hall", 18.5),
    ("Upstairs", "Bedroom", 18.0),
    ("Upstairs", "Bathroom", 22.5),
    ("Upstairs", "Study", 20.0),
];

const LIVING_ROOM: usize = 1;
const HALL: usize = 2;
const BEDROOM: usize = 3;

/// How far the blind goes in a turn, in percent.
const BLIND_STEP: i64 = 25;

#[derive(Clone, Copy, PartialEq)]
enum Model {
    Lamp,
    Climate,
    Meter,
    Doorbell,
    Blind,
    Lock,
    Radiator,
}

pub struct Device {
    model: Model,
    name: String,
    room: usize,
    /// It reports here, and takes commands under `/set`.
    pub topic: String,
    pub state: Value,
}

pub fn all() -> Vec<Device> {
    let in_each_room = (0..ROOMS.len()).flat_map(|room| {
        let name = ROOMS[room].1;
        let lamp = json!({ "state": if room < HALL { "ON" } else { "OFF" }, "brightness": 180 });
        [
            Device::new(Model::Lamp, format!("{name} lamp"), room, lamp),
            Device::new(Model::Climate, format!("{name} sensor"), room, json!({})),
        ]
    });
    let others = [
        (Model::Meter, "Electricity", HALL, json!({})),
        (Model::Doorbell, "Doorbell", HALL, json!({})),
        (Model::Lock, "Front door", HALL, json!({ "state": "LOCKED" })),
        (Model::Blind, "Bedroom blind", BEDROOM, json!({ "state": "open", "position": 100 })),
        (Model::Radiator, "Radiator", LIVING_ROOM, json!({ "mode": "heat", "target": 21.5 })),
    ];
    let others =
        others.map(|(model, name, room, state)| Device::new(model, name.into(), room, state));
    in_each_room.chain(others).collect()
}

/// From -1 to 1 and back over `period` seconds. It follows the clock, so history is smooth across runs.
fn wave(period: f64, shift: usize) -> f64 {
    (seconds() / period * std::f64::consts::TAU + shift as f64 * 1.9).sin()
}

fn seconds() -> f64 {
    clock::now().since(Timestamp(0)).as_secs_f64()
}

/// The meter's reading in kWh.
pub fn energy_at(time: Timestamp) -> f64 {
    (time.since(Timestamp(0)).as_secs_f64() * 160.0 / 3_600.0).round() / 1_000.0
}

fn sensor(class: &str, unit: &str) -> Value {
    json!({
        "platform": "sensor", "device_class": class, "unit_of_measurement": unit,
        "state_class": if class == "energy" { "total_increasing" } else { "measurement" },
        "entity_category": (class == "battery").then_some("diagnostic"),
        "value_template": format!("{{{{ value_json.{class} }}}}"),
    })
}

impl Device {
    fn new(model: Model, name: String, room: usize, state: Value) -> Device {
        let topic = format!("home/{}", name.to_lowercase().replace(' ', "_"));
        Device { model, name, room, topic, state }
    }

    /// Its topic and config in Home Assistant's discovery.
    pub fn announcement(&self) -> (String, Value) {
        let (id, mut components) = (self.topic.replace('/', "_"), self.components());
        for (part, config) in components.as_object_mut().into_iter().flatten() {
            config["unique_id"] = format!("{id}_{part}").into();
        }
        let config = json!({
            "device": { "identifiers": id, "name": self.name, "suggested_area": ROOMS[self.room].1 },
            "origin": { "name": "Cairn demo" },
            "state_topic": self.topic,
            "command_topic": format!("{}/set", self.topic),
            "components": components,
        });
        (format!("homeassistant/device/{id}/config"), config)
    }

    fn components(&self) -> Value {
        let (topic, set) = (&self.topic, format!("{}/set", self.topic));
        let main = match self.model {
            Model::Climate => {
                let measures = [("temperature", "°C"), ("humidity", "%"), ("battery", "%")];
                return measures
                    .into_iter()
                    .map(|(class, unit)| (class, sensor(class, unit)))
                    .collect();
            }
            Model::Meter => {
                return json!({ "power": sensor("power", "W"), "energy": sensor("energy", "kWh") });
            }
            Model::Lamp => {
                json!({ "platform": "light", "name": null, "schema": "json", "brightness": true })
            }
            Model::Doorbell => {
                json!({ "platform": "event", "name": null, "event_types": ["ring"] })
            }
            Model::Lock => json!({
                "platform": "lock", "name": null, "value_template": "{{ value_json.state }}",
                "command_template": r#"{"state": "{{ value }}ED"}"#,
            }),
            Model::Blind => json!({
                "platform": "cover", "name": null, "device_class": "blind", "position_topic": topic,
                "value_template": "{{ value_json.state }}",
                "payload_open": r#"{"target": 100}"#, "payload_close": r#"{"target": 0}"#,
                "payload_stop": r#"{"target": null}"#, "set_position_topic": set,
                "set_position_template": r#"{"target": {{ position }}}"#,
            }),
            Model::Radiator => json!({
                "platform": "climate", "name": null, "modes": ["off", "heat"], "temp_step": 0.5,
                "mode_state_topic": topic, "mode_state_template": "{{ value_json.mode }}",
                "mode_command_topic": set, "mode_command_template": r#"{"mode": "{{ value }}"}"#,
                "temperature_state_topic": topic, "temperature_state_template": "{{ value_json.target }}",
                "temperature_command_topic": set, "temperature_command_template": r#"{"target": {{ value }}}"#,
                "current_temperature_topic": topic,
                "current_temperature_template": "{{ value_json.temperature }}",
            }),
        };
        json!({ "main": main })
    }

    /// A command is an object of what is to be so.
    pub fn obey(&mut self, command: serde_json::Map<String, Value>) {
        command.into_iter().for_each(|(key, value)| self.state[key] = value);
        if self.model == Model::Blind {
            self.travel(0);
        }
    }

    /// What it adds to the meter's reading.
    pub fn watts(&self) -> f64 {
        let brightness = self.state["brightness"].as_f64().filter(|_| self.state["state"] == "ON");
        brightness.unwrap_or(0.0) / 255.0 * 12.0
    }

    /// Tells whether it has something to report. On turn 0 everything but the doorbell has.
    pub fn take_turn(&mut self, turn: usize, lamp_watts: f64) -> bool {
        let (room, state) = (self.room, &mut self.state);
        match self.model {
            Model::Climate | Model::Radiator if turn == 0 || turn % ROOMS.len() == room => {
                let temperature = ROOMS[room].2 + 1.5 * wave(420.0, room);
                state["temperature"] = ((temperature * 10.0).round() / 10.0).into();
                state["humidity"] = (48.0 + 6.0 * wave(900.0, room + 2)).round().into();
                state["battery"] = (95 - 7 * room).into();
            }
            Model::Meter => {
                state["power"] = (140.0 + lamp_watts + 25.0 * wave(45.0, 0)).round().into();
                state["energy"] = energy_at(clock::now()).into();
            }
            Model::Doorbell if turn % 25 == 24 => state["event_type"] = "ring".into(),
            Model::Doorbell => return false,
            Model::Blind if !state["target"].is_null() => self.travel(BLIND_STEP),
            _ => return turn == 0,
        }
        true
    }

    fn travel(&mut self, step: i64) {
        let position = self.state["position"].as_i64().unwrap_or(0).clamp(0, 100);
        let target = self.state["target"].as_i64().unwrap_or(position).clamp(0, 100);
        let position = position + (target - position).clamp(-step, step);
        let state = match (target - position).signum() {
            1 => "opening",
            -1 => "closing",
            _ if position == 0 => "closed",
            _ => "open",
        };
        let target = (position != target).then_some(target);
        self.state = json!({ "state": state, "position": position, "target": target });
    }
}
