//! One entity that several connectors feed: directly, and through a mirror of another hub.
//! The direct one gives its state. The mirror says where it is, and stands by.

use std::sync::Arc;

use super::describe::digest;
use super::{Draft, handle};
use crate::model::{
    ArchiveReason, Arrival, Binding, Change, Description, Entity, Flags, Id, Json, Profile, Report,
    Source, Timestamp,
};

impl Draft<'_> {
    /// The entity that another connector already has for the same thing.
    pub(super) fn twin_of(&self, key: &str, profile: &Profile) -> Option<&Arc<Entity>> {
        let key = profile.twin.as_deref().or((!profile.mirrored).then_some(key))?;
        let has_room = |entity: &&Arc<Entity>| {
            entity.kind() == profile.kind
                && (entity.archived.is_some()
                    || entity.bindings.iter().all(|it| it.mirrored != profile.mirrored))
        };
        let connectors = self.graph.connectors().filter(|_| profile.mirrored);
        let direct = connectors.filter_map(|connector| self.graph.by_key(connector, key));
        let by_handle = self.graph.by_handle(&handle::twin(&profile.kind, key));
        direct.chain(by_handle).filter(has_room).min_by_key(|it| (it.archived.is_some(), it.id))
    }

    pub(super) fn bind(&mut self, entity: Id, binding: Binding, at: Timestamp) {
        let known = self.known(entity).clone();
        // What fed it before it was archived is gone, and must not stay its primary.
        for old in known.bindings.iter().filter(|_| known.archived.is_some()) {
            self.unbind(entity, old.clone());
        }
        // A live entity stands for itself.
        if known.is_merged() {
            self.emit(Change::Unmerged { entity });
        }
        let Binding { connector, key, mirrored } = binding;
        self.emit_at(at, Change::Bound { entity, connector, key, mirrored });
    }

    pub(super) fn unbind(&mut self, entity: Id, Binding { connector, key, .. }: Binding) {
        self.emit(Change::Unbound { entity, connector, key });
    }

    /// Drops what the former primary left, which `report` and its like would never overwrite.
    pub(super) fn change_hands(&mut self, entity: Id, report: &Report) {
        let presence = self.presences.of(entity);
        (presence.profile, presence.silence, presence.misses) = (None, None, 0);
        let (attributes, flags) = (Json::empty_object(), Flags::default());
        let has_any =
            self.known(entity).live.attributes.as_ref().is_some_and(|it| *it != attributes);
        if has_any && (report.attributes.is_none() || report.merges()) {
            self.emit(Change::Attributes { entity, attributes, flags });
        }
    }

    /// A direct connector may come, and go again, before the mirror next speaks of the entity.
    pub(super) fn keep_in_reserve(&mut self, id: Id, report: &Report) {
        if report.profile.as_ref().is_some_and(|profile| profile.mirrored && profile.twin.is_some())
        {
            self.presences.of(id).standby = Some(Box::new(report.clone()));
        }
    }

    /// A report from a connector that is not the entity's primary.
    pub(super) fn stand_by(&mut self, id: Id, connector: &str, report: &Report) {
        if report.removed {
            return self.lose_source(id, connector, ArchiveReason::Removed, self.recorded_at);
        }
        let Some(profile) = &report.profile else { return };
        let last = self.presences.of(id).standby.replace(Box::new(report.clone()));
        if last.and_then(|last| last.profile).is_none_or(|last| digest(&last) != digest(profile)) {
            self.locate(id, connector, profile, self.recorded_at);
            let old = &self.known(id).description;
            let description = Description { hidden: profile.hidden, ..(**old).clone() };
            self.set_description(id, description, self.recorded_at);
        }
    }

    /// Archives the entity, unless another connector still feeds it.
    pub(super) fn lose_source(
        &mut self,
        id: Id,
        connector: &str,
        reason: ArchiveReason,
        at: Timestamp,
    ) {
        let bindings = self.known(id).bindings.clone();
        let position = bindings.iter().position(|binding| binding.connector == connector);
        let Some(position) = position.filter(|_| bindings.len() > 1 && !self.spares) else {
            return self.archive(id, reason, at);
        };
        self.unbind(id, bindings[position].clone());
        let presence = self.presences.of(id);
        let standby = presence.standby.take().filter(|_| position == 0);
        presence.profile = None;
        self.follow_source(id);
        if let Some(report) = standby {
            self.take_over(id, &bindings[1].connector, *report);
        }
    }

    /// The heir's last report holds from now on. What happened in it does not happen again.
    fn take_over(&mut self, id: Id, heir: &str, last: Report) {
        let profile = last.profile.map(|profile| Box::new(Profile { merge: false, ..*profile }));
        let report = Report { time: None, occurrence: false, profile, ..last };
        self.on_behalf_of(Source::connector(heir).into(), |draft| {
            draft.change_hands(id, &report);
            draft.report(heir, &report, &Arrival::Live);
        });
    }
}
