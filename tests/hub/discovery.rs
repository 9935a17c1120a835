//! Home Assistant's discovery, apart from what each kind does.

use serde_json::{Value, json};

use crate::rig::hub::{id, route};
use crate::rig::{Home, Hub, Mosquitto, assert_has, by_topic, each, until};

fn probe(name: Value, device: Value) -> Value {
    json!({ "name": name, "dev": device, "unit_of_meas": "°C" })
}

fn is_available(home: &Home, key: &str) -> bool {
    home.hub.entity(key)["live"]["available"] == true
}

#[test]
fn an_entity_has_its_devices_name_and_room_and_follows_a_rename() {
    let mut home = Home::start();
    let device = json!({ "ids": "p1", "cns": [["mac", "02:AB:00:00:00:01"]], "name": "Probe", "sa": "Shed", "mdl": "P-1" });
    let main = home.add("sensor", "a", probe(Value::Null, device));
    let by_mac = json!({ "cns": [["mac", "02ab00000001"]] });
    let classed =
        json!({ "uniq_id": "b", "~": "probe", "stat_t": "~/b", "dev_cla": "pm25", "dev": by_mac });
    home.announce("sensor/node/b", classed);
    home.say("probe/b", 12);
    let other = home.hub.expect("b", 12);
    assert_eq!((&main["name"], &other["name"]), (&json!("Probe"), &json!("Probe PM2.5")));
    assert_eq!(
        (&other["device"], home.hub.name_of(&other["area"])),
        (&main["device"], json!("Shed"))
    );
    let facts = home
        .hub
        .items(&format!("/facts?predicate=model&subject={}", main["device"].as_str().unwrap()));
    assert_eq!(each(&facts, "value"), json!(["P-1"]));

    home.add("sensor", "c", probe(json!("Soil"), json!({ "ids": ["p1"], "name": "Pot" })));
    assert_eq!(
        ["a", "b", "c"].map(|key| home.hub.entity(key)["name"].clone()),
        ["Pot", "Pot PM2.5", "Pot Soil"]
    );
    assert_eq!(home.hub.name_of(&main["device"]), "Pot");
}

#[test]
fn the_users_room_outlasts_the_suggested_one_which_does_not_come_back() {
    let mut home = Home::start();
    let config = |version: u8| {
        probe(json!("Air"), json!({ "ids": "g", "name": "Box", "sa": "Garage", "sw": version }))
    };
    let (sensor, loft) = (home.add("sensor", "air", config(1)), home.hub.make("area", "Loft"));
    let place = |field: &str| format!("/entities/{}", sensor[field].as_str().unwrap());
    home.hub.call("PATCH", &place("device"), json!({ "area": loft["id"] })).ok();
    home.hub.call("DELETE", &place("area"), "").ok();
    home.add("sensor", "air", config(2));
    home.hub.restart();
    assert_eq!(home.add("sensor", "air", config(3))["area"], loft["id"]);
    assert_eq!(each(&home.hub.items("/entities?kind=area"), "name"), json!(["Loft"]));
}

#[test]
fn an_invalid_config_is_a_reject_that_names_the_key_and_the_last_good_one_stays() {
    let mut home = Home::start();
    home.add("switch", "fan", json!({}));
    let wrong = [
        (json!({ "cmd_t": "fan/+/set" }), "command_topic: "),
        (json!({ "cmd_t": null }), "command_topic: is missing"),
        (json!({ "stat_t": "fan/#/x" }), "state_topic: "),
        (json!({ "stat_t": "fan\u{1}" }), "state_topic: "),
        (json!({ "val_tpl": "{{ value | nonsense }}" }), "value_template: "),
        (json!({ "opt": "perhaps" }), "optimistic: must be true or false"),
        (json!({ "pl_on": [1] }), "payload_on: must be text"),
        (json!({ "avty": [{ "pl_avail": "up" }] }), "availability.topic: is missing"),
        (json!({ "dev": "box" }), "device: must be an object"),
    ];
    for (config, reason) in wrong {
        home.add("switch", "fan", config);
        assert_has(&home.rejects()[0], reason);
    }
    for payload in ["{\"name\":", "[]"] {
        home.announce("switch/fan", payload);
        assert_has(&home.rejects()[0], "not a JSON object");
    }
    home.announce("area/fan", json!({ "name": "Trap" }));
    assert_has(&home.rejects()[0], "cannot announce an entity of kind area");
    home.say("fan", "ON");
    home.act(&home.hub.expect("fan", "on"), "turn_off", json!({})).ok();
    assert_eq!(home.commands(), ["fan/set OFF"]);
}

#[test]
fn removal_archives_and_a_new_config_brings_the_same_entity_back() {
    let mut home = Home::start();
    let config = || probe(json!("Air"), json!({ "ids": "d", "name": "Box" }));
    let sensor = home.add("sensor", "air", config());
    home.say("air", 4);
    home.announce("sensor/air", "");
    home.say("air", 5);
    assert_eq!(
        each(&home.hub.items("/entities?status=archived"), "name"),
        json!(["Box Air", "Box"])
    );
    assert_eq!(home.add("sensor", "air", config())["id"], sensor["id"]);
    home.say("air", 6);
    assert_eq!(home.hub.states(&sensor), json!([4, null, 6]));
}

#[test]
fn a_device_config_keeps_what_it_omits_or_gets_wrong_and_removes_what_it_empties() {
    let mut home = Home::start();
    let part = |key: &str| json!({ "p": "sensor", "uniq_id": key, "name": key, "val_tpl": format!("{{{{ value_json.{key} }}}}") });
    let device = |parts: Value| json!({ "dev": { "ids": "w", "name": "Station" }, "~": "w", "stat_t": "~/all", "cmps": parts });
    home.announce("device/w", device(json!({ "a": part("a"), "b": part("b"), "c": part("c") })));
    let broken = json!({ "p": "sensor", "uniq_id": "b", "exp_aft": "soon" });
    home.announce(
        "device/w",
        device(json!({ "b": broken, "c": { "p": "sensor" }, "d": part("d") })),
    );
    assert_has(&home.rejects()[0], "components.b.expire_after: must be a number");
    home.restart_with_an_empty_broker();
    home.say("w/all", json!({ "a": 1, "b": 2, "c": 3, "d": 4 }));
    let states = ["a", "b", "d"].map(|key| home.hub.entity(key)["live"]["state"].clone());
    assert_eq!((json!(states), home.hub.keys("archived")), (json!([1, 2, 4]), "c".into()));
    home.announce("device/w", "");
    assert_eq!(home.hub.keys("archived"), "abcd");
}

#[test]
fn two_devices_with_one_id_both_appear_and_one_that_moves_stays_itself() {
    let mut home = Home::start();
    let config = |device: &str, topic: &str| json!({ "uniq_id": "ESPuptime", "name": "Uptime", "stat_t": topic, "dev": { "ids": device, "name": device } });
    home.announce("sensor/z/uptime", config("Porch", "porch"));
    home.announce("sensor/a/uptime", config("Cellar", "cellar"));
    home.announce("sensor/moved/uptime", config("Porch", "porch2"));
    home.announce("sensor/z/uptime", "");
    home.restart_with_an_empty_broker();
    home.say("porch2", 1);
    home.say("cellar", 2);
    assert_eq!(home.hub.expect("ESPuptime", 1)["name"], "Porch Uptime");
    assert_eq!(home.hub.expect("ESPuptime@sensor/a/uptime", 2)["name"], "Cellar Uptime");
    assert_eq!(home.hub.keys("archived"), "");
}

#[test]
fn entities_their_state_and_their_availability_outlast_a_broker_that_forgets() {
    let mut home = Home::start();
    let beacons = json!({ "avty": [{ "t": "bridge" }, { "t": "lamp/up" }], "avty_mode": "all" });
    let mut config = json!({ "bri_stat_t": "lamp/level", "bri_cmd_t": "lamp/set/level" });
    config.as_object_mut().unwrap().extend(beacons.as_object().unwrap().clone());
    let lamp = home.add("light", "lamp", config);
    for (topic, payload) in
        [("bridge", "online"), ("lamp", "ON"), ("lamp/level", "90"), ("lamp/up", "offline")]
    {
        home.say(topic, payload);
    }
    let seq = home.hub.seq();
    home.restart_with_an_empty_broker();
    assert_eq!((home.hub.seq(), is_available(&home, "lamp")), (seq, false));
    home.say("lamp/up", "online");
    home.say("lamp", "ON");
    let live = &home.hub.entity("lamp")["live"];
    assert_eq!((&live["available"], &live["attributes"]["brightness"]), (&json!(true), &json!(90)));
    home.act(&lamp, "turn_off", json!({})).ok();
    assert_eq!(home.commands(), ["lamp/set OFF"]);
    home.hub.stop();
    home.hub.run(&["rebuild"]).unwrap();
    home.hub.run(&["verify"]).unwrap();
    home.hub.start();
    home.say("lamp", "OFF");
    assert_eq!(home.hub.expect("lamp", "off")["id"], lamp["id"]);
}

#[test]
fn availability_follows_its_mode_and_coming_back_is_no_change_of_state() {
    let mut home = Home::start();
    let beacons = json!([{ "t": "one" }, { "t": "two", "val_tpl": "{{ value_json.up }}", "pl_avail": true, "pl_not_avail": false }]);
    let modes = ["all", "any", "latest"];
    for mode in modes {
        home.add(
            "binary_sensor",
            mode,
            json!({ "stat_t": "door", "avty": beacons, "avty_mode": mode }),
        );
    }
    let steps = [
        ("door", "ON", [false, false, false]),
        ("one", "online", [false, true, true]),
        ("two", r#"{"up": true}"#, [true, true, true]),
        ("one", "offline", [false, true, false]),
        ("one", "what?", [false, true, false]),
        ("two", r#"{"up": false}"#, [false, false, false]),
        ("one", "online", [false, true, true]),
        ("door", "ON", [false, true, true]),
    ];
    for (topic, payload, wanted) in steps {
        home.say(topic, payload);
        assert_eq!(modes.map(|mode| is_available(&home, mode)), wanted, "{topic} {payload}");
    }
    assert_eq!(home.hub.states(&home.hub.entity("any")), json!(["on"]));
}

#[test]
fn silence_expires_a_sensor_and_a_delay_turns_one_off() {
    let mut home = Home::start();
    let wind = home.add("sensor", "wind", json!({ "exp_aft": 1 }));
    let motion = home.add("binary_sensor", "motion", json!({ "off_dly": 1 }));
    home.say("wind", 7);
    home.say("motion", "ON");
    home.hub.expect("motion", "off");
    assert_eq!(home.hub.states(&motion), json!(["on", "off"]));
    until("the silence", || {
        home.hub.entity("wind")["live"]["unavailable_because"] == json!(["silent"])
    });
    assert_eq!(
        each(&home.hub.history(&wind, "availability"), "available"),
        json!([false, true, false])
    );
}

#[test]
fn a_retained_message_seeds_each_new_entity_and_is_never_an_occurrence() {
    let mut home = Home::start();
    let bell = json!({ "event_type": "ring", "volts": 3 }).to_string();
    home.retain("porch", &bell);
    let volts = json!({ "stat_t": "porch", "val_tpl": "{{ value_json.volts }}" });
    let first = home.add("sensor", "first", volts.clone());
    let ring = home.add("event", "bell", json!({ "stat_t": "porch", "evt_typ": ["ring"] }));
    home.hub.restart();
    home.hub.restart();
    home.settle();
    assert_eq!(home.hub.entity("first")["live"]["flags"], json!(["retained"]));
    assert_eq!((home.hub.states(&first), home.hub.states(&ring)), (json!([3]), json!([])));

    // The retained message is older than these, and is only for the entity that has had none.
    (0..3).for_each(|_| home.say("porch", json!({ "event_type": "ring", "volts": 2 })));
    assert_eq!(home.add("sensor", "second", volts)["live"]["state"], 3);
    assert_eq!(home.hub.states(&first), json!([3, 2]));
    assert_eq!(each(&home.hub.history(&ring, "state"), "flags"), json!(vec![["occurrence"]; 3]));
}

#[test]
fn a_device_trigger_is_an_event_that_fires_on_its_own_payload() {
    let mut home = Home::start();
    let config = json!({ "atype": "trigger", "t": "remote", "pl": "double", "type": "action", "stype": "double_tap", "dev": { "ids": "r", "name": "Remote" } });
    home.announce("device_automation/r/double", config);
    ["double", "single", "double"].iter().for_each(|payload| home.say("remote", payload));
    let trigger = home.hub.entity("device_automation/r/double");
    assert_eq!(
        (&trigger["kind"], &trigger["name"]),
        (&json!("event"), &json!("Remote action double tap"))
    );
    assert_eq!(home.hub.history(&trigger, "state").len(), 2);
}

#[test]
fn overlapping_topics_of_mappings_and_entities_deliver_once() {
    let mut home = Home::with(&["yard/#"], &by_topic("event = true"));
    let count = |name: &str, topic: &str| json!({ "name": name, "stat_t": topic, "val_tpl": "{{ this.state | int(0) + 1 }}" });
    for (name, topic) in [("exact", "barn/gate"), ("within", "yard/gate"), ("wild", "+/gate")] {
        home.add("sensor", name, count(name, topic));
    }
    for _ in 0..2 {
        home.say("barn/gate", "x");
        home.say("yard/gate", "x");
        home.hub.restart();
    }
    assert_eq!(
        ["exact", "within", "wild"].map(|key| home.hub.entity(key)["live"]["state"].clone()),
        [2, 2, 4]
    );
    assert_eq!(home.hub.states(&home.hub.entity("gate")), json!(["x", "x"]));
}

#[test]
fn what_one_entity_cannot_read_is_a_reject_once_and_the_others_go_on() {
    let mut home = Home::start();
    for key in ["a", "b"] {
        let template = format!("{{{{ value_json.{key}.v }}}}");
        home.add(
            "sensor",
            key,
            json!({ "stat_t": "both", "unit_of_meas": "W", "val_tpl": template }),
        );
    }
    for watts in 1..4 {
        home.say("both", json!({ "a": { "v": watts } }));
        home.say("both", json!({ "b": { "v": watts } }));
    }
    home.devices.publish("both", b"\xC3\x28");
    home.settle();
    assert_eq!(
        ["a", "b"].map(|key| home.hub.states(&home.hub.entity(key))),
        [json!([1, 2, 3]), json!([1, 2, 3])]
    );
    let rejects = home.rejects();
    assert_eq!(rejects.len(), 3, "{rejects:?}");
    assert_has(&rejects[0], "not UTF-8");
    assert_has(&rejects[1], "a: its template failed");
}

#[test]
fn a_greedy_template_and_endless_announcements_are_refused() {
    let mut home = Home::with(&[], "[limits]\nentities = 3\n");
    let doubling = "{% set n = namespace(s='x') %}{% for i in range(99) %}{% set n.s = n.s ~ n.s %}{% endfor %}";
    home.add("sensor", "greedy", json!({ "val_tpl": doubling }));
    home.say("greedy", 1);
    assert_has(&home.rejects()[0], "greedy: its template failed");
    home.add("sensor", "third", json!({}));
    assert_eq!(home.add("sensor", "fourth", json!({})), Value::Null);
    assert_has(&home.rejects()[0], "limit of 3 entities");
}

#[test]
fn the_birth_message_comes_on_each_connection_under_the_files_prefix() {
    let broker = Mosquitto::start();
    let mut device = broker.client();
    device.subscribe("ha/status");
    let config = json!({ "uniq_id": "t", "stat_t": "t" });
    device.retain("ha/sensor/t/config", config.to_string(), rumqttc::QoS::AtLeastOnce);
    let discovery =
        "discovery = [\"homeassistant\"]\ndiscovery_prefix = { homeassistant = \"ha\" }\n";
    let mut hub = Hub::one("home", broker.input(&[]) + discovery);
    for answer in [1, 2] {
        assert_eq!(device.next_message(), ("ha/status".into(), "online".into()));
        device.publish("t", answer.to_string());
        hub.expect("t", answer);
        hub.restart();
    }
}

#[test]
fn a_forgotten_entity_stays_hidden_when_it_is_announced_again() {
    let mut home = Home::start();
    let sensor = home.add("sensor", "nosy", json!({}));
    home.hub.post(&format!("{}/forget", route(&sensor)), json!({}));
    assert_eq!(home.add("sensor", "nosy", json!({ "name": "Again" })), Value::Null);
    home.say("nosy", 1);
    home.hub.run(&["unforget", id(&sensor)]).unwrap();
    home.say("nosy", 2);
    assert_eq!(home.hub.states(&sensor), json!([2]));
}

#[test]
#[cfg(feature = "broker")]
fn the_embedded_broker_discovers_greets_and_passes_commands_on() {
    let port = crate::rig::process::free_port();
    let file = "[mqtt]\nurl = \"embedded\"\ndiscovery = [\"homeassistant\"]\n";
    let settings = format!("commit_interval = \"50ms\"\n[broker]\nlisten = \"127.0.0.1:{port}\"\n");
    let mut hub = Hub::prepare(&settings, &[("home", file.into())]);
    hub.start();
    let mut device = crate::rig::Publisher::connect(port);
    device.retain("plug", "ON", rumqttc::QoS::AtLeastOnce);
    let config = json!({ "uniq_id": "plug", "stat_t": "plug", "cmd_t": "plug/set" });
    device.publish("homeassistant/switch/plug/config", config.to_string());
    let plug = hub.expect("plug", "on");

    hub.restart();
    let mut device = crate::rig::Publisher::connect(port);
    ["plug/set", "homeassistant/status"].iter().for_each(|filter| device.subscribe(filter));
    assert_eq!(device.next_message().1, "online");
    hub.post(&format!("{}/actions", route(&plug)), json!({ "action": "toggle" }));
    let command =
        std::iter::repeat_with(|| device.next_message()).find(|(topic, _)| topic == "plug/set");
    assert_eq!(command.unwrap().1, "OFF");
    device.publish("plug", "OFF");
    hub.expect("plug", "off");
}
