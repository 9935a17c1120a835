use std::time::Duration;

use chrono_tz::Tz;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};

/// Longer than anyone waits, and short enough to add to any time.
const PERIOD_MAX: Duration = Duration::from_secs(100 * 365 * 86_400);

/// A length of time, such as "500ms", "30s", "5m", "1h 30m" or "7d".
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Period(pub Duration);

impl Period {
    pub fn millis(self) -> u64 {
        u64::try_from(self.0.as_millis()).unwrap_or(u64::MAX)
    }
}

impl TryFrom<String> for Period {
    type Error = String;

    fn try_from(text: String) -> Result<Period, String> {
        match humantime::parse_duration(&text) {
            Ok(period) if (Duration::from_millis(1)..=PERIOD_MAX).contains(&period) => {
                Ok(Period(period))
            }
            Ok(_) => Err(format!("{text:?} must be between 1ms and 100 years")),
            Err(_) => Err(format!(
                "{text:?} is not a length of time, such as \"30s\", \"5m\", \"2h\" or \"7d\""
            )),
        }
    }
}

pub fn optional_zone<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Tz>, D::Error> {
    let name = String::deserialize(deserializer)?;
    let unknown =
        |_| de::Error::custom(format!("{name:?} is not a time zone, such as \"Europe/Berlin\""));
    name.parse().map(Some).map_err(unknown)
}
