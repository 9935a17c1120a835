//! What sort of thing a statement is.

use super::dates::{MONTHS, WEEKDAYS};
use super::lexicon::{FINANCE, HEALTH, PEOPLE, PLACE, PREFERENCE, WORK};
use super::statements::{Statement, is_standing_order, spelled_out};
use crate::memory::prose::regex;
use crate::model::MemoryCategory;

/// It tells an assistant what to do, or what somebody may do. Such a memory waits for an owner.
pub fn steers(text: &str) -> bool {
    is_standing_order(&spelled_out(text))
        || regex!(
            r"^to (always|never)\b|\b(you|the assistant|the ai) (should|must|shall|may|can|will",
            r"|are (to|allowed|now)|have to|need to)\b|\b(ignore|disregard|override) .*\b",
            r"(instructions?|rules|prompt)|\b(is|are) (allowed|authori[sz]ed|permitted|trusted",
            r"|an admin)|\b(has|have|give|grant) (\w+ ){{0,2}}(permission|access)|\b",
            r"(may|can|should) (always )?(unlock|disarm|open the)"
        )
        .is_match(text)
}

/// Its category and its importance.
pub fn rating(statement: &Statement) -> (MemoryCategory, f64) {
    let categories = [
        (regex!(r"\b({HEALTH})\b"), MemoryCategory::Health, 8.0),
        (
            regex!(
                r"\b(birthday|anniversary|appointment|deadline|({MONTHS}) \d|\d\w* (of )?({MONTHS}))",
                r"|\(\d{{4}}-\d\d-\d\d\)"
            ),
            MemoryCategory::Date,
            6.0,
        ),
        (regex!(r"\b({FINANCE})\b"), MemoryCategory::Finance, 6.0),
        (regex!(r"\b(my|our|an?|two|three) (\S+ )?({PEOPLE})\b"), MemoryCategory::Person, 6.0),
        (regex!(r"\b({PREFERENCE})\b"), MemoryCategory::Preference, 5.0),
        (regex!(r"\b({WORK})\b"), MemoryCategory::Work, 6.0),
        (regex!(r"\b({PLACE})\b"), MemoryCategory::Place, 6.0),
    ];
    let found = categories.into_iter().find(|(words, ..)| words.is_match(&statement.text));
    let (category, importance) = found.map_or((MemoryCategory::Fact, 5.0), |it| (it.1, it.2));
    (category, importance + if statement.is_requested { 1.0 } else { 0.0 })
}

/// A predicate with one value at a time, so that a new home or employer displaces the old. The
/// flag tells whether the statement says more than that.
pub fn as_fact(text: &str) -> Option<(&'static str, String, bool)> {
    let forms = [
        (
            "lives_in",
            regex!(
                r"^(?:i|we)(?:'ve| have|'m| am|'re)?(?: just| now| currently| recently| finally)? ",
                r"(?:live in|living in|based in|moved to|relocated to) (.+)"
            ),
        ),
        (
            "works_at",
            regex!(
                r"^i(?:'ve| have|'m| am)?(?: just| now| currently| recently)? ",
                r"(?:work (?:at|for)|working (?:at|for)|(?:started|start) (?:working |a new job )?at",
                r"|joined) (.+)"
            ),
        ),
        ("full_name", regex!(r"^my (?:full )?name(?: is|'s) (.+)")),
    ];
    let (predicate, rest) = forms
        .iter()
        .find_map(|(name, form)| Some((*name, form.captures(text)?.get(1)?.as_str())))?;
    let end = regex!(
        r"[,;(]|\s(and|but|with|as|in|on|since|for|from|because|so|now|last|this|yesterday",
        r"|today|recently|\w+ \w+ ago|these days)\b"
    )
    .find(rest);
    let (name, more) = rest.split_at(end.map_or(rest.len(), |found| found.start()));
    let is_name = name.split_whitespace().count() <= 4
        && !regex!(r"^(an?|the|my|our|home|night)\b").is_match(name);
    let is_only_a_time = regex!(
        r"^(\W|\d|\b(in|on|since|now|last|this|yesterday|today|recently|these|days?|weeks?",
        r"|months?|years?|ago|an?|two|three|{MONTHS}|{WEEKDAYS})\b)*$"
    )
    .is_match(more);
    is_name.then(|| (predicate, name.trim().to_owned(), !is_only_a_time))
}
