//! The Memory section, and its first page: the flat list of what is remembered.

mod context;
mod conversations;
mod files;
mod records;

use axum::response::Response;
use maud::{Markup, html};
use serde_json::json;

pub use context::page as context;
pub use conversations::page as conversations;
pub use files::page as files;
pub use records::page as records;

use super::erasure;
use super::forms::{self, button, field, filter, folded, options, plain, risky_button};
use super::frame::Tab;
use super::list::pager;
use super::parts::{capitalised, empty, word};
use super::visit::{Shown, Visit};
use crate::model::{Id, Json, Speaker};
use crate::space::{MemoryFilter, MemoryView, When};

const PAGE_SIZE: usize = 50;

const PAGES: [(&str, &str); 5] = [
    ("Memories", "/knowledge/memory"),
    ("Records", "/knowledge/memory/records"),
    ("Conversations", "/knowledge/memory/conversations"),
    ("Files", "/knowledge/memory/files"),
    ("Try a question", "/knowledge/memory/context"),
];

const CATEGORIES: [&str; 9] =
    ["general", "preference", "fact", "person", "place", "date", "work", "health", "finance"];

fn framed(visit: &Visit, content: Markup) -> Shown {
    let title = PAGES.iter().find(|page| page.1 == visit.path).map_or("Memory", |page| page.0);
    let page = html! {
        header { h1 { "Memory" } }
        nav.tabs aria-label="Memory" {
            @for (name, path) in PAGES { a href=(path) aria-current=[(name == title).then_some("page")] { (name) } }
        }
        (content)
    };
    Ok((title.into(), page))
}

pub async fn memories(visit: Visit) -> Response {
    visit.show(Tab::Memory, |visit| {
        let (q, category, said_by) = (visit.parsed("q")?, visit.parsed("category")?, visit.parsed("said_by")?);
        let wanted = MemoryFilter { q, category, said_by, ..MemoryFilter::default() };
        let page = visit.reader.memories(&wanted, When::default(), visit.parsed("cursor")?.unwrap_or(Id::MAX), PAGE_SIZE);
        let new = html! { (fields(None)) (forms::entity("About, if not you", "about", "")) };
        framed(visit, html! {
            form.filters #filters role="search" data-filter {
                input type="search" name="q" value=[visit.param("q")] placeholder="Search memories" aria-label="Search memories";
                (filter("category", "Any category", plain(CATEGORIES), visit.param("category")))
                (filter("said_by", "Said by anyone", plain(["user", "assistant"]), visit.param("said_by")))
            }
            @if visit.may_write() { #new-memory { (folded("Remember something", "POST /memories", json!({}), new, "Remember")) } }
            @if page.items.is_empty() {
                (empty("No memories here", html! { "Add one above, or tell your assistant “Remember that…”." }))
            } @else {
                .card #results { ul.rows { @for memory in &page.items { (row(visit, memory)) } } }
            }
            (pager(visit, page.next.as_deref()))
        })
    })
}

fn fields(memory: Option<&MemoryView>) -> Markup {
    let category = memory.map(|it| Json::of(&it.category).to_string());
    html! {
        .wide { (field("Memory", html! { textarea name="text" rows="2" required { (memory.map_or("", |it| &it.text)) } })) }
        (field("Category", html! { select name="category" { (options(plain(CATEGORIES), category.as_deref())) } }))
        (field("Importance, 0 to 10", html! {
            input type="number" name="importance" data-as="number" min="0" max="10" step="any" value=(memory.map_or(5.0, |it| it.importance));
        }))
    }
}

fn row(visit: &Visit, memory: &MemoryView) -> Markup {
    let call = |method| format!("{method} /memories/{}", memory.id);
    html! {
        li id=(memory.id) {
            .grow {
                p.text { (memory.text) @if memory.pinned { " " span.badge.rag { "Pinned" } } }
                p.meta {
                    strong { @if memory.said_by == Speaker::User { "You said" } @else { "The assistant said" } }
                    " · " (capitalised(&word(&memory.category)))
                    @if let Some(about) = memory.about { " · about " (visit.name(about)) }
                    " · " (visit.source(&memory.source)) " · " (visit.day(memory.recorded_at))
                }
            }
            @if visit.is_owner() {
                (button(if memory.pinned { "Unpin" } else { "Pin" }, "quiet", &call("PATCH"), json!({ "pinned": !memory.pinned })))
            }
            @if visit.may_write() {
                (risky_button("Delete", &call("DELETE"), "Delete this memory?"))
                details.fold {
                    summary { "Edit" }
                    form.fields method="post" data-call=(call("PATCH")) {
                        (fields(Some(memory)))
                        .submit { button.primary { "Save" } @if visit.is_admin() { (erasure::link("facts", &memory.id.to_string())) } }
                    }
                }
            }
        }
    }
}
