use std::fmt;
use std::str::FromStr;

use compact_str::ToCompactString;
use serde::{Deserialize, Serialize, Serializer};
use utoipa::ToSchema;

use super::{Text, Timestamp};

const SCATTER_BITS: u32 = 20;

/// Names an entity, a fact or anything else for good. Ids sort in the order of their making.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, ToSchema)]
#[serde(try_from = "Text")]
#[schema(value_type = String)]
pub struct Id(pub u64);

impl Id {
    pub const MIN: Id = Id(0);
    pub const MAX: Id = Id(u64::MAX);

    /// The last event that can make anything.
    pub const SEQ_MAX: u64 = u64::MAX >> SCATTER_BITS;

    /// The id of what the event `seq` makes. The low bits are scattered, so that a mistyped id,
    /// or one from another log, names nothing.
    pub fn mint(seq: u64, recorded_at: Timestamp) -> Id {
        let scatter = xxhash_rust::xxh3::xxh3_64_with_seed(&recorded_at.0.to_le_bytes(), seq);
        Id(seq << SCATTER_BITS | scatter >> (64 - SCATTER_BITS))
    }

    pub fn parse(text: &str) -> Option<Id> {
        u64::from_str_radix(text.strip_prefix('e')?, 16).ok().map(Id)
    }

    /// The event that made it.
    pub fn seq(self) -> u64 {
        self.0 >> SCATTER_BITS
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "e{:x}", self.0)
    }
}

impl FromStr for Id {
    type Err = String;

    fn from_str(text: &str) -> Result<Id, String> {
        Id::parse(text).ok_or_else(|| format!("{text:?} is not an id"))
    }
}

impl TryFrom<Text> for Id {
    type Error = String;

    fn try_from(text: Text) -> Result<Id, String> {
        text.parse()
    }
}

impl Serialize for Id {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.to_compact_string())
    }
}
