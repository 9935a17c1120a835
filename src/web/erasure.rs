//! What an erasure would take, and the button that does it.

use axum::extract::Path;
use axum::response::Response;
use maud::{Markup, html};

use super::frame::Tab;
use super::parts::{card, count, words};
use super::visit::{Visit, escaped};
use crate::api::Problem;
use crate::memory::shortened;
use crate::model::Id;
use crate::space::{ErasureView, Target, WriteError};

const SHOWN_MAX: usize = 30;

pub fn link(sort: &str, id: &str) -> Markup {
    html! { a.button.quiet.danger href={ "/knowledge/erase/" (sort) "/" (escaped(id)) } { "Erase…" } }
}

pub async fn page(visit: Visit, Path((sort, id)): Path<(String, String)>) -> Response {
    let plan = plan(&visit, &sort, &id).await;
    let call = match id.as_str() {
        "all" if sort == "memories" => "POST /memories/erase".into(),
        id => format!("POST /{sort}/{}/erase", escaped(id)),
    };
    visit.show(Tab::Knowledge, |visit| {
        let plan = plan?;
        let content = html! {
            header { h1 { "Erase for good?" } }
            p.notice.bad { "This cannot be undone. It leaves the log, the search index and the disk, at every time. Backups and exports are out of its reach." }
            (card("What will go", going(visit, &plan)))
            @if !(plan.still_named_in.is_empty() && plan.files.is_empty() && plan.connectors.is_empty()) { (card("What will stay", staying(&plan))) }
            form.actions method="post" data-call=(call) data-then="/knowledge" {
                button.primary.danger { "Erase all this" }
                a.button href="/knowledge" data-back { "Cancel" }
            }
        };
        Ok(("Erase".into(), content))
    })
}

async fn plan(visit: &Visit, sort: &str, id: &str) -> Result<ErasureView, Problem> {
    let target = match (sort, Id::parse(id)) {
        ("conversations", _) => Target::Conversation(id.into()),
        ("memories", None) if id == "all" => Target::AllMemories,
        ("entities", Some(id)) => Target::Entity(id),
        ("facts", Some(id)) => Target::Fact(id),
        ("documents", Some(id)) => Target::Document(id),
        _ => return Err(Problem::not_found("there is nothing with that id")),
    };
    let plan = tokio::task::block_in_place(|| visit.reader.erasure(&target));
    let mut plan = plan.map_err(WriteError::Refused)?;
    visit.caller.hub.memory.complete_plan(visit.reader.clone(), &mut plan).await;
    Ok(plan)
}

fn part(total: usize, [one, many]: [&str; 2], items: impl Iterator<Item = Markup>) -> Markup {
    let shown = Vec::from_iter(items.take(SHOWN_MAX));
    html! {
        @if total > 0 {
            h3 { (count(total, one, many)) }
            ul.bullets {
                @for item in &shown { li { (item) } }
                @if (1..total).contains(&shown.len()) { li.muted { "and " (total - shown.len()) " more" } }
            }
        }
    }
}

fn going(visit: &Visit, plan: &ErasureView) -> Markup {
    let entities =
        plan.entities.iter().map(|it| html! { (it.name) " " span.muted { (words(&it.kind)) } });
    html! {
        (part(plan.entities.len(), ["entity, with its history", "entities, with their history"], entities))
        (part(plan.fact_count, ["fact or memory", "facts and memories"], plan.facts.iter().map(|it| visit.fact(it))))
        (part(plan.turn_count, ["turn", "turns"], plan.turns.iter().map(|it| html! { (shortened(&it.text, 40)) })))
        (part(plan.documents.len(), ["document", "documents"], plan.documents.iter().map(|it| html! { (it.name) })))
        (part(plan.suggestions.len(), ["suggestion", "suggestions"], std::iter::empty()))
        (part(plan.notification_count, ["notification", "notifications"], std::iter::empty()))
    }
}

fn staying(plan: &ErasureView) -> Markup {
    let named = plan
        .still_named_in
        .iter()
        .map(|it| html! { (shortened(&it.name, 40)) " " span.muted { (words(&it.kind)) } });
    let plain = |text: &String| html! { (text) };
    html! {
        (part(plan.still_named_in.len(), ["thing that speaks of it", "things that speak of it"], named))
        (part(plan.files.len(), ["Markdown file that holds it", "Markdown files that hold it"], plan.files.iter().map(plain)))
        (part(plan.connectors.len(), ["connector that may report it again", "connectors that may report it again"], plan.connectors.iter().map(plain)))
    }
}
