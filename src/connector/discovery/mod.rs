//! Devices that announce themselves over MQTT. A [`Dialect`] turns announcements into
//! [`Blueprint`]s, and the rest is the same for every protocol.
//!
//! Invariant: a [`Discovery`] runs ahead of the log. After a failed commit it is loaded again.

mod acting;
mod announcements;
mod blueprint;
mod claims;
mod devices;
mod drafts;
mod ear;
mod fields;
#[cfg(test)]
mod fuzz;
mod heard;
mod home_assistant;
mod homie;
mod light;
mod limits;
mod notes;
mod order;
mod roster;
mod routes;
mod table;
mod tasmota;
mod timers;
mod tracked;

use std::collections::BTreeSet;
use std::sync::Arc;

use chrono_tz::Tz;
use foldhash::HashMap;
use schemars::JsonSchema;
use serde::Deserialize;

pub use acting::plan;
pub use ear::Age;
pub use routes::has_wildcard;
pub use timers::next_due;

use super::mqtt::Outgoing;
use super::{Connector, Input};
use crate::model::{Cause, Observation, Report, Text};
use crate::space::{Extras, Note, Reject};
use crate::template::Scope;
use announcements::{Announcement, Documents};
use blueprint::{Blueprint, Device, Listener};
use claims::Claims;
use devices::Devices;
use drafts::Drafts;
use fields::{Attributes, Fields, STATE};
use heard::Heard;
use order::Order;
use roster::Reserves;
use routes::Routes;
use timers::Timers;
use tracked::{Incoming, Tracked};

#[derive(Clone, Copy, Deserialize, Eq, JsonSchema, Ord, PartialEq, PartialOrd)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    HomeAssistant,
    Tasmota,
    Homie,
}

impl Protocol {
    fn dialect(self, prefix: Option<&str>) -> Box<dyn Dialect> {
        match self {
            Protocol::HomeAssistant => home_assistant::dialect(prefix.unwrap_or("homeassistant")),
            Protocol::Tasmota => tasmota::dialect(prefix.unwrap_or("tasmota/discovery")),
            Protocol::Homie => homie::dialect(prefix.unwrap_or("homie")),
        }
    }
}

/// One protocol. A method's error refuses the message, and a fault only a part of it.
trait Dialect: Send + Sync {
    /// The topic filters on which announcements come.
    fn filters(&self) -> Vec<String>;

    /// The name of the announcement that a topic is part of, which no other protocol would give.
    fn announcement(&self, topic: &str) -> Option<Text>;

    /// What is kept for a topic from now on. Empty text is nothing.
    fn amend(
        &self,
        _topic: &str,
        _kept: Option<&str>,
        payload: &str,
        _faults: &mut Vec<String>,
    ) -> Result<String, String> {
        Ok(payload.into())
    }

    /// Whether an announcement comes in many messages, so that it is taken in only after a pause.
    fn gathers(&self, _name: &str) -> bool {
        false
    }

    /// What is kept of all that was gathered. None while the device says that more is to come.
    fn complete(
        &self,
        _name: &str,
        _kept: &Documents,
        gathered: &Documents,
        _faults: &mut Vec<String>,
    ) -> Option<Documents> {
        Some(gathered.clone())
    }

    /// All of an announcement's entities. Any that it had before, and lacks now, is archived.
    fn blueprints(
        &self,
        name: &str,
        documents: &Documents,
        faults: &mut Vec<String>,
    ) -> Result<Vec<Blueprint>, String>;

    /// Tells devices that the hub is listening.
    fn birth(&self) -> Option<Outgoing> {
        None
    }
}

/// All that one connector has discovered.
pub struct Discovery {
    dialects: Arc<[Box<dyn Dialect>]>,
    zone: Tz,
    entities_max: usize,
    announcements: HashMap<Text, Announcement>,
    /// The size of the announcements, and the serial of the latest.
    bytes: usize,
    serial: u64,
    drafts: Drafts,
    entities: HashMap<Text, Box<Tracked>>,
    reserves: Reserves,
    claims: Claims,
    devices: Devices,
    routes: Routes,
    timers: Timers,
    requests: Requests,
    /// Those of the messages that earlier connections had, sorted.
    digests: Box<[u32]>,
    /// A connection has used it, so it may be ahead of the log.
    has_begun: bool,
}

/// What came of a message.
#[derive(Default)]
pub struct Findings {
    pub reports: Vec<Report>,
    /// To be committed with the reports.
    pub notes: Vec<Note>,
    /// Each is to be kept as a reject.
    pub faults: Vec<String>,
}

impl Findings {
    /// For what discovery has found of its own accord, with no message behind it.
    pub fn add_to(self, extras: &mut Extras, cause: Cause) {
        let Findings { reports, notes, faults } = self;
        extras.rejects.extend(faults.into_iter().map(|it| (cause.clone(), Reject::because(it))));
        extras.notes.extend(notes);
        if !reports.is_empty() {
            extras.observations.push((cause, Observation { reports, ..Observation::default() }));
        }
    }
}

/// What discovery needs of its connection, in this order.
#[derive(Default)]
pub struct Requests {
    /// Topics to subscribe to, afresh if need be, so that their retained messages come.
    pub listen: BTreeSet<Text>,
    pub publish: BTreeSet<Outgoing>,
}

impl Input {
    /// Gives the default for a connector that discovers nothing.
    pub(super) fn discovering<T: Default>(&self, work: impl FnOnce(&mut Discovery) -> T) -> T {
        self.outlets.discovery.lock().as_mut().map(work).unwrap_or_default()
    }
}

impl Discovery {
    fn new(connector: &Connector) -> Discovery {
        let protocols = connector.file.mqtt.iter().flat_map(|mqtt| mqtt.protocols());
        Discovery {
            dialects: protocols.map(|(protocol, prefix)| protocol.dialect(prefix)).collect(),
            zone: connector.zone,
            entities_max: connector.file.limits.entities,
            announcements: HashMap::default(),
            bytes: 0,
            serial: 0,
            drafts: Drafts::default(),
            entities: HashMap::default(),
            reserves: Reserves::default(),
            claims: Claims::default(),
            devices: Devices::default(),
            routes: Routes::default(),
            timers: Timers::default(),
            requests: Requests::default(),
            digests: Box::default(),
            has_begun: false,
        }
    }

    /// For a new connection. The reports change nothing, unless this release of the hub reads the
    /// announcements otherwise than the one that stored them.
    pub fn begin(&mut self) -> Vec<Report> {
        self.has_begun = true;
        self.timers.await_birth();
        let mut reports = Vec::new();
        for (key, tracked) in &self.entities {
            self.timers.watch(key, tracked);
            if tracked.is_available() {
                self.requests.publish.extend(tracked.blueprint.greetings.iter().cloned());
            }
            reports.push(tracked.declare(key, self.devices.of(key)));
        }
        reports.sort_by(|a, b| a.key.cmp(&b.key));
        reports
    }

    /// Where announcements come.
    pub fn own_filters(&self) -> Vec<String> {
        self.dialects.iter().flat_map(|dialect| dialect.filters()).collect()
    }

    /// Those, and the entities' topics that have wildcards.
    pub fn filters(&self) -> Vec<String> {
        self.own_filters().into_iter().chain(self.routes.wildcards().map(Text::to_string)).collect()
    }

    /// The entities' other topics.
    pub fn topics(&self) -> impl Iterator<Item = &Text> {
        self.routes.exact()
    }

    pub fn wants(&self, topic: &str) -> bool {
        self.routes.find(topic).next().is_some()
            || self.dialects.iter().any(|dialect| dialect.announcement(topic).is_some())
    }

    pub fn take_requests(&mut self) -> Requests {
        std::mem::take(&mut self.requests)
    }

    /// Whether an earlier connection had the message with this digest.
    pub fn has_had(&self, digest: u32) -> bool {
        self.digests.binary_search(&digest).is_ok()
    }

    /// What a message would come to if it were the first. None if it is no announcement.
    pub fn try_out(connector: &Connector, scope: &Scope) -> Option<Findings> {
        let mut discovery = Some(Discovery::new(connector)).filter(|it| it.wants(scope.topic()))?;
        let mut findings = discovery.read(scope, Age::Live);
        findings.reports.retain(|report| report.profile.is_some());
        Some(findings)
    }

    pub fn read(&mut self, scope: &Scope, age: Age) -> Findings {
        let (mut findings, topic) = (Findings::default(), scope.topic());
        let mut names = self.dialects.iter().map(|dialect| dialect.announcement(topic)).enumerate();
        if let Some((position, name)) = names.find_map(|(position, name)| Some((position, name?))) {
            let dialect = &*self.dialects.clone()[position];
            let refusal = self.announce(dialect, &name, (scope, age), &mut findings).err();
            findings.faults.extend(refusal);
            self.timers.put_off_birth();
        }
        self.pass_on(&Incoming { scope, age, zone: self.zone }, &mut findings);
        findings
    }

    fn pass_on(&mut self, message: &Incoming, findings: &mut Findings) {
        for key in self.routes.find(message.scope.topic()) {
            let Some(tracked) = self.entities.get_mut(key) else { continue };
            let was_available = tracked.is_available();
            let effect = tracked.hear(message, |why| findings.faults.push(format!("{key}: {why}")));
            if effect.reach_changed {
                findings.notes.push(notes::reach(key, Some(&tracked.reach)));
            }
            if tracked.is_available() && !was_available {
                self.requests.publish.extend(tracked.blueprint.greetings.iter().cloned());
            }
            if effect.was_read {
                self.timers.watch(key, tracked);
                let report = Report { occurrence: effect.occurred, ..tracked.report_readings(key) };
                findings.reports.push(report);
            } else if effect.extra_was_read {
                let aside = !effect.was_heard && !tracked.counts_extra();
                findings.reports.push(Report { aside, ..tracked.report_readings(key) });
            } else if effect.was_heard || effect.reach_changed {
                findings.reports.push(Report { aside: !effect.was_heard, ..tracked.report(key) });
            }
        }
    }
}
