//! Talking to a hub as an assistant does.

use std::fs;

use serde_json::{Value, json};

use super::access::with;
use super::{Hub, each, until};

/// A hub that fetches its model from wherever this machine would.
pub fn with_embeddings(settings: &str, connectors: &[(&str, String)]) -> Hub {
    let mut hub = Hub::prepare(settings, connectors);
    let is_needed = |name: &str| {
        ["HF_", "SSL_"].iter().any(|it| name.starts_with(it))
            || name.to_lowercase().ends_with("_proxy")
    };
    let variables = std::env::vars().filter(|(name, _)| is_needed(name));
    hub.server.command.envs(variables).env_remove("CAIRN_SEMANTIC");
    hub
}

impl Hub {
    #[track_caller]
    pub fn remember(&self, text: &str) -> Value {
        self.post("/memories", json!({ "text": text }))
    }

    /// The user and the assistant take turns, numbered from 1. It returns once they are curated.
    pub fn chat(&self, conversation: &str, texts: &[&str]) {
        let turn = |(at, text): (usize, &&str)| json!({ "id": (at + 1).to_string(), "role": (["user", "assistant"][at % 2]), "text": text });
        self.add_turns(conversation, texts.iter().enumerate().map(turn).collect());
        self.until_curated();
    }

    #[track_caller]
    pub fn add_turns(&self, conversation: &str, turns: Value) -> Value {
        self.post(&format!("/conversations/{conversation}/turns"), json!({ "turns": turns }))
    }

    #[track_caller]
    pub fn until_curated(&self) {
        until("the curator", || self.get("/status")["curator"]["pending"] == 0);
    }

    /// Oldest first.
    pub fn memories(&self) -> Value {
        self.items("/memories").iter().rev().map(|it| it["text"].clone()).collect()
    }

    #[track_caller]
    pub fn recall(&self, query: &str, more: Value) -> Vec<Value> {
        let found = self.post("/recall", with(more, json!({ "query": query })));
        found["items"].as_array().unwrap().clone()
    }

    #[track_caller]
    pub fn recalled(&self, query: &str, more: Value) -> Value {
        each(&self.recall(query, more), "text")
    }

    #[track_caller]
    pub fn context(&self, query: &str, more: Value) -> Value {
        self.post("/context", with(more, json!({ "query": query })))
    }

    #[track_caller]
    pub fn block(&self, query: &str) -> String {
        self.context(query, json!({}))["system_context"].as_str().unwrap().into()
    }

    pub fn configure(&self, settings: Value) {
        self.call("PATCH", "/memory/settings", settings).ok();
    }

    /// As an editor would.
    pub fn save_markdown(&self, path: &str, text: impl AsRef<[u8]>) {
        let path = self.path(&format!("data/spaces/default/memory/{path}"));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn markdown(&self, path: &str) -> String {
        fs::read_to_string(self.path(&format!("data/spaces/default/memory/{path}"))).unwrap()
    }
}

/// The codes of a context's diagnostics, each with its level.
pub fn diagnostics(context: &Value) -> Vec<String> {
    let line = |it: &Value| format!("{} {}", it["level"], it["code"]).replace('"', "");
    context["diagnostics"].as_array().unwrap().iter().map(line).collect()
}
