use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use serde_json::json;

use crate::rig::{Hub, SECRET, WEBHOOK, assert_has, by_id, until};

fn connector() -> [(&'static str, String); 1] {
    [("in", WEBHOOK.to_owned() + &by_id("event = true"))]
}

fn deliver(hub: &Hub, number: u64) {
    let headers = [
        ("Authorization", &*format!("Bearer {SECRET}")),
        ("Idempotency-Key", &*number.to_string()),
    ];
    hub.raw("POST", "/hooks/in", &headers, json!({ "id": "n", "v": number }).to_string()).ok();
}

fn backup_of(hub: &Hub) -> String {
    let file = hub.path("cairn.tar.zst").display().to_string();
    assert_has(hub.run(&["backup", &file]).unwrap(), "Backed up");
    file
}

#[test]
fn a_backup_of_a_busy_hub_is_restored_as_of_one_moment() {
    let hub = Hub::with(&connector());
    let (agent, ben) = (hub.agent().token, hub.space("ben"));
    ben.post("/memories", json!({ "text": "Ben keeps bees" }));
    hub.call("PUT", "/files/identity%2Fvoice.md", json!({ "text": "Dry." })).ok();
    let (sent, is_done) = (AtomicU64::new(0), AtomicBool::new(false));
    let (before, file) = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Relaxed) {
                deliver(&hub, sent.load(Relaxed));
                sent.fetch_add(1, Relaxed);
            }
        });
        until("deliveries", || sent.load(Relaxed) > 20);
        let made = (sent.load(Relaxed), hub.run(&["backup", "cairn.tar.zst"]));
        is_done.store(true, Relaxed);
        (made.0, made.1.map(|_| hub.path("cairn.tar.zst")).unwrap())
    });
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);

    let mut new = Hub::prepare("", &connector());
    assert_has(new.run(&["restore", file.to_str().unwrap()]).unwrap(), "Restored 2 spaces");
    new.run(&["verify"]).unwrap();
    new.start();
    assert_eq!(new.authorization(), hub.authorization());
    assert!(new.history(&new.entity("n"), "state").len() as u64 >= before);
    // Its receipts are of the same moment as its events, so each delivery counts once.
    (0..sent.load(Relaxed)).for_each(|number| deliver(&new, number));
    assert_eq!(new.states(&new.entity("n")), hub.states(&hub.entity("n")));
    assert_eq!(new.bearing(&agent).get("/files/identity%2Fvoice.md")["text"], "Dry.");
    let found = new.bearing(&ben.token).post("/recall", json!({ "query": "bees" }));
    assert_eq!(found["items"][0]["text"], "Ben keeps bees");
}

#[test]
fn a_stopped_hub_is_backed_up_too_and_a_space_that_cannot_be_is_a_failure() {
    let mut hub = Hub::with(&connector());
    deliver(&hub, 7);
    hub.space("ben");
    hub.stop();
    fs::write(hub.path("data/spaces/ben/log/0000000000000001.redb"), "damaged").unwrap();
    assert_has(hub.run(&["backup", "b"]).unwrap_err(), "incomplete: the space ben is not in it");
    let mut new = Hub::prepare("", &connector());
    assert_has(
        new.run(&["restore", hub.path("b").to_str().unwrap()]).unwrap_err(),
        "Restored 1 space",
    );
    new.start();
    new.expect("n", 7);
}

#[test]
fn nothing_is_overwritten_and_a_damaged_backup_restores_nothing() {
    let mut hub = Hub::with(&connector());
    deliver(&hub, 1);
    let file = backup_of(&hub);
    assert_has(hub.run(&["backup", &file]).unwrap_err(), "is there already");
    for other in [hub.token("owner", json!({})), hub.space("ben")] {
        assert_eq!(other.call("GET", "/backup", "").status, 404);
    }
    hub.stop();
    assert_has(hub.run(&["restore", &file]).unwrap_err(), "holds data already");

    let (whole, new) = (fs::read(&file).unwrap(), Hub::prepare("", &[]));
    let flipped = |at: usize| [&whole[..at], &[!whole[at]], &whole[at + 1..]].concat();
    let (middle, last) = (whole.len() / 2, whole.len() - 1);
    for bytes in [
        whole[..middle].into(),
        whole[..last].into(),
        flipped(middle),
        flipped(last),
        vec![],
        b"text".into(),
    ] {
        fs::write(new.path("damaged"), bytes).unwrap();
        assert_has(new.run(&["restore", "damaged"]).unwrap_err(), "backup");
        assert!(!new.path("data/spaces").exists() && !new.path("data/spaces.new").exists());
        assert_has(new.run(&["verify"]).unwrap_err(), "is not a Cairn data folder");
    }
    new.run(&["restore", &file]).unwrap();
}

#[test]
fn a_file_in_a_backup_cannot_leave_its_folder() {
    for path in
        ["../escaped", "spaces/default/memory/../../../../escaped", "spaces/../memory/escaped"]
    {
        let mut archive = tar::Builder::new(Vec::new());
        for name in ["format", path] {
            let mut header = tar::Header::new_old();
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.set_size(1);
            header.set_cksum();
            archive.append(&header, &b"1"[..]).unwrap();
        }
        let hub = Hub::prepare("", &[]);
        fs::write(hub.path("b"), zstd::encode_all(&*archive.into_inner().unwrap(), 1).unwrap())
            .unwrap();
        assert_has(hub.run(&["restore", "b"]).unwrap_err(), "has no place in a backup");
        assert!(!hub.path("escaped").exists());
    }
}
