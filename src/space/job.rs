//! What the writer can be asked.

use std::sync::Arc;

use tokio::sync::oneshot;

use super::feed::{FeedState, Handover};
use super::{Lookout, Outcome, Record, Scene};
use crate::graph::{Actor, Command, Link, Target, Thinning};
use crate::model::{Cause, Source, Text};

pub(super) type Reply = oneshot::Sender<Outcome>;

pub(super) struct Order {
    pub command: Command,
    pub source: Source,
    pub cause: Cause,
    pub actor: Option<Actor>,
}

pub(super) enum Job {
    Execute {
        order: Box<Order>,
        epoch: Option<u64>,
        reply: Reply,
    },
    Erase {
        target: Target,
        source: Source,
        cause: Cause,
        reply: Reply,
    },
    Thin {
        thinning: Thinning,
        reply: Reply,
    },
    /// Sets an operational value, or deletes it.
    Keep {
        key: String,
        value: Option<Vec<u8>>,
        reply: Reply,
    },
    Lookout {
        lookout: Option<Box<dyn Lookout>>,
        reply: Reply,
    },
    Feed {
        feed: Arc<FeedState>,
        handover: Handover,
        reply: Reply,
    },
    Link {
        connector: Text,
        link: Link,
        reply: Reply,
    },
    ForgetAvailability {
        connector: Text,
        reply: Reply,
    },
    /// A leader's commits, for a follower.
    Apply {
        record: Record,
        reply: Reply,
    },
    Look(oneshot::Sender<Scene>),
    Stop(Reply),
}
