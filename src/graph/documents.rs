//! Documents. The graph has their covers, and their passages stay in the log.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::command::invalid;
use super::edit::check_name;
use super::{Draft, Graph, Refusal};
use crate::model::{Change, Cover, Event, Id, Origin, Passage, Source, Timestamp};

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Document {
    pub id: Id,
    pub cover: Cover,
    pub source: Arc<Source>,
    pub recorded_at: Timestamp,
    pub passages: Vec<Id>,
}

impl Document {
    /// Whether a source names it, by its id or its name.
    pub(super) fn is_cited_by(&self, source: &Source) -> bool {
        let cited = source.document().filter(|_| source.origin == Origin::Document);
        cited.is_some_and(|it| it == self.cover.name || Id::parse(&it) == Some(self.id))
    }
}

impl Graph {
    pub fn document(&self, id: Id) -> Option<&Arc<Document>> {
        self.documents.get(&id)
    }

    /// Oldest first, starting at `from`.
    pub fn documents(&self, from: Id) -> impl Iterator<Item = &Arc<Document>> {
        self.documents.range(from..).map(|(_, document)| document)
    }

    pub(super) fn apply_to_documents(&mut self, event: &Event) {
        match &event.change {
            Change::DocumentAdded { document: id, cover } => {
                let (source, recorded_at) = (event.source.clone(), event.recorded_at);
                let (id, cover, passages) = (*id, (**cover).clone(), Vec::new());
                self.documents
                    .insert(id, Document { id, cover, source, recorded_at, passages }.into());
            }
            Change::PassageRead { document, passage, .. } => {
                if let Some(document) = self.documents.get_mut(document) {
                    Arc::make_mut(document).passages.push(*passage);
                }
            }
            _ => {}
        }
    }
}

impl Draft<'_> {
    /// The same file again gives the document that is there.
    pub(super) fn add_document(&mut self, cover: Cover, all: Vec<Passage>) -> Result<Id, Refusal> {
        check_name(&cover.name).map_err(invalid("name"))?;
        let about = cover.about.map(|id| self.find_remembered(id)).transpose();
        about.map_err(|absent| invalid("about")(absent.to_string()))?;
        let mut known = self.graph.documents(Id::MIN);
        if let Some(same) = known.find(|it| it.cover == cover && self.sight().document(it)) {
            return Ok(same.id);
        }
        drop(known);
        let (document, source) = (self.next_id(), (*self.stamp.source).clone());
        self.stamp.source = Source { origin: Origin::Document, ..source }.into();
        self.emit(Change::DocumentAdded { document, cover: cover.into() });
        if !self.sight().document(&self.graph.documents[&document]) {
            let refusal = "it would be outside the areas and origins that you can see";
            return Err(Refusal::Forbidden(refusal.into()));
        }
        for read in all {
            self.emit(Change::PassageRead { document, passage: self.next_id(), read: read.into() });
        }
        Ok(document)
    }
}
