//! The one thread that changes a space. It decides jobs in order, commits them in groups, and
//! answers each only once all that it relied on is durable.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::{Duration, Instant};

use anyhow::Result;
use flume::RecvTimeoutError;
use foldhash::HashMap;

use super::allocator::Trimmer;
use super::batch::{Batch, PRESENCE_KEY};
use super::feed::{FeedState, Handover};
use super::job::{Job, Order, Reply};
use super::keeper::Keeper;
use super::{
    Duty, Lookout, Outcome, POSITION, QUEUED_JOBS_MAX, Record, Shared, WriteError, duty, retention,
    tokens,
};
use crate::graph::{Command, Draft, Link, Target, Thinning};
use crate::model::{Cause, Source, Text};

const TICK: Duration = Duration::from_millis(500);

/// Last-heard times ride along with a commit this often. They never cause one.
const PRESENCE_INTERVAL: Duration = Duration::from_secs(600);

const PROBE_BYTES: u64 = 1 << 20;

/// A decided job whose answer waits for the commit.
struct Waiting {
    reply: Reply,
    outcome: Outcome,
    feed: Option<Arc<FeedState>>,
}

pub(super) struct Writer {
    shared: Arc<Shared>,
    batch: Batch,
    waiting: Vec<Waiting>,
    urgent: bool,
    /// The log could not be reopened after a failure, so no job can be decided.
    broken: Option<Arc<str>>,
    links: HashMap<Text, Link>,
    lookout: Option<Box<dyn Lookout>>,
    commit_interval: Duration,
    next_commit: Instant,
    last_tick: Instant,
    presences_saved: Instant,
    trimmer: Trimmer,
}

impl Writer {
    pub fn new(shared: Arc<Shared>, commit_interval: Duration) -> Result<Writer> {
        let now = Instant::now();
        let mut writer = Writer {
            batch: Batch::new(shared.clone()),
            shared,
            waiting: Vec::new(),
            urgent: false,
            broken: None,
            links: HashMap::default(),
            lookout: None,
            commit_interval,
            next_commit: now,
            last_tick: now,
            presences_saved: now,
            trimmer: Trimmer::default(),
        };
        let has_presences = writer.batch.load_presences()?;
        if !writer.shared.duty.follows() {
            writer.begin(has_presences)?;
        }
        Ok(writer)
    }

    fn begin(&mut self, has_presences: bool) -> Result<()> {
        // The counts saved at a clean stop are good for one start: a crash would leave them stale.
        if has_presences {
            self.batch.save_presences(false)?;
            self.batch.has_durable_state = true;
        }
        // A copy that is run by itself is no longer the cluster's.
        if matches!(self.shared.duty, Duty::Alone) && self.shared.log.value(POSITION)?.is_some() {
            tracing::warn!("the space was in a cluster, and has now left it");
            self.batch.state.insert(POSITION.into(), None);
            self.batch.has_durable_state = true;
        }
        let cause = Cause::Timer("start".into());
        self.batch.decide(Source::hub().into(), cause, |draft| draft.own_contact());
        if self.batch.events.is_empty() { Ok(()) } else { self.batch.commit() }
    }

    pub fn run(mut self, queue: &flume::Receiver<Job>, mut keeper: Keeper) {
        loop {
            let next_tick = self.last_tick + TICK;
            let wake =
                if self.batch.needs_commit() { next_tick.min(self.next_commit) } else { next_tick };
            let first = match queue.recv_deadline(wake) {
                Err(RecvTimeoutError::Disconnected) => return,
                job => job.ok(),
            };
            for job in first.into_iter().chain(queue.try_iter().take(QUEUED_JOBS_MAX)) {
                if let Job::Stop(reply) = job {
                    reply.send(self.stop(&mut keeper).map(|()| Vec::new())).ok();
                    return;
                }
                self.decide(job);
                if self.batch.is_full() {
                    break;
                }
            }
            if self.last_tick.elapsed() >= TICK {
                self.tick();
            }
            self.settle();
            if self.broken.is_none() {
                keeper.attend();
            }
        }
    }

    pub fn decide(&mut self, job: Job) {
        let (reply, feed, decided) = match job {
            Job::Execute { epoch: Some(epoch), reply, .. }
                if epoch != self.shared.committed.read().epoch =>
            {
                (reply, None, Err(WriteError::Unavailable("what led to it was not".into())))
            }
            Job::Apply { record, reply } => (reply, None, self.apply(&record)),
            Job::Look(reply) => {
                self.batch.show(&mut self.lookout);
                return drop(reply.send(self.batch.scene()));
            }
            Job::Lookout { lookout, reply } => {
                self.batch.show(&mut self.lookout);
                (self.lookout, self.urgent) = (lookout, true);
                (reply, None, Ok(Vec::new()))
            }
            Job::Execute { order, reply, .. } => {
                (reply, None, self.if_working(|writer| writer.execute(*order)))
            }
            Job::Erase { target, source, cause, reply } => {
                (reply, None, self.if_working(|writer| writer.erase(&target, source, cause)))
            }
            Job::Thin { thinning, reply } => (reply, None, self.if_working(|it| it.thin(thinning))),
            Job::Keep { key, value, reply } => {
                (reply, None, self.if_working(|it| it.keep(key, value)))
            }
            Job::Feed { feed, handover, reply } => {
                let decided = self.if_working(|writer| writer.take(&feed, handover));
                (reply, Some(feed), decided)
            }
            Job::Link { connector, link, reply } => {
                self.links.insert(connector.clone(), link);
                (
                    reply,
                    None,
                    self.on_connection(&connector, |draft| draft.set_link(&connector, link)),
                )
            }
            Job::ForgetAvailability { connector, reply } => (
                reply,
                None,
                self.on_connection(&connector, |draft| draft.forget_availability(&connector)),
            ),
            Job::Stop(_) => unreachable!("`run` handles it"),
        };
        self.waiting.push(Waiting { reply, outcome: decided, feed });
    }

    /// An error from `step` is one of storage, and costs the whole batch.
    fn if_working(&mut self, step: impl FnOnce(&mut Writer) -> Result<Outcome>) -> Outcome {
        if self.shared.duty.follows() {
            return Err(duty::not_leading());
        }
        self.unless_broken(step)
    }

    fn unless_broken(&mut self, step: impl FnOnce(&mut Writer) -> Result<Outcome>) -> Outcome {
        if let Some(error) = &self.broken {
            return Err(WriteError::Unavailable(error.clone()));
        }
        step(self).unwrap_or_else(|error| {
            self.fail(&error);
            Err(error.into())
        })
    }

    fn apply(&mut self, record: &Record) -> Outcome {
        self.unless_broken(|writer| {
            let Shared { log, committed, has_new_access, .. } = &*writer.shared.clone();
            let stored = log.store(&record.blocks, &record.state);
            has_new_access
                .fetch_or(record.state.keys().any(|key| tokens::is_about_access(key)), SeqCst);
            stored?;
            committed.write().storage_error = None;
            writer.batch.catch_up()?;
            if record.state.contains_key(PRESENCE_KEY) {
                writer.batch.load_presences()?;
            }
            Ok(Ok(Vec::new()))
        })
    }

    fn execute(&mut self, Order { command, source, cause, actor }: Order) -> Result<Outcome> {
        let removed = match &command {
            Command::RemoveConnector(connector) => Some(connector.clone()),
            _ => None,
        };
        let mut outcome =
            self.batch.decide(source.into(), cause, |draft| draft.execute(command, actor));
        if let Some(connector) = removed {
            // One that only forwards has fed nothing, so the graph does not know it.
            if self.batch.clear_connector(&connector)? {
                outcome = Ok(Vec::new());
            }
            self.links.remove(&connector);
        }
        self.urgent = true;
        Ok(outcome.map_err(WriteError::from))
    }

    fn erase(&mut self, target: &Target, source: Source, cause: Cause) -> Result<Outcome> {
        self.urgent = true;
        match self.batch.decide(source.into(), cause, |draft| draft.erase(target)) {
            Ok(Some(scrub)) => self.batch.begin_erasure(scrub, &self.shared.log)?,
            Ok(None) => {}
            Err(refusal) => return Ok(Err(refusal.into())),
        }
        Ok(Ok(Vec::new()))
    }

    fn thin(&mut self, thinning: Thinning) -> Result<Outcome> {
        let (source, cause) = retention::stamp();
        let scrub = self.batch.decide(source.into(), cause, |draft| draft.thin(thinning));
        self.batch.begin_scrub(scrub);
        self.urgent = true;
        Ok(Ok(Vec::new()))
    }

    fn keep(&mut self, key: String, value: Option<Vec<u8>>) -> Result<Outcome> {
        self.batch.state.insert(key, value);
        (self.batch.has_durable_state, self.urgent) = (true, true);
        Ok(Ok(Vec::new()))
    }

    fn take(&mut self, feed: &FeedState, handover: Handover) -> Result<Outcome> {
        if feed.failed.load(Relaxed) {
            return Ok(Err(WriteError::Unavailable("an earlier one was not".into())));
        }
        self.urgent |= handover.urgent;
        let open_actions = self.batch.graph.open_actions();
        let refusal =
            self.batch.take(feed, handover).inspect_err(|_| feed.failed.store(true, Relaxed))?;
        // Somebody may be waiting for a confirmation.
        self.urgent |= self.batch.graph.open_actions() < open_actions;
        Ok(refusal.map_or(Ok(Vec::new()), |refusal| Err(refusal.into())))
    }

    fn on_connection(&mut self, connector: &Text, decide: impl FnOnce(&mut Draft)) -> Outcome {
        self.if_working(|writer| {
            writer.batch.decide(Source::hub().into(), Cause::Connection(connector.clone()), decide);
            writer.urgent = true;
            Ok(Ok(Vec::new()))
        })
    }

    pub fn tick(&mut self) {
        // Time spent stalled or suspended was not spent listening, so it is not silence.
        let elapsed = self.last_tick.elapsed().min(4 * TICK);
        self.last_tick = Instant::now();
        if self.broken.is_some() {
            return self.recover();
        }
        if !self.batch.needs_commit() {
            self.trimmer.tick(self.batch.graph.seq);
        }
        if self.shared.duty.follows() {
            return;
        }
        self.probe();
        let (source, links) = (Arc::new(Source::hub()), &self.links);
        for (connector, link) in links {
            let cause = Cause::Connection(connector.clone());
            self.batch.decide(source.clone(), cause, |draft| draft.set_link(connector, *link));
        }
        self.batch.decide(source, Cause::Timer(Text::default()), |draft| {
            draft.pass_time(elapsed, |connector| links.get(connector) == Some(&Link::Up));
        });
    }

    /// Has a commit made once the disk has room, so that its fault clears even if nobody writes.
    fn probe(&mut self) {
        let has_room = || self.shared.folder.free_bytes().is_ok_and(|free| free >= PROBE_BYTES);
        let has_failed = self.shared.committed.read().storage_error.is_some();
        self.batch.has_durable_state |= has_failed && has_room();
    }

    /// Commits if it is time to, and answers the jobs that then rely on nothing pending.
    pub fn settle(&mut self) {
        self.batch.show(&mut self.lookout);
        let urgent = std::mem::take(&mut self.urgent) || self.batch.is_full();
        if self.batch.needs_commit() {
            if !urgent && Instant::now() < self.next_commit {
                return;
            }
            if let Err(error) = self.commit() {
                return self.fail(&error);
            }
        }
        self.batch.publish();
        for Waiting { reply, outcome, feed } in self.waiting.drain(..) {
            if let (Some(feed), Err(WriteError::Unavailable(_))) = (feed, &outcome) {
                feed.failed.store(true, Relaxed);
            }
            reply.send(outcome).ok();
        }
    }

    fn commit(&mut self) -> Result<()> {
        if self.presences_saved.elapsed() >= PRESENCE_INTERVAL {
            self.batch.save_presences(false)?;
            self.presences_saved = Instant::now();
        }
        self.next_commit = Instant::now() + self.commit_interval;
        let was_failing = self.shared.committed.read().storage_error.is_some();
        self.batch.commit()?;
        if was_failing {
            tracing::info!("changes are being stored again");
        }
        Ok(())
    }

    /// Drops the batch, acknowledges none of it, and starts again from what the log holds.
    fn fail(&mut self, error: &anyhow::Error) {
        let message: Arc<str> = format!("{error:#}").into();
        if self.shared.committed.write().storage_error.replace(message.clone()).is_none() {
            tracing::error!("changes cannot be stored, so none are acknowledged: {message}");
        }
        self.shared.committed.write().epoch += 1;
        for Waiting { reply, feed, .. } in self.waiting.drain(..) {
            feed.inspect(|feed| feed.failed.store(true, Relaxed));
            reply.send(Err(WriteError::Unavailable(message.clone()))).ok();
        }
        self.broken = Some(message);
        self.recover();
    }

    fn recover(&mut self) {
        self.batch = Batch::new(self.shared.clone());
        if self.reload().is_ok() {
            self.broken = None;
        }
    }

    /// A commit that failed may be in the log all the same.
    fn reload(&mut self) -> Result<()> {
        self.shared.log.reopen()?;
        self.batch.catch_up()?;
        self.batch.load_presences().map(drop)
    }

    pub fn stop(&mut self, keeper: &mut Keeper) -> Result<(), WriteError> {
        if self.broken.is_none() && !self.shared.duty.follows() {
            self.batch.save_presences(true)?;
            (self.batch.has_durable_state, self.urgent) = (true, true);
        }
        self.settle();
        keeper.stop();
        self.shared.scrub_attempts.send_replace(Some("the hub is stopping".into()));
        self.shared.history.views.close();
        self.shared.log.close();
        let error = self.shared.committed.read().storage_error.clone();
        error.map_or(Ok(()), |error| Err(WriteError::Unavailable(error)))
    }
}
