use axum::Json;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::caller::{Admin, Caller, Write};
use super::extract::{Body, Named, Paging, Params, setting};
use super::{Answer, Problem, Written};
use crate::model::{Id, RecordType, Source};
use crate::space::{
    Command, Edit, Page, Reader, RecordTypeView, RecordView, ReminderView, Setting, SuggestionView,
    Values, When,
};

/// A new record needs `type` and `name`. In an edit, what is left out stays and null clears.
#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RecordFields {
    #[serde(rename = "type")]
    kind: Option<String>,
    name: Option<String>,
    #[serde(deserialize_with = "setting")]
    #[schema(value_type = Option<Id>)]
    area: Setting<Id>,
    #[schema(value_type = Object)]
    fields: Values,
    #[schema(value_type = Option<Object>)]
    source: Option<Source>,
}

#[derive(Serialize, ToSchema)]
pub struct WrittenRecord {
    #[serde(flatten)]
    record: RecordView,
    /// The values that wait for an owner.
    suggestions: Vec<SuggestionView>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Filter {
    #[serde(rename = "type")]
    kind: Option<String>,
}

/// List records, now or as they were.
#[utoipa::path(
    get, path = "/records", tag = "records",
    params(Filter, When, Paging),
    responses((status = OK, body = Page<RecordView>)),
)]
pub async fn list(
    caller: Caller,
    Params(Filter { kind }): Params<Filter>,
    Params(when): Params<When>,
    Params(paging): Params<Paging>,
) -> Answer<Page<RecordView>> {
    let (from, limit, zone) = (paging.first_id()?, paging.limit()?, caller.hub.zone);
    caller
        .read(move |reader| reader.records(kind.as_deref(), (when, zone), from, limit))
        .await
        .map(Json)
}

/// One record. It is an entity too, and is forgotten or erased as one.
#[utoipa::path(
    get, path = "/records/{id}", tag = "records",
    params(("id" = Id, Path), When),
    responses((status = OK, body = RecordView)),
)]
pub async fn show(
    caller: Caller,
    Named(id): Named<Id>,
    Params(when): Params<When>,
) -> Answer<RecordView> {
    find(&caller, id, when).await.map(Json)
}

/// Make a record.
#[utoipa::path(
    post, path = "/records", tag = "records",
    request_body = RecordFields,
    responses((status = CREATED, body = WrittenRecord), (status = ACCEPTED, body = WrittenRecord)),
)]
pub async fn create(write: Write, Body(new): Body<RecordFields>) -> Written {
    let needed = |field| Problem::invalid(format!("{field}: a new record needs one"));
    let command = Command::CreateRecord {
        kind: new.kind.ok_or_else(|| needed("type"))?.into(),
        name: new.name.ok_or_else(|| needed("name"))?.into(),
        values: new.fields,
        edit: Edit { area: new.area.filter(Option::is_some), ..Edit::default() },
    };
    written(&write, new.source, command, StatusCode::CREATED).await
}

/// Change a record from now on. Its earlier values stay true of their time.
#[utoipa::path(
    patch, path = "/records/{id}", tag = "records",
    params(("id" = Id, Path)),
    request_body = RecordFields,
    responses((status = OK, body = WrittenRecord), (status = ACCEPTED, body = WrittenRecord)),
)]
pub async fn edit(
    write: Write,
    Named(id): Named<Id>,
    Body(changes): Body<RecordFields>,
) -> Written {
    if changes.kind.is_some() {
        return Err(Problem::invalid("type: cannot be changed; make another record"));
    }
    let edit = Edit {
        name: changes.name.map(|it| Some(it.into())),
        area: changes.area,
        ..Edit::default()
    };
    written(&write, changes.source, Command::EditRecord(id, changes.fields, edit), StatusCode::OK)
        .await
}

/// The next occurrence of each date that gives reminders, soonest first.
#[utoipa::path(
    get, path = "/reminders", tag = "records",
    params(Paging),
    responses((status = OK, body = Page<ReminderView>)),
)]
pub async fn reminders(
    caller: Caller,
    Params(paging): Params<Paging>,
) -> Answer<Page<ReminderView>> {
    let zone = caller.hub.zone;
    paging.of(caller.read(move |reader| Ok(reader.reminders(zone))).await?).map(Json)
}

/// List the types of record, with their fields.
#[utoipa::path(
    get, path = "/record-types", tag = "records",
    params(Paging),
    responses((status = OK, body = Page<RecordTypeView>)),
)]
pub async fn types(caller: Caller, Params(paging): Params<Paging>) -> Answer<Page<RecordTypeView>> {
    paging.of(caller.read(|reader| Ok(reader.record_types())).await?).map(Json)
}

/// Define a type of record, or a built-in one anew.
#[utoipa::path(
    put, path = "/record-types/{name}", tag = "records",
    params(("name" = String, Path)),
    request_body = RecordType,
    responses((status = OK, body = RecordTypeView)),
)]
pub async fn define(
    admin: Admin,
    Named(name): Named<String>,
    Body(definition): Body<RecordType>,
) -> Written {
    let id =
        admin.execute(Command::DefineRecordType(name.as_str().into(), Some(definition))).await?;
    admin.hub.remind().await;
    admin.answer(id, StatusCode::OK, |reader, _| type_named(reader, &name))
}

/// Remove your definition. Its records stay, as entities with facts.
#[utoipa::path(
    delete, path = "/record-types/{name}", tag = "records",
    params(("name" = String, Path)),
    responses((status = OK, body = RecordTypeView)),
)]
pub async fn undefine(admin: Admin, Named(name): Named<String>) -> Written {
    let old = type_named(&admin.reader(), &name);
    let id = admin.execute(Command::DefineRecordType(name.into(), None)).await?;
    admin.answer(id, StatusCode::OK, |_, _| old)
}

fn type_named(reader: &Reader, name: &str) -> Option<RecordTypeView> {
    reader.record_types().into_iter().find(|it| it.name == name)
}

async fn find(caller: &Caller, id: Id, when: When) -> Result<RecordView, Problem> {
    let zone = caller.hub.zone;
    let record = caller.read(move |reader| reader.record(id, when, zone)).await?;
    record.ok_or_else(|| Problem::not_found(format!("there is no record {id}")))
}

async fn written(
    write: &Write,
    source: Option<Source>,
    command: Command,
    status: StatusCode,
) -> Written {
    let ids = write.execute_all(source, command).await?;
    write.hub.remind().await;
    let record = find(write, ids.first().copied().unwrap_or(Id::MIN), When::default()).await?;
    let suggestions =
        Vec::from_iter(ids.iter().filter_map(|id| write.reader().written_suggestion(*id)));
    let status = if suggestions.is_empty() { status } else { StatusCode::ACCEPTED };
    Ok((status, Json(WrittenRecord { record, suggestions })).into_response())
}
