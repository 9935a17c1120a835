//! Filing the slow-changing part of a report: its description, its places and its facts.

use std::hash::BuildHasher;

use super::{Draft, handle};
use crate::model::kind::{CONTACT, DEVICE};
use crate::model::{Change, Claim, Description, Id, Mention, Profile, Target, Timestamp};

impl Draft<'_> {
    pub(super) fn describe(&mut self, id: Id, connector: &str, profile: &Profile, at: Timestamp) {
        let digest = Some(foldhash::quality::FixedState::default().hash_one(profile));
        if std::mem::replace(&mut self.presences.of(id).profile, digest) == digest {
            return;
        }
        let description = described(&self.known(id).description, profile);
        self.set_description(id, description, at);
        self.follow_source(id);
        let device = profile.device.as_ref().map(|device| self.resolve(connector, device, at));
        if let Some(device) = device.filter(|device| *device != id) {
            self.set_place(id, DEVICE, Some(device), at);
        }
        self.suggest_place(id, profile, at);
        for (predicate, targets) in &profile.facts {
            let claim = |target: &Target| match target {
                Target::Entity(mention) => {
                    Claim::link(id, predicate, Some(self.resolve(connector, mention, at)))
                }
                Target::Value(value) => {
                    Claim { value: Some(value.clone()), ..Claim::link(id, predicate, None) }
                }
            };
            let claims = targets.iter().map(claim).collect();
            self.replace_facts(id, predicate, claims, at);
        }
    }

    pub(super) fn set_description(&mut self, entity: Id, description: Description, at: Timestamp) {
        if *self.known(entity).description != description {
            self.emit_at(at, Change::Described { entity, description: Box::new(description) });
        }
    }

    /// Finds or makes the entity that a report mentions.
    fn resolve(&mut self, connector: &str, mention: &Mention, at: Timestamp) -> Id {
        let Mention { kind, key, name, email } = mention;
        if let Some(fed) = self.graph.by_key(connector, key).filter(|fed| fed.kind() == kind) {
            return fed.id;
        }
        let own = handle::mention(connector, kind, key);
        let email = email.as_deref().filter(|_| kind == CONTACT).map(handle::email);
        let by_email = email.as_ref().and_then(|email| self.graph.by_handle(email));
        let id = match by_email {
            Some(contact) => contact.id,
            None => self.find_or_create(kind, name.as_ref().unwrap_or(key), own.clone(), at),
        };
        let entity = self.known(id).clone();
        if entity.forgotten {
            return id;
        }
        self.identify(id, own);
        if let Some(email) = email {
            self.identify(id, email);
        }
        self.bring_back(id, at);
        // Only its maker names it, or two connectors that disagree would take turns.
        if let Some(name) = name.clone().filter(|_| entity.made_by.as_deref() == Some(connector)) {
            self.set_description(id, Description { name, ..(*entity.description).clone() }, at);
        }
        id
    }
}

fn described(old: &Description, profile: &Profile) -> Description {
    let blank = Description::default();
    let kept = if profile.merge { old } else { &blank };
    let device_key = profile.device.as_ref().map(|device| device.key.clone());
    Description {
        kind: profile.kind.clone(),
        name: profile.name.clone().unwrap_or_else(|| old.name.clone()),
        unit: profile.unit.clone().or_else(|| kept.unit.clone()),
        device_key: device_key.or_else(|| old.device_key.clone()),
        index: profile.index || kept.index,
        listed: profile.listed.unwrap_or(old.listed),
        stale_after_ms: profile.stale_after_ms.or(kept.stale_after_ms),
        archive_after_ms: profile.archive_after_ms.or(kept.archive_after_ms),
    }
}
