//! Walks every route of the API's own description with tokens that must not see a secret. A new
//! route is walked without being named here.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};

use serde_json::{Map, Value, json};

use crate::rig::Hub;
use crate::rig::access::{Bearer, fact, lamps, with};
use crate::rig::hub::{id, route};
use crate::rig::rules::telling;

/// Is in all that is hidden. Requests ask for it by `HINT`, so that an echo is no leak.
const SECRET: &str = "zebrafinch";
const HINT: &str = "whisper";

struct Stage {
    hub: Hub,
    kitchen: Value,
    /// One lamp that the restricted tokens see, and then one of each sort of thing that they do not.
    ids: Vec<String>,
}

fn stage() -> Stage {
    let hub = Hub::one("lamps", lamps());
    let words = format!("{HINT} {SECRET}");
    hub.add_rule(HINT, &telling(&format!("entity = {{ kind = 'light' }}\n# {SECRET}")));
    let (seen, hidden) = (hub.lamp("pendant", "Kitchen"), hub.lamp(SECRET, &words));
    hub.hook("lamps", json!({ "id": SECRET, "v": "off", "room": words })).ok();
    hub.hook("lamps", format!("{{\"{SECRET}"));
    let email = format!("{SECRET}@example.org");
    let person = hub.post("/entities", json!({ "kind": "contact", "name": words, "email": email }));
    let helper = hub.helper("toggle", &words);
    hub.tell(&helper, "turn_on");
    let car =
        json!({ "type": "vehicle", "name": words, "fields": { "service_due": "2099-01-01" } });
    let link = json!({ "subject": id(&seen), "predicate": SECRET, "object": id(&person) });
    hub.call("PUT", &format!("/conversations/{HINT}"), json!({ "project": SECRET })).ok();
    let turn = json!({ "id": HINT, "role": "assistant", "text": words });
    hub.add_turns(HINT, json!([turn]));
    hub.save_markdown(&format!("topics/{HINT}.md"), &words);
    hub.save_markdown("identity/voice.md", &words);
    hub.items("/files");
    hub.until_told(SECRET);
    let things = [
        hub.state(&hidden, "note", &words),
        hub.post("/facts", link),
        hub.post("/facts", with(fact(&hidden, "guess", &words), json!({ "inferred": true }))),
        hub.post("/memories", json!({ "text": words })),
        hub.post("/records", car),
        hub.post("/tokens", json!({ "name": SECRET, "role": "reader" })),
        hub.items("/notifications").remove(0),
        json!({ "id": hub.history(&helper, "action")[0]["change"]["action_requested"]["action"] }),
        json!({ "id": hidden["area"] }),
        hidden,
        person,
        helper,
        hub.call("POST", "/documents?name=a.txt", &words).ok(),
    ];
    let ids = [&seen].into_iter().chain(&things).map(|it| id(it).into()).collect();
    Stage { hub, kitchen: seen["area"].clone(), ids }
}

/// A request for each thing that a route's path could name.
fn requests(stage: &Stage) -> Vec<(String, String, Value)> {
    let description = stage.hub.raw("GET", "/api/v1/openapi.json", &[], "").ok();
    let seqs = (1..=stage.hub.seq()).map(|seq| seq.to_string());
    let words = [HINT, "lamps", "default", "topics%2Fwhisper.md"].map(String::from);
    let (seqs, names) = (Vec::from_iter(seqs), [&stage.ids[..], &words].concat());
    let mut all = Vec::new();
    for (path, methods) in description["paths"].as_object().unwrap() {
        let Some(path) = path.strip_prefix("/api/v1") else { continue };
        let fillers = if path.contains("{seq}") { &seqs } else { &names };
        let fill = |name: &String| {
            let parts = path.split('/').map(|it| if it.starts_with('{') { name } else { it });
            Vec::from_iter(parts).join("/")
        };
        for (method, operation) in methods.as_object().unwrap() {
            let body = body_for(operation, &description, stage);
            for path in BTreeSet::from_iter(fillers.iter().map(fill)) {
                let path = format!("{path}{}", query_for(operation, stage));
                all.push((method.to_uppercase(), path, body.clone()));
            }
        }
    }
    all
}

fn query_for(operation: &Value, stage: &Stage) -> String {
    let parameters = operation["parameters"].as_array().into_iter().flatten();
    let needed = parameters.filter(|it| it["in"] == "query" && it["required"] == true);
    let pair = |it: &Value| {
        let name = it["name"].as_str().unwrap();
        format!("{name}={}&", sample(name, stage).as_str().unwrap())
    };
    format!("?{}", String::from_iter(needed.map(pair)))
}

/// Has the fields that are required, so that a request gets past being read.
fn body_for(operation: &Value, description: &Value, stage: &Stage) -> Value {
    let schema = operation["requestBody"]["content"]["application/json"]["schema"]["$ref"].as_str();
    let schema = schema.and_then(|it| description.pointer(&it[1..])).unwrap_or(&Value::Null);
    let needed = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    Map::from_iter(needed.map(|name| (name.into(), sample(name, stage)))).into()
}

fn sample(field: &str, stage: &Stage) -> Value {
    match field {
        "subject" | "into" | "with" => stage.ids[10].as_str().into(),
        "action" => "toggle".into(),
        "role" => "owner".into(),
        "turns" => json!([]),
        "cardinality" => "one".into(),
        "from" => "2020-01-01T00:00:00Z".into(),
        "to" => "2100-01-01T00:00:00Z".into(),
        "every" => "365d".into(),
        _ => HINT.into(),
    }
}

/// Reads it up to an event that is sure to come, and so past all of the log.
fn stream_of(caller: &Bearer, hub: &Hub, mark: impl FnOnce()) -> String {
    let request = ureq::get(hub.url("/api/v1/events/stream?after=0"));
    let reply = request.header("Authorization", format!("Bearer {}", caller.token)).call().unwrap();
    mark();
    let lines = BufReader::new(reply.into_body().into_reader()).lines().map(Result::unwrap);
    lines.take_while(|line| !line.contains("the mark")).collect()
}

/// Gives the requests whose answers held the secret, or a hidden id that they did not name.
fn leaks(stage: &Stage, caller: &Bearer, wanted: impl Fn(&str, &str) -> bool) -> Vec<String> {
    let is_walked = |method: &str, path: &str| !path.contains("/stream") && wanted(method, path);
    let mut found = Vec::new();
    for (method, path, body) in requests(stage).iter().filter(|it| is_walked(&it.0, &it.1)) {
        let (reply, asked) = (caller.call(method, path, body), format!("{method} {path} {body}"));
        assert!(reply.status < 500 && reply.status != 401, "{asked}: {}", reply.text);
        let is_given = |id: &String| reply.text.contains(id) && !asked.contains(id);
        if reply.text.contains(SECRET) || stage.ids[1..].iter().any(is_given) {
            found.push(format!("{asked}: {:.300}", reply.text));
        }
    }
    found
}

/// All that has been logged of what is hidden. A conversation may be called anything, an id too.
fn hidden_events(stage: &Stage) -> Vec<String> {
    let is_hidden = |line: &&str| {
        stage.ids[1..].iter().any(|id| line.contains(id)) && !line.contains("/conversations/")
    };
    stage.hub.export().lines().filter(is_hidden).map(String::from).collect()
}

#[test]
fn the_walk_finds_the_secret_with_a_token_that_may_see_it() {
    let stage = stage();
    let owner = stage.hub.token("owner", json!({}));
    let found = leaks(&stage, &owner, |method, path| {
        method == "GET" || path.starts_with("/recall") || path.starts_with("/context")
    })
    .join("\n");
    let routes = "/entities? /facts? /memories? /records? /suggestions? /events? /export? /tokens? \
                  /notifications? /conversations? /rejects? /history? /chain? /erase? /turns? /passages? /files/ /recall? /context?";
    routes.split_whitespace().for_each(|route| assert!(found.contains(route), "{route}"));
}

#[test]
fn no_route_shows_or_changes_what_is_outside_a_tokens_areas() {
    let stage = stage();
    let (hub, before) = (&stage.hub, hidden_events(&stage));
    let memory = json!({ "mode": "restricted", "areas": [stage.kitchen] });
    let reader = hub.token("reader", json!({ "memory": memory }));
    let mark = || drop(hub.state(&json!({ "id": stage.ids[0] }), "note", "the mark"));
    let streamed = stream_of(&reader, hub, mark);
    assert!(streamed.contains("pendant") && !streamed.contains(SECRET));
    let seq = hub.seq();
    assert_eq!(leaks(&stage, &reader, |_, _| true), [""; 0]);
    assert_eq!(hub.seq(), seq, "a reader only reads");
    for role in ["agent", "owner"] {
        let caller = hub.token(role, json!({ "memory": memory, "control": "all" }));
        assert_eq!(leaks(&stage, &caller, |_, _| true), [""; 0], "{role}");
        hub.post(&(route(&json!({ "id": stage.ids[0] })) + "/restore"), json!({}));
    }
    assert_eq!(hidden_events(&stage), before);
}

#[test]
fn no_route_shows_anything_to_a_token_without_access() {
    let stage = stage();
    let blind = stage.hub.token("owner", json!({ "memory": { "mode": "none" }, "control": "all" }));
    let seq = stage.hub.seq();
    assert_eq!(leaks(&stage, &blind, |_, _| true), [""; 0]);
    assert_eq!(stage.hub.seq(), seq);
}

#[test]
fn no_route_shows_or_changes_another_space() {
    let stage = stage();
    let (ben, before) = (stage.hub.space("ben"), stage.hub.export());
    let mark = || drop(ben.post("/memories", json!({ "text": "the mark" })));
    assert!(!stream_of(&ben, &stage.hub, mark).contains(SECRET));
    // What it makes under a name that it was given is its own, and shows in its lists.
    assert_eq!(leaks(&stage, &ben, |method, _| method == "GET"), [""; 0]);
    let written = leaks(&stage, &ben, |method, _| method != "GET");
    assert!(!written.concat().contains(SECRET), "{written:#?}");
    assert_eq!(stage.hub.export(), before);
}

/// The pages that show the secret, or a hidden id that their address does not name.
fn leaking_pages(stage: &Stage, caller: &Bearer) -> Vec<String> {
    let fixed = "?view=list ?view=graph ?q=whisper ?status=archived /home /contacts /connectors \
                 /settings /memory /memory/records /memory/conversations /memory/conversations?q=whisper \
                 /memory/conversations?id=whisper /memory/files /memory/files?path=topics/whisper.md \
                 /memory/context?q=whisper";
    let by_id = ["entities", "home", "erase/entities", "erase/facts"]
        .iter()
        .flat_map(|route| stage.ids.iter().map(move |id| format!("/{route}/{id}")));
    let events = (1..=stage.hub.seq()).map(|seq| format!("/events/{seq}"));
    let cookie = caller.cookie();
    let leaks = |path: &String| {
        let page = stage.hub.raw("GET", &format!("/knowledge{path}"), &[("Cookie", &cookie)], "");
        assert!(page.status < 500 && page.text.contains("id=\"page\""), "{path}: {}", page.text);
        let is_given = |id: &String| page.text.contains(id) && !path.contains(id);
        page.text.contains(SECRET) || stage.ids[1..].iter().any(is_given)
    };
    fixed.split_whitespace().map(String::from).chain(by_id).chain(events).filter(leaks).collect()
}

#[test]
fn no_page_shows_what_its_token_may_not_see() {
    let stage = stage();
    let hub = &stage.hub;
    let shown = leaking_pages(&stage, &hub.token("owner", json!({}))).join(" ");
    let pages = "?view=graph /home /contacts /connectors /settings /records ?q=whisper ?id=whisper \
                 /files?path /context /entities/ /erase/ /events/";
    pages.split_whitespace().for_each(|page| assert!(shown.contains(page), "{page}"));
    for memory in
        [json!({ "mode": "restricted", "areas": [stage.kitchen] }), json!({ "mode": "none" })]
    {
        let caller = hub.token("owner", json!({ "memory": memory, "control": "all" }));
        assert_eq!(leaking_pages(&stage, &caller), [""; 0], "{memory}");
    }
    assert_eq!(leaking_pages(&stage, &hub.space("ben")), [""; 0]);
}
