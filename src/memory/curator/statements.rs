//! Finding what is worth keeping in a user's English words, with no model. It prefers less.

use super::dates::{MONTHS, WEEKDAYS};
use super::lexicon::{
    ATTRIBUTES, FLEETING, HEALTH, PEOPLE, QUESTION, REQUEST, STANDING, TRAITS, TURNING_POINTS,
};
use crate::memory::prose::{one_line, regex, sentences};

const CLAUSE_BYTES_MAX: usize = 400;

#[derive(Debug, PartialEq)]
pub struct Statement {
    pub text: String,
    /// The user asked for it to be remembered.
    pub is_requested: bool,
}

pub fn statements(own_words: &str) -> Vec<Statement> {
    let mut found = Vec::new();
    for sentence in sentences(own_words).into_iter().map(str::trim) {
        if let Some(text) = requested(sentence) {
            found.push(Statement { text, is_requested: true });
        } else if regex!(
            r"^\W*(imagine|suppose|pretend|assume|let'?s (say|pretend|imagine)|say (i|my|we)",
            r"|hypothetically|in (my|this|the) (story|game|novel|dream))\b"
        )
        .is_match(sentence)
        {
            break;
        } else {
            found.extend(lasting(sentence).map(|text| Statement { text, is_requested: false }));
        }
    }
    found
}

/// What follows "Remember that", or comes before ", remember that".
pub fn requested(sentence: &str) -> Option<String> {
    let leading = regex!(
        r"^\W*(?:(?:please|pls|plz|also|oh|and|ok|okay|hey|hi|so|just|btw|now|",
        r"(?:can|could|will|would) (?:you|u)|i (?:want|need|would like|'d like) you to)\W+)*",
        r"(?:reme[mbe]{{2,5}}r|memori[sz]e|(?:make a|take) note(?: of)?|note (?:down|that)|",
        r"(?:keep|bear) in mind|(?:don'?t|do not|never) forget|keep a (?:record|note)(?: of)?",
        r"|for (?:future reference|the record|next time)|just so you know|fyi|(?:save|store) ",
        r"(?:this|that)(?: (?:to|in) (?:your )?memory)?|you should know)\b",
        r"(?:\W+(?:this|that|for (?:me|later|next time))\b)*[\s:,;-]*(.+)"
    );
    let trailing = regex!(
        r"^(.{{8,}}?)[\s,;-]+(?:so |and )?(?:please |pls )?(?:remember (?:that|this|it)|keep ",
        r"(?:that|this) in mind|don'?t forget (?:that|it))\W*$"
    );
    let text = leading.captures(sentence).or_else(|| trailing.captures(sentence))?.get(1)?.as_str();
    let is_errand =
        regex!(r"^(to |when|what|how|who|why|if|whether|the time|that time|me\b|to self)")
            .is_match(text)
            && !regex!(r"^(to (always|never|call me)|to self\W+\w)").is_match(text);
    let is_question = sentence.ends_with('?')
        && !regex!(r"\b(can|could|will|would) (you|u)\b").is_match(sentence);
    (!is_errand && !is_question && !text.contains('…') && text.split_whitespace().count() > 1)
        .then(|| tidy(text))
}

/// The part of a sentence that states something lasting about its speaker.
fn lasting(sentence: &str) -> Option<String> {
    if regex!(
        r"^\W*(if|what if|unless|when|whenever|do you|did you|remind|tell|text|message|email",
        r"|say|announce)\b|\b(lol|lmao|haha|jk|just kidding)\b"
    )
    .is_match(sentence)
    {
        return None;
    }
    if is_standing_order(&spelled_out(sentence)) && !sentence.ends_with('?') {
        return Some(tidy(sentence));
    }
    // A statement can begin after any of these, and runs until a question or a request does.
    let starts = regex!(r"^|[,;:(]\s*|\s[-–—]\s|\b(?:because|cos|since|as|but|given that|btw)\s+")
        .find_iter(sentence);
    let mut clauses = starts.map(|start| until_asking(without_fillers(&sentence[start.end()..])));
    let found = clauses.find(|clause| {
        clause.len() <= CLAUSE_BYTES_MAX && !clause.ends_with('?') && is_lasting(clause)
    });
    found.map(tidy).or_else(|| named_in_passing(sentence))
}

fn without_fillers(clause: &str) -> &str {
    let fillers = regex!(
        r"^(?:(?:hi|hey|hello|oh|ok|okay|so|well|also|actually|btw|by the way|anyway|honestly",
        r"|personally|just|no|yes|yeah|but|plus|and also|for context|context|these days",
        r"|nowadays|as you know|since|as|because)\b\W*)+"
    );
    &clause[fillers.find(clause).map_or(0, |found| found.end())..]
}

fn until_asking(clause: &str) -> &str {
    let asking = regex!(
        r"(?:[,;:]|\s[-–—])\s*(?:so |and |but )?(?:{QUESTION}|(?:{REQUEST})\b)|\s(?:so|and) ",
        r"(?:{QUESTION}|(?:{REQUEST})\b|i (?:need|want))|\s(?:can|could) (?:you|u)\b|\s",
        r"(?:how do i|what should|whats)\b"
    );
    let last_comma = || clause.rfind(',').filter(|_| clause.ends_with('?'));
    &clause[..asking
        .find(clause)
        .map(|found| found.start())
        .or_else(last_comma)
        .unwrap_or(clause.len())]
}

/// Spelled out, so that one pattern serves "I'm", "im" and "I am".
pub fn spelled_out(clause: &str) -> String {
    let forms = [
        (regex!(r"\b(i'?m|we'?re|we are)\b"), "i am"),
        (regex!(r"\b(i'?ve|we'?ve|we have)( got)?\b|\bi have got\b"), "i have"),
        (regex!(r"\b(don'?t)\b"), "do not"),
        (regex!(r"\b(can'?t|cannot)\b"), "can not"),
        (regex!(r"^(we|my \w+ and i|me and my \w+)\b"), "i"),
        (regex!(r"^our\b"), "my"),
        (
            regex!(
                r"\b(really|also|actually|still|just|absolutely|currently|recently|now|very|quite",
                r"|pretty|severely|mildly|totally|much|strongly|finally|both|kinda) "
            ),
            "",
        ),
    ];
    forms
        .iter()
        .fold(one_line(clause), |text, (form, plain)| form.replace_all(&text, *plain).into())
}

fn is_lasting(clause: &str) -> bool {
    let text = spelled_out(clause);
    let is_passing = regex!(
        r"\b(right now|at the moment|for now|today|tonight|this (morning|afternoon|evening)",
        r"|in a (sec|minute|bit)|basically|literally|queen of|king of)\b|…"
    )
    .is_match(clause);
    let has_turned = regex!(r"^i (have )?({TURNING_POINTS})\b").is_match(&text)
        && !regex!(r"^i (have )?\w+ (it|that|this|them|the)\b").is_match(&text);
    has_turned || (!is_passing && (tells_of_self(&text) || tells_of_own(&text)))
}

fn tells_of_self(text: &str) -> bool {
    let is_vague = regex!(r"^i (am|have|do not have) (not )?(an? )?(\w+ )?({FLEETING})\b")
        .is_match(text)
        && !regex!(
            r"^i (am|have) (not )?((allergic|sensitive|moving|training) to|the \w+|an? (\w+ )?",
            r"(little|class) \w+|no (kids|children|car|siblings))|^i (am|have) (not )?an? \w+ ",
            r"(to|the|that)\b"
        )
        .is_match(text);
    let points_at_something = regex!(
        r"^i (do not |can not )?\w+ (it|that|this|these|those|them|you|your|how|what|where|the ",
        r"(\w+ )?(one|idea|option|look|sound|way|first|second|third|last))\b"
    )
    .is_match(text);
    let patterns = [
        regex!(r"^i am (not )?({TRAITS})\b"),
        regex!(
            r"^i am (not )?(an? \w+|\d\d\b( years?|,| and|\W*$)|\d ?(ft|foot|')|\d+ ?(cm|kg)|\d+ ",
            r"(weeks|months) pregnant)"
        ),
        regex!(
            r"^i am on (an? \w+ diet|\w+(in|ine|ol|ole|pril|pam|one|ide|ins|ers|ants)\b|\d+ ?mg)"
        ),
        regex!(r"^i (do not |no longer |can not |only |mostly |mainly )?({STANDING})\b ?\w*"),
        regex!(
            r"^i (always|never|usually|normally|generally|often|rarely|tend to|used to) \w+ \w+"
        ),
        regex!(r"^i can not (stand|bear|have|swim|digest|tolerate|hear|see (well|colou?r))"),
        regex!(
            r"^i \w+ .*\b(every (other )?\w+|each (day|week|month|year|morning)|",
            r"({WEEKDAYS}|weekend|weekday|night)s|(once|twice|times|days) a (day|week|month|year))\b"
        ),
        regex!(
            r"^i have (been|lived|worked|had|played) .*\b(for .*(years?|months|decades?)|since)\b"
        ),
        regex!(
            r"^i (do not )?have (an? |one |two |three |four |five |six |\d |type \d|no |twins|kids",
            r"|children|chronic|high|low|mild|severe|bad|{HEALTH}|\w+(ia|osis|ism|ema))"
        ),
    ];
    !points_at_something
        && (!is_vague || patterns[0].is_match(text) || patterns[7].is_match(text))
        && patterns.iter().any(|it| it.is_match(text))
}

/// "My sister is a pilot", "my rent is 900", "jazz is my favourite".
fn tells_of_own(text: &str) -> bool {
    let is_news = regex!(
        r"^my (\S+ ){{1,3}}(said|says|asked|told|sent|texted|called me|wants|thinks|keeps",
        r"|won'?t|is (coming|being|asking|here|late|visiting|wrong|broken|down|not working",
        r"|\w+ed\W*$)|needs help)\b"
    )
    .is_match(text);
    let patterns = [
        regex!(r"^my (\S+ ){{0,2}}({PEOPLE})\b\S* \S+"),
        regex!(
            r"^my (\S+ ){{0,2}}({ATTRIBUTES})\b('s\b| (\S+ ){{0,5}}(is|are|was|starts|ends|renews",
            r"|expires|runs|comes|goes|falls)\b)"
        ),
        regex!(
            r"^my (\S+ ){{1,3}}(is (called|named|an? \w+)|runs|renews|expires|has (an?|no|\d))\b"
        ),
        regex!(
            r"^\S+( \S+){{0,3}} (is|are) (my|our) (\S+ )?({PEOPLE}|favou?rite|birthday",
            r"|anniversary)\b"
        ),
        regex!(
            r"^the ({ATTRIBUTES}) (on|of|for) (my|our) (\S+ ){{1,3}}(is|ends|starts|renews",
            r"|expires)\b"
        ),
        regex!(r"^call me \w+\W*$"),
    ];
    !is_news
        && patterns.iter().any(|it| it.is_match(text))
        && !regex!(r"^(what|who|when|where|which|how|why|this|that|here)\b").is_match(text)
}

pub fn is_standing_order(text: &str) -> bool {
    regex!(
        r"^(please )?(from now on|going forward|in (the )?future|always \w+ |never ",
        r"(use|suggest|call|recommend|give|show)|do not ever)"
    )
    .is_match(text)
}

/// "A present for my sister Marta" tells who Marta is.
fn named_in_passing(sentence: &str) -> Option<String> {
    let found = regex!(
        r"\b(my|our) ((?:best |old |little |big |older |younger )?{PEOPLE}),? ",
        r"((?-i:[A-Z][a-z]+(?: [A-Z][a-z]+)?))\b"
    )
    .captures(sentence)?;
    let is_name = !regex!(r"^({WEEKDAYS}|{MONTHS}|happy)\b").is_match(&found[3]);
    is_name.then(|| tidy(&format!("{} {} is {}", &found[1], &found[2], &found[3])))
}

fn tidy(clause: &str) -> String {
    let text = one_line(clause);
    let text = regex!(r"([\s,]+(btw|by the way|please|pls|thanks|thx|ok|okay))?[\s.,;:!?-]*$")
        .replace(&text, "");
    let mut letters = text.chars();
    letters.next().map(|first| first.to_uppercase().chain(letters).collect()).unwrap_or_default()
}
