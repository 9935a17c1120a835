//! The first page: what waits, and then learned and live entities together.

use axum::response::Response;
use maud::{Markup, html};

use super::forms::{self, filter, named, plain};
use super::frame::Tab;
use super::parts::{badges, empty, state, words};
use super::visit::Visit;
use super::{graph, suggestions};
use crate::api::Problem;
use crate::model::{Id, kind};
use crate::space::{EntityFilter, EntityView, When};

const PAGE_SIZE: usize = 50;
const FILTERS: [&str; 6] = ["q", "kind", "connector", "nature", "area", "status"];

pub async fn page(visit: Visit) -> Response {
    visit.show(Tab::Knowledge, |visit| {
        let (filter, is_graph) = (entity_filter(visit)?, visit.param("view") == Some("graph"));
        let first = visit.reader.entities(&EntityFilter::default(), When::default(), Id::MIN, 2)?;
        let is_new = visit.is_admin() && first.items.iter().all(|entity| entity.is_user);
        let content = html! {
            header {
                h1 { "Knowledge" }
                nav.segments aria-label="View" {
                    a href=(visit.link("view", None)) aria-current=[(!is_graph).then_some("page")] { "List" }
                    a href=(visit.link("view", Some("graph"))) aria-current=[is_graph.then_some("page")] { "Graph" }
                }
            }
            (suggestions::waiting(visit))
            @if is_new { (first_steps()) }
            (filters(visit))
            @if is_graph { (graph::view(visit, &filter)?) } @else { (table(visit, &filter)?) }
            @if visit.may_write() { #new-entity { (new_entity()) } }
        };
        Ok(("Knowledge".into(), content))
    })
}

fn entity_filter(visit: &Visit) -> Result<EntityFilter, Problem> {
    Ok(EntityFilter {
        q: visit.parsed("q")?,
        kind: visit.parsed("kind")?,
        connector: visit.parsed("connector")?,
        nature: visit.parsed("nature")?,
        area: visit.parsed("area")?,
        status: visit.parsed("status")?,
        ..EntityFilter::default()
    })
}

fn filters(visit: &Visit) -> Markup {
    let connectors = visit.caller.hub.status(visit.reader.scope()).connectors;
    let connectors = connectors.into_iter().map(|it| (it.name.clone(), it.name)).collect();
    let choice = |name, any, all| filter(name, any, all, visit.param(name));
    html! {
        form.filters #filters role="search" data-filter {
            @if let Some(view) = visit.param("view") { input type="hidden" name="view" value=(view); }
            input type="search" name="q" value=[visit.param("q")] placeholder="Search by name" aria-label="Search by name" aria-keyshortcuts="/";
            (choice("kind", "Any kind", plain(visit.reader.kinds_in_use())))
            (choice("connector", "Any connector", connectors))
            (choice("nature", "Any nature", plain(["physical", "virtual"])))
            (choice("area", "Any area", named(&visit.of_kind(kind::AREA))))
            (choice("status", "Active", plain(["archived", "forgotten"])))
        }
    }
}

pub fn no_match(visit: &Visit) -> Markup {
    let is_filtered = FILTERS.iter().any(|name| visit.param(name).is_some());
    empty(
        "Nothing matches",
        html! {
            @if is_filtered { a href="/knowledge" { "Clear the filters" } } @else { "There is nothing here that you can see." }
        },
    )
}

fn table(visit: &Visit, filter: &EntityFilter) -> Result<Markup, Problem> {
    let from = visit.parsed("cursor")?.unwrap_or(Id::MIN);
    let page = visit.reader.entities(filter, When::default(), from, PAGE_SIZE)?;
    Ok(html! {
        @if page.items.is_empty() { (no_match(visit)) } @else {
            .card.flush #results {
                table.entities {
                    thead { tr { th { "Name" } th.minor { "Kind" } th.minor { "Area" } th.minor { "Connector" } th.end { "State" } } }
                    tbody { @for entity in &page.items { (row(visit, entity)) } }
                }
            }
        }
        (pager(visit, page.next.as_deref()))
    })
}

pub fn pager(visit: &Visit, next: Option<&str>) -> Markup {
    html! {
        nav.pager aria-label="Pages" {
            @if visit.param("cursor").is_some() { a.button href=(visit.link("cursor", None)) { "First page" } }
            @if next.is_some() { a.button href=(visit.link("cursor", next)) rel="next" { "Next page" } }
        }
    }
}

fn row(visit: &Visit, entity: &EntityView) -> Markup {
    let area = entity.area.and_then(|id| visit.reader.called(id));
    html! {
        tr id=(entity.id) {
            td { .line { (visit.title(entity)) (badges(entity)) } }
            td.minor { (words(&entity.kind)) }
            td.minor { (area.unwrap_or_default()) }
            td.minor { (entity.live.as_ref().and_then(|live| live.connector.as_deref()).unwrap_or_default()) }
            td.end { @if let Some(live) = &entity.live { (state(live)) } }
        }
    }
}

fn new_entity() -> Markup {
    let fields = html! { (forms::needed("Name", "name", "")) (forms::needed("Kind, such as book or plant", "kind", "")) };
    forms::folded("Add an entity", "POST /entities", serde_json::json!({}), fields, "Add")
}

fn first_steps() -> Markup {
    html! {
        section.card.welcome #first-steps {
            h2 { "Cairn knows nothing yet. Start with one of these." }
            ol {
                li { strong { "Connect something." } " " code { "cairn init" } " writes a starter folder, and " code { "cairn connectors add" } " adds a tracker, a calendar or a device. They show up here as they report." }
                li { strong { "Tell it about your world." } " Add your " a href="/knowledge/home" { "rooms" } ", a " a href="/knowledge/contacts" { "contact" } " or a " a href="/knowledge/memory" { "memory" } "." }
                li { strong { "Give it to an assistant." } " " code { "cairn mcp setup" } " prints the settings." }
                li { strong { "Or look around first." } " " code { "cairn serve --demo" } " runs a simulated home, apart from your data." }
            }
        }
    }
}
