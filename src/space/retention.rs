//! Applying retention rules: the statistics of old hours are logged, and then their readings dropped.

use std::time::Duration;

use chrono_tz::Tz;
use tokio::task::block_in_place;

use super::job::Job;
use super::{Command, Reader, Space, WriteError};
use crate::graph::Thinning;
use crate::model::{Cause, Entity, Id, Source, Summary, Text, Timestamp};

const SUMMARIES_PER_COMMIT: usize = 5_000;

/// It is for the entities that fit all that it names, and no rule before it.
#[derive(Clone)]
pub struct Retention {
    pub connector: Option<Text>,
    pub kind: Option<Text>,
    /// None is for ever.
    pub keep: Option<Duration>,
    /// Numbers leave their hourly statistics behind.
    pub summarises: bool,
}

impl Retention {
    pub(super) fn covers(&self, entity: &Entity, reader: &Reader) -> bool {
        let own = entity.binding().map(|it| &it.connector).or(entity.made_by.as_ref());
        let is_fed_by =
            |name: &Text| own.is_some_and(|id| id == name || reader.connector_name(id) == *name);
        self.kind.as_ref().is_none_or(|kind| entity.kind() == kind)
            && self.connector.as_ref().is_none_or(is_fed_by)
    }
}

impl Space {
    /// Answers once the readings have left the disk, with how many entities had any to lose.
    pub async fn thin(&self, rules: &[Retention], zone: Tz) -> Result<usize, WriteError> {
        let _alone = self.shared.undisturbed.write().await;
        let (reader, mut hours) = (self.read(), Vec::new());
        let mut thinning = Thinning::through(reader.seq());
        for old in block_in_place(|| reader.old_readings(rules, zone))? {
            let mut from = None;
            while let Some(next) =
                block_in_place(|| reader.summarise(&old, from, zone, &mut hours))?
            {
                from = Some(next);
                if hours.len() >= SUMMARIES_PER_COMMIT {
                    self.log_summaries(std::mem::take(&mut hours)).await?;
                }
            }
            block_in_place(|| reader.cut(&old, &mut thinning))?;
        }
        self.log_summaries(hours).await?;
        let entities = thinning.cuts.len();
        if entities > 0 {
            self.submit(|reply| Job::Thin { thinning, reply }).await.await?;
            self.until_erased().await?;
        }
        Ok(entities)
    }

    async fn log_summaries(&self, hours: Vec<(Id, Timestamp, Summary)>) -> Result<(), WriteError> {
        let (source, cause) = stamp();
        self.execute(Command::Summarise(hours), source, cause).await.map(drop)
    }
}

pub(super) fn stamp() -> (Source, Cause) {
    (Source::process("retention"), Cause::Timer("keep".into()))
}
