//! Connectors: their files, their mappings, and their inputs.

mod calendar;
mod discovery;
pub mod file;
mod forward;
#[cfg(test)]
mod fuzz;
mod health;
pub mod mapping;
mod mirror;
pub mod mqtt;
mod nats;
mod outlet;
mod pending;
mod plan;
pub mod poll;
mod running;
mod tls;
mod topics;
pub mod webhook;

use std::path::PathBuf;

use chrono_tz::Tz;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use forward::ForwardStatus;
pub use health::InputStatus;
pub use nats::NatsConfig;
pub use plan::{Call, Plan};
pub use running::{Input, Running};
pub use tls::Tls;

use crate::model::Text;
use crate::template::Value;
use file::{ConnectorFile, Secret, Secrets};

/// A connector file that has been read and checked.
pub struct Connector {
    /// The file's stem.
    pub name: Text,
    /// What the log knows it by: its `id`, or else its name.
    pub id: Text,
    pub file: ConnectorFile,
    /// Changes when the file does, or a secret that it reads.
    pub digest: u64,
    /// Changes only when the file's own text does, so it can be stored.
    edition: u64,
    /// Where the file is, and so where its relative paths start.
    folder: PathBuf,
    zone: Tz,
    vars: Value,
    secrets: Secrets,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum InputKind {
    Mqtt,
    Nats,
    Poll,
    Webhook,
    HomeAssistant,
}

impl InputKind {
    pub fn name(self) -> &'static str {
        match self {
            InputKind::Mqtt => "mqtt",
            InputKind::Nats => "nats",
            InputKind::Poll => "poll",
            InputKind::Webhook => "webhook",
            InputKind::HomeAssistant => "home_assistant",
        }
    }
}

impl Connector {
    /// An error and its causes on one line, fit to log or show.
    fn explain(&self, error: &anyhow::Error) -> String {
        let mut line = String::new();
        for cause in error.chain().map(|cause| cause.to_string()) {
            if !line.contains(&cause) {
                line = if line.is_empty() { cause } else { format!("{line}: {cause}") };
            }
        }
        // rustls puts these words before the explanation that `tls` gives it.
        self.secrets.hide(&line.replace("unexpected error: ", ""))
    }
}

/// The name and password from their own keys, or else from the URL.
fn login(
    url: &url::Url,
    username: Option<&str>,
    password: Option<&Secret>,
) -> Option<(String, String)> {
    let decoded =
        |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    let in_url = Some(url.username()).filter(|name| !name.is_empty());
    let username = username.map(String::from).or_else(|| in_url.map(decoded))?;
    let password = password.map(|it| it.expose().into()).or_else(|| url.password().map(decoded));
    Some((username, password.unwrap_or_default()))
}

/// Hexadecimal digits that nobody can guess.
pub fn random_hex(bytes: usize) -> anyhow::Result<String> {
    use ring::rand::{SecureRandom, SystemRandom};
    let mut random = vec![0; bytes];
    SystemRandom::new()
        .fill(&mut random)
        .map_err(|_| anyhow::anyhow!("the system gave no random bytes"))?;
    Ok(hex::encode(random))
}

/// The system's trusted roots, for a client that no connector file sets up.
pub fn default_tls() -> anyhow::Result<rustls::ClientConfig> {
    tls::Tls::default().client_config(std::path::Path::new(""))
}
