//! The terms that a text is found by, in any script. A query goes the same way, so none has syntax.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};
use frostem::{Algorithm, Stemmer};
use icu_normalizer::ComposingNormalizerBorrowed;
use unicode_segmentation::UnicodeSegmentation;

/// A longer run of letters is a key or a hash, and its start is enough to find it by.
const TERM_BYTES_MAX: usize = 48;

static COMMON: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    "a about after again all also am an and any are as at be because been before being both but by \
     can could did didn do does doesn doing don each for from had has have having he her here hers \
     herself him himself his how i if im in into is isn it its itself ive just ll me more most much \
     my myself of on or our ours please re s she should so some such t than that the their theirs \
     them themselves then there these they this those to too us ve very was wasn we were what whats \
     when where which while who whom whose why will with would you your yours d m"
        .split(' ')
        .collect()
});

/// Forms that no stemmer joins to their word.
static IRREGULAR: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
    "ate:eat eaten:eat began:begin begun:begin bought:buy brought:bring broke:break broken:break \
     built:build came:come caught:catch children:child chose:choose chosen:choose drank:drink \
     drew:draw drawn:draw drove:drive driven:drive felt:feel feet:foot fell:fall flew:fly flown:fly \
     forgot:forget found:find gave:give given:give went:go gone:go got:get grew:grow grown:grow \
     heard:hear held:hold kept:keep knew:know known:know lent:lend lost:lose made:make meant:mean \
     men:man met:meet paid:pay people:person ran:run rode:ride said:say sang:sing sung:sing saw:see \
     seen:see sent:send slept:sleep sold:sell spent:spend spoke:speak spoken:speak swam:swim \
     taught:teach teeth:tooth told:tell took:take taken:take thought:think women:woman won:win \
     wore:wear worn:wear wrote:write written:write favourite:favorite colour:color"
        .split(' ')
        .filter_map(|pair| pair.split_once(':'))
        .collect()
});

/// Thai, Lao, Myanmar, Khmer, kana, Han and Hangul, whose words no space sets apart from the next
/// or from their endings.
fn is_unspaced(c: char) -> bool {
    matches!(u32::from(c),
        0xe00..=0xeff | 0x1000..=0x109f | 0x1780..=0x17ff | 0x3040..=0x30ff | 0x3400..=0x9fff
        | 0xac00..=0xd7af | 0xf900..=0xfaff | 0x20000..=0x323af)
}

/// In the order of the text, with repeats.
pub fn terms(text: &str) -> Vec<String> {
    let text = ComposingNormalizerBorrowed::new_nfkc().normalize(text).to_lowercase();
    // Half of a home is in the living room, and none of it tells where somebody lives.
    let text = text.replace("living room", "livingroom room");
    let (mut terms, letters) = (Vec::new(), Vec::from_iter(text.graphemes(true)));
    let class =
        |letter: &str| letter.chars().next().filter(|c| c.is_alphanumeric()).map(is_unspaced);
    for run in letters.chunk_by(|one, other| class(one) == class(other)) {
        match class(run[0]) {
            None => {}
            Some(false) => terms.extend(stem(&run.concat())),
            // Pairs stand in for words. A single Han character is often one.
            Some(true) => {
                terms.extend(run.windows(2).map(<[&str]>::concat));
                let is_word = |letter: &&&str| run.len() == 1 || **letter >= "\u{3400}";
                terms.extend(run.iter().filter(is_word).map(ToString::to_string));
            }
        }
    }
    terms
}

pub fn term_set(text: &str) -> BTreeSet<String> {
    terms(text).into_iter().collect()
}

/// Each script has the stemmer of its commonest language, and Latin loses its accents.
fn stem(word: &str) -> Option<String> {
    let word = &word[..word.floor_char_boundary(TERM_BYTES_MAX)];
    let algorithm = match u32::from(word.chars().next()?) {
        _ if COMMON.contains(word) => return None,
        ..0x370 | 0x1e00..=0x1eff => {
            let plain = deunicode::deunicode(word).to_ascii_lowercase().replace(' ', "");
            let base = IRREGULAR.get(plain.as_str()).copied().unwrap_or(&plain);
            return Some(Stemmer::new(Algorithm::English).stem(base).into());
        }
        0x370..=0x3ff => Algorithm::Greek,
        0x400..=0x4ff => Algorithm::Russian,
        0x600..=0x6ff => Algorithm::Arabic,
        0x900..=0x97f => Algorithm::Hindi,
        _ => return Some(word.into()),
    };
    Some(Stemmer::new(algorithm).stem(word).into())
}

#[cfg(test)]
mod tests {
    use super::term_set;

    #[test]
    fn a_word_is_found_in_its_other_forms_and_in_any_script() {
        let cases = [
            ("Who installs lamps?", "Alice installed the lamp"),
            ("what did she buy", "She bought it"),
            ("cafe muller", "Cafe\u{301} MÜLLER"),
            ("ＡＢ１２", "plate ab12"),
            ("кошка", "У меня две кошки"),
            ("猫", "我的猫叫小白"),
            ("東京", "来週東京へ行きます"),
            ("고양이", "고양이를 키웁니다"),
            ("แมว", "ฉันมีแมวสองตัว"),
            ("किताब", "मेरी किताबें"),
        ];
        for (query, text) in cases {
            let wanted = term_set(query);
            assert!(!wanted.is_empty() && wanted.is_subset(&term_set(text)), "{query}");
        }
        assert!(term_set("what is it?! \" * ()").is_empty());
    }
}
