//! MQTT, from another broker or from the hub's own.

mod backlog;
mod broker;
mod connect;
mod echoes;
#[cfg(feature = "broker")]
mod embedded;
mod outgoing;
mod publication;
#[cfg(feature = "broker")]
mod reader;
mod sender;
mod session;
mod shared;
mod subscriptions;
mod wire;

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

pub use broker::{Broker, BrokerSettings};
pub use outgoing::Outgoing;
pub(super) use sender::Sender;
pub(super) use session::session;
pub use shared::Shared;

use super::Connector;
use super::discovery::Protocol;
use super::file::{Problem, Secret};
use super::tls::Tls;
use super::topics::Syntax;

/// Subscribes to an MQTT broker at QoS 1, in a session that outlasts the hub's restarts.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MqttConfig {
    /// "mqtt://host:1883", "mqtts://host:8883", or "embedded" for the hub's own broker.
    url: String,
    /// Topic filters, with + for one level and # for the rest.
    #[serde(default)]
    topics: Vec<String>,
    /// The protocols by which devices announce themselves, so that they need no `[[entity]]`.
    #[serde(default)]
    discovery: BTreeSet<Protocol>,
    /// By protocol, the topic under which it announces, where that is not the usual one.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, String>")]
    discovery_prefix: BTreeMap<Protocol, String>,
    username: Option<String>,
    password: Option<Secret>,
    tls: Option<Tls>,
}

/// Where a broker is, and who to be there.
struct Address {
    host: String,
    port: u16,
    is_tls: bool,
    login: Option<(String, String)>,
}

impl MqttConfig {
    /// For a forward, which subscribes to nothing.
    pub(super) fn for_sending(
        url: String,
        username: Option<String>,
        password: Option<Secret>,
        tls: Option<Tls>,
    ) -> MqttConfig {
        let (topics, discovery, discovery_prefix) = Default::default();
        MqttConfig { url, topics, discovery, discovery_prefix, username, password, tls }
    }

    fn subscribes(&self) -> bool {
        !self.topics.is_empty() || self.discovers()
    }

    pub fn is_embedded(&self) -> bool {
        self.url == "embedded"
    }

    pub fn discovers(&self) -> bool {
        self.protocols().next().is_some()
    }

    /// Each protocol, with its prefix if the file gives one.
    pub(super) fn protocols(&self) -> impl Iterator<Item = (Protocol, Option<&str>)> {
        let prefix =
            |protocol| self.discovery_prefix.get(protocol).map(|it| it.trim_end_matches('/'));
        self.discovery.iter().map(move |protocol| (*protocol, prefix(protocol)))
    }

    fn check_topics(&self) -> Result<(), Problem> {
        Problem::unless(
            self.subscribes(),
            "topics",
            "must not be empty, unless there is `discovery`",
        )?;
        if !self.topics.is_empty() {
            Syntax::MQTT.check_all("topics", &self.topics)?;
        }
        let are_named = self.discovery_prefix.keys().all(|it| self.discovery.contains(it));
        Problem::unless(
            are_named,
            "discovery_prefix",
            "names a protocol that `discovery` does not",
        )?;
        let mut prefixes = self.protocols().filter_map(|(_, prefix)| prefix);
        prefixes
            .try_for_each(Outgoing::check_topic)
            .map_err(|it| Problem::at("discovery_prefix", it))
    }

    pub(super) fn check(&self, connector: &Connector) -> Result<(), Problem> {
        self.check_topics()?;
        self.check_broker(connector)
    }

    pub(super) fn check_broker(&self, connector: &Connector) -> Result<(), Problem> {
        if self.is_embedded() {
            let is_bare = self.username.is_none() && self.password.is_none() && self.tls.is_none();
            Problem::unless(
                cfg!(feature = "broker"),
                "url",
                "this Cairn was built without the embedded broker",
            )?;
            return Problem::unless(
                is_bare,
                "url",
                "the embedded broker's password is set under [broker] in cairn.toml, and it has no TLS",
            );
        }
        let address = self.address()?;
        Problem::unless(
            address.is_tls || self.tls.is_none(),
            "tls",
            "needs a url that starts with mqtts://",
        )?;
        Problem::unless(
            address.login.is_some() || self.password.is_none(),
            "password",
            "needs a `username`",
        )?;
        Tls::check(self.tls.as_ref(), &connector.folder)
    }

    fn address(&self) -> Result<Address, Problem> {
        let problem = || {
            Problem::at(
                "url",
                "must be like \"mqtt://host:1883\" or \"mqtts://host:8883\", or \"embedded\"",
            )
        };
        let url = Url::parse(&self.url).map_err(|_| problem())?;
        let (is_tls, default_port) = match url.scheme() {
            "mqtt" | "tcp" => (false, 1883),
            "mqtts" | "ssl" => (true, 8883),
            _ => return Err(problem()),
        };
        Ok(Address {
            host: url.host_str().ok_or_else(problem)?.trim_matches(['[', ']']).into(),
            port: url.port().unwrap_or(default_port),
            is_tls,
            login: super::login(&url, self.username.as_deref(), self.password.as_ref()),
        })
    }
}

/// Brokers hang up on control characters, and on what Unicode sets aside as not characters.
pub(super) fn may_be_in_topic(c: char) -> bool {
    !c.is_control() && !('\u{fdd0}'..='\u{fdef}').contains(&c) && u32::from(c) & 0xfffe != 0xfffe
}

/// Mosquitto hangs up on a client that names a topic much deeper than this.
pub(super) fn check_depth(topic: &str) -> Result<(), String> {
    const LEVELS_MAX: usize = 200;
    match topic.split('/').nth(LEVELS_MAX) {
        Some(_) => Err(format!("a topic may have at most {LEVELS_MAX} levels")),
        None => Ok(()),
    }
}

pub(super) fn wanted_topics(connector: &Connector) -> Vec<String> {
    let own = connector.file.mqtt.as_ref().map_or(&[][..], |mqtt| &mqtt.topics);
    Syntax::MQTT.wanted(own, &connector.file)
}
