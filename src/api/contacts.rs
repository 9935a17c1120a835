//! A contact's addresses, and making one entity of two.

use serde::Deserialize;
use utoipa::ToSchema;

use super::Written;
use super::caller::{Admin, Owner, Write};
use super::extract::{Body, Named};
use crate::model::{Addresses, Id, Text};
use crate::space::{Command, EntityView, SuggestionView};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewAddresses {
    #[schema(value_type = Option<String>)]
    email: Option<Text>,
    #[schema(value_type = Option<String>)]
    phone: Option<Text>,
    /// A service and an account there, such as `github:ana`.
    #[schema(value_type = Option<String>)]
    handle: Option<Text>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Merge {
    /// The entity that goes on.
    into: Id,
}

/// Give a contact more addresses. Another contact that has one of them is merged with it.
#[utoipa::path(
    post, path = "/entities/{id}/addresses", tag = "entities",
    params(("id" = Id, Path)),
    request_body = NewAddresses,
    responses((status = OK, body = EntityView)),
)]
pub async fn add_addresses(
    admin: Admin,
    Named(id): Named<Id>,
    Body(NewAddresses { email, phone, handle }): Body<NewAddresses>,
) -> Written {
    let command = Command::AddAddresses(id, Addresses { email, phone, handle });
    admin.entity(command).await
}

/// Take an email address, a phone number or a handle from a contact.
#[utoipa::path(
    delete, path = "/entities/{id}/addresses/{address}", tag = "entities",
    params(("id" = Id, Path), ("address" = String, Path)),
    responses((status = OK, body = EntityView)),
)]
pub async fn remove_address(admin: Admin, Named((id, address)): Named<(Id, String)>) -> Written {
    admin.entity(Command::RemoveAddress(id, address)).await
}

/// Have another entity stand for this one, with all that is said of both. This can be undone.
#[utoipa::path(
    post, path = "/entities/{id}/merge", tag = "entities",
    params(("id" = Id, Path)),
    request_body = Merge,
    responses((status = OK, body = EntityView), (status = ACCEPTED, body = SuggestionView)),
)]
pub async fn merge(
    write: Write,
    Named(entity): Named<Id>,
    Body(Merge { into }): Body<Merge>,
) -> Written {
    write.entity(Command::Merge { entity, into }).await
}

/// Undo this entity's merge. It has its own facts and addresses again.
#[utoipa::path(
    post, path = "/entities/{id}/unmerge", tag = "entities",
    params(("id" = Id, Path)),
    responses((status = OK, body = EntityView)),
)]
pub async fn unmerge(owner: Owner, Named(id): Named<Id>) -> Written {
    owner.entity(Command::Unmerge(id)).await
}
