use serde_json::{Value, json};

use crate::rig::hub::id;
use crate::rig::{Hub, assert_has, each};

fn texts(hub: &Hub, query: &str) -> Value {
    each(&hub.items(&format!("/memories?{query}")), "text")
}

#[test]
fn memories_are_listed_edited_pinned_and_deleted() {
    let hub = Hub::with(&[]);
    let tea = json!({ "text": "I like tea", "category": "preference", "importance": 8 });
    let tea = hub.post("/memories", tea);
    let walk = hub.agent().post("/memories", json!({ "text": "We planned a walk" }));
    assert_eq!([&tea["said_by"], &walk["said_by"]], ["user", "assistant"]);
    assert_eq!(texts(&hub, "category=preference"), json!(["I like tea"]));

    let edit = |memory, body| hub.call("PATCH", &format!("/memories/{}", id(memory)), body).ok();
    assert_eq!(edit(&tea, json!({ "pinned": true }))["id"], tea["id"]);
    let green = edit(&tea, json!({ "text": "I like green tea" }));
    assert_eq!([&green["supersedes"], &green["importance"]], [&tea["id"], &json!(8.0)]);
    assert_eq!(texts(&hub, "pinned=true"), json!(["I like green tea"]));
    let then = format!("known_at={}", tea["recorded_at"].as_str().unwrap());
    assert_eq!(texts(&hub, &then), json!(["I like tea"]));

    hub.call("DELETE", &format!("/memories/{}", id(&walk)), "").ok();
    assert_eq!(hub.call("DELETE", "/memories?category=work", "").status, 400);
    assert_eq!(hub.call("DELETE", "/memories", "").ok(), json!({ "deleted": 1 }));
    assert_eq!(texts(&hub, ""), json!([]));
}

#[test]
fn saying_the_same_again_makes_no_second_memory() {
    let hub = Hub::with(&[]);
    let first = hub.agent().post("/memories", json!({ "text": "I don't eat meat" }));
    let again = hub.post("/memories", json!({ "text": " i don’t  eat meat. " }));
    assert_eq!((&again["id"], &again["reliability"]), (&first["id"], &json!(1.0)));
    let ana = hub.make("contact", "Ana");
    hub.post("/memories", json!({ "text": "I don't eat meat", "about": id(&ana) }));
    assert_eq!(hub.items("/memories").len(), 2);
}

#[test]
fn a_bad_memory_is_refused_by_its_field() {
    let hub = Hub::with(&[]);
    for (body, field) in [
        (json!({ "text": " " }), "text: "),
        (json!({ "text": 5 }), "text: "),
        (json!({ "text": "x", "about": "e1" }), "about: "),
        (json!({ "text": "x", "category": "gossip" }), "category: "),
        (json!({ "text": "x", "importance": 11 }), "importance: "),
        (
            json!({ "text": "x", "source": { "origin": "document", "page": "two" } }),
            "source.page: ",
        ),
    ] {
        let reply = hub.call("POST", "/memories", body);
        assert_eq!(reply.status, 422);
        assert_has(reply.text, field);
    }
}

#[test]
fn the_command_line_reaches_all_that_is_known() {
    let hub = Hub::with(&[]);
    let run = |line: &str| hub.run(&Vec::from_iter(line.split(' '))).unwrap();
    run("contacts add Ana --email ana@example.org");
    run("facts add Ana works_at Acme --from 2024-01-01");
    run("facts add Ana works_at Globex --from 2024-06-01 --origin document --ref page=2");
    assert_has(run("facts --at 2024-03-01"), "Acme");
    assert_has(run("facts add Ana likes jazz --inferred"), "It waits");
    run(&format!("suggestions keep {}", id(&hub.items("/suggestions")[0])));
    assert_has(run("show Ana"), "jazz");
    run("memories add Vegetarian --about Ana --pin");
    assert_has(run("memories --pinned"), "Vegetarian");
    run("records add vehicle Van year=2019 service_due=2099-01-01");
    assert_has(run("records reminders"), "2099-01-01");
    run("tokens add tablet --role reader --origin chat");
    assert_has(run("tokens revoke tablet"), "Revoked");
    assert_has(run("conversations set c1 --memory none"), "c1");
    assert_has(hub.run(&["erase", "Ana"]).unwrap_err(), "Vegetarian");
    run("erase Ana --yes");
    assert!(!run("export").contains("Acme"));
    run("spaces add ben");
    run("spaces delete ben --yes");
}
