//! What is declared of predicates: how many of their facts hold at once, and which grant something.

use std::collections::BTreeSet;

use super::command::invalid;
use super::{Draft, Graph, Refusal};
use crate::model::kind::PLACES;
use crate::model::{Cardinality, Change, Id, MEMORY, Predicate, Text, Timestamp, check_word};

const ONE: [&str; 21] = [
    "address",
    "anniversary",
    "birthday",
    "born_in",
    "full_name",
    "job_title",
    "language",
    "lives_in",
    "located_in",
    "manufacturer",
    "married_to",
    "model",
    "partner",
    "pronouns",
    "purchased_on",
    "reports_to",
    "serial_number",
    "studies_at",
    "timezone",
    "warranty_until",
    "works_at",
];

const MANY: [&str; 20] = [
    "allergic_to",
    "child_of",
    "dislikes",
    "friend_of",
    "installed_by",
    "knows",
    "likes",
    "member_of",
    "nickname",
    "note",
    "owned_by",
    "owns",
    "parent_of",
    "part_of",
    "related_to",
    "serviced_by",
    "sibling_of",
    "speaks",
    "takes_medication",
    "works_on",
];

const PRIVILEGED: [&str; 5] = ["door_code", "has_access_to", "instruction", "permission", "trusts"];

fn shipped(name: &str) -> Predicate {
    let is_place = PLACES.contains(&name);
    let is_one = is_place || ONE.contains(&name);
    Predicate {
        cardinality: if is_one { Cardinality::One } else { Cardinality::Many },
        privileged: is_place || PRIVILEGED.contains(&name),
    }
}

impl Graph {
    /// A declaration is knowledge too, so an earlier `known_at` gives the answer of that day.
    pub fn predicate(&self, name: &str, known_at: Timestamp) -> Predicate {
        let declarations = self.predicates.get(name).into_iter().flatten();
        let known = declarations.take_while(|(at, _)| *at <= known_at).last();
        known.map_or_else(|| shipped(name), |(_, declaration)| *declaration)
    }

    /// A record's field has one value, whatever its name means elsewhere.
    pub fn cardinality(&self, subject: Id, predicate: &str, known_at: Timestamp) -> Cardinality {
        match self.field(subject, predicate) {
            Some(_) => Cardinality::One,
            None => self.predicate(predicate, known_at).cardinality,
        }
    }

    /// Those that are built in or declared.
    pub fn predicate_names(&self) -> BTreeSet<&str> {
        let built_in = [&ONE[..], &MANY, &PRIVILEGED, &PLACES, &[MEMORY]].concat();
        built_in.into_iter().chain(self.predicates.keys().map(Text::as_str)).collect()
    }
}

impl Draft<'_> {
    /// Whether it is privileged stays as it is, unless that is given.
    pub(super) fn declare(
        &mut self,
        predicate: Text,
        cardinality: Cardinality,
        privileged: Option<bool>,
    ) -> Result<(), Refusal> {
        check_word(&predicate).map_err(invalid("predicate"))?;
        let old = self.graph.predicate(&predicate, Timestamp::MAX);
        let declaration =
            Predicate { cardinality, privileged: privileged.unwrap_or(old.privileged) };
        if declaration != old && (predicate == MEMORY || PLACES.contains(&predicate.as_str())) {
            return Err(invalid("predicate")(format!("{predicate:?} is the hub's own")));
        }
        if declaration != old || !self.graph.predicate_names().contains(predicate.as_str()) {
            self.emit(Change::PredicateDeclared { predicate, declaration });
        }
        Ok(())
    }
}
