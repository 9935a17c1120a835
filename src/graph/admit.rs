//! Whether an event from outside could have been decided here. Deciding relies on all of this.

use super::Graph;
use crate::model::{Change, Event, Id, Proposal, Timestamp, check_kind, check_word};

impl Graph {
    /// Applies the event, unless it does not follow from those before.
    pub fn admit(&mut self, event: &Event) -> Result<(), String> {
        if event.seq <= self.seq || event.seq > Id::SEQ_MAX / 2 {
            return Err(format!("seq: {} cannot follow {}", event.seq, self.seq));
        }
        if event.recorded_at < self.recorded_at || event.recorded_at == Timestamp::MAX {
            return Err(format!("recorded_at: cannot follow {}", self.recorded_at));
        }
        self.check_change(&event.change, event.seq).map_err(|why| format!("change: {why}"))?;
        self.apply(event);
        Ok(())
    }

    fn check_change(&self, change: &Change, seq: u64) -> Result<(), String> {
        let is_made_here = |id: &Id| match id.seq() == seq {
            true => Ok(()),
            false => Err(format!("{id} is not the id of what event {seq} makes")),
        };
        match change {
            Change::Created { entity, kind, .. } => is_made_here(entity).and(check_kind(kind)),
            Change::FactAsserted { fact, claim, .. } => {
                is_made_here(fact).and(check_word(&claim.predicate))?;
                claim.ends().try_for_each(|end| self.has(end))
            }
            Change::Suggested { suggestion, proposal, .. } => {
                is_made_here(suggestion)?;
                self.check_proposal(proposal)
            }
            Change::ActionRequested { entity, action, .. } => {
                is_made_here(action).and(self.has(*entity))
            }
            Change::Notified { notification: id, .. } | Change::RuleFired { firing: id, .. } => {
                is_made_here(id)
            }
            Change::Merged { entity, into } => {
                // Its partner may have been erased after the two were taken apart.
                let closes_circle = self.family(*entity, Timestamp::MAX).contains(into)
                    || self.entity(*entity).is_none_or(|it| it.is_merged());
                match closes_circle || into.seq() >= seq {
                    true => Err(format!("{entity} cannot be merged into {into}")),
                    false => Ok(()),
                }
            }
            Change::Replaced { entity, with } => {
                self.has(*entity).and(self.has(*with))?;
                let has_joined = |it: &Id| {
                    self.entities(Id::MIN).any(|any| any.joined.iter().any(|j| j.0 == *it))
                };
                match entity == with || has_joined(entity) || has_joined(with) {
                    true => Err(format!("{entity} cannot be replaced with {with}")),
                    false => Ok(()),
                }
            }
            Change::RecordTypeDefined { definition: Some(definition), .. } => definition.check(),
            // All that an erasure names has left the log with it.
            Change::Erased { items, .. } => match items.iter().find(|id| self.holds(**id)) {
                Some(id) => Err(format!("{id} is erased, yet earlier lines speak of it")),
                None => Ok(()),
            },
            Change::ConversationSet { entry, conversation, .. } => {
                match self.conversation(conversation) {
                    Some(known) if known.entry == *entry => Ok(()),
                    Some(_) => Err(format!("{entry} is not the entry of {conversation:?}")),
                    None => is_made_here(entry),
                }
            }
            Change::TurnSaid { turn, entry, .. } => is_made_here(turn).and(self.has_made(*entry)),
            Change::DocumentAdded { document, cover } => {
                is_made_here(document).and(cover.about.map_or(Ok(()), |about| self.has(about)))
            }
            Change::PassageRead { document, passage, .. } => {
                is_made_here(passage).and(self.has_made(*document))
            }
            Change::MemoryConfigured { settings } => settings.check(),
            _ => change.item().map_or(Ok(()), |id| match change.track() {
                Some(_) => self.has(id),
                None => self.has_made(id),
            }),
        }
    }

    fn check_proposal(&self, proposal: &Proposal) -> Result<(), String> {
        match proposal {
            Proposal::Fact(assertion) => assertion.claim.ends().try_for_each(|end| self.has(end)),
            Proposal::Retraction { fact } if self.fact(*fact).is_some() => Ok(()),
            _ => proposal.ids().try_for_each(|id| self.has(id)),
        }
    }

    fn has(&self, entity: Id) -> Result<(), String> {
        self.entity(entity)
            .map(drop)
            .ok_or_else(|| format!("no earlier line makes the entity {entity}"))
    }

    fn has_made(&self, id: Id) -> Result<(), String> {
        self.holds(id).then_some(()).ok_or_else(|| format!("no earlier line makes {id}"))
    }

    fn holds(&self, id: Id) -> bool {
        self.entity(id).is_some()
            || self.fact(id).is_some()
            || self.suggestion(id).is_some()
            || self.document(id).is_some()
            || self.conversation_at(id).is_some()
    }

    /// Whether it holds nothing but its user's contact, so that an import would lose nothing.
    pub fn is_empty(&self) -> bool {
        self.attic.len() == 0
            && self.entities.keys().all(|id| self.is_own_contact(*id))
            && self.facts.is_empty()
            && self.suggestions.is_empty()
            && self.conversations.is_empty()
            && self.documents.is_empty()
            && self.predicates.is_empty()
            && self.record_types.is_empty()
            && self.natures.is_empty()
    }
}
