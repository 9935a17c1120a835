use std::net::TcpListener;
use std::time::Duration;

use serde_json::{Value, json};

use crate::rig::hub::id;
use crate::rig::web::Asked;
use crate::rig::{
    Answer, Hub, SECRET, WEBHOOK, Web, assert_has, by_id, by_item, each, mapping, minutes_ago,
    until,
};

/// One item for each letter.
fn items(keys: &str) -> Value {
    keys.chars().map(|key| json!({ "id": key, "v": "open" })).collect()
}

fn listing(keys: &str) -> Answer {
    Answer::ok(items(keys))
}

fn hub_on(web: &Web, more: &str) -> Hub {
    Hub::one("tasks", web.input("/tasks", more) + &by_item("value_json", ""))
}

#[test]
fn only_two_complete_listings_archive_and_the_entity_returns_whole() {
    let web = Web::always(listing("abc"));
    let hub = hub_on(&web, "paging = \"link\"");
    let (task, shed) = (hub.entity("c"), hub.make("area", "Shed"));
    hub.call("PATCH", &format!("/entities/{}", id(&task)), json!({ "area": id(&shed) })).ok();
    hub.post(
        "/facts",
        json!({ "subject": id(&task), "predicate": "note", "value": "ask the plumber" }),
    );

    let partial =
        Answer::ok(json!([{ "id": "a", "v": "closed" }])).with("Link", "</more>; rel=next");
    for failure in [
        Answer::status(503),
        Answer::status(401),
        Answer::ok("<html>Sign in</html>"),
        Answer::ok("{}"),
        Answer::ok(""),
        partial,
    ] {
        web.now_serve(
            move |asked| if asked.path == "/more" { Answer::status(500) } else { failure.clone() },
        );
        (0..2).for_each(|_| assert_eq!(hub.sync("tasks").status, 502));
        assert_eq!(
            (hub.keys("active"), &hub.entity("c")["live"]["available"]),
            ("abc".into(), &json!(false))
        );
    }
    for (keys, active) in [
        ("", "abc"),
        ("ab", "ab"),
        ("abc", "abc"),
        ("ab", "abc"),
        ("abc", "abc"),
        ("ab", "abc"),
        ("ab", "ab"),
        ("ab", "ab"),
    ] {
        web.now_always(listing(keys));
        hub.sync("tasks").ok();
        assert_eq!(hub.keys("active"), active, "after [{keys}]");
    }
    assert_eq!(
        each(&hub.items("/entities?status=archived"), "archived_because"),
        json!(["unlisted"])
    );
    web.now_always(listing("abc"));
    hub.sync("tasks").ok();
    let back = hub.entity("c");
    assert_eq!(
        (&back["id"], &back["area"], &back["live"]["available"]),
        (&task["id"], &shed["id"], &json!(true))
    );
    assert_eq!(
        each(&hub.items(&format!("/facts?subject={}&predicate=note", id(&task))), "value"),
        json!(["ask the plumber"])
    );
    assert_eq!(
        (hub.states(&back), hub.states(&hub.entity("a"))),
        (json!(["open"]), json!(["open"]))
    );
}

#[test]
fn absence_means_nothing_to_a_fixed_key_an_incremental_poll_or_a_guarded_list() {
    let web = Web::always(Answer::ok(json!({ "watts": 900, "items": items("a") })));
    let hub = Hub::with(&[
        (
            "roof",
            web.input("", "")
                + &mapping("'s'", "value_json.watts", "when = \"value_json.watts is defined\""),
        ),
        (
            "changes",
            web.input("", "incremental = true") + &by_item("value_json.items | default([])", ""),
        ),
        (
            "guarded",
            web.input("", "")
                + &by_item("value_json.items", "when = \"value_json.items is defined\""),
        ),
    ]);
    web.now_always(Answer::ok("{}"));
    for _ in 0..3 {
        let results = hub.post("/connectors/sync", json!({}))["items"].take();
        assert_eq!(each(results.as_array().unwrap(), "error"), json!([null, null, null]));
    }
    assert_eq!(hub.keys("active"), "aas");
}

#[test]
fn a_reply_that_says_it_is_not_whole_archives_nothing() {
    let web = Web::always(listing("ab"));
    let hub = hub_on(&web, "");
    for status in [202, 206, 204, 202, 206, 204] {
        let mut answer = listing("a");
        answer.status = status;
        web.now_always(answer);
        hub.sync("tasks").ok();
    }
    assert_eq!(hub.keys("active"), "ab");
}

#[test]
fn every_kind_of_paging_reaches_the_last_page() {
    let web = Web::serve(|asked| {
        let cursor = asked.query.get("at").map_or("", String::as_str);
        let (keys, next) = match (cursor, asked.query.get("page").map_or("", String::as_str)) {
            ("", "" | "1") => ("a", json!("x&y=+/ z")),
            ("x&y=+/ z", _) | (_, "2") => ("b", json!(null)),
            _ => ("", json!(null)),
        };
        let link = next.as_str().map(|_| "/tasks?page=2");
        let answer = Answer::ok(json!({ "items": items(keys), "cursor": next, "link": link }));
        link.into_iter()
            .fold(answer, |answer, link| answer.with("Link", &format!("<{link}>; rel=\"next\"")))
    });
    let ways = [
        ("/tasks", "\"link\""),
        ("/tasks?page={{ page }}", "\"page\""),
        ("/tasks?at={{ cursor }}", "{ next = \"value_json.cursor\" }"),
        (
            "/tasks{% if cursor %}?at={{ cursor | urlencode }}{% endif %}",
            "{ next = \"value_json.cursor\" }",
        ),
        ("{{ cursor or '/tasks' }}", "{ next = \"value_json.link\" }"),
        ("/tasks", "{ next_url = \"value_json.link\" }"),
    ];
    for (path, paging) in ways {
        let hub = Hub::one(
            "tasks",
            web.input(path, &format!("paging = {paging}")) + &by_item("value_json.items", ""),
        );
        assert_eq!(hub.keys("active"), "ab", "{path} {paging}");
    }
}

#[test]
fn endless_pages_and_oversize_replies_are_refused() {
    let web = Web::always(listing("a"));
    let hub = Hub::one(
        "tasks",
        web.input("/tasks", "paging = \"link\"")
            + "[limits]\npages = 5\npayload_bytes = 999\n"
            + &by_item("value_json", ""),
    );
    web.now_always(listing("b").with("Link", "</tasks>; rel=next"));
    assert_has(hub.sync("tasks").text, "go round in a circle");
    web.now_serve(|asked| listing("b").with("Link", &format!("<{}x>; rel=next", asked.path)));
    assert_has(hub.sync("tasks").text, "limit of 5 pages");
    web.now_always(listing(&"b".repeat(99)));
    assert_has(hub.sync("tasks").text, "limit of 999 bytes");
    web.now_always(Answer::status(302).with("Location", "/tasks"));
    assert_has(hub.sync("tasks").text, "more than 10 redirects");
    assert_eq!(hub.keys("active"), "a");
}

#[test]
fn an_unchanged_page_stands_for_its_items_and_says_nothing_of_the_next() {
    let pages = |second: &'static str| {
        move |asked: &Asked| {
            let keys = if asked.path == "/tasks" { "a" } else { second };
            let answer = if asked.header("if-none-match") == keys {
                Answer::status(304)
            } else {
                listing(keys).with("ETag", keys)
            };
            if keys == "a" && asked.header("if-none-match").is_empty() {
                answer.with("Link", "</2>; rel=next")
            } else {
                answer
            }
        }
    };
    let web = Web::serve(pages("bc"));
    let hub = hub_on(&web, "paging = \"link\"");
    let seq = hub.seq();
    (0..2).for_each(|_| drop(hub.sync("tasks").ok()));
    assert_eq!(hub.seq(), seq);
    web.now_serve(pages("b"));
    (0..2).for_each(|_| drop(hub.sync("tasks").ok()));
    assert_eq!(hub.keys("active"), "ab");
    let sent: Vec<String> =
        web.asked().iter().map(|asked| asked.header("if-none-match").into()).collect();
    assert_eq!(sent, ["", "", "a", "bc", "a", "bc", "a", "bc", "a", "b"]);
}

#[test]
fn an_entity_that_changed_while_it_was_forgotten_catches_up_despite_an_etag() {
    let tagged = |state: &'static str| {
        move |asked: &Asked| match asked.header("if-none-match") {
            etag if etag == state => Answer::status(304),
            _ => Answer::ok(json!([{ "id": "a", "v": state }])).with("ETag", state),
        }
    };
    let web = Web::serve(tagged("open"));
    let hub = hub_on(&web, "");
    let task = hub.entity("a");
    web.now_serve(tagged("closed"));
    for verb in ["forget", "restore"] {
        hub.post(&format!("/entities/{}/{verb}", id(&task)), json!({}));
        hub.sync("tasks").ok();
    }
    assert_eq!(hub.states(&task), json!(["open", "closed"]));
}

#[test]
fn retry_after_is_obeyed_by_the_schedule_and_by_sync() {
    let mut answers = vec![
        Answer::status(503).with("Retry-After", "3600"),
        Answer::status(429).with("Retry-After", "1"),
    ];
    let web = Web::serve(move |_| answers.pop().unwrap_or(listing("a")));
    let mut hub = Hub::prepare(
        "",
        &[("tasks", web.input("", "").replace("1h", "50ms") + &by_item("value_json", ""))],
    );
    hub.launch();
    until("the second refusal", || hub.error_of("tasks").contains("503"));
    assert_has(hub.sync("tasks").text, "asked to be left alone");
    let asked = web.asked();
    assert_eq!(asked.len(), 2);
    assert!(asked[1].at - asked[0].at >= Duration::from_secs(1));
}

#[test]
fn a_server_that_never_answers_times_out_and_stalls_no_other_input() {
    let (silent, web) = (TcpListener::bind("127.0.0.1:0").unwrap(), Web::always(listing("a")));
    let hanging = |timeout| {
        format!(
            "[poll]\nurl = \"http://{}/?key=egret\"\nevery = \"1h\"\ntimeout = \"{timeout}\"\n",
            silent.local_addr().unwrap()
        )
    };
    let ticking = web.input("", "").replace("1h", "50ms") + &by_item("value_json", "");
    let mut hub = Hub::prepare(
        "",
        &[("brief", hanging("100ms")), ("patient", hanging("1h")), ("tasks", ticking)],
    );
    hub.launch();
    hub.until_received("tasks", 3);
    let error = hub.error_of("brief");
    assert!(error.contains("did not answer in time") && !error.contains("egret"), "{error}");
    hub.stop();
}

#[test]
fn a_series_that_is_listed_again_adds_nothing() {
    let point = |minutes, value| json!({ "id": "price", "v": value, "at": minutes_ago(minutes) });
    let web =
        Web::always(Answer::ok(json!([point(10, 6), point(30, 5), point(20, 5), point(40, 4)])));
    let timed = "time = \"{{ item.at }}\"";
    let mut hub = Hub::with(&[
        ("states", web.input("", "") + &by_item("value_json", timed)),
        ("events", web.input("", "") + &by_item("value_json", &format!("{timed}\nevent = true"))),
    ]);
    let seq = hub.seq();
    hub.post("/connectors/sync", json!({}));
    hub.restart();
    assert_eq!(hub.seq(), seq);
    let states = |connector| hub.states(&hub.items(&format!("/entities?connector={connector}"))[0]);
    assert_eq!((states("states"), states("events")), (json!([4, 5, 6]), json!([4, 5, 5, 6])));
}

#[test]
fn a_poll_and_a_webhook_feed_the_same_entities() {
    let web = Web::always(listing("a"));
    let mappings = by_item("value_json", "when = \"input == 'poll'\"")
        + &by_id("when = \"input == 'webhook'\"");
    let hub = Hub::one("tasks", web.input("", "") + WEBHOOK + &mappings);
    hub.hook("tasks", json!({ "id": "a", "v": "closed" })).ok();
    hub.hook("tasks", json!({ "id": "b", "v": "open" })).ok();
    assert_eq!(hub.states(&hub.entity("a")), json!(["open", "closed"]));
    (0..2).for_each(|_| drop(hub.sync("tasks").ok()));
    assert_eq!(hub.keys("active"), "ab", "what no listing ever had is not missed by one");
    web.now_always(Answer::ok(format!("not JSON, and it quotes {SECRET}")));
    hub.sync("tasks");
    assert_eq!(
        hub.items("/connectors/tasks/rejects")[0]["payload"],
        "not JSON, and it quotes [hidden]"
    );
}

#[test]
fn a_crontab_line_polls_at_start_and_at_its_minute() {
    let web = Web::serve(|asked| Answer::ok(json!([{ "id": "a", "v": asked.query["since"] }])));
    let file =
        web.input("/?since={{ since }}", "").replace("every = \"1h\"", "cron = \"* * * * *\"");
    let hub = Hub::one("tasks", file + &by_item("value_json", ""));
    hub.until_received("tasks", 2);
    let last = hub.items("/events").pop().unwrap();
    assert_eq!(
        (&last["cause"], &web.asked()[0].query["since"]),
        (&json!({ "poll": "schedule" }), &String::new())
    );
    assert_has(&last["state"], "Z");
}
