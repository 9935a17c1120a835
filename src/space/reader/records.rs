use std::collections::BTreeMap;

use anyhow::Result;
use chrono_tz::Tz;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Page, Reader, When};
use crate::graph::{Graph, Upcoming};
use crate::model::{Entity, Field, Id, Json, RecordType, Status, Text, Timestamp};
use crate::space::clock;

#[derive(Debug, Deserialize, Serialize, ToSchema)]
#[schema(as = Record)]
pub struct RecordView {
    /// Its entity's.
    pub id: Id,
    #[serde(rename = "type")]
    pub kind: String,
    pub name: String,
    pub area: Option<Id>,
    /// The value of each field that has one.
    pub fields: BTreeMap<String, Json>,
    /// The fact behind each of those, which has its source.
    pub facts: BTreeMap<String, Id>,
    pub reminders: Vec<ReminderView>,
}

#[derive(Debug, Deserialize, Serialize, ToSchema)]
#[schema(as = Reminder)]
pub struct ReminderView {
    pub record: Id,
    pub field: String,
    /// The date's next occurrence.
    pub due: String,
    pub remind_at: Timestamp,
    pub sent: bool,
}

#[derive(Debug, Deserialize, Serialize, ToSchema)]
#[schema(as = NamedRecordType)]
pub struct RecordTypeView {
    pub name: String,
    #[schema(value_type = BTreeMap<String, Field>)]
    pub fields: BTreeMap<Text, Field>,
}

impl Reader {
    pub fn record(&self, id: Id, when: When, zone: Tz) -> Result<Option<RecordView>> {
        let graph = self.graph();
        let entity = graph.entity(graph.canonical(id, self.as_of(when).known_at));
        let typed = entity.and_then(|entity| Some((&**entity, graph.record_type(entity.kind())?)));
        typed.map_or(Ok(None), |record| self.record_view(record, when, zone))
    }

    pub fn records(
        &self,
        kind: Option<&str>,
        (when, zone): (When, Tz),
        from: Id,
        limit: usize,
    ) -> Result<Page<RecordView>> {
        let records = self.graph().records(from);
        let wanted = records.filter(|(record, _)| kind.is_none_or(|kind| record.kind() == kind));
        let views = wanted.filter_map(|record| self.record_view(record, when, zone).transpose());
        Ok(Page::of(views.take(limit + 1).collect::<Result<_>>()?, limit, |it| it.id.to_string()))
    }

    /// The soonest first.
    pub fn reminders(&self, zone: Tz) -> Vec<ReminderView> {
        let records = self.graph().records(Id::MIN);
        let mut all = Vec::from_iter(records.flat_map(|record| self.reminders_of(record, zone)));
        all.sort_by(|a, b| a.due.cmp(&b.due));
        all
    }

    pub fn has_due_reminders(&self, zone: Tz) -> bool {
        !self.graph().due_reminders(self.as_of(When::default()), clock::now(), zone).is_empty()
    }

    /// A narrow scope is given those that are built in, and those of the records that it sees.
    pub fn record_types(&self) -> Vec<RecordTypeView> {
        let (graph, sight, built_in) = (self.graph(), self.sight(), Graph::default());
        let seen = graph.records(Id::MIN).filter(|(record, _)| sight.entity(record));
        let mut types: BTreeMap<&str, &RecordType> = BTreeMap::new();
        let listed = if sight.is_whole() { graph } else { &built_in };
        types.extend(listed.record_types().into_iter().map(|(name, it)| (name.as_str(), it)));
        types.extend(seen.map(|(record, definition)| (record.kind(), definition)));
        let view = |(name, it): (&str, &RecordType)| RecordTypeView {
            name: name.into(),
            fields: it.fields.clone(),
        };
        types.into_iter().map(view).collect()
    }

    fn record_view(
        &self,
        (record, definition): (&Entity, &RecordType),
        when: When,
        zone: Tz,
    ) -> Result<Option<RecordView>> {
        let entity = self.entity(record.id, when)?;
        let Some(entity) = entity.filter(|entity| entity.status != Status::Forgotten) else {
            return Ok(None);
        };
        let (as_of, mut fields, mut facts) = (self.as_of(when), BTreeMap::new(), BTreeMap::new());
        for name in definition.fields.keys() {
            let fact = self.graph().winner(record.id, name, as_of).filter(|it| self.may_show(it));
            let Some(fact) = fact.map(|fact| self.fact_view(fact, as_of.known_at)) else {
                continue;
            };
            facts.insert(name.to_string(), fact.id);
            fields.insert(name.to_string(), fact.value.unwrap_or_else(|| Json::of(&fact.object)));
        }
        let reminders =
            if when.is_now() { self.reminders_of((record, definition), zone) } else { Vec::new() };
        let (kind, name, area) = (entity.kind, entity.name, entity.area);
        Ok(Some(RecordView { id: record.id, kind, name, area, fields, facts, reminders }))
    }

    fn reminders_of(&self, record: (&Entity, &RecordType), zone: Tz) -> Vec<ReminderView> {
        let upcoming =
            self.graph().upcoming(record, self.as_of(When::default()), (clock::now(), zone));
        let view = |it: Upcoming| ReminderView {
            record: it.record,
            field: it.fact.claim.predicate.to_string(),
            due: it.due.to_string(),
            remind_at: it.remind_at,
            sent: it.is_reminded(),
        };
        upcoming.into_iter().filter(|it| self.may_show(&it.fact)).map(view).collect()
    }
}
