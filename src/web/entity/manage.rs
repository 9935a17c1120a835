//! Renaming, placing, merging, forgetting, restoring and erasing.

use maud::{Markup, html};
use serde_json::json;

use crate::model::Status;
use crate::model::kind::{AREA, FLOOR, PLACES};
use crate::space::EntityView;
use crate::web::forms::{self, button, field, folded};
use crate::web::visit::Visit;
use crate::web::{erasure, helpers, parts};

pub fn card(visit: &Visit, entity: &EntityView) -> Markup {
    if !visit.is_owner() {
        return html! {};
    }
    let post = |verb: &str| format!("POST /entities/{}/{verb}", entity.id);
    let may_merge =
        entity.live.is_none() && !entity.is_user && !PLACES.contains(&entity.kind.as_str());
    parts::card(
        "Manage",
        html! {
            (naming(visit, entity))
            @if entity.helper.is_some() && visit.is_admin() { (helpers::edit(visit, entity)) }
            @if may_merge && entity.status == Status::Active {
                #merge { (folded("Merge into another", &post("merge"), json!({}), forms::entity("The one that stays", "into", ""), "Merge")) }
            }
            @for other in &entity.merged {
                .line { span.grow { (visit.name(*other)) " is merged in" } (button("Undo", "quiet", &format!("POST /entities/{other}/unmerge"), json!({}))) }
            }
            .actions.last {
                @if entity.merged_into.is_some() { (button("Undo the merge", "", &post("unmerge"), json!({}))) }
                @if entity.live.is_none() && entity.reliability < Some(1.0) && entity.status == Status::Active { (button("Verify", "", &post("verify"), json!({}))) }
                @if entity.status == Status::Forgotten { (button("Restore", "primary", &post("restore"), json!({}))) }
                @else if !entity.is_user { (button("Forget", "", &post("forget"), json!({}))) }
                @if visit.is_admin() { (erasure::link("entities", &entity.id.to_string())) }
            }
        },
    )
}

fn naming(visit: &Visit, entity: &EntityView) -> Markup {
    html! {
        form.stack method="post" data-call={ "PATCH /entities/" (entity.id) } {
            (field("Name", html! { input name="name" value=(entity.name) data-blank="null" data-changed autocomplete="off"; }))
            @match entity.kind.as_str() {
                FLOOR => {}
                AREA => (forms::place("Floor", "floor", &visit.of_kind(FLOOR), entity.floor)),
                _ => (forms::place("Area", "area", &visit.of_kind(AREA), entity.area)),
            }
            div { button { "Save" } }
        }
    }
}
