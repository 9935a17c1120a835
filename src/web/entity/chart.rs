//! A number over time. The hub sends one point for each bucket, however many readings that holds.

use std::time::Duration;

use maud::{Markup, html};

use crate::api::Problem;
use crate::model::{Id, Number, Timestamp};
use crate::space::{Bucket, Every, LiveView, StatisticsFilter, When};
use crate::web::visit::Visit;

/// Each range's name in the address, its label, its hours, and the minutes of a bucket.
const RANGES: [(&str, &str, u64, u64); 5] = [
    ("hour", "Hour", 1, 1),
    ("day", "Day", 24, 10),
    ("week", "Week", 7 * 24, 60),
    ("month", "Month", 30 * 24, 240),
    ("year", "Year", 365 * 24, 2_880),
];

const POINTS_MAX: usize = 200;
const WIDTH: f64 = 1_000.0;
const HEIGHT: f64 = 300.0;

/// A bucket's start and end from 0 to 1, and its least, mean and greatest values.
struct Point([f64; 2], [f64; 3]);

pub fn view(visit: &Visit, id: Id, live: &LiveView, when: When) -> Result<Markup, Problem> {
    let (chosen, _, hours, minutes) =
        RANGES.into_iter().find(|it| Some(it.0) == visit.param("range")).unwrap_or(RANGES[1]);
    let to = when.valid_at.or(when.known_at).unwrap_or_else(|| visit.caller.hub.now());
    // Buckets that keep their edges make a chart that holds still as it is drawn again.
    let (from, every) = (to.minus(Duration::from_hours(hours)), Duration::from_mins(minutes));
    let from = Timestamp(from.0 - from.0.rem_euclid(every.as_micros() as i64));
    let filter = StatisticsFilter {
        from: Some(from),
        to: Some(to),
        every: Some(Every::Fixed(every)),
        known_at: when.known_at,
    };
    let range = visit.reader.statistics_range(&filter, visit.caller.hub.zone);
    let share = |time: Timestamp| time.since(from).as_secs_f64() / to.since(from).as_secs_f64();
    let point = |it: &Bucket| {
        let [min, mean, max] =
            [&it.min, &it.mean, &it.max].map(|value| value.as_ref().map(Number::float));
        Some(Point([share(it.start), share(it.end)], [min?, mean.or(min)?, max?]))
    };
    let points = Vec::from_iter(
        visit.reader.statistics(id, live, &range, POINTS_MAX)?.items.iter().map(point),
    );
    let label = |part: f64| {
        let time = visit.local(from.plus(to.since(from).mul_f64(part)));
        time.format(if hours <= 24 { "%H:%M" } else { "%-d %b" }).to_string()
    };
    Ok(html! {
        nav.segments aria-label="Range" {
            @for (name, label, ..) in RANGES {
                a href=(visit.link("range", Some(name))) data-stay aria-current=[(name == chosen).then_some("page")] { (label) }
            }
        }
        @if points.iter().all(Option::is_none) { p.muted { "It had no number in that time." } }
        @else { (draw(&points, live.unit.as_deref().unwrap_or_default(), [0.0, 0.25, 0.5, 0.75, 1.0].map(label))) }
    })
}

/// Round values that take in these, and the decimals that they need.
fn scale(least: f64, most: f64) -> (Vec<f64>, usize) {
    let rough = (most - least).max(most.abs() * 1e-6).max(1e-6) / 3.0;
    let power = 10_f64.powf(if most > least { rough.log10().floor() } else { 0.0 });
    let step = [1.0, 2.0, 5.0].into_iter().find(|it| it * power >= rough).unwrap_or(10.0) * power;
    let (low, high) = ((least / step).floor(), (most / step).ceil());
    let (low, steps) = if high > low { (low, (high - low).min(6.0)) } else { (low - 1.0, 2.0) };
    (
        (0..=steps as u8).rev().map(|at| (low + f64::from(at)) * step).collect(),
        (-step.log10()).ceil().max(0.0) as usize,
    )
}

fn draw(points: &[Option<Point>], unit: &str, times: [String; 5]) -> Markup {
    let least = points.iter().flatten().map(|it| it.1[0]).fold(f64::MAX, f64::min);
    let most = points.iter().flatten().map(|it| it.1[2]).fold(f64::MIN, f64::max);
    let (ticks, decimals) = scale(least, most);
    let y = |value: f64| HEIGHT * (ticks[0] - value) / (ticks[0] - ticks[ticks.len() - 1]);
    let at = |Point([start, end], values): &Point, which: usize| {
        format!("{:.0} {:.0}", WIDTH * start.midpoint(*end), y(values[which]))
    };
    let (mut line, mut band) = (String::new(), String::new());
    for run in points.split(Option::is_none).filter(|run| !run.is_empty()) {
        let along = |which| run.iter().flatten().map(move |point| at(point, which));
        // The last step, of no length, makes a lone point a dot.
        line += &format!("M{}h0", Vec::from_iter(along(1)).join("L"));
        band += &format!("M{}z", Vec::from_iter(along(2).chain(along(0).rev())).join("L"));
    }
    let summary = format!("From {least} to {most} {unit}");
    html! {
        figure.chart {
            .values aria-hidden="true" { @for tick in &ticks { span { (format!("{tick:.decimals$}")) } } }
            svg viewBox=(format!("0 0 {WIDTH} {HEIGHT}")) preserveAspectRatio="none" role="img" aria-label=(summary) {
                path.rules d=(String::from_iter(ticks.iter().map(|tick| format!("M0 {:.0}H{WIDTH}", y(*tick))))) {}
                path.range d=(band) {}
                path.mean d=(line) {}
            }
            .times aria-hidden="true" { @for time in times { span { (time) } } }
            figcaption.meta { (summary) ". The line is the mean, and the shade runs from the least to the greatest." }
        }
    }
}
