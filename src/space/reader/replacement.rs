//! What a replacement would do, for the user to see first.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Reader, When};
use crate::graph::Refusal;
use crate::model::{Entity, Id};
use crate::space::EntityView;

#[derive(Debug, Deserialize, Serialize, ToSchema)]
#[schema(as = ReplacementPlan)]
pub struct ReplacementView {
    /// Each would become one. The devices come first.
    pub pairs: Vec<PairView>,
    /// The old device's entities that have no match, and stay as they are.
    pub kept: Vec<EntityView>,
    /// The new device's entities that have no match, and move to the old device.
    pub added: Vec<EntityView>,
}

#[derive(Debug, Deserialize, Serialize, ToSchema)]
#[schema(as = Pair)]
pub struct PairView {
    pub old: EntityView,
    pub new: EntityView,
}

impl Reader {
    pub fn replacement(&self, old: Id, new: Id) -> Result<ReplacementView, Refusal> {
        // It pairs all that the two devices have, wherever that is.
        if !self.scope.is_everything() {
            return Err(Refusal::NotFound("only an owner with full access can see this".into()));
        }
        let now = self.as_of(When::default());
        let pairing = self.committed.graph.pairing(old, new, now)?;
        let view = |entity: &Arc<Entity>| self.present_view(entity, now);
        let pairs = pairing.pairs.iter();
        Ok(ReplacementView {
            pairs: pairs.map(|(old, new)| PairView { old: view(old), new: view(new) }).collect(),
            kept: pairing.kept.iter().map(view).collect(),
            added: pairing.added.iter().map(view).collect(),
        })
    }
}
