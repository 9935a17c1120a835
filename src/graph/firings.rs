//! What rules have done, and the notifications that they left. No rule is run here, so a replay
//! fires none.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Draft, Graph, Refusal, Step};
use crate::model::{Cause, Change, Claim, Event, Id, Notice, Source, Text, Timestamp};
use chrono_tz::Tz;

/// How many of each are kept at hand. Older ones are in the log only.
const FIRINGS_PER_RULE: usize = 10;
const NOTIFICATIONS_MAX: usize = 1_000;

/// A rule's decision to act. `Act` is an action, as far as it has been worked out.
pub struct Firing<Act> {
    pub rule: Text,
    pub spark: Spark,
    pub effects: Vec<Effect<Act>>,
}

/// What set a rule off.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize, ToSchema)]
#[serde(default)]
pub struct Spark {
    /// In words.
    #[schema(value_type = String)]
    pub because: Text,
    pub entity: Option<Id>,
    /// The `seq` of the change.
    pub trigger: Option<u64>,
    /// How many firings in a row led to that change.
    pub depth: u8,
}

pub enum Effect<Act> {
    Act(Act),
    /// Takes the place of what the rule said before on that predicate. With neither a value nor
    /// an object, it only ends that.
    Fact(Claim),
    Notify(Notice),
    /// It could not be worked out, for this reason.
    Failed(String),
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize, ToSchema)]
#[schema(as = Firing)]
pub struct Fired {
    pub id: Id,
    /// Its event, for `GET /events/{seq}/chain`.
    pub seq: u64,
    pub at: Timestamp,
    /// The entity that set it off.
    pub entity: Option<Id>,
    #[schema(value_type = String)]
    pub because: Text,
    /// Why any of its effects failed.
    #[schema(value_type = Vec<String>)]
    pub failures: Vec<Text>,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Notification {
    pub id: Id,
    pub at: Timestamp,
    pub notice: Notice,
    pub source: Arc<Source>,
    pub dismissed_at: Option<Timestamp>,
}

impl Graph {
    /// Newest first.
    pub fn firings(&self, rule: &str) -> &[Fired] {
        self.firings.get(rule).map_or(&[], |latest| latest)
    }

    /// Newest first, starting at `from`.
    pub fn notifications(&self, from: Id) -> impl Iterator<Item = &Arc<Notification>> {
        self.notifications.range(..=from).rev().map(|(_, notification)| notification)
    }

    pub(super) fn apply_to_firings(&mut self, event: &Event) {
        let Event { seq, recorded_at: at, .. } = *event;
        match &event.change {
            Change::RuleFired { firing, rule, because, entity, .. } => {
                let (id, entity, because) = (*firing, *entity, because.clone());
                let latest = self.firings.entry(rule.clone()).or_default();
                let latest = Arc::make_mut(latest);
                latest.insert(0, Fired { id, seq, at, entity, because, failures: Vec::new() });
                latest.truncate(FIRINGS_PER_RULE);
            }
            Change::EffectFailed { rule, reason } => {
                let latest = self.firings.get_mut(rule).map(Arc::make_mut);
                if let Some(fired) = latest.and_then(|latest| latest.first_mut()) {
                    fired.failures.push(reason.clone());
                }
            }
            Change::Notified { notification: id, notice } => {
                let (notice, source) = ((**notice).clone(), event.source.clone());
                let notification = Notification { id: *id, at, notice, source, dismissed_at: None };
                self.notifications.insert(*id, notification.into());
                if self.notifications.len() > NOTIFICATIONS_MAX {
                    self.notifications = self.notifications.without_min().1;
                }
            }
            Change::Dismissed { notification } => {
                if let Some(notification) = self.notifications.get_mut(notification) {
                    Arc::make_mut(notification).dismissed_at = Some(at);
                }
            }
            _ => {}
        }
    }
}

impl Draft<'_> {
    /// Gives an id for each action, in order, with [`Id::MIN`] for one that was refused. An effect
    /// that fails keeps nothing from the others.
    pub(super) fn fire(
        &mut self,
        Firing { rule, spark, effects }: Firing<Step>,
        zone: Tz,
    ) -> Vec<Id> {
        let (firing, Spark { because, entity, trigger, depth }) = (self.next_id(), spark);
        (self.stamp.source, self.stamp.cause) = (Source::rule(&rule).into(), Cause::Rule(firing));
        self.emit(Change::RuleFired {
            firing,
            rule: rule.clone(),
            because,
            entity,
            trigger,
            depth,
        });
        let mut actions = Vec::new();
        for effect in effects {
            let is_action = matches!(effect, Effect::Act(_));
            let written = self.whole(|draft| draft.take_effect(effect, entity, zone));
            if let Err(refusal) = &written {
                let reason = refusal.to_string().into();
                self.emit(Change::EffectFailed { rule: rule.clone(), reason });
            }
            actions.extend(is_action.then(|| written.ok().flatten().unwrap_or(Id::MIN)));
        }
        actions
    }

    fn take_effect(
        &mut self,
        effect: Effect<Step>,
        set_off_by: Option<Id>,
        zone: Tz,
    ) -> Result<Option<Id>, Refusal> {
        match effect {
            Effect::Act(step) => return Ok(self.request(vec![step], zone)?.pop()),
            Effect::Fact(claim) => {
                let is_stated = claim.value.is_some() || claim.object.is_some();
                if is_stated {
                    self.check_claim(&claim, self.recorded_at)?;
                }
                let (subject, predicate) = (claim.subject, claim.predicate.clone());
                let claims = is_stated.then_some(claim).into_iter().collect();
                // So it goes along if that entity is erased.
                let source = (*self.stamp.source).clone();
                let source = set_off_by.into_iter().fold(source, |it, id| it.derived_from(&[id]));
                self.on_behalf_of(source.into(), |draft| {
                    draft.replace_facts(subject, &predicate, claims, draft.recorded_at);
                });
            }
            Effect::Notify(notice) => {
                self.emit(Change::Notified { notification: self.next_id(), notice: notice.into() });
            }
            Effect::Failed(why) => return Err(Refusal::Invalid(why)),
        }
        Ok(None)
    }

    pub(super) fn dismiss(&mut self, notification: Id) -> Result<Id, Refusal> {
        let found =
            self.graph.notifications.get(&notification).filter(|it| self.sight().notification(it));
        let absent = || Refusal::NotFound(format!("there is no notification {notification}"));
        if found.ok_or_else(absent)?.dismissed_at.is_none() {
            self.emit(Change::Dismissed { notification });
        }
        Ok(notification)
    }
}
