//! The bundled trackers, each through the same stories.

use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::Utc;
use ring::hmac;
use serde_json::{Value, json};

use crate::rig::hub::id;
use crate::rig::trackers::Tracker::{self, *};
use crate::rig::trackers::{Delivery, Item};
use crate::rig::{Answer, Hub, SECRET, Web, assert_has, each, until};

/// A hub whose connector `work` has polled these items, two to a page, and takes webhooks.
fn start(tracker: Tracker, items: &[Item], more: &str) -> (Hub, Web) {
    println!("{tracker:?}");
    let web = Web::serve(tracker.listing(items, 2));
    let file = format!("{}webhook_secret = '{SECRET}'\n{more}", tracker.file(&web.url));
    (Hub::one("work", file), web)
}

fn state(hub: &Hub, tracker: Tracker, item: &Item) -> Value {
    hub.entity(&tracker.key(item))["live"]["state"].take()
}

/// The entities that an entity's facts point at.
fn related(hub: &Hub, entity: &Value, predicate: &str) -> Vec<Value> {
    let facts = hub.items(&format!("/facts?subject={}&predicate={predicate}", id(entity)));
    let object = |fact: &Value| hub.get(&format!("/entities/{}", fact["object"].as_str().unwrap()));
    facts.iter().map(object).collect()
}

fn sync_twice(hub: &Hub) {
    (0..2).for_each(|_| drop(hub.sync("work").ok()));
}

#[test]
fn a_poll_brings_every_page_with_its_people_and_project() {
    let (closed, merged) = (Item::new(2).then(1, "closed"), Item::pull(5).then(1, "merged"));
    let items = [Item::new(1), closed, Item::new(3), Item::pull(4), merged];
    for tracker in Tracker::ALL {
        let (hub, _web) = start(tracker, &items, "");
        let kinds = match tracker {
            GitHub | Gitea => ["issue", "pull_request"],
            GitLab => ["issue", "merge_request"],
            Jira | JiraDataCenter => ["issue"; 2],
            OpenProject => ["task"; 2],
        };
        let (contacts, projects) =
            (hub.items("/entities?kind=contact"), hub.items("/entities?kind=project"));
        assert_eq!((each(&contacts, "name"), projects.len()), (json!(["Me", "emil", "noor"]), 1));
        for item in &items {
            let entity = hub.expect(&tracker.key(item), item.state);
            assert_eq!(
                [&entity["kind"], &entity["name"], &entity["index"]],
                [&json!(kinds[usize::from(item.is_pull)]), &json!(item.title), &json!(true)]
            );
            assert_has(&entity["live"]["attributes"]["description"], "{{ all }} day");
            let related = ["assignee", "author", "project"].map(|it| related(&hub, &entity, it));
            assert_eq!(related.concat(), [&contacts[1..], &projects[..]].concat());
        }
    }
}

#[test]
fn a_poll_and_a_webhook_say_the_same_of_an_item() {
    let items = [Item::new(1), Item::pull(2).then(1, "merged")];
    for tracker in Tracker::ALL {
        let (hub, web) = start(tracker, &[Item::new(3)], "");
        items.iter().for_each(|item| tracker.tell(&hub, "edited", item));
        let seq = hub.seq();
        web.now_serve(tracker.listing(&[&items[..], &[Item::new(3)]].concat(), 2));
        hub.sync("work").ok();
        items.iter().for_each(|item| tracker.tell(&hub, "edited", item));
        assert_eq!(hub.items(&format!("/events?after={seq}")), [Value::Null; 0]);

        let edited = Item { title: "Mend".into(), is_assigned: false, ..items[0].then(5, "open") };
        tracker.tell(&hub, "edited", &edited);
        hub.sync("work").ok();
        let entity = hub.entity(&tracker.key(&edited));
        assert_eq!((&entity["name"], related(&hub, &entity, "assignee")), (&json!("Mend"), vec![]));
    }
}

#[test]
fn an_address_makes_an_author_the_contact_that_the_hub_has() {
    for tracker in [GitLab, Gitea, Jira, OpenProject] {
        let (hub, _web) = start(tracker, &[], "");
        let noor = json!({ "kind": "contact", "name": "Noor Haddad", "email": "Noor@example.com" });
        let noor = hub.post("/entities", noor);
        tracker.tell(&hub, "opened", &Item::new(1));
        let entity = hub.entity(&tracker.key(&Item::new(1)));
        assert_eq!(each(&related(&hub, &entity, "author"), "id"), json!([noor["id"]]));
        assert_eq!(related(&hub, &entity, "assignee")[0]["email"], Value::Null);
    }
}

#[test]
fn deliveries_in_any_order_end_in_the_newest_state() {
    let orders = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];
    for tracker in Tracker::ALL {
        let (hub, _web) = start(tracker, &[], "");
        for (number, order) in (1..).zip(orders) {
            let first = Item::new(number);
            let last = Item { title: "Mend".into(), ..first.then(2, "closed") };
            let story =
                [("opened", first.clone()), ("edited", first.then(1, "open")), ("closed", last)];
            order.iter().for_each(|step| tracker.tell(&hub, story[*step].0, &story[*step].1));
            let entity = hub.entity(&tracker.key(&first));
            assert_eq!(
                [&entity["live"]["state"], &entity["name"]],
                ["closed", "Mend"],
                "{order:?}"
            );
        }
    }
}

#[test]
fn within_one_second_an_item_s_course_gives_the_order() {
    let stories = [
        ([("closed", "closed"), ("opened", "open")], "closed"),
        ([("closed", "closed"), ("edited", "open")], "closed"),
        ([("opened", "open"), ("closed", "closed")], "closed"),
        ([("closed", "closed"), ("reopened", "open")], "open"),
        ([("closed", "merged"), ("reopened", "open")], "merged"),
        ([("closed", "merged"), ("closed", "closed")], "merged"),
    ];
    for tracker in [GitHub, GitLab, Gitea] {
        let (mut hub, _web) = start(tracker, &[], "");
        for step in 0..2 {
            for (number, (story, _)) in (1..).zip(stories) {
                tracker.tell(&hub, story[step].0, &Item::pull(number).then(0, story[step].1));
            }
            hub.crash_and_restart();
        }
        for (number, (story, last)) in (1..).zip(stories) {
            assert_eq!(state(&hub, tracker, &Item::pull(number)), last, "{story:?}");
        }
        let renamed = Item { title: "Mend".into(), ..Item::new(9) };
        tracker.tell(&hub, "edited", &renamed);
        tracker.tell(&hub, "opened", &Item::new(9));
        assert_eq!(hub.entity(&tracker.key(&renamed))["name"], "Mend");
    }
}

#[test]
fn a_poll_settles_a_tie_unless_a_delivery_overtakes_it() {
    let (open, closed) = (Item::new(1), Item::new(1).then(0, "closed"));
    let (hub, web) = start(GitHub, std::slice::from_ref(&open), "");
    GitHub.tell(&hub, "closed", &closed);
    assert_eq!(state(&hub, GitHub, &open), "closed");
    hub.sync("work").ok();
    assert_eq!(state(&hub, GitHub, &open), "open", "the page has not changed, and is read anyway");

    let (release, held) = std::sync::mpsc::channel();
    let (listing, asked) = (GitHub.listing(&[open.clone(), Item::new(2)], 2), web.asked().len());
    web.now_serve(move |asked| held.recv().map(|()| listing(asked)).unwrap());
    std::thread::scope(|threads| {
        threads.spawn(|| hub.sync("work").ok());
        until("the poll to begin", || web.asked().len() > asked);
        GitHub.tell(&hub, "closed", &closed);
        release.send(()).unwrap();
    });
    assert_eq!([&open, &Item::new(2)].map(|it| state(&hub, GitHub, it)), ["closed", "open"]);
}

#[test]
fn a_deletion_archives_and_no_late_delivery_undoes_it() {
    let (known, unknown) = (Item::new(1), Item::new(2));
    for tracker in [GitHub, GitLab, Gitea, Jira] {
        let (hub, _web) = start(tracker, std::slice::from_ref(&known), "");
        for item in [&known, &unknown] {
            tracker.tell(&hub, "deleted", &item.then(5, "closed"));
            tracker.tell(&hub, "opened", item);
            tracker.tell(&hub, "closed", &item.then(5, "closed"));
        }
        let keys = tracker.key(&known) + &tracker.key(&unknown);
        assert_eq!((hub.keys("active"), hub.keys("archived")), (String::new(), keys));
    }
}

#[test]
fn two_full_listings_archive_what_they_lack_even_if_only_a_webhook_brought_it() {
    for tracker in Tracker::ALL {
        let (hub, web) = start(tracker, &[Item::new(1), Item::new(2)], "");
        tracker.tell(&hub, "opened", &Item::new(3));
        web.now_serve(tracker.listing(&[Item::new(1)], 2));
        hub.sync("work").ok();
        assert_eq!(hub.keys("archived"), "");
        hub.sync("work").ok();
        assert_eq!(hub.keys("archived"), tracker.key(&Item::new(2)) + &tracker.key(&Item::new(3)));
    }
}

#[test]
fn one_empty_list_of_two_archives_none_of_its_kind() {
    let (hub, web) = start(GitLab, &[Item::new(1), Item::pull(1), Item::pull(2)], "");
    web.now_serve(GitLab.listing(&[Item::pull(1)], 2));
    sync_twice(&hub);
    assert_eq!(hub.keys("archived"), "merge_request/2");
}

#[test]
fn a_gitlab_project_may_have_no_merge_requests() {
    let (hub, web) = start(GitLab, &[Item::new(1), Item::new(2)], "merge_requests = false");
    let issues = GitLab.listing(&[Item::new(1)], 2);
    web.now_serve(move |asked| match asked.path.ends_with("/merge_requests") {
        true => Answer::status(403),
        false => issues(asked),
    });
    GitLab.tell(&hub, "opened", &Item::pull(3));
    sync_twice(&hub);
    assert_eq!([hub.keys("active"), hub.keys("archived")], ["issue/1", "issue/2"]);
}

#[test]
fn gitlab_may_sign_its_deliveries() {
    let web = Web::serve(GitLab.listing(&[], 2));
    let signing = "webhook_secret = 'whsec_aGVyb24='\n[webhook]\nverify = 'standard'";
    let hub = Hub::one("work", GitLab.file(&web.url) + signing);
    let body = GitLab.delivery("opened", &Item::new(1)).body;
    let post = |key: &[u8], seconds_ago: i64| {
        let time = (Utc::now().timestamp() - seconds_ago).to_string();
        let key = hmac::Key::new(hmac::HMAC_SHA256, key);
        let tag = hmac::sign(&key, format!("7.{time}.{body}").as_bytes());
        let signature = format!("v1,{}", BASE64_STANDARD.encode(tag));
        let headers =
            [("webhook-id", "7"), ("webhook-timestamp", &time), ("webhook-signature", &signature)];
        hub.raw("POST", "/hooks/work", &headers, &body).status
    };
    let seq = hub.seq();
    assert_eq!((post(b"egret", 0), post(b"heron", 600), hub.seq()), (401, 401, seq));
    assert_eq!(post(b"heron", 0), 200);
    hub.expect("issue/1", "open");
}

#[test]
fn jira_can_be_asked_through_a_gateway_and_still_links_to_the_site() {
    let web = Web::serve(Jira.listing(&[Item::new(1)], 2));
    let file = format!("{}api = '{}/'", Jira.file("http://127.0.0.1:1"), web.url);
    let issue = Hub::one("work", file).expect("10001", "open");
    assert_eq!(issue["live"]["attributes"]["url"], "http://127.0.0.1:1/browse/GARDEN-1");
}

#[test]
fn a_delivery_that_is_forged_foreign_of_another_sort_or_repeated_changes_nothing() {
    let (item, closed) = (Item::new(1), Item::new(1).then(5, "closed"));
    for tracker in Tracker::ALL {
        let (hub, _web) = start(tracker, std::slice::from_ref(&item), "");
        let (seq, delivery) = (hub.seq(), tracker.delivery("closed", &closed));
        assert_eq!(tracker.post(&hub, "work", &delivery, "guessed").status, 401);
        tracker.tell(&hub, "other", &closed);
        for action in ["closed", "deleted"] {
            tracker.tell(&hub, action, &Item { is_foreign: true, ..closed.clone() });
        }
        let ping = Delivery { headers: Vec::new(), body: json!({ "hook_id": 4 }).to_string() };
        tracker.post(&hub, "work", &ping, SECRET).ok();
        assert_eq!((hub.seq(), &hub.connector("work")["rejected"]), (seq, &json!(0)));

        tracker.post(&hub, "work", &delivery, SECRET).ok();
        assert_eq!(state(&hub, tracker, &item), "closed");
        // In the same second, only its id gives a repeat away. OpenProject has none, but finer times.
        tracker.tell(&hub, "reopened", &closed.then((tracker == OpenProject).into(), "open"));
        let seq = hub.seq();
        tracker.post(&hub, "work", &delivery, SECRET).ok();
        assert_eq!((hub.seq(), state(&hub, tracker, &item)), (seq, json!("open")));
    }
}

#[test]
fn without_a_secret_there_is_no_webhook() {
    for tracker in Tracker::ALL {
        let web = Web::serve(tracker.listing(&[], 2));
        let hub = Hub::one("work", tracker.file(&web.url));
        let delivery = tracker.delivery("opened", &Item::new(1));
        assert_eq!(tracker.post(&hub, "work", &delivery, "").status, 404);
    }
}

#[test]
fn github_may_deliver_a_form() {
    let (hub, _web) = start(GitHub, &[], "");
    let item = Item { title: "Tap & hose: 50% + more".into(), ..Item::new(1) };
    let Delivery { mut headers, body } = GitHub.delivery("opened", &item);
    headers.push(("Content-Type", "application/x-www-form-urlencoded".into()));
    let mut form = url::form_urlencoded::Serializer::new(String::new());
    let body = form.append_pair("payload", &body).finish();
    GitHub.post(&hub, "work", &Delivery { headers, body }, SECRET).ok();
    assert_eq!(hub.entity("1")["name"], item.title);
}

#[test]
fn scheduled_polls_ask_only_for_changes_and_archive_nothing() {
    let changed = Item { updated: Utc::now(), state: "closed", ..Item::new(2) };
    for tracker in Tracker::ALL {
        let (hub, web) = start(tracker, &[Item::new(1), Item::new(2)], "[poll]\nevery = '50ms'");
        let received = hub.connector("work")["received"].as_u64().unwrap();
        web.now_serve(tracker.listing(&[Item::new(1), changed.clone()], 2));
        hub.expect(&tracker.key(&changed), "closed");
        hub.until_received("work", received + 5);
        let mut asked = web.asked();
        asked.retain(|it| !it.path.ends_with("/projects") && !it.path.ends_with("/merge_requests"));
        let is_full: Vec<bool> = asked.iter().map(|it| tracker.since(it).is_none()).collect();
        assert!(is_full[0] && !is_full[1..].contains(&true), "{is_full:?}");
        assert_eq!(hub.keys("archived"), "");
    }
}

#[test]
fn jira_s_answer_to_a_stranger_is_a_failure() {
    let (hub, web) = start(Jira, &[Item::new(1), Item::new(2)], "");
    let public = Jira.listing(&[Item::new(1)], 2);
    web.now_serve(move |asked| public(asked).with("X-Seraph-LoginReason", "AUTHENTICATED_FAILED"));
    (0..2).for_each(|_| assert_eq!(hub.sync("work").status, 502));
    assert_eq!(hub.keys("archived"), "");
}

#[test]
fn a_poll_of_ten_thousand_unchanged_items_appends_nothing() {
    let items: Vec<Item> = (1..=10_000).map(Item::new).collect();
    let web = Web::serve(GitHub.listing(&items, 100));
    let mut hub = Hub::one("work", GitHub.file(&web.url));
    hub.expect("10000", "open");
    let seq = hub.seq();
    hub.sync("work").ok();
    assert!(web.asked()[100..].iter().all(|asked| !asked.header("if-none-match").is_empty()));
    assert_eq!((hub.seq(), web.asked().len()), (seq, 200));
    // A restart loses the ETags, so that every item is read and compared.
    hub.restart();
    hub.sync("work").ok();
    assert!(web.asked()[200..].iter().all(|asked| asked.header("if-none-match").is_empty()));
    assert_eq!((hub.seq(), web.asked().len()), (seq, 301));
}

#[test]
fn a_var_that_is_misspelt_is_a_fault_and_a_schedule_can_be_replaced() {
    let file = GitHub.file("http://127.0.0.1:1");
    let check = |file: String| Hub::prepare("", &[("work", file)]).run(&["check"]);
    let pasted = file.replace("'acme/", "'https://git.example.com/acme/");
    assert_has(check(pasted).unwrap_err(), ":4: vars.repo: must be like \"acme/garden\"");
    assert_has(check(file.replace("http://", "")).unwrap_err(), ":3: vars.api: must be like");
    check(file + "[poll]\ncron = '@hourly'").unwrap();
}
