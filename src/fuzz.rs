//! Seeded mutations of good input, for the tests of all that the project parses itself.
//!
//! `CAIRN_FUZZ=100 cargo test --lib fuzz` runs a hundred times as many cases.

use std::cell::RefCell;
use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use fastrand::Rng;
use serde_json::Value;

const WORDS: &str = "\" ' \\ { } [ ] {{ }} {% %} ${ $ # + / . , : = - * | ~ % \n \r \t \0 é 猫 \u{feff} \
    \u{202e} 🦀 0 -1 1e999 nan 9223372036854775807 18446744073709551616 0.0000000000000000000000000001 \
    null true value value_json 100y 0s ../ [[entity]] [[trigger]] |int |round(99) [::-1] *99999";

const VALUES: &str = r##"[null, true, false, 0, -1, 1, 255, 65536, 0.5, -0.0, 1e308, -1e308, 1e-300,
    9223372036854775807, -9223372036854775808, 18446744073709551615, "", " ", "\u0000", "é猫", "#", "+/+",
    "nan", "-", "0:0", "9:1:0", "0000-01-01T00:00:00Z", "9999-12-31T23:59:59Z", "e0", "effffffffffffffff",
    "{{ value_json }}", "{{ 1 / 0 }}", [], [[]], [null], ["", ""], [1, 2, 3, 4, 5, 6], {}, {"": null}]"##;

/// Makes the input of one case, and remembers it for the report of a failure.
pub struct Fuzzer {
    pub dice: Rng,
    made: Vec<String>,
}

/// `case` tells whether its input was taken. Some must be and some not, or the test has missed its aim.
pub fn run(usual: u64, case: impl Fn(&mut Fuzzer) -> bool) {
    let cases = usual * std::env::var("CAIRN_FUZZ").map_or(1, |times| times.parse().unwrap());
    let taken = (0..cases).filter(|seed| {
        let fuzzer = RefCell::new(Fuzzer { dice: Rng::with_seed(*seed), made: Vec::new() });
        let outcome = catch_unwind(AssertUnwindSafe(|| case(&mut fuzzer.borrow_mut())));
        outcome.unwrap_or_else(|_| panic!("seed {seed} failed on {:#?}", fuzzer.into_inner().made))
    });
    let taken = taken.count() as u64;
    println!("{taken} of {cases} cases were taken");
    assert!(
        taken > cases / 50 && taken < cases - cases / 50,
        "{taken} of {cases} cases were taken"
    );
}

/// The texts of the project's own files in a folder, by the end of their names.
pub fn corpus(folder: &str, ending: &str) -> Vec<String> {
    let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
    let mut paths = Vec::from_iter(entries.map(|entry| entry.unwrap().path()));
    paths.retain(|path| path.to_string_lossy().ends_with(ending));
    paths.sort();
    paths.iter().map(|path| fs::read_to_string(path).unwrap()).collect()
}

impl Fuzzer {
    pub fn pick<'a, T>(&mut self, all: &'a [T]) -> &'a T {
        &all[self.dice.usize(..all.len())]
    }

    /// JSON mostly stays JSON, so that the mutation gets past its parser.
    pub fn mutate(&mut self, text: &str) -> String {
        let mutated = match serde_json::from_str::<Value>(text) {
            Ok(mut json) if self.dice.u8(..8) > 0 => {
                (0..self.dice.u8(1..3)).for_each(|_| self.mutate_json(&mut json));
                json.to_string()
            }
            _ => {
                (0..self.dice.u8(1..3)).fold(text.into(), |text: String, _| self.mutate_text(&text))
            }
        };
        self.made.push(mutated.clone());
        mutated
    }

    fn mutate_text(&mut self, text: &str) -> String {
        let mut at = || text.floor_char_boundary(self.dice.usize(..=text.len()));
        let (start, other) = (at(), at());
        let near = |from: usize, most: usize| text.floor_char_boundary(from + most);
        let (new, end) = match self.dice.u8(..8) {
            0 => ("", near(start, self.dice.usize(..40))),
            1 => (&text[other..near(other, self.dice.usize(..60))], start),
            2 => ("", text.len()),
            _ => (*self.pick(&Vec::from_iter(WORDS.split(' '))), near(start, self.dice.usize(..3))),
        };
        [&text[..start], new, &text[end..]].concat()
    }

    fn mutate_json(&mut self, json: &mut Value) {
        let goes_deeper = self.dice.u8(..10) > 0;
        match json {
            Value::Object(fields) if goes_deeper && !fields.is_empty() => {
                let name = fields.keys().nth(self.dice.usize(..fields.len())).unwrap().clone();
                match self.dice.u8(..8) {
                    0 => drop(fields.remove(&name)),
                    _ => self.mutate_json(&mut fields[&name]),
                }
            }
            Value::Array(items) if goes_deeper && !items.is_empty() => {
                let at = self.dice.usize(..items.len());
                self.mutate_json(&mut items[at]);
            }
            Value::String(text) if self.dice.bool() => *text = self.mutate_text(text),
            _ => *json = self.pick(&serde_json::from_str::<Vec<Value>>(VALUES).unwrap()).clone(),
        }
    }
}
