//! Short statements, each a fact about the user or about some entity.

use std::sync::Arc;

use super::command::invalid;
use super::{Correction, Draft, Graph, Refusal, gist};
use crate::model::{
    Assertion, Change, Claim, Doubt, Fact, Id, Json, MEMORY, MemoryCategory, Rating, Timestamp,
};

const TEXT_CHARS_MAX: usize = 10_000;
const IMPORTANCE_MAX: f64 = 10.0;

/// What is left out stays as it is.
#[derive(Default)]
pub struct MemoryEdit {
    pub text: Option<String>,
    pub category: Option<MemoryCategory>,
    pub importance: Option<f64>,
    pub pinned: Option<bool>,
    pub doubt: Option<Doubt>,
    /// For a new one. The default is now.
    pub valid_from: Option<Timestamp>,
}

impl MemoryEdit {
    fn over(&self, old: Rating) -> Rating {
        Rating {
            category: self.category.unwrap_or(old.category),
            importance: self.importance.unwrap_or(old.importance),
            pinned: self.pinned.unwrap_or(old.pinned),
        }
    }
}

pub(super) fn check_text(text: &str) -> Result<(), String> {
    match text.trim().chars().count() {
        0 => Err("must not be empty".into()),
        1..=TEXT_CHARS_MAX => Ok(()),
        _ => Err(format!("must not be longer than {TEXT_CHARS_MAX} characters")),
    }
}

impl Graph {
    /// Whether or not they hold.
    pub fn memories(&self) -> impl Iterator<Item = &Arc<Fact>> {
        self.index.memories.iter().filter_map(|(_, id)| self.fact(*id))
    }

    pub(super) fn memories_like(&self, claim: &Claim) -> impl Iterator<Item = &Arc<Fact>> {
        let digest = gist::digest(claim);
        let alike = self.index.memories.range((digest, Id::MIN)..=(digest, Id::MAX));
        alike.filter_map(|(_, id)| self.fact(*id))
    }
}

impl Draft<'_> {
    /// Saying it again gives the memory that is there.
    pub(super) fn remember(&mut self, about: Option<Id>, edit: MemoryEdit) -> Result<Id, Refusal> {
        let text = self.check_edit(&edit)?.ok_or_else(|| invalid("text")("is needed".into()))?;
        let subject = match about {
            Some(id) => self.find_remembered(id).map_err(|it| invalid("about")(it.to_string()))?.id,
            None => self.own_contact(),
        };
        let claim = Claim { value: Some(text), ..Claim::link(subject, MEMORY, None) };
        let rating = Some(edit.over(Rating::default()));
        let valid_from = edit.valid_from.unwrap_or(self.recorded_at);
        let assertion = Assertion { claim, valid_from, supersedes: None, rating };
        let written = self.state(assertion, edit.doubt)?;
        let memory = self.graph.fact(written).filter(|_| edit.doubt.is_none());
        if let Some(memory) = memory.filter(|memory| self.may_refile(memory)) {
            self.set_rating(written, edit.over(memory.rating(Timestamp::MAX)));
        }
        Ok(written)
    }

    /// New text supersedes the memory. How it is filed changes under the same id.
    pub(super) fn edit_memory(&mut self, id: Id, edit: MemoryEdit) -> Result<Id, Refusal> {
        let (memory, value) = (self.find_memory(id)?, self.check_edit(&edit)?);
        let (old, doubt) = (memory.rating(Timestamp::MAX), edit.doubt);
        if edit.over(old) != old && !self.may_refile(&memory) {
            return Err(Refusal::Forbidden("only an owner can file an owner's memory anew".into()));
        }
        self.set_rating(id, edit.over(old));
        self.correct(id, Correction { value, doubt, ..Correction::default() })
    }

    pub(super) fn delete_memory(&mut self, id: Id) -> Result<Id, Refusal> {
        self.find_memory(id)?;
        self.retract(id)
    }

    /// Those that the caller can see.
    pub(super) fn delete_memories(&mut self) -> Vec<Id> {
        let standing = self.graph.memories().filter(|it| self.find_fact(it.id).is_ok());
        let mut ids = Vec::from_iter(standing.map(|memory| memory.id));
        ids.sort();
        ids.iter().for_each(|fact| self.emit(Change::FactRetracted { fact: *fact }));
        ids
    }

    pub(super) fn set_rating(&mut self, fact: Id, rating: Rating) {
        if self.graph.fact(fact).is_some_and(|memory| memory.rating(Timestamp::MAX) != rating) {
            self.emit(Change::MemoryRated { fact, rating });
        }
    }

    fn may_refile(&self, memory: &Fact) -> bool {
        !self.is_agent() || memory.is_agents()
    }

    /// Gives its text as a fact's value.
    fn check_edit(&self, edit: &MemoryEdit) -> Result<Option<Json>, Refusal> {
        if edit.importance.is_some_and(|importance| !(0.0..=IMPORTANCE_MAX).contains(&importance)) {
            return Err(invalid("importance")(format!("must be from 0 to {IMPORTANCE_MAX}")));
        }
        if edit.pinned == Some(true) && self.is_agent() {
            return Err(Refusal::Forbidden("pinned: only an owner can pin a memory".into()));
        }
        let text = edit.text.as_deref().map(str::trim);
        text.map(check_text).transpose().map_err(invalid("text"))?;
        Ok(text.map(|text| Json::of(&text)))
    }

    fn find_memory(&self, id: Id) -> Result<Arc<Fact>, Refusal> {
        let found = self.find_fact(id).ok().filter(|fact| fact.claim.memory().is_some());
        found.ok_or_else(|| Refusal::NotFound(format!("there is no memory {id}")))
    }
}
