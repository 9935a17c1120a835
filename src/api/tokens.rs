use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::caller::{Admin, Caller};
use super::extract::{Body, Named, Paging, Params};
use super::{Answer, Created, Problem, SpacesState, credentials};
use crate::model::{Access, Control, Id, Role};
use crate::space::{Page, Token, clock};

const NAME_CHARS_MAX: usize = 100;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    /// Marks what it writes.
    name: String,
    role: Role,
    /// What it may read. The default is everything.
    #[serde(default)]
    memory: Access,
    #[serde(default)]
    control: Control,
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct Issued {
    /// The secret. It is shown only this once.
    pub token: String,
    #[serde(flatten)]
    pub details: Token,
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct Identity {
    pub space: String,
    pub name: String,
    pub role: Role,
    pub memory: Access,
    pub control: Control,
    /// The contact of the space's own user, if the token can see it.
    pub contact: Option<Id>,
}

/// What the token is, and whose space it opens.
#[utoipa::path(get, path = "/whoami", tag = "tokens", responses((status = OK, body = Identity)))]
pub async fn whoami(caller: Caller) -> Json<Identity> {
    let Token { name, role, memory, control, .. } = caller.token().clone();
    let (space, contact) = (caller.hub.name.clone(), caller.reader().own_contact());
    Json(Identity { space, name, role, memory, control, contact })
}

/// List the space's tokens, without their secrets. The one that the hub was started with is not among them.
#[utoipa::path(
    get, path = "/tokens", tag = "tokens",
    params(Paging),
    responses((status = OK, body = Page<Token>)),
)]
pub async fn list(admin: Admin, Params(paging): Params<Paging>) -> Answer<Page<Token>> {
    paging.of(admin.hub.tokens()).map(Json)
}

/// Make a token for this space.
#[utoipa::path(
    post, path = "/tokens", tag = "tokens",
    request_body = NewToken,
    responses((status = CREATED, body = Issued)),
)]
pub async fn create(admin: Admin, Body(new): Body<NewToken>) -> Created<Issued> {
    let (name, NewToken { role, memory, control, .. }) = (new.name.trim().to_owned(), new);
    if !(1..=NAME_CHARS_MAX).contains(&name.chars().count()) {
        return Err(Problem::invalid(format!(
            "name: must have from 1 to {NAME_CHARS_MAX} characters"
        )));
    }
    admin.reader().check_access(&memory).map_err(Problem::invalid)?;
    if control > admin.token().control {
        return Err(Problem::forbidden("control: a token cannot grant more than it has"));
    }
    let user = if role == Role::Owner { &name } else { &admin.token().user }.clone();
    let token =
        Token { id: String::new(), name, role, memory, control, user, created_at: clock::now() };
    let (details, token) = admin.hub.issue(token).await?;
    Ok((StatusCode::CREATED, Json(Issued { token, details })))
}

/// Revoke a token. Its open streams end too.
#[utoipa::path(
    delete, path = "/tokens/{id}", tag = "tokens",
    params(("id" = String, Path)),
    responses((status = OK, body = Token)),
)]
pub async fn revoke(admin: Admin, Named(id): Named<String>) -> Answer<Token> {
    let is_other_owner = |it: &Token| it.id != id && it.role == Role::Owner && it.memory.is_full();
    let is_last = admin.token().id == id && !admin.hub.tokens().iter().any(is_other_owner);
    if is_last && !admin.hub.is_default() {
        let why = "it is the space's last owner's token with full access; make another first";
        return Err(Problem::new(StatusCode::CONFLICT, why));
    }
    Ok(Json(super::carry_through(async move { admin.hub.revoke(&id).await }).await??))
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct SignInLink {
    /// On this hub.
    pub path: String,
}

impl SignInLink {
    pub fn with(code: &str) -> SignInLink {
        SignInLink { path: format!("/knowledge/sign-in?code={code}") }
    }
}

/// Make a link that signs a browser in with this token. It works once, for ten minutes.
#[utoipa::path(post, path = "/sign-in-links", tag = "tokens", responses((status = OK, body = SignInLink)))]
pub async fn sign_in_link(
    State(spaces): SpacesState,
    caller: Caller,
    headers: HeaderMap,
) -> Answer<SignInLink> {
    // A session that could begin another would never have to end.
    if credentials::bearer(&headers).is_none() {
        return Err(Problem::forbidden("a sign-in link is made with a token, not by a browser"));
    }
    Ok(Json(SignInLink::with(&spaces.sign_in_code(Some(&caller.pass))?)))
}
