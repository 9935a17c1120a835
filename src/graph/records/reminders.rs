//! Each occurrence of a record's date gives one notification: ahead of it, or late if the hub was off.

use std::sync::Arc;

use chrono::{Days, NaiveDate, NaiveTime};
use chrono_tz::Tz;

use super::fields::date;
use super::recurrence::Recurrence;
use crate::graph::statistics::first_moment;
use crate::graph::{Draft, Graph};
use crate::model::{
    AsOf, Cause, Change, Entity, Fact, Field, Id, Notice, RecordType, Source, Timestamp,
};

/// A notification can be forwarded to a phone, so it does not come at midnight.
const MORNING: NaiveTime = NaiveTime::from_hms_opt(9, 0, 0).unwrap();

/// An occurrence of the date in a field.
#[derive(Clone)]
pub struct Upcoming {
    pub record: Id,
    pub fact: Arc<Fact>,
    pub due: NaiveDate,
    pub remind_at: Timestamp,
}

impl Upcoming {
    pub fn is_reminded(&self) -> bool {
        self.fact.marks().reminded.contains(&self.due)
    }
}

fn day_of(time: Timestamp, zone: Tz) -> NaiveDate {
    time.utc().with_timezone(&zone).date_naive()
}

impl Graph {
    /// For each of a record's dates, its next occurrence, and before that the last one if it passed
    /// without a reminder. One that was already past when it was entered needs none.
    pub fn upcoming(
        &self,
        (record, definition): (&Entity, &RecordType),
        as_of: AsOf,
        (now, zone): (Timestamp, Tz),
    ) -> Vec<Upcoming> {
        let (mut found, today) = (Vec::new(), day_of(now, zone));
        for (name, field) in &definition.fields {
            let Some(notice) = field.days_of_notice() else { continue };
            let Some(fact) = self.winner(record.id, name, as_of) else { continue };
            let Some(first) = fact.claim.value.as_ref().and_then(date) else { continue };
            let (every, entered) = self.recurrence(record.id, field, as_of);
            let [last, next] = match every {
                Some(every) => every.around(first, today),
                None => [(first < today).then_some(first), (first >= today).then_some(first)],
            };
            let entered = day_of(fact.recorded_at.max(entered), zone);
            let missed =
                last.filter(|last| *last >= entered && !fact.marks().reminded.contains(last));
            found.extend(missed.into_iter().chain(next).map(|due| {
                let day = due.checked_sub_days(Days::new(notice.into())).unwrap_or(due);
                let remind_at = first_moment(day.and_time(MORNING), zone);
                Upcoming { record: record.id, fact: fact.clone(), due, remind_at }
            }));
        }
        found
    }

    /// How often a field's date recurs, and when that was recorded if another field says it.
    fn recurrence(
        &self,
        record: Id,
        field: &Field,
        as_of: AsOf,
    ) -> (Option<Recurrence>, Timestamp) {
        let Some(repeats) = &field.repeats else { return (None, Timestamp::MIN) };
        match self.winner(record, repeats, as_of).filter(|_| self.field(record, repeats).is_some())
        {
            Some(fact) => {
                let text = fact.claim.value.as_ref().map(ToString::to_string).unwrap_or_default();
                (text.parse().ok(), fact.recorded_at)
            }
            None => (repeats.parse().ok(), Timestamp::MIN),
        }
    }

    /// `now` is the clock's time. The log's can be far ahead of it, after a clock that was wrong.
    pub fn due_reminders(&self, as_of: AsOf, now: Timestamp, zone: Tz) -> Vec<Upcoming> {
        let all =
            self.records(Id::MIN).flat_map(|record| self.upcoming(record, as_of, (now, zone)));
        all.filter(|it| it.remind_at <= now && !it.is_reminded()).collect()
    }
}

impl Draft<'_> {
    pub(in crate::graph) fn remind(&mut self, zone: Tz) {
        let (now, today) = (self.stamp.now, day_of(self.stamp.now, zone));
        self.stamp.cause = Cause::Timer("reminder".into());
        for Upcoming { record, fact, due, .. } in
            self.graph.due_reminders(self.present(), now, zone)
        {
            let name = self.known(record).name();
            let what = fact.claim.predicate.replace('_', " ");
            let notice = Notice {
                message: format!("{name}: {what} {due}, {}", distance((due - today).num_days()))
                    .into(),
                title: Some(name.clone()),
                tags: vec!["reminder".into()],
                about: Some(record),
                ..Notice::default()
            };
            self.on_behalf_of(
                Source::process("reminders").derived_from(&[fact.id]).into(),
                |draft| {
                    draft.emit(Change::Reminded { fact: fact.id, due });
                    draft.emit(Change::Notified {
                        notification: draft.next_id(),
                        notice: notice.into(),
                    });
                },
            );
        }
    }
}

fn distance(days: i64) -> String {
    match days {
        ..-1 => format!("{} days ago", -days),
        -1 => "yesterday".into(),
        0 => "today".into(),
        1 => "tomorrow".into(),
        2.. => format!("in {days} days"),
    }
}
