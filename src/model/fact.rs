use std::sync::Arc;

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{AsOf, Id, Json, MEMORY, Rating, Source, Text, Timestamp, is_default};

/// What a fact says. With neither a value nor an object, it says that there is none.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Claim {
    pub subject: Id,
    pub predicate: Text,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<Json>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub object: Option<Id>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub valid_to: Option<Timestamp>,
}

impl Claim {
    pub fn link(subject: Id, predicate: &str, object: Option<Id>) -> Claim {
        Claim { subject, predicate: predicate.into(), value: None, object, valid_to: None }
    }

    pub fn ends(&self) -> impl Iterator<Item = Id> + use<> {
        [self.subject].into_iter().chain(self.object)
    }

    /// Its sentence, if it is a memory.
    pub fn memory(&self) -> Option<String> {
        self.value.as_ref().filter(|_| self.predicate == MEMORY)?.parse().ok()
    }
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Fact {
    pub id: Id,
    pub claim: Claim,
    pub source: Arc<Source>,
    pub valid_from: Timestamp,
    pub recorded_at: Timestamp,
    /// Most facts have none, and so take no room for it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub marks: Option<Box<Marks>>,
}

/// All that a fact has gathered besides its claim.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Marks {
    /// The fact that it corrects.
    pub supersedes: Option<Id>,
    /// An end that was learned after it was recorded.
    pub ended: Option<Mark>,
    pub retracted: Option<Mark>,
    pub verified_at: Option<Timestamp>,
    /// A memory's, each with when it was recorded.
    pub ratings: Vec<(Timestamp, Rating)>,
    /// The occurrences of a date that have had their reminder.
    pub reminded: Vec<NaiveDate>,
    /// The turns that said it again.
    pub echoes: Vec<Id>,
}

/// The event that did something to a fact.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub struct Mark {
    pub seq: u64,
    pub valid_at: Timestamp,
    pub recorded_at: Timestamp,
}

impl Fact {
    pub fn marks(&self) -> &Marks {
        static NONE: Marks = Marks {
            supersedes: None,
            ended: None,
            retracted: None,
            verified_at: None,
            ratings: Vec::new(),
            reminded: Vec::new(),
            echoes: Vec::new(),
        };
        self.marks.as_deref().unwrap_or(&NONE)
    }

    /// What it was derived from or repeated in. Not all of these need be turns.
    pub fn turns(&self) -> impl Iterator<Item = Id> {
        self.source.grounds().chain(self.marks().echoes.iter().copied())
    }

    pub fn is_ended(&self) -> bool {
        self.marks().ended.is_some()
    }

    pub fn is_retracted(&self) -> bool {
        self.marks().retracted.is_some()
    }

    /// The end of its period, as far as was known then.
    pub fn valid_to(&self, known_at: Timestamp) -> Option<Timestamp> {
        let ended = self.marks().ended.filter(|ending| ending.recorded_at <= known_at);
        ended.map(|ending| ending.valid_at).or(self.claim.valid_to)
    }

    /// It had been recorded by then, and not yet retracted.
    pub fn is_believed(&self, known_at: Timestamp) -> bool {
        self.recorded_at <= known_at
            && self.marks().retracted.is_none_or(|retraction| retraction.recorded_at > known_at)
    }

    pub fn holds(&self, as_of: AsOf) -> bool {
        self.is_believed(as_of.known_at)
            && self.valid_from <= as_of.valid_at
            && self.valid_to(as_of.known_at).is_none_or(|end| as_of.valid_at < end)
    }

    pub fn rating(&self, known_at: Timestamp) -> Rating {
        let known = self.marks().ratings.iter().rfind(|(at, _)| *at <= known_at);
        known.map(|(_, rating)| *rating).unwrap_or_default()
    }

    /// An agent wrote it, and no owner has made it their own.
    pub fn is_agents(&self) -> bool {
        self.source.agent.is_some()
            && self.marks().verified_at.is_none()
            && !self.rating(Timestamp::MAX).pinned
    }
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cardinality {
    /// Of the facts that cover a time, only the one that began last holds.
    One,
    #[default]
    Many,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Predicate {
    pub cardinality: Cardinality,
    /// Its facts grant or steer something, so an agent can only suggest them.
    pub privileged: bool,
}
