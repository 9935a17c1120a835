//! A space: one log, its graph and its writer. This is the only door to `store` and `graph`.
//! Writes go in through [`Space`] and [`Feed`]; reads come out through [`Reader`].

mod allocator;
mod batch;
mod chore;
pub mod clock;
mod duty;
mod erasure;
mod export;
mod feed;
#[cfg(test)]
pub mod fuzz;
mod import;
mod job;
mod keeper;
mod reader;
mod receipts;
mod rejects;
mod replay;
mod retention;
mod salvage;
mod scene;
#[cfg(test)]
mod simulation;
mod snapshot;
mod stirred;
mod tokens;
mod upkeep;
mod view;
mod writer;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::{Mutex, RwLock};
use tokio::sync::{oneshot, watch};

pub use allocator::{release_memory, share_one_arena};
pub use duty::{Duty, POSITION, Upstream, begins_scrub};
pub use export::Export;
pub use feed::{Delivery, Extras, Feed, Note, Ticket};
pub use import::{ImportError, Staged};
pub use reader::*;
pub use receipts::Receipt;
pub use rejects::Reject;
pub use replay::{Progress, search_folder};
pub use retention::Retention;
pub use salvage::{Salvaged, salvage};
pub use scene::{Lookout, Scene};
pub use snapshot::{Piece, Restoration, Snapshot};
pub use stirred::Stirred;
pub use tokens::{Session, Token, keep_token_in};
pub use upkeep::{rebuild, verify};
pub use view::*;

pub use crate::graph::calendar;
pub use crate::graph::statistics::{Bucket, Every, Period, first_moment};
pub use crate::graph::{
    Actor, Command, ConversationEdit, Correction, Curation, Dispatch, Edit, Effect, FileState,
    Finding, Fired, Firing, HelperEdit, Lesson, Link, MemoryEdit, NewTurn, Object, Party,
    PredicateSet, Refusal, Retirement, Scope, Selector, Setting, Spark, Statement, Step, Target,
    Targets, Values, Wish, fold,
};
use crate::graph::{Graph, Presences, Scrub};
use crate::model::{Cause, Id, Source, Text, Timestamp};
pub use crate::store::{
    DEFAULT_SPACE, DataFolder, FORMAT, Record, Replica, check_space_name, remove_folder,
    rename_durably, write_private,
};
use crate::store::{DiskPath, History, Log};
use job::{Job, Order};
use keeper::Keeper;
use writer::Writer;

/// A full queue slows whoever is sending.
const QUEUED_JOBS_MAX: usize = 16;

#[derive(Clone, Debug, thiserror::Error)]
pub enum WriteError {
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// Nothing was acknowledged. Trying again later may work.
    #[error("the change could not be stored: {0}")]
    Unavailable(Arc<str>),
    #[error("it is gone for good, but has not left the disk yet, and the hub keeps trying: {0}")]
    Unfinished(Arc<str>),
}

impl From<anyhow::Error> for WriteError {
    fn from(error: anyhow::Error) -> WriteError {
        WriteError::Unavailable(format!("{error:#}").into())
    }
}

type Outcome = Result<Vec<Id>, WriteError>;

/// What a connector has had stored since the hub started.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub received: u64,
    pub rejected: u64,
    /// Why the graph last refused it something, such as its limit on entities.
    pub warning: Option<String>,
}

/// All that readers may see, replaced as one so that counts and graph agree.
#[derive(Clone, Default)]
struct Committed {
    graph: Graph,
    tallies: Arc<HashMap<Text, Tally>>,
    storage_error: Option<Arc<str>>,
    /// How many batches have been dropped.
    epoch: u64,
    /// The erasures that have not reached all of the disk. Readers apply them to the log.
    scrubs: Vec<Arc<Scrub>>,
    /// How often those have been added to.
    erasures: u64,
    /// How many commits have stirred anything.
    stirrings: u64,
    commits: u64,
}

struct Shared {
    folder: DiskPath,
    duty: Duty,
    log: Log,
    history: History,
    committed: RwLock<Committed>,
    presences: Mutex<Presences>,
    /// The name of each connector whose id is not its name.
    connector_names: RwLock<HashMap<Text, Text>>,
    last_seq: watch::Sender<u64>,
    /// Is changed only while `committed` is locked.
    stirred: Mutex<Stirred>,
    stirrings: watch::Sender<u64>,
    /// Why the latest attempt to finish erasures failed, if it did.
    scrub_attempts: watch::Sender<Option<Arc<str>>>,
    has_new_access: AtomicBool,
    /// A thinning would spoil a snapshot, so each waits for the other.
    undisturbed: Arc<tokio::sync::RwLock<()>>,
}

impl Shared {
    /// Loads the checkpoint and replays the log's tail. Gives the last event of the checkpoint too.
    fn load(folder: DiskPath, duty: Duty) -> anyhow::Result<(Arc<Shared>, u64)> {
        let replay::Loaded { mut log, history, graph, checkpoint_seq } =
            replay::load(&folder, &mut |_, _| {})?;
        let scrubs = erasure::pending(&log)?;
        if let Duty::Lead { replica, .. } = &duty {
            log.replica = Some(replica.clone());
        }
        let shared = Shared {
            folder,
            duty,
            log,
            history,
            last_seq: watch::Sender::new(graph.seq),
            committed: RwLock::new(Committed { graph, scrubs, ..Committed::default() }),
            presences: Mutex::default(),
            connector_names: RwLock::default(),
            stirred: Mutex::default(),
            stirrings: watch::Sender::new(0),
            scrub_attempts: watch::Sender::new(None),
            has_new_access: false.into(),
            undisturbed: Arc::default(),
        };
        Ok((shared.into(), checkpoint_seq))
    }
}

#[derive(Clone)]
pub struct Space {
    shared: Arc<Shared>,
    jobs: flume::Sender<Job>,
    /// When its last event was recorded before it was opened. None if it is new.
    pub last_ran: Option<Timestamp>,
}

impl Space {
    /// Brings the views up to date, and starts the writer.
    pub fn open(folder: &Path, commit_interval: Duration, duty: Duty) -> anyhow::Result<Space> {
        import::tidy(folder)?;
        let (shared, checkpoint_seq) = Shared::load(DiskPath::real(folder), duty)?;
        let graph = shared.committed.read().graph.clone();
        let last_ran = (graph.seq > 0).then_some(graph.recorded_at);
        let keeper = Keeper::new(shared.clone(), checkpoint_seq);
        let writer = Writer::new(shared.clone(), commit_interval)?;
        let (jobs, queue) = flume::bounded(QUEUED_JOBS_MAX);
        std::thread::Builder::new().name("writer".into()).spawn(move || {
            // A hub without its writer would look alive and store nothing. The log survives a crash.
            if catch_unwind(AssertUnwindSafe(|| writer.run(&queue, keeper))).is_err() {
                std::process::abort();
            }
            // A job that is left in the queue would keep its sender waiting for ever.
            queue.iter().for_each(drop);
        })?;
        Ok(Space { shared, jobs, last_ran })
    }

    /// A view of all that is durable now, for the hub's own work.
    pub fn read(&self) -> Reader {
        self.read_within(&Scope::everything())
    }

    pub fn read_within(&self, scope: &Scope) -> Reader {
        Reader::new(self.shared.clone(), scope.clone())
    }

    /// Answers once the change is durable and visible, with the ids of what was written.
    pub async fn execute(&self, command: Command, source: Source, cause: Cause) -> Outcome {
        self.order(Order { command, source, cause, actor: None }, None).await
    }

    /// For a command from outside, which can name only what its sender may see.
    pub async fn execute_for(
        &self,
        actor: Actor,
        command: Command,
        source: Source,
        cause: Cause,
    ) -> Outcome {
        self.order(Order { command, source, cause, actor: Some(actor) }, None).await
    }

    /// For a command that rests on a scene, which may show more than is committed. It is stored
    /// along with all of that, or not at all.
    pub async fn execute_after(&self, scene: &Scene, command: Command) -> Outcome {
        let (source, cause) = (Source::hub(), Cause::Timer(Text::default()));
        self.order(Order { command, source, cause, actor: None }, Some(scene.epoch())).await
    }

    /// All that has been decided, committed or not, once the lookout has seen it.
    pub async fn scene(&self) -> Option<Scene> {
        let (reply, answer) = oneshot::channel();
        self.jobs.send_async(Job::Look(reply)).await.ok()?;
        answer.await.ok()
    }

    /// Answers once all that came before the lookout is committed.
    pub async fn set_lookout(&self, lookout: Option<Box<dyn Lookout>>) {
        self.submit(|reply| Job::Lookout { lookout, reply }).await.await.ok();
    }

    /// Tells the graph how a connector's inputs stand.
    pub async fn set_link(&self, connector: &str, link: Link) {
        // A failure needs no handling: the writer keeps the link and tries again by itself.
        let job = |reply| Job::Link { connector: connector.into(), link, reply };
        self.submit(job).await.await.ok();
    }

    /// For a connector that no longer reads availability messages.
    pub async fn forget_availability(&self, connector: &str) -> Result<(), WriteError> {
        let job = |reply| Job::ForgetAvailability { connector: connector.into(), reply };
        self.submit(job).await.await.map(drop)
    }

    pub fn name_connectors(&self, names: HashMap<Text, Text>) {
        *self.shared.connector_names.write() = names;
    }

    pub fn connector_id(&self, name: &str) -> Option<Text> {
        let names = self.shared.connector_names.read();
        names.iter().find(|(_, own)| *own == name).map(|(id, _)| id.clone())
    }

    /// Holds the last durable `seq`, and wakes its reader when that moves.
    pub fn follow(&self) -> watch::Receiver<u64> {
        self.shared.last_seq.subscribe()
    }

    /// The time as the log keeps it: the clock's, unless that has gone back.
    pub fn now(&self) -> Timestamp {
        let last = self.shared.committed.read().graph.recorded_at;
        clock::now().max(last.plus(Duration::from_micros(1)))
    }

    /// Commits what is pending, writes a checkpoint and closes the files.
    pub async fn close(&self) -> Result<(), WriteError> {
        self.submit(Job::Stop).await.await.map(drop)
    }

    async fn order(&self, order: Order, epoch: Option<u64>) -> Outcome {
        self.submit(|reply| Job::Execute { order: order.into(), epoch, reply }).await.await
    }

    async fn submit(&self, job: impl FnOnce(oneshot::Sender<Outcome>) -> Job) -> Ticket {
        let (reply, answer) = oneshot::channel();
        // If the writer has stopped, the reply is dropped and the ticket says so.
        self.jobs.send_async(job(reply)).await.ok();
        Ticket(answer)
    }
}
