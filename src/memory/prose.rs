//! Measuring and shortening text.

use std::collections::BTreeSet;

use unicode_segmentation::UnicodeSegmentation;

use super::terms::terms;

/// After these, a full stop ends no sentence.
const TITLES: [&str; 8] = ["dr.", "mr.", "mrs.", "ms.", "prof.", "st.", "e.g.", "i.e."];

/// A pattern that ignores letter case, and is compiled when it is first used. Its parts are joined
/// and are a format string, so they can name constants, and braces of the pattern's own are doubled.
macro_rules! regex {
    ($($part:literal),+ $(,)?) => {{
        static REGEX: std::sync::LazyLock<regex_lite::Regex> = std::sync::LazyLock::new(|| {
            let source = [String::from("(?i)"), $(format!($part)),+].concat();
            regex_lite::Regex::new(&source).expect("a test uses each pattern")
        });
        &*REGEX
    }};
}
pub(super) use regex;

/// An estimate, as each model counts in its own way. It errs on the high side for English.
pub fn tokens(text: &str) -> usize {
    let quarters = |c: char| match c {
        'a'..='z' | 'A'..='Z' | ' ' => 1,
        '\u{80}'..'\u{800}' | '0'..='9' => 2,
        ..'\u{80}' => 3,
        _ => 4,
    };
    text.chars().map(quarters).sum::<usize>().div_ceil(4)
}

/// As much of its start as fits.
pub fn head(text: &str, budget: usize) -> &str {
    let text = &text[..text.floor_char_boundary(budget.saturating_mul(4))];
    let ends = Vec::from_iter(text.char_indices().map(|(at, c)| at + c.len_utf8()));
    let fitting = ends.partition_point(|end| tokens(&text[..*end]) <= budget);
    &text[..fitting.checked_sub(1).map_or(0, |last| ends[last])]
}

/// The whole text if it fits, and otherwise its start with an ellipsis.
pub fn shortened(text: &str, budget: usize) -> String {
    if tokens(text) <= budget {
        return text.into();
    }
    let start = head(text, budget.saturating_sub(1));
    let whole_words = start.rsplit_once(char::is_whitespace).map(|(words, _)| words);
    let kept = whole_words.filter(|words| words.len() > start.len() / 2).unwrap_or(start);
    if kept.is_empty() { String::new() } else { format!("{}…", kept.trim_end()) }
}

/// Each with the space that follows it. One may begin in lower case, as people type them.
pub fn sentences(text: &str) -> Vec<&str> {
    let (mut found, mut start, mut has_ended) = (Vec::new(), 0, false);
    for (at, piece) in text.split_word_bound_indices() {
        let is_space = piece.trim().is_empty();
        if has_ended && !is_space {
            found.push(&text[start..at]);
            (start, has_ended) = (at, false);
        }
        let last_word = || text[start..at].rsplit(' ').next().unwrap_or_default();
        let is_short_form = |word: &str| {
            TITLES.iter().any(|title| word.eq_ignore_ascii_case(title))
                || (word.len() == 2 && word.starts_with(char::is_uppercase) && word.ends_with('.'))
        };
        has_ended |= piece.contains(['\n', '。', '！', '？'])
            || (is_space && text[..at].ends_with(['.', '!', '?']) && !is_short_form(last_word()));
    }
    found.extend((start < text.len()).then(|| &text[start..]));
    found
}

/// The whole text if it fits, and otherwise from the sentence that has most of these terms.
pub fn excerpt(text: &str, wanted: &BTreeSet<String>, budget: usize) -> String {
    if tokens(text) <= budget {
        return text.into();
    }
    let all = sentences(text);
    let matches = |at: &usize| terms(all[*at]).iter().filter(|it| wanted.contains(*it)).count();
    match (0..all.len()).rev().max_by_key(matches) {
        Some(first @ 1..) => shortened(&format!("…{}", all[first..].concat()), budget),
        _ => shortened(text, budget),
    }
}

pub fn one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    Vec::from_iter(words.filter(|word| !word.is_empty())).join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sentences_end_as_people_type_them() {
        let text = "See Dr. J. Ruiz at 9.30. ok? 猫です。Yes\nno";
        assert_eq!(
            sentences(text),
            ["See Dr. J. Ruiz at 9.30. ", "ok? ", "猫です。", "Yes\n", "no"]
        );
    }

    #[test]
    fn what_is_shortened_fits() {
        for text in ["Many plain words. ".repeat(30), "猫".repeat(99), "1,2;é".repeat(50)] {
            assert!((0..60).all(|budget| tokens(&shortened(&text, budget)) <= budget));
            assert!(tokens(&shortened(&text, 60)) > 40);
        }
    }
}
