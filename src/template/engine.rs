//! The Jinja interpreter, and the bounds on what it may do.

use std::sync::LazyLock;

use minijinja::{AutoEscape, Environment, Error, ErrorKind, UndefinedBehavior, Value};

/// About one step for each operation of a template.
const STEPS_MAX: u64 = 200_000;

pub static ENGINE: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut engine = Environment::new();
    engine.set_fuel(Some(STEPS_MAX));
    engine.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    engine.set_auto_escape_callback(|_| AutoEscape::None);
    engine.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    engine.set_formatter(|output, state, value| match value.is_none() {
        true => Ok(()),
        false => minijinja::escape_formatter(output, state, value),
    });
    // A cursor is encoded before it goes into a URL, and marked safe so as not to be again.
    engine.add_filter("urlencode", |value: &Value| match value.is_safe() {
        true => Ok(value.to_string()),
        false => minijinja::filters::urlencode(value),
    });
    engine.add_filter("from_json", |text: &str| {
        super::parse_json(text)
            .map_err(|error| Error::new(ErrorKind::InvalidOperation, error.to_string()))
    });
    engine
});

pub fn describe(error: &Error) -> String {
    match (error.kind(), error.detail()) {
        (ErrorKind::OutOfFuel, _) => format!("it does too much work (over {STEPS_MAX} steps)"),
        (kind, Some(detail)) => format!("{kind}: {detail}"),
        (kind, None) => kind.to_string(),
    }
}
