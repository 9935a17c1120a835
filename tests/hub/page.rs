//! The Knowledge page, in a real browser.

use serde_json::{Value, json};

use crate::rig::access::{fact, lamps, with};
use crate::rig::browser::{Browser, ENTER, RIGHT, SELECT_ALL};
use crate::rig::hub::id;
use crate::rig::{Home, Hub, assert_has, each, until};

fn page_of(entity: &Value) -> String {
    format!("/knowledge/entities/{}", id(entity))
}

fn row_of(thing: &Value) -> String {
    format!("#{}", id(thing))
}

#[test]
fn the_printed_link_signs_in_once_and_a_token_does_too() {
    let hub = Hub::with(&[]);
    let browser = Browser::start(&hub);
    browser.open("/");
    assert_eq!(browser.address(), "/knowledge/sign-in");
    let log = hub.server.log();
    let link = log.split_whitespace().find(|word| word.contains("/sign-in?code=")).unwrap();
    browser.visit(link);
    assert_eq!(browser.address(), "/knowledge");
    assert_has(browser.text("#first-steps"), "cairn init");
    assert_eq!(browser.evaluate("document.cookie"), "");

    browser.open("/knowledge/settings");
    browser.click("form[data-call$='sign-out'] button");
    browser.until_text("h1", "Sign in");
    browser.visit(link);
    browser.until_text("[role=alert]", "has been used");
    browser.fill("[name=token]", &format!("a guess{ENTER}"));
    browser.until_text(".problem", "not this hub's");
    let issued = hub.post("/tokens", json!({ "name": "tablet", "role": "reader" }));
    browser.fill("[name=token]", &format!("{}{ENTER}", issued["token"].as_str().unwrap()));
    browser.until_text(".whose", "tablet");
    assert_eq!(browser.count("form[data-call]"), 0);

    hub.call("DELETE", &format!("/tokens/{}", id(&issued)), "");
    browser.until_text("h1", "Sign in");
}

#[test]
fn a_message_updates_the_list_in_place_and_a_lost_connection_is_caught_up() {
    let mut home = Home::start();
    let cellar = home.add("sensor", "cellar", json!({ "unit_of_meas": "°C" }));
    home.say("cellar", "11.5");
    let (browser, row) = (Browser::on(&home.hub, "/knowledge"), row_of(&cellar));
    assert_has(browser.text(&format!("{row} .badge")), "Live");
    browser.fill("#filters [name=q]", "cell");
    browser.until_count("#results tbody tr", 1);
    assert_eq!(browser.address(), "/knowledge?q=cell");
    browser.evaluate(&format!("window.row = document.querySelector('{row}')"));

    home.say("cellar", "12.25");
    browser.until_text(&row, "12.25");
    assert_eq!(browser.evaluate("window.row.isConnected"), true);
    assert_eq!(browser.evaluate("document.activeElement.value"), "cell");
    assert_eq!(browser.errors(), json!([]));

    home.hub.stop();
    browser.until_count("#offline:not([hidden])", 1);
    home.devices.publish("cellar", "13.75");
    home.hub.start();
    browser.until_text(&row, "13.75");
    browser.until_count("#offline[hidden]", 1);
}

#[test]
fn a_lamp_is_switched_from_its_room() {
    let mut home = Home::start();
    let device = json!({ "ids": "d", "name": "Reading", "sa": "Study" });
    let lamp = home.add("light", "lamp", json!({ "dev": device }));
    home.say("lamp", "OFF");
    let room = format!("/knowledge/home/{}", lamp["area"].as_str().unwrap());
    let browser = Browser::on(&home.hub, &room);
    let switch = format!("#control-{} .switch", id(&lamp));
    browser.click(&format!("{switch}[aria-checked=false]"));
    let mut sent = Vec::new();
    until("the command", || {
        sent.extend(home.commands());
        !sent.is_empty()
    });
    assert_eq!(sent, ["lamp/set ON"]);
    assert_eq!(browser.property(&switch, "ariaChecked"), "false", "the lamp has not said so yet");
    home.say("lamp", "ON");
    browser.until_count(&format!("{switch}[aria-checked=true]"), 1);
    assert_eq!(browser.errors(), json!([]));
}

#[test]
fn a_helper_is_made_and_slid_and_a_refusal_keeps_what_was_typed() {
    let hub = Hub::with(&[]);
    let browser = Browser::on(&hub, "/knowledge/home");
    let field = |name: &str| format!("#new-helper [name={name}]");
    browser.click("#new-helper summary");
    browser.fill(&field("name"), "Bath heat");
    browser.click("#new-helper option[value=number]");
    browser.fill(&field("min"), "30");
    browser.fill(&field("max"), &format!("20{ENTER}"));
    browser.until_text("#new-helper .problem", "min");
    hub.helper("toggle", "Guests");
    browser.until_text("main", "Guests");
    assert_eq!(browser.property(&field("name"), "value"), "Bath heat");
    assert_eq!(browser.count("#new-helper .problem"), 1);

    browser.fill(&field("max"), &format!("45{ENTER}"));
    browser.press("input[type=range][min='30'][max='45']", RIGHT);
    until("the new value", || hub.items("/entities?q=bath")[0]["live"]["state"] == 31);
}

#[test]
fn suggestions_show_both_sides_and_are_kept_or_rejected() {
    let hub = Hub::with(&[]);
    let (ana, agent) = (hub.make("contact", "Ana"), hub.agent());
    hub.state(&ana, "lives_in", "Lisbon");
    let browser = Browser::on(&hub, "/knowledge");
    let clash = agent.post("/facts", fact(&ana, "lives_in", "Porto"));
    let guess =
        agent.post("/facts", with(fact(&ana, "likes", "jazz"), json!({ "inferred": true })));
    browser.until_text("#suggestions", "2 suggestions");
    assert_has(browser.text(&format!("{} .sides > :first-child", row_of(&clash))), "Lisbon");
    assert_has(browser.text(&format!("{} .sides > :last-child", row_of(&clash))), "Porto");

    browser.click(&format!("{} [data-call$=keep] button", row_of(&clash)));
    browser.until_text("#suggestions", "1 suggestion");
    browser.click(&format!("{} [data-call$=reject] button", row_of(&guess)));
    browser.until_count("#suggestions", 0);
    assert_eq!(hub.values(&ana, "lives_in"), json!(["Porto"]));
    assert_eq!(hub.values(&ana, "likes"), json!([]));
    assert_eq!(each(&hub.items("/suggestions?status=rejected"), "value"), json!(["jazz"]));
}

#[test]
fn time_travel_has_two_axes_and_says_that_it_shows_the_past() {
    let hub = Hub::with(&[]);
    let ana = hub.make("contact", "Ana");
    for (city, since) in [("Lisbon", "2015-01-01T00:00:00Z"), ("Porto", "2021-01-01T00:00:00Z")] {
        hub.post("/facts", with(fact(&ana, "lives_in", city), json!({ "valid_from": since })));
    }
    let browser = Browser::on(&hub, &page_of(&ana));
    let facts = || browser.text("#facts .rows > li > .grow");
    let travel = |axis: &str, time: &str| {
        // The order in which a date is typed depends on the browser's language.
        browser.property(&format!("[name={axis}]"), &format!("setAttribute('value', '{time}')"));
        browser.click("#time-travel button");
    };
    assert!(facts().contains("Porto") && browser.count("#past") == 0);

    travel("valid_at", "2018-06-01T12:00");
    browser.until_text("#past", "2018");
    assert!(facts().contains("Lisbon") && !facts().contains("Porto"), "{}", facts());
    assert_eq!(browser.count("form[data-call]"), 0);
    travel("known_at", "2019-06-01T12:00");
    browser.until_text("#past", "2019");
    assert_has(browser.text("main"), "did not know of it yet");

    browser.click("#past a");
    until("the present", || facts().contains("Porto"));
    assert_eq!(browser.count("#past"), 0);
}

#[test]
fn facts_are_added_corrected_and_verified_and_their_entity_is_erased() {
    let hub = Hub::with(&[]);
    let (kettle, ana) = (hub.make("appliance", "Kettle"), hub.make("contact", "Ana"));
    let told = hub.agent().post("/facts", fact(&kettle, "colour", "red"));
    let (browser, row) = (Browser::on(&hub, &page_of(&kettle)), row_of(&told));
    browser.click(&format!("{row} [data-call$=verify] button"));
    browser.until_text(&row, "Verified");
    browser.click(&format!("{row} summary"));
    browser.press(&format!("{row} [name=value]"), SELECT_ALL);
    // The selection outlasts a refresh.
    hub.state(&kettle, "brand", "Brightwell");
    browser.until_text("main", "Brightwell");
    browser.press(&format!("{row} [name=value]"), &format!("green{ENTER}"));
    until("the correction", || hub.values(&kettle, "colour") == json!(["green"]));

    browser.click("#relationships summary");
    browser.fill("#relationships [name=predicate]", "bought by");
    browser.fill("#relationships [name=object]", "ana");
    browser.click("#relationships button.primary");
    browser.until_text("#relationships .rows", "Ana");
    assert_eq!(hub.items("/facts?predicate=bought_by")[0]["object"], ana["id"]);

    browser.open(&format!("/knowledge/erase/entities/{}", id(&kettle)));
    assert_has(browser.text("main"), "Kettle");
    browser.click("main form[data-call] button");
    until("the erasure", || hub.items("/entities?q=kettle&status=active").is_empty());
    assert!(!hub.export().contains("Kettle"));
}

#[test]
fn the_graph_follows_facts_and_is_panned_zoomed_and_clicked_through() {
    let hub = Hub::one("lamps", lamps());
    let (lamp, alice) = (hub.lamp("pendant", "Kitchen"), hub.make("contact", "Alice"));
    let browser = Browser::on(&hub, "/knowledge?view=graph&kind=light");
    let node = format!("#node-{}", id(&alice));
    assert_eq!(browser.count(&node), 0);
    hub.post(
        "/facts",
        json!({ "subject": id(&lamp), "predicate": "installed_by", "object": id(&alice) }),
    );
    browser.until_text("#graph .edge", "installed by");

    let measure = |side: &str| {
        let circle = format!("{node} circle");
        browser.property(&circle, &format!("getBoundingClientRect().{side}")).as_f64().unwrap()
    };
    let (x, width) = (measure("x"), measure("width"));
    browser.drag(&format!("{node} circle"), 40, 0);
    assert!((measure("x") - x - 40.0).abs() < 2.0, "from {x} to {}", measure("x"));
    browser.press("#graph svg", "+");
    assert!(measure("width") > width * 1.3);
    browser.click("#graph [data-zoom='0']");
    browser.click(&format!("{node} circle"));
    browser.until_text("h1", "Alice");

    (0..310).for_each(|number| drop(hub.make("book", &format!("Book {number}"))));
    browser.open("/knowledge?view=graph&kind=book");
    assert_eq!(browser.count("#graph .node"), 300);
    assert_has(browser.text("#legend"), "10 more left out");
    assert_eq!(browser.errors(), json!([]));
}

#[test]
fn markup_in_names_facts_turns_and_files_stays_text() {
    const MARKUP: &str = "\"'></textarea></title></svg><img class=planted src=x onerror=alert(1)>";
    let mut home = Home::start();
    let device = json!({ "ids": "d", "name": MARKUP, "sa": MARKUP });
    let sensor = home.add("sensor", "probe", json!({ "name": MARKUP, "dev": device }));
    home.say("probe", MARKUP);
    let hub = &home.hub;
    let person = hub.make("contact", MARKUP);
    hub.state(&sensor, "note", MARKUP);
    hub.agent().post("/facts", with(fact(&person, "likes", MARKUP), json!({ "inferred": true })));
    hub.remember(MARKUP);
    hub.chat("talk", &[MARKUP]);
    hub.call("PUT", "/files/topics%2Fbees.md", json!({ "text": MARKUP })).ok();

    let browser = Browser::on(hub, "/knowledge");
    let room = format!("/home/{}", sensor["area"].as_str().unwrap());
    let pages = "?view=list ?view=graph /home /contacts /memory /memory/conversations?q=planted \
                 /memory/files?path=topics/bees.md /memory/context?q=planted+onerror";
    let pages = pages.split_whitespace().chain([room.as_str()]).map(|it| format!("/knowledge{it}"));
    for page in pages.chain([page_of(&sensor), page_of(&person)]) {
        browser.open(&page);
        assert!(browser.text("main").contains("class=planted"), "{page} does not show it");
        assert_eq!(browser.count(".planted"), 0, "{page}");
    }
    hub.state(&person, "note", &format!("later {MARKUP}"));
    browser.until_text("main", &format!("later {MARKUP}"));
    assert_eq!((browser.count(".planted"), browser.errors()), (json!(0), json!([])));
}
