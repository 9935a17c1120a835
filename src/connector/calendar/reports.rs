//! A calendar and its series as reports for the graph.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};

use super::KEY;
use crate::model::calendar::{CALENDAR, CALENDAR_EVENT, Participant, Series};
use crate::model::kind::CONTACT;
use crate::model::{Addresses, Json, Mention, Profile, Report, State, Target, Text};

/// How many of a series' attendees become contacts. All are in its attributes.
const CONTACTS_MAX: usize = 1_000;

/// The reports may come to this, and four times the feed. Each repeats its zone's definition and its
/// contacts' names, which the feed need give only once.
const SPARE_BYTES: usize = 16 << 20;

/// The calendar comes first, as yet without a state.
pub fn of(name: &str, all: &BTreeMap<Text, Series>, feed_bytes: usize) -> Result<Vec<Report>> {
    let profile = Profile { kind: CALENDAR.into(), name: Some(name.into()), ..Profile::default() };
    let calendar = Report { key: KEY.into(), profile: Some(profile.into()), ..Report::default() };
    // Events that spell a name differently would otherwise take turns at renaming its contact.
    let everyone = all.values().flat_map(people);
    let names =
        everyone.filter_map(|it| Some((it.email.as_deref()?, it.name.as_deref()?))).collect();
    let (mut reports, mut bytes, limit) = (vec![calendar], 0, SPARE_BYTES + 4 * feed_bytes);
    for (key, series) in all {
        let report = report(key, series, &names);
        let emails = BTreeSet::from_iter(people(series).filter_map(|it| it.email.as_deref()));
        bytes += emails.iter().filter_map(|it| names.get(it)).map(|it| it.len()).sum::<usize>();
        bytes += report.attributes.as_ref().map_or(0, |it| it.text().len());
        ensure!(bytes <= limit, "with their zones and people, the events are over {limit} bytes");
        reports.push(report);
    }
    Ok(reports)
}

fn report(key: &Text, series: &Series, names: &BTreeMap<&str, &str>) -> Report {
    let contacts = |has_role: fn(&&Participant) -> bool| {
        let emails: BTreeSet<_> =
            people(series).filter(has_role).filter_map(|it| it.email.as_deref()).collect();
        let contact = |email: &str| Mention {
            name: names.get(email).map(|name| (*name).into()),
            addresses: Addresses { email: Some(email.into()), ..Addresses::default() },
            ..mention(CONTACT, email)
        };
        emails.into_iter().take(CONTACTS_MAX).map(contact).map(Target::entity).collect()
    };
    let summary = Some(&*series.main.summary).filter(|summary| !summary.is_empty());
    let profile = Profile {
        kind: CALENDAR_EVENT.into(),
        name: Some(summary.unwrap_or("Untitled event").into()),
        index: true,
        facts: vec![
            (CALENDAR.into(), vec![Target::entity(mention(CALENDAR, KEY))]),
            ("organizer".into(), contacts(|it| it.organizer)),
            ("attendee".into(), contacts(|it| it.response.is_some())),
        ],
        ..Profile::default()
    };
    Report {
        key: key.clone(),
        state: Some(State::Text(Json::of(&series.main.status).to_string().into())),
        attributes: Some(attributes(series)),
        profile: Some(profile.into()),
        ..Report::default()
    }
}

/// By way of a map, which sorts the keys.
pub fn attributes(series: &Series) -> Json {
    Json::of(&serde_json::json!(series))
}

fn people(series: &Series) -> impl Iterator<Item = &Participant> {
    series.entries().flat_map(|entry| entry.participants.iter())
}

fn mention(kind: &str, key: &str) -> Mention {
    Mention { kind: kind.into(), key: key.into(), ..Mention::default() }
}
