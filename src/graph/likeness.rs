//! Names that look like one thing's. That is never more than a suggestion.

use std::collections::BTreeSet;

use xxhash_rust::xxh3::xxh3_64;

use super::handle::is_same_name;
use super::{Draft, Graph};
use crate::model::kind::{CONTACT, HELPER, PLACES};
use crate::model::{Doubt, Entity, Id, Proposal, Source};

/// So many entities that share a word of the name are compared, the newest first.
const CANDIDATES_MAX: usize = 200;

/// In a shorter word, one other letter makes another name.
const SLIP_CHARS_MIN: usize = 4;

/// Lower-case words, without accents where the script has a Latin spelling.
fn words(name: &str) -> Vec<String> {
    let bare = name.replace(['\'', '’'], "").to_lowercase();
    let parts = bare.split(|c: char| c.is_whitespace() || ".,-_/()".contains(c));
    let latin = |word: &str| match word.chars().all(|c| c < '\u{370}') {
        true => deunicode::deunicode(word),
        false => word.into(),
    };
    parts.filter(|word| !word.is_empty()).map(latin).collect()
}

fn is_number(word: &str) -> bool {
    word.contains(char::is_numeric)
}

/// Entities with like names share one of these. Each holds all of the name's numbers, so that
/// "Sensor 101" never meets "Sensor 102".
pub(super) fn marks(entity: &Entity) -> BTreeSet<u64> {
    let kind = entity.kind();
    let is_learned = entity.made_by.is_none() && kind != HELPER && !PLACES.contains(&kind);
    if !(is_learned || kind == CONTACT) || !entity.is_active() {
        return BTreeSet::new();
    }
    let words = words(entity.name());
    let numbers = Vec::from_iter(words.iter().filter(|word| is_number(word)));
    words.iter().map(|word| xxh3_64(format!("{kind} {numbers:?} {word}").as_bytes())).collect()
}

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
enum Likeness {
    /// The same words, in any order.
    Same,
    /// A person's, but for an initial, a slip or a middle name.
    Close,
    /// A person's first name alone.
    FirstName,
}

fn likeness(one: &str, other: &str, is_person: bool) -> Option<Likeness> {
    let [one, other] = [one, other].map(words);
    if BTreeSet::from_iter(&one) == BTreeSet::from_iter(&other) || one.concat() == other.concat() {
        return Some(Likeness::Same);
    }
    match (&one[..], &other[..]) {
        _ if !is_person => None,
        ([first, .., last], [other_first, .., other_last]) => {
            let is_close = (first == other_first && is_near(last, other_last))
                || (last == other_last && is_near(first, other_first));
            is_close.then_some(Likeness::Close)
        }
        ([first, ..], [other_first, ..]) => (first == other_first).then_some(Likeness::FirstName),
        _ => None,
    }
}

fn is_near(one: &str, other: &str) -> bool {
    let [short, long] = if one.len() <= other.len() { [one, other] } else { [other, one] };
    let is_initial = short.chars().count() == 1 && long.starts_with(short);
    let is_slip = long.chars().count() >= SLIP_CHARS_MIN && strsim::osa_distance(one, other) == 1;
    one == other || (!is_number(long) && (is_initial || is_slip))
}

impl Graph {
    /// None if several have the name.
    pub fn contact_named(&self, name: &str) -> Option<Id> {
        let wanted = Entity::new(Id::MIN, &CONTACT.into(), &name.into(), self.recorded_at);
        let mut same = self.namesakes(&wanted).filter(|it| is_same_name(it.name(), name));
        same.next().filter(|_| same.next().is_none()).map(|contact| contact.id)
    }

    /// Those whose names share a word with this one's, oldest first.
    fn namesakes(&self, entity: &Entity) -> impl Iterator<Item = &Entity> {
        let with_mark = |mark| {
            self.index.names.range((mark, Id::MIN)..=(mark, Id::MAX)).rev().take(CANDIDATES_MAX)
        };
        let ids = marks(entity).into_iter().flat_map(with_mark).map(|(_, id)| *id);
        let others = BTreeSet::from_iter(ids.filter(|id| *id != entity.id));
        others.into_iter().filter_map(|id| self.entity(id).map(|other| &**other))
    }
}

impl Draft<'_> {
    /// An entity of this kind that has just this name, and that the caller can see.
    pub(super) fn called(&self, kind: &str, name: &str) -> Option<Id> {
        let wanted = Entity::new(Id::MIN, &kind.into(), &name.into(), self.recorded_at);
        let mut seen = self.graph.namesakes(&wanted).filter(|other| self.sight().entity(other));
        seen.find(|other| is_same_name(other.name(), name)).map(|other| other.id)
    }

    /// Suggests merging a new entity into the one that it is most like.
    pub(super) fn notice_duplicate(&mut self, id: Id) {
        let new = self.known(id);
        // One source does not give one person two accounts.
        let is_other = |old: &&Entity| new.made_by.is_none() || old.made_by != new.made_by;
        let rated = self.graph.namesakes(new).filter(is_other).filter_map(|old| {
            Some((likeness(new.name(), old.name(), new.kind() == CONTACT)?, old.id))
        });
        let into = match Vec::from_iter(BTreeSet::from_iter(rated))[..] {
            [] | [(Likeness::FirstName, _), _, ..] => return,
            [(_, into), ..] => into,
        };
        if self.graph.check_merge(id, into).is_ok() {
            let source = Source::process("duplicates").derived_from(&[id, into]);
            self.point_out(Proposal::Merge { entity: id, into }, Doubt::Duplicate, source);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Likeness::{Close, FirstName, Same};
    use super::*;

    #[test]
    fn names_are_alike_as_people_would_find_them() {
        let people = [
            ("Ana Ruiz", "RUIZ, Ana", Some(Same)),
            ("Zoë O’Neill", "Zoe O'Neill", Some(Same)),
            ("Ana Ruiz", "A. Ruiz", Some(Close)),
            ("Jon Smith", "John Smith", Some(Close)),
            ("Ana Ruiz", "Ana María Ruiz", Some(Close)),
            ("Ana", "Ana Ruiz", Some(FirstName)),
            ("Ana Ruiz", "Ben Ruiz", None),
            ("Tim Cole", "Tom Cole", None),
            ("Guest 101", "Guest 102", None),
            ("王伟", "王薇", None),
        ];
        for (one, other, expected) in people {
            assert_eq!(likeness(one, other, true), expected, "{one} and {other}");
        }
        assert_eq!(likeness("Desk lamp", "desk-lamp", false), Some(Same));
        assert_eq!(likeness("Desk lamp", "Desk", false), None);
    }
}
