use serde_json::{Value, json};

use crate::rig::hub::{id, route};
use crate::rig::{Hub, WEBHOOK, assert_has, by_id, each};

fn hub() -> Hub {
    let places = "area = \"{{ value_json.area }}\"\nfloor = \"{{ value_json.floor }}\"\ndevice = { key = \"{{ value_json.device }}\", name = \"Probe\" }";
    Hub::one(
        "in",
        WEBHOOK.to_owned() + &by_id(&format!("name = \"{{{{ value_json.name }}}}\"\n{places}")),
    )
}

fn report(hub: &Hub, key: &str, mut fields: Value) -> Value {
    (fields["id"], fields["v"]) = (key.into(), 1.into());
    hub.hook("in", fields).ok();
    hub.entity(key)
}

fn patch(hub: &Hub, id: &Value, changes: Value) -> Value {
    hub.call("PATCH", &format!("/entities/{}", id.as_str().unwrap()), changes).ok()
}

#[test]
fn entities_roll_up_under_their_device_area_and_floor() {
    let hub = hub();
    let soil =
        report(&hub, "soil", json!({ "area": "Garden", "floor": "Outside", "device": "p1" }));
    let battery = report(&hub, "battery", json!({ "device": "p1" }));
    assert_eq!(
        ["device", "area", "floor"].map(|place| hub.name_of(&battery[place])),
        ["Probe", "Garden", "Outside"]
    );
    for place in ["device", "area", "floor"] {
        let found =
            hub.items(&format!("/entities?kind=sensor&{place}={}", soil[place].as_str().unwrap()));
        assert_eq!(each(&found, "name"), json!(["soil", "battery"]));
    }
    let roof = hub.make("floor", "Roof");
    patch(&hub, &soil["area"], json!({ "floor": id(&roof) }));
    assert_eq!(
        report(&hub, "soil", json!({ "area": "Garden", "floor": "Outside", "name": "Soil" }))["floor"],
        roof["id"]
    );
}

#[test]
fn a_device_stays_where_the_user_put_it_and_a_removed_area_does_not_come_back() {
    let mut hub = hub();
    let suggestion = json!({ "area": "Garage", "device": "p1", "name": "Plug" });
    let (plug, loft) = (report(&hub, "plug", suggestion.clone()), hub.make("area", "Loft"));
    patch(&hub, &plug["device"], json!({ "area": id(&loft), "name": "Heater" }));
    let renamed_at = hub.items("/events").pop().unwrap()["recorded_at"].take();
    patch(&hub, &plug["id"], json!({ "name": "Heater plug" }));
    hub.call("DELETE", &format!("/entities/{}", plug["area"].as_str().unwrap()), "").ok();
    hub.restart();
    let again = report(&hub, "plug", suggestion);
    assert_eq!(
        json!([again["name"], again["area"], hub.name_of(&again["device"])]),
        json!(["Heater plug", loft["id"], "Heater"])
    );
    assert_eq!(report(&hub, "new", json!({ "area": "garage" }))["area"], json!(null));
    assert_eq!(each(&hub.items("/entities?kind=area"), "name"), json!(["Loft"]));

    let at =
        |time: &Value| hub.get(&format!("{}?known_at={}", route(&plug), time.as_str().unwrap()));
    assert_eq!(at(&plug["created_at"])["area"], plug["area"]);
    assert_eq!(
        json!([at(&renamed_at)["name"], at(&renamed_at)["area"]]),
        json!(["Plug", loft["id"]])
    );
    let reset = patch(&hub, &plug["id"], json!({ "name": null, "area": null }));
    assert_eq!(json!([reset["name"], reset["area"]]), json!(["Plug", null]));
}

#[test]
fn areas_are_found_by_any_name_they_have_had_and_told_apart_by_floor() {
    let hub = hub();
    let made = hub.make("area", "Living room");
    assert_eq!(hub.make("area", "LIVING ROOM")["id"], made["id"]);
    patch(&hub, &made["id"], json!({ "name": "Lounge" }));
    for (key, name) in [("a", "livingroom"), ("b", "Lounge")] {
        assert_eq!(report(&hub, key, json!({ "area": name }))["area"], made["id"]);
    }
    let bathroom = |key, floor| {
        report(&hub, key, json!({ "area": "Bathroom", "floor": floor }))["area"].take()
    };
    let (up, down) = (bathroom("c", "Up"), bathroom("d", "Down"));
    assert_ne!(up, down);
    assert_eq!((bathroom("e", "Up"), bathroom("f", "Down")), (up, down));
}

#[test]
fn a_source_that_moves_an_entity_takes_its_device_along() {
    let hub = hub();
    report(&hub, "a", json!({ "area": "Hall", "device": "p1" }));
    let moved = report(&hub, "a", json!({ "area": "Porch", "device": "p1" }));
    let device = hub.get(&format!("/entities/{}", moved["device"].as_str().unwrap()));
    assert_eq!([hub.name_of(&moved["area"]), hub.name_of(&device["area"])], ["Porch", "Porch"]);
}

#[test]
fn impossible_places_are_refused_whole() {
    let hub = hub();
    let lamp = report(&hub, "lamp", json!({ "area": "Hall", "floor": "Ground" }));
    let (shed, roof, seq) = (hub.make("area", "Shed"), hub.make("floor", "Roof"), hub.seq());
    let refusals = [
        (
            &lamp,
            json!({ "name": "X", "area": id(&roof) }),
            422,
            "area: \\\"Roof\\\" is of kind floor",
        ),
        (&lamp, json!({ "area": "e1" }), 422, "there is no area e1"),
        (&lamp, json!({ "floor": id(&roof) }), 422, "its area is on another floor"),
        (&lamp, json!({ "area": id(&shed), "name": " " }), 422, "name: must not be empty"),
        (&shed, json!({ "area": id(&shed) }), 422, "kind area cannot have one"),
        (&shed, json!({ "name": "hall" }), 409, "another area is called"),
    ];
    for (entity, changes, status, detail) in refusals {
        let reply = hub.call("PATCH", &route(entity), changes);
        assert_eq!(reply.status, status);
        assert_has(reply.text, detail);
    }
    assert_eq!(hub.seq(), seq);
}

#[test]
fn a_new_kind_is_virtual_until_it_is_tagged() {
    let hub = hub();
    assert_eq!(
        [hub.make("pump", "Pond")["nature"].take(), hub.make("light", "Desk")["nature"].take()],
        ["virtual", "physical"]
    );
    let tagged = hub.call("PUT", "/kinds/pump", json!({ "nature": "physical" })).ok();
    assert_eq!(tagged, json!({ "name": "pump", "nature": "physical", "entities": 1 }));
    assert_eq!(
        each(&hub.items("/entities?nature=physical"), "name"),
        json!(["Me", "Pond", "Desk"])
    );
}
