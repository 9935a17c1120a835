//! One request for a page: who is looking, what they can read, and what the address asks for.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Redirect, Response};
use chrono::DateTime;
use chrono_tz::Tz;
use maud::{Markup, html};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;

use super::frame::{self, Tab};
use super::parts::empty;
use crate::api::{Caller, Params, Problem};
use crate::hub::Spaces;
use crate::model::{Control, Id, Role, Timestamp, wall_time};
use crate::space::{EntityFilter, EntityView, FactFilter, FactView, Reader, When, first_moment};

/// For lists that have no pages of their own.
pub const LISTED_MAX: usize = 500;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

/// As one segment of a path, or one value of a query.
pub fn escaped(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}

pub struct Visit {
    pub caller: Caller,
    pub reader: Reader,
    pub path: String,
    /// Less those that are empty, as a form sends its blank fields too.
    query: BTreeMap<String, String>,
}

/// A page's title and content.
pub type Shown = Result<(String, Markup), Problem>;

impl FromRequestParts<Arc<Spaces>> for Visit {
    type Rejection = Response;

    async fn from_request_parts(
        parts: &mut Parts,
        spaces: &Arc<Spaces>,
    ) -> Result<Visit, Response> {
        let caller = Caller::of(spaces, parts).await.map_err(|problem| match problem.status() {
            StatusCode::UNAUTHORIZED => Redirect::to("/knowledge/sign-in").into_response(),
            _ => problem.into_response(),
        })?;
        let query = Params::from_request_parts(parts, &()).await;
        let Params::<BTreeMap<_, String>>(mut query) =
            query.map_err(IntoResponse::into_response)?;
        query.retain(|_, value| !value.trim().is_empty());
        Ok(Visit { reader: caller.reader(), caller, path: parts.uri.path().into(), query })
    }
}

impl Visit {
    /// Reads can touch the disk, so they keep off the async threads.
    pub fn show(&self, tab: Tab, render: impl FnOnce(&Visit) -> Shown) -> Response {
        tokio::task::block_in_place(|| match render(self) {
            Ok((title, content)) => frame::page(self, tab, &title, content).into_response(),
            Err(problem) => {
                let content = empty(
                    "This cannot be shown",
                    html! {
                        (super::parts::sentence(problem.detail())) " " a href=(tab.path()) { "Go back" }
                    },
                );
                (problem.status(), frame::page(self, tab, "Not shown", content)).into_response()
            }
        })
    }

    pub fn param(&self, name: &str) -> Option<&str> {
        self.query.get(name).map(String::as_str)
    }

    pub fn parsed<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, Problem> {
        let parse = |text: &str| serde_json::from_value(text.into());
        self.param(name)
            .map(parse)
            .transpose()
            .map_err(|it| Problem::bad_request(format!("{name}: {it}")))
    }

    /// This page's address, with one parameter changed or taken out. It begins at the first page again.
    pub fn link(&self, name: &str, value: Option<&str>) -> String {
        let others = self.query.iter().filter(|(other, _)| *other != name && *other != "cursor");
        let pairs = others
            .map(|(name, value)| (name.as_str(), value.as_str()))
            .chain(value.map(|it| (name, it)));
        let query = Vec::from_iter(
            pairs.map(|(name, value)| format!("{}={}", escaped(name), escaped(value))),
        );
        if query.is_empty() {
            self.path.clone()
        } else {
            format!("{}?{}", self.path, query.join("&"))
        }
    }

    /// A time without a zone is in the hub's.
    pub fn when(&self) -> Result<When, Problem> {
        let time = |name| match self.param(name).and_then(wall_time) {
            Some(local) => Ok(Some(first_moment(local, self.caller.hub.zone))),
            None => self.parsed(name),
        };
        Ok(When { valid_at: time("valid_at")?, known_at: time("known_at")? })
    }

    pub fn local(&self, time: Timestamp) -> DateTime<Tz> {
        time.utc().with_timezone(&self.caller.hub.zone)
    }

    pub fn may_write(&self) -> bool {
        self.caller.token().role != Role::Reader
    }

    pub fn is_owner(&self) -> bool {
        self.caller.token().role == Role::Owner
    }

    /// An owner with full access.
    pub fn is_admin(&self) -> bool {
        self.reader.scope().is_everything()
    }

    pub fn may_act(&self) -> bool {
        self.caller.token().control != Control::None
    }

    pub fn entity(&self, id: Id) -> Option<EntityView> {
        self.reader.entity(id, When::default()).ok()?
    }

    /// Now, and in the order of their names.
    pub fn entities(&self, filter: EntityFilter) -> Vec<EntityView> {
        let found = self.reader.entities(&filter, When::default(), Id::MIN, LISTED_MAX);
        let mut all = found.map(|page| page.items).unwrap_or_default();
        all.sort_by_cached_key(|entity| entity.name.to_lowercase());
        all
    }

    pub fn of_kind(&self, kind: &str) -> Vec<EntityView> {
        self.entities(EntityFilter { kind: Some(kind.into()), ..EntityFilter::default() })
    }

    /// Those at either end of which an entity is.
    pub fn facts_around(&self, id: Id, when: When) -> Vec<FactView> {
        let filter = FactFilter { entity: Some(id.to_string()), ..FactFilter::default() };
        self.reader.facts(&filter, when, Id::MIN, LISTED_MAX).items
    }
}
