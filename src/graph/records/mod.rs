//! Records: entities of a kind that has fields. Each field's value is a fact, so it has a source
//! and a past like any other.

mod fields;
mod recurrence;
mod reminders;

use std::collections::BTreeMap;
use std::sync::LazyLock;

pub use reminders::Upcoming;

use super::command::invalid;
use super::{Draft, Edit, Graph, Refusal, Statement};
use crate::model::kind::{CONTACT, HELPER, PLACES};
use crate::model::{
    Change, Claim, Entity, Field, FieldType, Id, Json, Proposal, RecordType, Text, Timestamp,
    check_kind,
};

static SHIPPED: LazyLock<BTreeMap<Text, RecordType>> = LazyLock::new(|| {
    serde_json::from_str(include_str!("shipped.json")).expect("a test reads this file")
});

/// By name. None clears a field.
pub type Values = BTreeMap<Text, Option<Json>>;

impl Graph {
    pub fn record_type(&self, kind: &str) -> Option<&RecordType> {
        self.record_types.get(kind).map(|defined| &**defined).or_else(|| SHIPPED.get(kind))
    }

    /// The user's definition stands in for a built-in one of the same name.
    pub fn record_types(&self) -> BTreeMap<&Text, &RecordType> {
        let defined = self.record_types.iter().map(|(kind, defined)| (kind, &**defined));
        SHIPPED.iter().chain(defined).collect()
    }

    pub(super) fn field(&self, subject: Id, name: &str) -> Option<&Field> {
        self.record_type(self.entity(subject)?.kind())?.fields.get(name)
    }

    /// Active ones, each with its type, starting at `from`.
    pub fn records(&self, from: Id) -> impl Iterator<Item = (&Entity, &RecordType)> {
        let active = self.active(from);
        active.filter_map(|entity| Some((&**entity, self.record_type(entity.kind())?)))
    }
}

impl Draft<'_> {
    pub(super) fn define_record_type(
        &mut self,
        kind: Text,
        definition: Option<RecordType>,
    ) -> Result<(), Refusal> {
        check_kind(&kind).map_err(invalid("type"))?;
        if [CONTACT, HELPER].iter().chain(&PLACES).any(|own| *own == kind) {
            return Err(invalid("type")(format!("{kind:?} is one of the hub's own kinds")));
        }
        definition.as_ref().map(RecordType::check).transpose().map_err(Refusal::Invalid)?;
        match (self.graph.record_types.get(&kind).map(|old| &**old), &definition) {
            (None, None) => Err(Refusal::NotFound(format!("you have defined no type {kind:?}"))),
            (old, new) if old == new.as_ref() => Ok(()),
            _ => {
                self.emit(Change::RecordTypeDefined { kind: kind.clone(), definition });
                self.check_records_of(&kind)
            }
        }
    }

    fn check_records_of(&self, kind: &str) -> Result<(), Refusal> {
        let of_kind = self.graph.records(Id::MIN).filter(|(record, _)| record.kind() == kind);
        for (record, definition) in of_kind {
            for (name, field) in &definition.fields {
                let value = self.graph.winner(record.id, name, self.present());
                let stated = value.filter(|fact| fact.source.connector.is_none());
                stated.map_or(Ok(()), |fact| field.admits(&fact.claim)).map_err(|why| {
                    let record = record.name();
                    Refusal::Conflict(format!("fields.{name}: that of {record:?} {why}"))
                })?;
            }
        }
        Ok(())
    }

    /// Gives the record's id, and then those of any suggestions.
    pub(super) fn create_record(
        &mut self,
        kind: &str,
        name: &str,
        values: Values,
        edit: Edit,
    ) -> Result<Vec<Id>, Refusal> {
        let Some(definition) = self.graph.record_type(kind) else {
            let known = Vec::from_iter(self.graph.record_types().into_keys().map(Text::as_str));
            return Err(invalid("type")(format!("{kind:?} is not one of {}", known.join(", "))));
        };
        definition.check_required(&values)?;
        let record = self.create_learned(kind, name, edit)?;
        self.set_fields(record, values)
    }

    pub(super) fn edit_record(
        &mut self,
        id: Id,
        values: Values,
        edit: Edit,
    ) -> Result<Vec<Id>, Refusal> {
        let found = self.find_remembered(id).ok();
        if found.is_none_or(|entity| self.graph.record_type(entity.kind()).is_none()) {
            return Err(Refusal::NotFound(format!("there is no record {id}")));
        }
        self.change(id, edit)?;
        self.set_fields(id, values)
    }

    fn set_fields(&mut self, record: Id, values: Values) -> Result<Vec<Id>, Refusal> {
        let mut written = vec![record];
        for (name, value) in values {
            let set = self.set_field(record, &name, value).map_err(|refusal| match refusal {
                Refusal::Invalid(why) if !why.starts_with("source.") => {
                    let problem =
                        ["value: ", "object: "].iter().find_map(|it| why.strip_prefix(it));
                    Refusal::Invalid(format!("fields.{name}: {}", problem.unwrap_or(&why)))
                }
                other => other,
            })?;
            written.extend(set.filter(|id| self.graph.suggestion(*id).is_some()));
        }
        Ok(written)
    }

    /// The old value stays true of its time.
    fn set_field(
        &mut self,
        record: Id,
        name: &str,
        value: Option<Json>,
    ) -> Result<Option<Id>, Refusal> {
        let field = self.graph.field(record, name).ok_or_else(|| self.no_such_field(record))?;
        let Some(value) = value else {
            return match field.required {
                true => Err(Refusal::Invalid("is required".into())),
                false => self.clear_field(record, name).map(|()| None),
            };
        };
        let claim = match field.kind {
            FieldType::Entity => {
                let not_an_id = |_| Refusal::Invalid("must be an entity's id".into());
                Claim::link(record, name, Some(value.parse().map_err(not_an_id)?))
            }
            _ => Claim { value: Some(value), ..Claim::link(record, name, None) },
        };
        let old = self.graph.winner(record, name, self.present());
        if old.is_some_and(|old| old.claim == claim && self.sight().fact(old)) {
            return Ok(None);
        }
        self.state_fact(Statement { claim, valid_from: None, doubt: None }).map(Some)
    }

    fn clear_field(&mut self, record: Id, name: &str) -> Result<(), Refusal> {
        let said = self.graph.said_on(record, name, Timestamp::MAX);
        let holding = Vec::from_iter(said.filter(|fact| fact.holds(self.present())).cloned());
        for fact in holding {
            let retraction = Proposal::Retraction { fact: fact.id };
            if self.objection(&retraction).is_some() || !self.sight().fact(&fact) {
                return Err(Refusal::Forbidden(format!("fields.{name}: is not yours to clear")));
            }
            self.emit(Change::FactEnded { fact: fact.id });
        }
        Ok(())
    }

    fn no_such_field(&self, record: Id) -> Refusal {
        let kind = self.known(record).kind();
        let fields = self.graph.record_type(kind).into_iter().flat_map(|it| it.fields.keys());
        let names = Vec::from_iter(fields.map(Text::as_str)).join(", ");
        Refusal::Invalid(format!("the fields of a {kind} are {names}"))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_built_in_types_pass_the_checks_of_a_users_own() {
        assert_eq!(super::SHIPPED.len(), 4);
        super::SHIPPED.values().for_each(|definition| definition.check().unwrap());
    }
}
