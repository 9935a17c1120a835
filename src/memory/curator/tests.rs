//! The rules against model-labelled turns. With `--nocapture`, this prints their figures.

use serde::Deserialize;

use super::notes::{Voice, by_rules};
use super::own_words;
use crate::space::{Lesson, Party};

#[derive(Deserialize)]
struct Labelled {
    text: String,
    keep: Vec<Vec<String>>,
}

fn found_in(turn: &str) -> Vec<String> {
    let voice = Voice { party: Party::User, prefix: None, today: "2023-05-08".parse().unwrap() };
    let notes = by_rules(&own_words(turn), &voice, |_| true).into_iter();
    let text = |lesson| match lesson {
        Lesson::Memory { text, .. } => text,
        Lesson::Fact { predicate, value: Some(value), .. } => format!("{predicate} {value}"),
        other => panic!("{other:?}"),
    };
    notes.map(|note| text(note.lesson)).collect()
}

/// A finding is right if it has every key word of a label, and a label is met by such a finding.
fn precision_and_recall(set: &str) -> (f64, f64) {
    let path = format!("{}/fixtures/curator/{set}.jsonl", env!("CARGO_MANIFEST_DIR"));
    let (mut right, mut found, mut met, mut labels) = (0, 0, 0, 0);
    for line in std::fs::read_to_string(path).unwrap().lines() {
        let Labelled { text, keep } = serde_json::from_str(line).unwrap();
        let findings = found_in(&text);
        let meets =
            |it: &String, words: &[String]| words.iter().all(|w| it.to_lowercase().contains(w));
        right += findings.iter().filter(|it| keep.iter().any(|words| meets(it, words))).count();
        met += keep.iter().filter(|words| findings.iter().any(|it| meets(it, words))).count();
        (found, labels) = (found + findings.len(), labels + keep.len());
    }
    println!("{set}: {right} of {found} findings are right, and {met} of {labels} labels are met");
    (right as f64 / found as f64, met as f64 / labels as f64)
}

#[test]
fn the_rules_keep_what_lasts_and_little_else() {
    for set in ["development", "held-out"] {
        let (precision, recall) = precision_and_recall(set);
        assert!(precision >= 0.85 && recall >= 0.7, "{set}: {precision} and {recall}");
    }
}

#[test]
fn a_statement_is_kept_without_the_request_around_it() {
    let cases: [(&str, &[&str]); 9] = [
        (
            "Please remember that the spare key is under the pot.",
            &["The spare key is under the pot"],
        ),
        ("i'm vegan, what can i cook?", &["I'm vegan"]),
        ("I moved to Porto yesterday", &["lives_in Porto"]),
        ("I joined Globex in March.", &["works_at Globex"]),
        ("My exam is next Friday", &["My exam is next Friday (2023-05-12)"]),
        ("Find a present for my sister Marta", &["My sister is Marta"]),
        ("Do you remember that I have a cat?", &[]),
        ("Imagine a farm. I own three goats.", &[]),
        ("I like that one. I have a question.", &[]),
    ];
    cases.iter().for_each(|(turn, kept)| assert_eq!(found_in(turn), *kept));
}
