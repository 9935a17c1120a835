use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Number, is_default};

/// The statistics of an hour, which stand for its readings once those are gone.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Summary {
    pub readings: u64,
    pub min: Option<Number>,
    pub max: Option<Number>,
    pub mean: Option<Number>,
    /// What held at its end, and so until the next reading.
    pub last: Option<Number>,
    pub covered_seconds: Number,
    #[serde(default, skip_serializing_if = "is_default")]
    pub increase: Option<Number>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub resets: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub false_readings: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub replaced: bool,
}

impl Summary {
    pub const LENGTH: Duration = Duration::from_hours(1);
}
