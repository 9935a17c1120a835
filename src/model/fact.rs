use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{AsOf, Id, Json, Source, Text, Timestamp};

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
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Fact {
    pub id: Id,
    pub claim: Claim,
    pub source: Arc<Source>,
    pub valid_from: Timestamp,
    pub recorded_at: Timestamp,
    pub ended: Option<Ending>,
    pub retracted_at: Option<Timestamp>,
}

/// An end that was learned after the fact was recorded.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub struct Ending {
    pub valid_to: Timestamp,
    pub recorded_at: Timestamp,
}

impl Fact {
    /// The end of its period, as far as was known then.
    pub fn valid_to(&self, known_at: Timestamp) -> Option<Timestamp> {
        let ended = self.ended.filter(|ending| ending.recorded_at <= known_at);
        ended.map(|ending| ending.valid_to).or(self.claim.valid_to)
    }

    pub fn holds(&self, as_of: AsOf) -> bool {
        self.recorded_at <= as_of.known_at
            && self.retracted_at.is_none_or(|at| at > as_of.known_at)
            && self.valid_from <= as_of.valid_at
            && self.valid_to(as_of.known_at).is_none_or(|end| as_of.valid_at < end)
    }
}
