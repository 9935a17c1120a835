//! The `[[retention]]` tables of the settings, and when they are applied.

use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;

use super::Hub;
use super::door::needs_everything;
use crate::connector::file::Period;
use crate::model::{Text, check_kind};
use crate::space::{DEFAULT_SPACE, Refusal, Retention, Scope, WriteError, check_space_name};

/// Leaves time to notice a mistake in a new rule, and for the clock to be set.
const FIRST_PASS: Duration = Duration::from_mins(10);
const BETWEEN_PASSES: Duration = Duration::from_hours(24);
const AFTER_FAILURE: Duration = Duration::from_hours(1);

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RetentionSettings {
    space: Option<String>,
    connector: Option<Text>,
    kind: Option<Text>,
    keep: Keep,
    #[serde(default)]
    then: Then,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
struct Keep(Option<Duration>);

#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Then {
    #[default]
    Statistics,
    Drop,
}

impl TryFrom<String> for Keep {
    type Error = String;

    fn try_from(text: String) -> Result<Keep, String> {
        if text == "forever" {
            return Ok(Keep(None));
        }
        // "6m" is more likely to be meant as months than as minutes.
        match Period::try_from(text.clone()) {
            Ok(Period(period)) if period >= Duration::from_hours(1) => Ok(Keep(Some(period))),
            _ => Err(format!(
                "{text:?} must be \"forever\", or an hour or more, such as \"30d\", \"6months\" or \"2y\""
            )),
        }
    }
}

impl RetentionSettings {
    /// Gives the key that is at fault, and why.
    pub(super) fn check(&self) -> Result<(), (&'static str, String)> {
        self.kind.as_deref().map_or(Ok(()), check_kind).map_err(|why| ("kind", why))?;
        self.space.as_deref().map_or(Ok(()), check_space_name).map_err(|why| ("space", why.into()))
    }

    pub(super) fn for_space(&self, name: &str) -> Option<Retention> {
        let RetentionSettings { space, connector, kind, keep: Keep(keep), then } = self.clone();
        let summarises = then == Then::Statistics;
        (space.as_deref().unwrap_or(DEFAULT_SPACE) == name).then_some(Retention {
            connector,
            kind,
            keep,
            summarises,
        })
    }
}

impl Hub {
    /// Gives how many entities lost readings.
    pub async fn thin(&self, scope: &Scope) -> Result<usize, WriteError> {
        needs_everything(scope)?;
        if self.retention.is_empty() {
            let why = "this space has no retention rule; add a [[retention]] table to cairn.toml";
            return Err(Refusal::Conflict(why.into()).into());
        }
        let thin = async {
            let entities = self.space.thin(&self.retention, self.zone).await?;
            self.until_off_stream().await.map(|()| entities)
        };
        let outcome = thin.await;
        *self.retention_error.lock() = outcome.as_ref().err().map(ToString::to_string);
        outcome
    }

    pub(super) async fn keep_thinning(self: Arc<Hub>) {
        let mut wait = FIRST_PASS;
        while !self.retention.is_empty() {
            tokio::time::sleep(wait).await;
            let outcome = self.thin(&Scope::everything()).await;
            wait = if outcome.is_ok() { BETWEEN_PASSES } else { AFTER_FAILURE };
            match outcome {
                Ok(0) => {}
                Ok(entities) => {
                    tracing::info!("old readings of {entities} entities have been thinned")
                }
                Err(error) => tracing::warn!("old readings could not be thinned: {error}"),
            }
        }
    }
}
