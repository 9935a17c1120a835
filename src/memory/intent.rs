//! What an English message wants of memory.

use std::sync::LazyLock;

use super::prose::{regex, sentences};
use super::terms::{term_set, terms};

/// "What do you know about me?"
pub fn asks_for_everything(message: &str) -> bool {
    let asking = regex!(
        r"^\W*((so|ok|okay|hey|please|tell me|show me|list)\W+)*((what|everything|all)",
        r"( else| all)?( that)?( do| have| did)? you( have)? (know|remember|learned|learnt",
        r"|stored|saved)( so far)?( (about|of|on) (me|us))?( so far)?|(all )?(my|your) memories",
        r"|who am i|about (me|myself))\W*$"
    );
    asking.is_match(message)
}

/// A greeting, thanks or a bare yes or no.
pub fn needs_nothing(message: &str) -> bool {
    static SMALL_TALK: LazyLock<std::collections::BTreeSet<String>> = LazyLock::new(|| {
        term_set(
            "hi hello hey hiya good morning afternoon evening night bye goodbye see later thanks \
             thank thx ty cheers ok okay k yes yeah yep no nope sure great cool nice perfect awesome \
             lovely fine alright right lol haha wow oh ah hmm got sounds makes sense never mind \
             nevermind continue go ahead sorry brb lot",
        )
    });
    terms(message).iter().all(|term| SMALL_TALK.contains(term)) && !asks_for_everything(message)
}

/// It cannot be understood without what came before: "and is it dimmable?"
pub fn refers_back(message: &str) -> bool {
    let terms = terms(message).len();
    terms <= 1
        || (terms <= 5
            && regex!(r"\b(it|its|them|they|he|she|him|her|his|that one|there)\b")
                .is_match(message))
}

/// It speaks of memory, or of what was said before.
pub fn asks_to_recall(message: &str) -> bool {
    let cue = regex!(
        r"\b(remember|recall|forget|memory|memories|remind me (what|who|when|where|which|how|of",
        r"|about)|(did|have|had) (i|we) (ever )?(tell|told|say|said|mention|talk|discuss",
        r"|decide)\w*|(i|we) (told you|said|mentioned|discussed|talked about)|last time",
        r"|do you know)\b"
    );
    cue.is_match(message) || asks_for_everything(message)
}

/// What "Forget what I said about…" is about. It is empty for "Forget what I just said".
pub fn to_forget(own_words: &str) -> Option<&str> {
    let forget = regex!(
        r"^\W*(?:(?:please|pls|oh|ok|okay|actually|also|and|just|(?:can|could|would) you",
        r"|i want you to)\W+)*(?:forget|(?:delete|erase|remove) (?:the |your |any )?memor",
        r"(?:y|ies))\s+(?:(?:what|everything|anything|all)(?: that)? (?:i|you)\S*",
        r"(?: just| have)? (?:said|told you|mentioned|know)(?: (?:about|of|on))?|",
        r"(?:about|of|that) (?:(?:it|that|this)\W*$)?|(my |our ))(.*?)\W*$"
    );
    sentences(own_words).into_iter().find_map(|sentence| {
        let found = forget.captures(sentence.trim())?;
        let is_idiom = found[0].to_lowercase().contains("forget about it");
        found.get(2).map(|topic| topic.as_str().trim()).filter(|_| !is_idiom)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wish_to_forget_is_told_from_a_figure_of_speech() {
        let cases = [
            ("Forget what I said about my ferret.", Some("my ferret")),
            ("Thanks. Could you please forget that I live in Porto?", Some("I live in Porto")),
            ("forget my address", Some("address")),
            ("Forget what I just said", Some("")),
            ("Don't forget that I am vegan", None),
            ("I always forget my keys", None),
            ("forget about it", None),
        ];
        cases.iter().for_each(|(text, topic)| assert_eq!(to_forget(text), *topic, "{text}"));
    }

    #[test]
    fn small_talk_needs_nothing() {
        assert!(["ok, thanks!", "Good morning", "", "👍"].into_iter().all(needs_nothing));
        assert!(!["Who am I?", "lights off", "東京"].into_iter().any(needs_nothing));
        assert!(asks_for_everything("So, what do you know about me?"));
        assert!(!asks_for_everything("What do you know about melons?"));
    }
}
