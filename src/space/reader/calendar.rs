//! What is on a calendar, worked out from its stored series.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{Page, Reader};
use crate::graph::calendar::{Instance, Window, Work, expand};
use crate::graph::{Sort, addresses_of, fold};
use crate::model::calendar::{
    CALENDAR, CALENDAR_EVENT, Entry, EventStatus, Participant, Series, Time,
};
use crate::model::{Entity, Id, Text, Timestamp};

/// The most that [`Reader::occurrences`] gives.
const OCCURRENCES_MAX: usize = 100_000;

/// A page ends early at this much text, since each occurrence repeats its series' description.
const PAGE_BYTES_MAX: usize = 16 << 20;

#[derive(Clone, Debug, Deserialize, Serialize, ToSchema)]
pub struct Occurrence {
    pub calendar: Id,
    /// The entity of its series.
    pub event: Id,
    pub uid: String,
    /// A time, or a date for an all-day one.
    #[schema(value_type = String)]
    pub start: Time,
    /// Is not included.
    #[schema(value_type = String)]
    pub end: Time,
    /// `start` as a time: for an all-day one, the local midnight.
    pub begins: Timestamp,
    pub ends: Timestamp,
    /// When it would begin if it had not been moved. With `event`, this identifies it.
    pub original: Timestamp,
    pub all_day: bool,
    pub status: EventStatus,
    #[schema(value_type = String)]
    pub summary: Arc<str>,
    #[schema(value_type = Option<String>)]
    pub location: Option<Arc<str>>,
    #[schema(value_type = Option<String>)]
    pub description: Option<Arc<str>>,
    #[schema(value_type = Vec<Participant>)]
    pub participants: Arc<[Participant]>,
}

#[derive(Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct OccurrenceFilter {
    /// Words that are all in its summary, location, description or participants, in any letter case.
    pub q: Option<String>,
    /// A contact's id, an email address, or part of a name.
    pub participant: Option<String>,
}

/// An occurrence's place in the order of all, and so a page's cursor.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub struct OccurrenceCursor {
    begins: Timestamp,
    event: Id,
    original: Timestamp,
}

/// A series as it is stored, whatever its status.
pub struct StoredSeries<'a> {
    pub key: &'a Text,
    pub entity: &'a Entity,
}

impl Reader {
    /// Those that overlap the window, less the cancelled, by their start. One of no length counts
    /// if it is at `from` or later.
    pub fn occurrences(
        &self,
        calendar: Id,
        from: Timestamp,
        to: Timestamp,
    ) -> Result<Vec<Occurrence>> {
        let window = Window::new(from, to, OCCURRENCES_MAX + 1);
        let all = self.first_occurrences(calendar, window, None, &|_| true)?;
        ensure!(all.len() <= OCCURRENCES_MAX, "there are over {OCCURRENCES_MAX} occurrences");
        Ok(all)
    }

    pub fn occurrence_page(
        &self,
        calendar: Id,
        (from, to): (Timestamp, Timestamp),
        filter: &OccurrenceFilter,
        cursor: Option<OccurrenceCursor>,
        limit: usize,
    ) -> Result<Page<Occurrence>> {
        let words: Vec<Text> =
            filter.q.iter().flat_map(|q| q.split_whitespace()).map(fold).collect();
        let person = filter.participant.as_deref().map(|text| self.person(text));
        let is_wanted = |entry: &Entry| {
            let has = |person: &Text| entry.participants.iter().any(|it| is_person(it, person));
            person.as_ref().is_none_or(has) && has_words(entry, &words)
        };
        let window = Window::new(from, to, limit + 1);
        let found = self.first_occurrences(calendar, window, cursor, &is_wanted)?;
        let mut bytes = 0;
        let fitting = found.iter().take(limit).take_while(|occurrence| {
            let fits = bytes < PAGE_BYTES_MAX;
            bytes += occurrence.bytes();
            fits
        });
        let limit = fitting.count();
        Ok(Page::of(found, limit, |occurrence| occurrence.cursor().to_string()))
    }

    pub fn stored_series(&self, connector: &str) -> impl Iterator<Item = StoredSeries<'_>> {
        let fed = self.committed.graph.ever_fed_by(connector);
        fed.filter(|entity| entity.kind() == CALENDAR_EVENT)
            .filter_map(|entity| Some(StoredSeries { key: &entity.binding()?.key, entity }))
    }

    fn first_occurrences(
        &self,
        calendar: Id,
        mut window: Window,
        cursor: Option<OccurrenceCursor>,
        is_wanted: &dyn Fn(&Entry) -> bool,
    ) -> Result<Vec<Occurrence>> {
        let sight = self.sight();
        let entity = self.committed.graph.entity(calendar).filter(|it| it.kind() == CALENDAR);
        let entity = entity.with_context(|| format!("{calendar} is not a calendar"))?;
        let Some(binding) = entity.binding().filter(|_| !entity.forgotten && sight.all_of(entity))
        else {
            return Ok(Vec::new());
        };
        let (mut found, work) = (BTreeMap::new(), Work::default());
        for stored in self.stored_series(&binding.connector).filter(|it| !it.entity.forgotten) {
            let (event, series) = (stored.entity.id, stored.read()?);
            window.first = cursor.map_or(window.first, |cursor| cursor.first_of(event));
            let instances = expand(&series, window, is_wanted, &work);
            for instance in instances.with_context(|| format!("at {:?}", series.main.summary))? {
                let occurrence = Occurrence::new(calendar, event, &series, instance);
                found.insert(occurrence.cursor(), occurrence);
            }
            // Later series need not be followed beyond what can still be among the first.
            while found.len() > window.limit {
                window.to =
                    found.pop_last().map_or(window.to, |(it, _)| Timestamp(it.begins.0 + 1));
            }
        }
        Ok(found.into_values().collect())
    }

    /// What to look for among participants: a contact's address, or else the text itself.
    fn person(&self, text: &str) -> Text {
        let contact = text.parse().ok().and_then(|id| self.committed.graph.entity(id));
        let contact = contact.filter(|contact| self.sight().all_of(contact));
        fold(contact.map_or(text, |it| addresses_of(it, Sort::Email).next().unwrap_or(it.name())))
    }
}

impl StoredSeries<'_> {
    pub fn read(&self) -> Result<Series> {
        let json = self.entity.live.attributes.as_ref().map_or("{}", |it| it.text());
        let series: Series = serde_json::from_str(json)
            .with_context(|| format!("the attributes of {} are not an event's", self.entity.id))?;
        // One that went with its connector has no mark of its own.
        let archived_at = self.entity.archived.map(|archival| archival.valid_at);
        Ok(Series { kept_until: series.kept_until.or(archived_at), ..series })
    }
}

fn is_person(participant: &Participant, person: &str) -> bool {
    participant.email.as_deref() == Some(person)
        || participant.name.as_ref().is_some_and(|name| fold(name).contains(person))
}

fn has_words(entry: &Entry, words: &[Text]) -> bool {
    if words.is_empty() {
        return true;
    }
    let own = [Some(&*entry.summary), entry.location.as_deref(), entry.description.as_deref()];
    let people = entry.participants.iter().flat_map(|it| [it.name.as_deref(), it.email.as_deref()]);
    let texts: Vec<Text> = own.into_iter().chain(people).flatten().map(fold).collect();
    words.iter().all(|word| texts.iter().any(|text| text.contains(word.as_str())))
}

impl Occurrence {
    fn new(calendar: Id, event: Id, series: &Series, instance: Instance) -> Occurrence {
        let Instance { original, begins, ends, start, end, entry } = instance;
        let Entry { summary, location, description, participants, status, .. } = entry.clone();
        Occurrence {
            calendar,
            event,
            uid: series.uid.to_string(),
            start,
            end,
            begins,
            ends,
            original,
            all_day: start.is_date(),
            status,
            summary,
            location,
            description,
            participants,
        }
    }

    /// For a rule's test. It has no summary yet.
    pub fn made_up(calendar: Id, begins: Timestamp, ends: Timestamp) -> Occurrence {
        Occurrence {
            calendar,
            event: calendar,
            uid: String::new(),
            start: Time::Instant(begins),
            end: Time::Instant(ends),
            begins,
            ends,
            original: begins,
            all_day: false,
            status: EventStatus::Confirmed,
            summary: Arc::default(),
            location: None,
            description: None,
            participants: Arc::default(),
        }
    }

    fn cursor(&self) -> OccurrenceCursor {
        OccurrenceCursor { begins: self.begins, event: self.event, original: self.original }
    }

    /// Roughly, as JSON.
    fn bytes(&self) -> usize {
        let own = [Some(&*self.summary), self.location.as_deref(), self.description.as_deref()];
        let people = self.participants.iter().flat_map(|it| [&it.name, &it.email, &it.response]);
        let texts = own.into_iter().chain(people.map(Option::as_deref));
        texts.map(|text| 20 + text.map_or(0, str::len)).sum()
    }
}

impl OccurrenceCursor {
    pub fn parse(text: &str) -> Option<OccurrenceCursor> {
        let [begins, event, original] = text.split('_').collect::<Vec<_>>()[..] else {
            return None;
        };
        let time = |micros: &str| micros.parse().ok().map(Timestamp::from_micros);
        let event = event.parse().ok()?;
        Some(OccurrenceCursor { begins: time(begins)?, event, original: time(original)? })
    }

    /// The least `(begins, original)` of a series that is not before this.
    fn first_of(self, event: Id) -> (Timestamp, Timestamp) {
        match event.cmp(&self.event) {
            std::cmp::Ordering::Less => (Timestamp(self.begins.0 + 1), Timestamp::MIN),
            std::cmp::Ordering::Equal => (self.begins, self.original),
            std::cmp::Ordering::Greater => (self.begins, Timestamp::MIN),
        }
    }
}

impl fmt::Display for OccurrenceCursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{}_{}", self.begins.0, self.event, self.original.0)
    }
}
