//! The periodic pass. It only suggests, and leaves alone what is pinned.

use std::collections::BTreeSet;
use std::time::Duration;

use foldhash::HashMap;

use super::dates::last_resolved;
use crate::memory::Memory;
use crate::memory::prose::regex;
use crate::memory::terms::term_set;
use crate::model::{Cause, Doubt, Id, ItemType, Source, Timestamp};
use crate::space::{Command, Known, Reader, Retirement, WriteError, clock};

const DAY: Duration = Duration::from_secs(86_400);
const DAYS_AFTER_A_DATE: u32 = 30;
const DAYS_UNUSED: u32 = 365;
const MINOR_IMPORTANCE_MAX: f64 = 5.0;

/// So many wait at most, so that a pass never buries the user.
const WAITING_MAX: usize = 20;

/// Memories are compared with so many that share their rarest term.
const COMPARED_MAX: usize = 50;

impl Memory {
    /// Gives the suggestions that it made.
    pub async fn tidy(&self) -> Result<Vec<Id>, WriteError> {
        let reader = self.space.read();
        let found = tokio::task::block_in_place(|| retirements(&reader, clock::now()));
        if found.is_empty() {
            return Ok(Vec::new());
        }
        let cause = Cause::Timer("tidying".into());
        self.space.execute(Command::ProposeRetiring(found), Source::hub(), cause).await
    }
}

struct Worded {
    known: Known,
    text: String,
    /// Less those that negate it.
    terms: BTreeSet<String>,
    is_negative: bool,
}

impl Worded {
    fn of(known: Known, text: String) -> Worded {
        let negation = regex!(r"\b(not|no longer|no|never|dont|cant|any ?more)\b|n['’]t\b");
        let terms = term_set(&negation.replace_all(&text, " "));
        Worded { is_negative: negation.is_match(&text), terms, text, known }
    }

    /// Whom it is about, and the name that goes before an unknown speaker's words.
    fn subject(&self) -> (&[Id], Option<&str>) {
        (&self.known.ends, self.text.split_once(": ").map(|(speaker, _)| speaker))
    }
}

fn retirements(reader: &Reader, now: Timestamp) -> Vec<Retirement> {
    let memories = reader.all_remembered().into_iter().filter(|it| it.sort == ItemType::Memory);
    let all = Vec::from_iter(memories.map(|known| {
        let text = reader.describe(&known);
        Worded::of(known, text)
    }));
    let mut with_term: HashMap<&str, Vec<&Worded>> = HashMap::default();
    for memory in &all {
        memory.terms.iter().for_each(|term| with_term.entry(term).or_default().push(memory));
    }
    let (asked, waiting) = reader.proposed_retractions();
    let open = all.iter().filter(|it| !it.known.rating.pinned && !asked.contains(&it.known.id));
    let found = open.filter_map(|memory| {
        let sharing = memory.terms.iter().map(|term| &with_term[term.as_str()]);
        let mut others = sharing.min_by_key(|it| it.len()).into_iter().flatten().take(COMPARED_MAX);
        match others.find_map(|other| Some((compared(memory, other)?, other.known.id))) {
            Some((doubt, other)) => Some((memory.known.id, doubt, Some(other))),
            None => is_stale(memory, now).then_some((memory.known.id, Doubt::Stale, None)),
        }
    });
    found.take(WAITING_MAX.saturating_sub(waiting)).collect()
}

/// It is a repeat if the other has all of its terms, few more and no other number; of two that are
/// equal, the less reliable or the older goes. It is contradicted if a later one only negates it.
fn compared(memory: &Worded, other: &Worded) -> Option<Doubt> {
    if memory.subject() != other.subject() || !memory.terms.is_subset(&other.terms) {
        return None;
    }
    if memory.is_negative != other.is_negative {
        let is_later = (other.known.at, other.known.id) > (memory.known.at, memory.known.id);
        return (is_later && memory.terms == other.terms).then_some(Doubt::Contradiction);
    }
    let rank =
        |it: &Worded| (it.terms.len(), it.known.rating.pinned, !it.known.is_agents, it.known.id);
    let is_repeat = other.terms.len() <= memory.terms.len() * 3 / 2
        && !other.terms.difference(&memory.terms).any(|term| term.contains(char::is_numeric))
        && rank(memory) < rank(other);
    is_repeat.then_some(Doubt::Duplicate)
}

/// It looked ahead to a day that is long past, or it is an agent's minor one that nothing calls for.
fn is_stale(Worded { known, text, .. }: &Worded, now: Timestamp) -> bool {
    let day_of = |time: Timestamp| time.utc().date_naive();
    let awaited = day_of(known.at)..day_of(now.minus(DAY * DAYS_AFTER_A_DATE));
    let is_unused = known.recorded_at.max(known.usage.last) < now.minus(DAY * DAYS_UNUSED);
    last_resolved(text).is_some_and(|day| awaited.contains(&day) && day > awaited.start)
        || (known.is_agents && is_unused && known.rating.importance <= MINOR_IMPORTANCE_MAX)
}
