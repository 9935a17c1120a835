use std::sync::Arc;

use anyhow::Result;
use serde::Deserialize;
use utoipa::IntoParams;

use super::facts::provenance;
use super::{Page, Reader, When, past};
use crate::graph::{Placement, Sort, addresses_of, device_keys, fold};
use crate::model::{
    ArchiveReason, AsOf, Entity, Id, Json, Nature, Number, State, Status, Text, Timestamp,
};
use crate::space::{EntityView, KeyView, LiveView};

#[derive(Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct EntityFilter {
    pub kind: Option<String>,
    #[param(inline)]
    pub nature: Option<Nature>,
    pub connector: Option<String>,
    pub key: Option<String>,
    /// An area's id. Entities that are in it through their device count too.
    pub area: Option<String>,
    pub floor: Option<String>,
    pub device: Option<String>,
    pub state: Option<String>,
    /// Words that are all in its name or key, in any letter case.
    pub q: Option<String>,
    /// A contact's email address, phone number or handle.
    pub address: Option<String>,
    /// `<predicate>:<entity id>`: it has such a fact.
    pub fact: Option<String>,
    /// The default is `active`.
    #[param(inline)]
    pub status: Option<Status>,
}

impl Reader {
    pub fn entity(&self, id: Id, when: When) -> Result<Option<EntityView>> {
        self.committed.graph.entity(id).map_or(Ok(None), |entity| self.view(entity, when))
    }

    pub fn entities(
        &self,
        filter: &EntityFilter,
        when: When,
        from: Id,
        limit: usize,
    ) -> Result<Page<EntityView>> {
        let mut found = Vec::new();
        // A key changes only with the bindings, so it can rule an entity out before any work is done.
        let is_now = when.is_now();
        let contact = filter.address.as_ref().map(|address| self.graph().contact_at(address));
        let may_match = |entity: &&Arc<Entity>| match &filter.key {
            _ if contact.is_some() => {
                contact == Some(Some(entity.id)) && self.sight().all_of(entity)
            }
            Some(key) if is_now && entity.helper.is_none() => {
                entity.bindings.iter().any(|binding| binding.key == key)
            }
            _ => true,
        };
        let wants_active = is_now && filter.status.is_none_or(|it| it == Status::Active);
        let candidates: Box<dyn Iterator<Item = _>> = match &filter.kind {
            _ if !wants_active => Box::new(self.graph().entities(from)),
            Some(kind) => Box::new(self.graph().active_of_kind(kind, from)),
            None => Box::new(self.graph().active(from)),
        };
        // Making a view costs far more than this.
        let is_of_kind = |entity: &&Arc<Entity>| {
            !is_now || filter.kind.as_ref().is_none_or(|it| it == entity.kind())
        };
        let candidates = candidates.filter(is_of_kind);
        for entity in candidates.filter(may_match) {
            found.extend(self.view(entity, when)?.filter(|view| self.admits(filter, view, when)));
            if found.len() > limit {
                break;
            }
        }
        Ok(Page::of(found, limit, |entity| entity.id.to_string()))
    }

    fn admits(&self, filter: &EntityFilter, entity: &EntityView, when: When) -> bool {
        let live = entity.live.as_ref();
        let is = |wanted: &Option<String>, actual: &dyn Fn() -> Option<String>| {
            wanted.is_none() || *wanted == actual()
        };
        let is_in = |wanted, place: Option<Id>| is(wanted, &|| place.map(|id| id.to_string()));
        let has_state = |wanted: &String| {
            let number = Number::parse(wanted).map(State::Number);
            live.is_some_and(|live| {
                live.state.to_string() == *wanted || Some(&live.state) == number.as_ref()
            })
        };
        let has_words = |words: &String| {
            let text = fold(&format!("{}\0{}", entity.name, live.map_or("", |live| &live.key)));
            words.split_whitespace().all(|word| text.contains(fold(word).as_str()))
        };
        let has_fact = |wanted: &String| {
            let (predicate, object) = wanted.rsplit_once(':').unwrap_or_default();
            let (graph, as_of) = (self.graph(), self.as_of(when));
            let (object, mut judge) = (object.parse().unwrap_or(Id::MIN), graph.judge(as_of));
            graph.said_on(entity.id, predicate, as_of.known_at).any(|fact| {
                graph.points_at(fact, object, as_of.known_at)
                    && judge.shows(fact)
                    && self.sight().fact(fact)
            })
        };
        entity.status == filter.status.unwrap_or(Status::Active)
            && filter.nature.is_none_or(|nature| nature == entity.nature)
            && is(&filter.kind, &|| Some(entity.kind.clone()))
            && is_fed_as(filter, entity)
            && is_in(&filter.area, entity.area)
            && is_in(&filter.floor, entity.floor)
            && is_in(&filter.device, entity.device)
            && filter.state.as_ref().is_none_or(has_state)
            && filter.q.as_ref().is_none_or(has_words)
            && filter.fact.as_ref().is_none_or(has_fact)
    }

    fn view(&self, now: &Entity, when: When) -> Result<Option<EntityView>> {
        let (graph, history, as_of) =
            (&self.committed.graph, &self.shared.history, self.as_of(when));
        if !self.sight().entity(now) {
            return Ok(None);
        }
        if when.is_now() {
            return Ok(Some(self.within_scope(now, self.present_view(now, as_of))));
        }
        let Some(then) = self.entity_at(now, as_of)? else { return Ok(None) };
        let existed = |place| {
            let then = graph.entity(place).map(|place| past::outline_at(history, place, as_of));
            matches!(then, Some(Ok(Some(place))) if !place.forgotten)
        };
        let placement = graph.placement(now.id, as_of, &existed);
        Ok(Some(self.within_scope(now, self.shape(&then, placement, None, as_of.known_at))))
    }

    /// Leaves out what speaks of anything out of sight.
    fn within_scope(&self, entity: &Entity, mut view: EntityView) -> EntityView {
        let sight = self.sight();
        for other in [&mut view.area, &mut view.floor, &mut view.device, &mut view.merged_into] {
            other.take_if(|id| !self.scope.is_everything() && !sight.id(*id));
        }
        view.merged.retain(|id| sight.id(*id));
        if !sight.is_whole() {
            view.keys.clear();
            view.live.iter_mut().for_each(|live| live.standby.clear());
        }
        if sight.all_of(entity) {
            return view;
        }
        let EntityView { id, kind, nature, name, status, is_user, merged_into, created_at, .. } =
            view;
        let blank = Entity::new(id, &kind.as_str().into(), &Text::default(), created_at);
        let blank = self.shape(&blank, Placement::default(), None, Timestamp::MIN);
        EntityView { kind, nature, name, status, is_user, merged_into, ..blank }
    }

    pub(super) fn present_view(&self, entity: &Entity, now: AsOf) -> EntityView {
        let graph = &self.committed.graph;
        let placement = graph.placement(entity.id, now, &|place| graph.is_remembered(place));
        let last_heard = self.shared.presences.lock().last_heard(entity);
        self.shape(entity, placement, last_heard, now.known_at)
    }

    fn shape(
        &self,
        entity: &Entity,
        placement: Placement,
        last_heard: Option<Timestamp>,
        known_at: Timestamp,
    ) -> EntityView {
        let (helper, description) = (&entity.helper, &entity.description);
        let family = self.graph().family(entity.id, known_at);
        let merged = if entity.is_merged() { Vec::new() } else { family[1..].to_vec() };
        let [emails, phones, handles] = [Sort::Email, Sort::Phone, Sort::Account]
            .map(|sort| self.addresses(entity, &merged, sort));
        let source = entity.source.as_ref().map(|it| provenance(it, entity.verified_at, known_at));
        let keys = device_keys(entity).map(|(connector, key)| KeyView {
            connector: self.connector_name(&Text::from(connector)),
            key: key.into(),
        });
        let joined_from = entity.made_by.as_ref().filter(|_| entity.is_joined());
        let abilities = entity.abilities();
        let actions = abilities.iter().map(|ability| ability.name.to_string()).collect();
        let with_arguments = abilities.into_iter().filter(|it| !it.arguments.is_empty());
        EntityView {
            id: entity.id,
            kind: entity.kind().into(),
            nature: self.committed.graph.nature(entity.kind()),
            name: entity.name().to_string(),
            status: entity.status(),
            area: placement.area,
            floor: placement.floor,
            device: placement.device,
            live: entity.is_live().then(|| self.live_view(entity, last_heard)),
            actions,
            arguments: with_arguments.map(|it| (it.name.into(), it.arguments)).collect(),
            read_only_because: description.read_only.as_deref().map(String::from),
            class: description.class.as_deref().map(String::from),
            category: description.category,
            helper: helper.as_ref().map(Json::of),
            email: emails.first().cloned(),
            emails,
            phones,
            handles,
            is_user: self.graph().is_own_contact(entity.id),
            merged_into: entity.is_merged().then(|| family[0]),
            merged,
            archived_because: (entity.is_merged().then_some(ArchiveReason::Merged))
                .or(entity.archived.map(|archival| archival.reason)),
            joined_from: joined_from.map(|connector| self.connector_name(connector)),
            keys: keys.collect(),
            index: description.index,
            created_at: entity.created_at,
            reliability: source.as_ref().map(|(_, reliability, _)| *reliability),
            verified_at: entity.verified_at,
            source: source.map(|(source, ..)| source),
        }
    }

    fn live_view(&self, entity: &Entity, last_heard: Option<Timestamp>) -> LiveView {
        let (live, binding) = (&entity.live, entity.binding());
        let standby = entity.bindings.iter().skip(1).map(|binding| KeyView {
            connector: self.connector_name(&binding.connector),
            key: binding.key.to_string(),
        });
        LiveView {
            connector: binding.map(|binding| self.connector_name(&binding.connector)),
            key: binding.map_or_else(|| entity.id.to_string(), |it| it.key.to_string()),
            state: live.state.clone(),
            unit: entity.description.unit.as_deref().map(String::from),
            available: live.absences.is_empty() && entity.is_active(),
            unavailable_because: live.absences.clone(),
            attributes: live.attributes.clone().unwrap_or_else(Json::empty_object),
            since: live.state_since,
            last_heard,
            flags: live.flags.into(),
            standby: standby.collect(),
        }
    }

    /// A contact's own, and then those of the contacts that are merged into it.
    fn addresses(&self, contact: &Entity, merged: &[Id], sort: Sort) -> Vec<String> {
        let others = merged.iter().filter_map(|id| self.graph().entity(*id).map(|it| &**it));
        let others = others.filter(|other| !other.forgotten && self.sight().all_of(other));
        [contact]
            .into_iter()
            .chain(others)
            .flat_map(|it| addresses_of(it, sort))
            .map(String::from)
            .collect()
    }

    pub fn connector_name(&self, id: &str) -> String {
        self.shared.connector_names.read().get(id).map_or(id, Text::as_str).into()
    }
}

/// Any of its connectors counts, not only the primary.
fn is_fed_as(filter: &EntityFilter, entity: &EntityView) -> bool {
    let live = entity.live.as_ref();
    let fits = |connector: Option<&String>, key: Option<&String>| {
        [(&filter.connector, connector), (&filter.key, key)]
            .iter()
            .all(|(wanted, actual)| wanted.is_none() || wanted.as_ref() == *actual)
    };
    let mut standby = live.iter().flat_map(|live| &live.standby);
    fits(live.and_then(|live| live.connector.as_ref()), live.map(|live| &live.key))
        || standby.any(|other| fits(Some(&other.connector), Some(&other.key)))
        || fits(entity.joined_from.as_ref(), None)
}
