use anyhow::Result;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Page, Reader};
use crate::graph::Document;
use crate::model::{Change, Id, Json, Timestamp};

#[derive(Debug, Deserialize, Serialize, ToSchema)]
#[schema(as = Document)]
pub struct DocumentView {
    pub id: Id,
    pub name: String,
    pub about: Option<Id>,
    pub pages: u32,
    pub passages: usize,
    pub source: Json,
    pub recorded_at: Timestamp,
}

impl DocumentView {
    pub(super) fn of(document: &Document) -> DocumentView {
        DocumentView {
            id: document.id,
            name: document.cover.name.to_string(),
            about: document.cover.about,
            pages: document.cover.pages,
            passages: document.passages.len(),
            source: Json::of(&document.source),
            recorded_at: document.recorded_at,
        }
    }
}

#[derive(Debug, Deserialize, Serialize, ToSchema)]
#[schema(as = Passage)]
pub struct PassageView {
    pub id: Id,
    pub page: u32,
    pub text: String,
}

impl Reader {
    pub fn document(&self, id: Id) -> Option<DocumentView> {
        self.document_in_sight(id).map(DocumentView::of)
    }

    pub fn documents(&self, from: Id, limit: usize) -> Page<DocumentView> {
        let shown = self.graph().documents(from).filter(|it| self.sight().document(it));
        let views = shown.take(limit + 1).map(|it| DocumentView::of(it));
        Page::of(views.collect(), limit, |document| document.id.to_string())
    }

    pub fn passages(&self, document: Id, from: Id, limit: usize) -> Result<Page<PassageView>> {
        let all = self.document_in_sight(document).into_iter().flat_map(|it| &it.passages);
        let ids = Vec::from_iter(all.copied().filter(|id| *id >= from).take(limit + 1));
        let views = self.events_making(&ids)?.into_iter().filter_map(|event| match event.change {
            Change::PassageRead { passage, read, .. } => {
                Some(PassageView { id: passage, page: read.page, text: read.text })
            }
            _ => None,
        });
        Ok(Page::of(views.collect(), limit, |passage| passage.id.to_string()))
    }

    pub(super) fn document_in_sight(&self, id: Id) -> Option<&Document> {
        self.graph().document(id).map(|it| &**it).filter(|it| self.sight().document(it))
    }
}
