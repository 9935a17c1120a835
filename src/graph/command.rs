//! What a user can ask of the graph.

use std::collections::BTreeMap;

use chrono_tz::Tz;

use super::{
    Actor, ConversationEdit, Curation, Dispatch, Draft, FileState, Firing, MemoryEdit, NewTurn,
    Object, Retirement, Step, Values,
};
use crate::model::{
    Ability, Addresses, Cardinality, Change, Claim, Cover, Doubt, Helper, Id, Json, Nature,
    Passage, RecordType, Summary, Text, Timestamp,
};

pub enum Command {
    Create {
        kind: Text,
        name: Text,
        addresses: Addresses,
        edit: Edit,
    },
    Edit(Id, Edit),
    Forget(Id),
    Restore(Id),
    CreateHelper {
        name: Text,
        edit: HelperEdit,
        zone: Tz,
    },
    EditHelper {
        entity: Id,
        edit: HelperEdit,
        zone: Tz,
    },
    /// Logs actions, so that they may be sent.
    Act(Vec<Step>, Tz),
    /// What came of sending each of them.
    Dispatched(Vec<(Id, Dispatch)>),
    Replace {
        old: Id,
        new: Id,
    },
    Merge {
        entity: Id,
        into: Id,
    },
    Unmerge(Id),
    VerifyEntity(Id),
    AddAddresses(Id, Addresses),
    RemoveAddress(Id, String),
    State(Statement),
    Correct(Id, Correction),
    Retract(Id),
    VerifyFact(Id),
    Declare {
        predicate: Text,
        cardinality: Cardinality,
        privileged: Option<bool>,
    },
    Keep(Id),
    Reject(Id),
    /// A memory about an entity, or else about the user.
    Remember(Option<Id>, MemoryEdit),
    EditMemory(Id, MemoryEdit),
    DeleteMemory(Id),
    DeleteMemories,
    DefineRecordType(Text, Option<RecordType>),
    CreateRecord {
        kind: Text,
        name: Text,
        values: Values,
        edit: Edit,
    },
    EditRecord(Id, Values, Edit),
    /// Gives the reminders that are due.
    Remind(Tz),
    SetConversation(Text, ConversationEdit),
    AddTurns(Text, Vec<NewTurn>),
    AddDocument(Cover, Vec<Passage>),
    Curate(Curation),
    ProposeRetiring(Vec<Retirement>),
    CountUses(Vec<(Id, u32)>),
    /// The settings that are to change.
    ConfigureMemory(Object),
    NoteFiles {
        files: Vec<FileState>,
        by_hand: bool,
    },
    /// Logs what rules have decided, so that their actions may be sent.
    Fire(Vec<Firing<Step>>, Tz),
    Dismiss(Id),
    TagKind(Text, Nature),
    /// The actions that each of a connector's mappings has, by the mapping's id.
    Offer(Text, BTreeMap<Text, Vec<Ability>>),
    /// Archives all that a connector fed.
    RemoveConnector(Text),
    /// Logs the statistics of hours, each by its entity and its start.
    Summarise(Vec<(Id, Timestamp, Summary)>),
}

/// A field of an edit: left alone, cleared or set.
pub type Setting<T> = Option<Option<T>>;

#[derive(Default)]
pub struct Edit {
    pub name: Setting<Text>,
    pub area: Setting<Id>,
    pub floor: Setting<Id>,
    pub device: Setting<Id>,
}

pub struct Statement {
    pub claim: Claim,
    /// The default is now.
    pub valid_from: Option<Timestamp>,
    /// Whoever says it is not sure of it.
    pub doubt: Option<Doubt>,
}

/// What is left out stays as it is.
#[derive(Default)]
pub struct Correction {
    pub value: Option<Json>,
    pub object: Option<Id>,
    pub valid_from: Option<Timestamp>,
    pub valid_to: Setting<Timestamp>,
    pub doubt: Option<Doubt>,
}

/// Gives the new rules from the old ones, of which a new helper has none.
type RuleChange = Box<dyn FnOnce(Option<&Helper>) -> Result<Helper, String> + Send>;

pub struct HelperEdit {
    pub rules: RuleChange,
    pub unit: Setting<Text>,
    pub device_group: Setting<Text>,
    pub entity: Edit,
}

/// Why nothing was changed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Conflict(String),
    #[error("{0}")]
    Forbidden(String),
}

impl Draft<'_> {
    /// Decides a command whole or not at all, and gives the ids of what it wrote. A change that has
    /// to wait gives its suggestion's.
    pub fn execute(&mut self, command: Command, actor: Option<Actor>) -> Result<Vec<Id>, Refusal> {
        self.actor = actor;
        self.whole(|draft| draft.decide(command))
    }

    fn decide(&mut self, command: Command) -> Result<Vec<Id>, Refusal> {
        let (one, none) = (|id| vec![id], |()| Vec::new());
        match command {
            Command::Create { kind, name, addresses, edit } => {
                self.create_entity(&kind, &name, &addresses, edit).map(one)
            }
            Command::Edit(entity, edit) => self.change(entity, edit).map(one),
            Command::Forget(entity) => self.forget(entity).map(one),
            Command::Restore(entity) => self.set_forgotten(entity, false).map(one),
            Command::CreateHelper { name, edit, zone } => {
                self.create_helper(&name, edit, zone).map(one)
            }
            Command::EditHelper { entity, edit, zone } => {
                self.edit_helper(entity, edit, zone).map(one)
            }
            Command::Act(steps, zone) => self.request(steps, zone),
            Command::Dispatched(all) => {
                all.into_iter().for_each(|(action, dispatch)| self.dispatched(action, dispatch));
                Ok(Vec::new())
            }
            Command::Offer(connector, offers) => {
                self.offer(&connector, &offers);
                Ok(Vec::new())
            }
            Command::Replace { old, new } => self.replace(old, new).map(one),
            Command::Merge { entity, into } => self.propose_merge(entity, into).map(one),
            Command::Unmerge(entity) => self.unmerge(entity).map(one),
            Command::VerifyEntity(entity) => self.verify_entity(entity).map(one),
            Command::AddAddresses(contact, new) => self.add_addresses(contact, &new).map(one),
            Command::RemoveAddress(contact, old) => self.remove_address(contact, &old).map(one),
            Command::State(statement) => self.state_fact(statement).map(one),
            Command::Correct(fact, correction) => self.correct(fact, correction).map(one),
            Command::Retract(fact) => self.retract(fact).map(one),
            Command::VerifyFact(fact) => self.verify_fact(fact).map(one),
            Command::Declare { predicate, cardinality, privileged } => {
                self.declare(predicate, cardinality, privileged).map(none)
            }
            Command::Keep(suggestion) => self.keep(suggestion).map(one),
            Command::Reject(suggestion) => self.reject(suggestion).map(one),
            Command::Remember(about, edit) => self.remember(about, edit).map(one),
            Command::EditMemory(memory, edit) => self.edit_memory(memory, edit).map(one),
            Command::DeleteMemory(memory) => self.delete_memory(memory).map(one),
            Command::DeleteMemories => Ok(self.delete_memories()),
            Command::DefineRecordType(kind, new) => self.define_record_type(kind, new).map(none),
            Command::CreateRecord { kind, name, values, edit } => {
                self.create_record(&kind, &name, values, edit)
            }
            Command::EditRecord(record, values, edit) => self.edit_record(record, values, edit),
            Command::Remind(zone) => {
                self.remind(zone);
                Ok(Vec::new())
            }
            Command::SetConversation(id, edit) => self.set_conversation(id, edit).map(none),
            Command::AddTurns(conversation, turns) => self.add_turns(&conversation, turns),
            Command::AddDocument(cover, passages) => self.add_document(cover, passages).map(one),
            Command::Curate(curation) => {
                self.curate(curation);
                Ok(Vec::new())
            }
            Command::ProposeRetiring(memories) => Ok(self.propose_retiring(memories)),
            Command::CountUses(uses) => {
                self.emit(Change::Recalled { uses });
                Ok(Vec::new())
            }
            Command::ConfigureMemory(changes) => self.configure_memory(changes).map(none),
            Command::NoteFiles { files, by_hand } => {
                self.note_files(files, by_hand);
                Ok(Vec::new())
            }
            Command::Fire(firings, zone) => {
                Ok(firings.into_iter().flat_map(|it| self.fire(it, zone)).collect())
            }
            Command::Dismiss(notification) => self.dismiss(notification).map(one),
            Command::TagKind(kind, nature) => self.tag_kind(kind, nature).map(none),
            Command::Summarise(hours) => {
                for (entity, start, summary) in hours {
                    if self.graph.entity(entity).is_some() {
                        self.emit_at(start, Change::Summarised { entity, summary: summary.into() });
                    }
                }
                Ok(Vec::new())
            }
            Command::RemoveConnector(id) => self.remove_connector(&id).map(none),
        }
    }
}

/// Turns a complaint about a field into a refusal that names it.
pub(super) fn invalid(field: &str) -> impl Fn(String) -> Refusal {
    move |problem| Refusal::Invalid(format!("{field}: {problem}"))
}
