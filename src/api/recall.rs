//! Recall, the context for a prompt, and a space's settings for both.

use std::collections::BTreeMap;
use std::time::Instant;

use axum::Json;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::caller::{Admin, Caller};
use super::extract::Body;
use super::turns::AROUND_MAX;
use super::{Answer, Problem};
use crate::memory::{Context, ContextRequest, Hit, Query};
use crate::model::{ItemType, MemorySettings, Origin, Strategy, Text};
use crate::space::{Command, Object, Page, Reader, SuggestionView};

const LIMIT_MAX: usize = 1_000;

/// So many of a recall's best hits count as having been used.
const USED: usize = 3;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Question {
    /// Plain text, with no syntax.
    query: String,
    /// The one that is asking, whose access and project apply.
    #[schema(value_type = Option<String>)]
    conversation: Option<Text>,
    /// The default is all.
    types: Option<Vec<ItemType>>,
    /// A named set of the three fields below, each of which takes the place of the strategy's own.
    strategy: Option<String>,
    origins: Option<Vec<Origin>>,
    exclude_origins: Option<Vec<Origin>>,
    /// What each origin's scores are multiplied by.
    boost: Option<BTreeMap<Origin, f32>>,
    /// For a recall. The default is 10.
    limit: Option<usize>,
    /// For a recall: give each turn with so many on either side of it.
    #[serde(default)]
    around: usize,
    /// For a recall: give the parts of each score.
    #[serde(default)]
    explain: bool,
    /// For a context: the most that it may take. The default follows from the settings.
    max_tokens: Option<usize>,
    /// For a context: recall whatever the `retrieval_mode`.
    #[serde(default)]
    force: bool,
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct Recalled {
    /// The best first.
    pub items: Vec<Hit>,
    /// Is always null.
    pub next: Option<String>,
    pub took_ms: f64,
}

impl Question {
    fn query(&self, reader: &Reader) -> Result<Query, Problem> {
        let limit = self.limit.unwrap_or(10).min(LIMIT_MAX);
        if limit == 0 || self.around > AROUND_MAX {
            let why = format!("limit: must be at least 1, and `around` at most {AROUND_MAX}");
            return Err(Problem::invalid(why));
        }
        let mut query = Query::new(&self.query, limit);
        (query.types, query.strategy) = (self.types.clone(), self.strategy(reader)?);
        (query.around, query.explain) = (self.around, self.explain);
        query.project =
            self.conversation.as_ref().and_then(|id| reader.conversation_settings(id).project);
        Ok(query)
    }

    fn strategy(&self, reader: &Reader) -> Result<Strategy, Problem> {
        let mut all = reader.memory_settings().all_strategies();
        let Some(named) = all.remove(self.strategy.as_deref().unwrap_or("balanced")) else {
            let names = Vec::from_iter(all.into_keys()).join(", ");
            return Err(Problem::invalid(format!("strategy: must be one of {names}")));
        };
        let strategy = Strategy {
            origins: self.origins.clone().or(named.origins),
            exclude_origins: self.exclude_origins.clone().unwrap_or(named.exclude_origins),
            boost: self.boost.clone().unwrap_or(named.boost),
        };
        strategy.check().map(|()| strategy).map_err(Problem::invalid)
    }
}

/// Search memories, facts, entities, turns, documents and records.
#[utoipa::path(
    post, path = "/recall", tag = "recall",
    request_body = Question,
    responses((status = OK, body = Recalled)),
)]
pub async fn recall(caller: Caller, Body(mut question): Body<Question>) -> Answer<Recalled> {
    let (began, caller) = (Instant::now(), caller.within(question.conversation.take()));
    question.conversation = caller.conversation();
    let (reader, memory) = (caller.reader(), &caller.hub.memory);
    let query = question.query(&reader)?;
    let unavailable = |error| Problem::new(StatusCode::SERVICE_UNAVAILABLE, format!("{error:#}"));
    let items = memory.recall(reader, query).await.map_err(unavailable)?;
    memory.count_uses(items.iter().take(USED));
    Ok(Json(Recalled { items, next: None, took_ms: began.elapsed().as_secs_f64() * 1e3 }))
}

/// A block for a prompt, within a budget of tokens.
#[utoipa::path(
    post, path = "/context", tag = "recall",
    request_body = Question,
    responses((status = OK, body = Context)),
)]
pub async fn context(caller: Caller, Body(mut question): Body<Question>) -> Answer<Context> {
    let caller = caller.within(question.conversation.take());
    question.conversation = caller.conversation();
    let reader = caller.reader();
    let request = ContextRequest {
        query: question.query(&reader)?,
        conversation: question.conversation,
        max_tokens: question.max_tokens,
        is_forced: question.force,
        is_trial: false,
    };
    Ok(Json(caller.hub.memory.context(reader, request).await))
}

/// The space's settings for capture, recall and context.
#[utoipa::path(get, path = "/memory/settings", tag = "recall", responses((status = OK, body = MemorySettings)))]
pub async fn settings(caller: Caller) -> Json<MemorySettings> {
    Json(caller.reader().memory_settings().clone())
}

/// Change some of those settings.
#[utoipa::path(
    patch, path = "/memory/settings", tag = "recall",
    request_body = MemorySettings,
    responses((status = OK, body = MemorySettings)),
)]
pub async fn configure(admin: Admin, Body(changes): Body<Object>) -> Answer<MemorySettings> {
    admin.execute(Command::ConfigureMemory(changes)).await?;
    Ok(settings((*admin).clone()).await)
}

/// Look for repeated and stale memories now, as the hub does once a day. It gives the new suggestions.
#[utoipa::path(post, path = "/memory/tidy", tag = "recall", responses((status = OK, body = Page<SuggestionView>)))]
pub async fn tidy(admin: Admin) -> Answer<Page<SuggestionView>> {
    let (made, reader) = (admin.hub.memory.tidy().await?, admin.reader());
    Ok(Json(Page {
        items: made.into_iter().filter_map(|id| reader.suggestion(id)).collect(),
        next: None,
    }))
}
