//! Whom an action would reach, and how one that was taken has gone.

use anyhow::Result;

use super::{Reader, When};
use crate::graph::{Refusal, Targets, Wish};
use crate::model::{Change, Control, Event, Id, Timestamp, Track};
use crate::space::ActionView;
use crate::store::{Row, Window};

const ROWS_PER_READ: usize = 64;

impl Reader {
    pub fn targets(&self, wish: &Wish, control: Control) -> Result<Targets, Refusal> {
        self.committed.graph.targets(wish, self.as_of(When::default()), (&self.scope, control))
    }

    pub fn is_open(&self, action: Id) -> bool {
        self.committed.graph.is_open(action)
    }

    pub fn action(&self, id: Id) -> Result<Option<ActionView>> {
        let request = self.request_of(id)?.filter(|request| self.sight().event(request));
        let Some(request) = request else { return Ok(None) };
        let Change::ActionRequested { entity, name, data, .. } = &request.change else {
            return Ok(None);
        };
        let mut view = ActionView {
            id,
            seq: request.seq,
            entity: *entity,
            action: name.to_string(),
            data: data.clone(),
            requested_at: request.recorded_at,
            outcome: None,
            reason: None,
            ended_at: None,
        };
        for row in self.steps_after(&request)? {
            if let Change::ActionEnded { outcome, reason, .. } = row.value.parse()? {
                (view.outcome, view.ended_at) = (Some(outcome), Some(row.recorded_at));
                view.reason = reason.map(String::from);
            }
        }
        Ok(Some(view))
    }

    pub(super) fn request_of(&self, action: Id) -> Result<Option<Event>> {
        Ok(self.event(action.seq())?.filter(|event| event.change.action() == Some(action)))
    }

    /// The rows in which an action was sent and ended, as far as it has got.
    pub(super) fn steps_after(&self, request: &Event) -> Result<Vec<Row>> {
        let Some((entity, _)) = request.change.track() else { return Ok(Vec::new()) };
        let mut window = Window {
            first: (request.valid_at, request.seq + 1),
            last: (Timestamp::MAX, u64::MAX),
            known_at: self.committed.graph.recorded_at,
            newest_first: false,
            limit: ROWS_PER_READ,
        };
        let mut steps = Vec::new();
        loop {
            let rows = self.shared.history.rows((entity, Track::Action), &window)?;
            let Some(last) = rows.last() else { return Ok(steps) };
            window.first = (last.valid_at, last.seq + 1);
            for row in rows {
                let change: Change = row.value.parse()?;
                if change.action() == request.change.action() {
                    steps.push(row);
                    if matches!(change, Change::ActionEnded { .. }) {
                        return Ok(steps);
                    }
                }
            }
        }
    }
}
