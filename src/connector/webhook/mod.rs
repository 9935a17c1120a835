//! Webhooks: checking who sent one, storing it once, and what to answer.

#[cfg(test)]
mod fuzz;
pub(super) mod standard;
mod verify;

use std::sync::Arc;

use bytes::Bytes;
use reqwest::StatusCode;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::SemaphorePermit;

use super::file::{Problem, Secret};
use super::mapping::Message;
use super::{Connector, Input, InputKind};
use crate::model::{Cause, Observation, Text, Via};
use crate::space::{Delivery, Receipt, WriteError};
use crate::template::{Scope, Template, optional, parse_json};
use verify::{Hmac, Scheme};

/// A longer delivery id still tells repeats apart, but is left out of the events' cause.
const SHOWN_ID_BYTES_MAX: usize = 200;

/// Takes POST requests at `/hooks/<connector>`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WebhookConfig {
    /// How the sender proves that it has the secret.
    verify: Scheme,
    secret: Secret,
    /// For "basic". Left out, any name goes with the secret.
    username: Option<String>,
    /// For "hmac": how the signature is made.
    hmac: Option<Hmac>,
    /// Makes a repeat a no-op. The default is the provider's id, or the `Idempotency-Key` header.
    delivery_id: Option<Template>,
    #[serde(default)]
    reply: ReplyConfig,
}

/// The answer to a webhook that has been stored.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ReplyConfig {
    /// From 200 to 299. The default is 200.
    status: Option<u16>,
    /// The default is `{}`.
    body: Option<Template>,
    /// The default is application/json for a body that is JSON, else text/plain.
    content_type: Option<String>,
}

pub struct Reply {
    pub status: StatusCode,
    pub content_type: HeaderValue,
    pub body: String,
}

pub enum HookError {
    /// Nothing was stored, not even a reject.
    Unauthorized(&'static str),
    Unreadable(String),
    Write(WriteError),
}

impl WebhookConfig {
    pub(super) fn check(&self) -> Result<(), Problem> {
        Problem::unless(!self.secret.expose().is_empty(), "secret", "must not be empty")?;
        self.check_scheme()?;
        Problem::unless(
            self.reply.status.is_none_or(|it| (200..300).contains(&it)),
            "reply.status",
            "must be from 200 to 299",
        )?;
        let is_header = |text: &String| text.parse::<HeaderValue>().is_ok();
        Problem::unless(
            self.reply.content_type.as_ref().is_none_or(is_header),
            "reply.content_type",
            "is not a content type",
        )?;
        let mut templates =
            [("delivery_id", &self.delivery_id), ("reply.body", &self.reply.body)].into_iter();
        templates.try_for_each(|(key, it)| {
            Problem::if_not_of_payload(key, it.iter().flat_map(Template::variables).collect())
        })
    }

    /// Verifies, maps and makes the reply. This is all the work that needs no waiting.
    fn prepare(
        &self,
        connector: &Connector,
        headers: &HeaderMap,
        query: &str,
        body: &[u8],
    ) -> Result<(Delivery, Option<Reply>), HookError> {
        self.verify(headers, body, connector).map_err(HookError::Unauthorized)?;
        let content_type = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
        let message = Message {
            headers: Message::safe_headers(headers),
            is_form: content_type.is_some_and(Message::is_form_type),
            extra: vec![Message::query(query)],
            ..Message::new(InputKind::Webhook, "", body)
        };
        let read = connector.scope(&message).and_then(|scope| {
            Ok((
                connector.map(&message, &scope)?,
                self.delivery_id(headers, &scope)?,
                self.reply.render(&scope)?,
            ))
        });
        Ok(match read {
            Ok((mapped, id, reply)) => {
                let receipt = id
                    .as_ref()
                    .map(|id| Receipt::Webhook(xxhash_rust::xxh3::xxh3_64(id.as_bytes())));
                let cause = Cause::Webhook(id.filter(|id| id.len() <= SHOWN_ID_BYTES_MAX));
                let via = headers.get(Via::HEADER).and_then(|value| value.to_str().ok());
                let via = via.map(Via::parse).unwrap_or_default();
                let content = Ok(Observation { via, ..mapped.observation });
                (Delivery { cause, receipt, content }, Some(reply))
            }
            // It gets no receipt, so that it can be sent again once the mapping is mended.
            Err(reason) => (
                Delivery {
                    cause: Cause::Webhook(None),
                    receipt: None,
                    content: Err(connector.reject(&reason, body)),
                },
                None,
            ),
        })
    }

    fn delivery_id(&self, headers: &HeaderMap, scope: &Scope) -> Result<Option<Text>, String> {
        let header =
            |name: &str| headers.get(name).map(|value| Text::from_utf8_lossy(value.as_bytes()));
        let own =
            self.delivery_id.as_ref().map(|template| optional(template.text(scope))).transpose();
        let own = own.map_err(|failure| format!("delivery_id: {failure}"))?.flatten();
        let providers = || match self.verify {
            Scheme::Github => header("x-github-delivery"),
            Scheme::Standard => header("webhook-id"),
            Scheme::Gitlab => header("idempotency-key").or_else(|| header("webhook-id")),
            Scheme::Stripe => {
                parse_json(scope.text()).ok()?.get_attr("id").ok()?.as_str().map(Text::from)
            }
            _ => None,
        };
        let given = |id: Option<Text>| id.filter(|id| !id.is_empty());
        Ok(given(own).or_else(|| given(providers())).or_else(|| given(header("idempotency-key"))))
    }
}

impl ReplyConfig {
    fn render(&self, scope: &Scope) -> Result<Reply, String> {
        let body = self.body.as_ref().map_or(Ok("{}".into()), |body| body.text(scope));
        let body = String::from(body.map_err(|failure| format!("reply.body: {failure}"))?);
        let is_json = || body.starts_with(['{', '[']) && parse_json(&body).is_ok();
        let default = || {
            HeaderValue::from_static(if is_json() {
                "application/json"
            } else {
                "text/plain; charset=utf-8"
            })
        };
        Ok(Reply {
            status: self.status.and_then(|status| status.try_into().ok()).unwrap_or(StatusCode::OK),
            content_type: self
                .content_type
                .as_ref()
                .and_then(|it| it.parse().ok())
                .unwrap_or_else(default),
            body,
        })
    }
}

/// A connector's webhook.
pub struct Hook(Input);

impl Hook {
    pub fn of(input: &Input) -> Option<Hook> {
        input.connector.file.webhook.as_ref().map(|_| Hook(input.clone()))
    }

    pub fn body_bytes_max(&self) -> usize {
        self.0.connector.file.limits.payload_bytes
    }

    /// Room for more of a body, until the permit is dropped. None while too much is arriving at once.
    pub fn make_room(&self, bytes: usize) -> Option<SemaphorePermit<'_>> {
        self.0.hook_room.try_acquire_many(bytes.try_into().ok()?).ok()
    }

    pub fn takes_basic(&self) -> bool {
        config(&self.0.connector).verify == Scheme::Basic
    }

    /// Turns away what the headers alone show to be unauthorised, before a body is read.
    pub fn screen(&self, headers: &HeaderMap) -> Result<(), HookError> {
        config(&self.0.connector).screen(headers).map_err(HookError::Unauthorized)
    }

    /// Gives the reply only once the delivery is durable and visible.
    pub async fn receive(
        &self,
        headers: HeaderMap,
        query: String,
        body: Bytes,
    ) -> Result<Reply, HookError> {
        let connector = Arc::clone(&self.0.connector);
        let prepared = self.0.on_shared_thread(move || {
            config(&connector).prepare(&connector, &headers, &query, &body)
        });
        let (delivery, reply) =
            prepared.await.map_err(|error| HookError::Unreadable(error.to_string()))??;
        let reason = delivery.content.as_ref().err().map(|reject| reject.reason.clone());
        self.0.feed().deliver_now(delivery).await.map_err(HookError::Write)?;
        reply.ok_or_else(|| HookError::Unreadable(reason.unwrap_or_default()))
    }
}

fn config(connector: &Connector) -> &WebhookConfig {
    connector.file.webhook.as_ref().expect("a Hook is made only for a file that has one")
}
