//! A key that takes either a template or a table. Serde's `untagged` would hide which key in the
//! table is wrong, and on which line.

use std::fmt;
use std::marker::PhantomData;

use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::template::{Template, Value};

pub enum TemplateOr<Table> {
    Template(Template),
    Table(Table),
}

pub fn template_or<'de, D: Deserializer<'de>, Table: Deserialize<'de>>(
    deserializer: D,
) -> Result<TemplateOr<Table>, D::Error> {
    deserializer.deserialize_any(Either(PhantomData))
}

struct Either<Table>(PhantomData<Table>);

fn template<Table, E: Error>(value: impl Into<Value>) -> Result<TemplateOr<Table>, E> {
    Template::try_from(value.into()).map(TemplateOr::Template).map_err(E::custom)
}

impl<'de, Table: Deserialize<'de>> Visitor<'de> for Either<Table> {
    type Value = TemplateOr<Table>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a template or a table")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Self::Value, E> {
        template(text)
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<Self::Value, E> {
        template(number)
    }

    fn visit_f64<E: Error>(self, number: f64) -> Result<Self::Value, E> {
        template(number)
    }

    fn visit_bool<E: Error>(self, truth: bool) -> Result<Self::Value, E> {
        template(truth)
    }

    fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Self::Value, A::Error> {
        Table::deserialize(MapAccessDeserializer::new(table)).map(TemplateOr::Table)
    }
}
