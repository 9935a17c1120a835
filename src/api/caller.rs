//! Who is asking, and what they may see and do. A route reaches its space only through a [`Caller`].

use std::ops::Deref;
use std::sync::Arc;

use axum::Json;
use axum::extract::{FromRequestParts, OriginalUri, Request, State};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};

use super::credentials::{CHANNEL_HEADER, header, holder};
use super::extract::Params;
use super::{Problem, SpacesState};
use crate::hub::{Hub, Pass, Spaces};
use crate::model::{Cause, Id, Origin, Role, Source, Text};
use crate::space::{Command, Reader, Scope, Token};

const CHANNEL_BYTES_MAX: usize = 64;

/// References by which the hub knows its own work.
const RESERVED: [&str; 3] = ["rule", "via", "mirrored"];

#[derive(Clone)]
pub struct Caller {
    pub hub: Arc<Hub>,
    pub pass: Arc<Pass>,
    /// Its events name the request as their cause.
    pub cause: Cause,
    /// Each bounds it. The last is the one that it is in.
    conversations: Vec<Text>,
    channel: Option<Text>,
}

#[derive(Deserialize)]
struct InConversation {
    conversation: Option<Text>,
}

pub async fn identify(
    State(spaces): SpacesState,
    request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let (mut parts, body) = request.into_parts();
    let caller = Caller::of(&spaces, &mut parts).await?;
    parts.extensions.insert(caller);
    Ok(next.run(Request::from_parts(parts, body)).await)
}

impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Caller, Problem> {
        parts.extensions.get().cloned().ok_or_else(|| Problem::not_found("there is no such route"))
    }
}

impl Caller {
    pub async fn of(spaces: &Spaces, parts: &mut Parts) -> Result<Caller, Problem> {
        let (hub, pass) = holder(spaces, parts)?;
        let channel =
            header(&parts.headers, CHANNEL_HEADER).filter(|it| !it.is_empty()).map(Text::from);
        if channel.as_ref().is_some_and(|channel| channel.len() > CHANNEL_BYTES_MAX) {
            let why = format!("Cairn-Channel: must be at most {CHANNEL_BYTES_MAX} bytes");
            return Err(Problem::bad_request(why));
        }
        let Params(InConversation { conversation }) =
            Params::from_request_parts(parts, &()).await?;
        let uri = parts.extensions.get::<OriginalUri>().map_or(&parts.uri, |original| &original.0);
        let cause = Cause::Request(format!("{} {}", parts.method, uri.path()).into());
        Ok(Caller { hub, pass, cause, conversations: Vec::from_iter(conversation), channel })
    }

    pub fn token(&self) -> &Token {
        &self.pass.token
    }

    /// The name under which its writes are marked, if it is an agent.
    pub fn agent(&self) -> Option<Text> {
        (self.token().role != Role::Owner).then(|| self.token().name.as_str().into())
    }

    /// The same caller, bounded by a conversation that its body or its path names.
    pub fn within(&self, conversation: Option<Text>) -> Caller {
        let mut caller = self.clone();
        caller.conversations.extend(conversation);
        caller
    }

    pub fn conversation(&self) -> Option<Text> {
        self.conversations.last().cloned()
    }

    pub fn scope(&self) -> Scope {
        self.hub.scope(self.token(), &self.conversations)
    }

    pub fn reader(&self) -> Reader {
        self.hub.read(&self.scope())
    }

    /// Reads can touch the disk or go through every entity, so they keep off the async threads.
    pub async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Reader) -> anyhow::Result<T> + Send + 'static,
    ) -> Result<T, Problem> {
        let reader = self.reader();
        Ok(tokio::task::spawn_blocking(move || work(&reader))
            .await
            .map_err(anyhow::Error::from)??)
    }

    /// Checks the source that a request gives, and adds who is asking and how.
    pub fn source(&self, given: Option<Source>) -> Result<Source, Problem> {
        let agent = self.agent();
        let usual = if agent.is_some() { Origin::Chat } else { Origin::UserInput };
        let mut source = given.unwrap_or_else(|| Source::of(usual));
        if agent.is_some() && matches!(source.origin, Origin::UserInput | Origin::System) {
            return Err(Problem::forbidden(
                "source.origin: only an owner may claim user_input or system",
            ));
        }
        let stamped = [
            source.connector.as_ref().map(|_| "connector"),
            source.agent.as_ref().map(|_| "agent"),
        ];
        let reserved = RESERVED.into_iter().filter(|name| source.references.contains_key(*name));
        if let Some(name) = stamped.into_iter().flatten().chain(reserved).next() {
            return Err(Problem::invalid(format!("source.{name}: only the hub can give that")));
        }
        if let Some(id) = self.conversations.last().filter(|_| source.conversation().is_none()) {
            source = source.in_conversation(id);
        }
        let set_up = source.conversation().and_then(|id| {
            self.hub.read(&self.hub.scope(self.token(), &[])).conversation(&id, agent.as_ref())
        });
        let settings = set_up.map(|conversation| conversation.settings).unwrap_or_default();
        let user =
            source.user.or(settings.user).unwrap_or_else(|| self.token().user.as_str().into());
        let channel = source.channel.or(settings.channel).or(self.channel.clone());
        Ok(Source {
            user: Some(user),
            channel: Some(channel.unwrap_or("api".into())),
            agent,
            ..source
        })
    }
}

/// A caller whose token has been found to be enough for the route.
pub struct Cleared<const RANK: u8>(Caller);

/// An agent or an owner.
pub type Write = Cleared<0>;
pub type Owner = Cleared<1>;
/// An owner with full access, for what concerns the whole space.
pub type Admin = Cleared<2>;

impl<const RANK: u8, S: Sync> FromRequestParts<S> for Cleared<RANK> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let caller = Caller::from_request_parts(parts, state).await?;
        let (is_enough, needed) = match RANK {
            0 => (caller.token().role != Role::Reader, "an agent's or an owner's token"),
            1 => (caller.token().role == Role::Owner, "an owner's token"),
            _ => (caller.scope().is_everything(), "an owner's token with full access"),
        };
        match (is_enough, &parts.method) {
            (true, _) => Ok(Cleared(caller)),
            (false, &Method::GET | &Method::HEAD) => {
                Err(Problem::not_found(format!("this needs {needed}")))
            }
            (false, _) => Err(Problem::forbidden(format!("this needs {needed}"))),
        }
    }
}

impl<const RANK: u8> Deref for Cleared<RANK> {
    type Target = Caller;

    fn deref(&self) -> &Caller {
        &self.0
    }
}

impl<const RANK: u8> Cleared<RANK> {
    /// Gives the id of what was written, or [`Id::MIN`] for a command that makes nothing.
    pub async fn execute(&self, command: Command) -> Result<Id, Problem> {
        self.execute_from(None, command).await
    }

    pub async fn execute_from(
        &self,
        source: Option<Source>,
        command: Command,
    ) -> Result<Id, Problem> {
        Ok(self.execute_all(source, command).await?.first().copied().unwrap_or(Id::MIN))
    }

    pub async fn execute_all(
        &self,
        source: Option<Source>,
        command: Command,
    ) -> Result<Vec<Id>, Problem> {
        let source = self.source(source)?;
        let scope = self.within(source.conversation()).scope();
        if scope.is_none() {
            return Err(Problem::forbidden(
                "with the access `none`, nothing is read and nothing is stored",
            ));
        }
        Ok(self.hub.execute(scope, command, source, self.cause.clone()).await?)
    }

    /// Answers with what was written, or with 202 and the suggestion that it became.
    pub fn answer<View: Serialize>(
        &self,
        id: Id,
        status: StatusCode,
        view: impl FnOnce(&Reader, Id) -> Option<View>,
    ) -> Result<Response, Problem> {
        let reader = self.hub.read(&self.scope().with_forgotten());
        match reader.written_suggestion(id) {
            Some(suggestion) => Ok((StatusCode::ACCEPTED, Json(suggestion)).into_response()),
            None => Ok((status, Json(view(&reader, id).ok_or_else(gone)?)).into_response()),
        }
    }
}

fn gone() -> Problem {
    Problem::not_found("it was written, and is now gone or outside what this token can see")
}
