//! What is around every page.

use axum::response::Html;
use maud::{DOCTYPE, Markup, html};

use super::icons::{icon, logo};
use super::visit::Visit;
use crate::model::{Id, Verdict};

/// A badge counts no further.
const COUNTED_MAX: usize = 99;

#[derive(Clone, Copy, PartialEq)]
pub enum Tab {
    Knowledge,
    Home,
    Contacts,
    Memory,
    Connectors,
    Settings,
}

const TABS: [(Tab, &str, &str); 6] = [
    (Tab::Knowledge, "Knowledge", "/knowledge"),
    (Tab::Home, "Home", "/knowledge/home"),
    (Tab::Contacts, "Contacts", "/knowledge/contacts"),
    (Tab::Memory, "Memory", "/knowledge/memory"),
    (Tab::Connectors, "Connectors", "/knowledge/connectors"),
    (Tab::Settings, "Settings", "/knowledge/settings"),
];

impl Tab {
    pub fn path(self) -> &'static str {
        TABS[self as usize].2
    }
}

pub fn document(title: &str, body: Markup) -> Html<String> {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Cairn" }
                link rel="icon" href="/knowledge/assets/icon.svg";
                link rel="stylesheet" href="/knowledge/assets/page.css";
                script type="module" src="/knowledge/assets/page.js" {}
            }
            body {
                noscript { p.notice.warn { "Without JavaScript this page can be read, and changes nothing." } }
                (body)
            }
        }
    };
    Html(page.into_string())
}

pub fn page(visit: &Visit, current: Tab, title: &str, content: Markup) -> Html<String> {
    let count = |tab| match tab {
        Tab::Knowledge => {
            visit.reader.suggestions(Verdict::Waiting, Id::MIN, COUNTED_MAX).items.len()
        }
        Tab::Connectors => {
            visit.reader.notifications(Some(false), Id::MAX, COUNTED_MAX).items.len()
        }
        _ => 0,
    };
    let body = html! {
        a.skip href="#content" { "Skip to the content" }
        #offline.banner role="status" hidden { "The connection to the hub is lost. This page will catch up by itself." }
        #page {
            nav.rail aria-label="Sections" {
                a.brand href="/knowledge" { (logo()) "Cairn" }
                @for (tab, name, path) in TABS {
                    a href=(path) aria-current=[(tab == current).then_some("page")] {
                        (icon(name))
                        span { (name) }
                        @if let waiting @ 1.. = count(tab) { span.count aria-label={ (waiting) " waiting" } { (waiting) } }
                    }
                }
                p.whose { (visit.caller.token().name) " in " (visit.caller.hub.name) }
            }
            main #content tabindex="-1" {
                @if let Some(error) = visit.reader.storage_error() {
                    p.notice.bad role="alert" { "Changes cannot be stored: " (error) }
                }
                @if let Some(damage) = visit.reader.log_damage() {
                    p.notice.bad role="alert" { "Run " code { "cairn verify" } ", as " (damage) }
                }
                (content)
            }
        }
        #toast role="status" {}
    };
    document(title, body)
}
