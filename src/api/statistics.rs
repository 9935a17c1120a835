use axum::Json;

use super::caller::Caller;
use super::entities::find;
use super::extract::{Named, Paging, Params};
use super::{Answer, Problem};
use crate::model::{Id, Timestamp};
use crate::space::{Bucket, Page, StatisticsFilter, When};

/// A number's least, greatest and mean values, and a meter's use, in buckets of time.
///
/// Minutes and hours are counted from `from`. Days, weeks, months and years are those of the hub's
/// time zone, and the first and last are cut to the range.
#[utoipa::path(
    get, path = "/entities/{id}/statistics", tag = "entities",
    params(("id" = Id, Path), StatisticsFilter, Paging),
    responses((status = OK, body = Page<Bucket>)),
)]
pub async fn statistics(
    caller: Caller,
    Named(id): Named<Id>,
    Params(filter): Params<StatisticsFilter>,
    Params(paging): Params<Paging>,
) -> Answer<Page<Bucket>> {
    let Json(entity) =
        find(&caller, id, When { valid_at: None, known_at: filter.known_at }).await?;
    let mut range = caller.reader().statistics_range(&filter, caller.hub.zone);
    if range.from > range.to {
        let end = if filter.to.is_some() { "`to`" } else { "the present, unless `to` is given" };
        return Err(Problem::bad_request(format!("from: must not be after {end}")));
    }
    let start = |cursor: &str| {
        let start = Timestamp::from_micros(cursor.parse().ok()?);
        (filter.from.unwrap_or(Timestamp::MIN)..range.to).contains(&start).then_some(start)
    };
    range.from = paging.cursor(start)?.unwrap_or(range.from);
    let limit = paging.limit()?;
    let refusal = |why| Problem::invalid(format!("{:?} has no statistics: {why}", entity.name));
    let live = entity.live.ok_or_else(|| refusal("it has no state"))?;
    let page = caller.read(move |reader| {
        let is_number = reader.may_be_number(entity.id, range.as_of)?;
        is_number.then(|| reader.statistics(entity.id, &live, &range, limit)).transpose()
    });
    page.await?.map(Json).ok_or_else(|| refusal("its state is text, not a number"))
}
