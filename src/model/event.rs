use std::sync::Arc;

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    Absence, ArchiveReason, Assertion, Cause, Claim, ConversationSettings, Cover, Description,
    Doubt, Helper, Id, Json, MemorySettings, Nature, Notice, Outcome, Part, Passage, Predicate,
    Proposal, Rating, RecordType, Source, State, Summary, Text, Timestamp, Turn, Verdict,
    is_default,
};

/// One entry of the log.
#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub seq: u64,
    pub recorded_at: Timestamp,
    pub valid_at: Timestamp,
    pub source: Arc<Source>,
    pub cause: Cause,
    pub change: Change,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Created {
        entity: Id,
        kind: Text,
        name: Text,
    },
    /// The entity is known by this handle, which no other entity has from now on.
    Identified {
        entity: Id,
        handle: Text,
    },
    Unidentified {
        entity: Id,
        handle: Text,
    },
    /// All that is said of the entity is read as said of the other, at every time.
    Merged {
        entity: Id,
        into: Id,
    },
    Unmerged {
        entity: Id,
    },
    /// A person vouches for it.
    Verified {
        entity: Id,
    },
    /// A connector feeds the entity under this key.
    Bound {
        entity: Id,
        connector: Text,
        key: Text,
        #[serde(default, skip_serializing_if = "is_default")]
        mirrored: bool,
    },
    /// The connector has stopped feeding it, and another goes on.
    Unbound {
        entity: Id,
        connector: Text,
        key: Text,
    },
    /// The entity takes on the present and the history of another.
    Replaced {
        entity: Id,
        with: Id,
    },
    /// What the entity's source says about it.
    Described {
        entity: Id,
        description: Box<Description>,
    },
    /// The user's own name for it; none goes back to the source's.
    Renamed {
        entity: Id,
        name: Option<Text>,
    },
    HelperConfigured {
        entity: Id,
        helper: Box<Helper>,
    },
    State {
        entity: Id,
        state: State,
        #[serde(default, skip_serializing_if = "is_default")]
        flags: Flags,
    },
    /// All of the attributes, so that no event depends on an earlier one.
    Attributes {
        entity: Id,
        attributes: Json,
        #[serde(default, skip_serializing_if = "is_default")]
        flags: Flags,
    },
    /// Every reason that it is unavailable; it is available when there is none.
    Availability {
        entity: Id,
        absences: Vec<Absence>,
        #[serde(default, skip_serializing_if = "is_default")]
        flags: Flags,
    },
    Archived {
        entity: Id,
        reason: ArchiveReason,
    },
    Returned {
        entity: Id,
    },
    Forgotten {
        entity: Id,
    },
    Restored {
        entity: Id,
    },
    /// The fact holds from the event's `valid_at`.
    FactAsserted {
        fact: Id,
        claim: Box<Claim>,
        /// The fact that it corrects, which has just been retracted.
        #[serde(default, skip_serializing_if = "is_default")]
        supersedes: Option<Id>,
    },
    /// The fact was true, until the event's `valid_at`.
    FactEnded {
        fact: Id,
    },
    /// The fact was never true.
    FactRetracted {
        fact: Id,
    },
    FactVerified {
        fact: Id,
    },
    MemoryRated {
        fact: Id,
        rating: Rating,
    },
    /// The date that the fact holds has had its reminder for this occurrence.
    Reminded {
        fact: Id,
        due: NaiveDate,
    },
    Suggested {
        suggestion: Id,
        proposal: Box<Proposal>,
        reason: Doubt,
    },
    Resolved {
        suggestion: Id,
        verdict: Verdict,
        /// The fact or entity that came of it.
        #[serde(default, skip_serializing_if = "is_default")]
        outcome: Option<Id>,
    },
    PredicateDeclared {
        predicate: Text,
        declaration: Predicate,
    },
    /// None removes the user's definition.
    RecordTypeDefined {
        kind: Text,
        definition: Option<RecordType>,
    },
    ConversationSet {
        /// The same each time, so that an erasure need not spell out the conversation's own id.
        entry: Id,
        conversation: Text,
        settings: Box<ConversationSettings>,
    },
    /// It was said at the event's `valid_at`, in the conversation that has this entry.
    TurnSaid {
        turn: Id,
        entry: Id,
        said: Box<Turn>,
    },
    /// The curator has seen a conversation up to this turn. What it found comes just before.
    Curated {
        entry: Id,
        through: Id,
        /// No pass with a language model is still to come.
        thoroughly: bool,
    },
    /// A later turn says the same as the fact.
    Echoed {
        fact: Id,
        turn: Id,
    },
    DocumentAdded {
        document: Id,
        cover: Box<Cover>,
    },
    PassageRead {
        document: Id,
        passage: Id,
        read: Box<Passage>,
    },
    /// How often each entity or fact has been recalled since the last such event.
    Recalled {
        uses: Vec<(Id, u32)>,
    },
    MemoryConfigured {
        settings: Box<MemorySettings>,
    },
    /// A Markdown file. Its text is not logged, and it has no digest once it has gone.
    FileChanged {
        path: Text,
        digest: Option<Text>,
        by_hand: bool,
    },
    /// No event about these is left before this one.
    Erased {
        items: Vec<Id>,
        /// Earlier notifications had dropped out of the list, and the room that this makes does
        /// not bring them back in a replay.
        #[serde(default, skip_serializing_if = "is_default")]
        oldest_notification: Option<Id>,
        /// Entities that stay, and whose source named an erased conversation.
        #[serde(default, skip_serializing_if = "is_default")]
        unsourced: Vec<Id>,
    },
    /// What the readings of the hour from the event's `valid_at` came to. They are about to be dropped.
    Summarised {
        entity: Id,
        summary: Box<Summary>,
    },
    /// A retention rule has dropped old readings of so many entities.
    Thinned {
        entities: usize,
    },
    /// The log was salvaged from a damaged one, and these ranges of it were lost.
    Salvaged {
        lost: Vec<(u64, u64)>,
    },
    KindTagged {
        kind: Text,
        nature: Nature,
    },
    /// Part of a connector's source went offline or came back.
    Reachability {
        connector: Text,
        part: Part,
        online: bool,
    },
    /// Is durable before anything is sent.
    ActionRequested {
        entity: Id,
        action: Id,
        name: Text,
        data: Json,
    },
    ActionSent {
        entity: Id,
        action: Id,
    },
    ActionEnded {
        entity: Id,
        action: Id,
        outcome: Outcome,
        #[serde(default, skip_serializing_if = "is_default")]
        reason: Option<Text>,
    },
    /// Its effects follow it, with the firing as their cause.
    RuleFired {
        firing: Id,
        rule: Text,
        because: Text,
        /// The entity that set it off, and the `seq` of its change.
        #[serde(default, skip_serializing_if = "is_default")]
        entity: Option<Id>,
        #[serde(default, skip_serializing_if = "is_default")]
        trigger: Option<u64>,
        /// How many firings in a row led to that change.
        #[serde(default, skip_serializing_if = "is_default")]
        depth: u8,
    },
    EffectFailed {
        rule: Text,
        reason: Text,
    },
    Notified {
        notification: Id,
        notice: Box<Notice>,
    },
    Dismissed {
        notification: Id,
    },
}

/// The separate timelines in an entity's history.
#[derive(
    Clone, Copy, Debug, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize, ToSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Track {
    State,
    Attributes,
    Availability,
    /// Everything else that happens to the entity itself: made, renamed, archived and so on.
    Entity,
    Action,
    /// The rules that it set off.
    Rule,
    /// The hours whose readings have been dropped.
    Summary,
    /// Facts at either end of which it is. The graph has these, so they are not stored apart.
    Fact,
}

impl Track {
    pub const STORED: [Track; 7] = {
        use Track::{Action, Attributes, Availability, Entity, Rule, State, Summary};
        [State, Attributes, Availability, Entity, Action, Rule, Summary]
    };
}

impl Change {
    /// The entity that this changes, and the timeline that it goes on.
    pub fn track(&self) -> Option<(Id, Track)> {
        match self {
            Change::State { entity, .. } => Some((*entity, Track::State)),
            Change::Attributes { entity, .. } => Some((*entity, Track::Attributes)),
            Change::Availability { entity, .. } => Some((*entity, Track::Availability)),
            Change::Created { entity, .. }
            | Change::Identified { entity, .. }
            | Change::Unidentified { entity, .. }
            | Change::Merged { entity, .. }
            | Change::Unmerged { entity }
            | Change::Verified { entity }
            | Change::Bound { entity, .. }
            | Change::Unbound { entity, .. }
            | Change::Replaced { entity, .. }
            | Change::Described { entity, .. }
            | Change::Renamed { entity, .. }
            | Change::HelperConfigured { entity, .. }
            | Change::Archived { entity, .. }
            | Change::Returned { entity }
            | Change::Forgotten { entity }
            | Change::Restored { entity } => Some((*entity, Track::Entity)),
            Change::ActionRequested { entity, .. }
            | Change::ActionSent { entity, .. }
            | Change::ActionEnded { entity, .. } => Some((*entity, Track::Action)),
            Change::RuleFired { entity, .. } => entity.map(|entity| (entity, Track::Rule)),
            Change::Summarised { entity, .. } => Some((*entity, Track::Summary)),
            Change::FactAsserted { .. }
            | Change::FactEnded { .. }
            | Change::FactRetracted { .. }
            | Change::FactVerified { .. }
            | Change::MemoryRated { .. }
            | Change::Reminded { .. }
            | Change::Suggested { .. }
            | Change::Resolved { .. }
            | Change::PredicateDeclared { .. }
            | Change::RecordTypeDefined { .. }
            | Change::ConversationSet { .. }
            | Change::TurnSaid { .. }
            | Change::Curated { .. }
            | Change::Echoed { .. }
            | Change::DocumentAdded { .. }
            | Change::PassageRead { .. }
            | Change::Recalled { .. }
            | Change::MemoryConfigured { .. }
            | Change::FileChanged { .. }
            | Change::Erased { .. }
            | Change::Thinned { .. }
            | Change::Salvaged { .. }
            | Change::KindTagged { .. }
            | Change::Reachability { .. }
            | Change::EffectFailed { .. }
            | Change::Notified { .. }
            | Change::Dismissed { .. } => None,
        }
    }

    /// The fact that this states or changes.
    pub fn fact(&self) -> Option<Id> {
        match self {
            Change::FactAsserted { fact, .. }
            | Change::FactEnded { fact }
            | Change::FactRetracted { fact }
            | Change::FactVerified { fact }
            | Change::MemoryRated { fact, .. }
            | Change::Echoed { fact, .. }
            | Change::Reminded { fact, .. } => Some(*fact),
            _ => None,
        }
    }

    /// The entity, fact, suggestion, conversation, turn or document whose story this is part of.
    pub fn item(&self) -> Option<Id> {
        match self {
            Change::Suggested { suggestion, .. } | Change::Resolved { suggestion, .. } => {
                Some(*suggestion)
            }
            Change::ConversationSet { entry: item, .. }
            | Change::Curated { entry: item, .. }
            | Change::TurnSaid { turn: item, .. }
            | Change::DocumentAdded { document: item, .. }
            | Change::PassageRead { document: item, .. } => Some(*item),
            _ => self.fact().or(self.track().map(|(entity, _)| entity)),
        }
    }

    /// The action that this is a step of.
    pub fn action(&self) -> Option<Id> {
        match self {
            Change::ActionRequested { action, .. }
            | Change::ActionSent { action, .. }
            | Change::ActionEnded { action, .. } => Some(*action),
            _ => None,
        }
    }

    /// What the change puts on its timeline.
    pub fn value(&self) -> Json {
        match self {
            Change::State { state, .. } => Json::of(state),
            Change::Attributes { attributes, .. } => attributes.clone(),
            Change::Availability { absences, .. } => Json::of(absences),
            Change::Summarised { summary, .. } => Json::of(summary),
            _ => Json::of(self),
        }
    }

    /// Roughly how much memory it takes.
    pub fn bytes(&self) -> usize {
        let text = match self {
            Change::State { state: State::Text(text), .. } => text,
            Change::Attributes { attributes, .. } => attributes.text(),
            Change::FactAsserted { claim, .. } => claim.value.as_ref().map_or("", Json::text),
            Change::Described { description, .. } => &description.name,
            Change::ActionRequested { data, .. } => data.text(),
            Change::Notified { notice, .. } => &notice.message,
            Change::TurnSaid { said, .. } => &said.text,
            Change::PassageRead { read, .. } => &read.text,
            Change::Suggested { proposal, .. } => match &**proposal {
                Proposal::Fact(Assertion { claim, .. }) => {
                    claim.value.as_ref().map_or("", Json::text)
                }
                _ => "",
            },
            _ => "",
        };
        size_of::<Event>() + text.len()
    }

    pub fn flags(&self) -> Flags {
        match self {
            Change::State { flags, .. }
            | Change::Attributes { flags, .. }
            | Change::Availability { flags, .. } => *flags,
            _ => Flags::default(),
        }
    }
}

/// Something that a reader of a value should know about it.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Flag {
    /// It happened, like a press, and would be logged again if it repeated.
    Occurrence,
    /// It came from a retained message, so its age is unknown.
    Retained,
    /// It fills in the past and left the present alone.
    Late,
    /// The present value, said again to close off late data.
    Restated,
    /// The device's time was not believable, so the time of receipt stands in.
    Clock,
    /// An action was sent, and the device is taken to have obeyed.
    Assumed,
    /// It was waiting when the hub began to listen, so it may be old.
    Backlog,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Hash, PartialEq, Serialize)]
#[serde(from = "Vec<Flag>", into = "Vec<Flag>")]
pub struct Flags(pub u8);

impl Flags {
    pub fn has(self, flag: Flag) -> bool {
        self.0 & 1 << flag as u8 != 0
    }

    pub fn with(self, flag: Flag) -> Flags {
        Flags(self.0 | 1 << flag as u8)
    }

    pub fn with_if(self, flag: Flag, condition: bool) -> Flags {
        if condition { self.with(flag) } else { self }
    }
}

impl From<Vec<Flag>> for Flags {
    fn from(flags: Vec<Flag>) -> Flags {
        flags.into_iter().fold(Flags::default(), Flags::with)
    }
}

impl From<Flags> for Vec<Flag> {
    fn from(flags: Flags) -> Vec<Flag> {
        use Flag::{Assumed, Backlog, Clock, Late, Occurrence, Restated, Retained};
        let all = [Occurrence, Retained, Late, Restated, Clock, Assumed, Backlog];
        all.into_iter().filter(|flag| flags.has(*flag)).collect()
    }
}
