use crate::model::Timestamp;

/// The system's time, which may be wrong. The layers below are given it, and never read it.
pub fn now() -> Timestamp {
    chrono::Utc::now().into()
}
