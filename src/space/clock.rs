use crate::model::Timestamp;

/// The system's time, which may be wrong. The layers below are given it, and never read it.
pub fn now() -> Timestamp {
    #[cfg(test)]
    if let Some(now) = MADE_UP.get() {
        return now;
    }
    chrono::Utc::now().into()
}

#[cfg(test)]
thread_local! {
    pub(super) static MADE_UP: std::cell::Cell<Option<Timestamp>> = const { std::cell::Cell::new(None) };
}
