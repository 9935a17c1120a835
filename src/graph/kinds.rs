//! Whether a kind of entity is a thing in the world or only information.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::command::invalid;
use super::{Draft, Graph, Refusal, Sight};
use crate::model::{Change, Entity, Id, Nature, Text, check_kind};

const PHYSICAL: &str = "alarm_control_panel area binary_sensor button camera climate contact cover \
    device device_tracker event fan floor humidifier light lock media_player number select sensor \
    siren switch text vacuum valve vehicle water_heater";
const VIRTUAL: &str = "alert calendar calendar_event helper holding issue merge_request monitor policy project \
    pull_request scene subscription task topic update";

impl Graph {
    /// A kind that nobody has tagged is virtual.
    pub fn nature(&self, kind: &str) -> Nature {
        match self.natures.get(kind) {
            Some(nature) => *nature,
            None if PHYSICAL.split(' ').any(|physical| physical == kind) => Nature::Physical,
            None => Nature::Virtual,
        }
    }

    /// In the order of their making, starting at `from`.
    pub fn active_of_kind(
        &self,
        kind: &str,
        from: Id,
    ) -> impl Iterator<Item = &Arc<Entity>> + use<'_> {
        self.of_kind(kind, from).filter(|entity| entity.is_active())
    }

    /// The attic is left out.
    fn of_kind(&self, kind: &str, from: Id) -> impl Iterator<Item = &Arc<Entity>> + use<'_> {
        let ids = self.index.kinds.get(kind).into_iter().flat_map(move |ids| ids.range(from..));
        ids.filter_map(|id| self.entity(*id))
    }

    /// Those of which any entity is in sight, whatever its status.
    pub fn kinds_in_use(&self, sight: Sight) -> Vec<&Text> {
        let is_seen = |kind: &&Text| {
            let stowed = self.attic.entities(Id::MIN).filter(|entity| entity.kind() == *kind);
            self.of_kind(kind, Id::MIN).chain(stowed).any(|entity| sight.entity(entity))
        };
        let all = BTreeSet::from_iter(self.index.kinds.keys().chain(&self.attic.kinds));
        all.into_iter().filter(is_seen).collect()
    }

    /// Every kind that is built in, tagged or in use, with how many active entities it has.
    pub fn kinds(&self, sight: Sight) -> BTreeMap<&str, usize> {
        let built_in = PHYSICAL.split(' ').chain(VIRTUAL.split(' '));
        let named =
            built_in.chain(self.natures.keys().map(Text::as_str).filter(|_| sight.is_whole()));
        let mut kinds: BTreeMap<_, _> = named.map(|kind| (kind, 0)).collect();
        for entity in self.entities.values().filter(|it| it.is_active() && sight.entity(it)) {
            *kinds.entry(entity.kind()).or_default() += 1;
        }
        kinds
    }
}

impl Draft<'_> {
    pub(super) fn tag_kind(&mut self, kind: Text, nature: Nature) -> Result<(), Refusal> {
        check_kind(&kind).map_err(invalid("kind"))?;
        if self.graph.natures.get(&kind) != Some(&nature) {
            self.emit(Change::KindTagged { kind, nature });
        }
        Ok(())
    }
}
