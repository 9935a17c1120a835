//! Facts on both time axes, against a list that is searched from end to end.

use proptest::prelude::*;

use super::{START, World, seeded};
use crate::graph::{Command, Correction, Statement};
use crate::model::{AsOf, Claim, Id, Origin, Source, Timestamp};

const ENTITIES: usize = 3;
const DAYS: i64 = 8;
/// The first has one value at a time.
const PREDICATES: [&str; 2] = ["reports_to", "knows"];

#[derive(Clone, Debug)]
enum Step {
    State { subject: usize, predicate: usize, object: usize, from: i64, length: Option<i64> },
    Correct { fact: usize, object: usize },
    Retract { fact: usize },
}

fn step() -> impl Strategy<Value = Step> {
    let period = (0..DAYS, proptest::option::of(1..DAYS));
    prop_oneof![
        3 => (0..ENTITIES, 0..2_usize, 0..ENTITIES, period).prop_map(
            |(subject, predicate, object, (from, length))| {
                Step::State { subject, predicate, object, from, length }
            }
        ),
        1 => (0..99_usize, 0..ENTITIES).prop_map(|(fact, object)| Step::Correct { fact, object }),
        1 => (0..99_usize).prop_map(|fact| Step::Retract { fact }),
    ]
}

/// A fact as the model has it. What is known is counted in steps.
#[derive(Clone)]
struct Told {
    id: Id,
    ends: [usize; 2],
    predicate: usize,
    period: std::ops::Range<i64>,
    known: std::ops::Range<usize>,
}

fn day(number: i64) -> Timestamp {
    Timestamp(START.0 + (number - DAYS / 2) * 86_400_000_000)
}

fn take(world: &mut World, told: &mut Vec<Told>, people: &[Id], (number, step): (usize, &Step)) {
    let mut tell = |command| world.tell(Source::of(Origin::UserInput), command).unwrap();
    let (known, count) = (number..usize::MAX, told.len().max(1));
    match *step {
        Step::State { subject, predicate, object, from, length } => {
            let valid_to = length.map(|length| day(from + length));
            let link = Claim::link(people[subject], PREDICATES[predicate], Some(people[object]));
            let (claim, valid_from) = (Claim { valid_to, ..link }, Some(day(from)));
            let id = tell(Command::State(Statement { claim, valid_from, doubt: None }));
            let period = from..length.map_or(i64::MAX, |length| from + length);
            told.push(Told { id, ends: [subject, object], predicate, period, known });
        }
        Step::Correct { fact, object } => {
            let stands = |it: &&mut Told| it.known.contains(&number) && it.ends[1] != object;
            let Some(old) = told.get_mut(fact % count).filter(stands) else { return };
            let correction = Correction { object: Some(people[object]), ..Correction::default() };
            let id = tell(Command::Correct(old.id, correction));
            old.known.end = number;
            let new = Told { id, ends: [old.ends[0], object], known, ..old.clone() };
            told.push(new);
        }
        Step::Retract { fact } => {
            if let Some(old) = told.get_mut(fact % count).filter(|it| it.known.contains(&number)) {
                tell(Command::Retract(old.id));
                old.known.end = number;
            }
        }
    }
}

fn holding(told: &[Told], day: i64, step: usize) -> Vec<&Told> {
    let covering = || told.iter().filter(|it| it.period.contains(&day) && it.known.contains(&step));
    let is_displaced = |fact: &Told| {
        covering().any(|other| {
            (fact.predicate, other.predicate, other.ends[0]) == (0, 0, fact.ends[0])
                && (other.period.start, other.known.start) > (fact.period.start, fact.known.start)
        })
    };
    covering().filter(|fact| !is_displaced(fact)).collect()
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn every_time_and_both_directions_agree_with_a_plain_model(
        steps in proptest::collection::vec(step(), 1..25),
    ) {
        let (mut world, mut told, mut times) = (World::default(), Vec::new(), Vec::new());
        let mut make = |name| world.make(Source::of(Origin::UserInput), "contact", name).unwrap();
        let people = ["Ana", "Ben", "Cy"].map(&mut make);
        for step in steps.iter().enumerate() {
            take(&mut world, &mut told, &people, step);
            times.push(world.graph.recorded_at);
        }
        for (step, known_at) in times.into_iter().enumerate() {
            for number in -1..2 * DAYS {
                let (as_of, holding) =
                    (AsOf { valid_at: day(number), known_at }, holding(&told, number, step));
                let one = Some(step % ENTITIES);
                for ends in [[None, None], [one, None], [None, one]] {
                    let fits = |it: &&&Told| (0..2).all(|i| ends[i].is_none_or(|e| e == it.ends[i]));
                    let wanted = Vec::from_iter(holding.iter().filter(fits).map(|it| it.id));
                    let [subject, object] = ends.map(|end| end.map(|end| people[end]));
                    let found = world.graph.facts_between(subject, object, as_of);
                    let mut found = Vec::from_iter(found.map(|fact| fact.id));
                    found.sort();
                    prop_assert_eq!(found, wanted);
                }
            }
        }
    }
}
