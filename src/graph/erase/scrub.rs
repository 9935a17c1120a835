//! Taking what has been erased out of the events that came before.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Doom, ERASED, Target, Thinning, is_about};
use crate::graph::{Graph, device_keys, handle};
use crate::model::{Cause, Change, Event, Id, Part, Source, Text, Timestamp, Track};

/// An erasure that has not reached all of the disk. It names keys, so it is no part of the log,
/// and goes with the last file that is replaced.
#[derive(Debug, Default, Deserialize, Serialize)]
pub struct Scrub {
    /// The `Erased` event, or the `Thinned` one.
    pub seq: u64,
    pub items: BTreeSet<Id>,
    /// What its entities were to each connector.
    pub parts: BTreeSet<(Text, Part)>,
    /// See [`Doom::words`].
    pub words: BTreeSet<Text>,
    /// One that is erased, and that no source may go on naming.
    pub conversation: Option<Text>,
    /// With this, it is a retention rule's, and has nothing else.
    #[serde(default)]
    pub thinning: Option<Thinning>,
}

impl Scrub {
    pub(super) fn of(doom: &Doom, target: &Target, graph: &Graph) -> Scrub {
        let mut parts = BTreeSet::new();
        for entity in doom.entities(graph) {
            let bound = entity.bindings.iter().map(|it| (it.connector.as_str(), it.key.as_str()));
            let retired = entity.handles.iter().filter_map(|held| handle::retired_key(held));
            let retired = retired.filter(|(connector, key)| graph.by_key(connector, key).is_none());
            parts.extend(
                bound.chain(retired).map(|(from, key)| (from.into(), Part::Key(key.into()))),
            );
            parts.extend(
                device_keys(entity).map(|(from, key)| (from.into(), Part::Device(key.into()))),
            );
        }
        let conversation = match target {
            Target::Conversation(id) => Some(id.clone()),
            _ => None,
        };
        let (items, words) = (doom.items.clone(), doom.words(graph));
        Scrub { items, parts, words, conversation, ..Scrub::default() }
    }

    pub(super) fn is_named_by(&self, source: &Source) -> bool {
        self.conversation.is_some() && source.conversation() == self.conversation
    }

    /// No earlier event is affected. A key can have gone offline before its entity was made.
    pub fn first_seq(&self) -> u64 {
        let is_bounded = self.parts.is_empty() && self.conversation.is_none();
        let erased = self.items.first().filter(|_| is_bounded).map_or(0, |first| first.seq());
        self.thinning.as_ref().map_or(erased, |thinning| thinning.first_seq)
    }

    /// The connectors that fed its entities.
    pub fn connectors(&self) -> BTreeSet<&Text> {
        self.parts.iter().map(|(connector, _)| connector).collect()
    }

    pub fn scrubber(&self) -> Scrubber<'_> {
        Scrubber { scrub: self, firing: None, decided_at: None }
    }
}

/// Is given events in their order.
pub struct Scrubber<'a> {
    scrub: &'a Scrub,
    /// The latest firing that something erased set off.
    firing: Option<Id>,
    /// The latest decision that had a part in something erased.
    decided_at: Option<Timestamp>,
}

impl Scrubber<'_> {
    /// Whether it could change any event from `first` to `last`.
    pub fn reaches(&self, first: u64, last: u64) -> bool {
        last >= self.scrub.first_seq() && first < self.scrub.seq
    }

    /// Tells whether it changed anything.
    pub fn clean(&mut self, events: &mut Vec<Event>) -> bool {
        let (before, mut is_blanked) = (events.len(), false);
        if let Some(thinning) = &self.scrub.thinning {
            events.retain(|event| !thinning.takes_event(event));
            return events.len() < before;
        }
        events.retain_mut(|event| {
            let stays = event.seq >= self.scrub.seq || !self.goes(event);
            if !stays {
                self.decided_at = Some(event.recorded_at);
            } else if event.seq < self.scrub.seq {
                is_blanked |= self.blank(event);
                if self.scrub.is_named_by(&event.source) {
                    (event.source, is_blanked) = (event.source.without_conversation().into(), true);
                }
            }
            stays
        });
        is_blanked || events.len() < before
    }

    fn goes(&self, event: &Event) -> bool {
        let Scrub { items, parts, .. } = self.scrub;
        match &event.change {
            Change::RuleFired { .. } => false,
            Change::Notified { notice, .. } => is_about(items, notice, &event.source),
            Change::Reachability { connector, part, .. } => {
                parts.contains(&(connector.clone(), part.clone()))
            }
            change => change.item().is_some_and(|item| items.contains(&item)),
        }
    }

    fn blank(&mut self, event: &mut Event) -> bool {
        let is_reading = matches!(
            event.change.track(),
            Some((_, Track::State | Track::Attributes | Track::Availability))
        );
        match (&mut event.change, &mut event.cause) {
            (Change::RuleFired { firing, because, entity, trigger, .. }, _)
                if entity.is_some_and(|entity| self.scrub.items.contains(&entity)) =>
            {
                (*because, *entity, *trigger, self.firing) =
                    (ERASED.into(), None, None, Some(*firing));
            }
            (Change::EffectFailed { reason, .. }, Cause::Rule(firing))
                if self.firing == Some(*firing) =>
            {
                *reason = ERASED.into();
            }
            // An area that the erased entity's report made would keep the topic, and so its key.
            (_, Cause::Message(topic))
                if !is_reading
                    && !topic.is_empty()
                    && self.decided_at == Some(event.recorded_at) =>
            {
                topic.clear();
            }
            _ => return false,
        }
        true
    }
}
