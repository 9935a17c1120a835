//! Calling a hub with other tokens than its owner's, and looking into what it has stored.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::hub::{Reply, id};
use super::{Hub, WEBHOOK};

/// Lights from webhooks of `{"id": …, "v": …, "room": …}`.
pub fn lamps() -> String {
    let entity = "key = '{{ value_json.id }}'\nkind = 'light'\nstate = '{{ value_json.v }}'";
    format!("{WEBHOOK}[[entity]]\n{entity}\narea = '{{{{ value_json.room }}}}'\n")
}

/// The first object, with the fields of the second laid over it.
pub fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

pub struct Bearer<'a> {
    hub: &'a Hub,
    pub token: String,
}

impl Bearer<'_> {
    pub fn call(&self, method: &str, path: &str, body: impl ToString) -> Reply {
        let header = format!("Bearer {}", self.token);
        let path = format!("/api/v1{path}");
        self.hub.raw(method, &path, &[("Authorization", &header)], body.to_string())
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.call("GET", path, "").ok()
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: Value) -> Value {
        self.call("POST", path, body).ok()
    }

    pub fn sign_in(&self) -> Reply {
        let body = json!({ "token": self.token }).to_string();
        self.hub.raw("POST", "/knowledge/sign-in", &[("Cairn-Channel", "web")], body)
    }

    /// As a browser sends it, once signed in with this token.
    pub fn cookie(&self) -> String {
        self.sign_in().headers["set-cookie"].to_str().unwrap().split(';').next().unwrap().into()
    }

    /// The first page of a list.
    #[track_caller]
    pub fn items(&self, path: &str) -> Vec<Value> {
        self.get(path)["items"].as_array().unwrap().clone()
    }
}

impl Hub {
    pub fn bearing(&self, token: &str) -> Bearer<'_> {
        Bearer { hub: self, token: token.into() }
    }

    #[track_caller]
    pub fn token(&self, role: &str, more: Value) -> Bearer<'_> {
        let issued = self.post("/tokens", with(json!({ "name": role, "role": role }), more));
        self.bearing(issued["token"].as_str().unwrap())
    }

    pub fn agent(&self) -> Bearer<'_> {
        self.token("agent", json!({}))
    }

    #[track_caller]
    pub fn restricted(&self, role: &str, lists: Value) -> Bearer<'_> {
        self.token(role, json!({ "memory": with(lists, json!({ "mode": "restricted" })) }))
    }

    /// Makes a space, and gives its owner.
    pub fn space(&self, name: &str) -> Bearer<'_> {
        self.bearing(self.post("/spaces", json!({ "name": name }))["token"].as_str().unwrap())
    }

    /// For a hub that has [`lamps`] as the connector `lamps`.
    pub fn lamp(&self, key: &str, room: &str) -> Value {
        self.hook("lamps", json!({ "id": key, "v": "on", "room": room })).ok();
        self.entity(key)
    }

    #[track_caller]
    pub fn state(&self, subject: &Value, predicate: &str, value: &str) -> Value {
        self.post("/facts", fact(subject, predicate, value))
    }

    pub fn values(&self, subject: &Value, predicate: &str) -> Value {
        let path = format!("/facts?subject={}&predicate={predicate}", id(subject));
        super::each(&self.items(&path), "value")
    }

    pub fn export(&self) -> String {
        let reply = self.call("GET", "/export", "");
        assert_eq!(reply.status, 200);
        reply.text
    }

    /// The files of its data folder that hold a text, as it is or in any zstd frame.
    pub fn files_with(&self, text: &str) -> Vec<PathBuf> {
        files_holding(&self.path("data"), text)
    }
}

pub fn fact(subject: &Value, predicate: &str, value: &str) -> Value {
    json!({ "subject": id(subject), "predicate": predicate, "value": value })
}

pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

pub fn files_holding(folder: &Path, text: &str) -> Vec<PathBuf> {
    let has = |bytes: &[u8]| String::from_utf8_lossy(bytes).contains(text);
    let holds = |path: &PathBuf| {
        let bytes = fs::read(path).unwrap_or_default();
        let is_frame = |at: &usize| bytes[*at..].starts_with(b"\x28\xb5\x2f\xfd");
        let unpacked = |at: usize| {
            let size = zstd::zstd_safe::find_frame_compressed_size(&bytes[at..]).ok()?;
            zstd::decode_all(&bytes[at..at + size]).ok()
        };
        has(&bytes) || (0..bytes.len()).filter(is_frame).filter_map(unpacked).any(|it| has(&it))
    };
    files_under(folder).into_iter().filter(holds).collect()
}
