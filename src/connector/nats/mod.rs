//! NATS: core subjects, or a JetStream stream read from a durable position.

mod publish;
mod sender;
mod stream;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use async_nats::connection::State;
use async_nats::{Client, ConnectOptions, Event, ServerAddr, ServerError, Subscriber};
use futures_util::StreamExt;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::mpsc;

pub use publish::Outgoing;
pub(super) use sender::Sender;

use super::file::{Problem, Secret};
use super::mapping::Message;
use super::pending::{GROUP_MAX, Group, Pending};
use super::tls::Tls;
use super::topics::Syntax;
use super::{Connector, Input, InputKind};
use crate::model::{Arrival, Cause, Observation, Via};
use crate::space::Delivery;

const TOO_FAST: &str = "messages come faster than they can be stored, and core NATS drops the rest";
const LOST: &str = "the connection was lost";
const COMPLAINT_WAIT: Duration = Duration::from_millis(100);

/// Subscribes to NATS subjects, or reads a JetStream stream.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NatsConfig {
    /// "nats://host:4222" or "tls://host:4222"; several, separated by commas, for a cluster.
    pub url: String,
    /// Subjects, with * for one level and > for the rest. With a `stream`, the default is all of it.
    #[serde(default)]
    pub subjects: Vec<String>,
    /// Reads this JetStream stream from its start, and after a restart from where it left off.
    pub stream: Option<String>,
    pub token: Option<Secret>,
    pub username: Option<String>,
    pub password: Option<Secret>,
    /// The path of a .creds file, with a user's JWT and seed.
    pub credentials: Option<PathBuf>,
    pub tls: Option<Tls>,
}

impl NatsConfig {
    pub(super) fn check(&self, connector: &Connector) -> Result<(), Problem> {
        if self.stream.is_none() || !self.subjects.is_empty() {
            Syntax::NATS.check_all("subjects", &self.subjects)?;
        }
        let is_name = |name: &String| {
            !name.is_empty() && !name.contains(|c: char| c.is_whitespace() || ".*>/\\".contains(c))
        };
        Problem::unless(
            self.stream.as_ref().is_none_or(is_name),
            "stream",
            "is not a stream's name",
        )?;
        self.check_server(&connector.folder)
    }

    pub fn check_server(&self, folder: &Path) -> Result<(), Problem> {
        self.servers()?;
        Problem::unless(
            self.username.is_some() == self.password.is_some(),
            "password",
            "give both `username` and `password`",
        )?;
        self.options(folder).map_err(|error| Problem::at("credentials", format!("{error:#}")))?;
        Tls::check(self.tls.as_ref(), folder)
    }

    fn servers(&self) -> Result<Vec<ServerAddr>, Problem> {
        let servers = self.url.split(',').map(|url| url.trim().parse()).collect::<Result<_, _>>();
        servers.map_err(|_| {
            Problem::at("url", "must be like \"nats://host:4222\" or \"tls://host:4222\"")
        })
    }

    /// All that it takes to connect. Relative paths start at `folder`.
    pub fn client(&self, folder: &Path) -> Result<(ConnectOptions, Vec<ServerAddr>)> {
        let tls = self.tls.as_ref().unwrap_or(&Tls::default()).client_config(folder)?;
        let options = self.options(folder)?.tls_client_config(tls);
        // Without a `tls` table, it is for the URL or the server to ask for TLS.
        let options =
            if self.tls.is_some() { options.require_tls(true) } else { options.tls_optional() };
        Ok((options, self.servers().map_err(|problem| anyhow!(problem.message))?))
    }

    /// The options that say who the hub is.
    fn options(&self, folder: &Path) -> Result<ConnectOptions> {
        let mut options = ConnectOptions::new();
        if let Some(path) = &self.credentials {
            let path = folder.join(path);
            let credentials =
                std::fs::read_to_string(&path).and_then(|text| options.credentials(&text));
            options = credentials.with_context(|| format!("cannot use {}", path.display()))?;
        }
        let first = url::Url::parse(self.url.split(',').next().unwrap_or_default().trim());
        let first = first.or_else(|_| "nats://localhost".parse())?;
        options = match super::login(&first, self.username.as_deref(), self.password.as_ref()) {
            Some((token, password)) if password.is_empty() => options.token(token),
            Some((username, password)) => options.user_and_password(username, password),
            None => options,
        };
        Ok(self.token.iter().fold(options, |options, token| options.token(token.expose().into())))
    }
}

/// A connection that is given up at its first fault, so that reconnecting is done in one place.
struct Connection {
    client: Client,
    faults: mpsc::Receiver<String>,
    refusals: publish::Refusals,
}

impl Connection {
    async fn open(input: &Input, config: &NatsConfig) -> Result<Connection> {
        let connector = &input.connector;
        let (report, faults) = mpsc::channel(1);
        let (name, warned) = (connector.name.clone(), Arc::new(std::sync::Once::new()));
        let refusals = publish::Refusals::new(64);
        let refused = refusals.clone();
        let on_event = move |event| {
            match event {
                Event::Disconnected | Event::Closed => drop(report.try_send(LOST.into())),
                Event::ServerError(ServerError::SlowConsumer(_)) | Event::SlowConsumer(_) => {
                    warned.call_once(|| tracing::warn!("{name}: {TOO_FAST}"));
                }
                Event::ServerError(error) => match error.to_string().to_lowercase() {
                    complaint if publish::is_refusal(&complaint) => drop(refused.send(complaint)),
                    _ => drop(report.try_send(error.to_string())),
                },
                _ => {}
            }
            std::future::ready(())
        };
        let (options, servers) = config.client(&connector.folder)?;
        let options =
            options.name("cairn").ping_interval(Duration::from_secs(20)).event_callback(on_event);
        // A client that went on trying could send a forward's old messages after its newer ones.
        let only_sends = config.subjects.is_empty() && config.stream.is_none();
        let options = options.max_reconnects(only_sends.then_some(servers.len()));
        let place = format!("cannot connect to {}:{}", servers[0].host(), servers[0].port());
        Ok(Connection { client: options.connect(servers).await.context(place)?, faults, refusals })
    }

    async fn subscribe(&mut self, subjects: Vec<String>) -> Result<Vec<Subscriber>> {
        let mut subscriptions = Vec::new();
        for subject in subjects {
            subscriptions.push(self.client.subscribe(subject).await?);
        }
        // NATS does not confirm a subscription. It only complains, and at once, of one that it refuses.
        self.client.flush().await?;
        tokio::time::sleep(COMPLAINT_WAIT).await;
        match self.faults.try_recv() {
            Ok(complaint) => bail!(complaint),
            Err(_) if self.client.connection_state() != State::Connected => bail!(LOST),
            Err(_) => Ok(subscriptions),
        }
    }

    async fn fault(&mut self) -> anyhow::Error {
        anyhow!(self.faults.recv().await.unwrap_or_else(|| "the connection was closed".into()))
    }
}

pub(super) async fn session(input: &Input) -> Result<()> {
    let Some(config) = &input.connector.file.nats else { return Ok(()) };
    let Some(connection) = input.stop.run_until_cancelled(Connection::open(input, config)).await
    else {
        return Ok(());
    };
    let own = if config.subjects.is_empty() { &[">".into()][..] } else { &config.subjects };
    let wanted = Syntax::NATS.wanted(own, &input.connector.file);
    let (connection, opening) = (connection?, input.outlets.nats.open());
    let (client, refusals) = (connection.client.clone(), connection.refusals.clone());
    let reading = async {
        match &config.stream {
            Some(stream) => stream::read(input, connection, stream, &wanted).await,
            None => subscribe(input, connection, &wanted).await,
        }
    };
    tokio::select! {
        biased;
        ended = reading => ended,
        () = publish::serve(&opening, &client, &refusals) => bail!(LOST),
    }
}

/// Core NATS has no acknowledgements: what is sent while the hub is away is gone.
async fn subscribe(input: &Input, mut connection: Connection, wanted: &[String]) -> Result<()> {
    // Order is kept only within a subscription, so related subjects share one where that is allowed.
    let subscriptions = match connection.subscribe(one_for_each_root(wanted)).await {
        Ok(subscriptions) => subscriptions,
        Err(_) => connection.subscribe(Syntax::NATS.without_overlap(wanted)).await?,
    };
    input.health.up(InputKind::Nats).await;
    let mut messages = futures_util::stream::select_all(subscriptions).ready_chunks(GROUP_MAX);
    let mut pending = Pending::<()>::new(input.feed());
    loop {
        tokio::select! {
            biased;
            () = input.stop.cancelled() => return Ok(pending.finish().await.map(drop)?),
            durable = pending.durable() => drop(durable?),
            received = messages.next(), if !pending.is_full() => {
                let Some(received) = received else { bail!("the subscription was ended") };
                let mut group = Group::default();
                received.iter().for_each(|message| add(&mut group, input, wanted, message, Arrival::Live));
                pending.push(group).await;
            }
            fault = connection.fault() => return Err(fault),
        }
    }
}

fn one_for_each_root(subjects: &[String]) -> Vec<String> {
    let mut by_root: BTreeMap<&str, String> = BTreeMap::new();
    for subject in subjects {
        let root = subject.split_inclusive('.').next().unwrap_or_default();
        let wider = by_root
            .get(root)
            .map_or_else(|| subject.clone(), |other| Syntax::NATS.widen(other, subject));
        by_root.insert(root, wider);
    }
    Syntax::NATS.without_overlap(&by_root.into_values().collect::<Vec<_>>())
}

fn add<Ack>(
    group: &mut Group<Ack>,
    input: &Input,
    wanted: &[String],
    received: &async_nats::Message,
    arrival: Arrival,
) {
    group.messages += 1;
    if !Syntax::NATS.matches_any(wanted, &received.subject) {
        return;
    }
    group.bytes += received.payload.len();
    let mut message = Message::new(InputKind::Nats, &received.subject, &received.payload);
    if let Some(headers) = &received.headers {
        let first_values = headers
            .iter()
            .filter_map(|(name, values)| Some((name.to_string(), values.first()?.as_str())));
        message.headers = first_values.collect();
    }
    let via = received.headers.as_ref().and_then(|headers| headers.get(Via::HEADER));
    let via = via.map(|via| Via::parse(via.as_str())).unwrap_or_default();
    let content = input.connector.read(&message).map(|it| Observation { arrival, via, ..it });
    group.deliveries.push(Delivery {
        cause: Cause::Message(received.subject.as_str().into()),
        receipt: None,
        content,
    });
}
