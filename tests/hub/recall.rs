use std::fs;

use serde_json::{Value, json};

use crate::rig::access::{files_under, lamps, with};
use crate::rig::hub::{id, route};
use crate::rig::memory::{diagnostics, with_embeddings};
use crate::rig::{Answer, Hub, WEBHOOK, Web, assert_has, by_id, each, until};

fn only(sort: &str) -> Value {
    json!({ "types": [sort] })
}

fn link(hub: &Hub, subject: &Value, predicate: &str, object: &Value) {
    hub.post(
        "/facts",
        json!({ "subject": id(subject), "predicate": predicate, "object": id(object) }),
    );
}

#[test]
fn the_lamp_that_the_electrician_installed_is_one_call() {
    let hub = Hub::one("lamps", lamps());
    for (key, name, job) in [
        ("Desk lamp", "Ana", "baker"),
        ("Floor lamp", "Bo", "electrician"),
        ("Wall lamp", "Cy", "vet"),
    ] {
        let person = hub.make("contact", name);
        hub.state(&person, "job_title", job);
        link(&hub, &hub.lamp(key, "Lounge"), "installed_by", &person);
    }
    let query = "turn off the lamp that the electrician installed";
    let found = hub.recall(query, json!({ "types": ["entity"], "explain": true }));
    let lamp = found.iter().find(|it| it["text"].to_string().contains("lamp")).unwrap();
    assert_eq!(lamp["text"], "Floor lamp (light, Lounge): on");
    assert!(lamp["explanation"]["related"].as_f64() > Some(0.0));
    assert_has(hub.block(query), "Floor lamp installed by Bo");

    hub.lamp("Pendant", "Kitchen");
    assert_has(
        hub.recalled("what is on in the kitchen?", only("entity")),
        "Pendant (light, Kitchen)",
    );
}

#[test]
fn only_what_is_true_now_is_recalled_under_its_present_name() {
    let hub = Hub::with(&[]);
    let ana = hub.make("contact", "Ana");
    for (employer, from) in [("Acme", "2024-01-01T00:00:00Z"), ("Globex", "2024-06-01T00:00:00Z")] {
        let job = json!({ "subject": id(&ana), "predicate": "works_at", "value": employer, "valid_from": from });
        hub.post("/facts", job);
    }
    let guess =
        json!({ "subject": id(&ana), "predicate": "works_on", "value": "x", "inferred": true });
    hub.post("/facts", guess);
    assert_eq!(hub.recalled("where does Ana work?", only("fact")), json!(["Ana works at Globex"]));
    hub.call("PATCH", &route(&ana), json!({ "name": "Annika" })).ok();
    assert_eq!(hub.recalled("Annika", only("fact")), json!(["Annika works at Globex"]));
    hub.post(
        "/records",
        json!({ "type": "vehicle", "name": "Van", "fields": { "plate": "KX19" } }),
    );
    assert_eq!(hub.recalled("kx19", only("record")), json!(["Van (vehicle): plate KX19"]));
}

#[test]
fn any_query_is_text_in_any_script() {
    let hub = Hub::with(&[]);
    let texts = ["我的猫叫小白", "У меня две кошки", "The C++ build needs title:foo AND bar*"];
    texts.iter().for_each(|text| drop(hub.remember(text)));
    for (query, text) in ["猫", "кошка", "title:foo AND (\"bar*"].iter().zip(texts) {
        assert_eq!(hub.recalled(query, json!({})), json!([text]));
    }
    for query in ["", "*", "\"", "\0", "-", "id:[0 TO *]", &"long ".repeat(50_000)] {
        assert_eq!(hub.recalled(query, json!({})), json!([]));
    }
}

#[test]
fn relevance_leads_and_pins_importance_use_and_the_project_adjust_it() {
    let mut hub = Hub::with(&[]);
    let add = |text: &str, more| hub.post("/memories", with(more, json!({ "text": text })));
    for name in ["shed", "later"] {
        hub.call("PUT", &format!("/conversations/{name}"), json!({ "project": "shed" })).ok();
    }
    add("paint alpha", json!({ "pinned": true }));
    add("paint bravo", json!({ "importance": 8 }));
    add("paint charlie", json!({ "source": { "origin": "user_input", "conversation": "shed" } }));
    add("paint delta", json!({}));
    add("paint primer", json!({ "importance": 0 }));
    add("paint echo", json!({}));
    let order = |hub: &Hub, query, more| {
        hub.recalled(query, more).to_string().replace("paint ", "").replace(['"', '[', ']'], "")
    };
    assert_eq!(order(&hub, "delta", json!({})), "delta");
    hub.restart();
    assert_eq!(order(&hub, "paint", json!({})), "alpha,bravo,delta,echo,charlie,primer");
    assert_has(order(&hub, "paint", json!({ "conversation": "later", "limit": 3 })), "charlie");
    assert_eq!(order(&hub, "paint primer", json!({ "limit": 1 })), "primer");
    assert_eq!(order(&hub, "What do you know about me?", json!({ "limit": 2 })), "bravo,alpha");
    assert!(!hub.export().contains("know about"), "no query is stored");
}

#[test]
fn origins_are_boosted_required_or_excluded_alone_or_as_a_strategy() {
    let hub = Hub::with(&[]);
    for origin in ["user_input", "document", "chat"] {
        hub.post(
            "/memories",
            json!({ "text": format!("boiler {}", &origin[..4]), "source": { "origin": origin } }),
        );
    }
    hub.configure(json!({ "strategies": { "mine": { "exclude_origins": ["document"], "boost": { "chat": 3 } } } }));
    for (options, wanted) in [
        (json!({}), json!(["boiler user", "boiler docu", "boiler chat"])),
        (json!({ "boost": { "chat": 2 }, "limit": 1 }), json!(["boiler chat"])),
        (json!({ "origins": ["document"] }), json!(["boiler docu"])),
        (json!({ "strategy": "research", "limit": 1 }), json!(["boiler docu"])),
        (json!({ "strategy": "mine" }), json!(["boiler chat", "boiler user"])),
    ] {
        assert_eq!(hub.recalled("boiler", options), wanted);
    }
    assert_has(
        hub.call("POST", "/recall", json!({ "query": "x", "strategy": "y" })).text,
        "strategy: ",
    );
}

#[test]
fn turns_are_stored_once_and_quoted_with_their_exchange_whatever_the_channel() {
    let mut hub = Hub::with(&[]);
    hub.call("PUT", "/conversations/phone", json!({ "channel": "sms" })).ok();
    let texts = ["Hello", "Hi", "Which glue for oak?", "Use hide glue.", "Thanks"];
    hub.chat("phone", &texts);
    hub.crash_and_restart();
    let again = json!([{ "id": "3", "role": "user", "text": "other" }]);
    assert_eq!(hub.add_turns("phone", again)["stored"], 0);
    let found = hub.recall("oak", json!({ "around": 1, "conversation": "desk" }));
    assert_eq!(each(&found[..2], "id"), json!(["3", "4"]), "an answer is found by its question");
    assert_eq!(
        [&found[0]["source"]["conversation"], &found[0]["source"]["channel"]],
        ["phone", "sms"]
    );
    assert_eq!(each(found[0]["exchange"].as_array().unwrap(), "text"), json!(texts[1..4]));
    assert_eq!(each(&hub.items("/conversations/phone/turns?limit=2"), "text"), json!(texts));
    assert_eq!(each(&hub.items("/conversations/phone/turns/1?around=1"), "id"), json!(["1", "2"]));

    hub.call("PUT", "/conversations/phone", json!({ "memory": { "mode": "none" } })).ok();
    let seq = hub.seq();
    hub.add_turns("phone", json!([{ "role": "user", "text": "Remember that oak is dear" }]));
    assert_eq!((hub.recalled("oak", json!({})), hub.seq()), (json!([]), seq));
}

#[test]
fn a_damaged_or_missing_index_is_made_again() {
    let mut hub = Hub::with(&[]);
    hub.chat("c", &["Which glue for oak?"]);
    for is_deleted in [false, true] {
        assert_eq!(hub.recall("oak", json!({})).len(), 1);
        hub.stop();
        for file in files_under(&hub.path("data/spaces/default/search/words")) {
            let _ = if is_deleted { fs::remove_file(file) } else { fs::write(file, "rubbish") };
        }
        hub.start();
    }
    assert_eq!(hub.recall("oak", json!({})).len(), 1);
}

#[test]
fn erasing_a_memory_takes_the_turns_that_said_it_from_the_log_and_the_index() {
    let mut hub = Hub::with(&[]);
    hub.chat("one", &["Remember that the gate code is plover71", "Noted: plover71.", "Nice oak?"]);
    hub.chat("two", &["remember that the gate code is Plover71!"]);
    hub.save_markdown("topics/gate.md", "The gate code is plover71");
    let memory = hub.recall("gate code", only("memory")).remove(0);
    assert!(hub.files_with("plover71").iter().any(|it| it.to_string_lossy().contains("search")));
    let erased = hub.post(&format!("/memories/{}/erase", id(&memory)), json!({}));
    assert_eq!((&erased["turn_count"], &erased["files"]), (&json!(3), &json!(["topics/gate.md"])));
    assert_eq!(hub.files_with("lover71"), [hub.path("data/spaces/default/memory/topics/gate.md")]);
    assert_eq!(hub.recalled("gate code oak", json!({})), json!(["Nice oak?"]));
    hub.post("/conversations/one/turns/3/erase", json!({}));
    assert!(hub.files_with("oak").is_empty());
    hub.stop();
    hub.run(&["verify"]).unwrap();
}

#[test]
fn a_deleted_memory_does_not_come_back_as_the_turn_that_it_came_from() {
    let hub = Hub::with(&[]);
    hub.chat("c", &["My ferret is called Zanzibar", "A fine name."]);
    assert_eq!(hub.recall("ferret", json!({})).len(), 3);
    hub.call("DELETE", "/memories", "").ok();
    assert_eq!(hub.recalled("ferret", json!({})), json!([]));
}

#[test]
fn the_model_is_fetched_when_first_needed_finds_by_meaning_and_is_unloaded() {
    let mapping = by_id(
        "index = true\nname = '{{ value_json.id }}'\nattributes.body = '{{ value_json.body }}'",
    );
    let connectors = [("tasks", format!("{WEBHOOK}{mapping}")), ("lamps", lamps())];
    let mut hub = with_embeddings("[embeddings]\nunload_after = '1s'", &connectors);
    hub.start();
    hub.lamp("pendant", "Hall");
    assert_eq!(hub.recall("pendant", json!({})).len(), 1);
    assert!(!hub.path("data/models").exists(), "there is no text yet");

    hub.remember("I am allergic to peanuts");
    hub.remember("The boiler was serviced in May");
    hub.hook("tasks", json!({ "id": "T1", "v": 1, "body": "Water drips from the kitchen tap" }))
        .ok();
    let index = |hub: &Hub| hub.get("/status")["index"].clone();
    let is_ready = |index: Value| index["semantic"] == true && index["pending"] == 0;
    until("the model", || is_ready(index(&hub)));
    assert_eq!(hub.recalled("which food makes me ill?", json!({}))[0], "I am allergic to peanuts");
    assert_has(&hub.recalled("leaking faucet", only("entity"))[0], "T1");
    assert_eq!(hub.block("when does the xylophone tournament start?"), "");
    until("the model to be unloaded", || index(&hub)["model_loaded"] == false);

    let vectors = hub.path("data/spaces/default/search/vectors");
    let before = fs::read(&vectors).unwrap();
    hub.restart();
    until("the model", || is_ready(index(&hub)));
    assert_eq!(
        (&index(&hub)["model_loaded"], &fs::read(&vectors).unwrap()),
        (&json!(false), &before)
    );
    hub.post("/memories/erase", json!({}));
    assert!(fs::read(&vectors).unwrap().len() < before.len() / 2);
}

#[test]
fn without_its_model_recall_goes_by_words_and_says_so() {
    let site = Web::always(Answer::ok("not a model"));
    let mut hub = with_embeddings("", &[]);
    hub.server.command.env("HF_ENDPOINT", &site.url);
    hub.start();
    hub.remember("I am allergic to peanuts");
    until("the failure", || hub.get("/status")["index"]["error"].is_string());
    let (context, index) = (hub.context("peanuts", json!({})), &hub.get("/status")["index"]);
    assert_has(&context["system_context"], "allergic");
    assert_eq!(diagnostics(&context), ["warning memory_provider_error"]);
    assert_eq!((&index["pending"], &index["semantic"]), (&json!(0), &json!(false)));
}

#[test]
fn an_answer_is_found_by_its_question_among_many_that_share_a_word() {
    let hub = Hub::with(&[]);
    let filler = |at| json!({ "role": "assistant", "text": format!("Garden job {at} is done") });
    hub.add_turns("jobs", (0..400).map(filler).collect());
    hub.chat("pets", &["What is the garden tortoise called?", "Her name is Mabel."]);
    let found = hub.recalled("garden tortoise", json!({ "types": ["turn"], "limit": 2 }));
    assert_eq!(found, json!(["What is the garden tortoise called?", "Her name is Mabel."]));
    assert_eq!(hub.recall("garden", json!({ "types": ["turn"], "limit": 90 })).len(), 90);
}
