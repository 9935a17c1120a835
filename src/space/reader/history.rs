use anyhow::Result;
use serde::Deserialize;
use serde_json::json;
use utoipa::IntoParams;

use super::{Page, Reader, When};
use crate::model::{AsOf, Fact, Flags, Id, Json, Mark, Marks, Timestamp, Track};
use crate::space::HistoryView;
use crate::store::{Position, Row, Window};

/// The type of the event that did something to a fact.
type Step = &'static str;

#[derive(Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct HistoryFilter {
    /// Only this timeline. The default is all of them together.
    #[serde(rename = "type")]
    #[param(inline)]
    pub track: Option<Track>,
    /// The earliest `valid_at`, included.
    pub from: Option<Timestamp>,
    /// The `valid_at` to stop before.
    pub to: Option<Timestamp>,
    pub known_at: Option<Timestamp>,
    #[serde(default)]
    pub newest_first: bool,
}

impl Reader {
    /// `from` is the position of the first row wanted.
    pub fn history(
        &self,
        id: Id,
        filter: &HistoryFilter,
        from: Option<Position>,
        limit: usize,
    ) -> Result<Page<HistoryView>> {
        let mut window = Window {
            first: (filter.from.unwrap_or(Timestamp::MIN), 0),
            last: filter.to.map_or((Timestamp::MAX, u64::MAX), |to| (to, 0)),
            known_at: self.as_of(When { valid_at: None, known_at: filter.known_at }).known_at,
            newest_first: filter.newest_first,
            limit: limit + 1,
        };
        match from {
            Some(from) if filter.newest_first => window.last = window.last.min(from),
            Some(from) => window.first = window.first.max(from),
            None => {}
        }
        let is_wanted = |track: &Track| filter.track.is_none_or(|wanted| wanted == *track);
        let mut items =
            if is_wanted(&Track::Fact) { self.fact_history(id, &window) } else { Vec::new() };
        for track in Track::STORED.into_iter().filter(is_wanted) {
            let rows = self.rows_in_sight(id, track, &window)?;
            items.extend(rows.into_iter().map(|row| history_item(track, row)));
        }
        window.arrange(&mut items, |item| (item.valid_at, item.seq));
        Ok(Page::of(items, limit, |item| format!("{}.{}", item.valid_at.0, item.seq)))
    }

    fn rows_in_sight(&self, id: Id, track: Track, window: &Window) -> Result<Vec<Row>> {
        let sight = self.sight();
        match track {
            _ if !sight.all_of_id(id) => Ok(Vec::new()),
            Track::Rule if !sight.is_whole() => Ok(Vec::new()),
            Track::Entity if !self.scope.is_everything() => {
                let mut rows = self.rows(id, track, &Window { limit: usize::MAX, ..*window })?;
                rows.retain(|row| row.value.parse().is_ok_and(|change| sight.change(&change)));
                Ok(rows)
            }
            _ => self.rows(id, track, window),
        }
    }

    /// When each fact at either end of which it is began, ended and was retracted.
    fn fact_history(&self, id: Id, window: &Window) -> Vec<HistoryView> {
        let mut steps: Vec<(Row<Step>, &Fact)> = Vec::new();
        for fact in self.graph().said_around(id, window.known_at).filter(|it| self.may_show(it)) {
            let began = Mark {
                seq: fact.id.seq(),
                valid_at: fact.valid_from,
                recorded_at: fact.recorded_at,
            };
            let Marks { ended, retracted, .. } = *fact.marks();
            let marks = [
                (Some(began), "fact_asserted"),
                (ended, "fact_ended"),
                (retracted, "fact_retracted"),
            ];
            let rows = marks.into_iter().filter_map(|(mark, value)| {
                let Mark { seq, valid_at, recorded_at } = mark?;
                Some(Row { seq, valid_at, recorded_at, flags: Flags::default(), value })
            });
            steps.extend(rows.filter(|row| window.holds(row)).map(|row| (row, &**fact)));
        }
        window.arrange(&mut steps, |(row, _)| (row.valid_at, row.seq));
        let item =
            |(Row { seq, valid_at, recorded_at, flags, value }, fact): (Row<Step>, &Fact)| {
                let value = Json::of(&json!({ value: { "fact": fact.id } }));
                let item =
                    history_item(Track::Fact, Row { seq, valid_at, recorded_at, flags, value });
                HistoryView { fact: Some(self.fact_view(fact, window.known_at)), ..item }
            };
        steps.into_iter().map(item).collect()
    }

    /// An entity's own rows, with those of the entities that it was replaced with.
    pub(in crate::space) fn rows(&self, id: Id, track: Track, window: &Window) -> Result<Vec<Row>> {
        let mut rows = self.shared.history.rows((id, track), window)?;
        let entity = self.committed.graph.entity(id).filter(|_| track != Track::Entity);
        let joined = entity.into_iter().flat_map(|entity| &entity.joined);
        for (other, _) in joined.filter(|(_, at)| *at <= window.known_at) {
            rows.extend(self.shared.history.rows((*other, track), window)?);
            window.arrange(&mut rows, |row| (row.valid_at, row.seq));
        }
        Ok(rows)
    }

    /// The row in force at a time.
    pub(super) fn row_at(&self, id: Id, track: Track, as_of: AsOf) -> Result<Option<Row>> {
        let window = Window { newest_first: true, limit: 1, ..Window::until(as_of) };
        Ok(self.rows(id, track, &window)?.pop())
    }
}

fn history_item(track: Track, row: Row) -> HistoryView {
    let Row { seq, valid_at, recorded_at, flags, value } = row;
    let on = |wanted| (track == wanted).then(|| value.clone());
    HistoryView {
        seq,
        track,
        valid_at,
        recorded_at,
        flags: flags.into(),
        state: on(Track::State),
        attributes: on(Track::Attributes),
        available: on(Track::Availability).map(|absences| absences.text() == "[]"),
        unavailable_because: on(Track::Availability),
        summary: on(Track::Summary),
        change: [Track::Entity, Track::Action, Track::Rule, Track::Fact].into_iter().find_map(on),
        fact: None,
    }
}
