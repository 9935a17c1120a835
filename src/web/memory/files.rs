//! An editor for the identity and topic files.

use axum::response::Response;
use maud::{Markup, html};

use super::framed;
use crate::memory::{FileText, FileView, IDENTITY};
use crate::model::Json;
use crate::space::clock;
use crate::web::forms::{self, risky_button};
use crate::web::frame::Tab;
use crate::web::parts::{capitalised, empty, sentence, words};
use crate::web::visit::{Visit, escaped};

pub async fn page(visit: Visit) -> Response {
    let (memory, reader) = (&visit.caller.hub.memory, &visit.reader);
    let new_topic = visit.param("topic").map(|title| format!("topics/{}.md", slug(title)));
    let path = new_topic.as_deref().or(visit.param("path")).unwrap_or(IDENTITY[0]);
    let (all, file) = (memory.files(reader).await, memory.file(reader, path, 0, usize::MAX).await);
    visit.show(Tab::Memory, |visit| {
        let is_there = all.iter().any(|it| it.path == path);
        framed(visit, html! {
            @if !reader.scope().is_whole() {
                (empty("Files need full access", html! { "This token reads only a part of the space." }))
            } @else {
                .columns.leading {
                    aside { (listing(visit, &all, path)) }
                    div { @match &file {
                        Err(error) if is_there => p.notice.bad { (sentence(&error.to_string())) },
                        _ => (editor(visit, path, file.as_ref().ok())),
                    } }
                }
            }
        })
    })
}

fn slug(title: &str) -> String {
    let lower = title.to_lowercase();
    let parts = lower.split(|c: char| !c.is_alphanumeric()).filter(|part| !part.is_empty());
    Vec::from_iter(parts).join("-")
}

fn listing(visit: &Visit, all: &[FileView], open: &str) -> Markup {
    let under = |folder: &'static str| all.iter().filter(move |it| it.path.starts_with(folder));
    let others =
        under("identity/").map(|it| it.path.as_str()).filter(|path| !IDENTITY.contains(path));
    let link = |path: &str, label: &str| {
        html! {
            a href={ (visit.path) "?path=" (escaped(path)) } aria-current=[(path == open).then_some("page")] { (label) }
        }
    };
    html! {
        nav.card.menu aria-label="Files" {
            h2 { "Identity" }
            @for path in IDENTITY.into_iter().chain(others) {
                (link(path, &capitalised(&words(path.trim_start_matches("identity/").trim_end_matches(".md")))))
            }
            h2 { "Topics" }
            @for it in under("topics/") { (link(&it.path, it.title.as_ref().unwrap_or(&it.path))) }
            @if visit.is_admin() {
                details.fold #new-topic {
                    summary { "New topic" }
                    form.stack action=(visit.path) { (forms::needed("Title", "topic", "")) div { button.primary { "Start" } } }
                }
            }
            @if under("projects/").next().is_some() { h2 { "Projects" } }
            @for it in under("projects/") { (link(&it.path, &it.path["projects/".len()..])) }
        }
    }
}

/// The form holds the digest of what it shows, so an edit that was made by hand meanwhile wins.
fn editor(visit: &Visit, path: &str, file: Option<&FileText>) -> Markup {
    let (route, today) =
        (format!("/files/{}", escaped(path)), visit.local(clock::now()).date_naive());
    let starter = |title| {
        format!(
            "---\ntitle: {}\nlast_updated: {today}\nprojects: []\n---\n\n",
            Json::of(&title).text()
        )
    };
    let text =
        file.map(|it| it.text.clone()).or(visit.param("topic").map(starter)).unwrap_or_default();
    html! {
        section.card id={ "file-" (escaped(path)) } {
            .line {
                h2.grow { (path) }
                @if let Some(it) = file {
                    span.meta { "About " (it.file.tokens) " tokens" }
                    @if visit.is_admin() { (risky_button("Delete", &format!("DELETE {route}?base={}", it.file.digest), "Delete this file?")) }
                } @else { span.badge { "Not saved yet" } }
            }
            @if let Some(why) = file.and_then(|it| it.file.error.as_ref()) { p.notice.warn { "It is not used: " (why) } }
            form.stack method="post" data-call={ "PUT " (route) } data-done="Saved." {
                input type="hidden" name="base" value=[file.map(|it| &it.file.digest)];
                // HTML drops a line break at the start of a text area, so one is put there for it.
                textarea.source name="text" rows="20" aria-label=(path) data-blank="text" data-as="exact" readonly[!visit.is_admin()] { "\n" (text) }
                @if visit.is_admin() { div { button.primary { "Save" } } }
            }
        }
    }
}
