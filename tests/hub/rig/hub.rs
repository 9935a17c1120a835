use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::process::{Server, free_port, until, until_some};

pub const SECRET: &str = "hook-heron-7";
pub const WEBHOOK: &str = "[webhook]\nverify = \"bearer\"\nsecret = \"hook-heron-7\"\n";

/// The program, in a home folder of its own and with none of the caller's settings.
pub fn cairn(home: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_cairn"));
    command.env_clear().env("HOME", home).env("TZ", "UTC").current_dir(home);
    command.env("CAIRN_SEMANTIC", "off");
    command
}

/// What a command printed, if it succeeded, or else that and its error.
pub fn outcome(command: &mut Command) -> Result<String, String> {
    let output = command.output().unwrap();
    let [out, error] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    if output.status.success() { Ok(out) } else { Err(out + &error) }
}

pub struct Reply {
    pub status: u16,
    pub headers: ureq::http::HeaderMap,
    pub text: String,
}

impl Reply {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|_| panic!("not JSON: {}", self.text))
    }

    #[track_caller]
    pub fn ok(&self) -> Value {
        assert!((200..300).contains(&self.status), "{} {}", self.status, self.text);
        self.json()
    }
}

pub fn request(
    method: &str,
    url: &str,
    headers: &[(&str, &str)],
    body: &[u8],
) -> Result<Reply, ureq::Error> {
    let agent =
        ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().new_agent();
    let request = ureq::http::Request::builder().method(method).uri(url);
    let request =
        headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    let (parts, body) = agent.run(request.body(body)?)?.into_parts();
    Ok(Reply {
        status: parts.status.as_u16(),
        headers: parts.headers,
        text: String::from_utf8_lossy(&body.into_with_config().read_to_vec()?).into(),
    })
}

pub struct Hub {
    pub server: Server,
    pub home: TempDir,
}

impl Hub {
    /// Those that make the contact of a new space's user.
    pub const FIRST_EVENTS: u64 = 2;

    /// Returns once every connector is connected. Commits are quick, to keep the tests so.
    pub fn with(connectors: &[(&str, String)]) -> Hub {
        let mut hub = Hub::prepare("commit_interval = \"50ms\"", connectors);
        hub.start();
        hub
    }

    pub fn one(name: &str, file: String) -> Hub {
        Hub::with(&[(name, file)])
    }

    pub fn prepare(settings: &str, connectors: &[(&str, String)]) -> Hub {
        let (home, port) = (tempfile::tempdir().unwrap(), free_port());
        fs::create_dir(home.path().join("connectors")).unwrap();
        fs::write(
            home.path().join("cairn.toml"),
            format!("data = \"data\"\nlisten = \"127.0.0.1:{port}\"\n{settings}"),
        )
        .unwrap();
        let mut command = cairn(home.path());
        command.args(["serve", "--config", "cairn.toml"]);
        let hub = Hub { server: Server::new(command, port, home.path().join("hub.log")), home };
        connectors.iter().for_each(|(name, file)| hub.save(name, file));
        hub
    }

    /// Returns once it serves, however its connectors are doing.
    pub fn launch(&mut self) {
        self.server.start();
        assert_eq!(self.raw("GET", "/healthz", &[], "").status, 200);
    }

    pub fn start(&mut self) {
        self.launch();
        until("every connector to connect", || {
            self.items("/connectors").iter().all(|it| it["connected"] == true)
        });
    }

    pub fn stop(&mut self) {
        assert!(self.server.stop().success());
    }

    pub fn restart(&mut self) {
        self.stop();
        self.start();
    }

    pub fn crash_and_restart(&mut self) {
        self.server.kill();
        self.start();
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.home.path().join(relative)
    }

    pub fn save(&self, connector: &str, file: &str) {
        fs::write(self.path(&format!("connectors/{connector}.toml")), file).unwrap();
    }

    pub fn run(&self, arguments: &[&str]) -> Result<String, String> {
        outcome(cairn(self.home.path()).args(["--config", "cairn.toml"]).args(arguments))
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.server.port)
    }

    pub fn authorization(&self) -> String {
        format!("Bearer {}", fs::read_to_string(self.path("data/owner.token")).unwrap().trim())
    }

    pub fn raw(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: impl AsRef<[u8]>,
    ) -> Reply {
        request(method, &self.url(path), headers, body.as_ref()).unwrap()
    }

    pub fn call(&self, method: &str, path: &str, body: impl ToString) -> Reply {
        self.raw(
            method,
            &format!("/api/v1{path}"),
            &[("Authorization", &self.authorization())],
            body.to_string(),
        )
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.call("GET", path, "").ok()
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: Value) -> Value {
        self.call("POST", path, body).ok()
    }

    /// Every page of a list.
    #[track_caller]
    pub fn items(&self, path: &str) -> Vec<Value> {
        let (mut items, mut page) = (Vec::new(), self.get(path));
        loop {
            items.append(page["items"].as_array_mut().unwrap());
            let Some(cursor) = page["next"].as_str() else { return items };
            page = self.get(&format!(
                "{path}{}cursor={cursor}",
                if path.contains('?') { '&' } else { '?' }
            ));
        }
    }

    pub fn hook(&self, connector: &str, body: impl ToString) -> Reply {
        self.raw(
            "POST",
            &format!("/hooks/{connector}"),
            &[("Authorization", &format!("Bearer {SECRET}"))],
            body.to_string(),
        )
    }

    pub fn sync(&self, connector: &str) -> Reply {
        self.call("POST", &format!("/connectors/{connector}/sync"), "")
    }

    pub fn seq(&self) -> u64 {
        self.get("/status")["seq"].as_u64().unwrap()
    }

    /// Null if there is none.
    pub fn connector(&self, name: &str) -> Value {
        self.items("/connectors").into_iter().find(|it| it["name"] == name).unwrap_or_default()
    }

    #[track_caller]
    pub fn error_of(&self, connector: &str) -> String {
        until_some("an error", || self.connector(connector)["error"].as_str().map(String::from))
    }

    #[track_caller]
    pub fn until_received(&self, connector: &str, count: u64) {
        until("messages to be received", || {
            self.connector(connector)["received"].as_u64() >= Some(count)
        });
    }

    #[track_caller]
    pub fn until_connected(&self, connector: &str, wanted: bool) {
        until("a connection to change", || self.connector(connector)["connected"] == wanted);
    }

    /// The active entity with this key, or null.
    pub fn entity(&self, key: &str) -> Value {
        let key: String = url::form_urlencoded::byte_serialize(key.as_bytes()).collect();
        self.items(&format!("/entities?key={key}")).pop().unwrap_or_default()
    }

    /// The keys of the live entities with a status, in order and run together.
    pub fn keys(&self, status: &str) -> String {
        let entities = self.items(&format!("/entities?status={status}"));
        let mut keys: Vec<&str> =
            entities.iter().filter_map(|entity| entity["live"]["key"].as_str()).collect();
        keys.sort_unstable();
        keys.concat()
    }

    #[track_caller]
    pub fn expect(&self, key: &str, state: impl Into<Value>) -> Value {
        let state = state.into();
        until_some(&format!("{key} to be {state}"), || {
            Some(self.entity(key)).filter(|entity| entity["live"]["state"] == state)
        })
    }

    #[track_caller]
    pub fn until_available(&self, key: &str, wanted: bool) {
        until("availability to change", || self.entity(key)["live"]["available"] == wanted);
    }

    pub fn history(&self, entity: &Value, track: &str) -> Vec<Value> {
        self.items(&format!("{}/history?type={track}", route(entity)))
    }

    pub fn states(&self, entity: &Value) -> Value {
        self.history(entity, "state").iter().map(|item| item["state"].clone()).collect()
    }

    pub fn make(&self, kind: &str, name: &str) -> Value {
        self.post("/entities", json!({ "kind": kind, "name": name }))
    }

    /// The name of what an id names, or null.
    pub fn name_of(&self, id: &Value) -> Value {
        id.as_str().map_or(Value::Null, |id| self.get(&format!("/entities/{id}"))["name"].clone())
    }
}

pub fn id(thing: &Value) -> &str {
    thing["id"].as_str().unwrap_or_else(|| panic!("no id in {thing}"))
}

pub fn route(entity: &Value) -> String {
    format!("/entities/{}", id(entity))
}
