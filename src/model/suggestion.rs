//! What waits for an owner to keep or reject it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Claim, Id, Rating, Timestamp, is_default};

/// A change to what is known, which is either made or held as a suggestion.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Proposal {
    Fact(Assertion),
    Retraction { fact: Id },
    Merge { entity: Id, into: Id },
    Forgetting { entity: Id },
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Assertion {
    pub claim: Claim,
    pub valid_from: Timestamp,
    /// The fact that it corrects.
    #[serde(default, skip_serializing_if = "is_default")]
    pub supersedes: Option<Id>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub rating: Option<Rating>,
}

impl Proposal {
    /// The entities and facts that it speaks of.
    pub fn ids(&self) -> impl Iterator<Item = Id> + use<> {
        let ids = match *self {
            Proposal::Fact(Assertion { ref claim, supersedes, .. }) => {
                [Some(claim.subject), claim.object, supersedes]
            }
            Proposal::Retraction { fact: id } | Proposal::Forgetting { entity: id } => {
                [Some(id), None, None]
            }
            Proposal::Merge { entity, into } => [Some(entity), Some(into), None],
        };
        ids.into_iter().flatten()
    }
}

/// Why a proposal waits.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Doubt {
    /// Nobody said or saw it.
    Inferred,
    /// It was drawn from content that anybody could have written.
    Untrusted,
    /// It would grant or steer something.
    Privileged,
    /// It goes against what is known.
    Contradiction,
    /// Two entities, or two memories, look like one.
    Duplicate,
    /// A memory's day has passed, or nothing has called for it in a year.
    Stale,
    /// The user asked for something to be forgotten, and may have meant this.
    Requested,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    #[default]
    Waiting,
    Kept,
    Rejected,
    /// The same thing was said outright.
    Overtaken,
}
