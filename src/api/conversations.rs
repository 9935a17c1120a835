use axum::Json;
use serde::Deserialize;
use utoipa::ToSchema;

use super::caller::{Caller, Write};
use super::extract::{Body, Named, Paging, Params, setting};
use super::{Answer, Problem};
use crate::model::{Access, Text};
use crate::space::{Command, ConversationEdit, ConversationView, Page, Setting};

/// What is left out stays as it is, and null clears.
#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ConversationChanges {
    /// What requests in it may read. Only an owner can widen this.
    memory: Option<Access>,
    #[serde(deserialize_with = "setting")]
    #[schema(value_type = Option<String>)]
    channel: Setting<Text>,
    #[serde(deserialize_with = "setting")]
    #[schema(value_type = Option<String>)]
    user: Setting<Text>,
    #[serde(deserialize_with = "setting")]
    #[schema(value_type = Option<String>)]
    project: Setting<Text>,
}

/// List the conversations that have been set up, or have turns.
#[utoipa::path(
    get, path = "/conversations", tag = "conversations",
    params(Paging),
    responses((status = OK, body = Page<ConversationView>)),
)]
pub async fn list(
    caller: Caller,
    Params(paging): Params<Paging>,
) -> Answer<Page<ConversationView>> {
    let from = paging.cursor(|cursor| Some(cursor.into()))?.unwrap_or_default();
    let (agent, limit) = (caller.agent(), paging.limit()?);
    caller.read(move |reader| Ok(reader.conversations(agent.as_ref(), from, limit))).await.map(Json)
}

/// How a conversation is set up. One that never was is `full`.
#[utoipa::path(
    get, path = "/conversations/{id}", tag = "conversations",
    params(("id" = String, Path)),
    responses((status = OK, body = ConversationView)),
)]
pub async fn show(caller: Caller, Named(id): Named<String>) -> Answer<ConversationView> {
    let found = caller.reader().conversation(&id, caller.agent().as_ref());
    found.map(Json).ok_or_else(|| Problem::not_found(format!("there is no conversation {id:?}")))
}

/// Set a conversation up.
#[utoipa::path(
    put, path = "/conversations/{id}", tag = "conversations",
    params(("id" = String, Path)),
    request_body = ConversationChanges,
    responses((status = OK, body = ConversationView)),
)]
pub async fn set(
    write: Write,
    Named(id): Named<String>,
    Body(ConversationChanges { memory, channel, user, project }): Body<ConversationChanges>,
) -> Answer<ConversationView> {
    let edit = ConversationEdit { memory, channel, user, project };
    write.execute(Command::SetConversation(id.as_str().into(), edit)).await?;
    Ok(Json(write.reader().written_conversation(&id)))
}
