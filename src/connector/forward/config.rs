use std::collections::BTreeMap;

use reqwest::header::HeaderName;
use schemars::JsonSchema;
use serde::Deserialize;
use xxhash_rust::xxh3::xxh3_64;

use super::positions::Identity;
use super::test::ForwardTest;
use super::variables::{Kind, NAMES};
use crate::connector::Connector;
use crate::connector::file::{Period, Problem, Secret};
use crate::connector::mapping::{Body, Pattern};
use crate::connector::mqtt::MqttConfig;
use crate::connector::nats::NatsConfig;
use crate::connector::tls::Tls;
use crate::model::{Json, check_word};
use crate::template::{Expression, Failure, Payload, Scope, Template};

/// Sends changes out, in the log's order and at least once.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ForwardConfig {
    /// Names it in the status, and keeps its position through any edit.
    id: Option<String>,
    /// http://, https://, mqtt://, mqtts://, nats:// or tls://; or "embedded" for the hub's own broker.
    pub(super) url: Pattern,
    /// The MQTT topic or NATS subject.
    pub(super) topic: Option<Pattern>,
    /// The kinds of change to send. The default is ["state"].
    #[serde(default = "only_states")]
    pub(super) on: Vec<Kind>,
    /// A change is sent only where this holds.
    pub(super) when: Option<Expression>,
    /// A template, or a table of templates that stands for that JSON.
    #[schemars(with = "Option<serde_json::Value>")]
    pub(super) body: Option<Body>,
    /// For HTTP and NATS.
    #[serde(default)]
    pub(super) headers: BTreeMap<String, Template>,
    /// For HTTP. The default is POST.
    pub(super) method: Option<String>,
    /// For HTTP: "whsec_" and a key in base64, to sign requests as Standard Webhooks.
    pub(super) secret: Option<Secret>,
    /// For HTTP: the 4xx statuses that are tried again. A change that draws another is passed over.
    pub(super) retry_on: Option<Vec<u16>>,
    /// For HTTP: how long an answer may take. The default is 30 seconds.
    pub(super) timeout: Option<Period>,
    /// The MQTT broker keeps each topic's last message, unless that is late data.
    #[serde(default)]
    pub(super) retain: bool,
    /// For NATS: a stream must acknowledge each message.
    #[serde(default)]
    pub(super) jetstream: bool,
    pub(super) username: Option<String>,
    pub(super) password: Option<Secret>,
    /// An HTTP bearer token, or a NATS token.
    pub(super) token: Option<Secret>,
    /// For NATS: the path of a .creds file.
    credentials: Option<std::path::PathBuf>,
    pub(super) tls: Option<Tls>,
    #[serde(default)]
    pub test: Vec<ForwardTest>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Protocol {
    Http,
    Mqtt,
    Nats,
}

fn only_states() -> Vec<Kind> {
    vec![Kind::State]
}

impl ForwardConfig {
    pub(super) fn name(&self, number: usize) -> String {
        self.id.clone().unwrap_or_else(|| (number + 1).to_string())
    }

    /// The `url`, with a plain word for each value that a change would bring.
    pub(super) fn plain_url(&self, connector: &Connector) -> String {
        self.url.outline(&only_vars(connector)).unwrap_or_default()
    }

    /// Fit to show: the rest of a URL can hold a key.
    pub(super) fn origin(&self, connector: &Connector) -> String {
        let url = self.plain_url(connector);
        let first = url.split(',').next().and_then(|first| url::Url::parse(first).ok());
        let origin = first.map(|it| {
            format!(
                "{}://{}",
                it.scheme(),
                &it[url::Position::BeforeHost..url::Position::AfterPort]
            )
        });
        connector.secrets.hide(&origin.unwrap_or(url))
    }

    pub(super) fn protocol(&self, connector: &Connector) -> Result<Protocol, Problem> {
        let url = self.url.outline(&only_vars(connector)).map_err(at("url"))?.to_lowercase();
        match url.split_once("://").map(|(scheme, _)| scheme) {
            Some("http" | "https") => Ok(Protocol::Http),
            Some("mqtt" | "mqtts") => Ok(Protocol::Mqtt),
            Some("nats" | "tls") => Ok(Protocol::Nats),
            None if url == "embedded" => Ok(Protocol::Mqtt),
            _ => Err(Problem::at(
                "url",
                "must start with http://, https://, mqtt://, mqtts://, nats:// or tls://, or be \"embedded\"",
            )),
        }
    }

    pub fn is_embedded(&self, connector: &Connector) -> bool {
        self.plain_url(connector) == "embedded"
    }

    pub(super) fn mqtt(&self, connector: &Connector) -> MqttConfig {
        let (username, password) = (self.username.clone(), self.password.clone());
        MqttConfig::for_sending(self.plain_url(connector), username, password, self.tls.clone())
    }

    pub(super) fn nats(&self, connector: &Connector) -> NatsConfig {
        NatsConfig {
            url: self.plain_url(connector),
            subjects: Vec::new(),
            stream: None,
            token: self.token.clone(),
            username: self.username.clone(),
            password: self.password.clone(),
            credentials: self.credentials.clone(),
            tls: self.tls.clone(),
        }
    }

    /// It is stored, so a password in the URL has no part in it.
    pub(super) fn identity(&self, connector: &Connector) -> Identity {
        let url = self.plain_url(connector);
        let topic = self.topic.as_ref().and_then(|it| it.outline(&only_vars(connector)).ok());
        let place = Json::of(&(url.rsplit('@').next(), topic));
        let filter = Json::of(&(&self.on, self.when.as_ref().map(Expression::source)));
        let [place, filter] = [place, filter].map(|json| xxh3_64(json.text().as_bytes()));
        Identity { id: self.id.clone(), place, filter }
    }

    /// The variables that each key reads, `when` first.
    pub(super) fn variables(&self) -> [(&'static str, Vec<String>); 5] {
        [
            ("when", self.when.iter().flat_map(Expression::variables).collect()),
            ("url", self.url.variables()),
            ("topic", self.topic.iter().flat_map(Pattern::variables).collect()),
            ("headers", self.headers.values().flat_map(Template::variables).collect()),
            ("body", self.body.iter().flat_map(Body::variables).collect()),
        ]
    }

    /// Whether changes can go to different URLs.
    pub(super) fn has_varying_url(&self) -> bool {
        self.url.variables().iter().any(|name| name != "vars")
    }

    pub fn check_all(connector: &Connector) -> Result<(), Problem> {
        let all = &connector.file.forward;
        all.iter().enumerate().try_for_each(|(number, forward)| {
            let is_own = forward.id.is_none() || all[..number].iter().all(|it| it.id != forward.id);
            Problem::unless(is_own, "id", "is already that of another forward")
                .and_then(|()| forward.check(connector))
                .map_err(|problem| problem.under(&format!("forward.{number}")))
        })
    }

    fn check(&self, connector: &Connector) -> Result<(), Problem> {
        self.id.as_deref().map_or(Ok(()), check_word).map_err(|it| Problem::at("id", it))?;
        Problem::unless(!self.on.is_empty(), "on", "must not be empty")?;
        let mut variables = self.variables().into_iter();
        variables.try_for_each(|(key, used)| Problem::if_unknown(key, used, &NAMES))?;
        if let Some(name) = self.headers.keys().find(|name| name.parse::<HeaderName>().is_err()) {
            return Err(Problem::at("headers", format!("{name:?} is not a header's name")));
        }
        let protocol = self.protocol(connector)?;
        self.check_keys(protocol)?;
        self.address(protocol, &only_vars(connector), true)?;
        match protocol {
            Protocol::Http => self.check_http(connector),
            _ if self.has_varying_url() => {
                Err(Problem::at("url", "a broker's address can read only `vars`"))
            }
            Protocol::Mqtt => self.mqtt(connector).check_broker(connector),
            Protocol::Nats => self.nats(connector).check_server(&connector.folder),
        }
    }

    fn check_keys(&self, protocol: Protocol) -> Result<(), Problem> {
        use Protocol::{Http, Mqtt, Nats};
        let keys: [(&str, bool, &[Protocol], &str); 10] = [
            ("topic", self.topic.is_some(), &[Mqtt, Nats], "MQTT or NATS"),
            ("headers", !self.headers.is_empty(), &[Http, Nats], "HTTP or NATS"),
            ("token", self.token.is_some(), &[Http, Nats], "HTTP or NATS"),
            ("method", self.method.is_some(), &[Http], "HTTP"),
            ("secret", self.secret.is_some(), &[Http], "HTTP"),
            ("retry_on", self.retry_on.is_some(), &[Http], "HTTP"),
            ("timeout", self.timeout.is_some(), &[Http], "HTTP"),
            ("retain", self.retain, &[Mqtt], "MQTT"),
            ("jetstream", self.jetstream, &[Nats], "NATS"),
            ("credentials", self.credentials.is_some(), &[Nats], "NATS"),
        ];
        keys.into_iter().try_for_each(|(key, is_given, protocols, names)| {
            let fits = !is_given || protocols.contains(&protocol);
            Problem::unless(fits, key, &format!("goes only with a url for {names}"))
        })
    }

    /// The URL, topic or subject. With `is_trial`, a plain word stands for each value of a change.
    pub(super) fn address(
        &self,
        protocol: Protocol,
        scope: &Scope,
        is_trial: bool,
    ) -> Result<String, Problem> {
        match (protocol, &self.topic) {
            (Protocol::Http, _) => self.url.url(scope, is_trial).map(Into::into).map_err(at("url")),
            (Protocol::Mqtt, Some(topic)) => topic.topic(scope, is_trial).map_err(at("topic")),
            (Protocol::Nats, Some(topic)) => topic.subject(scope, is_trial).map_err(at("topic")),
            (_, None) => Err(Problem::at("topic", "missing; MQTT and NATS need one")),
        }
    }
}

fn only_vars(connector: &Connector) -> Scope {
    Scope::new(Payload { vars: connector.vars.clone(), ..Payload::default() })
}

fn at(key: &str) -> impl Fn(Failure) -> Problem {
    move |failure| Problem::at(key, failure.to_string())
}
