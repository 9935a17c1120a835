//! The block for a prompt, and the Markdown files that go into it.

use serde_json::{Value, json};

use crate::rig::access::lamps;
use crate::rig::memory::diagnostics;
use crate::rig::{Hub, assert_has, each};

#[test]
fn a_context_keeps_to_its_budget_and_to_ten_memories() {
    let hub = Hub::with(&[]);
    (0..15)
        .for_each(|number| drop(hub.remember(&format!("Parcel {number} is with the neighbours"))));
    hub.save_markdown("identity/voice.md", "Be brief. ".repeat(500));
    hub.save_markdown("topics/parcels.md", "Parcels go to the porch. It is dry. ".repeat(50));
    assert_eq!(hub.block("my parcel").matches("neighbours").count(), 10);
    for budget in (0..400).step_by(7) {
        let context = hub.context("my parcel", json!({ "max_tokens": budget }));
        let text = context["system_context"].as_str().unwrap();
        assert!(
            context["metadata"]["tokens"].as_u64() <= Some(budget)
                && text.len() as u64 <= 4 * budget
        );
        assert!(budget < 80 || text.contains("neighbours"), "{budget}: {text}");
    }
    hub.configure(json!({ "max_memories": 2 }));
    assert_eq!(hub.block("my parcel").matches("neighbours").count(), 2);
    assert_has(
        hub.call("PATCH", "/memory/settings", json!({ "max_memories": 11 })).text,
        "max_memories: ",
    );
}

#[test]
fn it_has_the_present_state_and_goes_by_the_recent_turns() {
    let hub = Hub::one("lamps", lamps());
    hub.lamp("pendant", "Hall");
    hub.hook("lamps", json!({ "id": "pendant", "v": "off", "room": "Hall" })).ok();
    hub.chat("c", &["Is the pendant on?", "No."]);
    let context = hub.context("and is it dimmable?", json!({ "conversation": "c" }));
    assert_has(&context["system_context"], "pendant (light, Hall): off");
    assert_eq!(each(context["metadata"]["trace"].as_array().unwrap(), "type"), json!(["entity"]));
}

#[test]
fn the_settings_say_when_anything_is_recalled() {
    let hub = Hub::with(&[]);
    hub.remember("I say thanks with flowers");
    let codes = |message, more| diagnostics(&hub.context(message, more)).join(", ");
    let skipped = "info memory_retrieval_skipped, info memory_context_empty";
    assert_eq!([codes("ok, thanks!", json!({})), codes("flowers", json!({}))], [skipped, ""]);
    hub.configure(json!({ "retrieval_mode": "explicit" }));
    assert_eq!(codes("flowers", json!({})), skipped);
    assert_eq!(
        codes("what did I say about flowers?", json!({}))
            + &codes("flowers", json!({ "force": true })),
        ""
    );
    hub.configure(json!({ "enabled": false }));
    assert_has(codes("do you remember flowers?", json!({})), "memory_disabled");
    assert_eq!(hub.add_turns("c", json!([{ "role": "user", "text": "I love tea" }]))["stored"], 0);
}

#[test]
fn identity_and_relevant_topics_go_in_and_a_long_topic_is_summarised() {
    let hub = Hub::with(&[]);
    let filler =
        String::from_iter((0..900).map(|day| format!("On day {day} the beds were weeded.\n")));
    let garden = format!(
        "\u{feff}---\r\ntitle: The garden\r\n---\r\n{filler}The quince is by the wall.\n{filler}"
    );
    hub.save_markdown("identity/voice.md", "Dry and brief.");
    hub.save_markdown("topics/garden.md", &garden);
    hub.save_markdown("topics/tax.md", "---\nprojects: [return]\n---\nFile by January.");
    hub.save_markdown("topics/broken.md", "---\ntitle: [\n---\nA quince");
    hub.save_markdown("projects/shed/plan.md", "A quince shelf");
    let context = hub.context("where is the quince?", json!({}));
    let block = context["system_context"].as_str().unwrap();
    assert!(["Dry and brief.", "The garden", "by the wall"].iter().all(|it| block.contains(it)));
    assert!(!["January", "A quince"].iter().any(|it| block.contains(it)));
    assert!(context["metadata"]["tokens"].as_u64() < Some(3_000));
    assert_eq!(
        (diagnostics(&context), hub.markdown("topics/garden.md")),
        (vec!["warning memory_file_error".into()], garden)
    );
    hub.call("PUT", "/conversations/c", json!({ "project": "return" })).ok();
    assert_has(
        &hub.context("what is next?", json!({ "conversation": "c" }))["system_context"],
        "January",
    );
}

#[test]
fn an_edit_by_hand_wins_and_is_logged() {
    let hub = Hub::with(&[]);
    let put = |text, base: &Value| {
        hub.call("PUT", "/files/topics%2Fpond.md", json!({ "text": text, "base": base }))
    };
    let first = put("Shallow", &Value::Null).ok();
    hub.save_markdown("topics/pond.md", "Deep");
    assert_eq!([put("x", &first["digest"]).status, put("x", &Value::Null).status], [409, 409]);
    assert_eq!(hub.markdown("topics/pond.md"), "Deep");
    let read = hub.get("/files/topics%2Fpond.md");
    assert_has(put("---\nprojects: 7\n---\n", &read["digest"]).text, "front matter is broken");
    put("Deeper", &read["digest"]).ok();
    assert_eq!(each(&hub.items("/events?after=2"), "by_hand"), json!([false, true, false]));
}

#[test]
fn a_file_name_cannot_leave_its_folder_and_an_agent_writes_only_in_projects() {
    let hub = Hub::with(&[]);
    hub.save_markdown("projects/shed/plan.md", "Walls. ".repeat(4_000));
    let folder = hub.path("data/spaces/default/memory/projects");
    std::os::unix::fs::symlink(hub.home.path(), folder.join("home")).unwrap();
    let put = |path: &str| {
        hub.agent().call(
            "PUT",
            &format!("/files/{}", path.replace('/', "%2F")),
            json!({ "text": "x" }),
        )
    };
    for path in [
        "../x.md",
        "/x.md",
        "projects/../../x.md",
        "projects/a/.git/x.md",
        "projects/home/x.md",
        "topics/a%5Cb.md",
    ] {
        assert_eq!(put(path).status, 422, "{path}");
    }
    assert_eq!(hub.call("GET", "/files/projects%2Fhome%2Fcairn.toml", "").status, 422);
    assert_eq!(
        ["identity/voice.md", "topics/a.md", "projects/shed/b.md"].map(|it| put(it).status),
        [403, 403, 200]
    );
    assert_eq!(
        each(&hub.items("/files"), "path"),
        json!(["projects/shed/b.md", "projects/shed/plan.md"])
    );

    let start = hub.get("/files/projects%2Fshed%2Fplan.md");
    let rest = hub.get(&format!("/files/projects%2Fshed%2Fplan.md?from={}", start["next"]));
    assert_eq!(
        [&start, &rest].map(|it| it["text"].as_str().unwrap()).concat(),
        hub.markdown("projects/shed/plan.md")
    );
}

#[test]
fn completing_a_project_adds_it_once_to_the_related_topics() {
    let hub = Hub::with(&[]);
    hub.save_markdown("projects/shed/notes.md", "# Notes\n\nLarch suits the garden best.");
    hub.save_markdown("topics/garden.md", "---\ntitle: Garden\nmood: calm\n---\nBeds.\n");
    hub.save_markdown("topics/tax.md", "File by January.");
    for _ in 0..2 {
        assert_has(hub.run(&["files", "complete", "shed"]).unwrap(), "now in topics/garden.md.");
    }
    let garden = hub.markdown("topics/garden.md");
    for part in [
        "mood: calm",
        "projects: [\"shed\"]",
        "Beds.\n\n## Project: shed\n\nLarch suits",
        "../projects/shed/",
    ] {
        assert_eq!(garden.matches(part).count(), 1, "{part} in {garden}");
    }
    assert_eq!(hub.markdown("topics/tax.md"), "File by January.");
}

#[test]
fn what_only_stands_near_a_match_is_left_out() {
    let hub = Hub::with(&[]);
    let visit = "My sister Marta is visiting on Friday and she can't eat gluten";
    hub.chat(
        "old",
        &["Thanks, that works", "Good.", visit, "Try a risotto.", "Remember that I keep bees"],
    );
    let block = hub.block("what should I cook for Marta?");
    assert!(block.contains("gluten") && block.contains("risotto"), "{block}");
    assert!(!block.contains("works") && !block.contains("bees"), "{block}");
    let unrelated =
        hub.context("Why does the build fail with E0502?", json!({ "conversation": "old" }));
    assert_eq!(unrelated["system_context"], "");
}
