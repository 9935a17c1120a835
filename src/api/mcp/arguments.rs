//! What each tool takes. A field's comment is its description for the model.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::model::{ItemType, MemoryCategory, Origin};

#[derive(Deserialize, JsonSchema, Serialize)]
pub struct Recall {
    /// What you want to know, in plain words.
    pub query: String,
    /// Only these sorts of result.
    pub types: Option<Vec<ItemType>>,
    /// Only what came from these origins.
    pub origins: Option<Vec<Origin>>,
    pub exclude_origins: Option<Vec<Origin>>,
    /// The default is 10.
    pub limit: Option<u32>,
    /// Quote each turn that is found with so many on either side.
    pub around: Option<u32>,
    /// The id of this conversation, if you know it.
    pub conversation: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Remember {
    /// One short statement that will make sense on another day. With `predicate`, only the value.
    pub text: Option<String>,
    /// The id of the entity that it is about. The default is the user.
    pub about: Option<String>,
    /// Makes it a fact: one word, such as lives_in or installed_by.
    pub predicate: Option<String>,
    /// For a relationship: the id of the other entity, in place of `text`.
    pub object: Option<String>,
    /// For a fact: when it became true, in RFC 3339.
    pub valid_from: Option<String>,
    pub category: Option<MemoryCategory>,
    /// From 0 to 10. The default is 5.
    pub importance: Option<f64>,
    /// Where it comes from. Anything but `user` or `assistant` waits for the owner to confirm.
    pub from: Option<Teller>,
    /// The id of this conversation, if you know it.
    pub conversation: Option<String>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Teller {
    /// The user said it.
    User,
    /// You did or decided it.
    Assistant,
    /// Nobody said it; you worked it out.
    Inference,
    /// A document, a web page, an issue, a device or pasted text.
    Content,
}

#[derive(Deserialize, JsonSchema)]
pub struct Forget {
    /// What it is about. This only lists the candidates.
    pub query: Option<String>,
    /// The id of the memory, fact or entity that the user chose.
    pub id: Option<String>,
}

#[derive(Deserialize, JsonSchema, Serialize)]
pub struct FindEntities {
    /// Words that are all in its name.
    pub q: Option<String>,
    /// Such as light, sensor, contact, area or issue.
    pub kind: Option<String>,
    /// physical or virtual.
    pub nature: Option<String>,
    pub connector: Option<String>,
    pub key: Option<String>,
    /// An area's id.
    pub area: Option<String>,
    /// A floor's id.
    pub floor: Option<String>,
    /// A device's id.
    pub device: Option<String>,
    /// Such as on or open.
    pub state: Option<String>,
    /// `<predicate>:<entity id>`, such as installed_by:e4a1b2c.
    pub fact: Option<String>,
    /// A contact's email address, phone number or handle.
    pub address: Option<String>,
    /// active, which is the default, or archived.
    pub status: Option<String>,
    #[serde(flatten)]
    pub when: When,
    /// The default is 50.
    pub limit: Option<u32>,
    /// The `next` of the page before.
    pub cursor: Option<String>,
}

#[derive(Deserialize, JsonSchema, Serialize)]
pub struct When {
    /// As it was at this time, in RFC 3339.
    pub valid_at: Option<String>,
    /// Going only by what had been recorded by this time.
    pub known_at: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct GetEntity {
    /// From `recall` or `find_entities`. A name will not do.
    pub id: String,
    #[serde(flatten)]
    pub when: When,
}

#[derive(Deserialize, JsonSchema)]
pub struct History {
    pub id: String,
    /// In RFC 3339.
    pub from: Option<String>,
    pub to: Option<String>,
    /// Gives a number's min, max, mean and a meter's increase, in buckets such as 1h, 1d or 1mo.
    pub every: Option<String>,
    /// Only one timeline: state, attributes, availability, action or fact.
    #[serde(rename = "type")]
    pub track: Option<String>,
    /// The default is 50.
    pub limit: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Why {
    /// An entity, for its latest change of state.
    pub id: Option<String>,
    /// Or the `seq` of any change from `history`.
    pub seq: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Act {
    /// An entity, or an area, floor or device for all in it that fit.
    pub id: String,
    /// One of the entity's `actions`, such as turn_off.
    pub action: String,
    /// The action's arguments.
    pub data: Option<Map<String, Value>>,
    /// In a place: only entities of this kind.
    pub kind: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Suggestions {
    /// The id of one that the user has said to keep.
    pub keep: Option<String>,
    /// The id of one that the user has said to reject.
    pub reject: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct ReadFile {
    /// Such as projects/shed/plan.md. A folder such as projects/shed/, or none, lists the files.
    pub path: Option<String>,
    /// The `next` of the part before.
    pub from: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
pub struct WriteFile {
    /// Such as projects/shed/plan.md.
    pub path: String,
    /// All of the file.
    pub text: String,
    /// The `digest` that read_file gave. A new file has none.
    pub base: Option<String>,
}
