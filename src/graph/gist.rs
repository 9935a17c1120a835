//! When two statements say the same, however they were typed.

use icu_normalizer::ComposingNormalizerBorrowed;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Graph;
use crate::model::{Claim, Timestamp};

/// These end or enclose words. Others, as in `C#` or `-5`, are part of them.
const CLOSING: &[char] = &['.', ',', '!', '?', ';', ':', '"', '\'', '”', '»', '。', '、'];
const OPENING: &[char] = &['"', '\'', '“', '«', '¿', '¡'];

/// Text without its letter case, spacing and sentence punctuation, and in one encoding of accents.
fn plain(text: &str) -> String {
    let text = ComposingNormalizerBorrowed::new_nfkc().normalize(text);
    let text = text.to_lowercase().replace(['’', '‘'], "'");
    let words = text.split_whitespace();
    let words = words.map(|word| word.trim_start_matches(OPENING).trim_end_matches(CLOSING));
    Vec::from_iter(words.filter(|word| !word.is_empty())).join(" ")
}

/// Objects come out with sorted keys and no layout.
fn plain_value(claim: &Claim) -> String {
    let Some(json) = &claim.value else { return String::new() };
    match json.parse() {
        Ok(serde_json::Value::String(text)) => plain(&text),
        Ok(nested @ (serde_json::Value::Array(_) | serde_json::Value::Object(_))) => {
            nested.to_string()
        }
        _ => json.text().into(),
    }
}

/// Is the same for claims that say the same. It leaves out their ends, which a merge can change.
pub(super) fn digest(claim: &Claim) -> u64 {
    let predicate = xxh3_64_with_seed(claim.predicate.as_bytes(), 0);
    xxh3_64_with_seed(plain_value(claim).as_bytes(), predicate)
}

impl Graph {
    /// Their periods are not compared.
    pub(super) fn says_the_same(&self, one: &Claim, other: &Claim) -> bool {
        let ends = |claim: &Claim| claim.ends().map(|end| self.canonical(end, Timestamp::MAX));
        one.predicate == other.predicate
            && ends(one).eq(ends(other))
            && (one.value == other.value || plain_value(one) == plain_value(other))
    }
}

#[cfg(test)]
mod tests {
    use super::plain;

    #[test]
    fn only_what_carries_no_meaning_is_dropped() {
        let same = [
            ("I don’t eat meat.", "i  don't eat meat"),
            ("Caf\u{e9} at 9!", "“cafe\u{301} at ９”"),
            ("猫が好き。", "猫が好き"),
        ];
        assert!(same.iter().all(|(one, other)| plain(one) == plain(other)));
        let different =
            [("C++", "C#"), ("-5", "5"), ("1.5 mg", "15 mg"), (".5", "5"), ("$5", "€5")];
        assert!(different.iter().all(|(one, other)| plain(one) != plain(other)));
    }
}
