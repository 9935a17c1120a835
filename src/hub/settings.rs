//! The hub's settings: flags first, then `cairn.toml`, then defaults.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use chrono_tz::Tz;
use serde::Deserialize;

use super::retention::RetentionSettings;
use crate::cluster::ClusterSettings;
use crate::connector::file::{Document, Period, optional_zone};
use crate::connector::mqtt::BrokerSettings;
use crate::memory::{ChatSettings, EmbeddingSettings};
use crate::rules::{Location, Whereabouts};
use crate::space::DEFAULT_SPACE;

/// Messages wait for a commit before they are acknowledged, and brokers lose patience.
const COMMIT_INTERVAL_MAX: Duration = Duration::from_secs(60);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct SettingsFile {
    data: Option<PathBuf>,
    connectors: Option<PathBuf>,
    rules: Option<PathBuf>,
    listen: Option<SocketAddr>,
    hooks_listen: Option<SocketAddr>,
    latitude: Option<f64>,
    longitude: Option<f64>,
    #[serde(deserialize_with = "optional_zone")]
    timezone: Option<Tz>,
    commit_interval: Option<Period>,
    markdown: Option<PathBuf>,
    broker: BrokerSettings,
    embeddings: EmbeddingSettings,
    language_model: Option<ChatSettings>,
    retention: Vec<RetentionSettings>,
    cluster: Option<ClusterSettings>,
}

/// What the command line says.
#[derive(Default)]
pub struct Overrides {
    pub config: Option<PathBuf>,
    pub data: Option<PathBuf>,
    pub connectors: Option<PathBuf>,
    pub rules: Option<PathBuf>,
    pub listen: Option<SocketAddr>,
    pub hooks_listen: Option<SocketAddr>,
}

#[derive(Clone)]
pub struct Settings {
    pub data: PathBuf,
    pub connectors: PathBuf,
    pub rules: Option<PathBuf>,
    pub listen: SocketAddr,
    /// A second listener that serves only webhooks.
    pub hooks_listen: Option<SocketAddr>,
    pub zone: Tz,
    pub location: Option<Location>,
    pub commit_interval: Duration,
    /// None in a space that may not have the embedded broker.
    pub broker: Option<BrokerSettings>,
    /// None is `memory` in the space's own folder.
    pub markdown: Option<PathBuf>,
    pub embeddings: EmbeddingSettings,
    pub language_model: Option<ChatSettings>,
    pub retention: Vec<RetentionSettings>,
    pub cluster: Option<ClusterSettings>,
}

impl Settings {
    pub const DEFAULT_LISTEN: SocketAddr =
        SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 8470);
    pub const FILE_NAME: &str = "cairn.toml";

    /// Where `cairn.toml` and `connectors/` are when nothing else is said.
    pub fn default_folder() -> Result<PathBuf> {
        Ok(dirs::config_dir()
            .context("there is no home folder; name the folder to use")?
            .join("cairn"))
    }

    /// The demo's data sits apart, in a folder of its own within the data folder.
    pub fn demo_folder(data: &Path) -> PathBuf {
        data.join("demo")
    }

    /// A space other than the default keeps its files in its own folder. There is one embedded
    /// broker, and its clients belong to the default space.
    pub(super) fn for_space(&self, name: &str, folder: &Path) -> Settings {
        if name == DEFAULT_SPACE {
            return self.clone();
        }
        let (connectors, rules) = (folder.join("connectors"), Some(folder.join("rules")));
        Settings { connectors, rules, broker: None, markdown: None, ..self.clone() }
    }

    pub fn whereabouts(&self) -> Whereabouts {
        Whereabouts { zone: self.zone, location: self.location }
    }

    pub fn load(overrides: Overrides) -> Result<Settings> {
        Settings::load_without(&[], overrides)
    }

    /// For a command that runs no broker, joins no cluster and asks no model, in a shell that may lack their secrets.
    pub fn load_without_broker(overrides: Overrides) -> Result<Settings> {
        Settings::load_without(&["broker", "cluster", "language_model"], overrides)
    }

    fn load_without(skipped: &[&str], overrides: Overrides) -> Result<Settings> {
        let default_file = || {
            Some(Settings::default_folder().ok()?.join(Settings::FILE_NAME))
                .filter(|path| path.exists())
        };
        let path = overrides.config.or_else(default_file);
        let file = path.as_deref().map(|path| read(path, skipped)).transpose()?.unwrap_or_default();
        let folder = path.as_deref().and_then(Path::parent);
        let beside_file = |relative: PathBuf| folder.unwrap_or(Path::new("")).join(relative);
        let default_data = || {
            dirs::data_dir()
                .map(|data| data.join("cairn"))
                .context("there is no home folder; give --data")
        };
        let data = overrides.data.or(file.data.map(beside_file)).map_or_else(default_data, Ok)?;
        let usual = |name: &str| {
            let folder = folder.map(Path::to_owned).or_else(|| Settings::default_folder().ok());
            folder.unwrap_or_else(|| data.clone()).join(name)
        };
        // Someone who tries out other connectors does not mean the home's rules to run on them.
        let usual_rules = overrides.connectors.is_none().then(|| usual("rules"));
        Ok(Settings {
            connectors: overrides
                .connectors
                .or(file.connectors.map(beside_file))
                .unwrap_or_else(|| usual("connectors")),
            rules: overrides.rules.or(file.rules.map(beside_file)).or(usual_rules),
            location: file
                .latitude
                .zip(file.longitude)
                .and_then(|(north, east)| Location::new(north, east)),
            data,
            listen: overrides.listen.or(file.listen).unwrap_or(Settings::DEFAULT_LISTEN),
            hooks_listen: overrides.hooks_listen.or(file.hooks_listen),
            zone: file.timezone.unwrap_or_else(system_zone),
            commit_interval: file
                .commit_interval
                .map_or(Duration::from_secs(1), |interval| interval.0),
            broker: Some(file.broker),
            markdown: file.markdown.map(beside_file),
            embeddings: EmbeddingSettings {
                enabled: file.embeddings.enabled && !is_turned_off("CAIRN_SEMANTIC"),
                folder: file.embeddings.folder.clone().map(beside_file),
                ..file.embeddings
            },
            language_model: file.language_model,
            retention: file.retention,
            cluster: file.cluster,
        })
    }
}

fn read(path: &Path, skipped: &[&str]) -> Result<SettingsFile> {
    let document = Document::read(path)?;
    let (mut file, _) = document.parse::<SettingsFile>(skipped, |_| false)?;
    if file.commit_interval.is_some_and(|interval| interval.0 > COMMIT_INTERVAL_MAX) {
        return Err(document.fault("commit_interval", "must be at most a minute".into()).into());
    }
    let degrees = [("latitude", file.latitude, 90.0), ("longitude", file.longitude, 180.0)];
    for (key, given, most) in
        degrees.into_iter().filter(|_| file.latitude.or(file.longitude).is_some())
    {
        if !given.is_some_and(|degrees| degrees.abs() <= most) {
            return Err(document
                .fault(key, format!("must be given, from -{most} to {most}"))
                .into());
        }
    }
    file.broker
        .check()
        .map_err(|problem| document.fault(&format!("broker.{}", problem.key), problem.message))?;
    file.embeddings.check().map_err(|why| document.fault("embeddings.model", why.into()))?;
    let endpoint = file.language_model.as_ref().map(ChatSettings::endpoint).transpose();
    endpoint.map_err(|why| document.fault("language_model.url", why))?;
    for (at, rule) in file.retention.iter().enumerate() {
        rule.check().map_err(|(key, why)| document.fault(&format!("retention.{at}.{key}"), why))?;
    }
    if let Some(cluster) = &mut file.cluster {
        cluster.folder = document.folder().into();
        cluster.check().map_err(|it| document.fault(&format!("cluster.{}", it.key), it.message))?;
    }
    Ok(file)
}

fn is_turned_off(variable: &str) -> bool {
    let value = std::env::var(variable).unwrap_or_default().to_lowercase();
    ["off", "0", "false", "no"].contains(&value.trim())
}

fn system_zone() -> Tz {
    let named = |name: String| name.trim_start_matches(':').parse().ok();
    let from_environment = std::env::var("TZ").ok().and_then(named);
    from_environment
        .or_else(|| iana_time_zone::get_timezone().ok().and_then(named))
        .unwrap_or(Tz::UTC)
}
