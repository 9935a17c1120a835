//! One life of a hub after another, with its senders, its clock and its disk.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Result, bail};
use fastrand::Rng;
use tokio::sync::oneshot::{self, Receiver, error::TryRecvError};

use super::disk::{Fault, SimulatedDisk};
use super::model::{KEYS, Model};
use crate::graph::{Command, Refusal, Scope, Target, Thinning};
use crate::model::{Cause, Id, Number, Observation, Profile, Report, Source, State, Timestamp};
use crate::space::feed::{FeedState, Handover};
use crate::space::job::{Job, Order, Reply};
use crate::space::keeper::Keeper;
use crate::space::writer::Writer;
use crate::space::{
    Delivery, Duty, OldReadings, Outcome, Reader, Receipt, Shared, WriteError, clock,
};
use crate::store::{DiskPath, FILE_BYTES_TO_SEAL};

const TOKENS: &str = "simulated/";

/// Only what is urgent is committed, so nothing depends on the real time.
const COMMIT_INTERVAL: Duration = Duration::from_hours(1);

pub struct World {
    pub dice: Rng,
    pub disk: SimulatedDisk,
    pub model: Model,
    hub: Option<Hub>,
    /// It is tried until it is answered. No new message is made meanwhile, so its outcome is plain.
    errand: Option<Errand>,
    /// A planted fault: messages that are sent again do not say so.
    pub hides_repeats: bool,
}

struct Hub {
    shared: Arc<Shared>,
    writer: Writer,
    links: [Link; 2],
}

/// One sender's connection.
struct Link {
    feed: Arc<FeedState>,
    next: usize,
    /// Each with how many messages it would acknowledge.
    answers: Vec<(usize, Receiver<Outcome>)>,
}

#[derive(Clone, Copy)]
enum Errand {
    Erase { sender: usize, key: usize, entity: Id },
    Thin,
}

impl World {
    pub fn new(seed: u64) -> World {
        clock::MADE_UP.set(Some(Timestamp(1_800_000_000_000_000)));
        let (dice, disk, mut model) =
            (Rng::with_seed(seed), SimulatedDisk::new(!seed), Model::default());
        [model.senders[0].connector, model.senders[1].connector] = ["broker", "hooks"];
        World { dice, disk, model, hub: None, errand: None, hides_repeats: false }
    }

    pub fn folder(&self) -> DiskPath {
        DiskPath { disk: Arc::new(self.disk.clone()), path: "space".into() }
    }

    pub fn shared(&self) -> Arc<Shared> {
        self.hub.as_ref().unwrap().shared.clone()
    }

    pub fn is_down(&self) -> bool {
        self.hub.is_none() || self.disk.0.lock().is_down
    }

    pub fn plan_fault(&mut self, within: u32) {
        let faults = [Fault::Crash, Fault::PowerCut, Fault::PowerCut, Fault::Error, Fault::Errors];
        self.disk.0.lock().planned = self.dice.choice(faults).zip(Some(self.dice.u32(..within)));
    }

    pub fn calm(&mut self) {
        let mut image = self.disk.0.lock();
        (image.planned, image.errors_left) = (None, 0);
    }

    /// Starts the hub again, perhaps failing in the midst of that first, and compares.
    pub fn restart(&mut self) -> Result<()> {
        while self.dice.u8(..4) == 0 {
            self.go_down();
            self.plan_fault(40);
            self.start().ok();
        }
        self.go_down();
        self.start()?;
        self.do_errand()?;
        self.check(false)
    }

    fn go_down(&mut self) {
        self.disk.0.lock().is_down = true;
        self.hub = None;
        self.calm();
        let mut image = self.disk.0.lock();
        if image.struck.last() == Some(&Fault::PowerCut) || self.dice.u8(..4) == 0 {
            image.cut_power();
        }
        image.is_down = false;
    }

    fn start(&mut self) -> Result<()> {
        let (shared, _) = Shared::load(self.folder(), Duty::Alone)?;
        let writer = Writer::new(shared.clone(), COMMIT_INTERVAL)?;
        self.hub = Some(Hub { shared, writer, links: [0, 1].map(|sender| self.connect(sender)) });
        Ok(())
    }

    pub fn stop(&mut self) -> Result<(), WriteError> {
        let Hub { shared, mut writer, .. } = self.hub.take().unwrap();
        writer.stop(&mut Keeper::new(shared, 0))
    }

    /// The last few acknowledgements may not have reached the sender.
    fn connect(&mut self, sender: usize) -> Link {
        let sender = &self.model.senders[sender];
        let (connector, source) =
            (sender.connector.into(), Source::connector(sender.connector).into());
        let feed = FeedState { connector, source, entities_max: usize::MAX, failed: false.into() };
        let next = sender.acknowledged.saturating_sub(self.dice.usize(..4));
        Link { feed: feed.into(), next, answers: Vec::new() }
    }

    pub fn check(&self, is_settled: bool) -> Result<()> {
        let shared = self.shared();
        let tokens =
            shared.log.state(TOKENS)?.into_iter().map(|(key, _)| key[TOKENS.len()..].into());
        self.model.check(&self.reader(), &Vec::from_iter(tokens), is_settled)
    }

    fn reader(&self) -> Reader {
        Reader::new(self.shared(), Scope::everything())
    }

    /// One thing that can happen while the hub runs, whatever chore is under way.
    pub fn stir(&mut self) -> Result<()> {
        let sender = self.dice.usize(..2);
        match self.dice.u8(..20) {
            0..=9 => self.publish(sender),
            10 => {
                let link = self.connect(sender);
                self.hub.as_mut().unwrap().links[sender] = link;
            }
            11 | 12 => self.write_note(),
            13 | 14 => self.begin_errand(sender),
            15 => self.jump_clock(),
            16 | 17 => {
                let bytes = if self.dice.bool() { 1 } else { FILE_BYTES_TO_SEAL };
                self.shared().log.bytes_to_seal.store(bytes, Relaxed);
            }
            _ => self.tick(),
        }
        clock::MADE_UP.set(Some(clock::now().plus(Duration::from_millis(self.dice.u64(..2_000)))));
        self.do_errand()
    }

    fn jump_clock(&mut self) {
        let far = Duration::from_secs(self.dice.u64(..400_000_000));
        clock::MADE_UP.set(Some(if self.dice.bool() {
            clock::now().plus(far)
        } else {
            clock::now().minus(far)
        }));
    }

    pub fn tick(&mut self) {
        self.hub.as_mut().unwrap().writer.tick();
        self.settle();
    }

    pub fn publish(&mut self, sender: usize) {
        for _ in 0..if self.errand.is_none() { self.dice.u8(1..6) } else { 0 } {
            self.model.senders[sender].messages.push(self.dice.usize(..KEYS));
        }
        let urgent = self.dice.bool();
        self.deliver(sender, urgent);
    }

    /// All that the connection has yet to carry.
    pub fn deliver(&mut self, at: usize, urgent: bool) {
        let (Hub { writer, links, .. }, sender) =
            (self.hub.as_mut().unwrap(), &mut self.model.senders[at]);
        let delivery = |number: usize| {
            let (id, flagged) = (number as u64 + 1, number < sender.sent && !self.hides_repeats);
            let receipts =
                [Receipt::Packet { id, digest: number as u32, flagged }, Receipt::Webhook(id)];
            let content = Ok(observation(sender.messages[number], number));
            Delivery { cause: Cause::Webhook(None), receipt: Some(receipts[at]), content }
        };
        let (link, all, (reply, answer)) =
            (&mut links[at], sender.messages.len(), oneshot::channel());
        let handover = Handover {
            deliveries: (link.next..all).map(delivery).collect(),
            urgent,
            ..Handover::default()
        };
        (link.next, sender.sent) = (all, all);
        link.answers.push((all, answer));
        writer.decide(Job::Feed { feed: link.feed.clone(), handover, reply });
        self.settle();
    }

    fn settle(&mut self) {
        let mut hub = self.hub.take().unwrap();
        hub.writer.settle();
        for (at, link) in hub.links.iter_mut().enumerate() {
            let (acknowledged, mut has_failed) = (&mut self.model.senders[at].acknowledged, false);
            link.answers.retain_mut(|(count, answer)| {
                match answer.try_recv() {
                    Err(TryRecvError::Empty) => return true,
                    Ok(Ok(_)) => *acknowledged = (*count).max(*acknowledged),
                    _ => has_failed = true,
                }
                false
            });
            if has_failed {
                *link = self.connect(at);
            }
        }
        self.hub = Some(hub);
    }

    fn ask(&mut self, job: impl FnOnce(Reply) -> Job) -> Outcome {
        let (reply, mut answer) = oneshot::channel();
        self.hub.as_mut().unwrap().writer.decide(job(reply));
        self.settle();
        answer.try_recv().expect("a request is answered at once")
    }

    fn write_note(&mut self) {
        let name = self.model.attempted.len().to_string();
        self.model.attempted.insert(name.clone());
        let (addresses, edit) = Default::default();
        let command =
            Command::Create { kind: "note".into(), name: name.as_str().into(), addresses, edit };
        let order =
            Order { command, source: Source::hub(), cause: Cause::Webhook(None), actor: None };
        if self.ask(|reply| Job::Execute { order: order.into(), epoch: None, reply }).is_ok() {
            self.model.entities.insert(name.clone());
        }
        let (key, value) = (format!("{TOKENS}{name}"), Some(vec![1]));
        if self.ask(|reply| Job::Keep { key, value, reply }).is_ok() {
            self.model.tokens.insert(name);
        }
    }

    fn begin_errand(&mut self, sender: usize) {
        (0..2).for_each(|sender| self.deliver(sender, true));
        if self.errand.is_some()
            || self.model.senders.iter().any(|it| it.acknowledged < it.messages.len())
        {
            return;
        }
        let (key, reader) = (self.dice.usize(..KEYS), self.reader());
        let entity =
            reader.committed.graph.by_key(self.model.senders[sender].connector, &key.to_string());
        let erase = entity.map(|entity| Errand::Erase { sender, key, entity: entity.id });
        self.errand = erase.filter(|_| self.dice.bool()).or(Some(Errand::Thin));
    }

    fn do_errand(&mut self) -> Result<()> {
        let outcome = match self.errand {
            None => return Ok(()),
            Some(Errand::Thin) => self.thin(),
            Some(Errand::Erase { sender, key, entity }) => self.erase(sender, key, entity),
        };
        match outcome {
            Ok(()) => self.errand = None,
            Err(WriteError::Unavailable(_)) => {}
            Err(other) => bail!(other),
        }
        Ok(())
    }

    fn erase(&mut self, sender: usize, key: usize, entity: Id) -> Result<(), WriteError> {
        let (target, source, cause) = (Target::Entity(entity), Source::hub(), Cause::Webhook(None));
        match self.ask(|reply| Job::Erase { target, source, cause, reply }) {
            // An attempt that seemed to fail has been stored after all.
            Ok(_) | Err(WriteError::Refused(Refusal::NotFound(_))) => {}
            Err(error) => return Err(error),
        }
        let sender = &mut self.model.senders[sender];
        sender.erased[key] = sender.messages.len();
        self.model.erased.push(entity);
        Ok(())
    }

    /// Leaves each entity its last reading.
    fn thin(&mut self) -> Result<(), WriteError> {
        let reader = self.reader();
        let mut thinning = Thinning::through(reader.seq());
        for entity in reader.committed.graph.entities(Id::MIN) {
            let old =
                OldReadings { entity: entity.id, before: Timestamp::MAX, are_summarised: false };
            reader.cut(&old, &mut thinning)?;
        }
        self.ask(|reply| Job::Thin { thinning, reply })?;
        for sender in &mut self.model.senders {
            let last = |key| sender.about(key, 0, sender.messages.len()).last().unwrap_or(0);
            sender.thinned = std::array::from_fn(last);
        }
        Ok(())
    }
}

/// An occurrence, so that taking it twice would show.
fn observation(key: usize, number: usize) -> Observation {
    let report = Report {
        key: key.to_string().into(),
        state: Number::parse(&number.to_string()).map(State::Number),
        occurrence: true,
        profile: Some(Profile { kind: "sensor".into(), ..Profile::default() }.into()),
        ..Report::default()
    };
    Observation { reports: vec![report], ..Observation::default() }
}
