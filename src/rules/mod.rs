//! Rules: reactions to the present. A [`Lookout`] finds the changes that triggers wait for, and
//! an [`Engine`] turns those, and the passing of time, into firings.
//!
//! Invariant: nothing here reads a clock, writes to the log or sends anything. So the same code
//! serves the hub, a file's tests and a trial on the past.

mod armed;
mod effect;
mod engine;
mod file;
#[cfg(test)]
mod fuzz;
mod holds;
mod lookout;
mod reads;
mod rehearsal;
mod stage;
mod sun;
mod test;
mod thing;
mod timed;
mod trigger;
mod variables;
mod watch;

use std::time::Duration;

use chrono_tz::Tz;

pub use engine::{Clock, Decision, Engine};
pub use file::RuleFile;
pub use lookout::{Edge, Lookout};
pub use rehearsal::{Trial, try_on_past};
pub use sun::Location;

use crate::connector::file::Secrets;
use crate::model::Text;
use crate::space::PredicateSet;
use crate::template::Value;
use timed::Timed;
use watch::Watch;

/// What rules know of where the hub is.
#[derive(Clone, Copy)]
pub struct Whereabouts {
    pub zone: Tz,
    pub location: Option<Location>,
}

/// A rule file that has been read and checked.
pub struct Rule {
    /// The file's stem.
    pub name: Text,
    pub file: RuleFile,
    /// Changes when the file does, or a secret that it reads.
    pub digest: u64,
    pub secrets: Secrets,
    pub reads: PredicateSet,
    watches: Vec<Watch>,
    timed: Vec<Timed>,
    max_age: Duration,
    vars: Value,
    here: Whereabouts,
}
