//! A language model behind an OpenAI-compatible endpoint.

use std::time::Duration;

use anyhow::{Result, anyhow};
use parking_lot::Mutex;
use reqwest::Url;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::connector::default_tls;
use crate::connector::file::{Period, Secret};
use crate::connector::poll::{describe, web_url};

const ANSWER_BYTES_MAX: usize = 1 << 20;

/// `[language_model]` in the settings file.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ChatSettings {
    /// Up to `/chat/completions`, such as `http://127.0.0.1:11434/v1`.
    pub url: String,
    pub model: String,
    pub api_key: Option<Secret>,
    pub timeout: Option<Period>,
}

impl ChatSettings {
    pub fn endpoint(&self) -> Result<Url, String> {
        let base = self.url.trim_end_matches('/').trim_end_matches("/chat/completions");
        web_url(&format!("{base}/chat/completions"))
    }
}

/// No message holds any of the answer, which could quote the user.
#[derive(Debug, thiserror::Error)]
pub enum ChatError {
    /// The same question may be answered later.
    #[error("{0:#}")]
    Outage(anyhow::Error),
    #[error("the model's answer cannot be used: {0}")]
    Unusable(String),
}

pub struct Chat {
    client: reqwest::Client,
    url: Url,
    settings: ChatSettings,
    error: Mutex<Option<String>>,
}

impl Chat {
    pub fn new(settings: ChatSettings) -> Result<Chat> {
        let timeout = settings.timeout.map_or(Duration::from_secs(120), |timeout| timeout.0);
        let client = reqwest::Client::builder().tls_backend_preconfigured(default_tls()?);
        let client = client.redirect(reqwest::redirect::Policy::none()).timeout(timeout).build()?;
        let url = settings.endpoint().map_err(|why| anyhow!("language_model.url {why}"))?;
        Ok(Chat { client, url, settings, error: Mutex::default() })
    }

    pub fn model(&self) -> &str {
        &self.settings.model
    }

    /// Why the latest question failed, if it did.
    pub fn error(&self) -> Option<String> {
        self.error.lock().clone()
    }

    /// With a schema, the answer is asked for as JSON. `read` makes what is wanted of its text.
    pub async fn ask<T>(
        &self,
        [instructions, input]: [&str; 2],
        schema: Option<Value>,
        read: impl FnOnce(&str) -> Result<T, String>,
    ) -> Result<T, ChatError> {
        let messages = [("system", instructions), ("user", input)];
        let messages = messages.map(|(role, content)| json!({ "role": role, "content": content }));
        let mut body = json!({ "model": self.settings.model, "messages": messages });
        if let Some(schema) = schema {
            let named = json!({ "name": "findings", "strict": true, "schema": schema });
            body["response_format"] = json!({ "type": "json_schema", "json_schema": named });
        }
        let answer = self.send(&body).await;
        let outcome = answer.and_then(|text| read(&text).map_err(ChatError::Unusable));
        let error = outcome.as_ref().err().map(ToString::to_string);
        match (std::mem::replace(&mut *self.error.lock(), error.clone()), error) {
            (None, Some(error)) => tracing::warn!("the language model failed: {error}"),
            (Some(_), None) => tracing::info!("the language model works again"),
            _ => {}
        }
        outcome
    }

    async fn send(&self, body: &Value) -> Result<String, ChatError> {
        let outage = |error| ChatError::Outage(describe(error, &self.url));
        let request = self.client.post(self.url.clone()).json(body);
        let key = self.settings.api_key.iter().map(Secret::expose);
        let mut reply =
            key.fold(request, |it, key| it.bearer_auth(key)).send().await.map_err(outage)?;
        let refusal = format!("the server answered {}", reply.status());
        match reply.status().as_u16() {
            200..300 => {}
            400 | 413 | 422 => return Err(ChatError::Unusable(refusal)),
            _ => return Err(ChatError::Outage(anyhow!(refusal))),
        }
        let mut bytes = Vec::new();
        while let Some(piece) = reply.chunk().await.map_err(outage)? {
            bytes.extend(piece);
            if bytes.len() > ANSWER_BYTES_MAX {
                return Err(ChatError::Unusable("it is too long".into()));
            }
        }
        let answer: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        let text = answer["choices"][0]["message"]["content"].as_str();
        let text = text.ok_or_else(|| ChatError::Unusable("it holds no message".into()))?;
        // Some models think aloud first.
        Ok(text.rsplit("</think>").next().unwrap_or(text).trim().into())
    }
}
