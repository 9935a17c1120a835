//! What commits and what waits, and contacts and their merges.

use serde_json::{Value, json};

use crate::rig::access::{fact, with};
use crate::rig::hub::{id, route};
use crate::rig::{Hub, WEBHOOK, assert_has, by_id, each};

fn settle(hub: &Hub, suggestion: &Value, verdict: &str) -> Value {
    hub.post(&format!("/suggestions/{}/{verdict}", id(suggestion)), json!({}))
}

fn contact(hub: &Hub, name: &str, addresses: Value) -> Value {
    hub.post("/entities", with(json!({ "kind": "contact", "name": name }), addresses))
}

#[test]
fn what_is_stated_commits_and_what_is_doubtful_waits() {
    let hub = Hub::with(&[]);
    let (ana, agent) = (hub.make("contact", "Ana"), hub.agent());
    let lisbon = hub.state(&ana, "lives_in", "Lisbon");
    let rule = "[[trigger]]\nentity = 'Ana'\n[[effect]]\nnotify = \"{{ fact('Ana', 'mood') }}\"";
    hub.add_rule("mood", rule);
    let cases = [
        ("likes", json!({}), Value::Null),
        ("owns", json!({ "source": { "origin": "tool", "name": "shop" } }), Value::Null),
        ("speaks", json!({ "inferred": true }), json!("inferred")),
        ("knows", json!({ "untrusted": true }), json!("untrusted")),
        ("note", json!({ "source": { "origin": "document" } }), json!("untrusted")),
        ("has_access_to", json!({}), json!("privileged")),
        ("Door_Code", json!({}), json!("privileged")),
        ("mood", json!({}), json!("privileged")),
        ("lives_in", json!({}), json!("contradiction")),
    ];
    for (predicate, more, reason) in cases {
        let reply = agent.call("POST", "/facts", with(fact(&ana, predicate, "x"), more));
        let is_held = !reason.is_null();
        assert_eq!((reply.status == 202, &reply.ok()["reason"]), (is_held, &reason), "{predicate}");
        assert_eq!(hub.values(&ana, predicate) == json!(["x"]), !is_held, "{predicate}");
    }
    let clash = hub.items("/suggestions").pop().unwrap();
    assert_eq!(clash["conflicts_with"], json!([lisbon]));
    assert_eq!(agent.call("DELETE", &format!("/facts/{}", id(&lisbon)), "").status, 202);
    let kept =
        hub.get(&format!("/facts/{}", settle(&hub, &clash, "keep")["outcome"].as_str().unwrap()));
    assert_eq!((&kept["source"]["origin"], &kept["reliability"]), (&json!("chat"), &json!(1.0)));
    assert_eq!(hub.values(&ana, "lives_in"), json!(["x"]));
}

#[test]
fn a_rejection_holds_until_the_user_says_the_thing() {
    let mut hub = Hub::with(&[]);
    let (ana, token) = (hub.make("contact", "Ana"), hub.agent().token);
    let guess = |value| with(fact(&ana, "likes", value), json!({ "inferred": true }));
    settle(&hub, &hub.bearing(&token).post("/facts", guess("jazz")), "reject");
    hub.crash_and_restart();
    for again in [guess("jazz"), guess(" Jazz."), fact(&ana, "likes", "jazz")] {
        assert_eq!(hub.bearing(&token).post("/facts", again)["status"], "rejected");
    }
    assert_eq!((hub.items("/suggestions").len(), hub.values(&ana, "likes")), (0, json!([])));
    hub.state(&ana, "likes", "jazz");
    assert_eq!(hub.values(&ana, "likes"), json!(["jazz"]));
}

#[test]
fn each_origin_has_a_reliability_that_verifying_raises() {
    let hub = Hub::with(&[]);
    let ana = hub.make("contact", "Ana");
    let sources = [
        json!({ "origin": "chat", "conversation": "c1" }),
        json!({ "origin": "document", "document": "cv.pdf", "page": 2, "position": 40 }),
        json!({ "origin": "tool", "name": "mail", "id": "7", "input": { "q": 1 }, "output": [2] }),
        json!({ "origin": "event", "id": "m", "start": "2026-01-05", "participants": ["Ana"] }),
        json!({ "origin": "system", "process": "nightly", "derived_from": [id(&ana)] }),
    ];
    for source in sources {
        let stated = hub.post("/facts", with(fact(&ana, "note", "x"), json!({ "source": source })));
        assert_eq!(stated["source"], with(source, json!({ "user": "owner", "channel": "api" })));
        assert!(stated["reliability"].as_f64() < Some(1.0));
        let verified = hub.post(&format!("/facts/{}/verify", id(&stated)), json!({}));
        assert_eq!(
            (&verified["reliability"], &verified["source"]),
            (&json!(1.0), &stated["source"])
        );
    }
}

#[test]
fn one_person_is_one_contact_whichever_way_they_are_met() {
    let link = "facts.owner = { kind = 'contact', key = '{{ value_json.who }}', \
                handle = 'forge:{{ value_json.who }}' }";
    let hub = Hub::one("tasks", format!("{WEBHOOK}{}", by_id(link)));
    let ana = contact(&hub, "Ana", json!({ "email": "ana@example.org", "handle": "Forge:@Ruiz" }));
    let caller = contact(&hub, "Unknown caller", json!({ "phone": "+44 (0)20 7946-0000" }));
    hub.state(&caller, "note", "rang twice");
    hub.hook("tasks", json!({ "id": "t1", "v": 1, "who": "ruiz" })).ok();
    assert_eq!(hub.items(&format!("/entities?fact=owner:{}", id(&ana))).len(), 1);

    let both = hub.post(&(route(&ana) + "/addresses"), json!({ "phone": "0044 2079460000" }));
    assert_eq!(
        (&both["phones"], &both["merged"]),
        (&json!(["+442079460000"]), &json!([id(&caller)]))
    );
    assert_eq!(hub.values(&ana, "note"), json!(["rang twice"]));
    assert_eq!(each(&hub.items("/entities?kind=contact"), "name"), json!(["Me", "Ana"]));
    let reply =
        hub.call("POST", "/entities", json!({"kind": "contact", "name": "x", "phone": "soon"}));
    assert_has(reply.text, "phone: ");
}

#[test]
fn a_like_name_is_only_a_suggestion_and_a_merge_can_be_undone() {
    let hub = Hub::with(&[]);
    ["Sensor 101", "Sensor 102"].iter().for_each(|name| drop(hub.make("thing", name)));
    let (ana, initial) = (hub.make("contact", "Ana Ruiz"), hub.make("contact", "A. Ruiz"));
    hub.state(&ana, "likes", "tea");
    let before = hub.state(&initial, "likes", "jazz");
    let [merge] = &hub.items("/suggestions")[..] else { panic!("one merge is suggested") };
    settle(&hub, merge, "keep");
    assert_eq!(hub.values(&ana, "likes"), json!(["tea", "jazz"]));
    assert_eq!(hub.get(&route(&initial))["merged_into"], ana["id"]);
    let then =
        format!("/facts?subject={}&known_at={}", id(&ana), before["recorded_at"].as_str().unwrap());
    assert_eq!(each(&hub.items(&then), "value"), json!(["tea"]));

    hub.post(&(route(&initial) + "/unmerge"), json!({}));
    assert_eq!(
        [&ana, &initial].map(|it| hub.values(it, "likes")),
        [json!(["tea"]), json!(["jazz"])]
    );
    assert!(hub.items("/suggestions").is_empty());
}

#[test]
fn an_agent_that_names_a_thing_four_times_makes_one() {
    let hub = Hub::with(&[]);
    let agent = hub.agent();
    for name in ["NASA", "nasa", " NASA ", "Nasa"] {
        agent.post("/entities", json!({ "kind": "organisation", "name": name }));
    }
    assert_eq!(hub.items("/entities?kind=organisation").len(), 1);
}

#[test]
fn each_time_that_a_source_goes_against_an_owner_they_are_asked() {
    let hub = Hub::one("in", format!("{WEBHOOK}{}", by_id("facts.model = '{{ value_json.v }}'")));
    let report = |model| hub.hook("in", json!({ "id": "fridge", "v": model })).ok();
    report("X1");
    let fridge = hub.entity("fridge");
    hub.state(&fridge, "model", "mine");
    for model in ["X2", "X3"] {
        report(model);
        assert_eq!(hub.values(&fridge, "model"), json!([model]));
        settle(&hub, &hub.items("/suggestions")[0], "keep");
        assert_eq!(hub.values(&fridge, "model"), json!(["mine"]));
    }
}
