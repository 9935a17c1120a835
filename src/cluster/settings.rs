//! The `[cluster]` table of the settings.

use std::path::PathBuf;

use serde::Deserialize;

use crate::connector::file::{Problem, Secret};
use crate::connector::{NatsConfig, Tls};
use crate::space::check_space_name;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClusterSettings {
    nats: String,
    pub(super) node: String,
    #[serde(default = "usual_name")]
    pub(super) name: String,
    #[serde(default = "usual_replicas")]
    pub(super) replicas: usize,
    token: Option<Secret>,
    username: Option<String>,
    password: Option<Secret>,
    credentials: Option<PathBuf>,
    tls: Option<Tls>,
    /// Where its relative paths start.
    #[serde(skip)]
    pub folder: PathBuf,
}

fn usual_name() -> String {
    "cairn".into()
}

fn usual_replicas() -> usize {
    3
}

impl ClusterSettings {
    pub fn check(&self) -> Result<(), Problem> {
        check_space_name(&self.name).map_err(|why| Problem::at("name", why))?;
        Problem::unless(!self.node.trim().is_empty(), "node", "must not be empty")?;
        Problem::unless((1..=5).contains(&self.replicas), "replicas", "must be from 1 to 5")?;
        self.server().check_server(&self.folder).map_err(|problem| match problem.key.as_str() {
            "url" => Problem::at("nats", problem.message),
            _ => problem,
        })
    }

    pub(super) fn server(&self) -> NatsConfig {
        let ClusterSettings { nats: url, token, username, password, credentials, tls, .. } =
            self.clone();
        NatsConfig {
            url,
            subjects: Vec::new(),
            stream: None,
            token,
            username,
            password,
            credentials,
            tls,
        }
    }
}
