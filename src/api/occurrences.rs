use std::time::Duration;

use axum::Json;
use serde::Deserialize;
use utoipa::IntoParams;

use super::caller::Caller;
use super::entities::find;
use super::extract::{Named, Paging, Params};
use super::{Answer, Problem};
use crate::model::calendar::CALENDAR;
use crate::model::{Id, Timestamp};
use crate::space::calendar::TooMuchWork;
use crate::space::{Occurrence, OccurrenceCursor, OccurrenceFilter, Page, When, clock};

const WINDOW_DEFAULT: Duration = Duration::from_hours(7 * 24);

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Span {
    /// The default is now.
    from: Option<Timestamp>,
    /// Is not included. The default is seven days after `from`.
    to: Option<Timestamp>,
}

/// A calendar's occurrences that overlap a window, less the cancelled, by their start.
#[utoipa::path(
    get, path = "/entities/{id}/occurrences", tag = "entities",
    params(("id" = Id, Path), Span, OccurrenceFilter, Paging),
    responses((status = OK, body = Page<Occurrence>)),
)]
pub async fn occurrences(
    caller: Caller,
    Named(id): Named<Id>,
    Params(span): Params<Span>,
    Params(filter): Params<OccurrenceFilter>,
    Params(paging): Params<Paging>,
) -> Answer<Page<Occurrence>> {
    let Json(entity) = find(&caller, id, When::default()).await?;
    if entity.kind != CALENDAR {
        return Err(Problem::invalid(format!("{:?} is not a calendar", entity.name)));
    }
    let from = span.from.unwrap_or_else(clock::now);
    let to = span.to.unwrap_or(from.plus(WINDOW_DEFAULT));
    if from > to {
        return Err(Problem::bad_request("to: must not be before `from`, which is now by default"));
    }
    let (cursor, limit) = (paging.cursor(OccurrenceCursor::parse)?, paging.limit()?);
    let page = caller.read(move |reader| {
        Ok(reader.occurrence_page(entity.id, (from, to), &filter, cursor, limit))
    });
    page.await?.map(Json).map_err(|error| match error.is::<TooMuchWork>() {
        true => Problem::invalid(format!("{error:#}; ask for a shorter window")),
        false => error.into(),
    })
}
