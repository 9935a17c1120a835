//! Entities as nodes, and the relationships between them as labelled edges.

use std::collections::BTreeMap;
use std::f64::consts::PI;
use std::sync::Arc;

use fjadra::{Collide, Link, ManyBody, PositionX, PositionY, SimulationBuilder};
use maud::{Markup, html};
use parking_lot::Mutex;

use super::list::no_match;
use super::parts::{count, entity_path, name_within, words};
use super::visit::Visit;
use crate::api::Problem;
use crate::memory::shortened;
use crate::model::kind::{CONTACT, PLACES};
use crate::model::{Id, Status};
use crate::space::{EntityFilter, EntityView, FactView, When};

const NODES_MAX: usize = 300;
const EDGES_MAX: usize = 900;
const COUNTED_AT_ONCE: usize = 10_000;
const RADIUS: f64 = 9.0;
const MARGIN: f64 = 70.0;

type Point = [f64; 2];

struct Edge {
    ends: (usize, usize),
    fact: FactView,
}

pub fn view(visit: &Visit, filter: &EntityFilter) -> Result<Markup, Problem> {
    let (mut nodes, left_out) = matching(visit, filter)?;
    if nodes.is_empty() {
        return Ok(no_match(visit));
    }
    let matched = nodes.len();
    let edges = edges(visit, &mut nodes);
    let points = layout(nodes.len(), edges.iter().map(|edge| edge.ends).collect());
    let reach =
        |axis: usize, pick: fn(f64, f64) -> f64| points.iter().map(|it| it[axis]).fold(0.0, pick);
    let [left, top] = [0, 1].map(|axis| reach(axis, f64::min).min(-200.0) - MARGIN);
    let [right, bottom] = [0, 1].map(|axis| reach(axis, f64::max).max(200.0) + MARGIN);
    Ok(html! {
        .card.flush.canvas #graph {
            svg viewBox=(format!("{left:.0} {top:.0} {:.0} {:.0}", right - left, bottom - top)) tabindex="0" role="group"
                aria-label="The graph. The arrow keys pan it, and plus and minus zoom." {
                defs { marker #arrow viewBox="0 0 8 8" refX="8" refY="4" markerWidth="7" markerHeight="7" orient="auto" { path d="M0 0l8 4-8 4z" {} } }
                g #view {
                    @for edge in &edges { (draw_edge(edge, &points)) }
                    @for (at, node) in nodes.iter().enumerate() { (draw_node(visit, node, points[at], at >= matched)) }
                }
            }
            .zoom {
                button type="button" data-zoom="1.4" aria-label="Zoom in" { "+" }
                button type="button" data-zoom="0.7" aria-label="Zoom out" { "−" }
                button type="button" data-zoom="0" { "Fit" }
            }
        }
        p.legend #legend {
            span.key.is-live { "Live" } span.key.is-place { "Place or device" } span.key.is-person { "Contact" } span.key { "Learned" }
            span.muted {
                (count(matched, "entity", "entities"))
                @if nodes.len() > matched { ", with " (nodes.len() - matched) " related in a lighter shade" }
                "."
                @if left_out > 0 { " " strong { (left_out) " more left out" } "; narrow the filters to see them." }
            }
        }
    })
}

/// The first that match, and how many more do.
fn matching(visit: &Visit, filter: &EntityFilter) -> Result<(Vec<EntityView>, usize), Problem> {
    let page = |from, limit| visit.reader.entities(filter, When::default(), from, limit);
    let first = page(Id::MIN, NODES_MAX)?;
    let (mut next, mut left_out) = (first.next, 0);
    while let Some(from) = next.as_deref().and_then(Id::parse) {
        let rest = page(from, COUNTED_AT_ONCE)?;
        (next, left_out) = (rest.next, left_out + rest.items.len());
    }
    Ok((first.items, left_out))
}

/// While there is room, an entity at the far end of a relationship is added to the nodes.
fn edges(visit: &Visit, nodes: &mut Vec<EntityView>) -> Vec<Edge> {
    let mut positions: BTreeMap<Id, usize> = nodes.iter().map(|node| node.id).zip(0..).collect();
    let around = nodes.iter().flat_map(|node| visit.facts_around(node.id, When::default()));
    let facts = BTreeMap::from_iter(around.map(|fact| (fact.id, fact)));
    let mut position = |id: Id| {
        if nodes.len() < NODES_MAX && !positions.contains_key(&id) {
            nodes.push(visit.entity(id).filter(|entity| entity.status == Status::Active)?);
            positions.insert(id, nodes.len() - 1);
        }
        positions.get(&id).copied()
    };
    let edge = |fact: FactView| {
        let object = position(fact.object.filter(|object| *object != fact.subject)?)?;
        Some(Edge { ends: (position(fact.subject)?, object), fact })
    };
    facts.into_values().filter_map(edge).take(EDGES_MAX).collect()
}

/// The same shape gives the same picture. A page asks again at each change, so the last is kept.
fn layout(nodes: usize, links: Vec<(usize, usize)>) -> Arc<[Point]> {
    type Shape = (usize, Vec<(usize, usize)>);
    static LAST: Mutex<Option<(Shape, Arc<[Point]>)>> = Mutex::new(None);
    let shape = (nodes, links);
    if let Some((_, points)) = LAST.lock().as_ref().filter(|(last, _)| *last == shape) {
        return points.clone();
    }
    let spiral = (0..nodes).map(|at| {
        let (radius, angle) =
            (20.0 * (at as f64 + 0.5).sqrt(), at as f64 * PI * (3.0 - 5_f64.sqrt()));
        [radius * angle.cos(), radius * angle.sin()]
    });
    let mut simulation = SimulationBuilder::new()
        .build(spiral)
        .add_force("link", Link::new(shape.1.clone()).distance(85.0))
        .add_force("charge", ManyBody::new().strength(-260.0))
        .add_force("collide", Collide::new().radius(|_| 46.0))
        .add_force("x", PositionX::new().strength(0.06))
        .add_force("y", PositionY::new().strength(0.10));
    simulation.step();
    let points: Arc<[Point]> = simulation.positions().collect();
    LAST.lock().insert((shape, points)).1.clone()
}

fn draw_edge(Edge { ends: (from, to), fact }: &Edge, points: &[Point]) -> Markup {
    let ([x1, y1], [x2, y2]) = (points[*from], points[*to]);
    let share = 1.0 - (RADIUS + 2.0) / (x2 - x1).hypot(y2 - y1).max(RADIUS * 2.0);
    let line =
        format!("M{x1:.0} {y1:.0}L{:.0} {:.0}", x1 + (x2 - x1) * share, y1 + (y2 - y1) * share);
    html! {
        g.edge.placing[PLACES.contains(&fact.predicate.as_str())] id={ "edge-" (fact.id) } {
            path d=(line) marker-end="url(#arrow)" {}
            text x=(format!("{:.0}", x1.midpoint(x2))) y=(format!("{:.0}", y1.midpoint(y2))) { (words(&fact.predicate)) }
        }
    }
}

fn draw_node(visit: &Visit, node: &EntityView, [x, y]: Point, is_faint: bool) -> Markup {
    let (is_place, live) = (PLACES.contains(&node.kind.as_str()), node.live.as_ref());
    // Its device is next to it, and names that are said twice crowd the picture.
    let device = node.device.and_then(|id| visit.reader.called(id));
    html! {
        a.node.faint[is_faint].is-place[is_place].is-person[node.kind == CONTACT].is-live[live.is_some()]
            id={ "node-" (node.id) } href=(entity_path(node.id)) transform=(format!("translate({x:.0} {y:.0})")) {
            title { (node.name) " (" (words(&node.kind)) ")" @if let Some(live) = live { ": " (live.state) } }
            circle r=(RADIUS) {}
            text y="25" { (shortened(name_within(device.unwrap_or_default(), node), 6)) }
        }
    }
}
