//! Whatever came before an erasure, its scrubbed log must replay to the graph that it left.

use proptest::prelude::*;

use super::clock::report;
use super::{START, World, seeded};
use crate::graph::{
    Command, ConversationEdit, Correction, Graph, MemoryEdit, NewTurn, Statement, Target,
};
use crate::model::TurnRole::{Assistant, User};
use crate::model::{Arrival, Claim, Cover, Doubt, Id, Json, Origin, Passage, Report, Source, Turn};

/// What to do, and two numbers that choose what to do it to.
type Step = (u8, usize, usize);

fn take(world: &mut World, (action, one, other): Step) {
    let items = Vec::from_iter(world.events.iter().filter_map(|event| event.change.item()));
    let (a, b) = (items[one % items.len()], items[other % items.len()]);
    let (word, conversation) = (format!("word {}", other % 4), format!("c{}", one % 2));
    let source = match (one + other) % 3 {
        0 => Source::of(Origin::UserInput),
        1 => Source::process("test").derived_from(&[b]),
        _ => Source { agent: Some("a".into()), ..Source::of(Origin::Chat) }
            .in_conversation(&conversation),
    };
    let doubt = other.is_multiple_of(5).then_some(Doubt::Inferred);
    let state = |claim| Command::State(Statement { claim, valid_from: None, doubt });
    let value = Some(Json::of(&word));
    let command = match action {
        0 | 1 => {
            world.make(source, "contact", &word);
            return;
        }
        2 => {
            let reading = Report { key: format!("k{}", one % 2).into(), ..report(&word) };
            return world.hear(START, Arrival::Live, vec![reading]);
        }
        3 => state(Claim { value, ..Claim::link(a, "lives_in", None) }),
        4 => state(Claim::link(a, "knows", Some(b))),
        5 => Command::Remember(None, MemoryEdit { text: Some(word), doubt, ..Default::default() }),
        6 => Command::Correct(a, Correction { value, doubt, ..Correction::default() }),
        7 => Command::Retract(a),
        8 => Command::Keep(a),
        9 => Command::Reject(a),
        10 => Command::Merge { entity: a, into: b },
        11 => Command::Unmerge(a),
        12 => Command::Forget(a),
        13 => Command::Restore(a),
        14 => Command::SetConversation(conversation.into(), ConversationEdit::default()),
        15 => return erase(world, &Target::Conversation(conversation.into())),
        16 | 17 => {
            let (key, role) = (format!("{}", other % 9).into(), [User, Assistant][other % 2]);
            let turn = Turn { key, role, speaker: None, text: word, narrow: false };
            let source = source.in_conversation(&conversation);
            world.tell(
                source,
                Command::AddTurns(conversation.into(), vec![NewTurn { turn, at: None }]),
            );
            return;
        }
        18 => {
            return erase(
                world,
                &Target::Turn(conversation.into(), format!("{}", other % 9).into()),
            );
        }
        19 => {
            let cover =
                Cover { name: "a".into(), about: Some(a), pages: 1, digest: word.as_str().into() };
            Command::AddDocument(cover, vec![Passage { page: 1, text: word }])
        }
        20 => Command::CountUses(vec![(a, 1)]),
        _ => {
            let targets =
                [Target::Entity(a), Target::Fact(a), Target::Suggestion(a), Target::Document(a)];
            return targets.iter().for_each(|target| erase(world, target));
        }
    };
    world.tell(source, command);
}

fn erase(world: &mut World, target: &Target) {
    let Ok(Some(scrub)) = world.at(START).erase(target) else { return };
    scrub.scrubber().clean(&mut world.events);
    let is_erased = |id: Id| scrub.items.contains(&id);
    assert!(!world.events.iter().filter_map(|event| event.change.item()).any(is_erased));
    assert!(!world.graph.facts(Id::MIN).flat_map(|fact| fact.claim.ends()).any(is_erased));
}

proptest! {
    #![proptest_config(seeded(1_000))]

    #[test]
    fn a_scrubbed_log_can_be_imported_and_gives_the_same_graph(
        steps in proptest::collection::vec((0..23_u8, 0..999_usize, 0..999_usize), 1..80),
    ) {
        let mut world = World::default();
        world.at(START).own_contact();
        steps.into_iter().for_each(|step| take(&mut world, step));
        let mut replayed = Graph::default();
        for event in &world.events {
            prop_assert_eq!(replayed.admit(event), Ok(()));
        }
        prop_assert!(replayed == world.graph);
        replayed.reindex();
        prop_assert!(replayed == world.graph);
    }
}
