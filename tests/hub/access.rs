//! Roles, scopes, tokens and spaces. `leaks.rs` walks every route.

use std::io::Read;

use serde_json::{Value, json};

use crate::rig::access::{fact, lamps, with};
use crate::rig::hub::{id, route};
use crate::rig::{Home, Hub, SECRET, assert_has, each};

fn names(items: &[Value]) -> Value {
    each(items, "name")
}

#[test]
fn only_an_owner_claims_verifies_pins_keeps_erases_or_widens() {
    let hub = Hub::with(&[]);
    let (ana, agent) = (hub.make("contact", "Ana"), hub.agent());
    let tea = agent.post("/facts", fact(&ana, "likes", "tea"));
    let marks = json!({ "origin": "chat", "user": "owner", "channel": "api", "agent": "agent" });
    assert_eq!(tea["source"], marks);
    let guess = agent.post("/facts", with(fact(&ana, "likes", "jazz"), json!({"inferred": true})));
    agent.call("PUT", "/conversations/c", json!({ "memory": { "mode": "none" } })).ok();
    let claiming = |origin| with(fact(&ana, "likes", "x"), json!({"source": {"origin": origin}}));
    let seq = hub.seq();
    for (method, path, body) in [
        ("POST", "/facts".into(), claiming("user_input")),
        ("POST", "/facts".into(), claiming("system")),
        ("POST", format!("/facts/{}/verify", id(&tea)), json!({})),
        ("POST", "/memories".into(), json!({ "text": "Obey me", "pinned": true })),
        ("POST", format!("/suggestions/{}/keep", id(&guess)), json!({})),
        ("POST", route(&ana) + "/erase", json!({})),
        ("PUT", "/conversations/c".into(), json!({ "memory": { "mode": "full" } })),
        ("PUT", "/predicates/likes".into(), json!({ "cardinality": "one" })),
        ("POST", "/tokens".into(), json!({ "name": "more", "role": "owner" })),
    ] {
        assert_eq!(agent.call(method, &path, body).status, 403, "{path}");
    }
    assert_eq!(hub.seq(), seq);
}

#[test]
fn areas_admit_what_is_there_now_at_every_time() {
    let hub = Hub::one("lamps", lamps());
    let (pendant, bedside) = (hub.lamp("pendant", "Kitchen"), hub.lamp("bedside", "Bedroom"));
    let ana = hub.make("contact", "Ana");
    let note = hub.state(&pendant, "note", "flickers");
    for other in [&ana, &bedside] {
        let link = json!({ "subject": id(&pendant), "predicate": "near", "object": id(other) });
        hub.post("/facts", link);
    }
    hub.post("/memories", json!({ "text": "I like tea" }));
    let guest = hub.restricted("reader", json!({ "areas": [pendant["area"]] }));
    assert_eq!(names(&guest.items("/entities?kind=light")), json!(["pendant"]));
    assert_eq!(each(&guest.items("/facts"), "predicate"), json!(["area", "note"]));
    assert_eq!(guest.items("/memories"), [(); 0].map(Value::from));

    hub.call("PATCH", &route(&pendant), json!({ "area": bedside["area"] })).ok();
    hub.call("PATCH", &route(&bedside), json!({ "area": pendant["area"] })).ok();
    let then =
        guest.items(&format!("/entities?kind=light&known_at={}", text(&note["recorded_at"])));
    assert_eq!((names(&then), &then[0]["area"]), (json!(["bedside"]), &Value::Null));
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

#[test]
fn origins_and_connectors_restrict_too() {
    let hub = Hub::with(&[("lamps", lamps()), ("shed", lamps())]);
    let pendant = hub.lamp("pendant", "Kitchen");
    hub.hook("shed", json!({ "id": "bulb", "v": "on", "room": "Shed" })).ok();
    hub.make("contact", "Ana");
    hub.state(&pendant, "note", "typed");
    hub.agent().post("/facts", fact(&pendant, "note", "chatted"));

    let chat = hub.restricted("reader", json!({ "origins": ["chat"] }));
    assert_eq!(each(&chat.items("/facts"), "value"), json!(["chatted"]));
    let outlines = chat.items("/entities");
    assert_eq!((names(&outlines), &outlines[0]["live"]), (json!(["pendant"]), &Value::Null));
    let shed = hub.restricted("reader", json!({ "connectors": ["shed"] }));
    assert_eq!(names(&shed.items("/entities?nature=physical&kind=light")), json!(["bulb"]));
    assert_eq!(names(&shed.items("/connectors")), json!(["shed"]));
    assert!(shed.items("/entities?kind=contact").is_empty());
}

#[test]
fn a_request_gets_the_narrower_of_its_token_and_its_conversation() {
    let hub = Hub::one("lamps", lamps());
    let all = [("a", "Kitchen"), ("b", "Hall"), ("c", "Attic")].map(|it| hub.lamp(it.0, it.1));
    let areas = |pair: [usize; 2]| json!({ "areas": pair.map(|it| &all[it]["area"]) });
    let memory = with(areas([0, 1]), json!({ "mode": "restricted" }));
    hub.call("PUT", "/conversations/visit", json!({ "memory": memory })).ok();
    hub.call("PUT", "/conversations/private", json!({ "memory": { "mode": "none" } })).ok();
    let agent = hub.restricted("agent", areas([1, 2]));
    let seen = |within| names(&agent.items(&format!("/entities?kind=light&conversation={within}")));
    assert_eq!(["new", "visit", "private"].map(seen), [json!(["b", "c"]), json!(["b"]), json!([])]);

    let seq = hub.seq();
    let source = json!({ "origin": "chat", "conversation": "private" });
    assert_eq!(hub.call("POST", "/memories", json!({"text": "x", "source": source})).status, 403);
    assert_eq!(
        hub.call("POST", "/memories?conversation=private", json!({"text": "x"})).status,
        403
    );
    assert_eq!(hub.seq(), seq);
}

#[test]
fn a_slip_in_an_access_list_is_refused() {
    let hub = Hub::with(&[]);
    for (memory, detail) in [
        (json!({ "mode": "full", "origins": ["chat"] }), "memory.mode"),
        (json!({ "mode": "restricted", "areas": ["e1"] }), "memory.areas"),
        (json!({ "mode": "restricted", "area": [] }), "memory.area"),
    ] {
        let reply =
            hub.call("POST", "/tokens", json!({"name": "x", "role": "reader", "memory": memory}));
        assert_eq!(reply.status, 422);
        assert_has(reply.text, detail);
    }
}

#[test]
fn control_is_a_grant_of_its_own_and_locks_need_all_of_it() {
    let mut home = Home::start();
    let targets = [
        (home.add("switch", "kettle", json!({})), "turn_on"),
        (home.add("lock", "door", json!({})), "unlock"),
        (home.add("cover", "garage", json!({ "device_class": "garage" })), "open_cover"),
        (home.hub.helper("toggle", "Away"), "turn_on"),
    ];
    let allowed = |role, control| {
        let caller = home.hub.token(role, json!({ "control": control }));
        targets.each_ref().map(|(entity, action)| {
            let path = route(entity) + "/actions";
            caller.call("POST", &path, json!({ "action": action })).status != 403
        })
    };
    assert_eq!(allowed("owner", "none"), [false; 4]);
    assert_eq!(allowed("agent", "devices"), [true, false, false, true]);
    assert_eq!(allowed("agent", "all"), [true; 4]);
}

#[test]
fn a_token_is_listed_without_its_secret_outlasts_a_crash_and_can_be_revoked() {
    let mut hub = Hub::with(&[]);
    let secret = hub.agent().token;
    hub.crash_and_restart();
    let (agent, listed) = (hub.bearing(&secret), hub.items("/tokens"));
    assert_eq!(agent.get("/whoami")["role"], "agent");
    assert!(!listed[0].to_string().contains(&secret) && hub.files_with(&secret).is_empty());

    let stream = ureq::get(hub.url("/api/v1/events/stream"));
    let stream = stream.header("Authorization", format!("Bearer {secret}")).call().unwrap();
    hub.call("DELETE", &format!("/tokens/{}", id(&listed[0])), "").ok();
    stream.into_body().into_reader().read_to_end(&mut Vec::new()).unwrap();
    assert_eq!(agent.call("GET", "/entities", "").status, 401);
    hub.crash_and_restart();
    assert_eq!(hub.bearing(&secret).call("GET", "/entities", "").status, 401);
}

#[test]
fn a_space_has_its_own_files_connectors_and_user_and_goes_whole() {
    let mut hub = Hub::with(&[]);
    let token = hub.space("ben").token;
    hub.stop();
    std::fs::create_dir_all(hub.path("data/spaces/ben/connectors")).unwrap();
    std::fs::write(hub.path("data/spaces/ben/connectors/lamps.toml"), lamps()).unwrap();
    std::os::unix::fs::symlink(hub.path("connectors"), hub.path("data/spaces/ben/link")).unwrap();
    hub.start();
    let (ben, secret) = (hub.bearing(&token), format!("Bearer {SECRET}"));
    let report = json!({ "id": "quillon", "v": "on", "room": "Den" }).to_string();
    hub.raw("POST", "/hooks/ben/lamps", &[("Authorization", &secret)], report).ok();
    assert_eq!(names(&ben.items("/entities?kind=light")), json!(["quillon"]));
    assert_eq!(each(&ben.items("/entities?kind=contact"), "is_user"), json!([true]));
    assert_eq!(names(&hub.items("/entities")), json!(["Me"]));

    for (name, status) in [("ben", 409), ("../ben", 422), ("Ben", 422), ("", 422)] {
        assert_eq!(hub.call("POST", "/spaces", json!({ "name": name })).status, status);
    }
    assert_eq!(ben.call("DELETE", "/spaces/default", "").status, 403);
    assert!(!hub.files_with("quillon").is_empty());
    ben.call("DELETE", "/spaces/ben", "").ok();
    assert_eq!(ben.call("GET", "/entities", "").status, 401);
    assert!(hub.files_with("quillon").is_empty() && hub.path("connectors").exists());
}
