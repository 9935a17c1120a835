//! What only a made-up clock can show.

use std::time::Duration;

use super::{START, World};
use crate::graph::{Command, Draft, Graph, Link, Stamp};
use crate::model::{
    Arrival, Cause, Entity, Id, Json, Listing, Observation, Profile, Report, Source, State, Status,
    Timestamp,
};

const YEAR: Duration = Duration::from_secs(365 * 86_400);
const MINUTE: Duration = Duration::from_secs(60);

impl World {
    pub(super) fn at(&mut self, now: Timestamp) -> Draft<'_> {
        let stamp =
            Stamp { now, source: Source::connector("c").into(), cause: Cause::Webhook(None) };
        Draft::new(&mut self.graph, &mut self.presences, &mut self.events, &(), stamp)
    }

    pub(super) fn hear(&mut self, now: Timestamp, arrival: Arrival, reports: Vec<Report>) {
        self.at(now)
            .observe("c", &Observation { arrival, reports, ..Observation::default() }, 100)
            .unwrap();
    }

    fn entity(&self) -> &Entity {
        self.graph.by_key("c", "k").unwrap()
    }

    fn state_after(&mut self, now: Timestamp, state: &str, time: Option<Timestamp>) -> String {
        self.hear(now, Arrival::Live, vec![Report { time, ..report(state) }]);
        self.entity().live.state.to_string()
    }

    fn status_after_listing(
        &mut self,
        began: Timestamp,
        now: Timestamp,
        reports: Vec<Report>,
    ) -> Status {
        let listing = Listing {
            began,
            unchanged: Vec::new(),
            exhaustive: true,
            has_gap: false,
            catches_up: false,
        };
        self.hear(now, Arrival::Polled(listing.into()), reports);
        self.entity().status()
    }
}

pub(super) fn report(state: &str) -> Report {
    let profile = Profile {
        kind: "sensor".into(),
        listed: Some(true),
        stale_after_ms: Some(600_000),
        archive_after_ms: Some(3_600_000),
        ..Profile::default()
    };
    let profile = Some(profile.into());
    Report { key: "k".into(), state: Some(State::Text(state.into())), profile, ..Report::default() }
}

#[test]
fn a_clock_that_goes_back_freezes_no_state_and_keeps_the_log_in_order() {
    let mut world = World::default();
    world.state_after(START, "before", None);
    assert_eq!(world.state_after(Timestamp(0), "booted in 1970", None), "booted in 1970");
    assert_eq!(world.state_after(Timestamp(9), "dated", Some(START.plus(MINUTE))), "dated");
    assert!(world.events.is_sorted_by_key(|event| (event.recorded_at, event.valid_at)));
}

#[test]
fn a_clock_that_was_ahead_does_not_make_later_reports_late() {
    let mut world = World::default();
    world.state_after(START.plus(YEAR), "stamped next year", None);
    let (now, earlier) = (START.plus(MINUTE), Some(START));
    assert_eq!(world.state_after(now, "dated today", Some(now)), "dated today");
    assert_eq!(world.state_after(now, "really late", earlier), "dated today");
    assert_eq!(world.state_after(now, "undated", None), "undated");
    world.hear(now, Arrival::Live, vec![Report { removed: true, ..report("") }]);
    world.state_after(now.plus(MINUTE), "back", Some(now.plus(MINUTE)));
    assert_eq!(world.entity().status(), Status::Active);
}

#[test]
fn an_ongoing_state_with_an_old_start_is_late_only_just_after_its_end() {
    let mut world = World::default();
    let after = |minutes| START.plus(MINUTE * minutes);
    let fire = |world: &mut World, minutes| {
        let firing = Report { time: Some(START), ongoing: true, ..report("firing") };
        world.hear(after(minutes), Arrival::Live, vec![firing]);
        (world.entity().live.state.to_string(), world.entity().live.state_since.unwrap())
    };
    assert_eq!(fire(&mut world, 1), ("firing".into(), START));
    world.state_after(after(60), "resolved", Some(after(30)));
    assert_eq!(fire(&mut world, 61).0, "resolved");
    assert_eq!(fire(&mut world, 62).0, "resolved");
    assert_eq!(world.state_after(after(63), "not ongoing", Some(after(40))), "not ongoing");
    assert_eq!(world.state_after(after(70), "late", Some(START)), "not ongoing");
    assert_eq!(fire(&mut world, 71), ("firing".into(), after(71)));

    let events = world.events.len();
    assert_eq!(fire(&mut world, 300), ("firing".into(), after(71)));
    assert_eq!(world.events.len(), events);
    (0..99).for_each(|_| world.at(after(400)).pass_time(MINUTE, |_| true));
    assert_eq!(world.entity().status(), Status::Archived);
    fire(&mut world, 500);
    assert_eq!(world.entity().status(), Status::Active);
}

#[test]
fn only_elapsed_time_is_silence_and_only_while_connected_does_it_archive() {
    let mut world = World::default();
    world.state_after(START, "on", None);
    let mut wait = |minutes, is_up| {
        (0..minutes).for_each(|_| world.at(START.plus(YEAR)).pass_time(MINUTE, |_| is_up));
        (world.entity().live.absences.is_empty(), world.entity().status())
    };
    assert_eq!(wait(10, true), (true, Status::Active));
    assert_eq!(wait(1_000, false), (false, Status::Active));
    assert_eq!(wait(50, true), (false, Status::Active));
    assert_eq!(wait(1, true), (false, Status::Archived));
}

#[test]
fn a_listing_that_began_before_a_removal_does_not_undo_it() {
    let mut world = World::default();
    let minute = |count| START.plus(MINUTE * count);
    world.state_after(START, "open", None);
    world.hear(minute(2), Arrival::Live, vec![Report { removed: true, ..report("") }]);
    assert_eq!(
        world.status_after_listing(minute(1), minute(3), vec![report("open")]),
        Status::Archived
    );
    assert_eq!(
        world.status_after_listing(minute(4), minute(5), vec![report("open")]),
        Status::Active
    );
}

#[test]
fn a_listing_brings_back_an_item_however_old_its_own_time() {
    let mut world = World::default();
    let minute = |count| START.plus(MINUTE * count);
    world.state_after(minute(9), "new", Some(minute(8)));
    world.hear(minute(10), Arrival::Live, vec![Report { removed: true, ..report("") }]);
    let old = Report { time: Some(START), ..report("old") };
    assert_eq!(world.status_after_listing(minute(11), minute(12), vec![old]), Status::Active);
    assert_eq!(world.entity().live.state.to_string(), "new");
}

#[test]
fn a_listing_does_not_miss_what_was_reported_while_it_was_being_read() {
    let mut world = World::default();
    let minute = |count| START.plus(MINUTE * count);
    world.state_after(minute(1), "open", None);
    assert_eq!(world.status_after_listing(minute(0), minute(2), Vec::new()), Status::Active);
    assert_eq!(world.status_after_listing(minute(3), minute(4), Vec::new()), Status::Active);
    assert_eq!(world.status_after_listing(minute(5), minute(6), Vec::new()), Status::Archived);
}

#[test]
fn a_slow_listing_does_not_overwrite_what_was_reported_meanwhile() {
    let mut world = World::default();
    let minute = |count| START.plus(MINUTE * count);
    world.state_after(minute(1), "closed", None);
    world.status_after_listing(minute(0), minute(2), vec![report("open")]);
    assert_eq!(world.entity().live.state.to_string(), "closed");
    world.status_after_listing(minute(3), minute(4), vec![report("open")]);
    assert_eq!(world.entity().live.state.to_string(), "open");
}

#[test]
fn replaying_the_events_gives_the_graph_that_deciding_did() {
    let mut world = World::default();
    let profile = Profile {
        area: Some("Hall".into()),
        floor: Some("Ground".into()),
        ..*report("").profile.unwrap()
    };
    let profile = Some(profile.into());
    world.hear(START, Arrival::Live, vec![Report { profile, ..report("on") }]);
    world.at(START).set_link("c", Link::Down);
    world.at(START).execute(Command::Forget(Id(1)), None).unwrap_err();
    world.at(START).execute(Command::RemoveConnector("c".into()), None).unwrap();

    let mut replayed = Graph::default();
    world.events.iter().for_each(|event| replayed.apply(event));
    assert_eq!(replayed, world.graph);
    let mut stored: Graph = Json::of(&replayed).parse().unwrap();
    stored.reindex();
    assert_eq!(stored, world.graph);
}
