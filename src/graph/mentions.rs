//! Finding, or making, the entities that a report refers to: its device, an assignee, a project.

use super::{Draft, handle};
use crate::model::kind::{AREA, CONTACT, DEVICE};
use crate::model::{AsOf, Claim, Description, Id, Mention, Text, Timestamp};

impl Draft<'_> {
    pub(super) fn resolve(&mut self, connector: &str, mention: &Mention, at: Timestamp) -> Id {
        let Mention { kind, key, name, .. } = mention;
        if let Some(fed) = self.graph.by_key(connector, key).filter(|fed| fed.kind() == kind) {
            return fed.id;
        }
        let id = self.find_mentioned(connector, mention, at);
        let entity = self.known(id).clone();
        if entity.forgotten || self.replaced(connector, mention).is_some() {
            return id;
        }
        // One connector names it, or two that disagree would take turns: a mirror, or its maker.
        let may_name = entity.made_by.as_deref() == Some(connector) && !handle::has_twin(&entity);
        if let Some(name) = name.clone().filter(|_| may_name) {
            self.set_description(id, Description { name, ..(*entity.description).clone() }, at);
        }
        self.file_details(id, connector, mention, at);
        id
    }

    /// The device that went by this mention until it was replaced. The mention no longer speaks for it.
    pub(super) fn replaced(&self, connector: &str, mention: &Mention) -> Option<Id> {
        let handles = (mention.kind == DEVICE).then(|| handles(connector, mention))?;
        let (held, device) = handles.iter().find_map(|it| Some((it, self.graph.by_handle(it)?)))?;
        device.handles.contains(&handle::former(held)).then_some(device.id)
    }

    /// A replaced device's key can turn up on somebody else's, which is then a device of its own.
    pub(super) fn resolve_device(
        &mut self,
        member: Id,
        connector: &str,
        mention: &Mention,
        at: Timestamp,
    ) -> Id {
        let replaced = self.replaced(connector, mention).filter(|it| self.graph.is_remembered(*it));
        let is_in =
            |device| self.graph.facts_on(member, DEVICE).any(|it| it.claim.object == Some(device));
        if replaced.is_some_and(|device| !is_in(device)) {
            let device = self.create(DEVICE, mention.name.as_ref().unwrap_or(&mention.key), at);
            handles(connector, mention).into_iter().for_each(|it| self.identify(device, it));
        }
        self.resolve(connector, mention, at)
    }

    /// Makes it, or brings it back, if need be.
    pub(super) fn find_mentioned(
        &mut self,
        connector: &str,
        mention: &Mention,
        at: Timestamp,
    ) -> Id {
        let Mention { kind, key, name, .. } = mention;
        let (handles, addresses) =
            (handles(connector, mention), mention.addresses.readable_handles());
        let addresses = Vec::from_iter(addresses.filter(|_| kind == CONTACT));
        let known =
            handles.iter().chain(&addresses).find_map(|handle| self.graph.by_handle(handle));
        let known = known.map(|entity| entity.id).or_else(|| self.mentioned_twin(mention));
        let id = known.unwrap_or_else(|| self.create(kind, name.as_ref().unwrap_or(key), at));
        if self.graph.is_remembered(id) {
            self.gather(id, addresses);
            handles.into_iter().for_each(|handle| self.identify(id, handle));
            self.bring_back(id, at);
        }
        if known.is_none() {
            self.notice_duplicate(id);
        }
        id
    }

    /// The same device, as a mirror and a connector that has it directly each mention it.
    fn mentioned_twin(&self, mention: &Mention) -> Option<Id> {
        let Mention { kind, key, aliases, twins, .. } = mention;
        let direct = twins.iter().flat_map(|twin| {
            self.graph.connectors().map(move |connector| handle::mention(connector, kind, twin))
        });
        let mirrored = [key].into_iter().chain(aliases).map(|key| handle::twin(kind, key));
        let found = direct.chain(mirrored).filter_map(|handle| self.graph.by_handle(&handle));
        found.map(|entity| entity.id).min()
    }

    pub(super) fn file_details(
        &mut self,
        id: Id,
        connector: &str,
        mention: &Mention,
        at: Timestamp,
    ) {
        // What a device says of its own area is a first guess, which gives way to any other.
        let is_placed = self.graph.facts_on(id, AREA).any(|fact| {
            fact.holds(AsOf::OPEN_ENDED)
                && fact.source.connector.as_ref().is_some_and(|author| author != connector)
        });
        if let Some(name) = mention.area.as_ref().filter(|_| !is_placed) {
            let area = self.suggested_place(AREA, name, at);
            self.set_place(id, AREA, Some(area), at);
        }
        for (predicate, value) in &mention.facts {
            let claim = Claim { value: Some(value.clone()), ..Claim::link(id, predicate, None) };
            self.replace_facts(id, predicate, vec![claim], at);
        }
    }
}

/// All that the connector knows it by from now on, with the surest first.
fn handles(connector: &str, mention: &Mention) -> Vec<Text> {
    let Mention { kind, key, aliases, twins, .. } = mention;
    let own = [key].into_iter().chain(aliases).map(|key| handle::mention(connector, kind, key));
    own.chain(twins.iter().map(|twin| handle::twin(kind, twin))).collect()
}
