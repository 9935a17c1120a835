//! Tokens, export, and deleting.

use axum::response::Response;
use maud::{Markup, html};

use super::forms::{self, field, options, plain, risky_button};
use super::frame::Tab;
use super::parts::{capitalised, card, word};
use super::visit::Visit;
use super::{access, erasure};
use crate::model::{Access, Control, Json};

pub async fn page(visit: Visit) -> Response {
    visit.show(Tab::Settings, |visit| {
        let token = visit.caller.token();
        let content = html! {
            header {
                h1 { "Settings" }
                form.inline method="post" data-call="POST /knowledge/sign-out" data-then="/knowledge/sign-in" { button { "Sign out" } }
            }
            p.muted {
                "You are signed in to the space " strong { (visit.caller.hub.name) } " as " strong { (token.name) }
                ". Role: " (word(&token.role)) ". Access: " (access::summary(visit, &token.memory).to_lowercase()) "."
            }
            @if visit.is_admin() { (tokens(visit)) (memory(visit)) (data(visit)) }
        };
        Ok(("Settings".into(), content))
    })
}

fn tokens(visit: &Visit) -> Markup {
    let all = visit.caller.hub.tokens();
    let controls =
        [("none", "Nothing"), ("devices", "Devices"), ("all", "Devices, locks and alarms")];
    card(
        "Tokens",
        html! {
            @if all.is_empty() { p.muted { "Give each assistant or tablet a token of its own, so that you can limit and revoke it." } }
            ul.rows { @for it in &all {
                li id=(it.id) {
                    .grow {
                        p { (it.name) " " span.badge { (capitalised(&word(&it.role))) } }
                        p.meta {
                            "Access: " (access::summary(visit, &it.memory))
                            @if it.control != Control::None { " · controls " (word(&it.control)) }
                            " · made " (visit.day(it.created_at))
                        }
                    }
                    (risky_button("Revoke", &format!("DELETE /tokens/{}", it.id), "Whatever uses this token will stop working. Revoke it?"))
                }
            } }
            details.fold #new-token {
                summary { "Make a token" }
                form.fields method="post" data-call="POST /tokens" data-secret="token" {
                    (forms::needed("Name", "name", ""))
                    (field("Role", html! { select name="role" { (options(plain(["agent", "reader", "owner"]), None)) } }))
                    (field("Controls", html! { select name="control" { (options(controls.map(|(a, b)| (a.into(), b.into())), None)) } }))
                    (access::fields(visit, &Access::default()))
                    .submit { button.primary { "Make" } }
                }
            }
        },
    )
}

fn memory(visit: &Visit) -> Markup {
    let settings = visit.reader.memory_settings();
    let switch = |label, name: &str, is_on: bool| {
        let choices = [("true", "On"), ("false", "Off")].map(|(a, b)| (a.into(), b.into()));
        field(
            label,
            html! { select name=(name) data-as="json" { (options(choices, Some(&is_on.to_string()))) } },
        )
    };
    let mode = Json::of(&settings.retrieval_mode).to_string();
    card(
        "An assistant's memory",
        html! {
            form.fields method="post" data-call="PATCH /memory/settings" data-done="Saved." {
                (switch("Store and recall", "enabled", settings.enabled))
                (switch("Learn from turns", "curate", settings.curate))
                (field("Retrieval", html! { select name="retrieval_mode" { (options(plain(["auto", "explicit"]), Some(&mode))) } }))
                (field("Memories in a prompt", html! { input type="number" name="max_memories" data-as="number" min="0" max="10" value=(settings.max_memories); }))
                .submit { button { "Save" } }
            }
        },
    )
}

fn data(visit: &Visit) -> Markup {
    let (name, row) = (&visit.caller.hub.name, |title: &str, text: &str, action: Markup| {
        html! {
            li { .grow { p { (title) } p.meta { (text) } } (action) }
        }
    });
    let deletion = match visit.caller.hub.is_default() {
        true => row(
            "Delete this space",
            "The default space goes with its data folder: stop the hub, and delete that.",
            html! {},
        ),
        false => row(
            "Delete this space",
            "All that is in it goes for good, with its tokens and files.",
            html! {
                form.inline method="post" data-call={ "DELETE /spaces/" (name) } data-then="/knowledge/sign-in"
                    data-confirm={ "Delete the space " (name) " and all that is in it? This cannot be undone." } { button.danger { "Delete" } }
            },
        ),
    };
    card(
        "Your data",
        html! {
            ul.rows {
                (row("Export", "The whole space as JSON Lines, less its tokens and Markdown files.", html! {
                    a.button href="/api/v1/export" download={ "cairn-" (name) ".jsonl" } { "Download" }
                }))
                (row("Delete all memories", "Deleting keeps them in the past. Erasing takes them from the disk too.", html! {
                    (risky_button("Delete all", "DELETE /memories", "Delete every memory?")) (erasure::link("memories", "all"))
                }))
                (deletion)
            }
        },
    )
}
