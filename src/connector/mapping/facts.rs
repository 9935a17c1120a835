//! The parts of a mapping that point away from its entity: its device, and its facts.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use super::entity::check_kind;
use super::shape::{TemplateOr, template_or};
use super::values::{items, unreadable, words};
use crate::model::{Addresses, Mention, Target, check_word, kind};
use crate::template::{Expression, Failure, Scope, Template, Value, ValueKind, optional, to_json};

const TARGETS_MAX: usize = 1_000;

/// The device that the entity is part of.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DeviceMapping {
    /// The device's identity within this connector.
    key: Template,
    /// The default is the key.
    name: Option<Template>,
    /// Other keys for the same device, such as its MAC address, which outlast a change of `key`.
    #[serde(default)]
    aliases: Vec<Template>,
    /// Values by predicate, such as its `model`.
    #[serde(default)]
    facts: BTreeMap<String, Template>,
}

impl DeviceMapping {
    pub fn check(&self) -> Result<(), String> {
        self.facts.keys().try_for_each(|predicate| check_predicate(predicate))
    }

    pub fn variables(&self) -> Vec<String> {
        let details = self.aliases.iter().chain(self.facts.values());
        details.chain(&self.name).chain([&self.key]).flat_map(Template::variables).collect()
    }

    pub fn read(&self, scope: &Scope) -> Result<Option<Mention>, Failure> {
        let Some(key) = words(&self.key, scope)? else { return Ok(None) };
        let aliases = self.aliases.iter().filter_map(|alias| words(alias, scope).transpose());
        let mut facts = Vec::new();
        for (predicate, template) in &self.facts {
            if let Some(value) = optional(template.value(scope))?.filter(is_something) {
                facts.push((predicate.into(), to_json(&value, scope)?));
            }
        }
        Ok(Some(Mention {
            aliases: aliases.collect::<Result<_, _>>()?,
            facts,
            kind: kind::DEVICE.into(),
            key,
            name: words(&self.name, scope)?,
            ..Mention::default()
        }))
    }
}

#[derive(JsonSchema)]
#[serde(untagged)]
pub enum FactMapping {
    /// A value. A list gives one fact for each of its items.
    Value(Template),
    Link(Box<LinkMapping>),
}

/// A relationship to another entity, which is made if it does not exist.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LinkMapping {
    /// The other entity's kind, such as "contact" or "project".
    kind: String,
    /// A list, each `item` of which is one such entity.
    for_each: Option<Expression>,
    /// Its identity within this connector. The default is its first address, or else its name.
    key: Option<Template>,
    name: Option<Template>,
    /// Makes a contact the same one in every connector that gives this address.
    email: Option<Template>,
    /// The same, by a phone number.
    phone: Option<Template>,
    /// The same, by a service and an account there, such as "github:ana".
    handle: Option<Template>,
}

impl<'de> Deserialize<'de> for FactMapping {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<FactMapping, D::Error> {
        Ok(match template_or(deserializer)? {
            TemplateOr::Template(template) => FactMapping::Value(template),
            TemplateOr::Table(link) => FactMapping::Link(link),
        })
    }
}

impl FactMapping {
    pub fn check(&self, predicate: &str) -> Result<(), String> {
        check_predicate(predicate)?;
        match self {
            FactMapping::Link(link) if link.templates().next().is_none() => {
                Err("needs a `key`, a `name`, an `email`, a `phone` or a `handle`".into())
            }
            FactMapping::Link(link)
                if link.addresses().next().is_some() && link.kind != kind::CONTACT =>
            {
                Err("only a contact has an `email`, a `phone` or a `handle`".into())
            }
            FactMapping::Link(link) => check_kind(&link.kind),
            FactMapping::Value(_) => Ok(()),
        }
    }

    /// The variables that it needs from the entity's mapping.
    pub fn variables(&self) -> Vec<String> {
        match self {
            FactMapping::Value(template) => template.variables(),
            FactMapping::Link(link) => {
                let inner = link.templates().flat_map(Template::variables);
                let inner = inner.filter(|name| link.for_each.is_none() || name != "item");
                inner.chain(link.for_each.iter().flat_map(Expression::variables)).collect()
            }
        }
    }

    /// None if the payload does not speak of it; an empty list if it says that there is none.
    pub fn read(&self, scope: &Scope) -> Result<Option<Vec<Target>>, Failure> {
        optional(match self {
            FactMapping::Value(template) => template.value(scope).and_then(|value| {
                let values = one_or_many(value)?.into_iter().filter(is_something);
                let values = values.map(|value| to_json(&value, scope));
                // What is undefined becomes null too, and that would be read back as no value.
                let values =
                    values.filter(|json| !json.as_ref().is_ok_and(|it| it.text() == "null"));
                values.map(|json| json.map(Target::Value)).collect()
            }),
            FactMapping::Link(link) => link.read(scope),
        })
    }
}

impl LinkMapping {
    fn templates(&self) -> impl Iterator<Item = &Template> {
        [&self.key, &self.name].into_iter().flatten().chain(self.addresses())
    }

    fn addresses(&self) -> impl Iterator<Item = &Template> {
        [&self.email, &self.phone, &self.handle].into_iter().flatten()
    }

    fn read(&self, scope: &Scope) -> Result<Vec<Target>, Failure> {
        let Some(list) = &self.for_each else {
            return Ok(self.target(scope)?.into_iter().collect());
        };
        let items = one_or_many(list.eval(scope)?)?.into_iter().filter(|item| !item.is_none());
        items.filter_map(|item| self.target(&scope.with_item(item)).transpose()).collect()
    }

    fn target(&self, scope: &Scope) -> Result<Option<Target>, Failure> {
        let (name, email) = (words(&self.name, scope)?, words(&self.email, scope)?);
        let (phone, handle) = (words(&self.phone, scope)?, words(&self.handle, scope)?);
        let key = match &self.key {
            Some(key) => Some(key.text(scope)?).filter(|key| !key.is_empty()),
            None => [&email, &handle, &phone, &name].into_iter().flatten().next().cloned(),
        };
        Ok(key.map(|key| {
            Target::entity(Mention {
                kind: self.kind.as_str().into(),
                key,
                name,
                addresses: Addresses { email, phone, handle },
                ..Mention::default()
            })
        }))
    }
}

fn check_predicate(predicate: &str) -> Result<(), String> {
    if kind::PLACES.contains(&predicate) {
        return Err(format!("set `{predicate}` on the entity itself"));
    }
    check_word(predicate)
}

fn is_something(value: &Value) -> bool {
    !value.is_none() && value.as_str() != Some("")
}

fn one_or_many(value: Value) -> Result<Vec<Value>, Failure> {
    if !matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable) {
        return Ok(vec![value]);
    }
    let many: Vec<Value> = items(&value)?.take(TARGETS_MAX + 1).collect();
    if many.len() > TARGETS_MAX {
        return unreadable(format!("it gives more than {TARGETS_MAX} facts"));
    }
    Ok(many)
}
