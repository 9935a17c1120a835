use std::io::{BufRead, BufReader};

use serde_json::{Value, json};

use crate::rig::{Hub, WEBHOOK, assert_has, by_id, each};

/// The `seq` and the name in each event of a stream.
fn follow(
    hub: &Hub,
    query: &str,
    last_event_id: Option<&str>,
) -> impl Iterator<Item = (u64, String)> + use<> {
    let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
    let request = agent
        .get(hub.url(&format!("/api/v1/events/stream{query}")))
        .header("Authorization", hub.authorization());
    let request =
        last_event_id.into_iter().fold(request, |request, id| request.header("Last-Event-ID", id));
    let lines = BufReader::new(request.call().unwrap().into_body().into_reader())
        .lines()
        .map(Result::unwrap);
    let mut id = 0;
    lines.filter_map(move |line| {
        id = line.strip_prefix("id: ").map_or(id, |id| id.parse().unwrap());
        let event: Value = serde_json::from_str(line.strip_prefix("data: ")?).unwrap();
        Some((id, event["name"].as_str().unwrap().into()))
    })
}

#[test]
fn the_stream_resumes_from_a_seq_and_ends_when_the_hub_stops() {
    let mut hub = Hub::with(&[]);
    ["a", "b"].into_iter().for_each(|name| drop(hub.make("task", name)));
    let streams = [
        follow(&hub, "?after=2", None),
        follow(&hub, "?after=0", Some("3")),
        follow(&hub, "", None),
    ];
    hub.make("task", "c\nd");
    let all = [(3, "a".into()), (4, "b".into()), (5, "c\nd".into())];
    let mut streams: Vec<_> = streams.into();
    for (skipped, stream) in streams.iter_mut().enumerate() {
        assert_eq!(stream.take(3 - skipped).collect::<Vec<_>>(), all[skipped..]);
    }
    hub.stop();
    assert!(streams.iter_mut().all(|stream| stream.next().is_none()));
}

#[test]
fn events_carry_both_times_a_source_and_a_cause() {
    let hub = Hub::one("door", WEBHOOK.to_owned() + "delivery_id = \"d1\"\n" + &by_id(""));
    hub.make("task", "First");
    hub.hook("door", json!({ "id": "a", "v": 1 })).ok();
    let events = hub.items("/events?limit=1").split_off(2);
    assert_eq!(
        (each(&events, "seq"), each(&events, "type")),
        (json!([3, 4, 5, 6]), json!(["created", "created", "bound", "state"]))
    );
    assert_eq!(
        json!([events[0]["source"]["origin"], events[0]["cause"]]),
        json!(["user_input", { "request": "POST /api/v1/entities" }])
    );
    assert_eq!(
        json!([events[3]["source"]["connector"], events[3]["cause"], events[3]["state"]]),
        json!(["door", { "webhook": "d1" }, 1])
    );
    assert!(events[0]["recorded_at"].as_str() < events[1]["recorded_at"].as_str());
    assert_eq!(events[3]["valid_at"], events[1]["recorded_at"]);
    assert_eq!(hub.items("/events?after=5"), events[3..]);
    assert!(hub.items("/events?after=18446744073709551615").is_empty());
}

#[test]
fn every_described_route_exists_and_needs_the_token_unless_it_says_otherwise() {
    let hub = Hub::with(&[]);
    let description = hub.raw("GET", "/api/v1/openapi.json", &[], "").ok();
    let mut operations = Vec::new();
    for (path, methods) in description["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            operations.push(operation["operationId"].as_str().unwrap());
            let (method, path) = (method.to_uppercase(), path.replace(['{', '}'], ""));
            assert!(
                operation["responses"]
                    .as_object()
                    .unwrap()
                    .values()
                    .all(|it| it["description"].is_string())
            );
            let is_open = operation["security"] == json!([{}]);
            for headers in [&[][..], &[("Authorization", "Bearer wrong")]] {
                assert_eq!(
                    hub.raw(&method, &path, headers, "").status == 401,
                    !is_open,
                    "{method} {path}"
                );
            }
            assert_ne!(is_open, path.starts_with("/api/"), "{path}");
            if !path.ends_with("/stream") {
                let reply = hub.raw(&method, &path, &[("Authorization", &hub.authorization())], "");
                assert!(
                    reply.status < 500
                        && reply.status != 405
                        && !reply.text.contains("no such route"),
                    "{method} {path}"
                );
            }
        }
    }
    assert!(
        operations.len() > 25
            && operations.iter().collect::<std::collections::BTreeSet<_>>().len()
                == operations.len()
    );
    for reference in description.to_string().split("\"#/components/schemas/").skip(1) {
        let name = reference.split('"').next().unwrap();
        assert!(description["components"]["schemas"][name].is_object(), "{name} is not described");
    }
}

#[test]
fn every_error_is_a_problem_that_names_its_cause() {
    let hub = Hub::with(&[]);
    let errors = [
        ("GET", "/entities/nonsense", "", 404, "nothing with that id"),
        ("GET", "/entities/e1/history", "", 404, "no entity e1"),
        ("GET", "/entities?limit=10001", "", 400, "limit: "),
        ("GET", "/entities?status=gone", "", 400, "status: "),
        ("GET", "/entities?cursor=x", "", 400, "cursor: "),
        ("GET", "/entities?fact=x", "", 400, "fact: "),
        ("GET", "/facts?valid_at=Monday", "", 400, "valid_at: "),
        ("GET", "/nowhere", "", 404, "no such route"),
        ("PUT", "/entities", "", 405, "method"),
        ("POST", "/entities", "{", 400, "not JSON"),
        ("POST", "/entities", "[]", 422, "must be a JSON object"),
        ("POST", "/entities", r#"{"kind": "task"}"#, 422, "`name`"),
        ("POST", "/entities", r#"{"kind": "task", "name": 7}"#, 422, "name: "),
        ("POST", "/entities", r#"{"kind": "task", "name": "a", "nmae": "b"}"#, 422, "nmae"),
        ("POST", "/connectors/none/sync", "", 404, "no connector"),
    ];
    for (method, path, body, status, detail) in errors {
        let reply = hub.call(method, path, body);
        assert_eq!((reply.status, &reply.json()["status"]), (status, &json!(status)), "{path}");
        assert_eq!(reply.headers["content-type"], "application/problem+json");
        assert_has(&reply.json()["detail"], detail);
    }
}

#[test]
fn entities_are_filtered_and_paged() {
    let hub =
        Hub::one("in", WEBHOOK.to_owned() + &by_id("name = \"Große Küche {{ value_json.id }}\""));
    (0..5).for_each(|number| {
        drop(hub.hook("in", json!({ "id": format!("k{number}"), "v": number % 2 })).ok())
    });
    hub.make("task", "Clean the küche");
    let count = |query| hub.items(&format!("/entities?limit=2&{query}")).len();
    let queries = [
        "",
        "kind=task",
        "connector=in",
        "connector=out",
        "key=k3",
        "state=1.0",
        "q=K%C3%9CCHE",
        "q=k4+gro",
        "nature=virtual",
        "area=nonsense",
    ];
    assert_eq!(queries.map(count), [7, 1, 5, 0, 1, 2, 6, 1, 1, 0]);
}
