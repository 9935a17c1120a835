//! What the curator has found. It speaks as an agent, so each finding is judged as an agent's is.

use super::handle::is_same_name;
use super::{Draft, MemoryEdit, Refusal, Statement};
use crate::model::{
    Change, Claim, Doubt, Id, Json, MemoryCategory, Proposal, Source, Text, Timestamp,
};

pub struct Finding {
    pub turn: Id,
    pub source: Source,
    pub valid_from: Timestamp,
    pub doubt: Option<Doubt>,
    pub lesson: Lesson,
}

#[derive(Debug, PartialEq)]
pub enum Lesson {
    Memory {
        about: Party,
        text: String,
        category: MemoryCategory,
        importance: f64,
    },
    Fact {
        subject: Party,
        predicate: Text,
        value: Option<Json>,
        object: Option<Party>,
    },
    /// The user may have meant this memory or fact, in asking for something to be forgotten.
    Unwanted(Id),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Party {
    User,
    Known(Id),
    Named { kind: Text, name: Text },
}

/// One pass over some turns of a conversation.
pub struct Curation {
    pub entry: Id,
    pub through: Id,
    /// No other pass follows.
    pub thoroughly: bool,
    pub findings: Vec<Finding>,
}

/// A memory that could go, why, and the one that says the same if there is one.
pub type Retirement = (Id, Doubt, Option<Id>);

impl Draft<'_> {
    /// A finding that is refused is dropped, and its turn can still be recalled.
    pub(super) fn curate(&mut self, Curation { entry, through, thoroughly, findings }: Curation) {
        let Some((_, conversation)) = self.graph.conversation_at(entry) else { return };
        let conversation = conversation.clone();
        for finding in findings.into_iter().filter(|it| conversation.position(it.turn).is_some()) {
            let source = finding.source.clone().into();
            self.on_behalf_of(source, |draft| draft.whole(|draft| draft.learn(finding))).ok();
        }
        self.emit(Change::Curated { entry, through, thoroughly });
    }

    fn learn(
        &mut self,
        Finding { turn, valid_from, doubt, lesson, .. }: Finding,
    ) -> Result<(), Refusal> {
        let valid_from = Some(valid_from.min(self.recorded_at));
        let written = match lesson {
            Lesson::Memory { about, text, category, importance } => {
                let (text, category, importance) = (Some(text), Some(category), Some(importance));
                let edit =
                    MemoryEdit { text, category, importance, pinned: None, doubt, valid_from };
                let about = self.party(about)?;
                self.remember(Some(about), edit)?
            }
            Lesson::Fact { subject, predicate, value, object } => {
                let (subject, object) = (self.party(subject)?, object.map(|it| self.party(it)));
                let claim =
                    Claim { value, ..Claim::link(subject, &predicate, object.transpose()?) };
                self.state_fact(Statement { claim, valid_from, doubt })?
            }
            Lesson::Unwanted(fact) => {
                self.find_fact(fact)?;
                return self
                    .propose(Proposal::Retraction { fact }, Some(Doubt::Requested))
                    .map(drop);
            }
        };
        // Erasing the fact has to find every turn that said it.
        if self.graph.fact(written).is_some_and(|fact| !fact.turns().any(|said| said == turn)) {
            let echo = Change::Echoed { fact: written, turn };
            self.on_behalf_of(Source::process("curator").into(), |draft| draft.emit(echo));
        }
        Ok(())
    }

    /// A name that two entities have means neither. A forgotten entity is not made again.
    fn party(&mut self, party: Party) -> Result<Id, Refusal> {
        let (kind, name) = match party {
            Party::User => return Ok(self.own_contact()),
            Party::Known(id) => return Ok(id),
            Party::Named { kind, name } => (kind, name),
        };
        let named = self.graph.entities(Id::MIN).filter(|it| is_same_name(it.name(), &name));
        let mut found = Vec::from_iter(named.filter(|it| it.is_active() || it.forgotten));
        if found.len() > 1 {
            found.retain(|entity| entity.kind() == kind);
        }
        match found[..] {
            [] => self.create_entity(&kind, &name, &Default::default(), Default::default()),
            [only] => Ok(only.id),
            _ => Err(Refusal::Conflict(format!("several entities are called {name:?}"))),
        }
    }

    /// Gives the suggestions that were made.
    pub(super) fn propose_retiring(&mut self, all: Vec<Retirement>) -> Vec<Id> {
        let mut made = Vec::new();
        for (fact, doubt, same) in all {
            let (next, source) = (self.next_id(), Source::process("tidying"));
            let grounds = Vec::from_iter([fact].into_iter().chain(same));
            if grounds.iter().all(|id| self.find_fact(*id).is_ok()) {
                self.point_out(Proposal::Retraction { fact }, doubt, source.derived_from(&grounds));
            }
            made.extend(self.graph.suggestion(next).map(|it| it.id));
        }
        made
    }
}
