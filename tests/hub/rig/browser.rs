//! A real Chromium, worked through its WebDriver server. Elements are named by CSS selectors.

use serde_json::{Value, json};
use tempfile::TempDir;

use super::Hub;
use super::hub::request;
use super::process::{Server, free_port, program, until, until_some};

/// The key of an element's id, as WebDriver defines it.
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";

pub const ENTER: &str = "\u{e007}";
pub const RIGHT: &str = "\u{e014}";
pub const SELECT_ALL: &str = "\u{e009}a\u{e000}";
const BACKSPACE: &str = "\u{e003}";

const FLAGS: [&str; 10] = [
    "--headless",
    "--window-size=1280,1000",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
];

pub struct Browser {
    session: String,
    origin: String,
    _driver: Server,
    _profile: TempDir,
}

impl Browser {
    pub fn start(hub: &Hub) -> Browser {
        let (profile, port) = (tempfile::tempdir().unwrap(), free_port());
        let mut command = program("chromedriver");
        command.arg(format!("--port={port}")).env("TZ", "UTC");
        let mut driver = Server::new(command, port, profile.path().join("driver.log"));
        driver.start();
        let mut flags = Vec::from(FLAGS.map(String::from));
        flags.push(format!("--user-data-dir={}", profile.path().join("profile").display()));
        // Chromium refuses to start its sandbox as root, which is who runs a container.
        flags.extend(rustix::process::getuid().is_root().then(|| "--no-sandbox".into()));
        let wanted = json!({ "capabilities": { "alwaysMatch": {
            "goog:chromeOptions": { "args": flags },
            "goog:loggingPrefs": { "browser": "SEVERE" },
        } } });
        let sessions = format!("http://127.0.0.1:{port}/session");
        let made = request("POST", &sessions, &[], wanted.to_string().as_bytes()).unwrap().ok();
        let session = format!("{sessions}/{}", made["value"]["sessionId"].as_str().unwrap());
        Browser { session, origin: hub.url(""), _driver: driver, _profile: profile }
    }

    /// As the owner, and on a page.
    pub fn on(hub: &Hub, path: &str) -> Browser {
        let browser = Browser::start(hub);
        browser.visit(hub.run(&["open", "--print"]).unwrap().trim());
        browser.open(path);
        browser
    }

    fn attempt(&self, path: &str, body: Value) -> Option<Value> {
        let url = format!("{}{path}", self.session);
        let reply = request("POST", &url, &[], body.to_string().as_bytes()).unwrap();
        (reply.status == 200).then(|| reply.json()["value"].take())
    }

    #[track_caller]
    fn post(&self, path: &str, body: Value) -> Value {
        let url = format!("{}{path}", self.session);
        request("POST", &url, &[], body.to_string().as_bytes()).unwrap().ok()["value"].take()
    }

    pub fn visit(&self, url: &str) {
        self.post("/url", json!({ "url": url }));
    }

    pub fn open(&self, path: &str) {
        self.visit(&format!("{}{path}", self.origin));
    }

    /// Null while the page is being replaced by another.
    pub fn evaluate(&self, expression: &str) -> Value {
        let script = json!({ "script": format!("return {expression}"), "args": [] });
        self.attempt("/execute/sync", script).unwrap_or_default()
    }

    /// The path and the query.
    pub fn address(&self) -> Value {
        self.evaluate("location.pathname + location.search")
    }

    pub fn count(&self, selector: &str) -> Value {
        self.evaluate(&format!("document.querySelectorAll({}).length", json!(selector)))
    }

    pub fn property(&self, selector: &str, name: &str) -> Value {
        self.evaluate(&format!("document.querySelector({})?.{name}", json!(selector)))
    }

    /// Of all that match.
    pub fn text(&self, selector: &str) -> String {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        let text = self.evaluate(&format!("{all}.map((it) => it.textContent).join('\\n')"));
        text.as_str().unwrap_or_default().into()
    }

    #[track_caller]
    pub fn until_text(&self, selector: &str, part: &str) {
        until(&format!("{part:?} in {selector}"), || self.text(selector).contains(part));
    }

    #[track_caller]
    pub fn until_count(&self, selector: &str, count: u64) {
        until(&format!("{count} of {selector}"), || self.count(selector) == count);
    }

    /// Waits until the element is there and can be used.
    #[track_caller]
    fn work(&self, selector: &str, verb: &str, body: Value) {
        until_some(&format!("a {verb} on {selector}"), || {
            let found =
                self.attempt("/element", json!({ "using": "css selector", "value": selector }))?;
            self.attempt(&format!("/element/{}/{verb}", found[ELEMENT].as_str()?), body.clone())
        });
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.work(selector, "click", json!({}));
    }

    #[track_caller]
    pub fn press(&self, selector: &str, keys: &str) {
        self.work(selector, "value", json!({ "text": keys }));
    }

    /// By keys alone. WebDriver's own clearing fires no `input` event, so a refresh would undo it.
    #[track_caller]
    pub fn fill(&self, selector: &str, text: &str) {
        self.press(selector, &format!("{SELECT_ALL}{BACKSPACE}{text}"));
    }

    /// To the question that the page is asking.
    pub fn agree(&self) {
        until_some("a question", || self.attempt("/alert/accept", json!({})));
    }

    /// With the mouse, from the middle of an element.
    pub fn drag(&self, selector: &str, x: i32, y: i32) {
        let from = self.post("/element", json!({ "using": "css selector", "value": selector }));
        let steps = json!([
            { "type": "pointerMove", "origin": from, "x": 0, "y": 0 },
            { "type": "pointerDown", "button": 0 },
            { "type": "pointerMove", "origin": "pointer", "x": x, "y": y },
            { "type": "pointerUp", "button": 0 },
        ]);
        let mouse = json!({ "type": "pointer", "id": "mouse", "actions": steps });
        self.post("/actions", json!({ "actions": [mouse] }));
    }

    /// Errors in its console since last asked, which include what the content policy blocked.
    pub fn errors(&self) -> Value {
        let lines = self.post("/se/log", json!({ "type": "browser" }));
        super::each(lines.as_array().unwrap(), "message")
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- {}\n{}", self.address(), self.evaluate("document.body.innerText"));
        }
        // The driver closes the browser, which would outlive the driver's being killed.
        request("DELETE", &self.session, &[], b"").ok();
    }
}
