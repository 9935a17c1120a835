//! The Jinja interpreter, and the bounds on what it may do.

use std::fmt::{self, Write};
use std::io;
use std::sync::LazyLock;

use minijinja::{AutoEscape, Environment, Error, ErrorKind, UndefinedBehavior, Value};

use crate::model::Text;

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

/// Text that refuses to grow past a limit.
pub struct Output {
    pub text: Text,
    bytes_max: usize,
}

impl Output {
    pub fn new(bytes_max: usize) -> Output {
        Output { text: Text::default(), bytes_max }
    }

    pub fn print(&mut self, value: &Value) -> fmt::Result {
        match value.as_str() {
            Some(text) => self.write_str(text),
            None if value.is_none() => Ok(()),
            None => write!(self, "{value}"),
        }
    }
}

impl Write for Output {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.text.len() + text.len() > self.bytes_max {
            return Err(fmt::Error);
        }
        self.text.push_str(text);
        Ok(())
    }
}

/// For writers that are given bytes. Both of those in use write whole characters at a time.
impl io::Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let text = str::from_utf8(bytes).map_err(io::Error::other)?;
        self.write_str(text).map_err(io::Error::other)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
