//! Values are held as their text, so that no digit is lost to a float.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use compact_str::ToCompactString;
use rust_decimal::Decimal;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_json::value::RawValue;
use utoipa::openapi::schema::SchemaType;
use utoipa::openapi::{ObjectBuilder, RefOr, Schema, Type};
use utoipa::{PartialSchema, ToSchema};

use super::Text;

/// Any JSON value, on one line.
#[derive(Clone, Debug, Serialize)]
pub struct Json(Arc<RawValue>);

/// Null is left out, as a field that can be null says so itself and must match only one way.
impl PartialSchema for Json {
    fn schema() -> RefOr<Schema> {
        let types = [Type::Object, Type::Array, Type::String, Type::Number, Type::Boolean];
        ObjectBuilder::new().schema_type(SchemaType::from_iter(types)).into()
    }
}

impl ToSchema for Json {}

impl Json {
    /// For the project's own types, all of which JSON can hold.
    pub fn of(value: &impl Serialize) -> Json {
        Json::try_of(value).expect("the model's types are plain JSON")
    }

    pub fn try_of(value: &impl Serialize) -> serde_json::Result<Json> {
        Ok(Json(serde_json::value::to_raw_value(value)?.into()))
    }

    pub fn empty_object() -> Json {
        Json::of(&serde_json::Map::new())
    }

    pub fn text(&self) -> &str {
        self.0.get()
    }

    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> serde_json::Result<T> {
        serde_json::from_str(self.text())
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Json, D::Error> {
        let mut raw = Box::<RawValue>::deserialize(deserializer)?;
        // JSON escapes line breaks in strings, so a bare one is only layout.
        if raw.get().contains(['\n', '\r']) {
            let line = raw.get().replace(['\n', '\r'], "");
            raw = RawValue::from_string(line).map_err(de::Error::custom)?;
        }
        Ok(Json(raw.into()))
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Json) -> bool {
        self.text() == other.text()
    }
}

impl Eq for Json {}

impl Hash for Json {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.text().hash(hasher);
    }
}

/// Strings without their quotes, and all else as JSON.
impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.parse::<String>() {
            Ok(string) => f.write_str(&string),
            Err(_) => f.write_str(self.text()),
        }
    }
}

/// A finite number in its one plain spelling: no exponent, and no zero that adds nothing.
#[derive(Clone, Debug, Hash, PartialEq, ToSchema)]
#[schema(value_type = f64)]
pub struct Number(Text);

impl Number {
    /// Reads a number as devices write it, such as `064.50`, `+3`, `.5` or `1e3`.
    pub fn parse(text: &str) -> Option<Number> {
        let text = text.trim();
        if text.contains(['e', 'E']) {
            let float = text.parse::<f64>().ok().filter(|float| float.is_finite())?;
            // `Display` never writes a float with an exponent.
            return Number::parse(&float.to_string());
        }
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let all_digits = whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit());
        if !all_digits || whole.len() + fraction.len() == 0 {
            return None;
        }
        let (whole, fraction) = (whole.trim_start_matches('0'), fraction.trim_end_matches('0'));
        let mut plain = Text::default();
        if text.starts_with('-') && whole.len() + fraction.len() > 0 {
            plain.push('-');
        }
        plain.push_str(if whole.is_empty() { "0" } else { whole });
        if !fraction.is_empty() {
            plain.push('.');
            plain.push_str(fraction);
        }
        Some(Number(plain))
    }

    /// None for NaN and the infinities.
    pub fn of(float: f64) -> Option<Number> {
        Number::parse(&float.to_compact_string())
    }

    /// The nearest float, which is infinite for a number of over 300 digits.
    pub fn float(&self) -> f64 {
        self.0.parse().unwrap_or_default()
    }

    pub fn is_whole(&self) -> bool {
        !self.0.contains('.')
    }

    /// The number for arithmetic, if it fits in 28 digits.
    pub fn decimal(&self) -> Option<Decimal> {
        self.0.parse().ok()
    }
}

impl From<Decimal> for Number {
    fn from(decimal: Decimal) -> Number {
        Number(decimal.normalize().to_compact_string())
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let raw: &RawValue = serde_json::from_str(&self.0).map_err(ser::Error::custom)?;
        raw.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Number, D::Error> {
        let text = Json::deserialize(deserializer)?.to_string();
        Number::parse(&text).ok_or_else(|| de::Error::custom(format!("{text:?} is not a number")))
    }
}

/// What an entity is doing or measuring.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(untagged)]
pub enum State {
    #[default]
    Unknown,
    Number(Number),
    Text(Text),
}

impl<'de> Deserialize<'de> for State {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<State, D::Error> {
        let raw = Box::<RawValue>::deserialize(deserializer)?;
        match raw.get() {
            "null" => Ok(State::Unknown),
            json if json.starts_with('"') => {
                serde_json::from_str(json).map(State::Text).map_err(de::Error::custom)
            }
            json => Number::parse(json)
                .map(State::Number)
                .ok_or_else(|| de::Error::custom("a state is a number, a string or null")),
        }
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            State::Unknown => f.write_str("unknown"),
            State::Number(number) => number.fmt(f),
            State::Text(text) => f.write_str(text),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_get_one_spelling_and_keep_every_digit() {
        let long = "123456789012345678901234567890123456789012.000000000000000000001";
        let spellings = [
            ("064.50", "64.5"),
            (" +3\r\n", "3"),
            (".5", "0.5"),
            ("21.0", "21"),
            ("-0.0", "0"),
            ("1.5E3", "1500"),
            ("1e21", "1000000000000000000000"),
            ("-2.5e-7", "-0.00000025"),
            (long, long),
        ];
        for (written, plain) in spellings {
            let state = State::Number(Number::parse(written).unwrap());
            assert_eq!(Json::of(&state).text(), plain);
            assert_eq!(Json::of(&state).parse::<State>().unwrap(), state);
        }
    }

    #[test]
    fn what_is_not_a_finite_number_is_refused() {
        for text in ["", ".", "-", "nan", "-inf", "1e999", "6N.5", "1,5", "1.2.3", "--1", "٣"] {
            assert_eq!(Number::parse(text), None, "{text}");
        }
    }
}
