//! The curator reads each turn of the user's and proposes what to keep. The graph decides.
//!
//! A quick pass needs no model. With one, that pass takes only what the user asked for, and a
//! thorough pass follows. Each has its position in the log, so an outage or a crash loses nothing.

mod dates;
mod extraction;
mod filing;
mod forgetting;
mod lexicon;
mod notes;
mod own_words;
mod statements;
#[cfg(test)]
mod tests;
mod tidy;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use chrono::NaiveTime;
use tokio::task::block_in_place;

pub use own_words::own_words;

use super::chat::Chat;
use super::{Memory, intent};
use crate::model::{Cause, Doubt, Source, Speaker};
use crate::space::{
    Actor, Command, Curation, Finding, Lesson, Party, PredicateSet, Reader, Scope, TurnView,
    Uncurated, first_moment,
};
use notes::{Note, Voice};

const TURNS_AT_ONCE: usize = 200;
const RETRY_FIRST: Duration = Duration::from_secs(2);
const RETRY_MAX: Duration = Duration::from_secs(120);

type RulesRead<'a> = &'a (dyn Fn() -> Arc<PredicateSet> + Sync);

impl Memory {
    /// Runs until the space stops.
    pub async fn curate(self: &Arc<Memory>, read_by_rules: RulesRead<'_>) {
        let thorough = async {
            if self.chat.is_some() {
                self.keep_passing(true, read_by_rules).await;
            }
        };
        let both = async { tokio::join!(self.keep_passing(false, read_by_rules), thorough) };
        self.stopping.run_until_cancelled(both).await;
    }

    async fn keep_passing(self: &Arc<Memory>, with_model: bool, read_by_rules: RulesRead<'_>) {
        let (mut stirrings, mut failures) = (self.space.follow_stirrings(), 0);
        loop {
            stirrings.mark_unchanged();
            let reader = self.space.read();
            // With no model, the quick pass also takes what a model that was there has left.
            let thoroughly = with_model || self.chat.is_none();
            let next =
                reader.uncurated(thoroughly, if with_model { 1 } else { TURNS_AT_ONCE }).next();
            let Some(batch) = next else {
                drop(reader);
                stirrings.changed().await.ok();
                continue;
            };
            let chat = self.chat.as_deref().filter(|_| with_model);
            match self.pass(reader, batch, (chat, thoroughly), read_by_rules).await {
                Ok(()) => failures = 0,
                Err(_) => {
                    tokio::time::sleep((RETRY_FIRST * 2_u32.pow(failures)).min(RETRY_MAX)).await;
                    failures = (failures + 1).min(10);
                }
            }
        }
    }

    async fn pass(
        self: &Arc<Memory>,
        reader: Reader,
        batch: Uncurated,
        (chat, thoroughly): (Option<&Chat>, bool),
        read_by_rules: RulesRead<'_>,
    ) -> Result<()> {
        let is_wanted = reader.memory_settings().curate && !batch.is_private;
        let turns =
            block_in_place(|| reader.turns_with_ids(if is_wanted { &batch.turns } else { &[] }))?;
        let (mut findings, mut through) = (Vec::new(), batch.turns[batch.turns.len() - 1]);
        for (number, turn) in turns.iter().enumerate() {
            let (voice, words) = (self.voice(&reader, &batch, turn), own_words(&turn.text));
            let topic = intent::to_forget(&words.sure).filter(|_| chat.is_none());
            // What is to be forgotten may be among the findings so far, which are committed first.
            if topic.is_some() && number > 0 {
                through = turns[number - 1].item;
                break;
            }
            let notes = match (chat, topic) {
                (Some(chat), _) => notes::by_model(chat, &reader, &words, &voice).await?,
                (None, Some(topic)) => self.unwanted(&reader, turn, topic).await?,
                (None, None) => block_in_place(|| {
                    notes::by_rules(&words, &voice, |it| thoroughly || it.is_requested)
                }),
            };
            findings.extend(notes.into_iter().filter_map(|note| self.finding(turn, note)));
        }
        let command =
            Command::Curate(Curation { entry: batch.entry, through, thoroughly, findings });
        let actor = Actor { scope: Scope::new([], false), read_by_rules: read_by_rules() };
        let (source, cause) = (Source::process("curator"), Cause::Timer("curator".into()));
        Ok(self.space.execute_for(actor, command, source, cause).await.map(drop)?)
    }

    fn voice(&self, reader: &Reader, batch: &Uncurated, turn: &TurnView) -> Voice {
        let speaker = turn.speaker.as_deref().filter(|_| !turn.is_narrow);
        let contact = speaker.and_then(|name| reader.contact_called(name));
        let prefix = turn.speaker.clone().filter(|_| batch.has_several_users && contact.is_none());
        let today = turn.at.utc().with_timezone(&self.zone).date_naive();
        Voice { party: contact.map_or(Party::User, Party::Known), prefix, today }
    }

    /// What came through a restricted scope can only be a memory.
    fn finding(&self, turn: &TurnView, Note { lesson, since, doubt }: Note) -> Option<Finding> {
        let steers = match &lesson {
            Lesson::Memory { text, .. } => filing::steers(text),
            Lesson::Fact { value, .. } => value.iter().any(|it| filing::steers(&it.to_string())),
            Lesson::Unwanted(_) => false,
        };
        let is_beyond = turn.is_narrow
            && matches!(&lesson, Lesson::Fact { subject, object, .. } if *subject != Party::User || object.is_some());
        let said = Source {
            agent: Some(turn.source.agent.clone().unwrap_or("curator".into())),
            ..turn.source.clone()
        };
        let said =
            said.with("role", &Speaker::User).with("turn", &turn.id).derived_from(&[turn.item]);
        let midnight = since.map(|day| first_moment(day.and_time(NaiveTime::MIN), self.zone));
        (!is_beyond).then(|| Finding {
            turn: turn.item,
            source: said,
            valid_from: midnight.map_or(turn.at, |midnight| midnight.min(turn.at)),
            doubt: doubt.or(steers.then_some(Doubt::Privileged)),
            lesson,
        })
    }
}
