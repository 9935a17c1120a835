//! What rules have done, and the past that they can be tried on.

use anyhow::Result;

use super::{Page, Reader};
use crate::graph::{Fired, Notification};
use crate::model::{Event, Id, Notice, Timestamp};
use crate::space::NotificationView;

const EVENTS_PER_READ: usize = 16_384;

impl Reader {
    /// A rule's latest, newest first. What a forgotten entity set off is left out.
    pub fn firings(&self, rule: &str) -> Vec<Fired> {
        let firings = self.committed.graph.firings(rule).iter();
        firings
            .filter(|fired| self.scope.is_whole() && self.may_mention(fired.entity))
            .cloned()
            .collect()
    }

    pub fn notification(&self, id: Id) -> Option<NotificationView> {
        self.notifications(None, id, 1).items.pop().filter(|found| found.id == id)
    }

    /// Newest first, starting at `from`.
    pub fn notifications(
        &self,
        dismissed: Option<bool>,
        from: Id,
        limit: usize,
    ) -> Page<NotificationView> {
        let sight = self.sight();
        let wanted = self.committed.graph.notifications(from).filter(|it| {
            dismissed.is_none_or(|dismissed| dismissed == it.dismissed_at.is_some())
                && sight.notification(it)
        });
        Page::of(wanted.take(limit + 1).map(|it| view(it)).collect(), limit, |it| it.id.to_string())
    }

    fn may_mention(&self, entity: Option<Id>) -> bool {
        entity.is_none_or(|entity| self.committed.graph.is_remembered(entity))
    }

    /// Hands over the events recorded since a time, thousands at once, while `visit` wants more.
    pub fn each_since(
        &self,
        since: Timestamp,
        mut visit: impl FnMut(&[Event]) -> bool,
    ) -> Result<()> {
        let mut after = self.last_before(since)?.map_or(0, |event| event.seq);
        loop {
            let mut events = self.events_after(after, EVENTS_PER_READ)?;
            // One decision stays in one piece, unless it fills a whole read.
            let last_at = events.last().map(|event| event.recorded_at);
            let whole = events.partition_point(|event| Some(event.recorded_at) < last_at);
            if events.len() == EVENTS_PER_READ && whole > 0 {
                events.truncate(whole);
            }
            match events.last() {
                Some(last) if visit(&events) => after = last.seq,
                _ => return Ok(()),
            }
        }
    }
}

fn view(Notification { id, at, notice, source, dismissed_at }: &Notification) -> NotificationView {
    let Notice { message, title, priority, tags, about } = notice.clone();
    NotificationView {
        id: *id,
        seq: id.seq(),
        at: *at,
        title: title.map(String::from),
        message: message.into(),
        priority,
        tags: tags.into_iter().map(String::from).collect(),
        about,
        rule: source.rule_name().map(|name| name.to_string()),
        dismissed_at: *dismissed_at,
    }
}
