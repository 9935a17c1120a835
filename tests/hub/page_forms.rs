//! The rest of the Knowledge page's forms, in a real browser: each is used once, and the API says what it did.

use serde_json::{Value, json};

use crate::rig::browser::{Browser, ENTER, RIGHT};
use crate::rig::hub::{id, route};
use crate::rig::{Answer, Home, Hub, Web, assert_has, by_item, each, until};

/// Opens a folded form, fills in its fields, and sends it. A name of `option` chooses that value.
#[track_caller]
fn send(browser: &Browser, within: &str, fields: &[(&str, &str)]) {
    browser.click(&format!("{within} summary"));
    for (name, value) in fields {
        match *name {
            "option" => browser.click(&format!("{within} [value='{value}']")),
            name => browser.fill(&format!("{within} :enabled[name='{name}']"), value),
        }
    }
    browser.click(&format!("{within} button.primary"));
}

#[track_caller]
fn until_one(hub: &Hub, list: &str, field: &str, value: impl Into<Value>) -> Value {
    let value = value.into();
    let find = || hub.items(list).into_iter().find(|it| it.pointer(field) == Some(&value));
    crate::rig::process::until_some(&format!("{field} to be {value} in {list}"), find)
}

#[test]
fn dimmers_covers_and_thermostats_send_their_commands() {
    let mut home = Home::start();
    let device = json!({ "ids": "d", "name": "Bay", "sa": "Study" });
    let lamp =
        home.add("light", "lamp", json!({ "dev": device, "schema": "json", "brightness": true }));
    home.say("lamp", json!({ "state": "ON", "brightness": 100 }));
    let blind = home.add("cover", "blind", json!({ "dev": device }));
    let topics = json!({ "dev": device, "temp_cmd_t": "heat/set", "temp_stat_t": "heat/target", "temp_step": 0.5 });
    let heat = home.add("climate", "heat", topics);
    home.say("heat/target", 20);
    let room = format!("/knowledge/home/{}", lamp["area"].as_str().unwrap());
    let browser = Browser::on(&home.hub, &room);
    browser.press(&format!("#control-{} [type=range]", id(&lamp)), RIGHT);
    browser.click(&format!("#control-{} [data-body*=close_cover] button", id(&blind)));
    browser.press(&format!("#control-{} [type=range]", id(&heat)), RIGHT);
    let mut sent = Vec::new();
    until("three commands", || {
        sent.extend(home.commands());
        sent.len() == 3
    });
    sent.sort();
    assert_eq!(sent[..2], ["blind/set CLOSE", "heat/set 20.5"]);
    assert_has(&sent[2], "\"brightness\":101");
}

#[test]
fn places_are_made_and_an_entity_is_renamed_placed_merged_forgotten_and_restored() {
    let hub = Hub::with(&[]);
    let browser = Browser::on(&hub, "/knowledge/home");
    send(&browser, "#new-places > :last-child", &[("name", "Attic")]);
    let floor = until_one(&hub, "/entities", "/name", "Attic");
    send(&browser, "#new-places > :first-child", &[("name", "Den"), ("option", id(&floor))]);
    let area = until_one(&hub, "/entities?kind=area", "/floor", id(&floor));
    browser.until_text(&format!("#{}", id(&floor)), "Den");

    let (fern, twin) = (hub.make("plant", "Fern"), hub.make("plant", "Bracken"));
    browser.open(&format!("/knowledge{}", route(&fern)));
    browser.click(&format!("#manage [value='{}']", id(&area)));
    browser.fill("#manage [name=name]", &format!("Big fern{ENTER}"));
    browser.until_text("header", "Den");
    assert_eq!(hub.get(&route(&fern))["name"], "Big fern");
    browser.click("[data-call$=forget] button");
    browser.until_text("main", "It is forgotten");
    browser.click("[data-call$=restore] button");
    send(&browser, "#merge", &[("into", "Bracken")]);
    until_one(&hub, "/entities?kind=plant", "/merged/0", id(&fern));
    assert_eq!(each(&hub.items("/entities?kind=plant"), "id"), json!([twin["id"]]));

    browser.open("/knowledge/contacts");
    send(&browser, "#new-contact", &[("name", "Ana"), ("email", "ana@example.org")]);
    browser.until_text("#results", "ana@example.org");
    assert_eq!(browser.errors(), json!([]));
}

#[test]
fn memories_and_records_are_added_and_changed() {
    let hub = Hub::with(&[]);
    let browser = Browser::on(&hub, "/knowledge/memory");
    send(&browser, "#new-memory", &[("text", "I keep bees"), ("option", "preference")]);
    until_one(&hub, "/memories", "/category", "preference");
    browser.click("#results [data-body*=pinned] button");
    browser.until_text("#results", "Unpin");
    send(&browser, "#results", &[("text", "I keep hens")]);
    browser.until_text("#results .text", "I keep hens");
    assert_eq!(until_one(&hub, "/memories", "/text", "I keep hens")["pinned"], true);
    browser.click("#results [data-call^=DELETE] button");
    browser.agree();
    browser.until_text("main", "No memories here");

    browser.open("/knowledge/memory/records");
    let van = [("name", "Van"), ("option", "vehicle"), ("fields.odometer", "900")];
    send(&browser, "#new-record", &van);
    let van = until_one(&hub, "/records", "/fields/odometer", 900);
    send(&browser, &format!("#{}", id(&van)), &[("fields.odometer", "950")]);
    until_one(&hub, "/records", "/fields/odometer", 950);
    assert_eq!(browser.errors(), json!([]));
}

#[test]
fn a_new_topic_is_saved_and_an_edit_by_hand_is_not_overwritten() {
    let hub = Hub::with(&[]);
    let browser = Browser::on(&hub, "/knowledge/memory/files");
    send(&browser, "#new-topic", &[("topic", "Bee hives")]);
    browser.until_text("main", "Not saved yet");
    browser.press("textarea", "Two, by the shed.");
    browser.click("[data-call^=PUT] button");
    browser.until_text("main", "tokens");
    let name = hub.items("/files")[0]["path"].as_str().unwrap().to_string();
    assert!(hub.markdown(&name).ends_with("---\n\nTwo, by the shed."), "{}", hub.markdown(&name));

    browser.press("textarea", " Painted blue.");
    hub.save_markdown(&name, "Three.");
    browser.click("[data-call^=PUT] button");
    browser.until_count(".problem", 1);
    assert_eq!(hub.markdown(&name), "Three.");
    assert_has(browser.property("textarea", "value"), "Painted blue.");
}

#[test]
fn a_conversation_is_restricted_and_a_token_is_made_and_revoked() {
    let hub = Hub::with(&[]);
    let hall = hub.make("area", "Hall");
    hub.chat("guests", &["Where do coats go?"]);
    let browser = Browser::on(&hub, "/knowledge/memory/conversations?id=guests");
    let only_hall = [("option", "restricted"), ("option", id(&hall))];
    send(&browser, "main", &only_hall);
    browser.until_text("main .badge", "Restricted: Hall");
    assert_eq!(hub.get("/conversations/guests")["memory"]["areas"], json!([hall["id"]]));

    browser.open("/knowledge/settings");
    send(&browser, "#new-token", &[&[("name", "tablet")], &only_hall[..]].concat());
    browser.until_text("#tokens .rows", "Restricted: Hall");
    let tablet = hub.bearing(&browser.text(".secret code"));
    assert_eq!(each(&tablet.items("/entities"), "name"), json!(["Hall"]));
    browser.click("#tokens .danger");
    browser.agree();
    until("the revocation", || tablet.call("GET", "/entities", "").status == 401);

    browser.click("[name=curate] [value=false]");
    browser.click("[data-call$='/memory/settings'] button");
    browser.until_text("#toast", "Saved.");
    assert_eq!(hub.get("/memory/settings")["curate"], false);
}

#[test]
fn a_connector_is_synced_and_shows_its_error_and_a_space_is_deleted() {
    let web = Web::always(Answer::ok(json!([{ "id": "a", "v": 1 }])));
    let hub = Hub::one("shop", web.input("/", "") + &by_item("value_json", ""));
    let browser = Browser::on(&hub, "/knowledge/connectors");
    browser.click("#connector-shop button");
    browser.until_text("#toast", "Synced.");
    web.now_always(Answer::status(503));
    browser.click("#connector-shop button");
    browser.until_text("#connector-shop .notice", "503");

    let link = hub.space("ben").post("/sign-in-links", json!({}));
    browser.open(link["path"].as_str().unwrap());
    browser.open("/knowledge/settings");
    browser.click("[data-call='DELETE /spaces/ben'] button");
    browser.agree();
    browser.until_text("h1", "Sign in");
    until("the deletion", || !hub.path("data/spaces/ben").exists());
}
