use std::path::Path;
use std::time::Duration;

use axum::Json;
use serde::Deserialize;
use utoipa::ToSchema;

use super::caller::{Admin, Caller};
use super::extract::{Body, Paging, Params};
use super::{Answer, Problem};
use crate::connector::file::Document;
use crate::hub::RuleStatus;
use crate::model::Timestamp;
use crate::rules::{Rule, Trial, try_on_past};
use crate::space::Page;

/// A schedule is worked out hour by hour, however empty the log is.
const TRIAL_DAYS_MAX: u64 = 400;

/// Each rule file, with its latest firings.
#[utoipa::path(
    get, path = "/rules", tag = "rules",
    params(Paging),
    responses((status = OK, body = Page<RuleStatus>)),
)]
pub async fn list(caller: Caller, Params(paging): Params<Paging>) -> Answer<Page<RuleStatus>> {
    let asked = caller.hub.clone();
    let statuses = caller.read(move |reader| Ok(asked.rules.statuses(reader))).await?;
    Ok(Json(paging.of(statuses)?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewTrial {
    /// What a fault calls the file.
    name: Option<String>,
    /// A rule file. No `${…}` in it is read.
    text: String,
    since: Timestamp,
}

/// When a rule would have fired on the recorded past. Nothing is done, and the rule is not kept.
#[utoipa::path(
    post, path = "/rules/try", tag = "rules",
    request_body = NewTrial,
    responses((status = OK, body = Trial)),
)]
pub async fn rehearse(
    admin: Admin,
    Body(NewTrial { name, text, since }): Body<NewTrial>,
) -> Answer<Trial> {
    let now = admin.hub.now();
    if since > now || now.since(since) > Duration::from_hours(24 * TRIAL_DAYS_MAX) {
        return Err(Problem::invalid(format!("since: must be in the last {TRIAL_DAYS_MAX} days")));
    }
    let document = Document::untrusted(Path::new(name.as_deref().unwrap_or("text")), text);
    let rule = Rule::from_document(&document, admin.hub.rules.here);
    let rule = rule.map_err(|fault| Problem::invalid(fault.to_string()))?;
    admin.read(move |reader| try_on_past(rule, reader, since, now)).await.map(Json)
}
