//! A week of history, which reaches the hub as late data would.

use std::f64::consts::TAU;
use std::time::Duration;

use anyhow::Result;
use chrono::Timelike;

use super::devices::{ROOMS, energy_at};
use crate::hub::Hub;
use crate::model::{Cause, Id, Number, Observation, Report, State, Timestamp};
use crate::space::{Delivery, EntityFilter, EntityView, Scope, When, clock};

const STEP: Duration = Duration::from_mins(30);
const STEPS: u32 = 7 * 48;

pub async fn add(hub: &Hub) -> Result<()> {
    let (reader, feed) = (hub.read(&Scope::everything()), hub.feed("home"));
    let filter = EntityFilter { connector: Some("home".into()), ..EntityFilter::default() };
    for (number, entity) in
        reader.entities(&filter, When::default(), Id::MIN, 1_000)?.items.iter().enumerate()
    {
        let Some(live) = &entity.live else { continue };
        let room = entity.area.and_then(|area| reader.called(area));
        let usual = ROOMS.iter().find(|it| Some(it.1) == room).map_or(20.0, |it| it.2);
        let report = |step: u32| {
            let time = clock::now().minus(STEP * step);
            let hour = f64::from(time.utc().with_timezone(&hub.zone).num_seconds_from_midnight())
                / 3_600.0;
            let state =
                reading(entity, usual, time, hour, (f64::from(step) / 9.0 + number as f64).sin())?;
            Some(Report {
                key: live.key.as_str().into(),
                time: Some(time),
                state: Some(state),
                ..Report::default()
            })
        };
        let reports = Vec::from_iter((1..=STEPS).rev().filter_map(report));
        let content = Ok(Observation { reports, ..Observation::default() });
        feed.deliver_now(Delivery { cause: Cause::Timer("demo".into()), receipt: None, content })
            .await?;
    }
    Ok(())
}

/// Rooms are warmest in the afternoon, and lamps are on in the evening. `drift` is from -1 to 1.
fn reading(
    entity: &EntityView,
    usual: f64,
    time: Timestamp,
    hour: f64,
    drift: f64,
) -> Option<State> {
    let (daily, is_evening) =
        (((hour - 10.0) / 24.0 * TAU).sin(), (18.0 + drift..22.5 + drift).contains(&hour));
    let number = match entity.class.as_deref().unwrap_or(&entity.kind) {
        "light" => return Some(State::Text(if is_evening { "on" } else { "off" }.into())),
        "temperature" => ((usual + 1.4 * daily + 0.4 * drift) * 10.0).round() / 10.0,
        "humidity" => (48.0 - 4.0 * daily + 2.0 * drift).round(),
        "power" => (135.0 + 20.0 * drift + if is_evening { 140.0 } else { 0.0 }).round(),
        "energy" => energy_at(time),
        _ => return None,
    };
    Number::of(number).map(State::Number)
}
