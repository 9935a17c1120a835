use axum::Json;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::caller::{Caller, Write};
use super::extract::{Body, Named, Paging, Params};
use super::{Answer, Problem};
use crate::model::{Origin, Source, Text, Timestamp, Turn, TurnRole};
use crate::space::{Command, NewTurn, Page, TurnView};

pub const AROUND_MAX: usize = 50;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewTurns {
    turns: Vec<TurnFields>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TurnFields {
    /// One that the conversation has already makes this a no-op. Left out, the hub gives it one.
    id: Option<String>,
    role: TurnRole,
    speaker: Option<String>,
    text: String,
    /// When it was said. The default is now.
    at: Option<Timestamp>,
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct Stored {
    /// How many were new.
    pub stored: usize,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Around {
    /// How many turns to give on either side. The default is 2.
    #[param(maximum = 50)]
    around: Option<usize>,
}

/// Store turns. A conversation whose access is `none` stores nothing.
#[utoipa::path(
    post, path = "/conversations/{id}/turns", tag = "turns",
    params(("id" = String, Path)),
    request_body = NewTurns,
    responses((status = OK, body = Stored)),
)]
pub async fn add(
    write: Write,
    Named(id): Named<Text>,
    Body(new): Body<NewTurns>,
) -> Answer<Stored> {
    if write.within(Some(id.clone())).scope().is_none() {
        return Ok(Json(Stored { stored: 0 }));
    }
    let turn = |TurnFields { id, role, speaker, text, at }| {
        let speaker = speaker.filter(|name| !name.trim().is_empty()).map(Text::from);
        NewTurn {
            turn: Turn { key: id.unwrap_or_default().into(), role, speaker, text, narrow: false },
            at,
        }
    };
    let source = Source::of(Origin::Chat).in_conversation(&id);
    let command = Command::AddTurns(id, new.turns.into_iter().map(turn).collect());
    Ok(Json(Stored { stored: write.execute_all(Some(source), command).await?.len() }))
}

/// List a conversation's turns, oldest first.
#[utoipa::path(
    get, path = "/conversations/{id}/turns", tag = "turns",
    params(("id" = String, Path), Paging),
    responses((status = OK, body = Page<TurnView>)),
)]
pub async fn list(
    caller: Caller,
    Named(id): Named<String>,
    Params(paging): Params<Paging>,
) -> Answer<Page<TurnView>> {
    let (from, limit) = (paging.first_id()?, paging.limit()?);
    caller.read(move |reader| reader.turns(&id, from, limit)).await.map(Json)
}

/// Quote a turn, with the exchange around it.
#[utoipa::path(
    get, path = "/conversations/{id}/turns/{turn}", tag = "turns",
    params(("id" = String, Path), ("turn" = String, Path), Around),
    responses((status = OK, body = Page<TurnView>)),
)]
pub async fn quote(
    caller: Caller,
    Named((id, turn)): Named<(String, String)>,
    Params(Around { around }): Params<Around>,
) -> Answer<Page<TurnView>> {
    let (around, absent) = (around.unwrap_or(2), format!("there is no turn {turn:?}"));
    if around > AROUND_MAX {
        return Err(Problem::bad_request(format!("around: must be at most {AROUND_MAX}")));
    }
    let items = caller.read(move |reader| reader.exchange(&id, &turn, around)).await?;
    if items.is_empty() {
        Err(Problem::not_found(absent))
    } else {
        Ok(Json(Page { items, next: None }))
    }
}
