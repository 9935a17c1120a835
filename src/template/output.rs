//! The bound on what templates write.

use std::fmt::{self, Write};
use std::io;

use super::{Failure, Scope, Value};
use crate::model::{Json, Text};

/// Text that refuses to grow past a limit.
pub struct Output {
    text: Text,
    bytes_max: usize,
}

impl Output {
    pub fn new(scope: &Scope) -> Output {
        Output { text: Text::default(), bytes_max: scope.output_bytes_max() }
    }

    pub fn finish(self, scope: &Scope) -> Text {
        scope.count_output(self.text.len());
        self.text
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

pub fn too_long() -> Failure {
    Failure::Unreadable("the templates make too much text of this payload".into())
}

/// A value as JSON, within the same limit as a template's text.
pub fn to_json(value: &impl serde::Serialize, scope: &Scope) -> Result<Json, Failure> {
    let mut output = Output::new(scope);
    let written = serde_json::to_writer(&mut output, value);
    let json = written.and_then(|()| serde_json::from_str(&output.finish(scope)));
    json.map_err(
        |error| if error.is_io() { too_long() } else { Failure::Unreadable(error.to_string()) },
    )
}
