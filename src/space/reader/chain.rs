//! Cause and effect. Events with one cause lie together in the log, and an action links the
//! request that asked for it to the report that confirmed it.

use std::collections::BTreeMap;

use anyhow::Result;

use super::Reader;
use crate::model::{Change, Event, Id, Outcome, Track};
use crate::space::Chain;

/// How far either side of an event its companions are looked for. One poll can have thousands.
const REACH: u64 = 100;

impl Reader {
    pub fn chain(&self, seq: u64) -> Result<Option<Chain>> {
        let mut together = self.decided_with(seq)?;
        let sight = self.sight();
        let Some(event) = together.iter().find(|it| it.seq == seq && sight.event(it)).cloned()
        else {
            return Ok(None);
        };
        let stories = self.stories_around(seq)?.into_iter();
        let mut linked: BTreeMap<u64, Event> = stories.map(|event| (event.seq, event)).collect();
        let is_linked = |other: &&Event| follows(&event, other) || follows(other, &event);
        linked.extend(together.iter().filter(is_linked).map(|other| (other.seq, other.clone())));
        self.link_rules(&event, &mut linked)?;
        together.retain(|other| other.seq != seq && !linked.contains_key(&other.seq));
        let views = |events: &mut dyn Iterator<Item = &Event>| {
            events
                .filter(|it| sight.event(it))
                .map(|it| self.event_view(it))
                .collect::<Result<Vec<_>, _>>()
        };
        Ok(Some(Chain {
            causes: views(&mut linked.values().filter(|other| other.seq < seq))?,
            event: self.event_view(&event)?,
            effects: views(&mut linked.values().filter(|other| other.seq > seq))?,
            alongside: views(&mut together.iter())?,
        }))
    }

    /// The whole story of each action that an event is a step or a result of.
    pub(super) fn stories_around(&self, seq: u64) -> Result<Vec<Event>> {
        let (together, mut stories) = (self.decided_with(seq)?, Vec::new());
        let event = together.iter().find(|event| event.seq == seq);
        for action in event.map(|event| actions_behind(event, &together)).unwrap_or_default() {
            stories.extend(self.story(action)?);
        }
        Ok(stories)
    }

    /// An action's request, sending and end, with what each of those changed.
    pub(super) fn story(&self, action: Id) -> Result<Vec<Event>> {
        let Some(request) = self.request_of(action)? else { return Ok(Vec::new()) };
        let mut story = Vec::new();
        for step in self.steps_after(&request)? {
            let together = self.decided_with(step.seq)?;
            let is_part = |event: &&Event| actions_behind(event, &together).contains(&action);
            story.extend(together.iter().filter(is_part).cloned());
        }
        story.push(request);
        Ok(story)
    }

    pub(super) fn event(&self, seq: u64) -> Result<Option<Event>> {
        Ok(self.events_between(seq, seq)?.pop())
    }

    /// The event, and those near it that have the same cause.
    pub(super) fn decided_with(&self, seq: u64) -> Result<Vec<Event>> {
        let mut near = self.events_between(seq.saturating_sub(REACH), seq.saturating_add(REACH))?;
        let own = near.iter().find(|event| event.seq == seq);
        let own = own.map(|event| (event.recorded_at, event.cause.clone()));
        near.retain(|it| {
            own.as_ref().is_some_and(|own| (it.recorded_at, &it.cause) == (own.0, &own.1))
        });
        Ok(near)
    }
}

/// The actions that an event is a step of, or a result of.
fn actions_behind(event: &Event, together: &[Event]) -> Vec<Id> {
    let Some((changed, Track::State | Track::Attributes)) = event.change.track() else {
        return event.change.action().into_iter().collect();
    };
    let made_it = |other: &Event| match other.change {
        Change::ActionSent { entity, action }
        | Change::ActionEnded { entity, action, outcome: Outcome::Confirmed, .. } => {
            (entity == changed).then_some(action)
        }
        _ => None,
    };
    together.iter().filter_map(made_it).collect()
}

/// Whether, of two events with one cause, the second came of the first.
fn follows(first: &Event, second: &Event) -> bool {
    first.seq < second.seq
        && matches!(
            (&first.change, &second.change),
            (Change::Reachability { .. }, Change::Availability { .. })
        )
}
