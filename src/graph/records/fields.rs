//! What a type of record may say of its fields, and what values those take.

use chrono::NaiveDate;

use super::Values;
use super::recurrence::Recurrence;
use crate::graph::Refusal;
use crate::model::kind::PLACES;
use crate::model::{Claim, Field, FieldType, Json, MEMORY, Number, RecordType, State, check_word};

const FIELDS_MAX: usize = 100;

/// Only `2027-03-14`, so that a year of two digits is not filed under the first century.
pub(super) fn date(json: &Json) -> Option<NaiveDate> {
    let text: String = json.parse().ok()?;
    text.parse().ok().filter(|date: &NaiveDate| text.len() == 10 && date.to_string() == text)
}

impl RecordType {
    pub(in crate::graph) fn check(&self) -> Result<(), String> {
        if !(1..=FIELDS_MAX).contains(&self.fields.len()) {
            return Err(format!("fields: there must be from 1 to {FIELDS_MAX}"));
        }
        self.fields.iter().try_for_each(|(name, field)| {
            check_word(name).map_err(|why| format!("fields: {why}"))?;
            if name == MEMORY || PLACES.contains(&name.as_str()) {
                return Err(format!("fields: {name:?} is one of the hub's own predicates"));
            }
            self.check_field(field).map_err(|why| format!("fields.{name}.{why}"))
        })
    }

    fn check_field(&self, field: &Field) -> Result<(), &'static str> {
        let is_number = matches!(field.kind, FieldType::Number | FieldType::Integer);
        let is_timed = field.remind_days.is_some() || field.silent || field.repeats.is_some();
        let is_period = |text: &str| {
            text.parse::<Recurrence>().is_ok()
                || self.fields.get(text).is_some_and(|other| other.kind == FieldType::Period)
        };
        let bounds = field.min.as_ref().zip(field.max.as_ref());
        Err(if field.options.is_empty() == (field.kind == FieldType::Choice) {
            "options: are needed by a choice, and by nothing else"
        } else if !is_number && (field.min.is_some() || field.max.is_some()) {
            "type: must be number or integer to have `min` or `max`"
        } else if bounds.is_some_and(|(min, max)| min.float() > max.float()) {
            "max: must not be below `min`"
        } else if is_timed && field.kind != FieldType::Date {
            "type: must be date to have `remind_days`, `silent` or `repeats`"
        } else if !field.repeats.as_deref().is_none_or(is_period) {
            "repeats: must be a period such as yearly or 6mo, or the name of a period field"
        } else {
            return Ok(());
        })
    }

    pub(in crate::graph) fn check_required(&self, values: &Values) -> Result<(), Refusal> {
        let is_given = |name| values.get(name).is_some_and(Option::is_some);
        match self.fields.iter().find(|(name, field)| field.required && !is_given(*name)) {
            Some((name, _)) => Err(Refusal::Invalid(format!("fields.{name}: is required"))),
            None => Ok(()),
        }
    }
}

impl Field {
    pub(in crate::graph) fn admits(&self, claim: &Claim) -> Result<(), String> {
        let value = claim.value.as_ref();
        let text = value.and_then(|value| value.parse::<String>().ok());
        let number = value.and_then(|value| match value.parse() {
            Ok(State::Number(number)) => Some(number),
            _ => None,
        });
        let (fits, wanted) = match self.kind {
            FieldType::Text => (text.is_some(), "text"),
            FieldType::Number => (number.is_some(), "a number"),
            FieldType::Integer => (number.as_ref().is_some_and(Number::is_whole), "a whole number"),
            FieldType::Boolean => {
                (value.is_some_and(|it| it.parse::<bool>().is_ok()), "true or false")
            }
            FieldType::Date => (value.and_then(date).is_some(), "a date such as 2027-03-14"),
            FieldType::Entity => (claim.object.is_some(), "another entity"),
            FieldType::Period => return text.unwrap_or_default().parse::<Recurrence>().map(drop),
            FieldType::Choice => {
                let is_option = text.is_some_and(|text| self.options.contains(&text.into()));
                (is_option, &*format!("one of {}", self.options.join(", ")))
            }
        };
        match fits {
            true => number.map_or(Ok(()), |number| self.check_bounds(&number)),
            false => Err(format!("must be {wanted}")),
        }
    }

    fn check_bounds(&self, number: &Number) -> Result<(), String> {
        match (&self.min, &self.max) {
            (Some(min), _) if number.float() < min.float() => {
                Err(format!("must be at least {min}"))
            }
            (_, Some(max)) if number.float() > max.float() => Err(format!("must be at most {max}")),
            _ => Ok(()),
        }
    }
}
